//! A row that the table refuses is its record's failure, and the others arrive.

use super::proxy::{Fault, Proxy};
use super::rig::*;

#[test]
fn each_kind_of_refusal_fails_only_its_record() {
    for more in ["", ", upsert = 'n'"] {
        let Some(db) = database() else { return };
        db.execute(
            "CREATE TABLE parent (id int PRIMARY KEY);
             CREATE TABLE t (
                 n int PRIMARY KEY CHECK (n <> 2), s varchar(3) NOT NULL DEFAULT '', u int UNIQUE,
                 p int REFERENCES parent DEFERRABLE INITIALLY DEFERRED);
             CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS
                 $$ BEGIN RAISE 'unlucky' USING ERRCODE = 'insufficient_privilege'; END $$;
             CREATE TRIGGER veto BEFORE INSERT ON t FOR EACH ROW WHEN (new.n = 13)
                 EXECUTE FUNCTION veto()",
        );
        let lines = r#"{"n":1,"u":1}
            {"n":"one"}
            {"n":2}
            {"n":3,"s":null}
            {"n":4,"s":"long"}
            {"n":5,"u":1}
            {"n":6,"p":9}
            {"n":7,"s":"a\u0000"}
            {"n":8,"other":0}
            {"n":9.5}
            {"n":10,"N":10}
            [11]
            {"n":13}
            {"n":14}"#;
        let causes = [
            "invalid input syntax for type integer",
            "check constraint",
            "not-null constraint",
            "value too long",
            "unique constraint",
            "foreign key constraint",
            "0x00",
            "no column for the member \"other\"",
            "\"9.5\"",
            "the same column",
            "no column `value`",
            "unlucky",
        ];
        assert_causes(&load(&db, more, lines), &causes);
        assert_eq!(db.query("SELECT n FROM t ORDER BY n"), ["1", "14"]);
    }
}

#[test]
fn with_no_reader_of_errors_the_job_fails_and_can_resume() {
    let Some(db) = database() else { return };
    db.execute("CREATE TABLE t (n int CHECK (n % 1000 <> 700))");
    let dir = job(OFTEN, &[FILE, &sink(&db.url, "")]);
    append(&dir, &numbers(0..3000));
    dir.wasmill(RUN).fails(1, &["step `out` failed on a record", "t_n_check", "in.jsonl:701"]);
    write_job(&dir, OFTEN, &[FILE, &sink(&db.url, ""), ERRORS]);
    dir.wasmill(RUN).ok();
    await_rows(&db, 2997);
    assert_eq!(failed(&dir, "input"), [r#"{"n":700}"#, r#"{"n":1700}"#, r#"{"n":2700}"#]);
}

#[test]
fn error_input_false_hides_a_value_that_the_server_spells_another_way() {
    let Some(db) = database() else { return };
    db.execute("CREATE TABLE t (born date CHECK (born > '2000-01-01'))");
    let errors = load(&db, ", error_input = false", r#"{"born":"19840517"}"#);
    assert_causes(&errors, &["[hidden"]);
    assert!(!errors[0].contains("1984"), "{errors:?}");
}

#[test]
fn a_quiet_job_without_checkpoints_reports_at_once() {
    let Some(db) = database() else { return };
    db.execute("CREATE TABLE t (n int CHECK (n > 0))");
    let dir = job(OFF, &[STDIN, &sink(&db.url, ""), "{ input = 'out.errors', sink = 'stdout' }"]);
    let mut running = dir.spawn(RUN);
    running.send(numbers(0..2) + "{\"n\":2,\"new\":1}\n");
    running.wait_for(|out| out.contains("t_n_check") && out.contains("no column"));
    await_rows(&db, 1);
    db.execute("ALTER TABLE t ADD COLUMN new int");
    running.send("{\"n\":2,\"new\":1}\n");
    await_rows(&db, 2);
}

#[test]
fn a_row_that_is_refused_only_after_its_checkpoint_is_reported_once() {
    let Some(db) = database() else { return };
    db.execute("CREATE TABLE t (n int)");
    let proxy = Proxy::start(&db);
    let out = sink(&proxy.url, "");
    let dir = job(OFTEN, &[FOLLOW, &out]);
    append(&dir, &numbers(0..1));
    let running = dir.spawn(RUN);
    await_rows(&db, 1);
    proxy.break_commit(Fault::Silence, || append(&dir, &numbers(1..4)));
    kill(running);
    proxy.release();
    db.execute("ALTER TABLE t ADD CHECK (n <> 1)");
    dir.wasmill(RUN).fails(1, &["step `out` failed on a record", "t_n_check"]);

    write_job(&dir, OFTEN, &[FOLLOW, &out, ERRORS]);
    let running = dir.spawn(RUN);
    await_rows(&db, 3);
    // The same in a job that runs on: the table changes while the job has no connection.
    db.execute(
        "CREATE SEQUENCE tries;
         ALTER TABLE t ADD CONSTRAINT once CHECK (n <> 4 OR nextval('tries') = 1)",
    );
    proxy.break_commit(Fault::LostRequest, || append(&dir, &numbers(4..6)));
    await_rows(&db, 4);
    stop(running);
    assert_eq!(failed(&dir, "input"), [r#"{"n":1}"#, r#"{"n":4}"#]);
}

#[test]
fn a_row_that_is_refused_after_the_last_checkpoint_is_reported_by_the_next_run() {
    let Some(db) = database() else { return };
    db.execute(
        "CREATE SEQUENCE tries; CREATE TABLE t (n int CHECK (n <> 0 OR nextval('tries') = 1))",
    );
    let proxy = Proxy::start(&db);
    let dir = job(ON, &[STDIN, &sink(&proxy.url, ""), ERRORS]);
    let mut running = dir.spawn(RUN);
    db.wait_for("SELECT count(*) FROM wasmill_commits", &["1"]);
    running.send(numbers(0..3));
    proxy.break_commit(Fault::LostRequest, || {
        running.finish().fails(1, &["after the job's last checkpoint", "run the job again"]);
    });
    dir.wasmill(RUN).ok();
    await_rows(&db, 2);
    assert_eq!(failed(&dir, "input"), [r#"{"n":0}"#]);
}
