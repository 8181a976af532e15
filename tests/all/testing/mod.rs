//! The harness, `wasmill test`, `call` and `replay`.

mod call;
mod cases;
mod claims;
mod files;
mod harness;
mod replay;
mod variables;

use wasmill_tests::{Finished, Scratch, wasm};

fn path(module: &str) -> String {
    wasm(module).to_str().unwrap().to_owned()
}

/// A test file with one case, whose script starts on line 7. `module` is called `m`.
fn case(module: &str, step: &str, script: &[&str]) -> String {
    let script: String = script.iter().map(|action| format!("  {{ {action} }},\n")).collect();
    let module = format!("[modules.m]\npath = {:?}\n", wasm(module));
    format!("{module}[[case]]\nname = 'it works'\nstep = {{ {step} }}\nscript = [\n{script}]\n")
}

fn folder(text: &str) -> Scratch {
    let dir = Scratch::default();
    dir.write("a.test.toml", text);
    dir
}

fn test(module: &str, step: &str, script: &[&str]) -> Finished {
    folder(&case(module, step, script)).wasmill(&["test"])
}
