//! A store with its caches against a plain map, on the real disk and with a budget of a few rows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, mpsc};

use fastrand::Rng;
use tempfile::TempDir;

use super::batch::Change;
use super::row::{Fields, Meta, RowKey, Value, table};
use super::*;
use crate::storage::{FileSystem, SharedFiles};

pub fn small_store(memory: usize) -> (Store, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    let files = SharedFiles::new(Arc::new(FileSystem), dir.path().into(), "test".into());
    let machine = Arc::new(Machine::new(dir.path().into(), memory));
    (Store::new(Backend::new(memory, 1, Arc::new(FileSystem), Some(files), machine)), dir)
}

type Rows = BTreeMap<Vec<u8>, Vec<u8>>;

/// The rows of a snapshot.
fn snapshot(store: &mut Store, save: impl FnOnce(&mut Store) -> Result) -> Rows {
    let (send, receive) = mpsc::channel();
    store.snapshot(save, move |segments| send.send(segments).unwrap()).unwrap();
    let (segments, mut rows) = (receive.recv().unwrap().unwrap(), Rows::new());
    let readers = segments.iter().map(|segment| segment.reader(store.backend().storage()));
    let merged = changelog::merge(readers, |Change { key, value, tail }| {
        rows.extend(value.map(|value| (key.to_vec(), [value, tail.map_or(&[], |it| it)].concat())));
        std::io::Result::Ok(())
    });
    merged.map(|()| rows).unwrap()
}

fn random_key(rng: &mut Rng) -> Vec<u8> {
    let len = if rng.u8(..50) == 0 { [257, 5000][rng.usize(..2)] } else { 0 };
    vec![7; len].into_iter().chain((0..rng.usize(..6)).map(|_| rng.u8(..3))).collect()
}

#[test]
fn rows_and_their_snapshots_agree_with_a_map() {
    for (seed, memory) in [(1, 40 << 10), (2, 1 << 30)] {
        let (mut rng, (mut store, _dir), mut model) =
            (Rng::with_seed(seed), small_store(memory), Rows::new());
        let row = |rng: &mut Rng| RowKey::of(table::ITEMS).key(&random_key(rng));
        for step in 0..6000_u32 {
            let (key, value) = (row(&mut rng), step.to_le_bytes().repeat(rng.usize(..10)));
            assert_eq!(store.get(&key).unwrap().map(|it| it.to_vec()).as_ref(), model.get(&*key));
            match rng.u8(..100) {
                0..60 if model.insert(key.to_vec(), value.clone()).is_some() => {
                    store.put(key, Blob::new(&value)).unwrap()
                }
                0..60 => store.insert(key, Blob::new(&value)).unwrap(),
                60..90 => drop((model.remove(&*key), store.remove(key).unwrap())),
                90..98 => {
                    let range = key..row(&mut rng);
                    let expected: Vec<_> =
                        model.iter().filter(|(key, _)| range.contains(&RowKey::new(key))).collect();
                    let plain = |row: Result<row::Row>| {
                        row.map(|(key, value)| (key.to_vec(), value.to_vec())).unwrap()
                    };
                    let found: Vec<_> = store.scan(&range).map(plain).collect();
                    assert!(found.iter().map(|(key, value)| (key, value)).eq(expected));
                    assert!(store.scan_back(&range).map(plain).eq(found.into_iter().rev()));
                }
                98 => assert_eq!(snapshot(&mut store, |_| Ok(())), model),
                _ if rng.u8(..4) == 0 => store.forget_snapshots(),
                _ => {}
            }
        }
    }
}

#[test]
fn a_cache_keeps_its_entries_through_evictions_and_snapshots() {
    let (mut rng, (mut store, _dir)) = (Rng::with_seed(3), small_store(40 << 10));
    let (mut cache, mut model) =
        (Cache::<Cell>::new(RowKey::of(table::VALUES), false), Rows::new());
    for step in 0..6000_u32 {
        let key = random_key(&mut rng);
        let id = cache.load((&*key).into(), &store).unwrap();
        assert_eq!(cache.table[id].acc.as_deref(), model.get(&key).map(Vec::as_slice));
        if rng.u8(..4) == 0 {
            model.remove(&key);
            cache.remove(id, &mut store).unwrap();
        } else {
            let value = step.to_le_bytes().repeat(rng.usize(..10));
            Blob::assign(&mut cache.table[id].acc, &value, &mut cache.heap);
            cache.mark(id, &store);
            model.insert(key, value);
        }
        if store.must_evict(cache.memory()) {
            store.spill(|store| cache.evict(store)).unwrap();
        }
        if step > 500 && rng.u8(..50) == 0 {
            let parse = |(row, value): (Vec<u8>, Vec<u8>)| {
                let Value::<Meta> { state, long_key, .. } = Value::parse(&value).unwrap();
                (Fields::of(&row).key(long_key).unwrap().to_vec(), state.unwrap().to_vec())
            };
            assert_eq!(
                snapshot(&mut store, |store| cache.save(store))
                    .into_iter()
                    .map(parse)
                    .collect::<Rows>(),
                model
            );
        }
    }
    assert!(cache.is_partial());
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Item(i64, Blob);

impl Queued for Item {
    fn row_key(&self) -> RowKey {
        RowKey::of(table::TIMERS).time(self.0).key(&self.1)
    }

    fn key(&self) -> &Blob {
        &self.1
    }

    fn from_row(key: &[u8], value: &[u8]) -> Result<Self> {
        let mut fields = Fields::of(key);
        Ok(Item(fields.time()?, fields.key(value)?))
    }
}

#[test]
fn a_queue_gives_its_items_in_order_wherever_they_are() {
    let (mut rng, (mut store, _dir)) = (Rng::with_seed(4), small_store(40 << 10));
    let (mut queue, mut model) = (Queue::new(RowKey::of(table::TIMERS)), BTreeSet::new());
    let mut had_more = false;
    for step in 0..8000 {
        let item = Item(step / 20 + rng.i64(-10..100), Blob::new(&[rng.u8(..8)]));
        match rng.u8(..10) {
            0..6 => assert_eq!(queue.insert(item.clone(), &mut store).unwrap(), model.insert(item)),
            6 => assert_eq!(queue.remove(&item, &mut store).unwrap(), model.remove(&item)),
            _ => model
                .pop_first()
                .into_iter()
                .for_each(|it| assert!(queue.remove(&it, &mut store).unwrap())),
        }
        if store.must_evict(queue.memory()) {
            store.spill(|store| queue.evict(store)).unwrap();
            queue.refill(&store).unwrap();
        }
        had_more |= queue.has_more();
        assert_eq!(queue.first(), model.first());
        if step > 100 && rng.u8(..) == 0 {
            let rows = snapshot(&mut store, |store| queue.save(store));
            assert!(
                rows.iter()
                    .map(|(key, value)| Item::from_row(key, value).unwrap())
                    .eq(model.iter().cloned())
            );
        }
    }
    assert!(had_more);
}

#[test]
fn each_key_group_is_in_the_range_of_its_owner() {
    for parallelism in 1..=KEY_GROUPS {
        let owners = (0..parallelism)
            .flat_map(|subtask| groups_of(subtask, parallelism).map(move |_| subtask));
        assert!(owners.eq((0..KEY_GROUPS).map(|group| owner(group, parallelism))));
    }
}
