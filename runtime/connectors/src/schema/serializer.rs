//! Writes records' values with one schema.

use std::sync::{Arc, mpsc};

use wasmill_abi::ValueType;
use wasmill_engine::value::{eight_bytes, write_json_string};
use wasmill_sandbox::as_utf8;

use super::codec::{Codec, SchemaFile};
use super::json::{Members, write_float, write_integer};
use super::registry::{Failure, Registry, Retry};
use super::{Document, Schemas, avro, framing, protobuf};
use crate::{Format, runtime};

/// One subtask's writer of values. A clone serves another subtask.
pub struct Serializer {
    target: Arc<Target>,
    members: Members,
    /// A value that was no JSON, as JSON.
    converted: Vec<u8>,
}

struct Target {
    codec: Codec,
    message: protobuf::Id,
    /// What each value begins with.
    framing: Vec<u8>,
    /// What errors call the schema.
    name: String,
}

impl Clone for Serializer {
    fn clone(&self) -> Self {
        Serializer::of(self.target.clone())
    }
}

impl Serializer {
    /// Finds the schema for `topic`, and registers it if it is from a file. It waits for the registry.
    pub fn open(
        format: Format,
        settings: &Schemas,
        topic: &str,
        retry: Retry,
    ) -> Result<Self, String> {
        let file =
            settings.schema.as_ref().map(|path| SchemaFile::load(format, path)).transpose()?;
        let subject = settings.subject.clone().unwrap_or_else(|| format!("{topic}-value"));
        let (id, codec, name) = match (Registry::new(settings, format, retry)?, file) {
            (None, file) => (None, file.ok_or("it has no schema")?.codec, "the `schema`".into()),
            (Some(registry), Some(SchemaFile { documents, codec })) => {
                (Some(register(registry, subject, documents)?), codec, "the `schema`".into())
            }
            (Some(registry), None) => {
                let name = format!("the latest schema of subject `{subject}`");
                let unusable = |why| format!("{name} cannot be used: {why}");
                let (id, documents) = latest(registry, subject, unusable)?;
                (Some(id), Codec::compile(format, &documents).map_err(unusable)?, name)
            }
        };
        let codec = if id.is_some() { codec.framed() } else { codec };
        let message = codec.message(settings.message.as_deref(), true);
        let message = message.map_err(|why| format!("{name} cannot be used: {why}"))?;
        let mut framing = id.map(framing::header).unwrap_or_default();
        if let (Some(_), Codec::Protobuf(schema)) = (id, &codec) {
            framing::write_indexes(schema.indexes(message), &mut framing);
        }
        Ok(Serializer::of(Arc::new(Target { codec, message, framing, name })))
    }

    fn of(target: Arc<Target>) -> Self {
        Serializer { target, members: Members::default(), converted: Vec::new() }
    }

    /// Puts the encoding of `value` in `out`. An error says why it does not fit.
    pub fn encode(&mut self, of: ValueType, value: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
        let Target { codec, message, framing, name } = &*self.target;
        let is_text = matches!(codec, Codec::Avro(schema) if schema.is_text());
        let json = as_json(of, value, is_text, &mut self.converted)?.trim_ascii();
        self.members.pop(0);
        out.clone_from(framing);
        let encoded = match codec {
            Codec::Avro(schema) => avro::encode(schema, json, &mut self.members, out),
            Codec::Protobuf(schema) => {
                protobuf::encode(schema, *message, json, &mut self.members, out)
            }
        };
        encoded.map_err(|misfit| format!("the value does not fit {name}: {misfit}"))
    }
}

/// Text is taken for JSON, unless the schema `is_text` itself.
#[inline]
fn as_json<'a>(
    of: ValueType,
    value: &'a [u8],
    is_text: bool,
    converted: &'a mut Vec<u8>,
) -> Result<&'a [u8], String> {
    converted.clear();
    match of {
        ValueType::Json => return Ok(value),
        ValueType::I64 => write_integer(i64::from_le_bytes(eight_bytes(value)), converted),
        ValueType::F64 => write_float(f64::from_le_bytes(eight_bytes(value)), converted),
        ValueType::Text | ValueType::Bytes => {
            let text = as_utf8(value).ok_or("the value is not UTF-8")?;
            if !is_text {
                let json = serde_json::from_str::<serde::de::IgnoredAny>(text);
                return json
                    .map(|_| value)
                    .map_err(|error| format!("the value is not JSON: {error}"));
            }
            write_json_string(value, converted);
        }
    }
    Ok(converted)
}

fn register(registry: Registry, subject: String, documents: Vec<Document>) -> Result<u32, String> {
    let cannot = format!("cannot register the `schema` under subject `{subject}`");
    let id = wait_for(async move { registry.register(&subject, &documents).await });
    id.map_err(|failure| match failure {
        Failure::Unknown => format!("{cannot}: the registry lacks something that it refers to"),
        Failure::Unusable(why) | Failure::Registry(why) => format!("{cannot}: {why}"),
    })
}

fn latest(
    registry: Registry,
    subject: String,
    unusable: impl Fn(String) -> String,
) -> Result<(u32, Vec<Document>), String> {
    let none = format!(
        "the registry has no schema under subject `{subject}`; add `schema = \"FILE\"` to have the \
         sink register one, or name another `subject`"
    );
    wait_for(async move { registry.latest(&subject).await }).map_err(|failure| match failure {
        Failure::Unknown => none,
        Failure::Unusable(why) => unusable(why),
        Failure::Registry(why) => why,
    })
}

/// Unlike `block_on`, this also works on a thread of an embedding program's own runtime.
fn wait_for<T: Send + 'static>(
    request: impl Future<Output = Result<T, Failure>> + Send + 'static,
) -> Result<T, Failure> {
    let (sender, answer) = mpsc::channel();
    let runtime = runtime::shared().map_err(|error| Failure::Registry(error.to_string()))?;
    runtime.spawn(async move { _ = sender.send(request.await) });
    answer.recv().map_err(|_| Failure::Registry("the request was dropped".into()))?
}
