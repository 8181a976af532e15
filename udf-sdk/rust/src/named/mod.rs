//! Named states: values, lists and maps that the host keeps, and a function reads and writes in parts.

mod list;
mod map;
#[cfg(not(target_family = "wasm"))]
mod memory;
mod page;
#[cfg(target_family = "wasm")]
mod request;
mod value;

pub use list::{Items, ListState};
pub use map::{Entries, MapKey, MapState};
pub use value::ValueState;

#[cfg(not(target_family = "wasm"))]
use memory::Store;
#[cfg(target_family = "wasm")]
use request::Store;

use std::cell::Cell;

use serde::Serialize;
use serde::de::DeserializeOwned;
use wasmill_abi::state::Action;
use wasmill_abi::{StateKind, ValueType};

use crate::{Emit, Input, Json, Output, host};

/// A type that a named state can hold: `String`, `i64`, `f64`, `bool`, `Vec<u8>` or [`Json<T>`].
#[diagnostic::on_unimplemented(
    note = "a named state holds `String`, `i64`, `f64`, `bool`, `Vec<u8>` or `Json<{Self}>`"
)]
pub trait StateValue: Output + for<'a> Input<'a> {}

impl StateValue for String {}
impl StateValue for i64 {}
impl StateValue for f64 {}
impl StateValue for bool {}
impl StateValue for Vec<u8> {}
impl<T: Serialize + DeserializeOwned> StateValue for Json<T> {}

/// Which of a function's named states a parameter stands for.
#[derive(Clone, Copy, Debug)]
pub struct StateId {
    /// Its name in the manifest.
    pub name: &'static str,
    /// Its index there.
    pub index: u8,
    /// Whether it is that of the other accumulator in a `merge`.
    pub is_merged: bool,
}

/// A [`ValueState`], [`ListState`] or [`MapState`], as the macros need it.
pub trait Named {
    /// The type of its value, its items or its entries' values.
    type Value: StateValue;
    /// Which of the three it is.
    const KIND: StateKind;
    /// The type of its keys.
    const KEY: Option<ValueType> = None;

    /// That state of whichever input is in hand.
    fn bind(id: StateId) -> Self;

    /// Its entry in the manifest.
    fn describe(name: &str, migrates: bool) -> wasmill_abi::NamedState {
        let (name, value_type) = (name.to_owned(), <Self::Value as Output>::TYPE);
        wasmill_abi::NamedState { name, kind: Self::KIND, key: Self::KEY, value_type, migrates }
    }
}

/// What the three kinds have in common.
impl Store {
    fn get<T: StateValue>(&self, key: &[u8]) -> Option<T> {
        self.read(Action::Get(key), |answer| answer.get(1..).map(|value| self.decode(value)))
    }

    fn count(&self) -> usize {
        let count = self.read(Action::Count, |answer| answer.first_chunk().copied());
        usize::try_from(count.map_or(0, u64::from_le_bytes)).unwrap_or(usize::MAX)
    }

    /// Traps if the bytes are of another type, which only a change without a migration brings about.
    fn decode<T: for<'a> Input<'a>>(&self, bytes: &[u8]) -> T {
        T::decode(bytes).unwrap_or_else(|error| {
            let name = self.id.name;
            host::fail(&format!("the state `{name}` does not have the function's type: {error}"))
        })
    }
}

/// Lends the bytes of a [`StateValue`], which is never null.
fn with_encoded<T: StateValue, R>(value: &impl Emit<T>, take: impl FnOnce(&[u8]) -> R) {
    thread_local! {
        static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
    }
    let mut scratch = SCRATCH.take();
    value.emit(&mut scratch, |bytes| drop(take(bytes.unwrap_or_default())));
    SCRATCH.set(scratch);
}
