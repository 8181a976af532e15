//! Random requests against a vector and a map, with expiry, undone calls and restores.

use std::collections::BTreeMap;

use fastrand::Rng;
use wasmill_abi::state::{Action, ScanFrom, write_item};
use wasmill_abi::{Clock, Frames, StateKind};

use super::journal::View;
use super::transaction::perform;
use super::*;
use crate::state::tests::small_store;

const KEY: &[u8] = b"key";
const TTL: Ttl = Ttl { millis: 300, clock: Clock::Event };

/// Each value with the time of its last write.
#[derive(Clone, Default)]
struct Model {
    list: Vec<(Vec<u8>, i64)>,
    map: BTreeMap<i64, (Vec<u8>, i64)>,
}

fn states() -> [NamedState; 2] {
    let state = |name: &str, kind, key| NamedState {
        name: name.into(),
        kind,
        key,
        value_type: ValueType::Bytes,
        migrates: false,
    };
    [state("list", StateKind::List, None), state("map", StateKind::Map, Some(ValueType::I64))]
}

/// Makes one request of both, and compares their answers.
fn request(rng: &mut Rng, view: &mut View<'_>, model: &mut Model, now: i64, ttl: Option<Ttl>) {
    let (number, value, mut expected) = (rng.i64(-40..40), rng.u32(..).to_le_bytes(), Vec::new());
    let (key, Model { list, map }) = (number.to_le_bytes(), model);
    let (position, most) = (rng.usize(..list.len() + 3), rng.usize(..8));
    let (index, action) = match rng.u8(..200) {
        0..60 => (list.push((value.into(), now)), (0, Action::Append(&value))).1,
        60..90 => {
            list.iter()
                .skip(position)
                .take(most)
                .for_each(|(item, _)| write_item(item, &mut expected));
            (0, Action::Range(position as u64, most as u32))
        }
        90..96 => {
            let (start, end) = (rng.usize(..4), (list.len() + 1).saturating_sub(rng.usize(..4)));
            *list = list.iter().take(end).skip(start).cloned().collect();
            (0, Action::Trim(start as u64, end as u64))
        }
        96..100 => (expected.extend((list.len() as u64).to_le_bytes()), (0, Action::Count)).1,
        100 => (list.clear(), (0, Action::Clear)).1,
        101 => (map.clear(), (1, Action::Clear)).1,
        102..150 => {
            let written = map.get(&number).map_or(now, |old| old.1.max(now));
            map.insert(number, (value.into(), written));
            (1, Action::Put(&key, &value))
        }
        150..160 => (expected.extend(map.remove(&number).map(|_| 1)), (1, Action::Remove(&key))).1,
        160..175 => {
            expected.extend(map.get(&number).into_iter().flat_map(|it| [&[1], &it.0[..]].concat()));
            (1, Action::Get(&key))
        }
        175..180 => (expected.extend((map.len() as u64).to_le_bytes()), (1, Action::Count)).1,
        _ => {
            let starts = [
                (i64::MIN, ScanFrom::Start),
                (number, ScanFrom::At(&key)),
                (number + 1, ScanFrom::After(&key)),
            ];
            let (first, from) = starts[rng.usize(..3)];
            for (key, (value, _)) in map.range(first..).take(most) {
                write_item(&key.to_le_bytes(), &mut expected);
                write_item(value, &mut expected);
            }
            (1, Action::Scan(from, most as u32))
        }
    };
    let (state, mut found) = (&states()[index], Vec::new());
    view.begin_writing(0, &state.name);
    perform(
        action,
        &Collection::new(KEY, None, &state.name),
        state,
        ttl.map(|_| now),
        view,
        &mut found,
    )
    .unwrap();
    assert_eq!(found, expected, "{action:?}");
}

#[test]
fn lists_and_maps_agree_with_a_model() {
    for (seed, memory, ttl) in
        [(1, 1 << 30, None), (2, 1 << 30, Some(TTL)), (3, 60 << 10, Some(TTL))]
    {
        let (mut rng, (mut store, _dir), mut model) =
            (Rng::with_seed(seed), small_store(memory), Model::default());
        for call in 0..1500 {
            // Records are out of order, so items expire from the middle of a list too.
            let now = call * 10 - rng.i64(0..100);
            if let Some(ttl) = ttl {
                expire(&mut store, KEY, |written| ttl.expiry(written) <= now).unwrap();
                model.list.retain(|(_, written)| ttl.expiry(*written) > now);
                model.map.retain(|_, (_, written)| ttl.expiry(*written) > now);
            }
            let (mut view, mut after) = (View::new(&store), model.clone());
            (0..rng.usize(..20)).for_each(|_| request(&mut rng, &mut view, &mut after, now, ttl));
            if rng.u8(..5) > 0 {
                view.into_journal().apply(0, &mut store).unwrap();
                model = after;
            }
            assert_eq!(len(&store), model.list.len() + model.map.len());
            if rng.u8(..100) == 0 {
                let entries = export(&store, KEY, [None], usize::MAX).unwrap().unwrap();
                store = Store::new(store.backend().clone());
                Frames::new(&entries)
                    .for_each(|entry| assert!(restore(&mut store, entry, &states(), ttl).is_ok()));
            }
        }
        discard(&mut store, KEY, None).unwrap();
        assert_eq!(
            store.scan(&(RowKey::of(0)..RowKey::of(u8::MAX))).count(),
            0,
            "a row is left over"
        );
    }
}
