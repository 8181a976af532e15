//! Interruptions in the middle of the table's rows, and of a transaction.

use super::rig::*;
use crate::control::rig::{STAMP, folder, swap};

const ROWS: u64 = 20_000;

fn lines(dir: &Scratch) -> usize {
    dir.read("out.jsonl").lines().count()
}

/// Starts a job that would take hours, and returns once it has committed a few more lines.
#[track_caller]
fn start_slowly(db: &Database, dir: &Scratch) -> Running {
    write_job(dir, OFTEN, &[&source(&db.url, ", rate = 20"), WRITE]);
    let (before, running) = (lines(dir), dir.spawn(RUN));
    wait_until("there is more output", || lines(dir) > before + 5);
    running
}

#[track_caller]
fn finish(db: &Database, dir: &Scratch, flags: &[&str]) {
    write_job(dir, OFTEN, &[&source(&db.url, ""), WRITE]);
    dir.wasmill(&[CATCH_UP, flags].concat()).ok();
}

#[test]
fn kills_within_the_rows_and_within_a_transaction_repeat_nothing() {
    let Some(db) = database(TABLE) else { return };
    let dir = Scratch::default();
    fill(&db, 1, ROWS);
    kill(start_slowly(&db, &dir));
    // The rows that are left must still come as they were.
    db.execute("DELETE FROM t WHERE id = 9000");
    kill(start_slowly(&db, &dir));
    finish(&db, &dir, &["--workers", "1"]);

    fill(&db, ROWS + 1, 2 * ROWS);
    kill(start_slowly(&db, &dir));
    stop(start_slowly(&db, &dir));
    finish(&db, &dir, &[]);
    let output = dir.read("out.jsonl");
    let delete = "{\"op\":\"delete\",\"before\":{\"id\":9000},\"after\":null}\n";
    assert_eq!(output.lines().nth(ROWS as usize), Some(delete.trim_end()));
    assert_filled(&output.replacen(delete, "", 1), 2 * ROWS);
}

#[test]
fn a_savepoint_within_the_rows_has_the_rest_of_them() {
    let Some(db) = database(TABLE) else { return };
    fill(&db, 1, ROWS);
    let dir = job(ON, &[&source(&db.url, ", rate = 20"), PRINT]);
    let mut running = dir.spawn(RUN);
    await_lines(&mut running, 1);
    dir.wasmill(&["savepoint", "job", "saved"]).ok();
    let first = stop(running).json();
    fill(&db, ROWS + 1, ROWS + 1);
    std::fs::remove_dir_all(dir.path("state")).unwrap();
    write_job(&dir, OFTEN, &[&source(&db.url, ""), PRINT]);
    let rest = dir.wasmill(&[CATCH_UP, &["--restore", "saved"]].concat()).ok();
    let saved = rest.json()[0]["after"]["id"].as_u64().unwrap() as usize - 1;
    let head: String = first[..saved].iter().map(|record| format!("{record}\n")).collect();
    assert!(saved > 0);
    assert_filled(&(head + &rest.stdout), ROWS + 1);
}

#[test]
fn a_job_that_is_held_back_keeps_in_touch_and_lets_the_server_restart() {
    let Some(mut server) = server("") else { return };
    let (db, dir) = (server.database(), Scratch::default());
    db.execute(TABLE);
    finish(&db, &dir, &[]);
    fill(&db, 1, ROWS);
    let running = start_slowly(&db, &dir);
    let replied = "SELECT reply_time FROM pg_stat_replication";
    let before = db.query(replied);
    wait_until("it reports", || db.query(replied) != before);
    server.stop();
    server.start_again();
    db.wait_for(&format!("SELECT active {SLOTS}"), &["t"]);
    write_job(&dir, OFTEN, &[&source(&db.url, ""), WRITE]);
    dir.wasmill(&["apply", "job", "job.toml"]).ok();
    wait_until("all has come", || lines(&dir) >= ROWS as usize);

    server.kill();
    server.start_again();
    fill(&db, ROWS + 1, ROWS + 1);
    wait_until("it reads on", || lines(&dir) > ROWS as usize);
    stop(running).says(&["trying again"]);
    assert_filled(&dir.read("out.jsonl"), ROWS + 1);
}

#[test]
fn an_apply_without_checkpoints_keeps_the_connection() {
    let Some(db) = database(TABLE) else { return };
    fill(&db, 1, ROWS);
    let dir = job(OFF, &[&source(&db.url, ", rate = 20"), PRINT]);
    let mut running = dir.spawn(RUN);
    await_lines(&mut running, 1);
    write_job(&dir, OFF, &[&source(&db.url, ""), "{ id = 'all', filter = 'true' }", PRINT]);
    dir.wasmill(&["apply", "job", "job.toml"]).ok();
    fill(&db, ROWS + 1, ROWS + 1);
    assert_filled(&await_lines(&mut running, ROWS as usize + 1), ROWS + 1);
}

#[test]
fn a_rewind_is_refused_and_the_job_goes_on() {
    let Some(db) = database(TABLE) else { return };
    fill(&db, 1, 1);
    let dir = folder(OFTEN, &[&source(&db.url, ""), STAMP, WRITE]);
    let running = dir.spawn(RUN);
    wait_until("it runs", || lines(&dir) == 1);
    swap(&dir, "tally-b", &[]).ok();
    dir.wasmill(&["rollback", "job", "m", "--rewind"]).fails(1, &["(postgres) cannot replay"]);
    fill(&db, 2, 2);
    wait_until("it goes on", || lines(&dir) == 2);
    stop(running);
}
