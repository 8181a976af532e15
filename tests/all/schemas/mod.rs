//! The Avro and Protobuf codecs, with no broker. `kafka/schemas` has them against Confluent's.

mod avro;
mod protobuf;
mod random;
mod settings;

use std::task::Waker;
use std::time::Duration;

use wasmill::{Format, ValueType};
use wasmill_connectors::schema::{Decoded, Deserializer, Retry, Schemas, Serializer};
use wasmill_tests::Scratch;

const MAX_RECORD: usize = 1 << 20;

/// Reads and writes the bare values of one schema.
struct Codec(Deserializer, Serializer);

impl Codec {
    fn new(format: Format, schema: &str, bare: bool) -> Self {
        let dir = Scratch::default();
        dir.write("schema", schema);
        let settings = Schemas { schema: Some(dir.path("schema")), bare, ..Schemas::default() };
        let (request_timeout, longest_outage) = (Duration::ZERO, Duration::ZERO);
        let retry = Retry { step: String::new(), request_timeout, longest_outage };
        let deserializer = Deserializer::new(format, &settings, retry.clone()).unwrap();
        Codec(deserializer, Serializer::open(format, &settings, "topic", retry).unwrap())
    }

    fn decode(&mut self, value: &[u8]) -> Result<String, String> {
        let mut json = Vec::new();
        match self.0.decode(value, MAX_RECORD, Waker::noop(), &mut json).unwrap() {
            Decoded::Json => Ok(String::from_utf8(json).unwrap()),
            Decoded::Failed(why) => Err(why),
            Decoded::Waiting => panic!("there is no registry"),
        }
    }

    fn encode(&mut self, json: &str) -> Result<Vec<u8>, String> {
        let mut value = Vec::new();
        self.1.encode(ValueType::Text, json.as_bytes(), &mut value).map(|()| value)
    }

    /// Asserts that `json` is read back as `expected`, or is refused with its words after a `!`.
    #[track_caller]
    fn assert_copies(&mut self, json: &str, expected: &str) {
        match (self.encode(json), expected.strip_prefix('!')) {
            (Ok(value), None) => assert_eq!(self.decode(&value).as_deref(), Ok(expected), "{json}"),
            (Err(why), Some(words)) => assert!(why.contains(words), "{json:.99}: {why}"),
            (other, _) => panic!("{json:.99}: expected {expected}, got {other:?}"),
        }
    }

    #[track_caller]
    fn assert_unreadable(&mut self, value: &[u8], words: &str) {
        let why = self.decode(value).unwrap_err();
        assert!(why.contains(words) && why.len() < 500, "{why}");
    }
}
