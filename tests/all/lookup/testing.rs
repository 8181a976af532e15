//! Lookups in test cases, in the harness and in the builder.

use std::time::Duration;

use wasmill::{Environment, FileMode, Harness, Lookup, Record, Sink, Source, ValueType};
use wasmill_tests::{Running, repo};

use super::*;

#[test]
fn cases_give_the_answers_and_need_no_secret() {
    let step = "{ id = 'user', lookup = 'postgres', url = '${UNSET_URL}', query = 'SELECT $1', \
                args = ['id'], as = 'user', cache = '1m' }";
    let dir = job("", &[STDIN, step, PRINT]);
    let cases = r#"
        job = "job.toml"

        [[case]]
        name = "answers, none and failures"
        script = [
          { answer = [{ args = [1], value = { name = "Ann" } }, { args = [2] }, { args = [3], error = "down" }] },
          { answer = { args = [{}], value = '"nobody"' }, step = "user" },
          { send = ['{"id":1}', '{"id":"2"}', '{"id":3}', '{"id":4}', '{}'] },
          { expect = [{ value = { id = 1, user = { name = "Ann" } } }, '{"id":"2","user":null}', '{"user":"nobody"}'] },
          { expect_error = ["down", 'no answer for ["4"]'] },
        ]

        [[case]]
        name = "the cache lasts for its time, and not through a restart"
        script = [
          { answer = { args = [1], value = 10 } },
          { send = '{"id":1}' },
          { answer = { args = [1], value = 20 } },
          { clock = "59s" },
          { send = '{"id":1}' },
          { clock = "60s" },
          { send = '{"id":1}' },
          { answer = { args = [1], value = 30 } },
          { restart = true },
          { send = '{"id":1}' },
          { expect = ['{"id":1,"user":10}', '{"id":1,"user":10}', '{"id":1,"user":20}', '{"id":1,"user":30}'] },
        ]

        [[case]]
        name = "a step of its own"
        step = { lookup = "http", args = { n = "id * 2" } }
        script = [
          { answer = { args = 2, value = true } },
          { send = { value = { id = 1 } } },
          { expect = { value = { id = 1, answer = true } } },
        ]
    "#;
    dir.write("job.test.toml", cases);
    let run = dir.wasmill(&["test"]);
    assert!(run.stdout.contains("3 passed"), "{run:?}");
    dir.write("job.test.toml", cases.replace("args = [2]", "args = [2, 3]"));
    dir.wasmill(&["test"]).fails(2, &["has 1 `args`"]);
}

#[test]
fn a_full_cache_forgets_its_oldest_answers() {
    let server = echo();
    let lookup = Lookup::http(&format!("http://{}/{{}}", server.address)).arg("id");
    let lookup = lookup.cache(Duration::from_secs(60)).cache_size(10_000);
    let mut harness = Harness::new(&[], ValueType::Json, |input| input.lookup(lookup)).unwrap();
    let mut ask = |id: u32, answer: &str| {
        harness.answer(None, &[json!(id)], Ok(&json!(answer))).unwrap();
        harness.process_element(Record::new(json!({ "id": id }))).unwrap();
        harness.take_output().unwrap() == [Record::new(json!({ "id": id, "answer": answer }))]
    };
    assert!((0..100).all(|id| ask(id, "old")));
    assert!(!ask(99, "new") && ask(0, "new"));
    assert!(server.targets().is_empty());
}

#[test]
fn the_builder_has_lookups() {
    let (server, dir, env) = (echo(), Scratch::default(), Environment::new("built"));
    dir.write("in.jsonl", records(0..3));
    let path = |name| dir.path(name).to_str().unwrap().to_owned();
    let lookup = Lookup::http(&format!("http://{}/{{n}}", server.address)).named_arg("n", "id");
    let input = env.add_source(Source::file(&path("in.jsonl")));
    let sink = Sink::file(&path("out.jsonl"), FileMode::Create).envelope(false);
    input.lookup(lookup.clone().member("user")).add_sink(sink);
    env.execute().unwrap();
    assert_eq!(dir.read("out.jsonl"), answered(0..3));

    input.lookup(lookup.many(true)).print();
    assert!(env.build().err().unwrap().to_string().contains("are for PostgreSQL"));
}

#[test]
fn the_example_runs_and_passes_its_case() {
    let (dir, example) = (Scratch::default(), repo("examples/lookups"));
    dir.wasmill(&["test", example.to_str().unwrap()]).ok();
    let mut script = std::process::Command::new(example.join("run"));
    script.env("WASMILL", repo("target/release/wasmill")).env("WASMILL_HOME", dir.path("home"));
    let run = Running::spawn(script).finish().ok();
    let totals: Value = run.json().iter().map(|order| order["total"].clone()).collect();
    assert_eq!(totals, json!([9.0, 39.6, 4.5, null, 24.0]));
}
