//! Exact decimal arithmetic. The decimal libraries round when they run out of digits, or allocate;
//! a sum of money should do neither. Only the far places of a float may be rounded.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

const MAX_SCALE: u32 = 400;
/// What a rounded sum keeps at least: more significant digits than a float has, and some places.
const ROUNDED_DIGITS: i64 = 20;
const ROUNDED_SCALE: i64 = 6;

/// `digits / 10^scale`, with up to 38 digits.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(into = "(i128, u32)", try_from = "(i128, u32)")]
// Aligned as an `i128` is, it would make every value of an expression half as large again.
#[repr(Rust, packed(8))]
pub struct Decimal {
    digits: i128,
    scale: u32,
}

/// Which way a number goes when it loses places.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    /// Toward the lesser.
    Down,
    /// Toward the greater.
    Up,
    /// Its last digits are cut off.
    TowardZero,
    /// A half goes away from zero.
    Nearest,
}

impl From<i64> for Decimal {
    #[inline]
    fn from(int: i64) -> Self {
        Decimal { digits: int.into(), scale: 0 }
    }
}

impl From<Decimal> for (i128, u32) {
    fn from(Decimal { digits, scale }: Decimal) -> Self {
        (digits, scale)
    }
}

impl TryFrom<(i128, u32)> for Decimal {
    type Error = &'static str;

    fn try_from((digits, scale): (i128, u32)) -> Result<Self, Self::Error> {
        let fits = digits != i128::MIN && scale <= MAX_SCALE;
        fits.then_some(Decimal { digits, scale }).ok_or("a decimal is out of range")
    }
}

fn shifted(digits: i128, places: u32) -> Option<i128> {
    if places == 0 || digits == 0 {
        Some(digits)
    } else {
        digits.checked_mul(10_i128.checked_pow(places)?)
    }
}

impl Decimal {
    /// A number with up to this many places is never rounded. No currency or token has more.
    pub const EXACT_SCALE: u32 = 18;

    /// Reads `-12.50`, `+.5` or `1e-3`. `None` if it is no number or has too many digits.
    #[inline]
    pub fn parse(text: &[u8]) -> Option<Self> {
        let (negative, text) = match text.trim_ascii() {
            [b'-', rest @ ..] => (true, rest),
            [b'+', rest @ ..] | rest => (false, rest),
        };
        let (mut digits, mut count, mut point, mut exponent) = (0_i128, 0_i64, None, 0);
        for (at, &byte) in text.iter().enumerate() {
            match byte {
                b'0'..=b'9' => {
                    let digit = byte - b'0';
                    digits = match count {
                        // Checked 128-bit multiplication is slow, and most numbers are short.
                        ..18 => i128::from(digits as u64 * 10 + u64::from(digit)),
                        _ => digits.checked_mul(10)?.checked_add(digit.into())?,
                    };
                    count += 1;
                }
                b'.' if point.is_none() => point = Some(count),
                b'e' | b'E' => {
                    exponent = str::from_utf8(&text[at + 1..]).ok()?.parse::<i32>().ok()?;
                    break;
                }
                _ => return None,
            }
        }
        let digits = (count > 0).then_some(if negative { -digits } else { digits })?;
        let scale = point.map_or(0, |point| count - point) - i64::from(exponent);
        match u32::try_from(scale) {
            Ok(scale) => (scale <= MAX_SCALE).then_some(Decimal { digits, scale }),
            Err(_) => {
                Some(Decimal { digits: shifted(digits, (-scale).try_into().ok()?)?, scale: 0 })
            }
        }
    }

    /// The exact sum, with as many decimal places as the longer of the two, if it fits.
    #[inline]
    pub fn checked_add(self, other: Self) -> Option<Self> {
        let scale = self.scale.max(other.scale);
        let aligned = |number: Self| shifted(number.digits, scale - number.scale);
        let digits = aligned(self)?.checked_add(aligned(other)?).filter(|sum| *sum != i128::MIN)?;
        Some(Decimal { digits, scale })
    }

    /// The exact sum if it fits. If not, a float's residue such as `5.551115123125783e-17` is rounded
    /// to the sum's 20th digit.
    #[inline]
    pub fn rounding_add(self, other: Self) -> Option<Self> {
        self.checked_add(other).or_else(|| {
            let whole = self.whole_digits().max(other.whole_digits());
            let scale = (ROUNDED_DIGITS - whole).max(ROUNDED_SCALE) as u32;
            self.rounded(scale).checked_add(other.rounded(scale))
        })
    }

    /// How many digits are before the point, which is negative if zeros follow it.
    fn whole_digits(self) -> i64 {
        match self.digits.unsigned_abs().checked_ilog10() {
            Some(log) => i64::from(log) + 1 - i64::from(self.scale),
            None => -i64::from(MAX_SCALE),
        }
    }

    /// To at most `scale` places with no zeros at the end, unless it has so few that it stays exact.
    #[cold]
    fn rounded(self, mut scale: u32) -> Self {
        if self.scale <= scale.max(Self::EXACT_SCALE) {
            return self;
        }
        let mut digits = shifted(1, self.scale - scale)
            .map_or(0, |unit| self.digits / unit + self.digits % unit / (unit / 2));
        while scale > 0 && digits % 10 == 0 {
            digits /= 10;
            scale -= 1;
        }
        Decimal { digits, scale }
    }

