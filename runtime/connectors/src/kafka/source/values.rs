//! Turns what a consumer has fetched into records of the step's format.

use std::sync::Arc;
use std::task::{Poll, Waker};

use wasmill_abi::attr::{Header, Position};
use wasmill_abi::{Frames, Parts};
use wasmill_engine::Result;
use wasmill_engine::connector::SourceOutput;
use wasmill_sandbox::Size;

use crate::Format;
use crate::foreign::check_value;
use crate::kafka::TIME_HEADER;
use crate::kafka::client::Topic;
use crate::kafka::events::Record;
use crate::schema::{Decoded, Deserializer};

/// How much of an oversized value its error shows.
const EXCERPT: usize = 1024;

#[derive(Clone)]
pub struct Values {
    decoder: Decoder,
    attrs: Vec<u8>,
    /// The frame of the record that waits for its schema.
    waiting: Vec<u8>,
}

#[derive(Clone)]
struct Decoder {
    topic: Arc<Topic>,
    format: Format,
    max_record: usize,
    deserializer: Option<Deserializer>,
    json: Vec<u8>,
}

impl Values {
    pub fn new(topic: &Arc<Topic>, format: Format, max_record: usize) -> Result<Self> {
        let retry = topic.retry(topic.longest_outage());
        let open = || Deserializer::new(format, &topic.settings.schemas, retry);
        let deserializer =
            format.has_schema().then(open).transpose().map_err(|why| topic.error(why))?;
        let decoder =
            Decoder { topic: topic.clone(), format, max_record, deserializer, json: Vec::new() };
        Ok(Values { decoder, attrs: Vec::new(), waiting: Vec::new() })
    }

    /// Emits or fails a record. If its schema is not at hand, it is kept for [`Self::emit_waiting`].
    #[inline]
    pub fn emit(
        &mut self,
        record: &Record<'_>,
        at: Position,
        waker: &Waker,
        out: &mut SourceOutput<'_>,
    ) -> Result<Poll<()>> {
        self.attrs.clear();
        self.attrs.extend_from_slice(&at.encode());
        let ([key, value], mut time) = (record.key_and_value(), record.time());
        let has_sound_headers = record.headers(|header| match time_in(&header) {
            Some(own) => time = Some(own),
            None => header.write(&mut self.attrs),
        });
        let parts = Parts { key, value, time, attrs: &self.attrs, ..Parts::record(&[]) };
        let max_record = self.decoder.max_record;
        if key.map_or(0, <[u8]>::len) + value.map_or(0, <[u8]>::len) > max_record {
            let [key, value] = [key, value].map(|part| part.map(|p| &p[..p.len().min(EXCERPT)]));
            let why = format!("it is larger than the `max_record` limit of {}", Size(max_record));
            return out.fail(Parts { key, value, ..parts }, why).map(Poll::Ready);
        } else if !has_sound_headers {
            return out.fail(parts, "its headers are malformed".into()).map(Poll::Ready);
        }
        let emitted = self.decoder.emit(parts, waker, out)?;
        if emitted.is_pending() {
            self.waiting.clear();
            parts.write(&mut self.waiting);
        }
        Ok(emitted)
    }

    pub fn emit_waiting(&mut self, waker: &Waker, out: &mut SourceOutput<'_>) -> Result<Poll<()>> {
        let record = Frames::new(&self.waiting).next().expect("it was written as a frame");
        self.decoder.emit(record.into(), waker, out)
    }
}

impl Decoder {
    #[inline]
    fn emit(
        &mut self,
        record: Parts<'_>,
        waker: &Waker,
        out: &mut SourceOutput<'_>,
    ) -> Result<Poll<()>> {
        let value = match (record.value, &mut self.deserializer) {
            (None, _) => Ok(None),
            (Some(value), None) => check_value(self.format, value).map(|()| Some(value)),
            (Some(value), Some(deserializer)) => {
                let limit = self.max_record - record.key.map_or(0, <[u8]>::len);
                let decoded = deserializer.decode(value, limit, waker, &mut self.json);
                match decoded.map_err(|why| self.topic.error(why))? {
                    Decoded::Json => Ok(Some(&self.json[..])),
                    Decoded::Failed(why) => Err(why),
                    Decoded::Waiting => return Ok(Poll::Pending),
                }
            }
        };
        match value {
            Ok(value) => out.emit(Parts { value, ..record }),
            Err(why) => out.fail(record, why)?,
        }
        Ok(Poll::Ready(()))
    }
}

/// The record's own time, if this is the header that a sink has put it in.
#[inline]
fn time_in(header: &Header<'_>) -> Option<i64> {
    let value = header.value.filter(|_| header.name == TIME_HEADER.as_bytes())?;
    str::from_utf8(value).ok()?.parse().ok()
}
