//! Missing values, and the misspelt names that must not pass for them.

use rustix::process::Signal;
use wasmill_tests::{Finished, Running, Scratch, wait_until};

use super::{PRINT, PRINT_JSON, lines, steps};

const SUM: &str = "id = 'n', key_by = { field = 'shop' }, reduce = 'sum', field = 'amount'";
const ERRORS: &str = "input = 'n.errors', sink = 'discard'";
const LAYOUTS: [&[&str]; 3] = [&["-p", "1"], &["-p", "4"], &["-p", "4", "--workers", "2"]];

fn over_file(name: &str, text: &str, rest: &[&str], flags: &[&str]) -> Finished {
    let source = format!("source = 'file', path = '{name}'");
    let scratch = Scratch::with_job(&[], &steps(&[&[&*source], rest].concat()));
    scratch.write(name, text);
    scratch.wasmill(&[&["run", "job.toml"], flags].concat())
}

/// A step that gives one result for each shop.
fn whole(reduce: &str) -> String {
    SUM.replace("'sum'", &format!("'{reduce}', window = {{ count = 1000000 }}"))
}

fn refunds(count: usize) -> String {
    lines((0..count).map(|n| format!("{{\"shop\":\"s{}\",\"refund\":1}}", n % 7)))
}

const SALE: &str = "{\"shop\":\"north\",\"amount\":5}\n";

#[test]
fn built_in_functions_skip_them_as_in_sql() {
    let json = lines([
        r#"{"shop":"a"}"#,
        r#"{"shop":"a","amount":3}"#,
        r#"{"shop":"a","amount":null}"#,
        r#"{"shop":"a","amount":2}"#,
        r#"{"shop":"b","amount":null}"#,
        r#"{"shop":null,"amount":4}"#,
        r#"{"amount":6}"#,
    ]);
    let csv = "shop,amount\na,\na,3\na,\na,2\nb,\n,4\n,6\n";
    for (reduce, results) in [
        ("sum", ["\t10", "a\t5", "b\tnull"]),
        ("min", ["\t4", "a\t2", "b\tnull"]),
        ("max", ["\t6", "a\t3", "b\tnull"]),
        ("count", ["\t2", "a\t2", "b\t0"]),
    ] {
        for (name, text) in [("in.jsonl", &*json), ("in.csv", csv)] {
            let run = over_file(name, text, &[&whole(reduce), PRINT], &["-p", "3"]).ok();
            assert_eq!(run.sorted(), results, "{reduce} of {name}");
        }
    }
}

#[test]
fn an_empty_string_of_json_is_counted() {
    let run =
        over_file("in.jsonl", "{\"shop\":\"a\",\"amount\":\"\"}\n", &[&whole("count"), PRINT], &[]);
    assert_eq!(run.ok().lines(), ["a\t1"]);
}

