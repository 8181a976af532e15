//! Jobs give on Flink what they give here.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};
use wasmill_tests::{Scratch, repo, skip, wasm};

use super::rig::*;

#[test]
fn the_word_count_runs_in_rust_and_then_in_python() {
    let Some(cluster) = shared() else { return };
    let texts = ["To be or not to be\nthat is the question\n", "to sleep\nperchance To dream"];
    let mut counts = BTreeMap::new();
    for word in texts.iter().flat_map(|text| text.split_ascii_whitespace()) {
        *counts.entry(word.to_lowercase()).or_insert(0) += 1;
    }
    let expected: String = counts.iter().map(|(word, n)| format!("{word}\t{n}\n")).collect();
    for module in [wasm("wordcount"), repo("target/wasm/python/wordcount.wasm")] {
        if !module.exists() {
            return skip("the Python word count is not built; run `make examples`");
        }
        let dir = job(
            &format!("parallelism = 2\nmodules.words.path = {module:?}"),
            &[
                "{ source = 'file', path = 'in' }",
                "{ flat_map = 'words.split', config = { lowercase = true } }",
                // It is still open at the end of input.
                "{ id = 'count', reduce = 'words.add', window = { tumbling = '36500d' } }",
                "{ sink = 'file', path = 'out' }",
            ],
        );
        dir.write("in/a.txt", texts[0]);
        dir.write("in/more/b.txt", texts[1]);
        dir.write("in/.hidden", "unread");
        // Compiles the module, which can take most of the time that a command is given.
        dir.wasmill(&["check", "job.toml"]).ok();
        let id = run_on(&cluster, &dir).ok().stdout;
        assert_eq!(written(&dir, "out"), sorted(&expected), "{module:?}");
        assert_eq!(cluster.get(&format!("/jobs/{}", id.trim()))["name"], "job");

        if module.ends_with("rust/wordcount.wasm") {
            run_on(&cluster, &dir).fails(1, &["out exists", "mode = \"append\""]);
        }
    }
}

#[test]
fn the_window_cases_hold_with_the_built_in_sum_and_with_a_function() {
    let Some(cluster) = shared() else { return };
    let data = repo("tests/data/windows");
    let cases: toml::Table = fs::read_to_string(data.join("cases.toml")).unwrap().parse().unwrap();
    let mut steps = Vec::new();
    for (name, case) in &cases {
        let (lag, window) = (&case["event_time"]["out_of_order"], &case["window"]);
        let path = data.join(format!("{name}.jsonl"));
        let source = format!("source = 'file', path = {path:?}, parallelism = 1");
        let sink = |id: &str| {
            format!(
                "{{ input = ['{id}', '{id}.late'], sink = 'file', path = '{id}', format = 'jsonl' }}"
            )
        };
        steps.extend([
            format!("{{ {source}, event_time = {{ field = 'ts', out_of_order = {lag} }} }}"),
            format!(
                "{{ id = 'sum-{name}', window = {window}, key_by = {{ field = 'user' }}, \
                 reduce = 'sum', field = 'amount' }}"
            ),
            sink(&format!("sum-{name}")),
            format!("{{ {source} }}"),
            format!("{{ flat_map = 'events.parse', event_time = {{ out_of_order = {lag} }} }}"),
            format!("{{ id = 'add-{name}', window = {window}, reduce = 'events.add' }}"),
            sink(&format!("add-{name}")),
        ]);
    }
    let dir = job("parallelism = 2", &steps.iter().map(String::as_str).collect::<Vec<_>>());
    run_on(&cluster, &dir).ok();
    assert!(cases.len() >= 5);
    for name in cases.keys() {
        let expected = fs::read_to_string(data.join(format!("{name}.expected.tsv"))).unwrap();
        for id in [format!("sum-{name}"), format!("add-{name}")] {
            let row = |line: &String| crate::time::flink::row(&line.parse().unwrap()) + "\n";
            let rows: String = written(&dir, &id).iter().map(row).collect();
            assert_eq!(sorted(&rows), sorted(&expected), "{id}");
        }
    }
}

#[test]
fn files_that_cover_the_same_time_get_a_subtask_each() {
    let Some(cluster) = shared() else { return };
    let steps = [
        "{ source = 'file', path = '*.jsonl', event_time = { field = 'ts', out_of_order = '0s' } }",
        "{ id = 'n', key_by = { constant = 'k' }, reduce = 'count', window = { tumbling = '1s' } }",
        "{ sink = 'file', path = 'out' }",
    ];
    let dir = job("parallelism = 3", &steps);
    for name in ["a.jsonl", "b.jsonl", "c.jsonl"] {
        dir.write(name, "{\"ts\":0}\n{\"ts\":5000}\n");
    }
    run_on(&cluster, &dir).ok();
    assert_eq!(written(&dir, "out"), ["k\t3", "k\t3"]);
}

const ORDERS: &str = r#"
{"Shop Name":"a\tb","who":{"id":1},"amount":0.10,"at":"04/03/2026 10:00"}
{"Shop Name":"a\u0009b","who":{"id":1.5},"amount":"0.2","at":"04/03/2026 09:00"}
{"Shop Name":"é","who":{"id":[1, 2]},"amount":"1.234,50","at":"05/03/2026 00:30"}
{"Shop Name":"é","who":{"id":"x"},"amount":-1e-3,"at":"04/03/2026 10:59"}
{"Shop Name":"big","who":{"id":2},"amount":99999999999999999999999999999999999999,"at":"04/03/2026 10:00"}
{"Shop Name":"big","who":{"id":2},"amount":99999999999999999999999999999999999999,"at":"04/03/2026 10:01"}
{"Shop Name":null,"who":{"id":2},"amount":1,"at":"04/03/2026 10:00"}
{"Shop Name":"é","who":{"id":2},"amount":"n/a","at":"04/03/2026 10:00"}
{"Shop Name":"é","amount":1,"at":"yesterday"}
not JSON
"#;

