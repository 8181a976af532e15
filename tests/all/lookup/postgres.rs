//! Lookups against a real PostgreSQL.

use wasmill_tests::postgres;

use super::*;
use crate::control::rig::await_step;
use crate::live::rig::await_log;

fn query_job(url: &str, query: &str, more: &str) -> Scratch {
    let args = if more.contains("args") { "" } else { ", args = ['id']" };
    let step = format!(
        "{{ id = 'user', lookup = 'postgres', url = '{url}', query = {query:?}, as = 'user'{args}{more} }}"
    );
    job("", &[STDIN, &step, PRINT_ALL])
}

fn answers(run: &Finished) -> Value {
    run.json().iter().filter_map(|record| record.get("user").cloned()).collect()
}

/// How many of the job's sessions wait for a lock.
const BLOCKED: &str = "SELECT count(*) FROM pg_stat_activity \
                       WHERE datname = current_database() AND wait_event_type = 'Lock'";

#[test]
fn rows_come_back_as_natural_json() {
    let Some(db) = postgres::database() else { return };
    db.execute(
        r#"CREATE TABLE answer (id bigint, price numeric, ok bool, tags text[], doc json, day date, x float8);
           INSERT INTO answer VALUES (9007199254740993, 12345678901234567890.10, true, '{a,NULL}',
                                      E'{\n"a": 1}', '2026-03-04', 'NaN')"#,
    );
    let dir = query_job(&db.url, "SELECT * FROM answer -- a;b\nWHERE id = $1; -- c;d", "");
    let run = dir.run("{\"id\":9007199254740993}\n{\"id\":\"2\"}\n{\"id\":null}\n").ok();
    let row = r#"{"id":9007199254740993,"price":12345678901234567890.10,"ok":true,"tags":["a",null],"doc":{"a":1},"day":"2026-03-04","x":"NaN"}"#;
    let found = format!(r#"{{"id":9007199254740993,"user":{row}}}"#);
    assert_eq!(run.lines(), [&found, r#"{"id":"2","user":null}"#, r#"{"id":null,"user":null}"#]);
}

#[test]
fn arguments_are_parameters_of_the_types_that_the_server_infers() {
    let Some(db) = postgres::database() else { return };
    let query = "SELECT $1::text AS t, $2 + 0.5 AS n, $3::text[] AS list, $4::jsonb AS doc, \
                 $5 = timestamptz '2023-11-14 23:13:20+01' AS at, NOT $6 AS no";
    let dir =
        query_job(&db.url, query, ", args = ['t', 'n', 'list', 'doc', 'to_timestamp(at)', 'yes']");
    let (text, list) = ("'; DROP TABLE x; -- $2 \\ é", json!(["a\"b", "c\\,}", null, "NULL"]));
    let record = json!({ "t": text, "n": "1", "list": list, "doc": [{ "a": 1 }], "at": 1700000000, "yes": true });
    let row =
        json!({ "t": text, "n": 1.5, "list": list, "doc": [{ "a": 1 }], "at": true, "no": false });
    assert_eq!(answers(&dir.run(record.to_string()).ok()), json!([row]));
}

#[test]
fn a_request_fails_by_itself() {
    let Some(db) = postgres::database() else { return };
    db.execute("CREATE SEQUENCE s");
    let query = "SELECT CASE $1::int WHEN -1 THEN repeat('x', 2000) WHEN -2 THEN nextval('s')::text \
                 WHEN -3 THEN pg_sleep(600)::text ELSE 'ok' END AS a FROM generate_series(1, greatest($1::int, 1))";
    let dir = query_job(&db.url, query, ", max_answer = '1KiB', timeout = '1s', retries = 0");
    let ids =
        [json!(0), json!("x"), json!("a\0"), json!(2), json!(-1), json!(-2), json!(-3), json!(1)];
    let run = dir.run(records(ids)).ok();
    assert_eq!(answers(&run), json!([{ "a": "ok" }, { "a": "ok" }]));
    let causes =
        ["invalid input", "0x00", "several rows", "`max_answer`", "read-only", "`timeout`"];
    assert_errors(&run, &causes);
}

#[test]
fn many_gives_an_array_in_the_querys_order() {
    let Some(db) = postgres::database() else { return };
    let query = "SELECT n FROM generate_series(1, $1::int) AS n ORDER BY n DESC";
    let run = query_job(&db.url, query, ", many = true, max_answer = '1KiB'")
        .run(records([0, 2, 999]))
        .ok();
    assert_eq!(answers(&run), json!([[], [{ "n": 2 }, { "n": 1 }]]));
    assert_errors(&run, &["`max_answer`"]);
}

#[test]
fn a_wrong_query_or_password_is_an_error_at_the_start() {
    let Some(db) = postgres::database() else { return };
    db.execute("CREATE TABLE users (id int)");
    for (query, words) in [
        ("SELECT * FROM userz WHERE id = $1", "relation \"userz\" does not exist"),
        ("SELEKT $1", "syntax error at or near \"SELEKT\""),
        ("SELECT $1::int; DELETE FROM users", "multiple commands"),
        ("DELETE FROM users WHERE id = $1 RETURNING id", "must be a `SELECT`"),
        ("WITH d AS (DELETE FROM users WHERE id = $1 RETURNING id) TABLE d", "must be a `SELECT`"),
        ("SELECT * FROM users WHERE id::text = '$1'", "does not use `args`"),
        ("SELECT $1::int + $2", "up to $2, and `args` has 1"),
        ("SELECT id, id FROM users WHERE id = $1", "two columns called `id`"),
    ] {
        query_job(&db.url, query, "").run("").fails(1, &["step `user`", words]);
    }
    let dir = query_job(&db.url.replace("postgres@", "nobody:s3cret@"), "SELECT $1", "");
    let (run, plan) =
        (dir.run("").fails(1, &["password"]), dir.wasmill(&["plan", "job.toml"]).ok());
    assert!(plan.stdout.contains("nobody@") && !format!("{run:?} {plan:?}").contains("s3cret"));
}

#[test]
fn target_session_attrs_is_about_the_server_and_the_session_is_still_read_only() {
    let Some(db) = postgres::database() else { return };
    let run = |wanted| {
        let url = format!("{}?target_session_attrs={wanted}", db.url);
        let query = "SELECT current_setting($1) AS is";
        query_job(&url, query, "").run(records(["transaction_read_only"]))
    };
    assert_eq!(answers(&run("read-write").ok()), json!([{ "is": "on" }]));
    run("read-only").fails(1, &["cannot connect"]);
}

#[test]
fn a_connection_that_the_server_closes_while_it_is_idle_costs_no_attempt() {
    let Some(db) = postgres::database() else { return };
    let dir = query_job(&db.url, "SELECT $1::text AS id", ", retries = 0");
    let mut running = dir.spawn(RUN);
    running.send(records(0..1));
    running.wait_for(|output| output == answered(0..1));
    let others = "FROM pg_stat_activity \
                  WHERE datname = current_database() AND application_name = 'wasmill'";
    db.execute(&format!("SELECT pg_terminate_backend(pid) {others}"));
    db.wait_for(&format!("SELECT count(*) {others}"), &["0"]);
    running.send(records(1..2));
    assert_eq!(running.finish().ok().stdout, answered(0..2));
}

#[test]
fn slow_queries_get_more_connections_but_never_the_servers_last() {
    let Some(mut server) = postgres::server("max_connections = 20") else { return };
    let db = server.database();
    db.execute("CREATE TABLE users AS SELECT generate_series(0, 999) AS id");
    let query = "SELECT id::text FROM users, pg_advisory_xact_lock_shared(1) WHERE id = $1";
    let dir = query_job(&db.url, query, ", timeout = '10m'");
    let holder = db.clone();
    holder.execute("SELECT pg_advisory_lock(1)");
    let mut running = dir.spawn(RUN);
    running.send(records(0..1000));
    await_step(&dir, "user", |step| step["state_entries"] == 256);
    let blocked = || db.query(BLOCKED)[0].parse::<usize>().unwrap();
    wait_until("it has many connections", || blocked() >= 9);
    assert!(blocked() <= 13);

    // Nor does a crash of the server cost a record.
    server.kill();
    await_log(&mut running, "trying again");
    server.start_again();
    assert!(running.finish().ok().stdout == answered(0..1000));
}
