//! `wasmill inspect`.

use std::path::Path;

use wasmill_abi::{FunctionInfo, Manifest};
use wasmill_sandbox::{Limits, Loader, escape_controls};

use crate::Error;

pub fn describe(loader: &Loader, path: &Path) -> Result<String, Error> {
    let module = crate::module::load(loader, path, Limits::default()).map_err(Error::invalid)?;
    let manifest = module.manifest();
    let mut lines = vec![
        format!("module   {}", path.display()),
        format!("size     {} bytes", module.wasm().len()),
        format!("sha256   {}", module.hash()),
        format!("abi      {}", manifest.abi),
        "functions".to_owned(),
    ];
    lines.extend(functions(manifest));
    lines.push("imports".to_owned());
    lines.extend(module.imports().iter().map(|import| format!("  {}", escape_controls(import))));
    Ok(lines.join("\n") + "\n")
}

/// A line for each function.
pub fn functions(manifest: &Manifest) -> impl Iterator<Item = String> {
    let width = manifest.functions.iter().map(|function| function.name.len()).max().unwrap_or(0);
    let line =
        move |f: &FunctionInfo| format!("  {:width$}  {:9}  {}", f.name, f.kind, signature(f));
    manifest.functions.iter().map(line)
}

fn signature(function: &FunctionInfo) -> String {
    let mut parts = vec![format!("{} -> {}", function.input, function.output)];
    parts.extend(
        function
            .outputs
            .iter()
            .map(|output| format!("output {}: {}", output.name, output.value_type)),
    );
    parts.extend(
        function
            .state_type()
            .map(|state| format!("state {state}, version {}", function.state_version)),
    );
    parts.extend(
        function.migrates_from.iter().map(|version| format!("migrates from version {version}")),
    );
    let claims = [(function.associative, "associative"), (function.merge, "merges")];
    parts.extend(claims.into_iter().filter(|(made, _)| *made).map(|(_, claim)| claim.to_owned()));
    parts.join("; ")
}
