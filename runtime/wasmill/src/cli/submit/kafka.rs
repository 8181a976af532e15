//! Kafka steps in the plan, with librdkafka's properties turned into those of Java's client.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Value as Json, json};
use wasmill_connectors::kafka::is_secret;

use super::refusals::no_equal;
use super::settings::Settings;
use crate::jobfile::kafka::{self, DELIVERIES, ENDS, Property, STARTS};
use crate::jobfile::{Parsed, Table, Value};
use crate::{Delivery, KafkaOffset};

/// The properties that both clients have, by one name and with one meaning.
const SAME: &[&str] = &[
    "batch.size",
    "client.id",
    "client.rack",
    "compression.type",
    "delivery.timeout.ms",
    "fetch.max.bytes",
    "fetch.min.bytes",
    "linger.ms",
    "max.partition.fetch.bytes",
    "metadata.max.age.ms",
    "reconnect.backoff.max.ms",
    "reconnect.backoff.ms",
    "request.timeout.ms",
    "retry.backoff.ms",
    "ssl.key.password",
    TRANSACTION_TIMEOUT,
];
const RENAMED: &[(&str, &str)] = &[
    ("compression.codec", "compression.type"),
    ("fetch.wait.max.ms", "fetch.max.wait.ms"),
    ("message.max.bytes", "max.request.size"),
    ("message.timeout.ms", "delivery.timeout.ms"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("topic.metadata.refresh.interval.ms", "partition.discovery.interval.ms"),
];
/// A job may give each of these one value, and that is how Flink is set up in any case.
const FIXED: &[&str] = &[
    "acks",
    "allow.auto.create.topics",
    "enable.auto.commit",
    "enable.idempotence",
    "isolation.level",
    "partitioner",
];
/// Each is given as `.pem` or `.location`: its store, and the property that takes its text.
const PEMS: &[(&str, &str, &str)] = &[
    ("ssl.ca", "ssl.truststore.type", "ssl.truststore.certificates"),
    ("ssl.certificate", "ssl.keystore.type", "ssl.keystore.certificate.chain"),
    ("ssl.key", "ssl.keystore.type", "ssl.keystore.key"),
];

const TRANSACTION_TIMEOUT: &str = "transaction.timeout.ms";
/// The most that a broker allows by default. Flink would ask for an hour.
const DEFAULT_TRANSACTION_TIMEOUT: Duration = Duration::from_secs(15 * 60);
/// What a transaction's timeout must leave for the checkpoint itself, unless `every` is shorter.
const CHECKPOINT_ALLOWANCE: Duration = Duration::from_secs(60);

type Properties = BTreeMap<&'static str, String>;

pub struct Client<'a> {
    pub base: &'a Path,
    /// `None` without checkpoints.
    pub checkpoint_every: Option<Duration>,
    pub restores: bool,
    pub secrets: &'a mut Vec<String>,
}