/// Local times of the night in which 02:00 comes twice. The step back to 02:15 is only disorder.
const AUTUMN: [&str; 5] = ["01:50", "02:20", "02:15", "02:55", "02:05"];

const STEPS: &[&str] = &[
    "{ id = 'autumn', source = 'file', path = 'autumn.jsonl', parallelism = 1, event_time = \
       { field = 'at', zone = 'Europe/Paris', out_of_order = '10m' } }",
    "{ id = 'orders', source = 'file', path = 'orders/*.jsonl', parallelism = 1, event_time = \
       { field = 'at', format = '%d/%m/%Y %H:%M', zone = 'Europe/Paris' } }",
    "{ id = 'sum', key_by = { field = 'shop_name' }, reduce = 'sum', field = 'amount' }",
    "{ id = 'max', input = 'orders', key_by = { fields = ['shop_name', '/who/id'] }, \
       reduce = 'max', field = 'amount', window = { tumbling = '1d', offset = '-25h', zone = 'UTC' } }",
    "{ id = 'min', input = 'orders', key_by = { constant = 'all' }, reduce = 'min', \
       field = 'amount', window = { count = 3 }, error_input = false }",
    "{ id = 'words', source = 'file', path = 'words.txt', parallelism = 1 }",
    "{ id = 'rare', flat_map = 'm.is_rare', parallelism = 1, chain = false }",
    "{ id = 'count', key_by = { function = 'm.initial' }, reduce = 'count' }",
    "{ id = 'twice', input = 'rare', flat_map = 'm.echo_bytes', partition = 'broadcast' }",
    "{ id = 'events', source = 'file', path = 'events.json', parallelism = 1 }",
    "{ id = 'parse', flat_map = 'events.parse', event_time = {} }",
    "{ id = 'route', flat_map = 'm.route', partition = 'global' }",
    "{ id = 'stats', aggregate = 'm.stats', window = { session = '1s' } }",
    "{ id = 'total', input = 'parse', reduce = 'sum' }",
    "{ input = 'words', sink = 'discard', partition = 'rescale' }",
];

/// Each sink's path, inputs and further keys.
const SINKS: &[(&str, &str, &str)] = &[
    ("built-ins.jsonl", "'sum', 'max', 'min', 'count', 'total'", ""),
    ("built-ins.txt", "'sum', 'max', 'min', 'count', 'total'", ""),
    ("values", "'twice', 'route.negative', 'stats'", ", format = 'jsonl', envelope = false"),
    ("times.jsonl", "'autumn'", ", envelope = true"),
    ("stats.jsonl", "'stats'", ""),
    ("errors", "'orders.errors', 'sum.errors', 'max.errors', 'min.errors', 'words.errors'", ""),
    ("overflows", "'total.errors'", ", envelope = false"),
];

#[test]
fn keys_built_ins_formats_and_errors_are_those_of_run() {
    let Some(cluster) = shared() else { return };
    let sink = |(path, inputs, more): &(_, _, _)| {
        format!("{{ input = [{inputs}], sink = 'file', path = '{path}'{more} }}")
    };
    let sinks: Vec<_> = SINKS.iter().map(sink).collect();
    let steps: Vec<_> = STEPS.iter().copied().chain(sinks.iter().map(String::as_str)).collect();
    let module = format!("path = {:?}, files = {{ stop = 'stop.txt' }}", wasm("conform-rust"));
    let top = format!("parallelism = 2\nmax_record = '1KiB'\nmodules.m = {{ {module} }}");
    let amounts =
        [("a", 5, 1000), ("a", -7, 1100), ("a", 2, 9000), ("b", i64::MAX, 1), ("b", 1, 5000)];
    let events =
        amounts.map(|(user, amount, ts)| json!({"user": user, "amount": amount, "ts": ts}));
    let [here, there]: [Scratch; 2] = [(); 2].map(|()| {
        let dir = job(&top, &steps);
        dir.write("orders/march.jsonl", ORDERS);
        dir.write("orders/notes.txt", "unread");
        let autumn = AUTUMN.map(|time| format!("{{\"at\":\"2025-10-26 {time}:00\"}}\n"));
        dir.write("autumn.jsonl", autumn.concat());
        dir.write("stop.txt", "the\n");
        let words = "\u{feff}ant\r\nthe\nape\nb\u{2028}\"c\n".as_bytes();
        dir.write("words.txt", [words, b"\xff\n", &[b'x'; 2000], b"\nbee"].concat());
        dir.write("events.json", format!("{:#}", Value::from(events.to_vec())));
        dir
    });
    here.wasmill(&["run", "job.toml"]).ok();
    run_on(&cluster, &there).ok();
    for (path, ..) in SINKS {
        let expected = sorted(&here.read(path));
        assert!(!expected.is_empty(), "{path}");
        assert_eq!(written(&there, path), expected, "{path}");
    }
}
