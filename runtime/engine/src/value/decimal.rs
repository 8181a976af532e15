//! Exact decimal arithmetic. The decimal libraries round when they run out of digits, or allocate;
//! a sum of money should do neither. Only the far places of a float may be rounded.

use std::cmp::Ordering;

const MAX_SCALE: u32 = 400;
/// A number with up to this many places is never rounded. No currency or token has more.
const EXACT_SCALE: u32 = 18;
/// What a rounded sum keeps at least: more significant digits than a float has, and some places.
const ROUNDED_DIGITS: i64 = 20;
const ROUNDED_SCALE: i64 = 6;

/// `digits / 10^scale`, with up to 38 digits.
#[derive(Clone, Copy, Debug)]
pub struct Decimal {
    digits: i128,
    scale: u32,
}

fn shifted(digits: i128, places: u32) -> Option<i128> {
    if places == 0 || digits == 0 {
        Some(digits)
    } else {
        digits.checked_mul(10_i128.checked_pow(places)?)
    }
}

impl Decimal {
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
        if self.scale <= scale.max(EXACT_SCALE) {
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

    /// Compares by value, so that `1.0` equals `1`.
    pub fn compare(self, other: Self) -> Ordering {
        if self.scale > other.scale {
            return other.compare(self).reverse();
        }
        // A number that overflows on the way to the other's scale is the further from zero.
        shifted(self.digits, other.scale - self.scale)
            .map_or(self.digits.cmp(&0), |digits| digits.cmp(&other.digits))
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
