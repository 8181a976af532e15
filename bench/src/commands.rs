//! A Go line filter as a step, beside the same module in a plain Wasmtime.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use wasmtime::{Engine, Linker, Module, Store};
use wasmtime_wasi::cli::{InputFile, OutputFile};
use wasmtime_wasi::{I32Exit, WasiCtxBuilder};

use crate::data;
use crate::rig::{Rig, Runs, Target, compare};

pub const PLAIN: &str = "plain-wasmtime";
const WORDS: usize = 100_000_000;

pub fn rows(rig: &Rig) -> Result<()> {
    let words = rig.shrunk(WORDS);
    data::zipf_text(rig, "words.txt", words, 50_000)?;
    let lines = (words / data::WORDS_A_LINE) as f64;
    let module = rig.built("wasm/test/command-go.wasm");
    fs::write(rig.path("grep.cwasm"), Engine::default().precompile_module(&fs::read(&module)?)?)?;
    for (what, wanted) in [("few lines match", "ab"), ("all match", "")] {
        let job = format!(
            r#"modules.m = {{ path = {module:?}, args = ["{wanted}"], allow_exit = [1] }}
            step = [{{ source = "file", path = "words.txt" }}, {{ flat_map = "m.main" }}, {{ sink = "stdout" }}]"#
        );
        let mut plain = Command::new(std::env::current_exe()?);
        plain.args([PLAIN, "grep.cwasm", "words.txt", wanted]).current_dir(rig.path(""));
        let [step, plain] = rig.race([rig.job("grep", &job)?, plain])?;
        let printed = rig.read("out0")?;
        ensure!(!printed.is_empty() && printed == rig.read("out1")?, "the outputs differ");
        let cost = |runs: &Runs| runs.of(|usage| usage.cpu * 1e9 / lines);
        let what = format!("Go grep, {what}: CPU a line");
        compare(&what, cost(&step), "plain Wasmtime", cost(&plain), "ns", Target::AtMost(2.0));
    }
    Ok(())
}

/// Runs a compiled command once over the file, with Wasmtime's default settings and no limits.
pub fn plain(compiled: &str, input: &str, argument: &str) -> Result<()> {
    let engine = Engine::default();
    // SAFETY: `rows` has just compiled this file, in a folder of its own.
    let module = unsafe { Module::deserialize_file(&engine, compiled) }?;
    let mut linker = Linker::new(&engine);
    wasmtime_wasi::p1::add_to_linker_sync(&mut linker, |wasi| wasi)?;
    // As files, which cost it less than the inherited streams of `wasmtime run`.
    let wasi = WasiCtxBuilder::new()
        .args(&["grep", argument])
        .stdin(InputFile::new(fs::File::open(input)?))
        .stdout(OutputFile::new(fs::File::create("/dev/stdout")?))
        .build_p1();
    let mut store = Store::new(&engine, wasi);
    let start = linker.instantiate(&mut store, &module)?.get_typed_func(&mut store, "_start")?;
    match start.call(&mut store, ()) {
        Err(error) if !matches!(error.downcast_ref(), Some(I32Exit(0))) => Err(error.into()),
        Ok(()) | Err(_) => Ok(()),
    }
}
