//! Makes the Rust SDK's manifests stand alone, outside the workspace that they inherit from.

use toml::{Table, Value};

const WORKSPACE: &str = include_str!("../templates/workspace.toml");

/// The SDK's crates, and their folders under a project's `sdk`.
const CRATES: [(&str, &str); 2] = [("wasmill-abi", "abi"), ("wasmill-udf-macros", "macros")];

pub(crate) fn detach(manifest: &str) -> String {
    let parse = |text: &str| text.parse::<Table>().expect("cargo has read this manifest");
    let (mut manifest, root) = (parse(manifest), parse(WORKSPACE));
    manifest.retain(|section, _| !matches!(section, "lints" | "dev-dependencies"));
    for section in ["package", "dependencies"] {
        let Some(Value::Table(entries)) = manifest.get_mut(section) else { continue };
        for (key, value) in entries.iter_mut() {
            if let Some((_, folder)) = CRATES.iter().find(|(name, _)| name == key) {
                *value = Table::from_iter([("path".to_owned(), Value::from(*folder))]).into();
            } else if value.get("workspace").is_some() {
                *value = root["workspace"][section][key].clone();
            }
        }
    }
    manifest.to_string()
}
