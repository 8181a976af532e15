//! The job and the server are killed at random moments.

use std::time::Duration;

use super::rig::*;
use crate::checkpoints::rig::seed;
use crate::kafka::rig::run_at;

#[test]
fn kills_of_the_job_and_the_server_leave_rows_and_errors_exact() {
    let Some(mut server) = server("") else { return };
    let db = server.database();
    db.execute("CREATE TABLE t (n int CHECK (n % 97 <> 0))");
    let kills = std::env::var("WASMILL_KILLS").map_or(8, |kills| kills.parse().unwrap());
    let (count, mut random) = (kills * 1000, fastrand::Rng::with_seed(seed()));
    let source = FOLLOW.replace('}', ", rate = 4000 }");
    let totals = "{ id = 'sum', input = 'in', key_by = { expr = 'n % 10 AS k' }, aggregate = { total = 'sum(n)' } }";
    let upsert =
        sink(&db.url, ", upsert = 'k'").replace("'out'", "'last'").replace("'t'", "'totals'");
    let top = "checkpoint = { dir = 'state', every = '10ms' }";
    let dir = job(top, &[&source, &sink(&db.url, ""), ERRORS, totals, &upsert]);
    for round in 0..kills {
        append(&dir, &numbers(round * 1000..(round + 1) * 1000));
        let running = run_at(&dir, random.usize(1..=4));
        // Most kills come once records flow, and the rest in the start or in the recovery.
        if round % 10 == 1 || random.u8(..4) > 0 {
            await_checkpoints(&dir, 2);
        }
        std::thread::sleep(Duration::from_millis(random.u64(..200)));
        if round % 10 == 1 {
            server.kill();
            server.start_again();
            await_checkpoints(&dir, 2);
        }
        let killed = kill(running);
        assert_eq!(killed.code, None, "seed {}: {}", seed(), killed.stderr);
    }
    dir.wasmill(&["run", "job.toml", "--until-caught-up"]).ok();

    let refused: Vec<_> = (0..count).step_by(97).map(|n| format!("{{\"n\":{n}}}")).collect();
    let mut reported = failed(&dir, "input");
    reported.sort_by_key(|input| (input.len(), input.clone()));
    assert_eq!(reported, refused, "seed {}", seed());
    await_rows(&db, count - refused.len());
    let sums = format!(
        "SELECT n % 10, sum(n) FROM generate_series(0, {count} - 1) n GROUP BY 1 ORDER BY 1"
    );
    assert_eq!(db.query("SELECT k, total FROM totals ORDER BY k"), db.query(&sums));
}

#[test]
fn jobs_ride_out_a_restart_of_the_server() {
    let Some(mut server) = server("") else { return };
    let mut jobs = [OFTEN, OFF].map(|top| {
        let db = server.database();
        let dir = job(top, &[STDIN, &sink(&db.url, "")]);
        let mut running = dir.spawn(RUN);
        running.send(numbers(0..10));
        await_rows(&db, 10);
        (running, db, dir)
    });
    server.stop();
    for (running, ..) in &mut jobs {
        running.send(numbers(10..20));
        wasmill_tests::wait_until("it warns", || running.stderr().contains("trying again"));
    }
    server.start_again();
    for (running, db, _dir) in jobs {
        running.finish().ok();
        await_rows(&db, 20);
    }
}
