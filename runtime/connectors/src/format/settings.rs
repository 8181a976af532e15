//! What a job may say about a format. Each field is a key of the job file.

use encoding_rs::Encoding;

/// An error is a job file's key and what is wrong with it.
type Checked = Result<(), (&'static str, String)>;

/// How records are written in a file or a stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A line of text for each record.
    #[default]
    Text,
    /// A line of JSON for each record.
    Jsonl,
    /// A header, and then a row for each record. A row is read as a JSON object of strings.
    Csv,
    /// For Kafka, each value as it is, unchecked.
    Bytes,
}

/// What a source is told about its input. It works the rest out for each file.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// The label of the encoding of input that has no byte order mark.
    pub encoding: Option<String>,
    /// What parts cells.
    pub delimiter: Option<char>,
    /// The decimal mark. With it, numbers are respelled as `1234.5`.
    pub decimal: Option<char>,
    /// The header's line, or 0 if there is none.
    pub header: Option<u64>,
    /// Names that the header must have, as records are to spell them. With no header, all names.
    pub columns: Option<Vec<String>>,
}

/// How a sink writes CSV.
#[derive(Clone, Debug, Default)]
pub struct Writing {
    /// What parts cells.
    pub delimiter: Option<char>,
    /// The decimal mark.
    pub decimal: Option<char>,
    /// The columns. By default the first record's.
    pub columns: Option<Vec<String>>,
    /// The time zone that windows' bounds are shown in.
    pub zone: Option<String>,
    /// Whether a byte order mark comes first.
    pub bom: Option<bool>,
}

impl Reading {
    pub(crate) fn charset(&self) -> Option<&'static Encoding> {
        let label = self.encoding.as_ref()?;
        // People also write `latin-1` and `utf_8`.
        [label.clone(), label.replace('_', "-"), label.replace(['-', '_'], "")]
            .iter()
            .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))
    }

    pub(crate) fn check(&self, format: Format) -> Checked {
        if let (Some(label), None) = (&self.encoding, self.charset()) {
            let some = "utf-8, utf-16le, windows-1252, windows-1251, macintosh, shift_jis and gbk";
            let why =
                format!("`{}` is not a known encoding; some are {some}", label.escape_debug());
            return Err(("encoding", why));
        }
        check_csv(
            format,
            self.delimiter,
            self.decimal,
            &self.columns,
            &[("header", self.header.is_some())],
        )?;
        match (self.header, &self.columns) {
            (Some(0), None) => {
                Err(("header", "with no header, `columns` must name the columns".into()))
            }
            _ => Ok(()),
        }
    }
}

impl Writing {
    pub(crate) fn check(&self, format: Format) -> Checked {
        let others = [("zone", self.zone.is_some()), ("bom", self.bom.is_some())];
        check_csv(format, self.delimiter, self.decimal, &self.columns, &others)
    }
}

/// Whether a character can part cells.
pub(super) fn can_delimit(c: char) -> bool {
    c.is_ascii() && !c.is_ascii_alphanumeric() && !matches!(c, '"' | '\n' | '\r')
}

/// `others` are further keys of CSV's, and whether each is set.
fn check_csv(
    format: Format,
    delimiter: Option<char>,
    decimal: Option<char>,
    columns: &Option<Vec<String>>,
    others: &[(&'static str, bool)],
) -> Checked {
    let shared = [
        ("delimiter", delimiter.is_some()),
        ("decimal", decimal.is_some()),
        ("columns", columns.is_some()),
    ];
    let repeats = |names: &[String]| (1..names.len()).any(|at| names[..at].contains(&names[at]));
    match shared.iter().chain(others).find(|(_, is_set)| *is_set) {
        Some((key, _)) if format != Format::Csv => {
            Err((key, format!("`{key}` is for CSV; set `format = \"csv\"`")))
        }
        _ if !delimiter.is_none_or(can_delimit) => Err((
            "delimiter",
            "`delimiter` must be an ASCII mark such as \";\" or \"\\t\", and no quote".into(),
        )),
        _ if !matches!(decimal, None | Some('.' | ',')) => {
            Err(("decimal", "`decimal` must be \".\" or \",\"".into()))
        }
        _ if columns.as_ref().is_some_and(|names| names.is_empty() || repeats(names)) => {
            Err(("columns", "`columns` must have at least one name, and none twice".into()))
        }
        _ => Ok(()),
    }
}
