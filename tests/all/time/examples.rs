//! Each example's job file, against results that are worked out here from its sample data.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};
use wasmill_tests::{Finished, Scratch, repo};

use super::{int, json_lines, text};

/// 2026-03-04T10:00:00Z, when the samples begin.
const TEN: i64 = 1_772_618_400_000;

fn run(example: &str) -> Finished {
    let job = repo(&format!("examples-wasm/{example}/job.toml"));
    Scratch::default().wasmill(&["run", job.to_str().unwrap()]).ok()
}

fn sample(path: &str) -> String {
    fs::read_to_string(repo("examples-wasm").join(path)).unwrap()
}

/// The start of the minute in a text that has `10:MM:` in it.
fn minute(time: &str) -> i64 {
    TEN + 60_000 * time.split_once("10:").unwrap().1[..2].parse::<i64>().unwrap()
}

/// Compares key, value and the time called `time` of each result, in any order.
#[track_caller]
fn assert_results(found: &[Value], time: &str, expected: impl IntoIterator<Item = Value>) {
    let row = |result: &Value| json!([result["key"], result[time], result["value"]]);
    let (mut found, mut expected): (Vec<_>, Vec<_>) =
        (found.iter().map(row).collect(), expected.into_iter().collect());
    for rows in [&mut found, &mut expected] {
        rows.sort_by_key(|row| (text(&row[0]).to_owned(), int(&row[1])));
    }
    assert!(expected.len() > 1, "the sample shows too little");
    assert_eq!(found, expected);
}

#[test]
fn url_latency() {
    let log = sample("url-latency/access.log");
    let (whole, broken): (Vec<_>, Vec<_>) = log.lines().partition(|line| line.contains("HTTP/1.1"));
    let mut times = BTreeMap::<_, Vec<i64>>::new();
    for line in whole {
        let words: Vec<_> = line.split(' ').collect();
        let group = (words[6].split('?').next().unwrap(), minute(words[3]));
        times.entry(group).or_default().push(words[10].replace('.', "").parse().unwrap());
    }
    let expected = times.into_iter().map(|((url, start), mut times)| {
        times.sort();
        let p95 = times[(times.len() * 95).div_ceil(100) - 1];
        json!([url, start, { "requests": times.len(), "p95_ms": p95 }])
    });
    let (results, errors): (Vec<_>, Vec<_>) =
        run("url-latency").json().into_iter().partition(|record| record.get("key").is_some());
    assert_results(&results, "window_start", expected);
    assert_eq!(errors.iter().map(|e| text(&e["value"]["input"])).collect::<Vec<_>>(), broken);
}

#[test]
fn top_words() {
    let mut counts = BTreeMap::<_, BTreeMap<String, i64>>::new();
    for message in json_lines(&sample("top-words/messages.jsonl")) {
        let counts = counts.entry(minute(text(&message["sent"]))).or_default();
        for word in text(&message["text"]).trim_end_matches(['.', '!']).split(' ') {
            *counts.entry(word.to_lowercase()).or_default() += 1;
        }
    }
    let expected = counts.into_iter().map(|(start, counts)| {
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|(_, count)| -count);
        let top = counts[..10].iter().map(|(word, count)| json!({ "word": word, "count": count }));
        json!(["top", start, top.collect::<Value>()])
    });
    assert_results(&run("top-words").json(), "window_start", expected);
}

#[test]
fn mask() {
    let mut tickets = sample("mask/tickets.jsonl").replace("User2@Example", "user2@example");
    for row in sample("mask/pseudonyms.csv").lines().skip(1) {
        let (address, pseudonym) = row.split_once(',').unwrap();
        tickets = tickets.replace(address, pseudonym);
    }
    for unknown in ["visitor@example.org", "billing@example.net", "user1.home@example.org"] {
        tickets = tickets.replace(unknown, "[email]");
    }
    for last in ["01", "42", "77"] {
        tickets = tickets.replace(&format!("\"phone\":\"+1-202-555-01{last}\","), "");
    }
    assert!(!tickets.contains('@') && !tickets.contains("phone"));
    assert_eq!(run("mask").json(), json_lines(&tickets));
}

#[test]
fn card_fraud() {
    let charges = json_lines(&sample("card-fraud/charges.jsonl"));
    let expected = charges.iter().enumerate().filter_map(|(index, charge)| {
        let is_probe =
            |other: &&Value| other["card"] == charge["card"] && int(&other["cents"]) <= 100;
        let probe = charges[..index].iter().rfind(is_probe)?;
        let after = int(&charge["ts"]) - int(&probe["ts"]);
        let alert =
            json!({ "probe_cents": probe["cents"], "cents": charge["cents"], "after_ms": after });
        (int(&charge["cents"]) >= 50_000 && after <= 60_000)
            .then(|| json!([charge["card"], charge["ts"], alert]))
    });
    assert_results(&run("card-fraud").json(), "time", expected);
}

#[test]
fn events() {
    let mut totals = BTreeMap::<_, i64>::new();
    for event in json_lines(&sample("events/events.jsonl")) {
        let group = (text(&event["user"]).to_owned(), int(&event["ts"]) / 10_000 * 10_000);
        *totals.entry(group).or_default() += int(&event["amount"]);
    }
    let expected = totals.into_iter().map(|((user, start), total)| json!([user, start, total]));
    assert_results(&run("events").json(), "window_start", expected);
}

#[test]
fn inactivity() {
    let expected = [("attic", 50, 3), ("cellar", 60, 4), ("cellar", 140, 3), ("hall", 140, 12)];
    let row = |(sensor, second, readings)| json!([sensor, TEN + second * 1000_i64, readings]);
    assert_results(&run("inactivity").json(), "time", expected.map(row));
}

#[test]
fn counters() {
    for version in ["v1", "v2"] {
        let visits = json_lines(&sample(&format!("counter-{version}/visits.jsonl")));
        let line = |(index, visit): (usize, &Value)| {
            let number = visits[..=index].iter().filter(|other| *other == visit).count();
            format!("{}\t{version}:{number}", text(&visit["page"]))
        };
        let expected: Vec<_> = visits.iter().enumerate().map(line).collect();
        assert_eq!(run(&format!("counter-{version}")).lines(), expected);
    }
}
