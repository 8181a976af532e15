//! A compiled schema of either format.

use std::path::Path;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Document, avro, protobuf, read_text};
use crate::{Format, unwind};

pub enum Codec {
    Avro(avro::Schema),
    Protobuf(protobuf::Schema),
}

/// The parsers have assertions that a strange schema may break.
fn guarded<T>(parse: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    unwind::catch(parse).flatten()
}

impl Codec {
    pub fn compile(format: Format, documents: &[Document]) -> Result<Self, String> {
        guarded(|| match format {
            Format::Protobuf => protobuf::compile(documents).map(Codec::Protobuf),
            _ => avro::parse(documents).map(Codec::Avro),
        })
    }

    /// The same for values in Confluent's framing.
    pub fn framed(self) -> Self {
        if let Codec::Avro(schema) = self { Codec::Avro(schema.framed()) } else { self }
    }

    /// The Protobuf message called `name`. Without one, it is the file's first that no other uses,
    /// and that must be the only such unless it `may_guess`.
    pub fn message(&self, name: Option<&str>, may_guess: bool) -> Result<protobuf::Id, String> {
        let Codec::Protobuf(schema) = self else { return Ok(0) };
        if let Some(name) = name {
            return schema.find(name);
        }
        match &schema.roots()[..] {
            [] => Err("it has no message".into()),
            [first, others @ ..] if others.is_empty() || may_guess => Ok(*first),
            all => Err(format!("set `message` to one of {}", schema.list(all))),
        }
    }
}

/// A schema file, with what it imports.
pub struct SchemaFile {
    pub documents: Vec<Document>,
    pub codec: Codec,
}

impl SchemaFile {
    pub fn load(format: Format, path: &Path) -> Result<Self, String> {
        let name = path.display();
        let text = read_text(path).map_err(|error| format!("cannot read {name}: {error}"))?;
        let invalid = |why| format!("{name} is no {} schema: {why}", title(format));
        let documents = match format {
            Format::Protobuf => guarded(|| protobuf::read_with_imports(path)).map_err(invalid)?,
            _ => vec![Document { name: name.to_string(), text, references: Vec::new() }],
        };
        Ok(SchemaFile { codec: Codec::compile(format, &documents).map_err(invalid)?, documents })
    }
}

/// A hash of a schema file and what it imports, if that compiles.
pub fn hash_of_file(format: Format, path: &Path) -> Option<u64> {
    let documents = SchemaFile::load(format, path).ok()?.documents;
    Some(documents.iter().fold(0, |hash, it| xxh3_64_with_seed(it.text.as_bytes(), hash)))
}

/// A format's name in a sentence.
pub fn title(format: Format) -> &'static str {
    if format == Format::Protobuf { "Protobuf" } else { "Avro" }
}
