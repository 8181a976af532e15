//! Addresses, routes, and what the server refuses.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::time::Instant;

use rustix::process::Signal;
use serde_json::Value;
use wasmill_tests::repo;

use super::rig::{MARKUP, Reply, Served, echo_job};

#[test]
fn an_address_without_a_host_is_loopback() {
    for address in ["0", ":0", "127.0.0.1:0"] {
        let served = Served::echo(address);
        assert!(served.address.starts_with("127.0.0.1:"), "{}", served.address);
        assert_eq!(served.get("/health").code, 200);
        served.job.finish().ok();
    }
}

#[test]
fn a_wrong_address_or_a_taken_port_keeps_the_job_from_starting() {
    let dir = echo_job();
    let run = |address: &str| dir.wasmill(&["run", "job.toml", "--http", address]);
    for address in ["", ":", "localhost", "65536", "::1:80", "[x]:80", "http://localhost:80"] {
        run(address).fails(2, &["is not an address", "HOST:PORT"]);
    }
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    run(&port).fails(1, &["cannot serve on", &port]);
}

#[test]
fn each_route_answers_get_and_head() {
    let served = Served::echo("0");
    for (path, code, content_type, text) in [
        ("/", 200, "text/html", "<!doctype html>"),
        ("/main.js", 200, "text/javascript", "status.json"),
        ("/metrics", 200, "text/plain; version=0.0.4", "# TYPE wasmill_"),
        ("/health", 200, "text/plain", "running\n"),
        ("/healthz?verbose", 200, "text/plain", "running\n"),
        ("/status", 200, "application/json", r#""state":"running""#),
        ("/status.json", 200, "application/json", r#""state":"running""#),
        ("/job.toml", 404, "text/plain", "/status"),
        ("/../job.toml", 404, "text/plain", "/status"),
    ] {
        let (get, head) = (served.get(path), served.send(&format!("HEAD {path} HTTP/1.0\r\n\r\n")));
        assert_eq!((get.code, head.code, &*head.body), (code, code, ""), "{path}");
        assert!(get.body.contains(text), "{path}: {}", get.body);
        assert!(get.header("Content-Type").starts_with(content_type), "{path}");
        assert_eq!(get.header("Content-Length"), get.body.len().to_string());
        assert_ne!(head.header("Content-Length"), "0");
        let policy = get.header("Content-Security-Policy");
        assert!(policy.starts_with("default-src 'none';") && !policy.contains("unsafe"));
    }
}

#[test]
fn other_methods_and_broken_or_huge_requests_are_refused() {
    let served = Served::echo("0");
    let filler = "x".repeat(100_000);
    for method in ["POST", "PUT", "DELETE", "OPTIONS"] {
        let request =
            format!("{method} /status HTTP/1.1\r\nContent-Length: 100000\r\n\r\n{filler}");
        let reply = served.send(&request);
        assert_eq!((reply.code, reply.header("Allow")), (405, "GET, HEAD"));
    }
    assert_eq!(served.send("\0\0\0\r\n\r\n").code, 400);
    assert_eq!(served.get(&format!("/{filler}")).code, 431);
    assert_eq!(served.send(&format!("GET / HTTP/1.1\r\n{}\r\n", "A: b\r\n".repeat(200))).code, 431);
    assert_eq!(served.get("/health").code, 200);
}

#[test]
fn on_loopback_only_localhost_and_ip_addresses_are_hosts() {
    let code = |served: &Served, host| {
        served.send(&format!("GET /status HTTP/1.1\r\nhOsT: {host}\r\n\r\n")).code
    };
    let served = Served::echo("0");
    for host in ["localhost", "LOCALHOST:80", "127.0.0.1", "127.0.0.1:9", "[::1]", "[::1]:80"] {
        assert_eq!(code(&served, host), 200, "{host}");
    }
    for host in ["shop.example", "localhost.example:80", "127.0.0.1.example", "localhost:x", ""] {
        assert_eq!(code(&served, host), 403, "{host}");
    }
    assert_eq!(code(&Served::echo("0.0.0.0:0"), "shop.example"), 200);
}

#[test]
fn a_request_may_come_in_pieces_while_others_are_served() {
    let served = Served::echo("0");
    let mut slow = served.connect();
    slow.write_all(b"GET /hea").unwrap();
    assert_eq!(served.get("/health").code, 200);
    slow.write_all(b"lth HTTP/1.1\r\n\r\n").unwrap();
    assert_eq!(Reply::read(&slow).body, "running\n");
}

#[test]
fn silent_clients_are_limited_and_dropped_and_never_hold_the_job_up() {
    let mut served = Served::echo("0");
    let start = Instant::now();
    let silent: Vec<_> = (0..64).map(|_| served.connect()).collect();
    served.job.send("still going\n");
    served.job.wait_for(|out| out == "still going\n");
    assert_eq!(served.get("/health").code, 200);
    // A lower bound, which a slow machine cannot break.
    assert!(start.elapsed().as_secs() >= 4, "a 65th client was served at once");
    for mut stream in silent {
        assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    }
    let _open = served.connect();
    served.job.finish().ok();
}

#[test]
fn a_stopping_job_is_healthy() {
    let mut served = Served::stalled();
    served.job.signal(Signal::TERM);
    served.wait_for("/state", |state| state == "stopping");
    let reply = served.get("/health");
    assert_eq!((reply.code, &*reply.body), (200, "stopping\n"));
}

fn collect_fields(value: &Value, fields: &mut BTreeSet<String>) {
    // The members of `bytes` are step ids.
    for (name, value) in value.as_object().into_iter().flatten() {
        fields.insert(name.clone());
        if name != "bytes" {
            collect_fields(value, fields);
        }
    }
    value.as_array().into_iter().flatten().for_each(|value| collect_fields(value, fields));
}

#[test]
fn the_status_is_the_jobs_and_each_field_is_documented() {
    let served = Served::branches();
    assert_eq!(served.swap_counter("counter-v2"), Some(0));
    let status = served.status();
    assert_eq!(status["recent_errors"][0]["input"], MARKUP);
    assert_eq!(status["swaps"][0]["to"], served.counter_hash());

    let manual = std::fs::read_to_string(repo("docs/reference/monitoring.md")).unwrap();
    let mut fields = BTreeSet::new();
    collect_fields(&status, &mut fields);
    fields.retain(|field| !manual.contains(&format!("`{field}`")));
    assert!(fields.is_empty(), "docs/reference/monitoring.md lacks {fields:?}");
}
