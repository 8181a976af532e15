//! `apply` between two topics, where a change keeps the sink or opens it again.

use wasmill_tests::wait_until;

use super::rig::*;
use super::topics::*;
use crate::control::rig::assert_exact;

#[test]
fn applies_and_refusals_leave_the_output_exact() {
    for top in [OFTEN, OFF] {
        assert_exact_through_applies(&format!("parallelism = 2\n{top}"));
    }
}

fn assert_exact_through_applies(top: &str) {
    let broker = or_skip!(shared());
    let (from, to) = (broker.topic(4), broker.topic(3));
    let (source, sink) = (source(broker, &from, "rate = 5000"), sink(broker, &to, ""));
    let count = "{ id = 'count', process = 'counter-v1.count' }";
    let pass = "{ id = 'pass', filter = 'true' }";
    let there = "{ id = 'copy', input = 'in', sink = 'file', path = 'there.txt' }";
    let dir = job(top, &[&source, count, &sink]);
    dir.write("there.txt", "");
    let running = dir.spawn(RUN);
    let records: Vec<_> = (0..1000).map(|n| Record::new(n % 4, n).key(n % 50)).collect();
    let changes: [(&[&str], _, _); 4] = [
        (&[&source, count, &sink], "3", 0),
        (&[&source, pass, count, &sink], "3", 0),
        (&[&source, pass, count, &sink, there], "3", 1),
        (&[&source, count, &sink], "1", 0),
    ];
    for (steps, parallelism, code) in changes {
        let before = ends(broker, &to);
        write(broker, &from, &records);
        wait_until("there is more output", || ends(broker, &to) != before);
        write_job(&dir, top, steps);
        let applied = dir.wasmill(&["apply", "job", "job.toml", "-p", parallelism]);
        assert_eq!(applied.code, Some(code), "{}", applied.stderr);
    }
    write(broker, &from, &records);
    let total = (changes.len() + 1) * records.len();
    wait_until("all is committed", || visible(broker, &to).len() >= total);
    stop(running);
    let line = |record: &Record| format!("{:?}\t{}\n", record.key, record.text());
    assert_exact(&read(broker, &to).iter().map(line).collect::<String>(), total);
}
