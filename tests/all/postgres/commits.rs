//! Each row arrives once, whatever happens to a commit or to the job.

use rustix::process::Signal;

use super::proxy::{Fault, Proxy};
use super::rig::*;
use crate::checkpoints::rig::copy_folder;
use crate::checkpoints::shim::Shim;

#[test]
fn rows_appear_with_their_checkpoint() {
    let Some(db) = database() else { return };
    db.execute("CREATE TABLE t (n int, pad text)");
    let dir = job(ON, &[STDIN, &sink(&db.url, "")]);
    let mut running = dir.spawn(RUN);
    // More than a batch, which goes into the transaction ahead of its checkpoint.
    let line = |n| format!("{{\"n\":{n},\"pad\":\"{}\"}}\n", "x".repeat(10_000));
    running.send((0..1000).map(line).collect::<String>());
    db.wait_for("SELECT pg_total_relation_size('t') > 50000", &["t"]);
    await_rows(&db, 0);
    // The open transaction gives way to one that waits for it.
    db.execute("ALTER TABLE t ADD COLUMN more int");
    running.finish().ok();
    await_rows(&db, 1000);
}

#[test]
fn a_commit_whose_outcome_is_unknown_takes_place_once() {
    for top in [OFTEN, OFF] {
        let Some(db) = database() else { return };
        let proxy = Proxy::start(&db);
        let dir = job(top, &[STDIN, &sink(&proxy.url, "")]);
        let mut running = dir.spawn(RUN);
        running.send(numbers(0..1));
        await_rows(&db, 1);
        proxy.break_commit(Fault::LostRequest, || running.send(numbers(1..2)));
        await_rows(&db, 2);
        proxy.break_commit(Fault::LostReply, || running.send(numbers(2..3)));
        running.send(numbers(3..4));
        running.finish().ok().says(&["trying again"]);
        await_rows(&db, 4);
        let rows = db.query("SELECT count(*) FROM wasmill_commits");
        assert_eq!(rows, [if top == OFF { "0" } else { "1" }]);
    }
}

#[test]
fn a_resume_ends_the_killed_jobs_transaction_and_writes_its_rows() {
    let Some(db) = database() else { return };
    let proxy = Proxy::start(&db);
    let dir = job(OFTEN, &[FOLLOW, &sink(&proxy.url, "")]);
    append(&dir, &numbers(0..1));
    let running = dir.spawn(RUN);
    await_rows(&db, 1);
    proxy.break_commit(Fault::Silence, || append(&dir, &numbers(1..2)));
    kill(running);
    await_rows(&db, 1);
    dir.wasmill(&["run", "job.toml", "--until-caught-up", "-p", "3"]).ok();
    await_rows(&db, 2);
}

#[test]
fn a_copy_of_the_job_shuts_the_original_out() {
    let Some(db) = database() else { return };
    let steps = [STDIN, &sink(&db.url, "")];
    let (dir, copy) = (job(OFTEN, &steps), job(OFTEN, &steps));
    let mut original = dir.spawn(RUN);
    original.send(numbers(0..1));
    await_rows(&db, 1);
    dir.wasmill(&["savepoint", "job", "saved"]).ok();
    original.signal(Signal::STOP);
    copy_folder(&dir.path("saved"), &copy.path("saved"));
    let mut second = copy.spawn(&["run", "job.toml", "--restore", "saved"]);
    second.send(numbers(1..2));
    second.finish().ok();
    original.signal(Signal::CONT);
    original.send(numbers(1..2));
    original.finish().fails(1, &["another run has taken over"]);
    await_rows(&db, 2);

    // The table is now ahead of the first job's checkpoints.
    dir.wasmill(RUN).fails(1, &["rows would repeat or be missing", "--drop-state out"]);
    db.execute("DELETE FROM wasmill_commits");
    dir.wasmill(RUN).fails(1, &["has no row for it"]);
    dir.wasmill(&["run", "job.toml", "--drop-state", "out"]).ok();
    await_rows(&db, 2);
}

#[test]
fn two_jobs_share_a_table_and_a_fresh_start_writes_again() {
    let Some(db) = database() else { return };
    let dirs = [0, 1000].map(|first| {
        let dir = job(OFTEN, &[FILE, &sink(&db.url, "")]);
        append(&dir, &numbers(first..first + 1000));
        dir
    });
    for running in dirs.each_ref().map(|dir| dir.spawn(RUN)) {
        running.finish().ok();
    }
    await_rows(&db, 2000);
    dirs[0].wasmill(FRESH).ok();
    assert_eq!(db.query("SELECT count(*), count(DISTINCT n) FROM t"), ["3000|2000"]);
}

#[test]
fn two_sinks_of_one_job_do_not_wait_for_each_other() {
    let Some(db) = database() else { return };
    db.execute("CREATE TABLE t (n int PRIMARY KEY)");
    let first = sink(&db.url, ", upsert = 'n'");
    let dir = job(ON, &[FILE, &first, &first.replace("'out'", "'again'")]);
    append(&dir, &numbers(0..10));
    dir.wasmill(RUN).ok();
    await_rows(&db, 10);
}

#[test]
fn an_apply_keeps_the_sink_or_opens_it_again() {
    for top in [OFTEN, OFF] {
        let Some(db) = database() else { return };
        db.execute("CREATE TABLE t (n int); CREATE VIEW v AS SELECT * FROM t");
        let (table, pass) = (sink(&db.url, ""), "{ id = 'pass', filter = 'true' }");
        let view = table.replace("'t'", "'v'");
        let dir = job(top, &[STDIN, &table]);
        let mut running = dir.spawn(&["run", "job.toml", "--workers", "1"]);
        running.send(numbers(0..100));
        await_rows(&db, 100);
        for (round, steps) in [&[STDIN, pass, &table][..], &[STDIN, &view]].into_iter().enumerate()
        {
            running.send(numbers(100 * (round + 1)..100 * (round + 2)));
            write_job(&dir, top, steps);
            dir.wasmill(&["apply", "job", "job.toml"]).ok();
        }
        running.send(numbers(300..400));
        running.finish().ok();
        await_rows(&db, 400);
    }
}

#[test]
fn rows_wait_while_checkpoints_fail_and_then_arrive_once() {
    let (Some(db), Some(shim)) = (database(), Shim::build()) else { return };
    db.execute("CREATE TABLE t (n int CHECK (n % 100 <> 50))");
    let dir = job(OFTEN, &[FOLLOW, &sink(&db.url, ""), ERRORS]);
    append(&dir, &numbers(0..100));
    let running = shim.spawn(&dir, RUN, &[("SHIM_BROKEN", "fsync state/partial.tmp")]);
    await_rows(&db, 99);
    dir.write("disk-broken", "");
    let await_failures = || {
        let failures = || running.stderr().matches("warning: checkpoint").count();
        let before = failures();
        wasmill_tests::wait_until("more checkpoints fail", || failures() > before + 1);
    };
    await_failures();
    for hundred in 1..4 {
        append(&dir, &numbers(100 * hundred..100 * (hundred + 1)));
        await_failures();
    }
    assert_eq!(db.query("SELECT count(*) FROM t"), ["99"]);
    std::fs::remove_file(dir.path("disk-broken")).unwrap();
    await_rows(&db, 4 * 99);
    stop(running);
    assert_eq!(failed(&dir, "input").len(), 4);
}
