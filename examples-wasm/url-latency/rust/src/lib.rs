//! Reads a web server's access log, and gives the 95th percentile of response times.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wasmill_udf::{Collector, Json, Result, aggregate, map};

#[derive(Debug, PartialEq, Deserialize, Serialize)]
struct Request {
    url: String,
    time: String,
    millis: u32,
}

/// Reads the common log format with the response time in seconds at its end:
/// `192.0.2.7 - - [04/Mar/2026:10:00:01 +0000] "GET /cart?item=7 HTTP/1.1" 200 512 0.123`.
#[map]
fn parse(line: &str) -> Result<Json<Request>> {
    let time = between(line, '[', ']').ok_or("the line has no [time]")?;
    let request = between(line, '"', '"').ok_or("the line has no \"request\"")?;
    let target = request.split(' ').nth(1).ok_or("the request has no URL")?;
    let url = target.split_once('?').map_or(target, |(path, _query)| path);
    let seconds = line.split_ascii_whitespace().next_back().and_then(|s| s.parse::<f64>().ok());
    let seconds = seconds.filter(|s| *s >= 0.0).ok_or("the line has no response time")?;
    let millis = (seconds * 1000.0).round() as u32;
    Ok(Json(Request { url: url.to_owned(), time: time.to_owned(), millis }))
}

fn between(text: &str, open: char, close: char) -> Option<&str> {
    Some(text.split_once(open)?.1.split_once(close)?.0)
}

/// How many requests took each number of milliseconds. It is exact, and grows with the spread of
/// the times rather than with the traffic.
#[derive(Default, Deserialize, Serialize)]
struct Histogram(BTreeMap<u32, u64>);

#[derive(Debug, PartialEq, Deserialize, Serialize)]
struct Summary {
    requests: u64,
    p95_ms: u32,
}

#[aggregate(name = "p95", associative)]
impl Histogram {
    fn add(&mut self, Json(request): Json<Request>) {
        *self.0.entry(request.millis).or_default() += 1;
    }

    fn merge(&mut self, other: Self) {
        for (millis, count) in other.0 {
            *self.0.entry(millis).or_default() += count;
        }
    }

    /// The least time that 95% of the requests stayed within.
    fn result(self, out: &mut Collector<Json<Summary>>) {
        let requests: u64 = self.0.values().sum();
        let mut within = 0;
        for (p95_ms, count) in self.0 {
            within += count;
            if within * 100 >= requests * 95 {
                return out.emit(Summary { requests, p95_ms });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(millis: u32) -> Json<Request> {
        Json(Request { url: "/cart".into(), time: "04/Mar/2026:10:00:01 +0000".into(), millis })
    }

    #[test]
    fn the_query_is_no_part_of_the_url() {
        let line = r#"::1 - - [04/Mar/2026:10:00:01 +0000] "GET /cart?a=7 HTTP/1.1" 200 5 0.123"#;
        assert_eq!(parse(line).unwrap(), request(123));
        assert!(parse(&line[..50]).is_err());
    }

    #[test]
    fn merged_halves_give_the_percentile_of_the_whole() {
        let (mut fast, mut slow) = (Histogram::default(), Histogram::default());
        (1..=50).for_each(|millis| fast.add(request(millis)));
        (51..=100).for_each(|millis| slow.add(request(millis)));
        fast.merge(slow);
        let mut out = Collector::new();
        fast.result(&mut out);
        assert_eq!(out.values(), [Json(Summary { requests: 100, p95_ms: 95 })]);
    }
}
