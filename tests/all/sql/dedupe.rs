//! `dedupe`, against a recursive query that goes from each record that passes to the next.

use super::comparison::{Case, Comparison};
use super::events::{Events, Key, Time};
use super::{duckdb, seeded};

#[test]
fn the_first_record_of_each_period_passes() {
    if !duckdb::is_installed() {
        return;
    }
    let rng = &mut seeded("dedupe");
    let few = Events { has_ties: true, ..Events::default() };
    let many = Events { count: 800, keys: 400, ..few };
    for events in
        [few, Events { time: Time::AtEnd, ..many }, Events { time: Time::Processing, ..many }]
    {
        let mut job = Comparison::new(rng);
        events.add_to(&mut job, rng, "events");
        if events.time == Time::AtEnd {
            job.limit_memory();
        }
        // By the clock, all records come within an hour.
        let (periods, time): (&[i64], _) = match events.time {
            Time::Processing => (&[3_600_000], "0"),
            Time::AtEnd => (&[60_000], "ts"),
            Time::Bounded => (&[100, 1000, 20_000], "ts"),
        };
        for (key, period) in Key::ALL.iter().flat_map(|key| periods.iter().map(move |it| (key, it)))
        {
            let step = format!("input = 'events', key_by = {}, dedupe = '{period}ms'", key.key_by);
            let sql = format!(
                r#"WITH RECURSIVE keyed AS (SELECT id, part, {time} AS t FROM {}),
                   links AS MATERIALIZED (
                     SELECT a.id, min(b.id) AS next FROM keyed a JOIN keyed b
                     ON a.part = b.part AND b.id > a.id AND b.t >= a.t + {period} GROUP BY a.id),
                   passed(id) AS (
                     SELECT min(id) FROM keyed GROUP BY part
                     UNION ALL SELECT next FROM passed JOIN links USING (id))
                   SELECT id AS "value.id" FROM passed"#,
                key.of("events")
            );
            job.cases.push(Case::new(step, sql));
        }
        job.assert_same();
    }
}
