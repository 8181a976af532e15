//! SASL over TLS, and where a password must not show.

use std::fs;

use wasmill_tests::broker::{Broker, PASSWORD, USER};
use wasmill_tests::{Running, Scratch, wait_until};

use super::rig::*;
use super::topics::*;
use crate::checkpoints::rig::checkpoints;

/// A job in the folder `job`, so that its relative paths are not the working directory's.
fn secured(broker: &Broker, from: &str, to: &str, password: &str, trust: &str) -> Scratch {
    let login = format!(
        "properties = {{ 'security.protocol' = 'SASL_SSL', 'sasl.mechanism' = 'SCRAM-SHA-256', \
         'sasl.username' = '{USER}', 'sasl.password' = '{password}', debug = 'security,conf'{trust} }}"
    );
    let source = source(broker, from, &format!("group = '{from}', {login}"));
    let dir = job(&OFTEN.replace("'state", "'../state"), &[&source, &sink(broker, to, &login)]);
    dir.write(
        "job/job.toml",
        dir.read("job.toml").replace(&broker.address, &broker.secured_address),
    );
    dir.write("job/ca.pem", fs::read(broker.certificate()).unwrap());
    dir
}

fn run_verbosely(dir: &Scratch) -> Running {
    let mut command = dir.command(&["run", "job/job.toml"]);
    command.env("WASMILL_LOG", "debug");
    Running::spawn(command)
}

const TRUST: &str = ", 'ssl.ca.location' = 'ca.pem'";

#[test]
fn a_job_logs_in_over_tls_and_shows_its_password_nowhere() {
    let broker = or_skip!(shared());
    let (from, to) = (filled(broker, 2, &numbers(0..100, 2)), broker.topic(2));
    let dir = secured(broker, &from, &to, PASSWORD, TRUST);
    let mut running = run_verbosely(&dir);
    wait_until("the records are copied", || {
        running.has_ended() || visible(broker, &to).len() == 100
    });
    let mut shown = vec![dir.wasmill(&["status", "job", "--json"]).stdout];
    shown.push(stop(running).says(&["SCRAM-SHA-256"]).stderr);
    assert_numbers(&read_numbers(broker, &to), 0..100);
    assert_eq!(committed(broker, &from, &from), [50, 50]);
    for layer in ["transformations", "stream", "job", "execution"] {
        shown.push(
            dir.wasmill(&["plan", "job/job.toml", "--layer", layer, "--format", "json"])
                .ok()
                .stdout,
        );
    }
    let files = checkpoints(&dir).into_iter().map(|file| fs::read(file).unwrap());
    shown.extend(files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
    for text in shown {
        assert!(!text.is_empty() && !text.contains(PASSWORD), "{text}");
    }
}

#[test]
fn a_bad_login_or_certificate_fails_the_start() {
    let broker = or_skip!(shared());
    let topic = broker.topic(1);
    let cases = [
        ("not-the-password", TRUST, "Authentication failed"),
        (PASSWORD, "", "certificate verify failed"),
        (PASSWORD, ", 'ssl.ca.location' = 'missing.pem'", "ssl.ca.location"),
    ];
    for (password, trust, why) in cases {
        let dir = secured(broker, &topic, &topic, password, trust);
        let failed = run_verbosely(&dir).finish().fails(1, &[]);
        assert!(failed.stderr.lines().last().unwrap().contains(why), "{}", failed.stderr);
        assert!(!failed.stderr.contains(password), "{}", failed.stderr);
    }
}

#[test]
fn a_mistake_in_the_job_file_is_shown_without_the_password() {
    let lines = [
        r#"properties = { "sasl.password" = "hunter2", "no.such" = 1 }"#,
        r#"properties = { "no.such" = 1, 'ssl.key.password'='hun", ter2' }"#,
        r#"properties = { sasl.password = "é\", hunter2", acks = 0 }"#,
        r#"properties = { "sasl.password" = "hunter2 }"#,
        r#"properties = { "sasl.password": "hunter2" }"#,
        r#"properties = { "sasl.password" = hunter2 }"#,
        r#"properties = { "sasl.pasword" = "hunter2" }"#,
        r#"properties = { "sasl.password" = "hun"ter2" }"#,
        r#"properties = { "sasl.password" = "x${hunter2}" }"#,
        r#"properties = { "sasl.jaas.config" = 'Module required password="hunter2";' }"#,
        r#"propertys = { "sasl.password" = "hunter2" }"#,
        "properties.\"ssl.key.pem\" = \"\"\"\nhunter2\\q\n\"\"\"",
    ];
    for line in lines {
        let toml =
            "[[step]]\nsource = 'stdin'\n[[step]]\nsink = 'kafka'\nbrokers = 'b'\ntopic = 't'";
        let dir = Scratch::with_job(&[], &format!("{toml}\n{line}\n"));
        let failed = dir.wasmill(&["check", "job.toml"]).fails(2, &["job.toml:", "***"]);
        assert!(!failed.stderr.contains("ter2"), "{}", failed.stderr);
    }
    let topic = wasmill::Kafka::new("b", "t").property("sasl.password", "hunter2");
    assert!(!format!("{:?}", wasmill::Source::kafka(topic)).contains("hunter2"));
}
