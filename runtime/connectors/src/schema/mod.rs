//! Avro and Protobuf values as JSON, and back. `docs/reference/schemas.md` has the rules.
//!
//! Libraries parse the schemas, which are then laid out as tables. Values go straight between their
//! bytes and JSON text, with no tree in between. Nothing here knows Kafka's client.

mod avro;
mod codec;
mod decimal;
mod deserializer;
mod framing;
mod json;
mod misfit;
mod protobuf;
mod registry;
mod serializer;
mod settings;
mod temporal;
mod wire;

pub use codec::hash_of_file;
pub use deserializer::{Decoded, Deserializer};
pub(crate) use framing::{FRAMED, is_framed};
pub use registry::Retry;
pub use serializer::Serializer;
pub use settings::Schemas;

/// How deep values may nest, as in Protobuf's own libraries.
const MAX_DEPTH: usize = 100;

/// The text of a schema. A schema with references is a list of these, each after those that it
/// refers to, and the schema itself last.
#[derive(Clone, Debug)]
struct Document {
    /// What others refer to it by.
    name: String,
    text: String,
    /// The names of the documents that it refers to.
    references: Vec<String>,
}

/// A schema file, without the byte order mark that editors on Windows give it.
fn read_text(path: &std::path::Path) -> std::io::Result<String> {
    Ok(std::fs::read_to_string(path)?.trim_start_matches('\u{feff}').to_owned())
}
