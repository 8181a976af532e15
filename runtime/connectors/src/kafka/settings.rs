//! What a job says of a topic.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use wasmill_engine::connector::Check;

use super::{Role, check_property};
use crate::Secret;
use crate::schema::Schemas;

const RESETS: [&str; 2] = ["auto.offset.reset", "topic.auto.offset.reset"];

/// A place in each partition of a topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum KafkaOffset {
    /// The oldest record.
    Earliest,
    /// The end, as it is when the job first starts.
    Latest,
    /// The group's committed offset or, where it has none, the oldest record.
    Committed,
    /// The first record of this epoch millisecond or later or, where there is none, the end.
    Time(i64),
}

/// What a sink promises across a crash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delivery {
    /// Records appear with each checkpoint, in a transaction. It needs checkpoints.
    ExactlyOnce,
    /// Records appear at once, and may repeat.
    AtLeastOnce,
}

/// A Kafka topic, and how to read or write it.
#[derive(Clone)]
pub struct Kafka {
    pub(super) brokers: String,
    pub(super) topic: String,
    pub(super) group: Option<String>,
    pub(super) start: Option<KafkaOffset>,
    pub(super) until: Option<KafkaOffset>,
    pub(super) delivery: Option<Delivery>,
    pub(super) set_aside: Option<PathBuf>,
    pub(super) properties: BTreeMap<String, String>,
    pub(super) schemas: Box<Schemas>,
}

impl Kafka {
    /// `brokers` is one or more `HOST:PORT`, with commas between.
    pub fn new(brokers: &str, topic: &str) -> Self {
        Kafka {
            brokers: brokers.to_owned(),
            topic: topic.to_owned(),
            group: None,
            start: None,
            until: None,
            delivery: None,
            set_aside: None,
            properties: BTreeMap::new(),
            schemas: Box::default(),
        }
    }

    /// Makes a source commit its offsets to this consumer group.
    pub fn group(self, group: &str) -> Self {
        Kafka { group: Some(group.to_owned()), ..self }
    }

    /// Where a source begins if no checkpoint says. By default, at the oldest record.
    pub fn start(self, start: KafkaOffset) -> Self {
        Kafka { start: Some(start), ..self }
    }

    /// Makes a source end before this place, which is `Latest` or a `Time`.
    pub fn until(self, until: KafkaOffset) -> Self {
        Kafka { until: Some(until), ..self }
    }

    /// A sink's guarantee. By default it is exactly once with checkpoints, and else at least once.
    /// On a source it changes nothing, and is refused if it needs checkpoints that the job lacks.
    pub fn delivery(self, delivery: Delivery) -> Self {
        Kafka { delivery: Some(delivery), ..self }
    }

    /// Makes a sink append to this file those records of a restored checkpoint that the topic
    /// cannot take. By default the job refuses to resume with them.
    pub fn set_aside(self, path: impl Into<PathBuf>) -> Self {
        Kafka { set_aside: Some(path.into()), ..self }
    }

    /// Sets a property of the client, by librdkafka's name for it.
    pub fn property(mut self, name: &str, value: &str) -> Self {
        self.properties.insert(name.to_owned(), value.to_owned());
        self
    }

    /// The schema registry of Avro or Protobuf values in Confluent's framing. The URL may hold a login.
    pub fn registry(mut self, url: &str) -> Self {
        self.schemas.registry = Some(Secret::new(url));
        self
    }

    /// The user or API key for the registry.
    pub fn registry_user(mut self, user: &str) -> Self {
        self.schemas.registry_user = Some(Secret::new(user));
        self
    }

    /// That user's password.
    pub fn registry_password(mut self, password: &str) -> Self {
        self.schemas.registry_password = Some(Secret::new(password));
        self
    }

    /// A PEM file with the certificates to trust for the registry, in place of the system's.
    pub fn registry_ca(mut self, path: impl Into<PathBuf>) -> Self {
        self.schemas.registry_ca = Some(path.into());
        self
    }

