//! What a job may say about a format. Each field is a key of the job file.

use encoding_rs::Encoding;
use wasmill_engine::connector::Check;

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
    /// Apache Parquet, in whole files. A row is read as a JSON object.
    Parquet,
    /// For Kafka, each value as it is, unchecked.
    Bytes,
    /// For Kafka, each value in Avro. Steps see JSON.
    Avro,
    /// For Kafka, each value in Protobuf. Steps see JSON.
    Protobuf,
}

impl Format {
    /// Whether its values need a schema to be read.
    pub(crate) fn has_schema(self) -> bool {
        matches!(self, Format::Avro | Format::Protobuf)
    }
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
    /// The columns that `decimal` is for. By default all.
    pub numbers: Option<Vec<String>>,
    /// What encloses cells, if the job says: a quote, or nothing.
    pub quote: Option<Option<char>>,
    /// What escapes the character after it.
    pub escape: Option<char>,
    /// Whether rows that look like totals are skipped or are records. By default they fail.
    pub skip_totals: Option<bool>,
    /// The same for rows that look like notes.
    pub skip_notes: Option<bool>,
    /// The JSON member whose elements are the records.
    pub records: Option<String>,
}

/// How a sink writes CSV or Parquet.
#[derive(Clone, Debug, Default)]
pub struct Writing {
    /// What parts cells.
    pub delimiter: Option<char>,
    /// The decimal mark.
    pub decimal: Option<char>,
    /// The columns. By default the first record's.
    pub columns: Option<Vec<String>>,
    /// Those of `columns` that may be in no record.
    pub optional: Option<Vec<String>>,
    /// The time zone that windows' bounds are shown in.
    pub zone: Option<String>,
    /// Whether a byte order mark comes first.
    pub bom: Option<bool>,
    /// Whether the output is made for a spreadsheet to open, as it is by default.
    pub spreadsheet: Option<bool>,
    /// For Parquet, all columns, each with its type in SQL.
    pub schema: Option<Vec<(String, String)>>,
    /// The same for some columns. The records give the others.
    pub types: Option<Vec<(String, String)>>,
}

impl Reading {
    pub(crate) fn charset(&self) -> Option<&'static Encoding> {
        let label = self.encoding.as_ref()?;
        // People also write `latin-1` and `utf_8`.
        [label.clone(), label.replace('_', "-"), label.replace(['-', '_'], "")]
            .iter()
            .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))
    }

    /// For input that comes as a stream of bytes.
    pub(crate) fn check(&self, format: Format) -> Check {
        if format == Format::Parquet {
            let why = "Parquet is read from its end, so it needs `source = \"file\"` and a `path`";
            return Err(("format", why.into()));
        }
        self.check_for_files(format)
    }

    pub(crate) fn check_for_files(&self, format: Format) -> Check {
        if format == Format::Parquet && self.encoding.is_some() {
            return Err(("encoding", "`encoding` is for text; Parquet's is always UTF-8".into()));
        } else if let (Some(label), None) = (&self.encoding, self.charset()) {
            let some = "utf-8, utf-16le, windows-1252, windows-1251, macintosh, shift_jis and gbk";
            let why =
                format!("`{}` is not a known encoding; some are {some}", label.escape_debug());
            return Err(("encoding", why));
        }
        let others = [
            ("header", self.header.is_some()),
            ("numbers", self.numbers.is_some()),
            ("quote", self.quote.is_some()),
            ("escape", self.escape.is_some()),
            ("skip_totals", self.skip_totals.is_some()),
            ("skip_notes", self.skip_notes.is_some()),
        ];
        check_csv(format, self.delimiter, self.decimal, &self.columns, &others)?;
        let quote = self.quote.flatten();
        let (key, why) = if self.header == Some(0) && self.columns.is_none() {
            ("header", "with no header, `columns` must name the columns")
        } else if self.numbers.is_some() && self.decimal.is_none() {
            ("numbers", "`numbers` lists the columns that `decimal` is for, so set that too")
        } else if !matches!(quote, None | Some('"' | '\'')) {
            ("quote", "`quote` must be a double quote, a single quote or `false`")
        } else if !matches!(self.escape, None | Some('\\')) {
            ("escape", "`escape` must be a backslash")
        } else if self.delimiter.is_some() && [quote, self.escape].contains(&self.delimiter) {
            ("delimiter", "`delimiter` must differ from `quote` and `escape`")
        } else if self.records.is_some() && format != Format::Jsonl {
            ("records", "`records` is for JSON; set `format = \"jsonl\"`")
        } else if self.records.as_deref() == Some("") {
            ("records", "`records` must name a member, as in \"/rows\"")
        } else {
            return Ok(());
        };
        Err((key, why.into()))
    }
}

impl Writing {
    pub(crate) fn check(&self, format: Format) -> Check {
        for (key, types) in [("schema", &self.schema), ("types", &self.types)] {
            if types.is_some() && format != Format::Parquet {
                return Err((key, format!("`{key}` is for Parquet; set `format = \"parquet\"`")));
            }
        }
        let others = [
            ("zone", self.zone.is_some()),
            ("bom", self.bom.is_some()),
            ("spreadsheet", self.spreadsheet.is_some()),
            ("optional", self.optional.is_some() && self.types.is_none()),
        ];
        check_csv(format, self.delimiter, self.decimal, &self.columns, &others)?;
        let typed = self.types.iter().flatten().map(|(name, _)| name);
        let names: Vec<_> = self.columns.iter().flatten().chain(typed).collect();
        let key = if self.types.is_some() { "types" } else { "columns" };
        match self.optional.iter().flatten().find(|name| !names.contains(name)) {
            Some(name) => Err(("optional", format!("`{name}` of `optional` is not in `{key}`"))),
            None => Ok(()),
        }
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
) -> Check {
    let shared = [
        ("delimiter", delimiter.is_some()),
        ("decimal", decimal.is_some()),
        ("columns", columns.is_some()),
    ];
    let repeats = |names: &[String]| (1..names.len()).any(|at| names[..at].contains(&names[at]));
    match shared.iter().chain(others).find(|(_, is_set)| *is_set) {
        _ if format.has_schema() => Err(("format", "Avro and Protobuf are for Kafka".into())),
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
