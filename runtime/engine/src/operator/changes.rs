//! Turns a table's changes into what an as-of join takes: versions of keys, and their deletions.
//!
//! A row that goes has its key in `before`, and `key_by` reads `after`. So [`SplitChanges`] makes a
//! record that has the old row in both, which gets its key as any other does. Once the keys are
//! there, [`RouteChanges`] sees which of those records delete anything.

use wasmill_abi::{Frame, Frames, Parts, append, attr};
use wasmill_sandbox::Fault;

use super::{Context, Operator};
use crate::Result;
use crate::element::{PARTIAL_ROW, StreamElement};
use crate::state::{key_group, owner};
use crate::value::members;

/// The host's own attribute, whose body is a [`Change`].
const CHANGE: u8 = 141;

/// What a record does to a table, if that is more than to add a version.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// It is an updated row. The row that it was comes next.
    Updated,
    /// It is what a row was before an update.
    Replaced,
    Deleted,
    Truncated,
}

impl Change {
    #[inline]
    pub fn of(record: Frame<'_>) -> Option<Self> {
        let all = [Change::Updated, Change::Replaced, Change::Deleted, Change::Truncated];
        all.get(usize::from(*record.attrs().get(CHANGE)?.first()?)).copied()
    }

    /// Whether `record` takes rows away, which no filter may keep from the join.
    #[inline]
    pub fn removes(record: Frame<'_>) -> bool {
        Change::of(record).is_some_and(|change| change != Change::Updated)
    }

    fn emit(self, record: Parts<'_>, attrs: &mut Vec<u8>, cx: &mut Context) {
        record.attrs.clone_into(attrs);
        attr::write(attrs, CHANGE, &[self as u8]);
        Parts { attrs, ..record }.write(cx.main());
    }
}

#[derive(Default)]
pub struct SplitChanges {
    value: Vec<u8>,
    attrs: Vec<u8>,
}

impl SplitChanges {
    fn split(&mut self, record: Frame<'_>, cx: &mut Context) {
        let json = record.value().unwrap_or_default();
        let member = |name: &[u8]| members(json).find(|it| it.0 == name).map(|it| it.1);
        let old_row = match member(br#""op""#) {
            Some(br#""update""#) => {
                Change::Updated.emit(record.into(), &mut self.attrs, cx);
                Change::Replaced
            }
            Some(br#""delete""#) => Change::Deleted,
            Some(br#""truncate""#) => Change::Truncated,
            _ => return append(cx.main(), record.bytes()),
        };
        let row = member(br#""before""#).unwrap_or(b"null");
        self.value.clear();
        for piece in [br#"{"op":"delete","before":"#, row, br#","after":"#, row, b"}"] {
            append(&mut self.value, piece);
        }
        old_row.emit(Parts { value: Some(&self.value), ..record.into() }, &mut self.attrs, cx);
    }
}

impl Operator for SplitChanges {
    fn process(&mut self, input: &[u8], cx: &mut Context) -> Result<usize> {
        for frame in Frames::new(input) {
            match StreamElement::decode(frame) {
                StreamElement::Record(record) => self.split(record, cx),
                other => cx.forward(other),
            }
        }
        Ok(input.len())
    }
}

pub struct RouteChanges {
    /// A key of each of the join's subtasks, by which a truncation reaches them all.
    addresses: Vec<String>,
    /// The key of an updated row, until the row that it was has come. Otherwise empty.
    updated: Vec<u8>,
}

impl RouteChanges {
    pub fn new(subtasks: usize) -> Self {
        let address = |subtask| {
            let mut keys = (0u32..).map(|number| number.to_string());
            keys.find(|key| owner(key_group(key.as_bytes()), subtasks) == subtask)
        };
        RouteChanges { addresses: (0..subtasks).filter_map(address).collect(), updated: Vec::new() }
    }

    fn route(&mut self, record: Frame<'_>, cx: &mut Context) -> Result {
        let key = record.key().unwrap_or_default();
        match Change::of(record) {
            None => {}
            Some(Change::Updated) => key.clone_into(&mut self.updated),
            Some(Change::Replaced) => {
                let has_moved = !key.is_empty() && key != self.updated;
                self.updated.clear();
                if !has_moved {
                    return Ok(());
                }
            }
            Some(Change::Deleted) if !key.is_empty() => {}
            Some(Change::Deleted) if record.attrs().get(PARTIAL_ROW).is_none() => return Ok(()),
            Some(Change::Deleted) => {
                let why = "a deleted row has only its primary key, and the join's key needs more; \
                           run `ALTER TABLE ... REPLICA IDENTITY FULL` on its table";
                return cx.fail(record.into(), Fault::new(why));
            }
            Some(Change::Truncated) => {
                for key in &self.addresses {
                    Parts::from(record).with_key(key.as_bytes()).write(cx.main());
                }
                return Ok(());
            }
        }
        append(cx.main(), record.bytes());
        Ok(())
    }
}

impl Operator for RouteChanges {
    fn process(&mut self, input: &[u8], cx: &mut Context) -> Result<usize> {
        for frame in Frames::new(input) {
            match StreamElement::decode(frame) {
                StreamElement::Record(record) => self.route(record, cx)?,
                other => cx.forward(other),
            }
        }
        Ok(input.len())
    }
}
