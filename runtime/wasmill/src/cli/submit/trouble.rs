//! Makes a Java stack trace into a message.

use wasmill_sandbox::escape_controls;

const EVERYWHERE: &str =
    "in Flink's lib/ on the JobManager and on every TaskManager, and restart them";

/// The root cause in `trace`, without `secrets`, and with advice where the cluster lacks a jar.
pub fn explain(trace: &str, secrets: &[String]) -> String {
    let hide = |text: String, secret: &String| text.replace(secret, "[hidden]");
    let trace = secrets.iter().filter(|secret| !secret.is_empty()).fold(trace.to_owned(), hide);
    let causes: Vec<_> = trace.split("\nCaused by: ").map(without_frames).collect();
    let lacks = |package: &str| {
        causes.iter().any(|cause| {
            let class = ["java.lang.ClassNotFoundException: ", "java.lang.NoClassDefFoundError: "];
            let class = class.iter().find_map(|name| cause.strip_prefix(name));
            class.is_some_and(|class| class.replace('/', ".").starts_with(package))
        })
    };
    if lacks("org.apache.flink.connector.kafka.") || lacks("org.apache.kafka.") {
        return format!(
            "the cluster lacks Flink's Kafka connector\nhelp: put \
             flink-connector-kafka-5.0.0-2.2.jar and the jars that it depends on, such as \
             kafka-clients, {EVERYWHERE}"
        );
    } else if lacks("wasmill.flink.") {
        return format!(
            "the cluster lacks Wasmill's jar\nhelp: put wasmill-flink.jar, which \
             `scripts/build-flink` builds, {EVERYWHERE}"
        );
    }
    // Wasmill's own exceptions say all that there is to say.
    let own = causes.iter().rev().find_map(|cause| {
        cause.split_once(": ").filter(|(class, _)| class.starts_with("wasmill.flink."))
    });
    let root = own.map_or(causes.last().copied().unwrap_or_default(), |(_, message)| message);
    root.lines().map(escape_controls).collect::<Vec<_>>().join("\n")
}

fn without_frames(cause: &str) -> &str {
    cause.split("\n\t").next().unwrap_or_default().trim()
}

#[cfg(test)]
mod tests {
    use super::explain;

    #[test]
    fn the_last_cause_is_shown_without_frames_or_secrets() {
        let trace = "a.Outer: it failed\n\tat a.B.c(B.java:1)\n\
                     Caused by: a.Inner: no login as \"ada\" with \"s3cret\"\n\tat d\n\t... 3 more\n";
        let shown = explain(trace, &["s3cret".into(), String::new()]);
        assert_eq!(shown, "a.Inner: no login as \"ada\" with \"[hidden]\"");
    }
}
