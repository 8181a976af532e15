//! Gives records the key that a keyed step asks for, ahead of the shuffle.

use std::borrow::Cow;

use wasmill_abi::{Frame, Frames, Parts, ValueType, attr};
use wasmill_sandbox::Fault;

use super::{Context, Operator};
use crate::element::StreamElement;
use crate::plan::KeyBy;
use crate::value::key::{KeyAliases, Spelling, with_canonical_numbers, write_canonical, write_v1};
use crate::value::words::next_escapable;
use crate::value::{Field, as_json, as_text, unquote};
use crate::{Error, Result};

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

impl Selection {
    pub fn of(key_by: &KeyBy) -> Result<Self> {
        Ok(match key_by {
            KeyBy::Field(field) => Selection::Field(Field::new(field)),
            KeyBy::Fields(fields) => {
                Selection::Fields(fields.iter().map(|it| Field::new(it)).collect())
            }
            KeyBy::Constant(key) => Selection::Constant(key.clone()),
            KeyBy::Key | KeyBy::Function(_) | KeyBy::Expr(_) | KeyBy::Each(_) => {
                return Err(Error::Internal(format!("no selector for {key_by}")));
            }
        })
    }

    pub fn fields(&self) -> &[Field] {
        match self {
            Selection::Field(field) => std::slice::from_ref(field),
            Selection::Fields(fields) => fields,
            Selection::Constant(_) => &[],
        }
    }

    /// Writes the key of `value` in place of `key`. Returns whether it is JSON, and not mere text.
    #[inline(always)]
    pub fn write(
        &self,
        value_type: ValueType,
        value: Option<&[u8]>,
        spelling: Spelling,
        key: &mut Vec<u8>,
    ) -> Result<bool, String> {
        key.clear();
        let json = || as_json(value_type, value.or(Some(b"null")));
        match self {
            Selection::Constant(text) => key.extend_from_slice(text.as_bytes()),
            Selection::Field(field) => match field.lookup(json()?)? {
                Some([b'"', text @ .., b'"']) if next_escapable(text, 0) >= text.len() => {
                    wasmill_abi::append(key, text)
                }
                Some(text @ [b'"', ..]) => wasmill_abi::append(key, &unquote(text)?),
                None | Some(b"null") => {}
                Some(other) => return spelling(other, key).map(|()| true),
            },
            Selection::Fields(fields) => {
                let json = json()?;
                for (index, field) in fields.iter().enumerate() {
                    key.push(if index == 0 { b'[' } else { b',' });
                    spelling(field.lookup(json)?.unwrap_or(b"null"), key)?;
                }
                key.push(b']');
                return Ok(true);
            }
        }
        Ok(false)
    }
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

    #[inline]
    fn select(&mut self, record: Frame<'_>, aliases: &KeyAliases) -> Result<(), String> {
        let KeySelector { selection, value_type, key, .. } = self;
        let is_json = selection.write(*value_type, record.value(), write_canonical, key)?;
        if is_json && !aliases.is_empty() {
            let mut v1 = Vec::new();
            // Version 1 refused a nested number that no float holds, and so has no state for it.
            if selection.write(*value_type, record.value(), write_v1, &mut v1).is_ok() {
                aliases.resolve(key, &v1);
            }
        }
        Ok(())
    }
}

/// The key that the value of a key function's output stands for.
pub fn key_of_value<'a>(
    value_type: ValueType,
    value: Option<&'a [u8]>,
    aliases: &KeyAliases,
) -> Result<Cow<'a, [u8]>, String> {
    let Some(value) = value else { return Ok(Cow::default()) };
    let v1 = match (value_type, value.trim_ascii()) {
        (ValueType::Json, b"null") => return Ok(Cow::default()),
        (ValueType::Json, string @ [b'"', ..]) => return unquote(string),
        (ValueType::Json, json) => json.into(),
        (ValueType::F64, _) => as_text(value_type, value),
        _ => return Ok(as_text(value_type, value)),
    };
    let mut key = with_canonical_numbers(&v1);
    aliases.resolve(&mut key, &v1);
    Ok(key.into())
}

impl Operator for KeySelector {
    fn process(&mut self, input: &[u8], cx: &mut Context) -> Result<usize> {
        for frame in Frames::new(input) {
            match StreamElement::decode(frame) {
                StreamElement::Record(record) => match self.select(record, &cx.key_aliases) {
                    Ok(()) => self.rekey.emit(record, &self.key, cx),
                    Err(why) => cx.fail(record.into(), Fault::new(format!("no key: {why}")))?,
                },
                other => cx.forward(other),
            }
        }
        Ok(input.len())
    }
}
