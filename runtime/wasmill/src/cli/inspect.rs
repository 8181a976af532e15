//! `wasmill inspect`.

use std::path::Path;

use wasmill_abi::{FunctionInfo, Manifest};
use wasmill_engine::harness::empty_states;
use wasmill_sandbox::{Limits, Module, escape_controls, verify};

use super::args::InspectArgs;
use super::inspect_checkpoint::{self, is_checkpoint};
use super::print;

pub fn inspect(args: InspectArgs) -> anyhow::Result<()> {
    if args.key.is_some() || args.step.is_some() || (!args.verify && is_checkpoint(&args.path)) {
        return inspect_checkpoint::inspect(&args.path, args.step.as_deref(), args.key.as_deref());
    }
    let module = args.open.load(&args.path)?;
    print(&describe(&module, &args.path))?;
    if !args.verify {
        return Ok(());
    }
    print("verification\n")?;
    let config = |config: &[_]| serde_json::Value::from_iter(config.iter().cloned()).to_string();
    let mut failures = Vec::new();
    for function in &module.manifest().functions {
        let run = |given| {
            Limits::with_thread_stack(|| verify(&module, function, &config(given), &empty_states))
        };
        let mut findings = run(&args.open.config)?;
        // The config may be meant for another function.
        if findings.passed == 0 && findings.failed.is_empty() && !args.open.config.is_empty() {
            findings = Some(run(&[])?).filter(|bare| bare.passed > 0).unwrap_or(findings);
        }
        let (name, passed, failed) = (&function.name, findings.passed, findings.failed.len());
        print(&match (passed, failed) {
            (0, 0) => format!("  skipped {name}\n"),
            (_, 0) => format!("  ok      {name}: {passed} checks\n"),
            _ => format!("  FAILED  {name}: {failed} of {} checks\n", passed + failed),
        })?;
        findings.notes.iter().try_for_each(|note| print(&format!("          {note}\n")))?;
        failures.extend(findings.failed.iter().map(|failure| format!("\n  `{name}`, {failure}")));
    }
    anyhow::ensure!(failures.is_empty(), "the module does not keep the ABI:{}", failures.concat());
    Ok(())
}

fn describe(module: &Module, path: &Path) -> String {
    let manifest = module.manifest();
    let mut lines = vec![
        format!("module   {}", path.display()),
        format!("size     {} bytes", module.wasm().len()),
        format!("sha256   {}", module.hash()),
        format!(
            "abi      {}{}",
            manifest.abi,
            match (module.is_command(), module.is_component()) {
                (true, _) => ", as a WASI command",
                (false, true) => ", as a component",
                (false, false) => "",
            }
        ),
        "functions".to_owned(),
    ];
    lines.extend(functions(manifest));
    lines.push("imports".to_owned());
    lines.extend(module.imports().iter().map(|import| format!("  {}", escape_controls(import))));
    lines.join("\n") + "\n"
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
    parts.extend(function.states.iter().map(|state| format!("{}: {state}", state.name)));
    parts.extend(
        function.migrates_from.iter().map(|version| format!("migrates from version {version}")),
    );
    let claims = [(function.associative, "associative"), (function.merge, "merges")];
    parts.extend(claims.into_iter().filter(|(made, _)| *made).map(|(_, claim)| claim.to_owned()));
    parts.join("; ")
}
