//! Turns a stream's records into frames that hold just what Kafka will get.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use wasmill_abi::{Frame, Frames, Parts, ValueType};
use wasmill_engine::Result;
use wasmill_engine::value::{eight_bytes, write_text};
use wasmill_sandbox::as_utf8;

use crate::Format;
use crate::kafka::client::{Topic, now_millis};

/// The most that the client adds to a record, when it holds that against its limit.
const OVERHEAD: usize = 36;
/// From version 4 on, a broker refuses a timestamp that is an hour ahead of its clock.
const MOST_AHEAD: i64 = 50 * 60 * 1000;

pub struct Encoder {
    pub topic: Arc<Topic>,
    format: Format,
    largest: usize,
    has_warned: bool,
    value: Vec<u8>,
    headers: Vec<u8>,
}

impl Encoder {
    pub fn new(topic: &Arc<Topic>, format: Format) -> Self {
        Encoder {
            topic: topic.clone(),
            format,
            largest: topic.number("message.max.bytes").unwrap_or(1_000_000) as usize,
            has_warned: false,
            value: Vec::new(),
            headers: Vec::new(),
        }
    }

    /// What Kafka would refuse is caught here, since in a checkpoint it would fail every resume.
    pub fn encode(&mut self, frames: &[u8], value_type: ValueType, out: &mut Vec<u8>) -> Result {
        let sound_times = 0..now_millis() + MOST_AHEAD;
        for record in Frames::new(frames).filter(Frame::is_record) {
            let time = record.time().filter(|time| sound_times.contains(time));
            if time != record.time() && !std::mem::replace(&mut self.has_warned, true) {
                tracing::warn!(
                    "step `{}`: records with a timestamp before 1970 or over 50 minutes ahead get \
                     the time of sending, since Kafka would refuse them",
                    self.topic.step
                );
            }
            self.headers.clear();
            record.attrs().headers().for_each(|header| header.write(&mut self.headers));
            let key = record.key();
            let value = record.value().map(|v| spell(self.format, value_type, v, &mut self.value));
            let size =
                [key, value, Some(&self.headers)].iter().flatten().map(|p| p.len()).sum::<usize>();
            if size + OVERHEAD > self.largest {
                return Err(self.topic.error(format!(
                    "a record of {size} bytes does not fit the limit of {}; raise the property \
                     `message.max.bytes`, and the topic's `max.message.bytes`",
                    self.largest
                )));
            }
            Parts { key, value, time, attrs: &self.headers, ..Parts::record(&[]) }.write(out);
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
