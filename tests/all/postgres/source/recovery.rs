//! Interruptions in the middle of the table's rows, and of a transaction.

use std::io::{self, Read};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use wasmill_tests::s3::S3;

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

/// A way to `db` that breaks the first connection on which much comes back.
fn breaking_once(db: &Database) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://postgres@{}/{}", listener.local_addr().unwrap(), db.name);
    let (port, limit) = (db.port, Arc::new(AtomicU64::new(200_000)));
    let forward = |from: TcpStream, mut to: TcpStream, limit: Arc<AtomicU64>| {
        let most = limit.load(Relaxed);
        if io::copy(&mut from.take(most), &mut to).is_ok_and(|copied| copied == most) {
            limit.store(u64::MAX, Relaxed);
        }
        let _ = to.shutdown(Shutdown::Both);
    };
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            let copies = [&server, &client].map(|it| it.try_clone().unwrap());
            for ([from, to], limit) in [([client, server], limit.clone()), (copies, limit.clone())]
            {
                thread::spawn(move || forward(from, to, limit));
            }
        }
    });
    url
}

#[test]
fn a_copy_that_breaks_off_begins_again_unless_its_rows_are_out() {
    let Some(db) = database(TABLE) else { return };
    fill(&db, 1, ROWS);
    let run = job(OFTEN, &[&source(&breaking_once(&db), ""), PRINT]).wasmill(CATCH_UP);
    assert_filled(&run.ok().says(&["trying again"]).stdout, ROWS);
    await_slots(&db, 1);
    let run = job(OFF, &[&source(&breaking_once(&db), ""), PRINT]).wasmill(RUN);
    run.fails(1, &["a job without checkpoints cannot go on"]);
}

#[test]
fn with_checkpoints_on_s3_another_machine_emits_the_rest_of_the_rows() {
    let Some(db) = database(TABLE) else { return };
    let Ok(s3) = S3::shared().map(S3::prefix).map_err(wasmill_tests::skip) else { return };
    fill(&db, 1, ROWS);
    let machine = |more| {
        let dir = crate::s3::machine(&s3);
        write_job(&dir, &ON.replace("state", &s3.url("state")), &[&source(&db.url, more), PRINT]);
        dir
    };
    let first = machine(", rate = 20");
    let mut running = first.spawn(RUN);
    await_lines(&mut running, 1);
    let head = stop(running).stdout;
    assert_filled(&(head + &machine("").wasmill(CATCH_UP).ok().stdout), ROWS);
    machine("").wasmill(&[CATCH_UP, &["--fresh"]].concat()).ok();
    await_slots(&db, 1);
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
