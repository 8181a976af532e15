//! A component has the limits of a core module.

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
