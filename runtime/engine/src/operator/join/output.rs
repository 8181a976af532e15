//! Writes a join's results, and its records in the form that it keeps them in.

use wasmill_abi::attr::{self, Window};
use wasmill_abi::{Frame, Parts, ValueType, append};

use crate::expr::{Value, write_name};
use crate::graph::JoinSpec;
use crate::operator::Context;
use crate::value::{DECIMAL_MARKS, write_json_string};

/// What gives a result its timestamp.
#[derive(Clone, Copy)]
pub enum Stamp {
    /// The later of its records.
    Later,
    /// Its record of the first input.
    First,
    Window(Window),
}

pub struct Output {
    /// `{"first":` and `,"second":`.
    names: [Vec<u8>; 2],
    json: Vec<u8>,
    attrs: Vec<u8>,
}

impl Output {
    pub fn new(spec: &JoinSpec) -> Self {
        let names = [(0, b'{'), (1, b',')].map(|(side, mark)| {
            let mut name = vec![mark];
            write_name(&spec.inputs[side].name, &mut name);
            name
        });
        Output { names, json: Vec::new(), attrs: Vec::new() }
    }

    /// Appends the frame that a [`Kept`](super::rows::Kept) has for `record`.
    #[inline]
    pub fn normalize(&mut self, record: Frame<'_>, value_type: ValueType, out: &mut Vec<u8>) {
        let Output { json, attrs, .. } = self;
        json.clear();
        attrs.clear();
        let value = match (value_type, record.value()) {
            (ValueType::Json, Some(value)) => value.trim_ascii(),
            (ValueType::Text, Some(text)) => {
                write_json_string(text, json);
                json
            }
            // JSON has no number that is not finite.
            (_, value) => {
                Value::from_record(value_type, value).unwrap_or_default().write_json(json);
                json
            }
        };
        if let Some(marks) = record.attrs().get(DECIMAL_MARKS) {
            attr::write(attrs, DECIMAL_MARKS, marks);
        }
        Parts { time: record.time(), attrs, ..Parts::record(value) }.write(out);
    }

    /// `own` is of the input `side`, and `partner` of the other.
    #[inline]
    pub fn emit(
        &mut self,
        key: &[u8],
        (side, own): (usize, Frame<'_>),
        partner: Option<Frame<'_>>,
        stamp: Stamp,
        cx: &mut Context,
    ) {
        let records = if side == 0 { [Some(own), partner] } else { [partner, Some(own)] };
        self.attrs.clear();
        let marks = records.map(|record| record?.attrs().get(DECIMAL_MARKS));
        if marks != [None; 2] {
            self.write_pair(marks.map(|marks| marks.unwrap_or(b"{}")));
            attr::write(&mut self.attrs, DECIMAL_MARKS, &self.json);
        }
        let [first, second] = records.map(|record| record?.time());
        let time = match stamp {
            Stamp::Later => first.max(second),
            Stamp::First if records[0].is_some() => first,
            // A version that never matched is known for one only once it is dropped.
            Stamp::First => second.max(cx.after_watermark()),
            Stamp::Window(window) => {
                window.write(&mut self.attrs);
                Some(window.end - 1)
            }
        };
        self.write_pair(records.map(|record| record.and_then(|it| it.value()).unwrap_or(b"null")));
        Parts { time, attrs: &self.attrs, ..Parts::record(&self.json).with_key(key) }
            .write(cx.main());
    }

    #[inline]
    fn write_pair(&mut self, values: [&[u8]; 2]) {
        self.json.clear();
        for (name, value) in self.names.iter().zip(values) {
            append(&mut self.json, name);
            append(&mut self.json, value);
        }
        self.json.push(b'}');
    }
}
