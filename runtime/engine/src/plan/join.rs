//! The settings of a join.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::time::{MAX_DURATION, millis, show_millis};

/// Which records of two inputs match, beside having one key, and what becomes of the others. With no
/// [`between`](Join::between_millis), [`as_of`](Join::as_of) or window, all records so far match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Join {
    /// For each input, whether a record with no match is a result.
    pub(crate) outer: [bool; 2],
    pub(crate) between: Option<[i64; 2]>,
    pub(crate) as_of: bool,
}

impl Join {
    const fn new(outer: [bool; 2]) -> Self {
        Join { outer, between: None, as_of: false }
    }

    /// Gives only matches.
    pub const fn inner() -> Self {
        Join::new([false, false])
    }

    /// Also gives the first input's records that have no match.
    pub const fn left() -> Self {
        Join::new([true, false])
    }

    /// Also gives the second input's records that have no match.
    pub const fn right() -> Self {
        Join::new([false, true])
    }

    /// Also gives the records of both inputs that have no match.
    pub const fn full() -> Self {
        Join::new([true, true])
    }

    /// Matches where the second's time less the first's is in this range, with both ends.
    pub fn between_millis(self, least: i64, most: i64) -> Self {
        let limit = millis(MAX_DURATION);
        Join { between: Some([least, most].map(|it| it.clamp(-limit, limit))), ..self }
    }

    /// Matches each record of the first input with its key's newest of the second at that time.
    pub fn as_of(self) -> Self {
        Join { as_of: true, ..self }
    }

    pub(crate) fn kind(self) -> &'static str {
        match self.outer {
            [false, false] => "inner",
            [true, false] => "left",
            [false, true] => "right",
            [true, true] => "full",
        }
    }
}

/// A checkpoint compares this text.
impl fmt::Display for Join {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind())?;
        if let Some([least, most]) = self.between.map(|both| both.map(show_millis)) {
            write!(f, ", between {least} and {most}")?;
        }
        f.write_str(if self.as_of { ", as of" } else { "" })
    }
}
