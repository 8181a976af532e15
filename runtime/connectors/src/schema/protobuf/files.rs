//! Finds and compiles `.proto` files.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use prost::Message as _;
use prost_reflect::prost_types::FileDescriptorProto;
use protox::Compiler;
use protox::file::{File, FileResolver, GoogleFileResolver};

use super::{Schema, built_in, table};
use crate::schema::{Document, MAX_DEPTH, read_text};

pub fn compile(documents: &[Document]) -> Result<Schema, String> {
    let root = &documents.last().ok_or("it is empty")?.name;
    let texts = documents.iter().map(|document| (document.name.clone(), document.text.clone()));
    let mut compiler = Compiler::with_file_resolver(Texts(texts.collect()));
    compiler.open_file(root).map_err(describe)?;
    let file = compiler.descriptor_pool().get_file_by_name(root).ok_or("it has no usable name")?;
    table::lay_out(&file)
}

/// Only this form of the error has the file and the line.
fn describe(error: protox::Error) -> String {
    format!("{error:?}")
}

struct Texts(HashMap<String, String>);

impl FileResolver for Texts {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        GoogleFileResolver::new().open_file(name).or_else(|not_found| {
            let text = self.0.get(name).cloned().or_else(|| built_in::source(name));
            parse(name, &text.ok_or(not_found)?)
        })
    }
}

/// Some clients register a compiled file in base64, and a registry may hand that back.
fn parse(name: &str, text: &str) -> Result<File, protox::Error> {
    let compiled = BASE64_STANDARD.decode(text).ok();
    if let Some(file) = compiled.and_then(|bytes| FileDescriptorProto::decode(&bytes[..]).ok()) {
        return Ok(FileDescriptorProto { name: Some(name.into()), ..file }.into());
    }
    // The library reads an option's value by recursion, with no limit.
    let mut depth = 0_usize;
    for byte in text.bytes() {
        depth = (depth + usize::from(byte == b'{')).saturating_sub(usize::from(byte == b'}'));
        if depth > MAX_DEPTH {
            return Err(protox::Error::new(format!("{name} is nested too deep")));
        }
    }
    File::from_source(name, text)
}

/// A file after all that it imports, but for what is built in. An import is looked for in the file's
/// folder, and then in each folder above it.
pub fn read_with_imports(path: &Path) -> Result<Vec<Document>, String> {
    let path = std::path::absolute(path).map_err(|error| error.to_string())?;
    let mut reader = Reader { root: &path, seen: HashSet::new(), documents: Vec::new() };
    reader.read(&path.file_name().unwrap_or_default().to_string_lossy(), &path)?;
    Ok(reader.documents)
}

struct Reader<'a> {
    root: &'a Path,
    seen: HashSet<String>,
    documents: Vec<Document>,
}

impl Reader<'_> {
    fn read(&mut self, name: &str, path: &Path) -> Result<(), String> {
        if !self.seen.insert(name.to_owned()) {
            return Ok(());
        }
        let text = read_text(path).map_err(|error| format!("{name}: {error}"))?;
        let mut references = Vec::new();
        for import in &parse(name, &text).map_err(describe)?.file_descriptor_proto().dependency {
            if import.starts_with("google/protobuf/") || built_in::source(import).is_some() {
                continue;
            }
            let is_below =
                Path::new(import).components().all(|it| matches!(it, Component::Normal(_)));
            let mut places = self.root.ancestors().skip(1).map(|folder| folder.join(import));
            let found = places.find(|place| is_below && place.is_file()).ok_or_else(|| {
                format!("{name} imports {import}, which is not in the schema's folder or one above")
            })?;
            self.read(import, &found)?;
            references.push(import.clone());
        }
        self.documents.push(Document { name: name.to_owned(), text, references });
        Ok(())
    }
}
