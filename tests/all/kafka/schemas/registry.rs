//! A registry that is down, refuses, or wants a login over TLS.

use std::process::Command;

use serde_json::{Value, json};
use wasmill::{Environment, Format, Kafka, KafkaOffset, Sink, Source};
use wasmill_tests::broker::jvm::run;
use wasmill_tests::{Running, Scratch, wait_until};

use super::avro::COUNT;
use super::confluent::{Registry, Schema, broker};
use super::*;
use crate::checkpoints::rig::{await_checkpoints, checkpoints};
use crate::http::rig as http;
use crate::kafka::topics::*;

fn counts(numbers: std::ops::Range<i32>) -> Vec<String> {
    numbers.map(|n| format!(r#"{{"n":{n}}}"#)).collect()
}

fn strs(texts: &[String]) -> Vec<&str> {
    texts.iter().map(String::as_str).collect()
}

fn await_warning(running: &mut Running) {
    wait_until("the job warns", || running.has_ended() || running.stderr().contains("asked again"));
}

#[test]
fn an_outage_holds_records_back_but_no_checkpoint_and_a_kill_loses_nothing() {
    let (broker, reading, writing) = (or_skip!(broker()), Registry::start(), Registry::start());
    let (from, to, values) = (broker.topic(1), broker.topic(1), counts(0..30));
    let write_version = |version: usize| {
        let text = COUNT.files[0].1.replace("Count", &format!("Count{version}"));
        let schema = Schema { files: &[("", &text)], message: "" };
        schema.serialize(Some(&reading), &from, &strs(&values[10 * version..][..10]))
    };
    let [first, second, third] = [0, 1, 2].map(write_version);
    let sink = sink(broker, &to, &(writing.keys("avro") + ", schema = 'count.avsc'"));
    let dir = job(OFTEN, &[&source(broker, &from, &reading.keys("avro")), &sink]);
    COUNT.save(&dir);
    let await_output =
        |count| wait_until("there is output", || visible(broker, &to).len() >= count);

    // A sink needs its registry only to start.
    writing.set("outage", 503);
    let mut running = dir.spawn(RUN);
    await_warning(&mut running);
    writing.set("outage", Value::Null);
    write(broker, &from, &first);
    await_output(10);

    reading.set("outage", 0);
    write(broker, &from, &second);
    wait_until("the source warns", || running.stderr().contains(&reading.url));
    await_checkpoints(&dir, 3);
    kill(running);
    let mut running = run_at(&dir, 2);
    await_warning(&mut running);
    stop(running);

    let mut running = dir.spawn(RUN);
    await_warning(&mut running);
    write(broker, &from, &third);
    assert_eq!(visible(broker, &to).len(), 10);
    reading.set("outage", Value::Null);
    await_output(30);
    stop(running);
    COUNT.expect(broker, Some(&writing), &to, &strs(&values));
}

#[test]
fn a_registry_that_refuses_or_stays_down_fails_the_job_and_no_record() {
    let (broker, registry) = (or_skip!(broker()), Registry::start());
    let from = filled(broker, 1, &COUNT.serialize(Some(&registry), "any", &["{'n': 1}"]));
    let fails = |url: &str, words| {
        let source = source(broker, &from, &format!("format = 'avro', registry = '{url}'"));
        let dir = job(OFF, &[&source, PRINT, "{ sink = 'stdout', input = 'in.errors' }"]);
        assert_eq!(dir.wasmill(RUN).fails(1, &[words]).stdout, "");
    };
    fails(&format!("{}/elsewhere", registry.url), "is the URL right?");
    registry.set("outage", 403);
    fails(&registry.url, "403 Forbidden");
    registry.set("outage", 200);
    fails(&registry.url, "does not answer as a schema registry does");

    let dir = Scratch::default();
    COUNT.save(&dir);
    registry.set("outage", 409);
    let keys = registry.keys("avro") + ", schema = 'count.avsc', subject = 'a/b'";
    write_json(&dir, broker, &from, &keys, &[])
        .fails(1, &["subject `a/b`", "409 Conflict: Out of order"]);
    registry.set("outage", 500);
    let keys = keys + ", properties.socket.timeout.ms = 4000";
    write_json(&dir, broker, &from, &keys, &[]).fails(1, &["has been down for 4s"]);
}

#[test]
fn a_sink_refuses_a_schema_whose_rules_it_would_skip() {
    let (broker, registry) = (or_skip!(broker()), Registry::start());
    let rules = json!({ "domainRules": [{ "type": "ENCRYPT" }] });
    registry.set("schemas", json!([{ "schema": "\"string\"", "ruleSet": rules }]));
    registry.set("subjects", json!({ "private": [1] }));
    let keys = registry.keys("avro") + ", subject = 'private'";
    write_json(&Scratch::default(), broker, &broker.topic(1), &keys, &[])
        .fails(1, &["it has rules"]);
}

#[test]
fn a_job_logs_in_over_tls_and_shows_its_password_nowhere() {
    let (broker, dir) = (or_skip!(broker()), Scratch::default());
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=registry \
                   -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out ca.pem";
    run(Command::new("openssl").args(request.split(' ')).current_dir(dir.path("")));
    dir.write("both.pem", dir.read("key.pem") + &dir.read("ca.pem"));
    let registry = Registry::with(json!({ "login": "ada:p/hunter2", "pem": dir.path("both.pem") }));
    let in_url = |password| {
        let url = registry.url.replace("//", &format!("//ada:{password}@"));
        format!("format = 'avro', registry = '{url}', registry_ca = 'ca.pem'")
    };
    let in_keys =
        registry.keys("avro") + ", registry_user = 'ada', registry_password = 'p/hunter2'";
    let (topic, file) = (broker.topic(1), ", schema = 'count.avsc'");
    COUNT.save(&dir);
    let write =
        |keys: &str| write_json(&dir, broker, &topic, &format!("{keys}{file}"), &[r#"{"n":1}"#]);
    let mut shown = vec![
        write(&in_keys).fails(1, &["certificate", "`registry_ca`"]).stderr,
        write(&in_url("hunter2")).fails(1, &["401 Unauthorized"]).stderr,
        write(&in_url("1/hunter2")).fails(2, &["percent-encoded"]).stderr,
    ];
    write(&(in_keys + ", registry_ca = 'ca.pem'")).ok();

    write_job(&dir, OFTEN, &[&source(broker, &topic, &in_url("p%2Fhunter2")), PRINT]);
    let mut command = dir.command(RUN);
    command.env("WASMILL_LOG", "debug");
    let mut running = Running::spawn(command);
    assert_eq!(running.wait_for(|output| output.ends_with('\n')), "{\"n\":1}\n");
    shown.push(dir.wasmill(&["status", "job", "--json"]).ok().stdout);
    shown.push(dir.wasmill(&["plan", "job.toml", "--format", "json"]).ok().stdout);
    write_job(&dir, OFTEN, &[&source(broker, &topic, &in_url("p%2fhunter2")), PRINT]);
    let applied = dir.wasmill(&["apply", "job", "job.toml"]).ok();
    shown.extend([applied.stdout + &applied.stderr, stop(running).stderr]);
    let files = checkpoints(&dir).into_iter().map(|file| std::fs::read(file).unwrap());
    shown.extend(files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
    shown.push(format!("{:?}", Kafka::new("b", "t").registry("http://a:hunter2@b")));
    for text in shown {
        // The second is how the header of a login as `ada` begins.
        assert!(!text.contains("hunter2") && !text.contains("YWRhO"), "{text}");
    }
}

#[test]
fn an_apply_gives_a_sink_its_changed_schema_file() {
    let (broker, registry, dir) = (or_skip!(broker()), Registry::start(), Scratch::default());
    let (topic, keys) = (broker.topic(1), registry.keys("avro"));
    COUNT.save(&dir);
    let to = sink(broker, &topic, &format!("{keys}, schema = 'count.avsc'"));
    write_job(&dir, OFTEN, &["{ id = 'in', source = 'http', listen = 0, format = 'jsonl' }", &to]);
    let (job, address) = http::start(&dir);
    http::post_all(&address, &[r#"{"n":1}"#]);
    wait_until("it is written", || {
        !read_json(&Scratch::default(), broker, &topic, &keys).0.is_empty()
    });
    let field = r#"[{"name": "m", "type": "int", "default": 0}, "#;
    dir.write("count.avsc", dir.read("count.avsc").replacen('[', field, 1));
    let applied = dir.wasmill(&["apply", "job", "job.toml"]).ok();
    assert!((applied.stdout + &applied.stderr).contains("`schema file` from"));
    http::post_all(&address, &[r#"{"m":2,"n":3}"#]);
    stop(job);
    let (values, _) = read_json(&Scratch::default(), broker, &topic, &keys);
    assert_eq!(values, [r#"{"n":1}"#, r#"{"m":2,"n":3}"#]);
}

#[test]
fn the_builder_turns_avro_into_protobuf() {
    let (broker, registry, dir) = (or_skip!(broker()), Registry::start(), Scratch::default());
    let count = Schema {
        files: &[("count.proto", "syntax = 'proto3'; message Count { sint64 n = 1; }")],
        message: "Count",
    };
    count.save(&dir);
    let (from, to) = (
        filled(broker, 1, &COUNT.serialize(Some(&registry), "any", &["{'n': -7}"])),
        broker.topic(1),
    );
    let topic = |name| Kafka::new(&broker.address, name).registry(&registry.url);
    let env = Environment::new("convert");
    env.add_source(Source::kafka(topic(&from).until(KafkaOffset::Latest)).format(Format::Avro))
        .add_sink(Sink::kafka(topic(&to).schema(dir.path("count.proto"))).format(Format::Protobuf));
    env.execute().unwrap();
    count.expect(broker, Some(&registry), &to, &["n: -7"]);
}
