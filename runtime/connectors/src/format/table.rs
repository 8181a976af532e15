//! Writes records as CSV that a spreadsheet opens safely.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use wasmill_abi::{Frame, ValueType};
use wasmill_engine::value::{
    DECIMAL_MARKS, as_text, is_ambiguous, is_same_name, members, plain_number, unquote,
};
use wasmill_sandbox::as_utf8;

use super::Writing;
use super::column_check::ColumnCheck;
use super::decode::{BYTE_ORDER_MARK, first_row};

/// The columns that stand before the value's.
const ENVELOPE: [&str; 3] = ["key", "window_start", "window_end"];
/// What a spreadsheet takes for the start of a formula. East Asian versions take the wide ones too.
const FORMULA: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// A spreadsheet's own limit.
const MAX_COLUMNS: usize = 16_384;

type Text<'a> = Cow<'a, [u8]>;

pub struct Table {
    settings: Writing,
    envelope: bool,
    delimiter: u8,
    zone: TimeZone,
    /// The header's cells as they are written, once it is.
    pub header: Option<Vec<Vec<u8>>>,
    pub check: ColumnCheck,
}

/// The zone that a sink's settings name. An error says what is wrong with it.
pub fn zone(name: Option<&str>) -> Result<TimeZone, String> {
    let Some(name) = name else { return Ok(TimeZone::UTC) };
    TimeZone::get(name).map_err(|_| {
        format!("there is no time zone `{name}`; use an IANA name, such as `Europe/Paris`")
    })
}

impl Table {
    pub fn new(settings: &Writing, envelope: bool, is_resumed: bool) -> Self {
        let usual = if settings.decimal == Some(',') { ';' } else { ',' };
        Table {
            settings: settings.clone(),
            envelope,
            delimiter: settings.delimiter.unwrap_or(usual) as u8,
            zone: zone(settings.zone.as_deref()).unwrap_or(TimeZone::UTC),
            header: None,
            check: ColumnCheck::new(settings, is_resumed),
        }
    }

    /// Goes on with the header and the delimiter of a file that begins with `head`.
    pub fn continue_file(&mut self, head: &[u8], is_all: bool) -> Result<(), String> {
        self.settings.bom = self.settings.bom.filter(|_| head.is_empty());
        let Some((delimiter, names)) = first_row(head, is_all, self.settings.delimiter)? else {
            return Ok(());
        };
        let names: Vec<_> = names.into_iter().map(String::into_bytes).collect();
        let is_there = |name: &&String| {
            names.iter().any(|there| is_same_name(there, &self.disarmed(name.as_bytes().into())))
        };
        if let Some(name) = self.settings.columns.iter().flatten().find(|name| !is_there(name)) {
            return Err(format!("its header lacks `{name}` of `columns`"));
        } else if names.len() > 1 {
            self.delimiter = delimiter;
        }
        self.header = Some(names);
        Ok(())
    }

    /// Writes the header now if the settings give it, so that output with no records has one.
    pub fn begin(&mut self, out: &mut Vec<u8>) {
        if let (None, Some(names)) = (&self.header, self.settings.columns.clone()) {
            self.write_header(names.iter().map(|name| name.as_bytes()), out);
        }
    }

