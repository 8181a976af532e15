//! Arithmetic. It is exact wherever 38 digits can hold the result.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::Result;
use crate::value::{Decimal, Rounding};

const OVERFLOW: &str = "the number overflows";
const BY_ZERO: &str = "division by zero";

/// Checkpoints hold these, so the order of the variants is fixed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Number {
    Int(i64),
    Decimal(Decimal),
    /// Always finite.
    Float(f64),
}

use Number::{Float, Int};

impl From<Decimal> for Number {
    fn from(decimal: Decimal) -> Self {
        decimal.to_int().map_or(Number::Decimal(decimal), Int)
    }
}

impl Number {
    /// Reads `7`, `-12.50` or `1e300`.
    #[inline]
    pub fn parse(text: &[u8]) -> Option<Self> {
        Number::parse_digits(text).map(Int).or_else(|| Number::parse_other(text))
    }

    /// Reads up to 18 digits and nothing else.
    #[inline]
    pub fn parse_digits(text: &[u8]) -> Option<i64> {
        let add =
            |int: i64, byte: &u8| byte.is_ascii_digit().then(|| int * 10 + i64::from(byte & 15));
        (1..=18).contains(&text.len()).then(|| text.iter().try_fold(0, add))?
    }

    #[inline(never)]
    fn parse_other(text: &[u8]) -> Option<Self> {
        Decimal::parse(text).map(Number::from).or_else(|| {
            let float: f64 = str::from_utf8(text).ok()?.parse().ok()?;
            float.is_finite().then_some(Float(float))
        })
    }

    pub fn float(float: f64) -> Result<Self> {
        match float {
            _ if float.is_nan() => Err("the result is not a number".into()),
            _ if float.is_infinite() => Err(OVERFLOW.into()),
            _ => Ok(Float(float)),
        }
    }

    pub fn to_f64(self) -> f64 {
        match self {
            Int(int) => int as f64,
            Number::Decimal(decimal) => decimal.to_f64(),
            Float(float) => float,
        }
    }

    /// A float counts as the shortest decimal that stands for it.
    #[inline]
    pub fn to_decimal(self) -> Result<Decimal> {
        match self {
            Int(int) => Ok(int.into()),
            Number::Decimal(decimal) => Ok(decimal),
            Float(float) => Ok(Decimal::parse(format!("{float:e}").as_bytes()).ok_or(OVERFLOW)?),
        }
    }

    /// The nearest integer.
    #[inline]
    pub fn to_int(self) -> Result<i64> {
        match self.round(0, Rounding::Nearest)? {
            Int(int) => Ok(int),
            _ => Err(OVERFLOW.into()),
        }
    }

    #[inline]
    pub fn round(self, places: i64, rounding: Rounding) -> Result<Self> {
        match self {
            Int(_) if places >= 0 => Ok(self),
            // It has no fraction, and may be beyond a decimal.
            Float(float) if places >= 0 && float.abs() >= 1e37 => Ok(self),
            _ => Ok(self.to_decimal()?.round(places, rounding).ok_or(OVERFLOW)?.into()),
        }
    }

    /// Uses the first of three ways that suits both numbers and does not overflow.
    #[inline(always)]
    fn combine(
        self,
        other: Self,
        ints: impl Fn(i64, i64) -> Option<i64>,
        decimals: impl Fn(Decimal, Decimal) -> Option<Number>,
        floats: impl Fn(f64, f64) -> f64,
    ) -> Result<Self> {
        match (self, other) {
            (Int(a), Int(b)) if let Some(int) = ints(a, b) => Ok(Int(int)),
            (Float(_), _) | (_, Float(_)) => Number::float(floats(self.to_f64(), other.to_f64())),
            _ => Ok(decimals(self.to_decimal()?, other.to_decimal()?).ok_or(OVERFLOW)?),
        }
    }

    #[inline]
    pub fn add(self, other: Self) -> Result<Self> {
        self.combine(other, i64::checked_add, |a, b| Some(a.rounding_add(b)?.into()), |a, b| a + b)
    }

    #[inline]
    pub fn subtract(self, other: Self) -> Result<Self> {
        self.add(other.negate())
    }

    #[inline]
    pub fn negate(self) -> Self {
        match self {
            Int(int) => int.checked_neg().map_or_else(|| Decimal::from(int).negate().into(), Int),
            Number::Decimal(decimal) => decimal.negate().into(),
            Float(float) => Float(0.0 - float),
        }
    }

    pub fn multiply(self, other: Self) -> Result<Self> {
        let decimals = |a: Decimal, b: Decimal| match a.checked_mul(b) {
            Some(product) => Some(product.into()),
            // So many places come from floats that an earlier step wrote out.
            None if a.scale() + b.scale() > Decimal::EXACT_SCALE => {
                Number::float(a.to_f64() * b.to_f64()).ok()
            }
            None => None,
        };
        self.combine(other, i64::checked_mul, decimals, |a, b| a * b)
    }

    pub fn divide(self, other: Self) -> Result<Self> {
        let ints = |a: i64, b| a.checked_div(b).filter(|_| a % b == 0);
        let decimals = |a: Decimal, b: Decimal| {
            a.exact_div(b).map(Number::from).or_else(|| Number::float(a.to_f64() / b.to_f64()).ok())
        };
        self.combine(other.divisor()?, ints, decimals, |a, b| a / b)
    }

    /// The quotient without its fraction.
    pub fn divide_whole(self, other: Self) -> Result<Self> {
        let decimals = |a: Decimal, b| Some(a.div_rem(b)?.0.into());
        self.combine(other.divisor()?, i64::checked_div, decimals, |a, b| (a / b).trunc())
    }

    pub fn remainder(self, other: Self) -> Result<Self> {
        let decimals = |a: Decimal, b| Some(a.div_rem(b)?.1.into());
        self.combine(other.divisor()?, i64::checked_rem, decimals, |a, b| a % b)
    }

    fn divisor(self) -> Result<Self> {
        if self.sign().is_eq() { Err(BY_ZERO.into()) } else { Ok(self) }
    }

    pub fn sign(self) -> Ordering {
        self.compare(Int(0))
    }

    #[inline]
    pub fn compare(self, other: Self) -> Ordering {
        match (self, other) {
            (Int(a), Int(b)) => a.cmp(&b),
            (Number::Decimal(a), Number::Decimal(b)) => a.compare(b),
            (Number::Decimal(a), Int(b)) => a.compare(b.into()),
            (Int(a), Number::Decimal(b)) => Decimal::from(a).compare(b),
            _ => self.to_f64().partial_cmp(&other.to_f64()).unwrap_or(Ordering::Equal),
        }
    }

    /// Appends the number as JSON.
    #[inline]
    pub fn write(self, out: &mut Vec<u8>) {
        match self {
            Int(int) => wasmill_abi::append(out, itoa::Buffer::new().format(int).as_bytes()),
            Number::Decimal(decimal) => decimal.write(out),
            Float(float) => serde_json::to_writer(out, &float).expect("a vector takes all bytes"),
        }
    }
}
