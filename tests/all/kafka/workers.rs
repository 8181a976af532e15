//! From topic to topic through worker processes, which are killed.

use rustix::process::Signal;
use wasmill_tests::wait_until;

use super::rig::*;
use super::topics::*;
use crate::control::rig::assert_exact;
use crate::workers::{TWO, kill_worker, workers};

#[test]
fn killed_workers_leave_the_output_exact() {
    const KILLS: usize = 3;
    let broker = or_skip!(shared());
    let (from, to) = (broker.topic(4), broker.topic(3));
    let count = "{ id = 'count', process = 'counter-v1.count' }";
    let steps = [&*source(broker, &from, "rate = 5000"), count, &sink(broker, &to, "")];
    let dir = job(&format!("parallelism = 2\n{OFTEN}"), &steps);
    let mut running = dir.spawn(TWO);
    let records: Vec<_> = (0..2000).map(|n| Record::new(n % 4, n).key(n % 50)).collect();
    for kill in 0..KILLS {
        workers(&dir, kill);
        let before = ends(broker, &to);
        write(broker, &from, &records);
        wait_until("there is more output", || ends(broker, &to) != before);
        kill_worker(&dir, kill);
    }
    wait_until("all is committed", || visible(broker, &to).len() >= KILLS * records.len());
    running.signal(Signal::TERM);
    running.wait().ok();
    let line = |record: &Record| format!("{:?}\t{}\n", record.key, record.text());
    assert_exact(&read(broker, &to).iter().map(line).collect::<String>(), KILLS * records.len());
}
