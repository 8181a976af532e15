//! The accumulator of a built-in function over text or JSON: a decimal, and how its operands were
//! written.

use std::cmp::Ordering;

use super::{Number, OVERFLOW};
use crate::value::{Currency, Decimal, Mark, Style, members};

/// As bytes it is a JSON number or, with a style, `{"value":1.50,"currency":"€","mark":","}`.
#[derive(Clone, Copy)]
pub struct Total {
    pub value: Decimal,
    pub style: Style,
}

impl Total {
    const STYLED: &[u8] = b"{\"value\":";

    /// The number in the bytes of a total that has a style.
    #[inline]
    pub fn styled_value(bytes: &[u8]) -> Option<&[u8]> {
        bytes.strip_prefix(Self::STYLED)?.split(|byte| *byte == b',').next()
    }

    fn read_styled(bytes: &[u8]) -> Option<Self> {
        let mut total = Total::from(Decimal::parse(Self::styled_value(bytes)?)?);
        for member in members(bytes) {
            match member {
                (b"\"currency\"", [b'"', name @ .., b'"']) => {
                    total.style.currency = Currency::new(name)
                }
                (b"\"mark\"", b"\",\"") => total.style.mark = Some(Mark::Comma),
                (b"\"mark\"", b"\"?\"") => total.style.mark = Some(Mark::AssumedPoint),
                _ => {}
            }
        }
        Some(total)
    }
}

impl From<Decimal> for Total {
    #[inline]
    fn from(value: Decimal) -> Self {
        Total { value, style: Style::default() }
    }
}

impl Number for Total {
    const MISSING: &[u8] = b"null";

    #[inline]
    fn read(bytes: &[u8]) -> Option<Self> {
        Decimal::parse(bytes).map(Total::from).or_else(|| Self::read_styled(bytes))
    }

    #[inline]
    fn write(self, out: &mut Vec<u8>) {
        if self.style == Style::default() {
            return self.value.write(out);
        }
        out.extend_from_slice(Self::STYLED);
        self.value.write(out);
        if let Some(currency) = self.style.currency {
            out.extend_from_slice(b",\"currency\":\"");
            out.extend_from_slice(currency.name().as_bytes());
            out.push(b'"');
        }
        out.extend_from_slice(match self.style.mark {
            Some(Mark::Comma) => b",\"mark\":\",\"}",
            Some(Mark::AssumedPoint) => b",\"mark\":\"?\"}",
            None => b"}",
        });
    }

    #[inline]
    fn add(self, other: Self) -> Result<Self, String> {
        let style = self.style.merge(other.style)?;
        Ok(Total { value: self.value.rounding_add(other.value).ok_or(OVERFLOW)?, style })
    }

    #[inline]
    fn pick(self, other: Self, wanted: Ordering) -> Result<Self, String> {
        let value =
            if other.value.compare(self.value) == wanted { other.value } else { self.value };
        Ok(Total { value, style: self.style.merge(other.style)? })
    }
}
