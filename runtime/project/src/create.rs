//! `wasmill new`.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use crate::{Error, Language, manifest};

/// The path under `templates/` and the text of each file there.
const TEMPLATES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/templates.rs"));

/// Writes a word count project, with its SDK, into `dir`, which must be empty or not exist.
pub fn create(dir: &Path, language: Language) -> Result<(), Error> {
    let refuse = |why| Error::Invalid(format!("cannot make a project in {}: {why}", dir.display()));
    match fs::read_dir(dir).map(|mut entries| entries.next()) {
        Ok(None) => {}
        Ok(Some(_)) => return Err(refuse("it is not empty".to_owned())),
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        Err(error) => return Err(refuse(error.to_string())),
    }
    let dir = fs::create_dir_all(dir)
        .and_then(|()| dir.canonicalize())
        .map_err(Error::cannot("create", dir))?;

    for (path, text) in TEMPLATES {
        let Some((template, path)) = path.split_once('/') else { continue };
        if template != "common" && template != language.base().name() {
            continue;
        }
        let (path, text) = match path.strip_suffix(".in") {
            Some(path) if path.starts_with("sdk/") => (path, manifest::detach(text)),
            Some(path) => (path, fill(text, &dir, language)),
            None if language == Language::TypeScript && !path.starts_with("sdk/") => {
                as_typescript(path, text)
            }
            None => (path, (*text).to_owned()),
        };
        let path = dir.join(path);
        fs::create_dir_all(path.parent().unwrap_or(&dir))
            .and_then(|()| File::create_new(&path)?.write_all(text.as_bytes()))
            .map_err(Error::cannot("write", &path))?;
    }
    Ok(())
}

fn fill(template: &str, dir: &Path, language: Language) -> String {
    template
        .replace("{{name}}", &package_name(dir))
        .replace("{{language}}", &language.to_string())
        .replace("{{source}}", language.source())
}

/// The JavaScript example needs no annotations, since the SDK infers all its types.
fn as_typescript<'a>(path: &'a str, text: &str) -> (&'a str, String) {
    let text = text.replace("index.js", "index.ts");
    if path == Language::JavaScript.source() {
        return (Language::TypeScript.source(), text.replace("// @ts-check\n", ""));
    }
    (path, text)
}

/// Projects that share a `CARGO_TARGET_DIR` need different names. The prefix keeps the name clear
/// of leading digits, keywords and the names of dependencies.
fn package_name(dir: &Path) -> String {
    let folder = dir.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words = folder.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = words.fold("udf".to_owned(), |name, word| name + "-" + word);
    // Cargo puts the name into file names, with a hash and an ending.
    name.chars().take(64).collect()
}
