//! Numbers the groups of rows that agree in some columns, one column at a time.

use std::ops::Range;
use std::rc::Rc;

use foldhash::fast::RandomState;
use hashbrown::HashMap;

use super::json::{Column, Rows, Values};

/// Splits groups by one more column. It numbers the new ones from 0, in the order that they appear.
#[derive(Default)]
pub struct Splitter {
    /// By the old number, doubled and with 1 for a null, and a code for the value.
    slots: HashMap<(u32, i64), u32, RandomState>,
    /// The codes of values that are bytes, or else the dictionary that has them.
    codes: HashMap<Vec<u8>, i64, RandomState>,
    dictionary: Option<Rc<Rows>>,
    /// How many bytes the keys of `codes` have.
    pub size: usize,
}

impl Splitter {
    /// Whether it can tell the values of `column` from those that it has had.
    pub fn takes(&self, column: &Column<'_>) -> bool {
        match (&column.values, &self.dictionary) {
            (Values::Dictionary(_, entries), Some(known)) => Rc::ptr_eq(entries, known),
            _ => true,
        }
    }

    /// Replaces the old numbers of `rows` in `slots`. `None` if the column is nested.
    pub fn by_value(
        &mut self,
        column: &Column<'_>,
        rows: Range<usize>,
        slots: &mut [u32],
    ) -> Option<()> {
        let Splitter { slots: known, codes, dictionary, size } = self;
        let mut intern = |bytes: &[u8]| {
            let next = codes.len() as i64;
            *codes.entry_ref(bytes).or_insert_with(|| {
                *size += bytes.len();
                next
            })
        };
        let split = Split { known, column, rows, slots };
        match &column.values {
            Values::Boolean(it) => split.by(|row| it.value(row).into()),
            Values::Int32(_, it) | Values::Unsigned32(it) => split.by(|row| it[row].into()),
            Values::Int64(_, it) => split.by(|row| it[row]),
            Values::Float(it) => split.by(|row| it[row].to_bits().into()),
            Values::Double(it) => split.by(|row| it[row].to_bits().cast_signed()),
            Values::Bytes(_, it) => split.by(|row| intern(it.value(row))),
            Values::Fixed(_, it) => split.by(|row| intern(it.value(row))),
            Values::Dictionary(keys, entries) => {
                *dictionary = Some(entries.clone());
                split.by(|row| keys[row].into());
            }
            Values::Half(_) | Values::Nested(_) => return None,
        }
        Some(())
    }
}

struct Split<'a> {
    known: &'a mut HashMap<(u32, i64), u32, RandomState>,
    column: &'a Column<'a>,
    rows: Range<usize>,
    slots: &'a mut [u32],
}

impl Split<'_> {
    #[inline(always)]
    fn by(self, mut code: impl FnMut(usize) -> i64) {
        for (row, slot) in self.rows.zip(self.slots) {
            let key =
                if self.column.is_null(row) { (*slot * 2 + 1, 0) } else { (*slot * 2, code(row)) };
            let next = self.known.len() as u32;
            *slot = *self.known.entry(key).or_insert(next);
        }
    }
}
