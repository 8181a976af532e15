//! A component has the limits of a core module, and its libraries are compiled once.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;

use wasmill_tests::Scratch;

const WAT: &str = include_str!("../../data/sandbox/component.wat");

fn job(wat: &str) -> Scratch {
    let job =
        "modules.m = { path = 'm.wasm', timeout = '500ms', memory = '8MiB', max_output = '1MiB' }
        step = [{ source = 'stdin' }, { flat_map = 'm.f' }, { sink = 'stdout' }]";
    let dir = Scratch::with_job(&[], job);
    dir.write("m.wasm", wat::parse_str(wat).unwrap());
    dir
}

#[test]
fn each_limit_holds() {
    let dir = job(WAT);
    dir.run("nap\n").ok();
    for (record, why) in [
        ("sleep", "`timeout` limit"),
        ("loop", "`timeout` limit"),
        ("hoard", "resource table"),
        ("grow", "`memory` limit"),
        ("exit", "it called exit(1)"),
        ("flood", "`max_output` limit"),
        ("outside", "out of bounds"),
        ("junk", "breaks the ABI"),
    ] {
        dir.run(format!("{record}\n")).fails(1, &["failed on a record", why]);
    }
}

#[test]
fn a_component_of_another_world_is_refused() {
    job("(component)").run("").fails(2, &["a component that does not export `manifest`"]);
    let wrong_type = WAT.replace("(result (list u8))", "(result string)");
    job(&wrong_type).run("").fails(2, &["`call` has the wrong type"]);
    let unknown = WAT.replace("wasi:cli/exit", "wasi:http/exit");
    job(&unknown).run("").fails(2, &["needs more than WASI 0.2", "wasi:http/exit"]);
}

/// The component with a module that is large enough to be compiled alone. It runs `body` for `exit`.
fn with_library(body: &str) -> String {
    let nops = "nop ".repeat(70_000);
    let library = format!(
        r#"(core module $library
          (global (export "unused") (mut i64) (i64.const 0))
          (func (export "exit") (param i32) {nops} {body}))
        (core instance $library (instantiate $library))
        (core module $guest"#
    );
    WAT.replace("(core module $guest", &library)
        .replace(r#"(export "exit" (func $exit))"#, r#"(export "exit" (func $library "exit"))"#)
}

#[test]
fn components_share_the_code_of_a_library_only_if_it_is_the_same() {
    let dir = job(&with_library("unreachable"));
    DirBuilder::new().recursive(true).mode(0o700).create(dir.path("home/cache")).unwrap();
    let entries = || fs::read_dir(dir.path("home/cache")).unwrap().count();
    dir.run("exit\n").fails(1, &["unreachable"]);
    assert_eq!(entries(), 2);
    assert!(!dir.wasmill(&["inspect", "m.wasm"]).ok().stdout.contains("library"));

    let edited = with_library("unreachable").replace("1_000_000", "2_000_000");
    dir.write("m.wasm", wat::parse_str(edited).unwrap());
    dir.run("nap\nexit\n").fails(1, &["unreachable"]);
    assert_eq!(entries(), 3);

    let other = with_library("(drop (i32.div_u (i32.const 1) (i32.const 0)))");
    dir.write("m.wasm", wat::parse_str(other).unwrap());
    dir.run("exit\n").fails(1, &["divide by zero"]);
    assert_eq!(entries(), 4);
}

#[test]
fn an_invalid_library_is_refused() {
    job(&with_library("i32.add")).run("").fails(2, &["not valid WebAssembly", "type mismatch"]);
}

/// A new project whose `job.toml` has `steps`, if this machine builds Python.
fn python_project(steps: &str) -> Option<Scratch> {
    super::built("python", "conform")?;
    let dir = Scratch::default();
    dir.wasmill(&["new", "p", "--lang", "python"]).ok();
    let module = "modules.m = { path = 'p/module.wasm', memory = '48MiB', log_rate = 0 }";
    dir.write("job.toml", format!("{module}\nstep = [{{ source = 'stdin' }}, {steps}]"));
    Some(dir)
}

/// Returns the build's log, as an error if it fails. A first build may take minutes.
fn build_python(dir: &Scratch, source: &str) -> Result<String, String> {
    dir.write("p/functions.py", format!("import wasmill_udf as udf\n{source}"));
    let output = dir.command(&["build", "p"]).output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr).into_owned();
    if output.status.success() { Ok(log) } else { Err(log) }
}

#[test]
fn an_edit_in_python_reuses_the_interpreter() {
    let Some(dir) = python_project("{ flat_map = 'm.f' }, { sink = 'stdout' }") else { return };
    let source = "
import pathlib, time, tomllib
print('imported')
PREFIX = tomllib.loads(pathlib.Path(__file__).with_name('data.toml').read_text())['prefix']

@udf.map
def f(line: str) -> str:
    print(line)
    return PREFIX + line * 2
";
    dir.write("p/data.toml", "prefix = '>'");
    build_python(&dir, source).unwrap();
    let run = dir.run("a\n").ok();
    assert!(run.stdout == ">aa\n" && !run.stderr.contains("imported"), "{run:?}");

    let log = build_python(&dir, &source.replace("* 2", "* 3\ntime.sleep(1.5)")).unwrap();
    assert!(log.contains("info: importing functions.py") && log.contains("imported"), "{log}");
    assert!(!log.contains("the Python interpreter"), "{log}");
    assert_eq!(dir.run("a\n").ok().stdout, ">aaa\n");

    let log = build_python(&dir, "open('/python/os.py', 'a')").unwrap_err();
    assert!(log.contains("PermissionError") && log.contains("at functions.py:2: open("), "{log}");
}

/// An instance that outgrew `memory` would be replaced, and count from 0 again.
#[test]
fn python_frees_all_that_crosses_to_and_from_the_host() {
    let steps = "{ id = 'f', process = 'm.f', key_by = { constant = 'k' } }, { sink = 'stdout' },
        { input = 'f.errors', sink = 'file', path = '/dev/null' }";
    let Some(dir) = python_project(steps) else { return };
    let source = "
import logging
from collections.abc import Iterator

calls = 0

@udf.process
def f(line: str, plain: udf.State[str], named: udf.ValueState[str]) -> Iterator[str]:
    global calls
    calls += 1
    if line == 'count':
        yield str(calls)
        return
    logging.debug(line)
    print(line)
    if line.startswith('!'):
        raise ValueError(line)
    plain.value = named.value = line
    yield named.value
";
    build_python(&dir, source).unwrap();
    let pair = format!("{0}\n!{0}\n", "x".repeat(100_000));
    let counted = dir.run(pair.repeat(500) + "count\n").ok().stdout;
    let calls: usize = counted.trim().rsplit('\t').next().unwrap().parse().unwrap();
    assert!(calls > 1000, "{calls}");
}
