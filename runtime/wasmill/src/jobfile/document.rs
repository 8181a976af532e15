//! A TOML file whose every value knows its place, so that a mistake can be shown on its line.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::value::{Table, Value};
use crate::Error;

const MAX_LEN: u64 = 1 << 20;

/// Something wrong at a place in a document.
#[derive(Debug)]
pub struct Diagnostic {
    pub span: Option<Range<usize>>,
    /// If that is a string, the bytes of its content that are wrong.
    pub within: Option<Range<usize>>,
    pub message: String,
    pub help: Option<String>,
}

pub type Parsed<T = ()> = Result<T, Diagnostic>;

impl Diagnostic {
    pub fn at(span: Range<usize>, message: impl Into<String>) -> Self {
        Diagnostic { span: Some(span), within: None, message: message.into(), help: None }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Diagnostic { help: Some(help.into()), ..self }
    }

    /// Suggests the nearest of `known` to `word`, or else lists them.
    pub fn choose(self, word: &str, known: &[&str]) -> Self {
        self.help(match wasmill_engine::nearest(word, known.iter().copied()) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => format!("the choices are `{}`", known.join("`, `")),
        })
    }
}

pub struct Document {
    name: String,
    text: String,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_LEN + 1).read_to_end(&mut bytes))
            .map_err(|error| Error::invalid(format!("cannot read {name}: {error}")))?;
        if bytes.starts_with(b"\0asm") {
            return Err(Error::invalid(format!(
                "{name} is a Wasm module; give the job's .toml file"
            )));
        } else if bytes.len() as u64 > MAX_LEN {
            return Err(Error::invalid(format!(
                "{name} is larger than 1MiB, the most for a job file"
            )));
        }
        let text = wasmill_connectors::text_of(&bytes).map_err(|(line, encoding)| {
            Error::invalid(format!("{name}:{line}: this is not {encoding}; save the file as UTF-8"))
        })?;
        Ok(Document { name, text })
    }

    /// Gives the top-level table to `read`, and shows a mistake that it finds in its place.
    pub fn parse<T>(&self, read: impl FnOnce(Table<'_>) -> Parsed<T>) -> Result<T, Error> {
        let parsed = DeTable::parse(&self.text)
            .map_err(|error| Diagnostic {
                span: error.span(),
                within: None,
                message: error.message().into(),
                help: None,
            })
            .and_then(|root| {
                read(Value::root(&Spanned::new(0..0, DeValue::Table(root.into_inner()))).table()?)
            });
        parsed.map_err(|mistake| Error::invalid(self.render(&mistake)))
    }

    /// The line that a byte is in, counting from 1.
    pub fn line(&self, at: usize) -> usize {
        self.text.as_bytes()[..at].split(|byte| *byte == b'\n').count()
    }

    pub fn render(&self, mistake: &Diagnostic) -> String {
        let whole_chars = |span: &Range<usize>| {
            self.text.floor_char_boundary(span.start)..self.text.ceil_char_boundary(span.end)
        };
        let span = mistake.span.as_ref().filter(|span| span.end > 0).map(|span| {
            let Some(within) = &mistake.within else { return whole_chars(span) };
            let place = |byte| span.start + place_in_string(&self.text[span.clone()], byte);
            whole_chars(&(place(within.start)..place(within.end)))
        });
        let title = if span.is_some() {
            mistake.message.clone()
        } else {
            format!("{}: {}", self.name, mistake.message)
        };
        let snippet = span.map(|span| {
            Snippet::source(super::secrets::hide_secrets(&self.text))
                .path(&self.name)
                .fold(true)
                .annotation(AnnotationKind::Primary.span(span))
        });
        let help = mistake.help.iter().map(|help| Level::HELP.message(help));
        // A guest's backtrace has line breaks, which a primary title would spell out.
        let report = Level::ERROR.no_name().secondary_title(title).elements(snippet).elements(help);
        Renderer::plain().render(&[report])
    }
}

/// Where a `byte` of a string's content is in the `literal` that spells it.
fn place_in_string(literal: &str, byte: usize) -> usize {
    let quotes = if literal.starts_with("\"\"\"") || literal.starts_with("'''") { 3 } else { 1 };
    let (quote, end) = (&literal[..quotes], literal.len() - quotes);
    // The parser says how long the content is up to a place, so escapes need no reading here.
    let content_len = |at: usize| {
        let start = format!("{}{quote}", &literal[..at]);
        DeValue::parse(&start).ok().and_then(|value| value.get_ref().as_str().map(str::len))
    };
    let places: Vec<_> = (quotes..=end).filter(|at| literal.is_char_boundary(*at)).collect();
    let is_before = |index: usize| {
        let len = places[..=index].iter().rev().find_map(|at| content_len(*at));
        len.is_some_and(|len| len <= byte)
    };
    let indexes: Vec<_> = (0..places.len()).collect();
    let within = &places[..indexes.partition_point(|index| is_before(*index))];
    within.iter().copied().rfind(|at| content_len(*at).is_some()).unwrap_or(quotes)
}