    /// Appends a record's row, after a header if it is the first. An error is why it has no row.
    pub fn write(
        &mut self,
        record: Frame<'_>,
        value_type: ValueType,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        let fields = self.fields(record, value_type);
        if fields.len() > MAX_COLUMNS {
            return Err(format!("a record has more than {MAX_COLUMNS} fields"));
        }
        self.check.record(fields.iter().map(|(name, _)| &**name))?;
        // A value that is no object has one field, so later records will have no others.
        let is_scalar = |json: &[u8]| !matches!(json.trim_ascii(), [b'{', ..] | b"null");
        if record.value().is_some_and(|value| value_type != ValueType::Json || is_scalar(value)) {
            self.check.finish()?;
        }
        if self.header.is_none() {
            let names = fields.iter().map(|(name, _)| &**name);
            self.write_header(names.chain(fields.is_empty().then_some(&b"value"[..])), out);
        }
        let header = self.header.as_deref().unwrap_or_default();
        let mut cells: Vec<Option<Text<'_>>> = vec![None; header.len()];
        for (index, (name, text)) in fields.into_iter().enumerate() {
            let name = self.disarmed(name);
            let free = || (0..header.len()).filter(|at| cells[*at].is_none());
            // Most records have the first one's order.
            let column = Some(index)
                .filter(|at| {
                    header.get(*at).is_some_and(|there| *there == *name) && cells[*at].is_none()
                })
                .or_else(|| free().find(|at| header[*at] == *name))
                .or_else(|| free().find(|at| is_same_name(&header[*at], &name)));
            let name = || String::from_utf8_lossy(&name);
            match column {
                Some(at) => cells[at] = Some(text),
                None if self.settings.columns.is_none() => {
                    return Err(format!(
                        "a record has the field `{:.60}`, and the header has no column for it\n\
                         help: list all columns in `columns`, or write `format = \"jsonl\"`",
                        name().escape_debug().to_string()
                    ));
                }
                None => {}
            }
        }
        self.write_row(cells.into_iter().map(Option::unwrap_or_default), out);
        Ok(())
    }

    /// Appends a record's own fields, for a target that has no header.
    pub fn write_alone(&self, record: Frame<'_>, value_type: ValueType, out: &mut Vec<u8>) {
        self.write_row(self.fields(record, value_type).into_iter().map(|(_, text)| text), out);
    }

