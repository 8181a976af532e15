//! Mistakes in a job, and the Rust builder.

use super::rig::*;

#[test]
fn check_names_each_mistake() {
    let url = "postgres://u@127.0.0.1/d";
    for (step, said) in [
        (sink("127.0.0.1/d", ""), "expected a URL"),
        (sink(&format!("{url}?sslmod=require"), ""), "`sslmod` is not supported"),
        (sink(&format!("{url}?sslmode=yes"), ""), "`sslmode` takes disable, allow"),
        (sink("host=a,b port=1,2,3", ""), "differ in length"),
        (sink(url, "").replace("'t'", "'a.b.c'"), "`schema.table`"),
        (sink(url, ", upsert = []"), "names no column"),
        (sink(url, ", changes = true"), "`changes` needs `upsert`"),
        (sink(url, ", format = 'csv'"), "format"),
    ] {
        job(OFF, &[STDIN, &step]).wasmill(&["check", "job.toml"]).fails(2, &[said]);
    }
    let dir = job(OFF, &[FILE, &sink(url, "")]);
    append(&dir, "");
    dir.wasmill(&["check", "job.toml"]).ok();
    let refusal = dir.wasmill(&["submit", "job.toml", "--flink", "127.0.0.1:1"]);
    refusal.fails(2, &["`sink = \"postgres\"` has no equal on Flink"]);
}

#[test]
fn a_table_that_can_take_no_record_is_refused_at_the_start() {
    let Some(db) = database() else { return };
    db.execute("CREATE TABLE t (n int)");
    let start = |url: &str, more| job(OFF, &[STDIN, &sink(url, more)]).spawn(RUN).wait();
    start(&db.url, ", upsert = 'id'").fails(1, &["`upsert` names `id`"]);
    start(&db.url, ", upsert = 'n'").fails(1, &["a primary key or a unique index on (\"n\")"]);
    start(&format!("{}x", db.url), "").fails(1, &["cannot connect", "does not exist"]);
    let read_only = format!("{}?options=-cdefault_transaction_read_only%3Don", db.url);
    start(&read_only, "").fails(1, &["read-only"]);
}

#[test]
fn a_program_can_build_the_sink() {
    use wasmill::{Environment, PostgresSink, Sink, Source};
    let Some(db) = database() else { return };
    let dir = job(OFF, &[]);
    append(&dir, &numbers(0..3).repeat(2));
    let env = Environment::new("copy");
    let sink = PostgresSink::new(&db.url, "t").upsert(["n"]);
    assert!(!format!("{sink:?}").contains(&db.url));
    let source = Source::file(dir.path("in.jsonl").to_str().unwrap());
    env.add_source(source).add_sink(Sink::postgres(sink));
    env.execute().unwrap();
    await_rows(&db, 3);
}
