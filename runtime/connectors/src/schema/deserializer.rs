//! Reads values as JSON, and fetches their schemas without ever waiting.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use tokio::task::JoinHandle;

use super::codec::{Codec, SchemaFile, title};
use super::framing::{self, FRAMED, is_framed};
use super::misfit::{Fit, Misfit};
use super::protobuf::{self, Occurrence};
use super::registry::{Failure, Registry, Retry};
use super::wire::Cursor;
use super::{Schemas, avro};
use crate::{Format, runtime};

/// How many schemas a subtask keeps.
const MAX_CACHED: usize = 1000;
/// How long an id counts as unknown before the registry is asked again.
const UNKNOWN_FOR: Duration = Duration::from_secs(1);

/// What has become of a value.
pub enum Decoded {
    /// Its JSON is in the output.
    Json,
    /// It is no record, and why.
    Failed(String),
    /// Its schema is being fetched. The waker tells when to give the same value again.
    Waiting,
}

/// What the registry has said of an id.
enum Answer {
    Schema(Codec),
    Unusable(String),
    Unknown { since: Instant },
}

/// What all subtasks of a step share.
struct Shared {
    format: Format,
    registry: Option<Registry>,
    /// The `schema` file.
    own: Option<Codec>,
    /// The `message` as the job names it, and the file's message for bare values.
    message_name: Option<String>,
    message: protobuf::Id,
    is_bare: bool,
}

/// One subtask's reader of values. A clone serves another subtask.
pub struct Deserializer {
    shared: Arc<Shared>,
    cache: BTreeMap<u32, Answer>,
    lookup: Option<Lookup>,
    /// The reader's message for each schema and message that has been met.
    messages: BTreeMap<(u32, protobuf::Id), Result<protobuf::Id, String>>,
    scratch: Vec<Occurrence>,
}

/// A request that is under way, and ends when this is dropped.
struct Lookup {
    id: u32,
    task: JoinHandle<Result<Answer, String>>,
}

impl Drop for Lookup {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Clone for Deserializer {
    fn clone(&self) -> Self {
        Deserializer::of(self.shared.clone())
    }
}

impl Deserializer {
    /// Reads the `schema` file, if there is one. It does not connect.
    pub fn new(format: Format, settings: &Schemas, retry: Retry) -> Result<Self, String> {
        let file = settings.schema.as_ref().map(|path| SchemaFile::load(format, path));
        let own = file.transpose()?.map(|file| file.codec);
        let registry = Registry::new(settings, format, retry)?;
        let message_name = settings.message.clone();
        let message =
            own.as_ref().map(|it| it.message(message_name.as_deref(), registry.is_some()));
        let (message, is_bare) = (message.transpose()?.unwrap_or_default(), settings.bare);
        Ok(Self::of(Arc::new(Shared { format, registry, own, message_name, message, is_bare })))
    }

    fn of(shared: Arc<Shared>) -> Self {
        let (cache, messages) = (BTreeMap::new(), BTreeMap::new());
        Deserializer { shared, cache, lookup: None, messages, scratch: Vec::new() }
    }

    /// Puts the JSON of `value` in `out`, if it has no more than `limit` bytes. An error is the
    /// registry's, and says nothing of the value.
    pub fn decode(
        &mut self,
        value: &[u8],
        limit: usize,
        waker: &Waker,
        out: &mut Vec<u8>,
    ) -> Result<Decoded, String> {
        out.clear();
        let decoded = match framing::split(value) {
            _ if self.shared.registry.is_none() => self.bare(value, limit, out),
            None => Err("the value does not begin with a schema registry's id; for bare values, \
                         set `schema` and no `registry`"
                .into()),
            Some((id, _)) if self.poll_schema(id, waker)?.is_pending() => {
                return Ok(Decoded::Waiting);
            }
            Some((id, rest)) => self.framed(id, rest, limit, out),
        };
        Ok(decoded.map_or_else(Decoded::Failed, |()| Decoded::Json))
    }

    fn bare(&mut self, value: &[u8], limit: usize, out: &mut Vec<u8>) -> Result<(), String> {
        let Shared { format, own, message, is_bare, .. } = &*self.shared;
        let mut decode = |value, out: &mut _| match own {
            Some(Codec::Avro(schema)) => avro::decode(schema, value, limit, out),
            Some(Codec::Protobuf(schema)) => {
                protobuf::decode(schema, *message, value, limit, &mut self.scratch, out)
            }
            None => Err(Misfit::new("there is none")),
        };
        match (decode(value, out), is_framed(value) && !is_bare) {
            (Ok(()), true) if decode(&value[5..], &mut Vec::new()).is_ok() => Err(format!(
                "{FRAMED}, or with fields that look like one; set `registry`, or else `bare = true`"
            )),
            (Ok(()), _) => Ok(()),
            (Err(misfit), true) => {
                Err(format!("{FRAMED}; set `registry`. As a bare value: {misfit}"))
            }
            (Err(misfit), false) => {
                Err(format!("the value is not {} of the `schema`: {misfit}", title(*format)))
            }
        }
    }

