//! From table to table, while the job and the server are killed under concurrent writes.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use wasmill_tests::repo;

use super::rig::*;
use crate::checkpoints::rig::seed;
use crate::kafka::rig::run_at;

const TOTALS: &str =
    "SELECT customer, orders, total FROM totals WHERE orders > 0 OR total <> 0 ORDER BY 1";
const EXPECTED: &str = "SELECT customer, count(*), sum(amount) FROM orders GROUP BY 1 ORDER BY 1";

/// Ends the writers, also when the test panics.
struct Writing<'a>(&'a AtomicBool);

impl Drop for Writing<'_> {
    fn drop(&mut self) {
        self.0.store(false, Relaxed);
    }
}

fn write(db: &Database, seed: u64, is_on: &AtomicBool) {
    let mut random = fastrand::Rng::with_seed(seed);
    while is_on.load(Relaxed) {
        let mut statement = || {
            let (customer, cents) = (random.u32(..20), random.u32(1..100_000));
            let some = format!("WHERE id % 300 = {}", random.u32(..300));
            match random.u8(..6) {
                0 | 1 => format!(
                    "INSERT INTO orders (customer, amount)
                     SELECT 'c{customer}', round({cents} / 100.0, 2) FROM generate_series(1, 15)"
                ),
                2 => format!("UPDATE orders SET amount = amount + 0.01 {some}"),
                3 => format!("UPDATE orders SET customer = 'c{customer}' {some}"),
                4 => format!("UPDATE orders SET id = DEFAULT {some}"),
                _ => format!("DELETE FROM orders {some}"),
            }
        };
        // It fails while the server is down, and in a deadlock with the other writer.
        if let Err(error) = db.try_query(&format!("{}; {}", statement(), statement())) {
            assert!(!error.contains("SqlState(E42"), "the statement is wrong: {error}");
        }
        thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn totals_and_a_copy_equal_queries_on_the_source() {
    let Some(mut server) = server("deadlock_timeout = 20ms") else { return };
    let db = server.database();
    let example = |name| std::fs::read_to_string(repo("examples/live-totals").join(name)).unwrap();
    db.execute(&example("schema.sql"));
    db.execute(
        "INSERT INTO orders (customer, amount) SELECT 'c' || i % 20, i FROM generate_series(1, 3000) i;
         CREATE TABLE copy (LIKE orders INCLUDING INDEXES)",
    );
    let dir = Scratch::default().with_env([("DATABASE_URL", &db.url)]);
    let copy = "[[step]]\nid = 'copy'\ninput = 'orders'\nsink = 'postgres'\nurl = '${DATABASE_URL}'\n\
                table = 'copy'\nupsert = 'id'\nchanges = true\n";
    dir.write("job.toml", example("job.toml").replace("\"1s\"", "\"20ms\"") + copy);

    let kills = std::env::var("WASMILL_KILLS").map_or(8, |kills| kills.parse().unwrap());
    let (is_on, mut random) = (AtomicBool::new(true), fastrand::Rng::with_seed(seed()));
    thread::scope(|scope| {
        let _writing = Writing(&is_on);
        for writer in 1..=2 {
            let (db, is_on) = (db.clone(), &is_on);
            scope.spawn(move || write(&db, seed() + writer, is_on));
        }
        for round in 0..kills {
            let running = run_at(&dir, random.usize(1..=3));
            // Most kills come once records flow, and the rest in the start or in the recovery.
            if round % 10 == 3 || random.u8(..4) > 0 {
                await_checkpoints(&dir, 3);
            }
            thread::sleep(Duration::from_millis(random.u64(..300)));
            if round % 10 == 3 {
                server.kill();
                server.start_again();
                db.wait_for(&format!("SELECT active {SLOTS}"), &["t"]);
                await_checkpoints(&dir, 3);
            }
            let killed = kill(running);
            assert_eq!(killed.code, None, "seed {}: {}", seed(), killed.stderr);
        }
    });
    dir.wasmill(CATCH_UP).ok();
    assert_eq!(db.query(TOTALS), db.query(EXPECTED), "seed {}", seed());
    let differences =
        "(TABLE orders EXCEPT ALL TABLE copy) UNION ALL (TABLE copy EXCEPT ALL TABLE orders)";
    assert_eq!(db.query(differences), [""; 0], "seed {}", seed());
    await_slots(&db, 1);
}
