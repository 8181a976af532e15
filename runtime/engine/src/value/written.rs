//! Reads a number with a currency, brackets, a decimal comma or thousands marks, and keeps the
//! numbers of one result from contradicting each other in those.

use serde::{Deserialize, Serialize};

use super::{Amount, Decimal, plain_number};

const DECIMAL_HELP: &str = "on a CSV source, set `decimal = \",\"` or `decimal = \".\"`, \
    with `numbers` if its columns differ";

/// What an operand says about the decimal mark of the others.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mark {
    /// It has a decimal comma, so that `1.234` is likely to be 1234.
    Comma,
    /// It is a string like `1.234`, whose point was taken for a decimal mark with no proof.
    AssumedPoint,
}

/// A currency's name, and zeros.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Currency([u8; 8]);

impl Currency {
    pub fn new(name: &[u8]) -> Option<Self> {
        let mut bytes = [0; 8];
        bytes.get_mut(..name.len())?.copy_from_slice(name);
        Some(Currency(bytes))
    }

    pub fn name(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default().trim_end_matches('\0')
    }
}

/// What the operands of one result must agree on.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Style {
    pub currency: Option<Currency>,
    pub mark: Option<Mark>,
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

/// Why a text gave no number. It shows as the rest of a sentence that begins with the text.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("is not a number of up to 38 digits")]
    NoNumber,
    #[error("may have a decimal mark or a thousands mark; {DECIMAL_HELP}")]
    Ambiguous,
    #[error(
        "has another decimal mark than an earlier number of its column was read with; {DECIMAL_HELP}"
    )]
    OtherMark,
}

/// `column_mark` is what the source's [marks](super::DECIMAL_MARKS) say of its column, as JSON.
pub fn read_written(
    text: &str,
    column_mark: Option<&[u8]>,
) -> Result<(Decimal, Style), Unreadable> {
    let amount = Amount::split(text).ok_or(Unreadable::NoNumber)?;
    let (plain, mark) = match ['.', ','].map(|decimal| plain_number(text, decimal)) {
        [Some(by_point), Some(by_comma)] if by_point != by_comma => match column_mark {
            Some(b"\",\"") => (by_comma, Some(Mark::Comma)),
            Some(b"\".\"") => (by_point, None),
            _ if amount.implies_decimal_point() => (by_point, None),
            None if amount.currency.is_none() && amount.digits.contains('.') => {
                (by_point, Some(Mark::AssumedPoint))
            }
            _ => return Err(Unreadable::Ambiguous),
        },
        _ if column_mark == Some(b"\"?\"") => return Err(Unreadable::OtherMark),
        [Some(by_point), _] => (by_point, None),
        [None, Some(by_comma)] => (by_comma, Some(Mark::Comma)),
        // As in `$.50`.
        [None, None] => ([if amount.is_negative { "-" } else { "" }, amount.digits].concat(), None),
    };
    let number = Decimal::parse(plain.as_bytes()).ok_or(Unreadable::NoNumber)?;
    Ok((number, Style::new(amount.currency, mark)))
}
