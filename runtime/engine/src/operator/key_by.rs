//! Gives records the key that a keyed step asks for, ahead of the shuffle.

use wasmill_abi::{Frame, Frames, Parts, ValueType, attr};
use wasmill_sandbox::Fault;

use super::{Context, Operator};
use crate::Result;
use crate::element::StreamElement;
use crate::value::words::next_escapable;
use crate::value::{Field, as_json, unquote};

/// Replaces a record's key, and keeps the old one as an attribute.
#[derive(Default)]
pub struct Rekey {
    attrs: Vec<u8>,
}

impl Rekey {
    #[inline]
    pub fn emit(&mut self, record: Frame<'_>, key: &[u8], cx: &mut Context) {
        let mut parts = Parts::from(record).with_key(key);
        if let Some(previous) = record.key() {
            self.attrs.clear();
            let others = record.attrs().filter(|(tag, _)| *tag != attr::PREVIOUS_KEY);
            for (tag, body) in others.chain([(attr::PREVIOUS_KEY, previous)]) {
                attr::write(&mut self.attrs, tag, body);
            }
            parts.attrs = &self.attrs;
        }
        parts.write(cx.main());
    }
}

/// The keys that the host finds by itself.
pub enum Selection {
    Field(Field),
    Fields(Vec<Field>),
    Constant(String),
}

pub struct KeySelector {
    selection: Selection,
    value_type: ValueType,
    rekey: Rekey,
    key: Vec<u8>,
}

impl KeySelector {
    pub fn new(selection: Selection, value_type: ValueType) -> Self {
        KeySelector { selection, value_type, rekey: Rekey::default(), key: Vec::new() }
    }

    fn select(&mut self, record: Frame<'_>) -> Result<(), String> {
        let key = &mut self.key;
        key.clear();
        match &self.selection {
            Selection::Constant(text) => key.extend_from_slice(text.as_bytes()),
            Selection::Field(field) => {
                match field.require(as_json(self.value_type, record.value())?)? {
                    [b'"', text @ .., b'"'] if next_escapable(text, 0) >= text.len() => {
                        wasmill_abi::append(key, text)
                    }
                    text @ [b'"', ..] => wasmill_abi::append(key, &unquote(text)?),
                    other => write_compact(other, key)?,
                }
            }
            Selection::Fields(fields) => {
                let json = as_json(self.value_type, record.value())?;
                for (index, field) in fields.iter().enumerate() {
                    key.push(if index == 0 { b'[' } else { b',' });
                    write_compact(field.require(json)?, key)?;
                }
                key.push(b']');
            }
        }
        Ok(())
    }
}

/// Two spellings of one value must give one key, so escapes and spaces are evened out.
fn write_compact(json: &[u8], key: &mut Vec<u8>) -> Result<(), String> {
    if !matches!(json.first(), Some(b'{' | b'[')) && !json.contains(&b'\\') {
        key.extend_from_slice(json);
        return Ok(());
    }
    serde_json::from_slice::<serde_json::Value>(json)
        .and_then(|value| serde_json::to_writer(key, &value))
        .map_err(|error| format!("the key cannot be read: {error}"))
}

impl Operator for KeySelector {
    fn process(&mut self, input: &[u8], cx: &mut Context) -> Result<usize> {
        for frame in Frames::new(input) {
            match StreamElement::decode(frame) {
                StreamElement::Record(record) => match self.select(record) {
                    Ok(()) => self.rekey.emit(record, &self.key, cx),
                    Err(why) => cx.fail(record.into(), Fault::new(format!("no key: {why}")))?,
                },
                other => cx.forward(other),
            }
        }
        Ok(input.len())
    }
}
