//! The manual gives the defaults that the code has.

use wasmill_sandbox::{Limits, Size};
use wasmill_tests::repo;

fn page(name: &str) -> String {
    std::fs::read_to_string(repo("docs").join(name)).unwrap()
}

#[test]
fn the_sandbox_page_gives_the_true_defaults() {
    let (page, limits) = (page("reference/sandbox.md"), Limits::default());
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
