//! What is known of a column's values so far, and the type that holds all of them exactly.

use serde::{Deserialize, Serialize};
use wasmill_engine::value::unquote;

use super::cast::not_finite;
use super::numeral::Numeral;
use crate::format::parquet::types::Scalar;

/// The most digits that most readers take in a decimal, and that fit 64 bits.
const WIDE: u8 = 38;
const NARROW: u8 = 18;
/// A number with more places is taken for a measurement, and not for an amount.
const AMOUNT_PLACES: u8 = 9;
/// These also hold a stray result of binary arithmetic, such as 0.30000000000000004.
const ROOMY_PLACES: u8 = 18;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Seen {
    Booleans,
    Texts,
    Numbers(Numbers),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Numbers {
    /// The most digits before the point, and after it. Both stop at 255.
    magnitude: u8,
    places: u8,
    has_exponent: bool,
    /// Whether there is one that these types cannot hold.
    exceeds_signed: bool,
    exceeds_unsigned: bool,
    exceeds_double: bool,
}

impl Seen {
    /// Of the kind of `json`, with no value yet.
    pub fn like(json: &[u8]) -> Self {
        match json[0] {
            b't' | b'f' => Seen::Booleans,
            b'"' => Seen::Texts,
            _ => Seen::Numbers(Numbers::default()),
        }
    }

    /// With `json` too, unless that is of another kind.
    #[inline]
    pub fn with(self, json: &[u8]) -> Option<Self> {
        match (self, json[0]) {
            (Seen::Booleans, b't' | b'f') => Some(self),
            (Seen::Texts, b'"') => unquote(json).ok().map(|_| self),
            (Seen::Numbers(numbers), b'"') => not_finite(json).map(|_| numbers.with_not_finite()),
            (Seen::Numbers(numbers), _) => Some(numbers.with(Numeral::parse(json)?)),
            _ => None,
        }
    }

    /// With `is_roomy`, a decimal has digits to spare, so that later records are likely to fit.
    pub fn scalar(self, is_roomy: bool) -> Option<Scalar> {
        match self {
            Seen::Booleans => Some(Scalar::Boolean),
            Seen::Texts => Some(Scalar::Text),
            Seen::Numbers(numbers) => numbers.scalar(is_roomy),
        }
    }

    pub fn kind(self) -> &'static str {
        match self {
            Seen::Booleans => "booleans",
            Seen::Texts => "text",
            Seen::Numbers(_) => "numbers",
        }
    }
}

impl Numbers {
    #[inline]
    fn with(mut self, number: Numeral<'_>) -> Seen {
        let narrow = |digits: i64| u8::try_from(digits).unwrap_or(u8::MAX);
        self.magnitude = self.magnitude.max(narrow(number.magnitude()));
        self.places = self.places.max(narrow(number.places));
        self.has_exponent |= number.has_exponent;
        self.exceeds_double = self.exceeds_double || !number.is_double();
        if !(self.exceeds_signed && self.exceeds_unsigned) {
            let integer = number.to_integer().filter(|_| number.places == 0);
            self.exceeds_signed |= integer.is_none_or(|it| i64::try_from(it).is_err());
            self.exceeds_unsigned |= integer.is_none_or(|it| u64::try_from(it).is_err());
        }
        Seen::Numbers(self)
    }

    fn with_not_finite(self) -> Seen {
        Seen::Numbers(Numbers { magnitude: u8::MAX, has_exponent: true, ..self })
    }

    fn scalar(self, is_roomy: bool) -> Option<Scalar> {
        let Numbers { magnitude, places, .. } = self;
        let digits = magnitude.saturating_add(places);
        let is_measured = self.has_exponent || places > AMOUNT_PLACES || digits > WIDE;
        let decimal = |precision, scale| Scalar::Decimal { precision, scale };
        Some(match digits {
            _ if is_measured && !self.exceeds_double => Scalar::Double,
            _ if digits > WIDE => return None,
            _ if !self.exceeds_signed => Scalar::Integer { bits: 64, is_signed: true },
            _ if !self.exceeds_unsigned => Scalar::Integer { bits: 64, is_signed: false },
            _ if is_roomy => decimal(WIDE, places.max(ROOMY_PLACES.min(WIDE - magnitude))),
            ..=NARROW => decimal(NARROW, places),
            _ => decimal(WIDE, places),
        })
    }
}
