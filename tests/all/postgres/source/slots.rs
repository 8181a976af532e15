//! What the server keeps for a job, and for how long.

use super::rig::*;
use crate::checkpoints::rig::{checkpoints, newest};

fn end_of_log(db: &Database) -> String {
    db.query("SELECT pg_current_wal_insert_lsn()").remove(0)
}

fn is_confirmed(lsn: &str) -> String {
    format!("SELECT confirmed_flush_lsn >= '{lsn}' {SLOTS}")
}

#[test]
fn each_job_has_one_slot_however_often_it_starts_anew() {
    let Some(db) = database(TABLE) else { return };
    fill(&db, 1, 2);
    let (dir, other) = (printing(&db), printing(&db));
    assert_eq!((catch_up(&dir).len(), catch_up(&other).len()), (2, 2));
    fill(&db, 3, 3);
    assert_filled(&dir.wasmill(&[CATCH_UP, &["--fresh"]].concat()).ok().stdout, 3);
    std::fs::remove_dir_all(dir.path("state")).unwrap();
    assert_eq!((catch_up(&dir).len(), catch_up(&other).len()), (3, 1));
    await_slots(&db, 2);
    assert_eq!(db.query("SELECT count(*) FROM pg_publication"), ["1"]);

    fill(&db, 4, 4);
    let mut running = dir.spawn(RUN);
    await_lines(&mut running, 1);
    dir.wasmill(&["stop", "job", "--drain"]).ok();
    running.wait().ok().says(&["dropped the slot"]);
    await_slots(&db, 1);
}

#[test]
fn without_checkpoints_the_slot_goes_with_the_connection() {
    let Some(db) = database(TABLE) else { return };
    fill(&db, 1, 3000);
    let dir = job(OFF, &[&source(&db.url, ""), PRINT]);
    let mut running = dir.spawn(RUN);
    await_lines(&mut running, 3000);
    fill(&db, 3001, 3001);
    assert_filled(&await_lines(&mut running, 3001), 3001);
    db.wait_for(&is_confirmed(&end_of_log(&db)), &["t"]);
    dir.wasmill(&["savepoint", "job", "saved"]).ok();
    db.execute(&format!("SELECT pg_terminate_backend(active_pid) {SLOTS}"));
    running.wait().fails(1, &["with `[checkpoint]`"]);
    await_slots(&db, 0);
    dir.wasmill(&["run", "job.toml", "--restore", "saved"]).fails(1, &["took no checkpoints"]);
}

#[test]
fn only_what_no_kept_checkpoint_needs_is_confirmed() {
    let Some(db) = database(TABLE) else { return };
    let dir = printing(&db);
    catch_up(&dir);
    let mut running = dir.spawn(RUN);
    fill(&db, 1, 1);
    let after_first = end_of_log(&db);
    fill(&db, 2, 2);
    await_lines(&mut running, 2);
    // Each status message sets the time of the reply.
    let replied = format!(
        "SELECT reply_time FROM pg_stat_replication WHERE pid = (SELECT active_pid {SLOTS})"
    );
    let before = db.query(&replied);
    wait_until("it reports", || db.query(&replied) != before);
    stop(running);
    assert_eq!(db.query(&is_confirmed(&after_first)), ["f"]);

    for file in &checkpoints(&dir)[1..] {
        std::fs::write(file, "damaged").unwrap();
    }
    assert_filled(&dir.wasmill(CATCH_UP).ok().stdout, 2);
    assert_eq!(db.query(&is_confirmed(&after_first)), ["t"]);
}

#[test]
fn a_quiet_table_holds_no_log_back() {
    let Some(db) = database(TABLE) else { return };
    let dir = job(OFTEN, &[&source(&db.url, ""), PRINT]);
    let running = dir.spawn(RUN);
    db.wait_for(&format!("SELECT confirmed_flush_lsn IS NOT NULL {SLOTS}"), &["t"]);
    db.execute("CREATE TABLE busy AS SELECT generate_series(1, 10000)");
    let released = format!("SELECT restart_lsn >= '{}' {SLOTS}", end_of_log(&db));
    wait_until("the log is released", || {
        db.execute("CHECKPOINT");
        await_checkpoints(&dir, 4);
        db.query(&released) == ["t"]
    });
    assert_eq!(stop(running).stdout, "");
}

#[test]
fn a_checkpoint_whose_changes_are_lost_is_refused() {
    let Some(server) = server("max_slot_wal_keep_size = 0") else { return };
    let db = server.database();
    db.execute(&format!("{TABLE}; CREATE PUBLICATION p FOR TABLE t"));
    let dir = job(ON, &[&source(&db.url, ", publication = 'p'"), PRINT]);
    let fresh = [CATCH_UP, &["--fresh"]].concat();
    let advance =
        format!("SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn()) {SLOTS}");
    let switch = "SELECT txid_current(), pg_switch_wal()";
    for (round, (statements, said)) in (1..).zip([
        (&[&*advance][..], "has moved on"),
        (&[&format!("SELECT pg_drop_replication_slot(slot_name) {SLOTS}")], "is gone"),
        (&[switch, switch, "CHECKPOINT"], "invalidated"),
        (&["ALTER PUBLICATION p DROP TABLE t", "ALTER PUBLICATION p ADD TABLE t"], "has been out"),
        (&[&format!("DROP TABLE t; {TABLE}")], "is not the table"),
    ]) {
        assert_filled(&dir.wasmill(&fresh).ok().stdout, round - 1);
        await_release(&db);
        fill(&db, round, round);
        statements.iter().for_each(|sql| db.execute(sql));
        let last = newest(&dir);
        dir.wasmill(RUN).fails(1, &[said, "--fresh"]);
        assert_eq!(newest(&dir), last);
    }
}

#[test]
fn a_named_slot_is_made_if_need_be_and_never_dropped() {
    let Some(db) = database(TABLE) else { return };
    let dir = job(ON, &[&source(&db.url, ", slot = 'mine'"), PRINT]);
    catch_up(&dir);
    fill(&db, 1, 2);
    assert_filled(&dir.wasmill(&[CATCH_UP, &["--fresh"]].concat()).ok().stdout, 2);
    fill(&db, 3, 3);
    assert_eq!(catch_up(&dir), [insert(json!({ "id": 3, "n": 3 }))]);
    db.wait_for(&format!("SELECT slot_name {SLOTS}"), &["mine"]);
    write_job(&dir, ON, &[&source(&db.url, ""), PRINT]);
    dir.wasmill(RUN).fails(1, &["it read the slot mine"]);
}

#[test]
fn a_table_that_is_replaced_fails_the_job() {
    let Some(db) = database(TABLE) else { return };
    fill(&db, 1, 1);
    let dir = printing(&db);
    let mut running = dir.spawn(RUN);
    await_lines(&mut running, 1);
    db.execute(&format!("ALTER TABLE t RENAME TO old; {TABLE}"));
    running.wait().fails(1, &["is not the table"]);
}
