//! Named states as a test reads and gives them.

use std::ops::Range;

use wasmill_abi::{Frames, StateKind, ValueType};
use wasmill_engine::harness::{NamedEntry, map_key, subkey};

use super::Value;

/// One key's named state.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NamedState {
    /// The key.
    pub key: Vec<u8>,
    /// In an aggregate, the window that it belongs to.
    pub window: Option<Range<i64>>,
    /// Its name.
    pub name: String,
    /// What it holds, which is never nothing.
    pub contents: Contents,
}

/// What a [`NamedState`] holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Contents {
    /// A value.
    Value(Value),
    /// A list's items.
    List(Vec<Value>),
    /// A map's keys and values, in the order of the keys.
    Map(Vec<(Value, Value)>),
}

impl NamedState {
    /// Those among a step's `entries`, whose function has `declared` them.
    pub(crate) fn decode(entries: &[u8], declared: &[wasmill_abi::NamedState]) -> Vec<Self> {
        let (mut states, mut last) = (Vec::<NamedState>::new(), None);
        for entry in Frames::new(entries).filter_map(NamedEntry::parse) {
            let Some(state) = declared.iter().find(|state| state.name == entry.state) else {
                continue;
            };
            if last.replace((entry.key, entry.scope, entry.state))
                != Some((entry.key, entry.scope, entry.state))
            {
                let contents = match state.kind {
                    StateKind::Value => Contents::Value(Value::Null),
                    StateKind::List => Contents::List(Vec::new()),
                    StateKind::Map => Contents::Map(Vec::new()),
                };
                let window = entry.scope.and_then(|scope| window_of(entries, entry.key, scope));
                states.push(NamedState {
                    key: entry.key.into(),
                    window,
                    name: state.name.clone(),
                    contents,
                });
            }
            let value = Value::decode(state.value_type, Some(entry.value));
            match states.last_mut().map(|state| &mut state.contents) {
                Some(Contents::List(items)) => items.push(value),
                Some(Contents::Map(entries)) => {
                    let key = map_key(state.key, entry.subkey);
                    entries.push((
                        Value::decode(state.key.unwrap_or(ValueType::Bytes), Some(&key)),
                        value,
                    ));
                }
                Some(Contents::Value(own)) => *own = value,
                None => {}
            }
        }
        states
    }

    /// Appends its entries to `out`. Without a `value_type`, each value has its own.
    pub(crate) fn encode(
        &self,
        key_type: Option<ValueType>,
        value_type: Option<ValueType>,
        written: Option<i64>,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        let mut write = |subkey: &[u8], value: &Value| {
            let value = value.encode(value_type.unwrap_or(value.own_type()))?;
            let value = &value.ok_or("a named state holds no null")?;
            let scope = self.window.as_ref().map(|window| window.start);
            NamedEntry { key: &self.key, scope, state: &self.name, subkey, value, written }
                .write(out);
            Ok(())
        };
        match &self.contents {
            Contents::Value(value) => write(&[], value),
            Contents::List(items) => {
                (0_u64..).zip(items).try_for_each(|(n, item)| write(&n.to_be_bytes(), item))
            }
            Contents::Map(entries) => entries.iter().try_for_each(|(key, value)| {
                let key = key.encode(key_type.unwrap_or(ValueType::Bytes))?.unwrap_or_default();
                if key.len() > wasmill_abi::state::MAX_MAP_KEY {
                    return Err("a map's key is longer than 32KiB".into());
                }
                write(&subkey(key_type, &key), value)
            }),
        }
    }
}

/// The window of `key` that starts at `scope`, or else the session that has it.
fn window_of(entries: &[u8], key: &[u8], scope: i64) -> Option<Range<i64>> {
    let own = Frames::new(entries).filter(|entry| entry.key() == Some(key));
    let windows = own.filter_map(|entry| entry.attrs().window()).map(|it| it.start..it.end);
    windows.filter(|window| window.contains(&scope)).max_by_key(|window| window.start)
}
