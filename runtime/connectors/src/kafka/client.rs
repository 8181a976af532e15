//! Makes clients, finds the topic, and puts what goes wrong into words that hold no secret.

use std::fmt::Display;
use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::config::{FromClientConfig, RDKafkaLogLevel};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::metadata::Metadata;
use rdkafka::producer::{BaseProducer, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use wasmill_engine::{Error, Result};

use super::events::{Events, Happened, Trouble, prepare_tls};
use super::properties::{fixed, hide};
use super::{Kafka, Role, is_secret};
use crate::schema::Retry;

/// How long a topic that was only just made may take to become known to a broker.
pub const PROPAGATION: Duration = Duration::from_secs(3);
const BETWEEN_WARNINGS: Duration = Duration::from_secs(30);

const CONSUMER_DEFAULTS: &[(&str, &str)] = &[
    ("check.crcs", "true"),
    // With the client's own, a full queue stops all fetching for a second.
    ("fetch.queue.backoff.ms", "10"),
    ("queued.max.messages.kbytes", "16384"),
];
const PRODUCER_DEFAULTS: &[(&str, &str)] = &[("queue.buffering.max.kbytes", "32768")];

/// Whether librdkafka takes this property with this value.
pub fn accepts(name: &str, value: &str) -> Result<(), String> {
    ClientConfig::new().set(name, value).create_native_config().map(drop).map_err(describe)
}

/// The crate's own text for a bad property repeats its value.
fn describe(error: KafkaError) -> String {
    match error {
        KafkaError::ClientConfig(_, why, ..) | KafkaError::ClientCreation(why) => why,
        other => other.to_string(),
    }
}

pub fn now_millis() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

pub fn spawn(name: String, run: impl FnOnce() + Send + 'static) -> Result {
    let thread = std::thread::Builder::new().name(name);
    thread.spawn(run).map(drop).map_err(Error::io("cannot start a thread"))
}

/// A consumer or a producer, with its events.
pub struct Client<C> {
    /// First, so that it is dropped first.
    pub events: Events,
    inner: C,
}

impl<C> Deref for Client<C> {
    type Target = C;

    fn deref(&self) -> &C {
        &self.inner
    }
}

impl<C: Send + 'static> Client<C> {
    /// Drops it on a thread of its own, since that takes a tenth of a second or more.
    pub fn close(self) {
        let _ = spawn("close a client".into(), move || drop(self));
    }
}

/// One step's topic.
pub struct Topic {
    pub settings: Kafka,
    pub step: String,
    role: Role,
    warned_at: Mutex<Option<Instant>>,
}

impl Topic {
    pub fn new(settings: &Kafka, role: Role, step: &str) -> Arc<Self> {
        let (settings, step) = (settings.clone(), step.to_owned());
        Arc::new(Topic { settings, step, role, warned_at: Mutex::default() })
    }

    pub fn name(&self) -> &str {
        &self.settings.topic
    }

    /// The value of a numeric property.
    pub fn number(&self, property: &str) -> Option<u64> {
        self.settings.properties.get(property)?.parse().ok()
    }

    /// The value of a property that is an interval.
    pub fn interval(&self, property: &str) -> Option<Duration> {
        self.number(property).filter(|millis| *millis > 0).map(Duration::from_millis)
    }

    /// How long one question to the brokers may take, and so how long a start waits for them.
    pub fn request_timeout(&self) -> Duration {
        Duration::from_millis(self.number("socket.timeout.ms").unwrap_or(15_000))
    }

    /// How long a running job waits for brokers that have gone.
    pub fn longest_outage(&self) -> Duration {
        20 * self.request_timeout()
    }

    /// A schema registry is given the same time for a request, and waited for until `longest_outage`.
    pub fn retry(&self, longest_outage: Duration) -> Retry {
        Retry { step: self.step.clone(), request_timeout: self.request_timeout(), longest_outage }
    }

    /// A consumer, with `changes` to its properties.
    pub fn consumer(&self, group: &str, changes: &[(&str, &str)]) -> Result<Client<BaseConsumer>> {
        let changes = [changes, &[("group.id", group)]].concat();
        let inner: BaseConsumer = self.create(Role::Source, CONSUMER_DEFAULTS, &changes)?;
        // SAFETY: a `Client` drops its events first.
        Ok(Client { events: unsafe { Events::of(inner.client()) }, inner })
    }

    /// A producer, with `changes` to its properties.
    pub fn producer(&self, changes: &[(&str, &str)]) -> Result<Client<BaseProducer>> {
        let inner: BaseProducer = self.create(Role::Sink, PRODUCER_DEFAULTS, changes)?;
        // SAFETY: a `Client` drops its events first.
        Ok(Client { events: unsafe { Events::of(inner.client()) }, inner })
    }

