//! An exact percentile, over numbers that are kept in order as [`Members`].

use serde::{Deserialize, Serialize};

use super::Members;
use crate::expr::{self, Number, read_sorted_number};
use crate::state::{Result, StateError};
use crate::value::Rounding;

/// It remembers where the last result lay. The next is never far, so a running one is cheap.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Percentile {
    count: u64,
    /// A member, or at first nothing, which sorts before all.
    cursor: Vec<u8>,
    /// How many numbers are before the cursor.
    below: u64,
}

/// Interpolates at `fraction` of the way through `count` numbers. `at` gives the one of a rank.
pub fn interpolate(
    fraction: Number,
    count: u64,
    mut at: impl FnMut(u64) -> Result<Number>,
) -> Result<Option<Number>> {
    let Some(last) = count.checked_sub(1) else { return Ok(None) };
    let place = || -> expr::Result<_> {
        let position = Number::from(fraction.to_decimal()?).multiply(Number::Int(last as i64))?;
        let rank = position.round(0, Rounding::Down)?;
        Ok((rank.to_int()? as u64, position.subtract(rank)?))
    };
    let (rank, weight) = place().map_err(|_| StateError::damaged())?;
    let low = at(rank)?;
    if weight.sign().is_eq() || rank >= last {
        return Ok(Some(low));
    }
    let high = at(rank + 1)?;
    // The division drops the zeros at the end.
    let exact = || high.subtract(low)?.multiply(weight)?.add(low)?.divide(Number::Int(1));
    let (weight, [low, high]) = (weight.to_f64(), [low, high].map(Number::to_f64));
    Ok(Some(exact().unwrap_or(Number::Float(low * (1.0 - weight) + high * weight))))
}

impl Percentile {
    /// How many numbers it has had.
    pub fn len(&self) -> u64 {
        self.count
    }

    pub fn add(
        &mut self,
        aggregate: usize,
        member: &[u8],
        times: u64,
        members: &mut Members<'_>,
    ) -> Result {
        members.update(aggregate, member, |count| count + times)?;
        self.count += times;
        self.below += if member < &*self.cursor { times } else { 0 };
        Ok(())
    }

    pub fn result(
        &mut self,
        aggregate: usize,
        fraction: Number,
        members: &Members<'_>,
    ) -> Result<Option<Number>> {
        interpolate(fraction, self.count, |rank| {
            self.seek(aggregate, rank, members)?;
            read_sorted_number(&self.cursor).ok_or_else(StateError::damaged)
        })
    }

    /// Moves the cursor to the number of this `rank`, from 0.
    fn seek(&mut self, aggregate: usize, rank: u64, members: &Members<'_>) -> Result {
        let (from, descends) = (std::mem::take(&mut self.cursor), rank < self.below);
        for member in members.walk(aggregate, &from, descends) {
            let (member, count) = member?;
            if descends {
                self.below = self.below.saturating_sub(count);
            }
            if (self.below..self.below.saturating_add(count)).contains(&rank) {
                self.cursor = member.to_vec();
                return Ok(());
            } else if !descends {
                self.below = self.below.saturating_add(count);
            }
        }
        Err(StateError::damaged())
    }
}