impl Client<'_> {
    /// Adds to `settings` what the source's offsets refer to.
    pub fn source(&mut self, step: &Table<'_>, settings: &mut Settings) -> Parsed<Json> {
        let checkpoints = self.checkpoint_every.is_some();
        let mut properties = self.properties(step)?;
        let resets = properties.remove("auto.offset.reset").is_some_and(|to| to == "latest");
        let start = step.read("start", |start| kafka::offset(start, &STARTS))?;
        let start =
            start.unwrap_or(if resets { KafkaOffset::Latest } else { KafkaOffset::Earliest });
        let may_skip = matches!(start, KafkaOffset::Latest | KafkaOffset::Committed);
        if let Some(delivery) = step.get("delivery").filter(|_| !checkpoints)
            && (may_skip || delivery.choice(&DELIVERIES)? == Delivery::ExactlyOnce)
        {
            return Err(delivery
                .error("this `delivery` needs checkpoints")
                .help("add `[checkpoint]`"));
        }
        if start == KafkaOffset::Committed && !checkpoints {
            let what = "a `start` from the group in a job with no checkpoints";
            let help = "the group's offsets would be ahead of the output, and a crash would lose \
                        records; add `[checkpoint]`";
            return Err(no_equal(step.require("start", "")?, what, help));
        }
        let group = step.read("group", Value::string)?;
        properties.insert("enable.auto.commit", (group.is_some() && !checkpoints).to_string());
        properties.insert("commit.offsets.on.checkpoint", group.is_some().to_string());
        properties.extend(group.map(|group| ("group.id", group)));
        // Flink gives each subtask's client an id of its own.
        let client = properties.remove("client.id");
        properties.extend(client.map(|client| ("client.id.prefix", client)));
        properties.insert("isolation.level", "read_committed".into());
        properties.insert("allow.auto.create.topics", "false".into());
        properties.entry("partition.discovery.interval.ms").or_insert("5000".into());
        let until = step.read("until", |until| kafka::offset(until, &ENDS))?;
        // Flink would take the topic's present end for such a time.
        for (key, place) in [("start", Some(start).filter(|_| !self.restores)), ("until", until)] {
            if place.is_some_and(is_in_the_future) {
                let why = format!("`{key}` is in the future, and is looked up when the job starts");
                return Err(step.require(key, "")?.error(why).help("give a time that has passed"));
            }
        }
        let topic = step.require("topic", "")?.string()?;
        settings.insert("topic".into(), topic.clone());
        // An endless read may be given a bound, but the partitions that reach one leave the state.
        if let Some(until) = until {
            settings.insert("until".into(), spell(until));
        }
        Ok(json!({
            "name": topic,
            "properties": properties,
            "start": spell(start),
            "until": until.map(spell),
        }))
    }

    /// Flink's transactional ids begin with `prefix`, unless the job gives one.
    pub fn sink(&mut self, step: &Table<'_>, prefix: String) -> Parsed<Json> {
        let mut properties = self.properties(step)?;
        let prefix = properties.remove("transactional.id").unwrap_or(prefix);
        let delivery = step.read("delivery", |delivery| delivery.choice(&DELIVERIES))?;
        let commit_every =
            self.checkpoint_every.filter(|_| delivery != Some(Delivery::AtLeastOnce));
        let timeout = (properties.entry(TRANSACTION_TIMEOUT))
            .or_insert(DEFAULT_TRANSACTION_TIMEOUT.as_millis().to_string());
        if let Some(every) = commit_every {
            check_timeout(step, timeout, every)?;
        }
        // A sink aborts the transactions that share its prefix, so every submit has its own. A restore
        // finds the earlier prefix, and the transactions to commit, in the savepoint.
        let token = RandomState::new().hash_one(SystemTime::now());
        Ok(json!({
            "name": step.require("topic", "")?.string()?,
            "properties": properties,
            "transaction_prefix": commit_every.map(|_| format!("{prefix}-{token:016x}")),
        }))
    }

    fn properties(&mut self, step: &Table<'_>) -> Parsed<Properties> {
        let given = step.read("properties", |table| kafka::properties("", &table.table()?))?;
        let mut java = Properties::from([("bootstrap.servers", kafka::brokers(step)?)]);
        for property in given.iter().flatten() {
            if is_secret(&property.name) {
                self.secrets.extend([quote(&property.value), property.value.clone()]);
            }
            self.translate(property, &mut java)?;
        }
        if let (Some(user), Some(password)) = (java.remove("user"), java.remove("password")) {
            let module = match java.get("sasl.mechanism").map(String::as_str) {
                Some("PLAIN") => "plain.PlainLoginModule",
                _ => "scram.ScramLoginModule",
            };
            let (user, password) = (quote(&user), quote(&password));
            let login = format!("{module} required username={user} password={password};");
            java.insert("sasl.jaas.config", format!("org.apache.kafka.common.security.{login}"));
        }
        Ok(java)
    }

    /// `user`, `password`, `auto.offset.reset` and `transactional.id` are for the callers to take out.
    fn translate(&mut self, property: &Property<'_>, java: &mut Properties) -> Parsed {
        let Property { name, value, place } = property;
        let (stem, ending) = name.rsplit_once('.').unwrap_or_default();
        let pem = PEMS.iter().find(|(of, ..)| *of == stem && matches!(ending, "pem" | "location"));
        let (name, value) = match (&**name, pem) {
            (_, Some(&(_, store, name))) => {
                let text = match ending {
                    "pem" => value.clone(),
                    _ => std::fs::read_to_string(self.base.join(value))
                        .map_err(|why| place.error(format!("cannot read a PEM file: {why}")))?,
                };
                self.secrets.extend((stem == "ssl.key").then(|| text.clone()));
                java.insert(store, "PEM".into());
                (name, text)
            }
            ("security.protocol", _) => ("security.protocol", value.to_uppercase()),
            ("sasl.mechanism" | "sasl.mechanisms", _)
                if value == "PLAIN" || value.starts_with("SCRAM-") =>
            {
                ("sasl.mechanism", value.clone())
            }
            ("sasl.username", _) => ("user", value.clone()),
            ("sasl.password", _) => ("password", value.clone()),
            ("ssl.endpoint.identification.algorithm", _) => {
                ("ssl.endpoint.identification.algorithm", value.replace("none", ""))
            }
            ("auto.offset.reset", _) if value != "error" => ("auto.offset.reset", value.clone()),
            ("transactional.id", _) => ("transactional.id", value.clone()),
            (name, _) if FIXED.contains(&name) => return Ok(()),
            (name, _) => {
                let mut known =
                    SAME.iter().map(|name| (*name, *name)).chain(RENAMED.iter().copied());
                let help =
                    "Flink uses Java's client; its page in Wasmill's manual lists the properties";
                let refusal = || no_equal(*place, &format!("the property `{name}`"), help);
                (known.find(|(ours, _)| *ours == name).ok_or_else(refusal)?.1, value.clone())
            }
        };
        java.insert(name, value);
        Ok(())
    }
}

/// A transaction stays open from one checkpoint to the end of the next, and must not time out.
fn check_timeout(step: &Table<'_>, timeout: &str, every: Duration) -> Parsed {
    let needed = (every + every.min(CHECKPOINT_ALLOWANCE)).as_millis();
    if timeout.parse::<u128>().is_ok_and(|timeout| timeout >= needed) {
        return Ok(());
    }
    let why = format!(
        "the checkpoint's `every` is too long for a `{TRANSACTION_TIMEOUT}` of {timeout}, so the \
         brokers would discard this sink's output"
    );
    let help = format!(
        "shorten `every`, or set that property to {needed} or more, up to the brokers' \
         `transaction.max.timeout.ms`"
    );
    Err(step.require("sink", "")?.error(why).help(help))
}

fn is_in_the_future(offset: KafkaOffset) -> bool {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    matches!(offset, KafkaOffset::Time(millis) if millis > now.as_millis() as i64)
}

/// As a string in a JAAS configuration.
fn quote(text: &str) -> String {
    let text = text.replace('\\', "\\\\").replace('"', "\\\"");
    format!("\"{}\"", text.replace('\n', "\\n").replace('\r', "\\r"))
}

fn spell(offset: KafkaOffset) -> String {
    match offset {
        KafkaOffset::Time(millis) => millis.to_string(),
        KafkaOffset::Latest => "latest".into(),
        KafkaOffset::Committed => "committed".into(),
        _ => "earliest".into(),
    }
}
