//! Functions that are wrong on purpose. `mended` has the next version of `share`.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};
use wasmill_udf::{Collector, Result, State, aggregate, map, process, reduce, warn};

#[map]
fn double(number: i64) -> i64 {
    warn!("doubling {number}");
    number + 2
}

#[map]
fn number(_line: &str) -> i64 {
    static SEEN: AtomicI64 = AtomicI64::new(0);
    SEEN.fetch_add(1, Relaxed) + 1
}

#[reduce(associative)]
fn subtract(total: i64, next: i64) -> i64 {
    total - next
}

/// The order of two values does not matter, but the grouping of three does.
#[reduce(associative)]
fn halfway(a: f64, b: f64) -> f64 {
    (a + b) / 2.0
}

#[derive(Default, Deserialize, Serialize)]
struct Largest(i64);

#[aggregate(associative)]
impl Largest {
    fn add(&mut self, value: i64) {
        self.0 = self.0.max(value);
    }

    fn merge(&mut self, other: Self) {
        self.0 += other.0;
    }

    fn result(self, out: &mut Collector<i64>) -> Result {
        if self.0 == 13 {
            return Err("unlucky".into());
        }
        out.emit(self.0);
        Ok(())
    }
}

/// Not wrong: its hasher is seeded from the host's random numbers, once in each instance.
#[map]
fn random(_line: &str) -> String {
    RandomState::new().hash_one(0).to_string()
}

/// Adds to a key's total, and gives the total's multiple of the value.
#[process]
fn share(value: &str, total: &mut State<i64>, out: &mut Collector<i64>) -> Result {
    let (value, total) = (value.parse::<i64>()?, total.or_default());
    *total += value;
    out.emit(*total / value);
    Ok(())
}
