use wasmill_abi::state::{Action, split_item};

use super::Store;

/// How many items or entries an iterator asks for first. Many loops stop early.
const FIRST_SIZE: u32 = 16;
/// How many times larger each further page is. The host bounds a page's bytes.
const GROWTH: u32 = 4;

/// The part of a list or a map that an iterator has fetched.
#[derive(Debug)]
pub struct Page {
    bytes: Vec<u8>,
    /// How many of them have been given out.
    used: usize,
    next_size: u32,
}

impl Page {
    pub fn new() -> Self {
        Page { bytes: Vec::new(), used: 0, next_size: FIRST_SIZE }
    }

    pub fn is_used_up(&self) -> bool {
        self.used == self.bytes.len()
    }

    /// Fetches the next page, with the request that `action` makes for a page size.
    pub fn load<'a>(&mut self, store: &Store, action: impl FnOnce(u32) -> Action<'a>) {
        store.read(action(self.next_size), |answer| answer.clone_into(&mut self.bytes));
        self.used = 0;
        self.next_size = self.next_size.saturating_mul(GROWTH);
    }

    /// Drops the rest after a write. The next page is small, since the loop is likely to write again.
    pub fn invalidate(&mut self) {
        self.used = self.bytes.len();
        self.next_size = 1;
    }

    pub fn next_item(&mut self) -> Option<&[u8]> {
        let (item, rest) = split_item(&self.bytes[self.used..])?;
        self.used = self.bytes.len() - rest.len();
        Some(item)
    }
}
