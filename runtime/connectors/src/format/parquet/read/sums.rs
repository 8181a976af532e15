//! The exact sums of one column, for each group of rows.

use std::ops::Range;

use super::json::{Column, Values};
use crate::format::parquet::spelling::{self, sign_extended};
use crate::format::parquet::types::Scalar;

/// Addends stay below this, so that the sum of some millions has at most 38 digits.
const MAX_ADDEND: u128 = 1 << 100;
/// A double is added as the decimal that it prints as, if that has up to 6 places and 15 digits.
const DOUBLE_SCALE: u8 = 6;
const MAX_DOUBLE: f64 = 1e9;

#[derive(Default)]
pub struct Sums {
    /// How many places the addends and the totals have.
    scale: u8,
    /// Those of the batch at hand.
    addends: Vec<i128>,
    groups: Vec<Sum>,
}

#[derive(Clone, Copy, Default)]
struct Sum {
    total: i128,
    /// Of the values that are not null.
    count: u32,
    /// The most places that one of them is written with.
    places: u8,
}

impl Sums {
    /// Reads the addends of these `rows`, unless one is no number that it can add exactly.
    pub fn prepare(&mut self, column: &Column<'_>, rows: Range<usize>) -> Option<()> {
        let scale_of = |scalar: &Scalar| match *scalar {
            Scalar::Decimal { scale, .. } => Some(scale),
            Scalar::Integer { is_signed: true, .. } => Some(0),
            _ => None,
        };
        let addends = &mut self.addends;
        addends.clear();
        // The place of a null may hold anything.
        let present = rows.clone().map(|row| (!column.is_null(row)).then_some(row));
        self.scale = match &column.values {
            Values::Int32(scalar, it) => {
                addends.extend(it[rows].iter().map(|it| i128::from(*it)));
                scale_of(scalar)?
            }
            Values::Int64(scalar, it) => {
                addends.extend(it[rows].iter().map(|it| i128::from(*it)));
                scale_of(scalar)?
            }
            Values::Fixed(scalar, it) if (1..=16).contains(&it.value_length()) => {
                let read = |row| i128::from_be_bytes(sign_extended(it.value(row)));
                addends.extend(present.map(|row| row.map_or(0, read)));
                addends
                    .iter()
                    .all(|it| it.unsigned_abs() < MAX_ADDEND)
                    .then(|| scale_of(scalar))??
            }
            Values::Double(it) => {
                for row in present {
                    addends.push(row.map_or(Some(0), |row| scaled(it[row]))?.into());
                }
                DOUBLE_SCALE
            }
            _ => return None,
        };
        Some(())
    }

    /// Adds what it has prepared, from `first_row` on, to those of so many `groups` that `slots` name.
    pub fn add(&mut self, column: &Column<'_>, first_row: usize, slots: &[u32], groups: usize) {
        self.groups.resize(groups, Sum::default());
        // A double is written with at least one place, and no zero after that.
        let least = if matches!(column.values, Values::Double(_)) { 1 } else { self.scale };
        for (row, (slot, addend)) in (first_row..).zip(slots.iter().zip(&self.addends)) {
            if !column.is_null(row) {
                let sum = &mut self.groups[*slot as usize];
                *sum = Sum {
                    total: sum.total + addend,
                    count: sum.count + 1,
                    places: sum.places.max(least),
                };
                while sum.places < self.scale && !has_places(*addend as i64, sum.places) {
                    sum.places += 1;
                }
            }
        }
    }

    pub fn count(&self, slot: usize) -> u32 {
        self.groups[slot].count
    }

    pub fn write(&self, slot: usize, out: &mut Vec<u8>) {
        let Sum { total, places, .. } = self.groups[slot];
        let unscaled = total / 10_i128.pow((self.scale - places).into());
        spelling::decimal(itoa::Buffer::new().format(unscaled), places.into(), out);
    }
}

/// No two decimals of 15 digits are the same double, so one that gives `double` is how it prints.
#[inline(always)]
fn scaled(double: f64) -> Option<i64> {
    let unit = 10_f64.powi(DOUBLE_SCALE.into());
    let digits = (double * unit + 0.5_f64.copysign(double)) as i64;
    (double.abs() < MAX_DOUBLE && digits as f64 / unit == double).then_some(digits)
}

/// Whether a [`scaled`] double has no more than so many places. Each divisor is a constant, which
/// takes no division.
#[inline(always)]
fn has_places(scaled: i64, places: u8) -> bool {
    match places {
        1 => scaled % 100_000 == 0,
        2 => scaled % 10_000 == 0,
        3 => scaled % 1000 == 0,
        4 => scaled % 100 == 0,
        _ => scaled % 10 == 0,
    }
}
