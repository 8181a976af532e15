//! Confluent's serializers for Python, and a mock registry that they accept.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, OnceLock};

use serde_json::{Value, json};
use wasmill_tests::broker::Broker;
use wasmill_tests::broker::jvm::provide;
use wasmill_tests::{Scratch, repo};

use crate::kafka::rig::{available, shared};
use crate::kafka::topics::{Record, read};

/// It ends with its input, so with this process.
static BRIDGE: OnceLock<Result<Mutex<Child>, String>> = OnceLock::new();

/// The shared broker, on a machine that can run both it and the serializers.
pub fn broker() -> Option<&'static Broker> {
    let start = || {
        provide("scripts/fetch-confluent")?;
        let mut python = Command::new(repo(".tools/confluent/bin/python"));
        python.arg(repo("tests/all/kafka/schemas/bridge.py")).env("no_proxy", "127.0.0.1");
        python.env("PYTHONPYCACHEPREFIX", repo(".tools/confluent/cache"));
        Ok(Mutex::new(python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()))
    };
    available(BRIDGE.get_or_init(start).as_ref()).and_then(|_| shared())
}

#[track_caller]
fn call(name: &str, mut request: Value) -> Value {
    request["call"] = name.into();
    let mut bridge = BRIDGE.get().unwrap().as_ref().unwrap().lock().unwrap();
    writeln!(bridge.stdin.as_mut().unwrap(), "{request}").unwrap();
    let mut line = String::new();
    BufReader::new(bridge.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    drop(bridge);
    let answer: Result<Value, String> = serde_json::from_str(&line).expect("the bridge has ended");
    answer.unwrap_or_else(|error| panic!("{error}"))
}

pub struct Registry {
    pub url: String,
}

impl Registry {
    pub fn start() -> Self {
        Registry::with(json!({}))
    }

    /// `settings` may have a `login`, and for TLS the path of a `pem` with key and certificate.
    pub fn with(settings: Value) -> Self {
        Registry { url: call("start", settings).as_str().unwrap().into() }
    }

    /// Sets an attribute of the class in `registry.py`.
    pub fn set(&self, name: &str, value: impl Into<Value>) {
        call("configure", json!({ "url": self.url, name: value.into() }));
    }

    /// A step's keys.
    pub fn keys(&self, format: &str) -> String {
        format!("format = '{format}', registry = '{}'", self.url)
    }
}

#[derive(Clone, Copy)]
pub struct Schema<'a> {
    /// Names and texts, each after what it refers to.
    pub files: &'a [(&'a str, &'a str)],
    /// Empty for Avro.
    pub message: &'a str,
}

impl Schema<'_> {
    fn request(self, registry: Option<&Registry>, topic: &str) -> Value {
        let url = registry.map(|registry| &registry.url);
        json!({ "url": url, "topic": topic, "files": self.files, "message": self.message })
    }

    pub fn save(self, dir: &Scratch) {
        self.files.iter().for_each(|(name, text)| dir.write(name, text));
    }

    /// Records for partition 0. Each of `values` is in Python or in Protobuf's text format.
    #[track_caller]
    pub fn serialize(
        self,
        registry: Option<&Registry>,
        topic: &str,
        values: &[&str],
    ) -> Vec<Record> {
        let mut request = self.request(registry, topic);
        request["values"] = values.into();
        let values: Vec<Vec<u8>> = serde_json::from_value(call("serialize", request)).unwrap();
        values.into_iter().map(binary).collect()
    }

    /// Asserts that `topic` has these values, beside any tombstones.
    #[track_caller]
    pub fn expect(
        self,
        broker: &Broker,
        registry: Option<&Registry>,
        topic: &str,
        expected: &[&str],
    ) {
        let mut request = self.request(registry, topic);
        request["values"] = read(broker, topic).into_iter().filter_map(|it| it.value).collect();
        request["expected"] = expected.into();
        call("expect", request);
    }
}

pub fn binary(value: impl Into<Vec<u8>>) -> Record {
    Record { value: Some(value.into()), ..Record::default() }
}
