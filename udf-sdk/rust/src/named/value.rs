use std::marker::PhantomData;

use wasmill_abi::StateKind;
use wasmill_abi::state::Action;

use super::{Named, StateId, StateValue, Store, with_encoded};
use crate::Emit;

/// One value for each key, stored under the name of its parameter.
#[derive(Debug)]
pub struct ValueState<T> {
    store: Store,
    value: PhantomData<T>,
}

impl<T: StateValue> ValueState<T> {
    /// A copy of the value. A change to it is kept only by [`set`](Self::set).
    pub fn get(&self) -> Option<T> {
        self.store.get(&[])
    }

    /// Replaces the value.
    pub fn set(&mut self, value: impl Emit<T>) {
        with_encoded(&value, |value| self.store.write(Action::Put(&[], value)));
    }

    /// Removes the value.
    pub fn clear(&mut self) {
        self.store.write(Action::Clear);
    }
}

impl<T: StateValue> Named for ValueState<T> {
    type Value = T;
    const KIND: StateKind = StateKind::Value;

    fn bind(id: StateId) -> Self {
        ValueState { store: Store::new(id, Self::KEY), value: PhantomData }
    }
}
