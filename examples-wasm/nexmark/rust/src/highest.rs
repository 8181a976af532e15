//! All records with the highest `score`, for q5 and q7. `top = 1` would give only one of a tie.

use serde::{Deserialize, Serialize};
use serde_json::from_str;
use serde_json::value::RawValue;
use wasmill_udf::{Collector, Json, Result, aggregate};

#[derive(Deserialize)]
struct Scored {
    score: i64,
}

#[derive(Default, Deserialize, Serialize)]
struct Highest {
    score: Option<i64>,
    records: Vec<Box<RawValue>>,
}

#[aggregate(associative)]
impl Highest {
    fn add(&mut self, record: &str) -> Result {
        let Scored { score } = from_str(record)?;
        if self.admits(Some(score)) {
            self.records.push(from_str(record)?);
        }
        Ok(())
    }

    fn merge(&mut self, other: Self) {
        if self.admits(other.score) {
            self.records.extend(other.records);
        }
    }

    /// Sorted, so that the result does not depend on the order of the input.
    fn result(mut self, out: &mut Collector<Json<Box<RawValue>>>) {
        self.records.sort_unstable_by(|a, b| a.get().cmp(b.get()));
        for record in self.records {
            out.emit(record);
        }
    }

    /// Whether `score` is now the highest. If it is a new high, the records so far are dropped.
    fn admits(&mut self, score: Option<i64>) -> bool {
        if score > self.score {
            self.score = score;
            self.records.clear();
        }
        score == self.score
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record((id, score): (i64, i64)) -> String {
        format!(r#"{{"id":{id},"score":{score}}}"#)
    }

    fn highest(records: &[(i64, i64)]) -> Highest {
        let mut highest = Highest::default();
        for each in records {
            highest.add(&record(*each)).unwrap();
        }
        highest
    }

    #[test]
    fn keeps_a_tie_across_merges() {
        let (mut all, mut out) = (highest(&[(1, -9), (5, -2), (3, -3)]), Collector::new());
        all.merge(highest(&[(4, -2), (2, -2)]));
        all.merge(highest(&[(6, -4)]));
        all.merge(highest(&[]));
        all.result(&mut out);
        let found = Vec::from_iter(out.values().iter().map(|record| record.get().to_owned()));
        assert_eq!(found, [(2, -2), (4, -2), (5, -2)].map(record));
    }
}
