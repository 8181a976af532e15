//! Comparisons between values, and the one order that sorts values of any kinds.

use std::cmp::Ordering;

use super::{Expr, Number, Result, Row, Value};

/// The first byte of a value in a sort key.
mod class {
    pub const NULL_FIRST: u8 = 0;
    pub const BOOL: u8 = 1;
    pub const NEGATIVE: u8 = 2;
    pub const ZERO: u8 = 3;
    pub const POSITIVE: u8 = 4;
    pub const TEXT: u8 = 5;
    pub const JSON: u8 = 6;
    pub const NULL_LAST: u8 = 255;
}

impl<'a> Row<'a> {
    /// SQL's `=`.
    #[inline]
    pub fn equals(&self, a: &Value<'_>, b: &Value<'_>) -> Result<Option<bool>> {
        match (a, b) {
            (Value::Text(a), Value::Text(b)) => Ok(Some(a == b)),
            _ => Ok(self.compare(a, b)?.map(Ordering::is_eq)),
        }
    }

    /// `None` if either is missing.
    #[inline]
    pub fn compare(&self, a: &Value<'_>, b: &Value<'_>) -> Result<Option<Ordering>> {
        match (a, b) {
            (Value::Number(a), Value::Number(b)) => Ok(Some(a.compare(*b))),
            _ => self.compare_mixed(a, b),
        }
    }

    fn compare_mixed(&self, a: &Value<'_>, b: &Value<'_>) -> Result<Option<Ordering>> {
        use Value::{Bool, Json, Null, Text, Time};
        Ok(match (a, b) {
            (Null, _) | (_, Null) => None,
            (Text(a), Text(b)) => match self.spelled_number(b)? {
                Some((b, _)) if let Some((a, _)) = self.spelled_number(a)? => Some(a.compare(b)),
                _ => Some(a.cmp(b)),
            },
            (Json(_), Json(_)) => {
                let mut keys = [Vec::new(), Vec::new()];
                a.write_key(&mut keys[0])?;
                b.write_key(&mut keys[1])?;
                Some(keys[0].cmp(&keys[1]))
            }
            (Json(_), _) | (_, Json(_)) => {
                return Err(format!("{a} cannot be compared with {b}").into());
            }
            (Time(_), _) | (_, Time(_)) => self.time(a)?.zip(self.time(b)?).map(|(a, b)| a.cmp(&b)),
            (Bool(_), _) | (_, Bool(_)) => {
                self.truth(a)?.zip(self.truth(b)?).map(|(a, b)| a.cmp(&b))
            }
            _ => self.number(a)?.zip(self.number(b)?).map(|(a, b)| a.compare(b)),
        })
    }

    /// `value` as it is sorted: a numeric text is its number.
    #[inline]
    pub fn sortable<'v>(&self, value: Value<'v>) -> Result<Value<'v>> {
        match &value {
            Value::Text(text) if let Some((number, _)) = self.spelled_number(text)? => {
                Ok(Value::Number(number))
            }
            _ => Ok(value),
        }
    }
}

impl Value<'_> {
    /// The order of [`SortKey`], for two [sortable](Row::sortable) values.
    #[inline]
    pub fn sorts(&self, other: &Value<'_>) -> Ordering {
        match (self, other) {
            (Value::Number(a), Value::Number(b)) => a.compare(*b),
            (Value::Text(a), Value::Text(b)) => a.cmp(b),
            _ => {
                let mut keys = [Vec::new(), Vec::new()];
                self.write_sorted(&mut keys[0]);
                other.write_sorted(&mut keys[1]);
                keys[0].cmp(&keys[1])
            }
        }
    }

    /// Appends bytes that sort as the value does, and that are the start of no other value's.
    pub fn write_sorted(&self, out: &mut Vec<u8>) {
        let mut text = |class, text: &[u8]| {
            out.push(class);
            // UTF-8 has no 255.
            out.extend(text.iter().map(|byte| byte.saturating_add(1)).chain([0]));
        };
        match self {
            Value::Null => out.push(class::NULL_LAST),
            Value::Bool(truth) => out.extend([class::BOOL, u8::from(*truth)]),
            Value::Number(number) => write_sorted_number(*number, out),
            Value::Time(time) => write_sorted_number(Number::Int(*time), out),
            Value::Text(string) => text(class::TEXT, string.as_bytes()),
            Value::Json(json) => text(class::JSON, json),
        }
    }
}

/// Its sign, the place of its point, and its digits with no zeros at the end.
fn write_sorted_number(number: Number, out: &mut Vec<u8>) {
    let (digits, exponent) = match number {
        Number::Int(int) => (int.into(), 0),
        Number::Decimal(decimal) => (decimal.digits(), -(decimal.scale() as i32)),
        Number::Float(float) => {
            let text = format!("{float:e}");
            let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
            let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32);
            let digits = mantissa.replace('.', "").parse().unwrap_or_default();
            (digits, exponent.parse().unwrap_or(0) - places)
        }
    };
    if digits == 0 {
        return out.push(class::ZERO);
    }
    out.push(if digits < 0 { class::NEGATIVE } else { class::POSITIVE });
    let (start, mut buffer) = (out.len(), itoa::Buffer::new());
    let text = buffer.format(i128::unsigned_abs(digits));
    out.extend(((exponent + text.len() as i32) as i16 ^ i16::MIN).to_be_bytes());
    out.extend(text.trim_end_matches('0').bytes().chain([0]));
    if digits < 0 {
        invert(&mut out[start..]);
    }
}

/// The number that [`Value::write_sorted`] was given.
pub fn read_sorted_number(sorted: &[u8]) -> Option<Number> {
    let (class, mut rest) = sorted.split_first().map(|(class, rest)| (*class, rest.to_vec()))?;
    match class {
        class::ZERO => return Some(Number::Int(0)),
        class::NEGATIVE => invert(&mut rest),
        _ => {}
    }
    let (point, digits) = rest.split_first_chunk()?;
    let digits = str::from_utf8(digits.strip_suffix(&[0])?).ok()?;
    let exponent = i32::from(i16::from_be_bytes(*point) ^ i16::MIN) - digits.len() as i32;
    let sign = if class == class::NEGATIVE { "-" } else { "" };
    Number::parse(format!("{sign}{digits}e{exponent}").as_bytes())
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

/// One item of an `order_by`.
#[derive(Clone)]
pub struct SortKey {
    pub expr: Expr,
    pub descends: bool,
    pub nulls_first: bool,
}

impl SortKey {
    pub fn write<'a>(&'a self, row: &Row<'a>, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        match row.sortable(self.expr.eval(row)?)? {
            Value::Null if self.nulls_first => out.push(class::NULL_FIRST),
            Value::Null => out.push(class::NULL_LAST),
            value => {
                value.write_sorted(out);
                if self.descends {
                    invert(&mut out[start..]);
                }
            }
        }
        Ok(())
    }
}