    /// The exact product, if it fits.
    pub fn checked_mul(self, other: Self) -> Option<Self> {
        (self.digits.checked_mul(other.digits)?, self.scale + other.scale).try_into().ok()
    }

    /// The quotient with no zeros at its end, if it ends within [`Self::EXACT_SCALE`] more places.
    pub fn exact_div(self, other: Self) -> Option<Self> {
        let room = i128::MAX.ilog10() - self.digits.unsigned_abs().checked_ilog10().unwrap_or(0);
        let places = room.saturating_sub(1).min(Self::EXACT_SCALE);
        let dividend = shifted(self.digits, places)?;
        let mut digits =
            (dividend.checked_rem(other.digits)? == 0).then(|| dividend / other.digits)?;
        let mut scale = i64::from(self.scale + places) - i64::from(other.scale);
        for (step, unit) in [(8, 100_000_000), (1, 10)] {
            while scale >= step && digits % unit == 0 {
                (digits, scale) = (digits / unit, scale - step);
            }
        }
        (shifted(digits, (-scale).max(0) as u32)?, scale.max(0) as u32).try_into().ok()
    }

    /// The whole quotient, and what is left.
    pub fn div_rem(self, other: Self) -> Option<(Self, Self)> {
        let scale = self.scale.max(other.scale);
        let [a, b] = [self, other].map(|number| shifted(number.digits, scale - number.scale));
        let whole = Decimal { digits: a?.checked_div(b?)?, scale: 0 };
        Some((whole, Decimal { digits: a? % b?, scale }))
    }

    /// The same with the other sign.
    pub fn negate(self) -> Self {
        Decimal { digits: -self.digits, ..self }
    }

    /// To at most so many `places`. A negative number of them rounds to tens, hundreds and so on.
    pub fn round(self, places: i64, rounding: Rounding) -> Option<Self> {
        let places = places.clamp(-i64::from(MAX_SCALE), MAX_SCALE.into());
        let Ok(dropped @ 1..) = u32::try_from(i64::from(self.scale) - places) else {
            return Some(self);
        };
        let unit = shifted(1, dropped);
        let (kept, rest) = unit.map_or((0, self.digits), |it| (self.digits / it, self.digits % it));
        let goes_away_from_zero = match rounding {
            Rounding::Down => rest < 0,
            Rounding::Up => rest > 0,
            Rounding::TowardZero => false,
            Rounding::Nearest => unit.is_some_and(|unit| rest.abs() >= unit / 2),
        };
        let digits = kept + if goes_away_from_zero { rest.signum() } else { 0 };
        Some(Decimal {
            digits: shifted(digits, (-places).max(0) as u32)?,
            scale: places.max(0) as u32,
        })
    }

    /// With exactly `scale` places, if it then has no more than `precision` digits.
    pub fn fit(self, precision: u32, scale: u32) -> Option<Self> {
        let rounded = self.round(scale.into(), Rounding::Nearest)?;
        let digits = shifted(rounded.digits, scale - rounded.scale)?;
        (digits.abs() < shifted(1, precision)?).then_some(Decimal { digits, scale })
    }

    /// Its digits, without the point.
    pub fn digits(self) -> i128 {
        self.digits
    }

    /// How many of them are after the point.
    pub fn scale(self) -> u32 {
        self.scale
    }

    /// The integer, if it has no places and fits.
    #[inline]
    pub fn to_int(self) -> Option<i64> {
        self.digits.try_into().ok().filter(|_| self.scale == 0)
    }

    /// The nearest float.
    pub fn to_f64(self) -> f64 {
        match (self.digits(), self.scale) {
            // Both are then exact as floats, and so their quotient is the nearest.
            (digits, scale @ ..=22) if digits.abs() < 1 << 53 => {
                digits as f64 / 10_i128.pow(scale) as f64
            }
            (digits, scale) => format!("{digits}e-{scale}").parse().unwrap_or_default(),
        }
    }

    /// Compares by value, so that `1.0` equals `1`.
    pub fn compare(self, other: Self) -> Ordering {
        if self.scale > other.scale {
            return other.compare(self).reverse();
        }
        // A number that overflows on the way to the other's scale is the further from zero.
        shifted(self.digits, other.scale - self.scale)
            .map_or(self.digits().cmp(&0), |digits| digits.cmp(&other.digits()))
    }

    /// The number times `10^power`, rounded down, if it fits.
    pub fn floor_scaled(self, power: i32) -> Option<i64> {
        let places = i64::from(power) - i64::from(self.scale);
        let whole = match u32::try_from(places) {
            Ok(places) => shifted(self.digits, places)?,
            Err(_) => self.digits.div_euclid(shifted(1, -places as u32).unwrap_or(i128::MAX)),
        };
        whole.try_into().ok()
    }

    /// Appends the number as JSON.
    pub fn write(self, out: &mut Vec<u8>) {
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(self.digits.unsigned_abs()).as_bytes();
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(self.scale as usize));
        if self.digits < 0 {
            out.push(b'-');
        }
        out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
        if self.scale > 0 {
            out.push(b'.');
            out.resize(out.len() + self.scale as usize - fraction.len(), b'0');
            out.extend_from_slice(fraction);
        }
    }
}
