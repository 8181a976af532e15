//! The Rust SDK's stateless shapes, serde values, config and errors.

use wasmill_tests::{Finished, Scratch};

fn run(steps: &str, input: &str) -> Finished {
    let toml = format!(r#"step = [{{ source = "stdin" }}, {steps}, {{ sink = "stdout" }}]"#);
    Scratch::with_job(&["shapes", "wordcount"], &toml).run(input)
}

#[test]
fn map_and_filter_take_typed_values_and_config() {
    let steps = r#"{ flat_map = "shapes.trim" }, { flat_map = "shapes.longer", config = { than = 2 } }, { flat_map = "shapes.upper" }"#;
    assert_eq!(run(steps, " ab \n abç\n").ok().stdout, "ABÇ\n");
    assert_eq!(
        run(r#"{ flat_map = "wordcount.split", config = { lowercase = true } }"#, "To BE")
            .ok()
            .stdout,
        "to\t1\nbe\t1\n"
    );
    run(r#"{ flat_map = "shapes.longer" }"#, "").fails(2, &["missing field `than`"]);
}

#[test]
fn a_returned_error_fails_the_job_after_the_records_before_it() {
    let run = run(
        r#"{ flat_map = "shapes.to_float", parallelism = 1 }, { id = "max", reduce = "max", key_by = { constant = "k" } }"#,
        "1\n2.5\nx\n9\n",
    );
    assert_eq!(run.fails(1, &["invalid float literal", "stdin:3"]).stdout, "k\t1\nk\t2.5\n");
}

#[test]
fn null_reaches_only_a_function_that_takes_an_option() {
    let steps = r#"{ flat_map = "shapes.null_if_empty" }, { flat_map = "shapes.upper" }"#;
    assert_eq!(run(steps, "a\n\n").fails(1, &["the value is null", "stdin:2"]).stdout, "A\n");
}

#[test]
fn a_key_function_keys_the_record_and_leaves_its_value() {
    let steps = r#"{ id = "n", reduce = "count", key_by = { function = "shapes.initial" } }"#;
    assert_eq!(run(steps, "ax\nb\nay\n").ok().stdout, "a\t1\nb\t1\na\t2\n");
}

#[test]
fn a_failed_reduce_of_serde_values_leaves_the_total_as_it_was() {
    let input: String = (0..60)
        .map(|n| if n % 7 == 3 { "k nothing\n".into() } else { format!("k {n}\n") })
        .collect();
    let items: Vec<_> = (0..60).filter(|n| n % 7 != 3).map(|n| n.to_string()).collect();
    for window in ["", r#", window = { tumbling = "1000d" }"#] {
        let steps = format!(
            r#"{{ flat_map = "shapes.basket" }}, {{ id = "all", reduce = "shapes.join" {window} }}, {{ input = "all.errors", sink = "discard" }}"#
        );
        let run = run(&steps, &input).ok().says(&["info: [basket#0] k takes 0\n"]);
        assert_eq!(
            *run.lines().last().unwrap(),
            format!("k\t{}", serde_json::json!({ "items": items }))
        );
    }
}
