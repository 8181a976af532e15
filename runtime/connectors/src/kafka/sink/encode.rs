//! Turns a stream's records into frames that hold just what Kafka will get.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use wasmill_abi::{Frame, Frames, Parts, ValueType};
use wasmill_engine::Result;
use wasmill_engine::connector::Rejected;
use wasmill_engine::value::{eight_bytes, write_text};
use wasmill_sandbox::as_utf8;

use super::limits::Limits;
use crate::Format;
use crate::kafka::client::Topic;
use crate::schema::Serializer;

/// Confluent's readers take a value's schema from this header if it is there.
const SCHEMA_HEADER: &[u8] = b"__value_schema_id";

pub struct Encoder {
    pub topic: Arc<Topic>,
    /// The records that do not fit the schema.
    pub rejected: Vec<Rejected>,
    format: Format,
    serializer: Option<Serializer>,
    limits: Limits,
    value: Vec<u8>,
    headers: Vec<u8>,
}

impl Encoder {
    pub fn new(
        topic: &Arc<Topic>,
        format: Format,
        serializer: Option<Serializer>,
        limits: Limits,
    ) -> Self {
        Encoder {
            topic: topic.clone(),
            rejected: Vec::new(),
            format,
            serializer,
            limits,
            value: Vec::new(),
            headers: Vec::new(),
        }
    }

    /// What Kafka would refuse is caught here, since in a checkpoint it would fail every resume.
    pub fn encode(&mut self, frames: &[u8], value_type: ValueType, out: &mut Vec<u8>) -> Result {
        for record in Frames::new(frames).filter(Frame::is_record) {
            self.headers.clear();
            for header in record.attrs().headers() {
                if self.serializer.is_none() || header.name != SCHEMA_HEADER {
                    header.write(&mut self.headers);
                }
            }
            let (key, time) = (record.key(), record.time());
            let value = match (record.value(), &mut self.serializer) {
                (None, _) => None,
                (Some(value), None) => Some(spell(self.format, value_type, value, &mut self.value)),
                (Some(value), Some(serializer)) => {
                    if let Err(why) = serializer.encode(value_type, value, &mut self.value) {
                        self.rejected.push(Rejected::new(record.into(), why));
                        continue;
                    }
                    Some(&self.value[..])
                }
            };
            let parts = Parts { key, value, time, attrs: &self.headers, ..Parts::record(&[]) };
            self.limits.check(&parts).map_err(|why| self.topic.error(why))?;
            parts.write(out);
        }
        Ok(())
    }
}

/// `value` as the format has it, in `scratch` if it has to change.
#[inline]
fn spell<'a>(format: Format, of: ValueType, value: &'a [u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
    scratch.clear();
    let json: serde_json::Value = match (format, of) {
        (Format::Bytes, _) => return value,
        (Format::Jsonl, ValueType::F64) => f64::from_le_bytes(eight_bytes(value)).into(),
        (Format::Jsonl, ValueType::Text | ValueType::Bytes) => {
            as_utf8(value).map_or_else(|| BASE64_STANDARD.encode(value).into(), Into::into)
        }
        (_, ValueType::I64 | ValueType::F64) => {
            write_text(of, value, scratch);
            return scratch;
        }
        _ => return value,
    };
    // Writing to memory cannot fail.
    let _ = serde_json::to_writer(&mut *scratch, &json);
    scratch
}