    /// An `.avsc` or `.proto` file. Without a registry, values are bare. With one, a source gives
    /// records of this schema whatever they were written with, and a sink registers it.
    pub fn schema(mut self, path: impl Into<PathBuf>) -> Self {
        self.schemas.schema = Some(path.into());
        self
    }

    /// Picks one of a Protobuf schema's messages.
    pub fn message(mut self, name: &str) -> Self {
        self.schemas.message = Some(name.to_owned());
        self
    }

    /// The subject of a sink's schema. By default it is `TOPIC-value`.
    pub fn subject(mut self, subject: &str) -> Self {
        self.schemas.subject = Some(subject.to_owned());
        self
    }

    /// Has a source with no registry also read values that could as well be framed.
    pub fn bare(mut self, is_bare: bool) -> Self {
        self.schemas.bare = is_bare;
        self
    }

    pub(super) fn relative_to(mut self, base: &Path) -> Self {
        *self.schemas = self.schemas.relative_to(base);
        self.set_aside = self.set_aside.map(|path| base.join(path));
        for (name, value) in &mut self.properties {
            if name.starts_with("ssl.") && name.ends_with(".location") && value != "probe" {
                *value = base.join(&value).to_string_lossy().into_owned();
            }
        }
        self
    }

    /// Lets the property `auto.offset.reset` stand in for `start`. It stays only if they disagree.
    pub(super) fn with_reset_as_start(mut self) -> Self {
        use KafkaOffset::{Committed, Earliest, Latest};
        for name in RESETS {
            self.start = match (self.properties.get(name).map(String::as_str), self.start) {
                (Some("earliest"), None | Some(Earliest | Committed)) => {
                    self.start.or(Some(Earliest))
                }
                (Some("latest"), None | Some(Latest)) => Some(Latest),
                _ => continue,
            };
            self.properties.remove(name);
        }
        self
    }

    pub(super) fn check(&self, role: Role) -> Check {
        use KafkaOffset::{Committed, Earliest};
        let in_topic = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        let is_name = |name: &str| !name.trim().is_empty() && !name.contains(char::is_control);
        let is_place = |reset: &String| reset == "earliest" || reset == "latest";
        let (is_sink, only_sources) = (role == Role::Sink, "only a source takes this setting");
        let mistakes = [
            (!self.brokers.split(',').all(is_name), "brokers", "each broker must be `HOST:PORT`"),
            (
                !(1..=249).contains(&self.topic.len()) || !self.topic.chars().all(in_topic),
                "topic",
                "a topic's name has 1 to 249 letters, digits, `.`, `_` and `-`",
            ),
            (is_sink && self.group.is_some(), "group", only_sources),
            (is_sink && self.start.is_some(), "start", only_sources),
            (is_sink && self.until.is_some(), "until", only_sources),
            (!is_sink && self.set_aside.is_some(), "set_aside", "only a sink takes this setting"),
            (
                !is_sink
                    && RESETS.iter().filter_map(|name| self.properties.get(*name)).any(is_place),
                "start",
                "`start` and the property `auto.offset.reset` disagree; leave one out",
            ),
            (!self.group.as_deref().is_none_or(is_name), "group", "`group` must be a name"),
            (
                self.start == Some(Committed) && self.group.is_none(),
                "start",
                "a start at the committed offsets needs a `group`",
            ),
            (
                matches!(self.until, Some(Earliest | Committed)),
                "until",
                "`until` must be the latest offset or a time",
            ),
        ];
        if let Some((_, key, why)) = mistakes.into_iter().find(|mistake| mistake.0) {
            return Err((key, why.to_owned()));
        }
        let mut properties = self.properties.iter();
        let checked = properties.try_for_each(|(name, value)| check_property(role, name, value));
        checked.map_err(|why| ("properties", why))
    }
}

/// Without the properties' values, some of which are secrets.
impl fmt::Debug for Kafka {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kafka")
            .field("brokers", &self.brokers)
            .field("topic", &self.topic)
            .field("properties", &self.properties.keys())
            .finish_non_exhaustive()
    }
}
