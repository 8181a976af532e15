//! `filter`, `select` and keys from expressions.

use wasmill_abi::{Frame, Frames, Parts, append, attr};
use wasmill_sandbox::Fault;

use super::changes::Change;
use super::{Context, Operator};
use crate::Result;
use crate::element::StreamElement;
use crate::expr::{self, CALL_RESULT, Item, Row, Value};
use crate::graph::{Calculation, KeyUse, Program};
use crate::value::key::write_canonical;
use crate::value::{DECIMAL_MARKS, inherit_marks};

/// The host's own attribute, with no body, on a record whose key is JSON and not mere text. It lasts
/// until the step that shows the key in its result.
pub const KEY_IS_JSON: u8 = 133;

pub struct Calculator {
    program: Program<Calculation>,
    /// The new value or key.
    bytes: Vec<u8>,
    attrs: Vec<u8>,
}

/// Puts in `attrs` those of `record` that are not `dropped`, and no results of calls.
#[inline]
pub fn keep_attrs(record: Frame<'_>, dropped: &[u8], attrs: &mut Vec<u8>) {
    attrs.clear();
    for (tag, body) in record.attrs() {
        if tag != CALL_RESULT && !dropped.contains(&tag) {
            attr::write(attrs, tag, body);
        }
    }
}

impl Calculator {
    pub fn new(program: Program<Calculation>) -> Self {
        Calculator { program, bytes: Vec::new(), attrs: Vec::new() }
    }

    #[inline]
    fn calculate(&mut self, record: Frame<'_>, cx: &mut Context) -> expr::Result<()> {
        let Calculator { program: Program { reader, code }, bytes, attrs } = self;
        let mut parts = Parts::from(record);
        let row = reader.read(parts, cx.time.now)?;
        bytes.clear();
        match code {
            Calculation::Filter(condition)
                if !(condition.holds(&row)? || Change::removes(record)) =>
            {
                return Ok(());
            }
            Calculation::Filter(_) if record.attrs().get(CALL_RESULT).is_none() => {
                append(cx.main(), record.bytes());
                return Ok(());
            }
            Calculation::Filter(_) => keep_attrs(record, &[], attrs),
            Calculation::Select(projection) => {
                projection.write(&row, bytes)?;
                keep_attrs(record, &[DECIMAL_MARKS], attrs);
                if let Some((marks, old)) = record.attrs().get(DECIMAL_MARKS).zip(parts.value)
                    && let Some(marks) = inherit_marks(marks, old, bytes)
                {
                    attr::write(attrs, DECIMAL_MARKS, &marks);
                }
                parts.value = Some(bytes);
            }
            Calculation::Key { items, .. } if items.is_empty() => {
                keep_attrs(record, &[], attrs);
                parts.key.get_or_insert_default();
            }
            Calculation::Key { items, is_array, purpose } => {
                keep_attrs(record, &[attr::PREVIOUS_KEY], attrs);
                if *is_array {
                    write_parts(items, *purpose, &row, bytes)?;
                } else {
                    let value = items[0].expr.eval(&row)?;
                    value.write_key(bytes)?;
                    if *purpose == KeyUse::Show && !matches!(value, Value::Text(_)) {
                        attr::write(attrs, KEY_IS_JSON, &[]);
                    }
                }
                if let Some(previous) =
                    parts.key.replace(bytes).filter(|_| *purpose == KeyUse::Group)
                {
                    attr::write(attrs, attr::PREVIOUS_KEY, previous);
                }
            }
        }
        Parts { attrs, ..parts }.write(cx.main());
        Ok(())
    }
}

fn write_parts<'a>(
    items: &'a [Item],
    purpose: KeyUse,
    row: &Row<'a>,
    key: &mut Vec<u8>,
) -> expr::Result<()> {
    for (index, item) in items.iter().enumerate() {
        key.push(if index == 0 { b'[' } else { b',' });
        match (purpose, item.expr.eval(row)?) {
            (KeyUse::Match, Value::Null) => {
                key.clear();
                return Ok(());
            }
            // A key of one part has no quotes either, and so a cell of CSV matches a number.
            (KeyUse::Match, Value::Text(text)) if is_own_spelling(text.as_bytes()) => {
                append(key, text.as_bytes())
            }
            (_, value) => value.write_key_part(key)?,
        }
    }
    key.push(b']');
    Ok(())
}

/// Whether `text` is a number or a boolean just as a key would spell that.
fn is_own_spelling(text: &[u8]) -> bool {
    let mut spelled = Vec::new();
    matches!(text, b"true" | b"false")
        || serde_json::from_slice::<serde_json::Number>(text).is_ok()
            && write_canonical(text, &mut spelled).is_ok_and(|()| spelled == text)
            && text.trim_ascii() == text
}

impl Operator for Calculator {
    fn process(&mut self, input: &[u8], cx: &mut Context) -> Result<usize> {
        let mut frames = Frames::new(input);
        while !cx.is_full()
            && let Some(frame) = frames.next()
        {
            match StreamElement::decode(frame) {
                StreamElement::Record(record) => {
                    if let Err(stop) = self.calculate(record, cx) {
                        cx.fail(record.into(), Fault::new(stop.message()))?;
                    }
                }
                other => cx.forward(other),
            }
        }
        Ok(input.len() - frames.rest().len())
    }
}
