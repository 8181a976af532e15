//! Keeps each key's history in named states, so that a record costs the same however long that is.

use wasmill_udf::{Collector, ListState, MapState, process};

/// Emits how many different values the key has had.
#[process]
fn distinct(value: &str, seen: &mut MapState<String, bool>, out: &mut Collector<i64>) {
    seen.insert(value, true);
    out.emit(seen.len() as i64);
}

/// Adds the value to the key's list, and emits its length.
#[process]
fn append(value: &str, items: &mut ListState<String>, out: &mut Collector<i64>) {
    items.push(value);
    out.emit(items.len() as i64);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_value_counts_once() {
        let (mut seen, mut out) = (MapState::from_iter([("a", true)]), Collector::new());
        distinct("a", &mut seen, &mut out);
        distinct("b", &mut seen, &mut out);
        assert_eq!(out.values(), [1, 2]);
        assert!(seen.contains_key("b"));
    }

    #[test]
    fn every_value_is_appended() {
        let (mut items, mut out) = (ListState::new(), Collector::new());
        append("a", &mut items, &mut out);
        append("a", &mut items, &mut out);
        assert_eq!(out.values(), [1, 2]);
        assert_eq!(Vec::from_iter(&items), ["a", "a"]);
    }
}