    fn framed(
        &mut self,
        id: u32,
        value: &[u8],
        limit: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        let decoded = match &self.cache[&id] {
            Answer::Unknown { .. } => return Err(format!("the registry has no schema {id}")),
            Answer::Unusable(why) => return Err(format!("schema {id} cannot be used: {why}")),
            Answer::Schema(Codec::Avro(schema)) => avro::decode(schema, value, limit, out),
            Answer::Schema(Codec::Protobuf(writer)) => {
                let mut input = Cursor(value);
                writer.read_indexes(&mut input).and_then(|written| -> Fit {
                    let reader = match &self.shared.own {
                        Some(Codec::Protobuf(reader)) => reader,
                        _ => writer,
                    };
                    let find = || self.shared.counterpart(writer, written, reader);
                    let message = self.messages.entry((id, written)).or_insert_with(find);
                    let message = *message.as_ref().map_err(Misfit::new)?;
                    protobuf::decode(reader, message, input.0, limit, &mut self.scratch, out)
                })
            }
        };
        decoded.map_err(|misfit| format!("the value of schema {id} cannot be read: {misfit}"))
    }

    /// Ready once the cache has an answer for `id`.
    #[inline]
    fn poll_schema(&mut self, id: u32, waker: &Waker) -> Result<Poll<()>, String> {
        match self.cache.get(&id) {
            Some(Answer::Unknown { since }) if since.elapsed() > UNKNOWN_FOR => {}
            Some(_) => return Ok(Poll::Ready(())),
            None => {}
        }
        let mut lookup = match self.lookup.take() {
            Some(lookup) if lookup.id == id => lookup,
            _ => {
                let runtime = runtime::shared().map_err(|error| error.to_string())?;
                Lookup { id, task: runtime.spawn(self.shared.clone().fetch(id)) }
            }
        };
        let Poll::Ready(answer) = Pin::new(&mut lookup.task).poll(&mut Context::from_waker(waker))
        else {
            self.lookup = Some(lookup);
            return Ok(Poll::Pending);
        };
        if self.cache.len() == MAX_CACHED {
            self.cache.clear();
            self.messages.clear();
        }
        self.cache.insert(id, answer.map_err(|error| error.to_string())??);
        Ok(Poll::Ready(()))
    }
}

impl Shared {
    async fn fetch(self: Arc<Self>, id: u32) -> Result<Answer, String> {
        // Registries keep an id in a signed integer, and would take a larger one for a wrong URL.
        let registry = self.registry.as_ref().filter(|_| i32::try_from(id).is_ok());
        let found =
            if let Some(it) = registry { it.by_id(id).await } else { Err(Failure::Unknown) };
        let documents = match found {
            Ok(documents) => documents,
            Err(Failure::Unknown) => return Ok(Answer::Unknown { since: Instant::now() }),
            Err(Failure::Unusable(why)) => return Ok(Answer::Unusable(why)),
            Err(Failure::Registry(why)) => return Err(why),
        };
        let compile =
            move || match (Codec::compile(self.format, &documents).map(Codec::framed), &self.own) {
                (Ok(Codec::Avro(writer)), Some(Codec::Avro(reader))) => {
                    Answer::Schema(Codec::Avro(avro::resolve(&writer, reader)))
                }
                (compiled, _) => compiled.map_or_else(Answer::Unusable, Answer::Schema),
            };
        tokio::task::spawn_blocking(compile).await.map_err(|error| error.to_string())
    }

    /// The message of `reader` that reads `written`. It may be in another package.
    fn counterpart(
        &self,
        writer: &protobuf::Schema,
        written: protobuf::Id,
        reader: &protobuf::Schema,
    ) -> Result<protobuf::Id, String> {
        let name = writer.name(written);
        let short = name.rsplit('.').next().unwrap_or(name);
        let found = reader.find(name).or_else(|_| reader.find(short)).ok();
        let read = match &self.message_name {
            Some(wanted) => found
                .filter(|found| reader.find(wanted) == Ok(*found))
                .ok_or_else(|| format!("it is a `{name}`, and the `message` is `{wanted}`"))?,
            None => found.ok_or_else(|| format!("it is a `{name}`, which the `schema` lacks"))?,
        };
        protobuf::check_readable(writer, written, reader, read).map(|()| read)
    }
}
