//! The accumulator of a built-in function over text or JSON: a decimal, and how its operands were
//! written.

use std::cmp::Ordering;

use super::{Number, OVERFLOW};
use crate::value::{Decimal, members};

pub const DECIMAL_HELP: &str = "on a CSV source, set `decimal = \",\"` or `decimal = \".\"`, \
    with `numbers` if its columns differ";

/// What an operand says about the decimal mark of the others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    /// It has a decimal comma, so that `1.234` is likely to be 1234.
    Comma,
    /// It is a string like `1.234`, whose point was taken for a decimal mark with no proof.
    AssumedPoint,
}

/// A currency's name, and zeros.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Currency([u8; 8]);

impl Currency {
    fn new(name: &[u8]) -> Option<Self> {
        let mut bytes = [0; 8];
        bytes.get_mut(..name.len())?.copy_from_slice(name);
        Some(Currency(bytes))
    }

    fn name(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default().trim_end_matches('\0')
    }
}

/// What the operands of one result must agree on.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Style {
    currency: Option<Currency>,
    mark: Option<Mark>,
}

impl Style {
    pub fn new(currency: Option<&str>, mark: Option<Mark>) -> Self {
        Style { currency: currency.and_then(|name| Currency::new(name.as_bytes())), mark }
    }

    pub fn has_currency(&self) -> bool {
        self.currency.is_some()
    }

    /// The style of both, unless they contradict each other.
    #[inline]
    pub fn merge(self, later: Style) -> Result<Style, String> {
        if let (Some(a), Some(b)) = (self.currency, later.currency)
            && a != b
        {
            let (a, b) = (a.name(), b.name());
            return Err(format!(
                "the amount is in {b}, and earlier ones of its key are in {a}; convert them, or \
                 make the currency part of `key_by`"
            ));
        }
        match (self.mark, later.mark) {
            (Some(Mark::AssumedPoint), Some(Mark::Comma)) => Err(format!(
                "the number has a decimal comma, but the point in an earlier number like 1.234 was \
                 taken for a decimal mark; {DECIMAL_HELP}"
            )),
            (Some(Mark::Comma), Some(Mark::AssumedPoint)) => Err(format!(
                "the point in the number may be a thousands mark, since an earlier number has a \
                 decimal comma; {DECIMAL_HELP}"
            )),
            _ => Ok(Style {
                currency: self.currency.or(later.currency),
                mark: self.mark.or(later.mark),
            }),
        }
    }
}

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
