//! Reads what a built-in function takes from a record of text or JSON.

use wasmill_abi::{Frame, ValueType};

use super::total::Total;
use crate::value::{
    DECIMAL_MARKS, Decimal, Field, Unreadable, as_json, is_ambiguous, read_written, unquote,
};

pub struct OperandReader {
    pub field: Option<Field>,
    pub input: ValueType,
    /// Whether an empty string may be an empty cell of CSV, which is not counted.
    pub may_be_csv: bool,
}

impl OperandReader {
    /// 1, or 0 if the record's field is missing.
    #[inline]
    pub fn count(&self, record: Frame<'_>) -> Result<i64, String> {
        if self.field.is_none() {
            return Ok(1);
        }
        let is_empty_cell = |value| self.may_be_csv && value == b"\"\"";
        Ok(i64::from(self.select(record)?.is_some_and(|value| !is_empty_cell(value))))
    }

    /// The record's number, or `None` if that is missing.
    #[inline]
    pub fn number(&self, record: Frame<'_>) -> Result<Option<Total>, String> {
        let Some(value) = self.select(record)? else { return Ok(None) };
        let text = unquote(value)?;
        let text = text.trim_ascii();
        // A number of JSON's own has no style.
        let is_string =
            || value.starts_with(b"\"") || self.field.is_none() && self.input != ValueType::Json;
        let has_style = || {
            matches!(text, [.., b'.', _, _, _]) && is_ambiguous(text, b'.')
                || record.attrs().get(DECIMAL_MARKS).is_some()
        };
        match Decimal::parse(text) {
            Some(number) if !(is_string() && has_style()) => Ok(Some(number.into())),
            _ => self.as_people_write(&String::from_utf8_lossy(text), record),
        }
    }

    /// The value or its field, unless that is null or absent.
    #[inline]
    fn select<'a>(&self, record: Frame<'a>) -> Result<Option<&'a [u8]>, String> {
        let selected = match (&self.field, record.value()) {
            (Some(field), value @ Some(_)) => field.lookup(as_json(self.input, value)?)?,
            (_, value) => value.map(<[u8]>::trim_ascii),
        };
        Ok(selected.filter(|value| *value != b"null"))
    }

    /// Reads a number with a currency, brackets, a decimal comma or thousands marks.
    fn as_people_write(&self, text: &str, record: Frame<'_>) -> Result<Option<Total>, String> {
        if text.trim().is_empty() {
            return Ok(None);
        }
        let fault = |why: &str| match &self.field {
            Some(field) => format!("the field {field}, \"{text:.60}\", {why}"),
            None => format!("the value, \"{text:.60}\", {why}"),
        };
        match read_written(text, self.column_mark(record)) {
            Ok((value, style)) => Ok(Some(Total { value, style })),
            Err(why @ Unreadable::NoNumber) if self.field.is_none() => {
                Err(fault(&format!("{why}; name a `field` if it is an object")))
            }
            Err(why) => Err(fault(&why.to_string())),
        }
    }

    /// What the record's source says of the decimal mark in the field's column, as JSON.
    fn column_mark<'a>(&self, record: Frame<'a>) -> Option<&'a [u8]> {
        let marks = record.attrs().get(DECIMAL_MARKS)?;
        let Some(field) = &self.field else { return Field::new("").find(marks) };
        // A column with a near name is another one, if the row has the very name too.
        match field.find(record.value()?) {
            Some(_) => field.find(marks),
            None => field.lookup(marks).ok()?,
        }
    }
}