    fn write_header<'a>(&mut self, names: impl Iterator<Item = &'a [u8]>, out: &mut Vec<u8>) {
        self.header = Some(names.map(|name| self.disarmed(name.into()).into_owned()).collect());
        out.extend(self.head());
    }

    /// What a file with this header begins with.
    pub fn head(&self) -> Vec<u8> {
        let mut head = Vec::new();
        if self.settings.bom == Some(true) {
            head.extend_from_slice(BYTE_ORDER_MARK);
        }
        self.write_row(self.header.iter().flatten().map(Cow::from), &mut head);
        head
    }

    /// Each field's name, and the text of its cell.
    fn fields<'a>(&self, record: Frame<'a>, value_type: ValueType) -> Vec<(Text<'a>, Text<'a>)> {
        let mut fields = Vec::new();
        if self.envelope {
            let window = record.attrs().window();
            let [start, end] =
                [window.map(|w| w.start), window.map(|w| w.end)].map(|time| Some(self.date(time?)));
            let cells = [record.key().map(|key| self.disarmed(readable(key.into()))), start, end];
            let named = ENVELOPE.iter().zip(cells);
            fields.extend(named.filter_map(|(name, text)| Some((name.as_bytes().into(), text?))));
        }
        let enveloped = fields.len();
        let of_json = |json: &'a [u8]| match json {
            b"null" => Text::default(),
            _ => unquote(json).unwrap_or(json.into()),
        };
        let value = match (record.value(), value_type) {
            (None, _) => return fields,
            (Some(json), ValueType::Json) if json.trim_ascii().starts_with(b"{") => {
                let marks = record.attrs().get(DECIMAL_MARKS);
                for (member, value) in members(json) {
                    let mut name = of_json(member);
                    if fields[..enveloped].iter().any(|(taken, _): &(Text<'_>, _)| *taken == name) {
                        name = [b"value.", &*name].concat().into();
                    }
                    let text = of_json(value);
                    let cell =
                        match marks.and_then(|marks| members(marks).find(|it| it.0 == member)) {
                            Some((_, mark)) => self.ambiguous_cell(text, mark),
                            None => self.cell(text),
                        };
                    fields.push((name, cell));
                }
                return fields;
            }
            (Some(json), ValueType::Json) => of_json(json.trim_ascii()),
            (Some(value), _) => readable(as_text(value_type, value)),
        };
        fields.push((b"value".into(), self.cell(value)));
        fields
    }

    /// A number with the sink's decimal mark, or text that is no formula.
    fn cell<'a>(&self, text: Text<'a>) -> Text<'a> {
        let is_plain = |text: &str| plain_number(text, '.').is_some_and(|plain| plain == text);
        if self.settings.decimal == Some(',') && as_utf8(&text).is_some_and(is_plain) {
            return text.iter().map(|byte| if *byte == b'.' { b',' } else { *byte }).collect();
        }
        self.disarmed(text)
    }

    /// The same for a cell whose source gave its column's decimal `mark`, as JSON. With decimal
    /// commas, its `1.234` or `1,234` must not come to mean another number.
    fn ambiguous_cell<'a>(&self, text: Text<'a>, mark: &[u8]) -> Text<'a> {
        let has_points = mark == b"\".\"";
        if has_points && self.settings.decimal == Some(',') && is_ambiguous(&text, b',') {
            self.disarmed(text.iter().copied().filter(|byte| *byte != b',').collect())
        } else if !has_points && is_ambiguous(&text, b'.') {
            self.disarmed(text)
        } else {
            self.cell(text)
        }
    }

    /// Puts an apostrophe before text that a spreadsheet would run. A negative number is left alone.
    fn disarmed<'a>(&self, cell: Text<'a>) -> Text<'a> {
        let text = String::from_utf8_lossy(&cell);
        let is_negative = || {
            text.starts_with('-')
                && ['.', ','].iter().any(|mark| plain_number(&text, *mark).is_some())
        };
        let is_formula = text.trim_start().starts_with(FORMULA) && !is_negative();
        if is_formula && self.settings.spreadsheet != Some(false) {
            [b"'", &*cell].concat().into()
        } else {
            cell
        }
    }

    /// As spreadsheets read dates: with no `T` and no offset.
    fn date(&self, millis: i64) -> Text<'static> {
        let text = Timestamp::from_millisecond(millis)
            .map(|time| self.zone.to_datetime(time).strftime("%Y-%m-%d %H:%M:%S%.f").to_string());
        text.unwrap_or_else(|_| millis.to_string()).into_bytes().into()
    }

    fn write_row<'a>(&self, cells: impl Iterator<Item = Text<'a>>, out: &mut Vec<u8>) {
        let start = out.len();
        for (index, cell) in cells.enumerate() {
            out.extend((index > 0).then_some(self.delimiter));
            // Other delimiters are quoted too, for readers that guess which is in use. So are NUL
            // and Ctrl-Z, which readers skip at the start of a row.
            let is_comma_due =
                self.settings.decimal == Some(',') && cell.last().is_some_and(u8::is_ascii_digit);
            let parts = |byte: &u8| {
                *byte == self.delimiter
                    || b"\"\n\r\t;|\0\x1a".contains(byte)
                    || *byte == b',' && !is_comma_due
            };
            if cell.iter().any(parts)
                || cell.trim_ascii().len() < cell.len()
                || cell.starts_with(BYTE_ORDER_MARK)
            {
                out.push(b'"');
                cell.iter().for_each(|byte| {
                    out.extend(std::iter::repeat_n(byte, 1 + usize::from(*byte == b'"')))
                });
                out.push(b'"');
            } else {
                out.extend_from_slice(&cell);
            }
        }
        // A blank line would be no row.
        out.extend_from_slice(if out.len() == start { b"\"\"\n" } else { b"\n" });
    }
}

/// Bytes that are not UTF-8 are written in base64.
fn readable(bytes: Text<'_>) -> Text<'_> {
    if as_utf8(&bytes).is_some() {
        bytes
    } else {
        BASE64_STANDARD.encode(bytes).into_bytes().into()
    }
}
