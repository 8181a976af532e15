//! Values, lists and maps in memory.

use std::ops::Bound::{Excluded, Unbounded};

use wasmill_udf::{Json, ListState, MapState, ValueState};

fn keys<K, V>(entries: impl Iterator<Item = (K, V)>) -> Vec<K> {
    entries.map(|(key, _)| key).collect()
}

#[test]
fn an_empty_value_differs_from_none() {
    let mut last = ValueState::<String>::new();
    assert_eq!(last.get(), None);
    last.set("");
    assert_eq!(last.get().as_deref(), Some(""));
    last.clear();
    assert_eq!(last.get(), None);
}

#[test]
fn a_value_that_is_read_is_a_copy() {
    let mut numbers = ValueState::<Json<Vec<u8>>>::new();
    numbers.set(vec![1]);
    numbers.get().unwrap().push(2);
    assert_eq!(numbers.get(), Some(Json(vec![1])));
}

#[test]
fn a_list_is_read_across_pages_and_past_its_end() {
    let items = ListState::<i64>::from_iter(0..1000);
    assert!(items.iter().eq(0..1000));
    assert!(items.range(10..=100).eq(10..=100));
    assert!(items.range((Excluded(997), Unbounded)).eq(998..1000));
    assert!(items.range(990..usize::MAX).eq(990..1000));
    assert_eq!([999, 1000, usize::MAX].map(|at| items.get(at)), [Some(999), None, None]);
}

#[test]
fn a_trim_keeps_its_range() {
    let mut items = ListState::<String>::from_iter(["a", "b", "", "d", "e"]);
    items.trim(1..4);
    assert_eq!(Vec::from_iter(&items), ["b", "", "d"]);
    items.trim(items.len() - 1..);
    assert_eq!(Vec::from_iter(&items), ["d"]);
    items.trim(5..9);
    assert!(items.is_empty());
}

#[test]
fn a_map_replaces_and_removes() {
    let mut seen = MapState::<String, bool>::from_iter([("a", true), ("", true), ("a", false)]);
    assert_eq!((seen.len(), seen.get("a"), seen.get("b")), (2, Some(false), None));
    assert_eq!([seen.remove("a"), seen.remove("a")], [true, false]);
    assert_eq!([seen.contains_key(""), seen.contains_key("a")], [true, false]);
    seen.clear();
    assert!(seen.is_empty());
}

#[test]
fn keys_are_ordered_as_numbers_or_by_their_bytes() {
    let numbers = MapState::<i64, i64>::from_iter((-300..300).rev().map(|key| (key, 0)));
    assert_eq!(keys(numbers.iter()), Vec::from_iter(-300..300));
    assert_eq!(keys(numbers.iter_from(298)), [298, 299]);

    let (one, large) = (1_i64.to_le_bytes(), 256_i64.to_le_bytes());
    let bytes = MapState::<Vec<u8>, f64>::from_iter([(&one[..], 0.5), (&large[..], 0.5)]);
    assert_eq!(keys(bytes.iter()), [large, one]);
}

#[test]
fn an_iteration_sees_the_changes_ahead_of_it() {
    let mut map = MapState::<i64, i64>::from_iter([(1, 0), (2, 0), (4, 0)]);
    let mut visited = Vec::new();
    for (key, value) in map.iter() {
        visited.push((key, value));
        if key == 1 {
            map.remove(2);
            for key in [0, 3, 4] {
                map.insert(key, 7);
            }
        }
        map.remove(key);
    }
    assert_eq!(visited, [(1, 0), (3, 7), (4, 7)]);
    assert_eq!(keys(map.iter()), [0]);
}