#[test]
fn a_record_with_a_missing_value_is_in_its_window() {
    let input = lines(
        [(0, "1"), (8, "null"), (16, "2"), (40, "null")]
            .map(|(ts, amount)| format!(r#"{{"shop":"a","ts":{ts},"amount":{amount}}}"#)),
    );
    let source = "source = 'stdin', event_time = { field = 'ts', unit = 'ms' }";
    for (window, results) in [
        ("session = '10ms'", &["3", "null"][..]),
        ("tumbling = '10ms'", &["1", "2", "null"]),
        ("count = 2", &["1", "2"]),
    ] {
        let job = steps(&[source, &format!("{SUM}, window = {{ {window} }}"), PRINT_JSON]);
        let rows = Scratch::with_job(&[], &job).run(&input).ok().json();
        let values: Vec<_> = rows.iter().map(|row| row["value"].to_string()).collect();
        assert_eq!(values, results, "{window}");
    }
}

#[test]
fn combiners_keep_missing_values_and_currencies() {
    let rows = ["a,£1.50", "a,", "b,"].map(|row| format!("5,{row}\n")).concat().repeat(8000);
    let run = |last: &str| {
        let job = steps(&[
            "source = 'stdin', format = 'csv', event_time = { field = 'ts', unit = 'ms' }",
            &format!("{SUM}, window = {{ tumbling = '1s' }}, combine = true"),
            PRINT,
        ]);
        Scratch::with_job(&[], &job).run(format!("ts,shop,amount\n{rows}{last}"))
    };
    assert_eq!(run("").ok().sorted(), ["a\t12000.00", "b\tnull"]);
    run("5,a,$1\n").fails(1, &["$", "£"]);
}

#[test]
fn a_column_that_a_header_lacks_fails_the_job_at_once() {
    for (header, hint) in
        [("shop,amuont", "`amuont`?"), ("shoop,amount", "`shoop`?"), ("shop,n", "`n`")]
    {
        let run = over_file("in.csv", &format!("{header}\na,1\n"), &[SUM, PRINT, ERRORS], &[]);
        assert_eq!(run.fails(1, &["in.csv", "header", "step `n`", hint]).stdout, "");
    }
    let scratch = Scratch::with_job(&[], &steps(&["source = 'file', path = 'in'", SUM, PRINT]));
    scratch.write("in/a.csv", "shop,amount\na,1\n");
    scratch.write("in/b.csv", "shop,amounts\na,1\n");
    scratch.run("").fails(1, &["b.csv", "`amounts`?"]);
}

#[test]
fn a_field_that_no_early_record_has_fails_the_job_before_any_result() {
    for flags in LAYOUTS {
        for (text, count) in [(refunds(3), "first 3 "), (refunds(1000) + SALE, "first 1000 ")] {
            let text = text.replace("refund", "amuont");
            let run = over_file("in.jsonl", &text, &[SUM, PRINT, ERRORS], flags);
            assert_eq!(run.fails(1, &["step `n`", "`amount`", count, "`amuont`?"]).stdout, "");
        }
    }
    let by_pointer = "id = 'n', key_by = { fields = ['a', '/user/nmae'] }, reduce = 'count'";
    over_file("in.jsonl", "{\"a\":1,\"user\":{\"name\":1}}\n", &[by_pointer, PRINT], &[])
        .fails(1, &["`/user/name`?"]);
}

#[test]
fn one_early_record_is_enough_for_all_subtasks() {
    for flags in LAYOUTS {
        let text = refunds(999) + SALE + &refunds(9000);
        let run = over_file("in.jsonl", &text, &[&whole("sum"), PRINT], flags).ok();
        assert_eq!(run.sorted()[..2], ["north\t5", "s0\tnull"]);

        // Each file has a subtask of its own, and one of them never sees the field.
        let job = steps(&["source = 'file', path = 'in'", &whole("sum"), PRINT]);
        let scratch = Scratch::with_job(&[], &job);
        scratch.write("in/a.jsonl", SALE);
        scratch.write("in/b.jsonl", refunds(5000));
        let run = scratch.wasmill(&[&["run", "job.toml"], flags].concat()).ok();
        assert_eq!(run.sorted()[..2], ["north\t5", "s0\tnull"]);
    }
}

#[test]
fn a_stream_gets_its_results_and_its_verdict_without_ending() {
    let scratch = Scratch::with_job(&[], &steps(&["source = 'stdin'", SUM, PRINT]));
    let mut running = scratch.spawn(&["run", "job.toml"]);
    running.send(refunds(1));
    running.wait_for(|output| output == "s0\tnull\n");
    running.send(refunds(999));
    wait_until("the job fails", || running.has_ended());
    running.wait().fails(1, &["`amount`", "`refund`"]);
}

#[test]
fn a_resume_knows_what_the_earlier_records_had() {
    let job = steps(&[
        "id = 'in', source = 'stdin'",
        PRINT,
        &format!("input = 'in', {SUM}"),
        "sink = 'discard'",
    ]);
    let job = format!("checkpoint = {{ dir = 'state' }}\n{job}");
    let fed = |scratch: &Scratch, flags: &[&str], input: &str| -> Running {
        let mut running = scratch.spawn(&[&["run", "job.toml"], flags].concat());
        running.send(input);
        running
    };
    let stopped_after = |flags, input: &str| {
        let scratch = Scratch::with_job(&[], &job);
        let mut running = fed(&scratch, flags, input);
        running.wait_for(|echo| echo == input);
        running.signal(Signal::TERM);
        running.wait().ok();
        scratch
    };
    for flags in [LAYOUTS[0], LAYOUTS[2]] {
        fed(&stopped_after(flags, SALE), flags, &refunds(2000)).finish().ok();
        fed(&stopped_after(flags, &refunds(600)), flags, &(refunds(399) + SALE)).finish().ok();
        for rest in [refunds(400) + SALE, String::new()] {
            let run = fed(&stopped_after(flags, &refunds(600)), flags, &rest).finish();
            run.fails(1, &["`amount`", "`refund`"]);
        }
    }
}
