//! The manual says what the code does.

use wasmill_sandbox::{Limits, Size};
use wasmill_tests::{Scratch, repo};

use super::{divert, errors, job};

fn page(name: &str) -> String {
    std::fs::read_to_string(repo("docs").join(name)).unwrap()
}

#[test]
fn the_guest_on_the_abi_page_runs() {
    let page = page("abi.md");
    let wat = page.split("```wat").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    let scratch = Scratch::with_job(&[], &(job("", "flat_map = 'm.measure'") + &divert("f")));
    scratch.write("m.wasm", wat::parse_str(wat).unwrap());
    let input = format!("to be\n\n{}\n{}", "x".repeat(300_000), "a\n".repeat(10_000));
    assert!(scratch.run(input).ok().stdout == format!("5\n300000\n{}", "1\n".repeat(10_000)));
    assert_eq!(errors(&scratch)[0]["error"], "it is empty");
}

#[test]
fn the_sandbox_page_gives_the_true_defaults() {
    let (page, limits) = (page("sandbox.md"), Limits::default());
    let defaults = [
        ("memory", Size(limits.memory).to_string()),
        ("timeout", format!("{:?}", limits.timeout)),
        ("open_timeout", format!("{:?}", limits.open_timeout)),
        ("stack", Size(limits.stack).to_string()),
        ("max_output", Size(limits.max_output).to_string()),
        ("max_state", Size(limits.max_state).to_string()),
        ("max_timers", limits.max_timers.to_string()),
        ("log_rate", limits.log_rate.to_string()),
        ("max_size", Size(limits.max_size).to_string()),
        ("compile_timeout", format!("{:?}", limits.compile_timeout)),
    ];
    for (name, default) in defaults {
        let row = format!("| `{name}` | `{default}` |");
        assert!(page.contains(&row), "no row {row}");
    }
}
