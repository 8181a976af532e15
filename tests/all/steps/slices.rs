//! Sliding windows in slices give what they give one by one.

use std::collections::BTreeMap;

use super::*;
use crate::checkpoints::rig::seed;

#[test]
fn random_windows_equal_a_count_by_hand() {
    let mut rng = fastrand::Rng::with_seed(seed());
    for round in 0..24 {
        let slide = rng.i64(1..40);
        let size = slide + rng.i64(1..slide * [3, 20, 200][round % 3]);
        let (lateness, mut latest) = ([0, rng.i64(1..300)][round % 2], 0);
        let (mut input, mut sums) = (String::new(), BTreeMap::new());
        for index in 0..if round % 4 == 0 { 3000 } else { 300 } {
            let time = latest + rng.i64(if index == 0 { 0..1 } else { -60..70 });
            let (user, amount) = (rng.u32(..if round % 4 == 0 { 40 } else { 3 }), rng.i64(1..100));
            input += &format!("{{\"user\":\"u{user}\",\"amount\":{amount},\"ts\":{time}}}\n");
            let starts = (0..).map(|n| time - time.rem_euclid(slide) - n * slide);
            for start in starts.take_while(|start| start + size > time) {
                if index == 0 || start + size + lateness > latest {
                    *sums.entry((format!("u{user}"), start)).or_insert(0) += amount;
                }
            }
            latest = latest.max(time);
        }
        let fold =
            ["reduce = 'sum', field = 'amount'", "aggregate = 'equal-a.total'"][rng.usize(..2)];
        let step = format!(
            "{{ id = 'it', key_by = {{ field = 'user' }}, {fold}, \
             window = {{ sliding = '{size}ms', every = '{slide}ms', lateness = '{lateness}ms' }} }}"
        );
        let top = if round % 4 == 0 { "state.memory = '64KiB'" } else { "parallelism = 2" };
        let dir = job(top, &[TIMED, &step, "{ sink = 'stdout', format = 'jsonl' }"]);
        assert!(dir.wasmill(&["plan", "job.toml"]).ok().stdout.contains("in slices"));
        // A later firing replaces an earlier one.
        let result = |it: serde_json::Value| {
            let start = it["window_start"].as_i64().unwrap();
            ((it["key"].as_str().unwrap().to_owned(), start), it["value"].as_i64().unwrap())
        };
        let found: BTreeMap<_, _> = dir.run(input).ok().json().into_iter().map(result).collect();
        assert!(found == sums, "round {round}: {step}");
    }
}

#[test]
fn a_record_in_ten_thousand_windows_is_kept_once() {
    let step = "{ id = 'it', window = { sliding = '10000s', every = '1s' }, aggregate = { n = 'count(*)' } }";
    let dir = job("", &[TIMED, step, PRINT]);
    let mut running = dir.spawn(RUN);
    running.send(lines(&["{'ts':0}", "{'ts':1}"]));
    crate::control::rig::await_step(&dir, "it", |step| step["state_entries"] == 1);
    assert_printed(running.finish(), &["{'n':2}"; 10_000]);
}
