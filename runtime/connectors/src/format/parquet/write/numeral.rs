//! A number as it is written, with any number of digits.

use std::fmt::LowerExp;
use std::str::FromStr;

use arrow_buffer::i256;

#[derive(Clone, Copy)]
pub struct Numeral<'a> {
    text: &'a str,
    is_negative: bool,
    /// Its digits before the point and after it, from the first that is no zero to the last.
    digits: [&'a [u8]; 2],
    /// The power of ten of the last of those.
    power: i64,
    /// How many places after the point it is written with, zeros too.
    pub places: i64,
    pub has_exponent: bool,
}

impl<'a> Numeral<'a> {
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let text = str::from_utf8(text.trim_ascii()).ok()?;
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) = match unsigned.bytes().position(|byte| byte | 0x20 == b'e') {
            Some(at) => (&unsigned[..at], Some(unsigned[at + 1..].parse::<i32>().ok()?)),
            None => (unsigned, None),
        };
        let (mut whole, mut fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
        if !(is_digits(whole) && is_digits(fraction)) || whole.len() + fraction.len() == 0 {
            return None;
        }
        let shift = i64::from(exponent.unwrap_or(0));
        let places = (fraction.len() as i64 - shift).max(0);
        (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
        let mut power = shift - fraction.len() as i64;
        if whole.is_empty() {
            fraction = fraction.trim_start_matches('0');
        } else if fraction.is_empty() {
            let trimmed = whole.trim_end_matches('0');
            power += (whole.len() - trimmed.len()) as i64;
            whole = trimmed;
        }
        Some(Numeral {
            text,
            is_negative: text.starts_with('-'),
            digits: [whole.as_bytes(), fraction.as_bytes()],
            power: if whole.is_empty() && fraction.is_empty() { 0 } else { power },
            places,
            has_exponent: exponent.is_some(),
        })
    }

    fn count(&self) -> i64 {
        (self.digits[0].len() + self.digits[1].len()) as i64
    }

    fn digits(&self) -> impl Iterator<Item = u8> {
        self.digits[0].iter().chain(self.digits[1]).map(|digit| digit - b'0')
    }

    /// How many digits it has before the point.
    pub fn magnitude(&self) -> i64 {
        (self.count() + self.power).max(0)
    }

    /// The number times ten to the `scale`, if that is an integer of up to `precision` digits.
    pub fn unscaled(&self, precision: u8, scale: u8) -> Option<i256> {
        let zeros = u32::try_from(self.power + i64::from(scale)).ok()?;
        let len = self.count() + i64::from(zeros);
        let value = if self.count() == 0 {
            i256::ZERO
        } else if len > precision.into() {
            return None;
        } else if len <= 19 {
            let digits = self.digits().fold(0, |sum, digit| sum * 10 + u64::from(digit));
            i256::from_i128((digits * 10_u64.pow(zeros)).into())
        } else {
            let digits = self.digits().chain((0..zeros).map(|_| 0));
            let wide = |digit: u8| i256::from_i128(digit.into());
            digits.fold(i256::ZERO, |sum, digit| sum * wide(10) + wide(digit))
        };
        Some(if self.is_negative { -value } else { value })
    }

    pub fn to_integer(self) -> Option<i128> {
        self.unscaled(38, 0)?.to_i128()
    }

    /// The nearest float, unless it is beyond their range.
    pub fn to_float<F: FromStr + Into<f64> + Copy>(self) -> Option<F> {
        self.text.parse().ok().filter(|float: &F| (*float).into().is_finite())
    }

    /// Whether a double keeps all its digits.
    pub fn is_double(&self) -> bool {
        self.count() <= f64::DIGITS.into() && self.power.abs() < 290 || self.is_printed::<f64>(17)
    }

    pub fn is_float(&self) -> bool {
        self.count() <= f32::DIGITS.into() && self.power.abs() < 30 || self.is_printed::<f32>(9)
    }

    /// Whether the nearest float prints as this: at its shortest, or with as many digits.
    fn is_printed<F: FromStr + Into<f64> + Copy + LowerExp>(&self, most_digits: i64) -> bool {
        let is_same = |printed: String| {
            let same = |it: Numeral<'_>| it.power == self.power && it.digits().eq(self.digits());
            Numeral::parse(printed.as_bytes()).is_some_and(same)
        };
        let places = self.count().max(1) as usize - 1;
        self.count() <= most_digits
            && self
                .to_float::<F>()
                .is_some_and(|it| is_same(format!("{it:e}")) || is_same(format!("{it:.places$e}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Numeral<'_> {
        Numeral::parse(text.as_bytes()).expect(text)
    }

    #[test]
    fn every_spelling_of_a_decimal_gives_its_digits() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let digits = random.i128(..) / 10_i128.pow(random.u32(1..39));
            let (scale, sign) = (random.usize(..30), if digits < 0 { "-" } else { "" });
            let padded = format!("{:0>31}", digits.unsigned_abs());
            let (whole, fraction) = padded.split_at(padded.len() - scale);
            for text in [format!("{sign}{whole}.{fraction}00"), format!("{digits}e-{scale}")] {
                let unscaled = |scale| parse(&text).unscaled(38, scale as u8);
                assert_eq!(unscaled(scale), Some(i256::from_i128(digits)), "{text}");
                assert!(
                    scale == 0 || unscaled(scale - 1).is_some() == (digits % 10 == 0),
                    "{text}"
                );
            }
        }
    }

    #[test]
    fn a_double_is_told_from_a_number_that_it_would_round() {
        let mut random = fastrand::Rng::with_seed(1);
        for double in (0..5000).map(|_| f64::from_bits(random.u64(..))).filter(|it| it.is_finite())
        {
            assert!(parse(&format!("{double:e}")).is_double(), "{double:e}");
            assert!(parse(&format!("{double:.16e}")).is_double(), "{double:e}");
        }
        for text in ["9007199254740993", "0.12345678901234567891", "1e400", "1e-400"] {
            assert!(!parse(text).is_double(), "{text}");
        }
        for text in ["", "-", ".", "1e", "e1", "1.2.3", "0x1", "inf", "1e99999999999"] {
            assert!(Numeral::parse(text.as_bytes()).is_none(), "{text}");
        }
    }
}
