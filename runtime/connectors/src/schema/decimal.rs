//! Decimals as Java stores them: an integer in big-endian two's complement, and a scale.
//! They may have more digits than the engine's own.

use std::iter::repeat_n;

use super::json::{expected, numeral};
use super::misfit::{Fit, Misfit};

const MAX_DIGITS: usize = 300;
/// Enough for those digits and a sign.
const MAX_BYTES: usize = 125;

#[cold]
fn too_long() -> Misfit {
    Misfit::new(format_args!("a decimal has more than {MAX_DIGITS} digits"))
}

fn negate(number: &mut [u8]) {
    let mut carry = true;
    for byte in number.iter_mut().rev() {
        (*byte, carry) = (!*byte).overflowing_add(carry.into());
    }
}

/// Without the leading bytes that only repeat the sign.
fn shortest(mut number: &[u8]) -> &[u8] {
    while let [0, 0..0x80, ..] | [0xff, 0x80..=0xff, ..] = number {
        number = &number[1..];
    }
    number
}

/// Appends `unscaled / 10^scale` as a JSON number with `scale` places.
pub fn write(unscaled: &[u8], scale: i64, out: &mut Vec<u8>) -> Fit {
    let unscaled = shortest(unscaled);
    if unscaled.len() > MAX_BYTES || scale.unsigned_abs() > MAX_DIGITS as u64 {
        return Err(too_long());
    }
    let mut buffer = [0; MAX_BYTES];
    let mut rest = &mut buffer[..unscaled.len()];
    rest.copy_from_slice(unscaled);
    if rest.first().is_some_and(|first| *first >= 0x80) {
        negate(rest);
        out.push(b'-');
    }
    // The digits come last to first.
    let (start, places) = (out.len(), scale.max(0) as usize);
    if rest.iter().any(|byte| *byte != 0) {
        out.extend(repeat_n(b'0', (-scale).max(0) as usize));
    }
    loop {
        while let [0, ..] = rest {
            rest = &mut rest[1..];
        }
        if rest.is_empty() && out.len() - start > places {
            break;
        }
        let mut remainder = 0_u16;
        for byte in &mut *rest {
            let both = remainder << 8 | u16::from(*byte);
            (*byte, remainder) = ((both / 10) as u8, both % 10);
        }
        out.push(b'0' + remainder as u8);
    }
    if places > 0 {
        out.insert(start + places, b'.');
    }
    out[start..].reverse();
    Ok(())
}

/// A JSON number with its point taken out.
pub struct Unscaled {
    buffer: [u8; MAX_BYTES],
    /// Where its bytes begin.
    start: usize,
    pub digits: usize,
    pub scale: i64,
}

impl Unscaled {
    /// Reads a number that needs no more places than `scale`. Without one, it keeps those it has.
    pub fn read(json: &[u8], scale: Option<i64>) -> Fit<Self> {
        let text = numeral(json).ok_or_else(|| expected("a number", json))?;
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent: i32 = exponent.parse().map_err(|_| too_long())?;
        let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let own_scale = places as i64 - i64::from(exponent);
        let scale = scale.unwrap_or(own_scale.max(0));

        let significant = mantissa.trim_start_matches(['-', '0', '.']);
        let digits = significant.bytes().filter(u8::is_ascii_digit).map(|digit| digit - b'0');
        let count = match digits.clone().count() as i64 {
            0 => 0,
            own => (own + scale - own_scale).max(0) as usize,
        };
        if digits.clone().skip(count).any(|digit| digit != 0) {
            return Err(Misfit::new(format_args!("the number has more than {scale} places")));
        } else if count > MAX_DIGITS || scale > MAX_DIGITS as i64 {
            return Err(too_long());
        }

        let (mut buffer, mut start) = ([0; MAX_BYTES], MAX_BYTES - 1);
        for digit in digits.chain(std::iter::repeat(0)).take(count) {
            let mut carry = u16::from(digit);
            for byte in buffer[start..].iter_mut().rev() {
                let product = u16::from(*byte) * 10 + carry;
                (*byte, carry) = (product as u8, product >> 8);
            }
            // A zero in front takes the next carry, and the sign.
            if buffer[start] != 0 {
                start = start.saturating_sub(1);
            }
        }
        if text.starts_with('-') {
            negate(&mut buffer[start..]);
        }
        Ok(Unscaled { buffer, start, digits: count, scale })
    }

    pub fn bytes(&self) -> &[u8] {
        shortest(&self.buffer[self.start..])
    }

    /// Appends it in exactly `size` bytes.
    pub fn write_fixed(&self, size: usize, out: &mut Vec<u8>) -> Fit {
        let bytes = self.bytes();
        let padding = size.checked_sub(bytes.len());
        let padding =
            padding.ok_or_else(|| Misfit::new(format_args!("it is over {size} bytes")))?;
        out.extend(repeat_n(if bytes[0] >= 0x80 { 0xff } else { 0 }, padding));
        out.extend_from_slice(bytes);
        Ok(())
    }
}
