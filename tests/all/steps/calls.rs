//! A module's functions in expressions.

use wasmill_tests::wasm;

use super::*;

#[test]
fn a_function_is_called_only_where_the_expression_reaches_it() {
    let select = "{ id = 'it', select = \"n, CASE WHEN n < 3 THEN upper(faulty.misbehave(lower(faulty.misbehave(text)))) END AS text\" }";
    let reasons = "{ input = 'it.errors', select = 'error, function' }";
    let input = lines(&[
        "{'n':1,'text':'fine'}",
        "{'n':1,'text':null}",
        "{'n':2,'text':'error'}",
        "{'n':2,'text':'ERROR'}",
        "{'n':3,'text':'panic'}",
    ]);
    let failed = "{'error':'asked to fail','function':'misbehave'}";
    assert_printed(
        job("", &[STDIN, select, PRINT, reasons, PRINT]).run(input),
        &["{'n':1,'text':'FINE'}", "{'n':1,'text':null}", "{'n':3,'text':null}", failed, failed],
    );
}

#[test]
fn a_trap_costs_only_its_own_record_of_a_batch() {
    let filter = "{ id = 'it', filter = \"faulty.misbehave(text) LIKE 'a%'\" }";
    let reasons = "{ input = 'it.errors', select = \"error LIKE '%asked to panic%' AS panicked\" }";
    let some = lines(&["{'text':'a'}", "{'text':'b'}"]).repeat(500);
    let input = [&*some, &lines(&["{'text':'panic'}"]), &some].concat();
    let expected = [&["{'text':'a'}"; 1000][..], &["{'panicked':true}"]].concat();
    assert_printed(job("", &[STDIN, filter, PRINT, reasons, PRINT]).run(input), &expected);
}

#[test]
fn several_outputs_fail_the_record_and_none_is_null() {
    let dir = job("", &[STDIN, "{ select = 'wordcount.split(text) AS n' }", PRINT]);
    assert_printed(dir.run(lines(&["{'text':'one'}", "{'text':''}"])), &["{'n':1}", "{'n':null}"]);
    dir.run(lines(&["{'text':'one two'}"])).fails(1, &["gave 2 outputs for one value"]);
}

#[test]
fn calls_serve_keys_times_and_aggregates_together() {
    let source =
        "{ source = 'stdin', format = 'jsonl', event_time = { expr = 'faulty.misbehave(ts)' } }";
    let step = "{ id = 'it', window = { tumbling = '1d' }, key_by = { expr = 'faulty.misbehave(user) AS user' }, \
        aggregate = { day = 'CAST(window_start() AS DATE)', total = 'sum(faulty.misbehave(n))' } }";
    let input = lines(&[
        "{'user':'a','n':1,'ts':'2026-03-04 10:00:00'}",
        "{'user':'a','n':2,'ts':'2026-03-04 11:00:00'}",
        "{'user':'a','n':4,'ts':'2026-03-05 10:00:00'}",
    ]);
    assert_printed(
        job("", &[source, step, PRINT]).run(input),
        &["{'user':'a','day':'2026-03-04','total':3}", "{'user':'a','day':'2026-03-05','total':4}"],
    );
}

#[test]
fn a_swap_replaces_the_function_of_an_expression() {
    let dir = Scratch::default();
    let steps = format!("step = [{STDIN}, {{ select = 'm.stamp(text) AS text' }}, {PRINT}]");
    dir.write("job.toml", format!("modules.m.path = {:?}\n{steps}", wasm("tally-a")));
    let mut running = dir.spawn(RUN);
    running.send(lines(&["{'text':'x'}"]));
    await_lines(&mut running, &["{'text':'x/a'}"]);
    dir.wasmill(&["swap", "job", "m", wasm("tally-b").to_str().unwrap()]).ok();
    running.send(lines(&["{'text':'x'}"]));
    assert_printed(running.finish(), &["{'text':'x/a'}", "{'text':'x/b'}"]);
}
