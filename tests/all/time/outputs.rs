//! Named outputs, branches and unions.

use wasmill_tests::Scratch;

use super::{PRINT, events, steps};

#[test]
fn each_named_output_has_its_own_records_and_type() {
    let job = steps(&[
        "source = 'stdin'",
        "id = 'split', flat_map = 'timed.by_sign'",
        PRINT,
        "input = 'split.words', sink = 'file', path = 'words.jsonl'",
        "input = 'split.negative', sink = 'file', path = 'negative.jsonl'",
    ]);
    let scratch = Scratch::with_job(&["timed"], &job);
    assert_eq!(scratch.run("1\n-2\nthree\n4\n").ok().lines(), ["1", "4"]);
    assert_eq!(scratch.read("words.jsonl"), "{\"value\":\"three\"}\n");
    assert_eq!(scratch.read("negative.jsonl"), "{\"value\":-2}\n");
    scratch.write("job.toml", scratch.read("job.toml").replace("split.words", "split.word"));
    scratch.run("").fails(2, &["no output `word`", "`words`"]);
}

#[test]
fn a_union_tells_its_inputs_apart_and_keeps_their_old_keys() {
    let job = steps(&[
        "id = 'lines', source = 'stdin'",
        "id = 'counted', key_by = { function = 'timed.initial' }, process = 'counter-v1.count'",
        "id = 'both', input = ['lines', 'counted'], key_by = { constant = 'k' }, process = 'timed.origin'",
        "sink = 'stdout', envelope = false",
    ]);
    let scratch = Scratch::with_job(&["timed", "counter-v1"], &format!("parallelism = 2\n{job}"));
    assert_eq!(
        scratch.run("ant").ok().sorted(),
        ["ant by input 0, was none", "v1:1 by input 1, was a"]
    );
}

#[test]
fn branches_each_see_every_record_and_watermark() {
    let branch = |id: &str, reduce: &str| {
        format!(
            "id = '{id}', input = 'in', key_by = {{ field = 'user' }}, window = {{ tumbling = '1s' }}, {reduce}"
        )
    };
    let job = steps(&[
        "id = 'in', source = 'stdin', format = 'jsonl', event_time = { field = 'ts' }",
        &branch("first", "reduce = 'min', field = 'ts'"),
        &branch("last", "reduce = 'max', field = 'ts'"),
        "id = 'sum', input = ['first', 'last'], window = { tumbling = '1s' }, reduce = 'sum'",
        PRINT,
    ]);
    let scratch = Scratch::with_job(&[], &job);
    let mut job = scratch.spawn(&["run", "job.toml", "-p", "3"]);
    job.send(events("a", &[3, 50, 700, 1001]));
    assert_eq!(job.wait_for(|out| out.ends_with('\n')), "a\t703\n");
    assert_eq!(job.finish().ok().lines(), ["a\t703", "a\t2002"]);
}
