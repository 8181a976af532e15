//! Lists the files of `templates/` for the binary to embed.
//!
//! The templates are links to the word count examples and the SDKs. Rust's are links to single
//! files and `src` folders, because `cargo package` leaves out a folder that has a `Cargo.toml`.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// Leaves out an SDK's own tests, and what tools leave behind. `include` in Cargo.toml agrees.
fn is_shipped(name: &str) -> bool {
    match name {
        ".gitignore" | ".npmrc" => true,
        "__pycache__" | "node_modules" | "target" | "tests" => false,
        _ => !name.starts_with('.') && !name.ends_with(".wasm"),
    }
}

fn list(dir: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        if !entry.file_name().to_str().is_some_and(is_shipped) {
            continue;
        }
        let path = entry.path();
        if path.is_dir() {
            list(&path, files)?;
        } else {
            files.push(path);
        }
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut files = Vec::new();
    list(Path::new("templates"), &mut files)?;
    files.sort();
    // A new language, at least, is noticed without an edit to any file that was listed before.
    println!("cargo::rerun-if-changed=src/language.rs");
    let mut table = String::from("&[\n");
    for file in &files {
        // Watching the folders would rebuild the binary whenever an example is built or linted.
        println!("cargo::rerun-if-changed={}", file.display());
        let (name, path) = (file.strip_prefix("templates")?, Path::new("/").join(file));
        let text = format!("include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?}))");
        writeln!(table, "({name:?}, {text}),")?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("templates.rs"), table + "]")?)
}