    fn create<C: FromClientConfig>(
        &self,
        role: Role,
        defaults: &[(&str, &str)],
        changes: &[(&str, &str)],
    ) -> Result<C> {
        prepare_tls();
        let own = &self.settings.properties;
        let mut config = ClientConfig::new();
        config.set("client.id", "wasmill").set("bootstrap.servers", &self.settings.brokers);
        if !own.contains_key("ssl.ca.pem") {
            // The OpenSSL that is built in does not know where this system keeps certificates.
            config.set("ssl.ca.location", "probe");
        }
        let own = own.iter().filter(|(name, _)| *name != "transactional.id");
        let own = own.map(|(name, value)| (name.as_str(), value.as_str()));
        let fixed = fixed(role).iter().map(|(name, value, _)| (*name, *value));
        let all = defaults.iter().copied().chain(own).chain(fixed).chain(changes.iter().copied());
        config.extend(all.map(|(name, value)| (name.to_owned(), value.to_owned())));
        config.set_log_level(RDKafkaLogLevel::Debug);
        config.create().map_err(|error| self.error(describe(error)))
    }

    /// Waits until the brokers answer, and know the topic.
    pub fn find(
        &self,
        events: &Events,
        ask: impl Fn(Option<&str>, Duration) -> KafkaResult<Metadata>,
    ) -> Result {
        let (start, mut wait) = (Instant::now(), Duration::from_millis(250));
        let (mut missing_since, mut reason) = (None, None);
        loop {
            let left = self.request_timeout().saturating_sub(start.elapsed());
            let code = match partitions(ask(Some(self.name()), wait.min(left))) {
                Ok(_) => return Ok(()),
                Err(code) => code,
            };
            while let Some(trouble) = self.next_trouble(events) {
                match trouble.code {
                    Code::Authentication | Code::SSL => return Err(self.error(trouble.reason)),
                    Code::AllBrokersDown => {}
                    _ => reason = Some(trouble.reason),
                }
            }
            let is_late = start.elapsed() >= self.request_timeout();
            match code {
                Code::UnknownTopicOrPartition => {
                    let since = missing_since.get_or_insert_with(Instant::now);
                    if is_late || since.elapsed() > PROPAGATION {
                        return Err(self.error("there is no such topic"));
                    }
                }
                Code::TopicAuthorizationFailed | Code::InvalidTopic => return Err(self.error(code)),
                _ if is_late => {
                    let (reason, waited) =
                        (reason.unwrap_or(code.to_string()), self.request_timeout());
                    return Err(self.error(format!("no broker answered in {waited:?}: {reason}")));
                }
                _ => wait *= 2,
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// A list of this topic's partitions.
    pub fn list(&self, offsets: impl IntoIterator<Item = (i32, Offset)>) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in offsets {
            // Only a negative offset is refused, and none comes here.
            let _ = list.add_partition(self.name(), partition).set_offset(offset);
        }
        list
    }

    /// Takes the events of a client that only asks questions, so that they do not pile up.
    pub fn log_events(&self, events: &Events) {
        while let Some(trouble) = self.next_trouble(events) {
            self.log(&trouble.reason);
        }
    }

    /// Takes events up to the next that reports trouble.
    fn next_trouble(&self, events: &Events) -> Option<Trouble> {
        loop {
            match events.next(Duration::ZERO)?.read() {
                Happened::Trouble(trouble) => return Some(trouble),
                Happened::Logged(line) => self.log(&line),
                _ => {}
            }
        }
    }

    fn scrub(&self, text: impl Display) -> String {
        let secrets = self.settings.properties.iter().filter(|(name, _)| is_secret(name));
        let text = secrets.fold(text.to_string(), |text, (_, secret)| hide(&text, secret));
        wasmill_sandbox::escape_controls(&text).to_string()
    }

    pub fn error(&self, why: impl Display) -> Error {
        let verb = if self.role == Role::Source { "read" } else { "write" };
        let Kafka { topic, brokers, .. } = &self.settings;
        let doing = format!("step `{}`: cannot {verb} topic {topic} at {brokers}", self.step);
        Error::io(doing)(std::io::Error::other(self.scrub(why)))
    }

    pub fn cannot_resume(&self, why: impl Display, remedy: &str) -> Error {
        Error::cannot_resume(format!("step `{}`: {why}", self.step), Some(remedy))
    }

    /// For a start that would lose or repeat records.
    pub fn refusal(&self, why: impl Display, help: &str) -> Error {
        Error::Refused(format!("step `{}`: {why}\nhelp: {help}", self.step))
    }

    /// For trouble that may pass. An outage brings a flood of it, which only the debug log gets.
    pub fn warn(&self, why: impl Display) {
        let mut warned_at = self.warned_at.lock();
        if warned_at.is_some_and(|at| at.elapsed() < BETWEEN_WARNINGS) {
            return self.log(&why.to_string());
        }
        *warned_at = Some(Instant::now());
        tracing::warn!("step `{}`: Kafka: {}", self.step, self.scrub(why));
    }

    pub fn log(&self, line: &str) {
        tracing::debug!("step `{}`: Kafka: {}", self.step, self.scrub(line));
    }
}

/// The number of partitions, in an answer about one topic.
pub fn partitions(answer: KafkaResult<Metadata>) -> Result<i32, Code> {
    let metadata = answer.map_err(|error| code(&error))?;
    let topic = metadata.topics().first().ok_or(Code::UnknownTopicOrPartition)?;
    match topic.error() {
        None if topic.partitions().is_empty() => Err(Code::LeaderNotAvailable),
        None => Ok(topic.partitions().len() as i32),
        Some(error) => Err(error.into()),
    }
}

pub fn code(error: &KafkaError) -> Code {
    error.rdkafka_error_code().unwrap_or(Code::Unknown)
}
