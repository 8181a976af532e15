//! Makes a record's arguments, and adds its answer.

use wasmill_abi::{Frame, Parts, append};

use super::request::push_argument;
use crate::expr::{self, Value, write_name};
use crate::graph::{LookupCode, Program};
use crate::operator::Context;
use crate::operator::calculate::keep_attrs;

pub struct Enricher {
    program: Program<LookupCode>,
    /// The arguments, or the new value.
    bytes: Vec<u8>,
    attrs: Vec<u8>,
}

impl Enricher {
    pub fn new(program: Program<LookupCode>) -> Self {
        Enricher { program, bytes: Vec::new(), attrs: Vec::new() }
    }

    pub fn arguments(&mut self, record: Frame<'_>, now: i64) -> expr::Result<&[u8]> {
        if !record.value().is_some_and(|value| value.trim_ascii_start().starts_with(b"{")) {
            return Err("the value is not a JSON object, so it cannot take the answer; \
                        a `select` before this step makes one"
                .into());
        }
        let Program { reader, code } = &mut self.program;
        let row = reader.read(record.into(), now)?;
        self.bytes.clear();
        for arg in &code.args {
            let text = match arg.eval(&row)? {
                Value::Null => None,
                // With its offset, since the server may be in another zone.
                Value::Time(time) => Some(expr::timestamp(time)?.to_string().into()),
                value => Some(row.text(value)?),
            };
            push_argument(&mut self.bytes, text.as_deref());
        }
        Ok(&self.bytes)
    }

    /// Emits the record with `answer` as its last member.
    pub fn emit(&mut self, record: Frame<'_>, answer: &[u8], cx: &mut Context) -> expr::Result<()> {
        let Enricher { program, bytes, attrs } = self;
        let LookupCode { spec, other_members: Program { reader, code }, .. } = &mut program.code;
        let row = reader.read(record.into(), cx.time.now)?;
        bytes.clear();
        code.write(&row, bytes)?;
        bytes.pop();
        if bytes != b"{" {
            bytes.push(b',');
        }
        write_name(&spec.member, bytes);
        append(bytes, answer);
        bytes.push(b'}');
        if record.key().map_or(0, <[u8]>::len) + bytes.len() > row.scope().max_len {
            return Err("with its answer, the record is larger than `max_record`".into());
        }
        keep_attrs(record, &[], attrs);
        Parts { value: Some(bytes), attrs, ..record.into() }.write(cx.main());
        Ok(())
    }
}
