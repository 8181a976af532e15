//! Keys and operands for an engine that keeps the state and does the arithmetic itself.
//!
//! It has no check for misspelt names, no null result and no room for a currency in its state. So
//! a record that needs one of those fails.

use wasmill_abi::{Frame, ValueType};

use crate::operator::{OperandReader, Selection};
use crate::value::Style;
use crate::value::key::write_v1;
use crate::value::{Field, as_json, eight_bytes};

pub fn key(selection: &Selection, input: ValueType, record: Frame<'_>) -> Result<Vec<u8>, String> {
    for field in selection.fields() {
        check_is_present(field, input, record)?;
    }
    // Its savepoints have keys in this spelling, and only it can read them.
    let mut key = Vec::new();
    selection.write(input, record.value(), write_v1, &mut key)?;
    Ok(key)
}

/// What a built-in function takes from a record, as a value of the step's output type.
pub struct Operands {
    reader: OperandReader,
    counts: bool,
    /// That of all operands so far.
    style: Style,
}

impl Operands {
    pub fn new(field: Option<Field>, input: ValueType, counts: bool) -> Self {
        let reader = OperandReader { field, input, may_be_csv: false };
        Operands { reader, counts, style: Style::default() }
    }

    pub fn read(&mut self, record: Frame<'_>) -> Result<Vec<u8>, String> {
        let OperandReader { field, input, .. } = &self.reader;
        if let Some(field) = field {
            check_is_present(field, *input, record)?;
        }
        if self.counts {
            return Ok(self.reader.count(record)?.to_le_bytes().to_vec());
        }
        let fault = |why: &str| match field {
            Some(field) => format!("the field {field} {why}"),
            None => format!("the value {why}"),
        };
        let missing = || fault("is null or empty, which only `wasmill run` skips");
        let value = record.value().ok_or_else(missing)?;
        match input {
            ValueType::F64 if f64::from_le_bytes(eight_bytes(value)).is_nan() => {
                return Err(fault("is not a number"));
            }
            ValueType::I64 | ValueType::F64 => return Ok(value.to_vec()),
            _ => {}
        }
        let total = self.reader.number(record)?.ok_or_else(missing)?;
        if total.style.has_currency() {
            return Err(fault("has a currency, which only `wasmill run` reads"));
        }
        self.style = self.style.merge(total.style)?;
        let mut text = Vec::new();
        total.value.write(&mut text);
        Ok(text)
    }
}

fn check_is_present(field: &Field, input: ValueType, record: Frame<'_>) -> Result<(), String> {
    let json = as_json(input, record.value())?;
    field.lookup(json)?.map(drop).ok_or_else(|| field.why_absent(json))
}
