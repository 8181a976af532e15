//! The engine and the sandbox have no import circle. Each `lib.rs` lists its modules in layers.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use wasmill_tests::repo;

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.with_extension("rs")],
    }
}

fn first_word(text: &str) -> &str {
    let text = text.trim_start();
    &text[..text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len())]
}

/// The names that follow `prefix` in `code`, alone or in braces.
fn names_after<'a>(prefix: &str, code: &'a str) -> Vec<&'a str> {
    let names = |rest: &'a str| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').map(first_word).collect(),
        None => vec![first_word(rest)],
    };
    code.split(prefix).skip(1).flat_map(names).filter(|name| !name.is_empty()).collect()
}

/// Each use of a module by one that is not in a higher layer.
fn back_edges(src: &Path) -> Vec<String> {
    let lib = fs::read_to_string(src.join("lib.rs")).unwrap();
    let mut layers = BTreeMap::new();
    for (layer, paragraph) in lib.split("\n\n").enumerate() {
        let declared = paragraph
            .lines()
            .filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod "));
        layers.extend(declared.map(|rest| (first_word(rest), layer)));
    }
    let mut owners: BTreeMap<_, _> = layers.keys().map(|module| (*module, *module)).collect();
    for module in layers.keys() {
        let exported = names_after(&format!("pub use {module}::"), &lib);
        owners.extend(exported.into_iter().map(|name| (name, *module)));
    }

    let mut found = Vec::new();
    for (module, layer) in &layers {
        for file in sources(&src.join(module)) {
            let text = fs::read_to_string(&file).unwrap();
            let lines = text.lines().filter(|line| !line.trim_start().starts_with("//"));
            let code = lines.collect::<Vec<_>>().join("\n");
            for used in names_after("crate::", &code).into_iter().map(|name| owners[name]) {
                if used != *module && layers[used] >= *layer {
                    found.push(format!("{} uses {used}", file.display()));
                }
            }
        }
    }
    found
}

#[test]
fn each_module_uses_only_lower_layers() {
    for src in ["runtime/engine/src", "runtime/sandbox/src"] {
        assert_eq!(back_edges(&repo(src)), [""; 0]);
    }
}

#[test]
fn a_back_edge_is_found() {
    let src = tempfile::tempdir().unwrap();
    let files = [
        ("lib.rs", "mod low;\n\npub mod high;\n\npub use high::{Other, Top};\n"),
        ("low.rs", "use crate::{Top, low};"),
        ("high.rs", "use crate::low::Bottom;"),
    ];
    for (name, text) in files {
        fs::write(src.path().join(name), text).unwrap();
    }
    assert_eq!(back_edges(src.path()), [format!("{}/low.rs uses high", src.path().display())]);
}
