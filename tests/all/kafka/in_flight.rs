//! How many of a topic's records wait ahead of a barrier, behind a slow function.

use super::rig::*;
use super::topics::*;
use crate::control::in_flight::{SLOW, assert_few_in_flight};

#[test]
fn few_wait_behind_a_slow_function() {
    let broker = or_skip!(shared());
    let records: Vec<_> = (0..5000).map(|n| Record::new(n % 2, "slow")).collect();
    let topic = filled(broker, 2, &records);
    let dir = job("parallelism = 2", &[&source(broker, &topic, ""), SLOW, PRINT]);
    assert_few_in_flight(&dir, &["run", "job.toml"], 1);
}
