//! A listening source among clients that stall, flood and break off.

use std::io::ErrorKind;
use std::net::TcpStream;
use std::time::Duration;

use super::rig::*;

const LISTEN: &str = "source = 'socket', listen = 0";

/// The job, and the address that it logged.
pub fn listening(mut job: Running) -> (Running, String) {
    let address =
        |log: String| Some(log.split_once("listening on ")?.1.split_once('\n')?.0.to_owned());
    wait_until("it listens", || address(job.stderr()).is_some() || job.has_ended());
    let address = address(job.stderr()).unwrap_or_else(|| panic!("{}", job.stderr()));
    assert!(address.starts_with("127.0.0.1:"), "{address}");
    (job, address)
}

fn client(address: &str, bytes: impl AsRef<[u8]>) -> TcpStream {
    let mut client = TcpStream::connect(address).unwrap();
    client.write_all(bytes.as_ref()).unwrap();
    client
}

#[test]
fn each_client_has_its_header_and_its_lines() {
    let dir = printing("", &format!("{LISTEN}, format = 'csv'"), ERRORS);
    let (mut job, address) = listening(dir.spawn(RUN));
    let mut first = client(&address, "a,b\n1,2\n");
    await_line(&mut job, r#"{"a":"1","b":"2"}"#);
    client(&address, "b;c\n3;4\n");
    await_line(&mut job, r#"{"b":"3","c":"4"}"#);
    first.write_all(b"5,6,7\n").unwrap();
    assert_eq!(await_failures(&dir, 1)[0].0, format!("{}:3", first.local_addr().unwrap()));
}

#[test]
fn a_bad_client_loses_only_its_connection() {
    let dir = printing("", LISTEN, "");
    let (mut job, address) = listening(dir.spawn(RUN));
    let _stalled = client(&address, "never ends");
    super::reconnect::reset(client(&address, ""));
    let zip = client(&address, b"PK\x03\x04...");
    await_log(&mut job, &format!("cannot read {}: it is a workbook", zip.local_addr().unwrap()));

    let broken = client(&address, "whole\nhal");
    await_line(&mut job, "whole");
    super::reconnect::reset(broken);
    await_log(&mut job, "lost the client");
    client(&address, "next\n");
    let log = assert_prints(job, &["whole", "next"]);
    assert_eq!(log.matches("lost the client").count(), 1, "a silent probe is no news: {log}");
}

#[test]
fn text_that_cannot_be_read_any_further_fails_as_a_record() {
    let dir = printing("", &format!("{LISTEN}, format = 'jsonl'"), "");
    let (job, address) = listening(dir.spawn(RUN));
    client(&address, "[\n{\"n\":1}\n] stray [\n{\"n\":2}]\n");
    job.wait().fails(1, &["that connection is closed"]);
}

#[test]
fn a_flood_is_held_back_and_starves_nobody() {
    let dir = printing("", &format!("{LISTEN}, rate = 200"), "");
    let (mut job, address) = listening(dir.spawn(RUN));
    let mut flood = client(&address, "");
    flood.set_write_timeout(Some(Duration::from_millis(200))).unwrap();
    let lines = "flood\n".repeat(10_000);
    let refused = (0..5000).find_map(|_| flood.write_all(lines.as_bytes()).err());
    assert_eq!(refused.map(|error| error.kind()), Some(ErrorKind::WouldBlock));
    let before = job.stdout().lines().count();
    client(&address, "quiet\n");
    await_line(&mut job, "quiet");
    // One chunk of the flood has more lines than this.
    assert!(job.stdout().lines().position(|line| line == "quiet").unwrap() < before + 2500);
    stop(job);
}

#[test]
fn clients_past_the_limit_wait() {
    let dir = printing("", LISTEN, "");
    let (mut job, address) = listening(spawn_with_descriptors(&dir, 64));
    let clients: Vec<_> = (0..80).map(|n| client(&address, format!("{n}\n"))).collect();
    await_log(&mut job, "it has 32 clients, which is the limit");
    assert_eq!(job.wait_for(|out| out.lines().count() >= 32).lines().count(), 32);
    drop(clients);
    job.wait_for(|out| out.lines().count() == 80);
}

#[test]
fn unfinished_lines_are_limited_together() {
    let dir = printing("", LISTEN, ERRORS);
    let (job, address) = listening(dir.spawn(RUN));
    let long = vec![b'x'; 15 << 20];
    // The one that is closed may still be writing.
    let hoard =
        |_| Some(client(&address, "")).filter(|c| Write::write_all(&mut { c }, &long).is_ok());
    let _hoarders: Vec<_> = (0..18).map(hoard).collect();
    let (_, why) = &await_failures(&dir, 1)[0];
    assert!(why.contains("unfinished lines hold more than the limit of 256MiB"), "{why}");
    client(&address, "next\n");
    assert_prints(job, &["next"]);
}

#[test]
fn a_huge_line_is_not_held() {
    let dir = printing("max_record = '1MiB'", LISTEN, ERRORS);
    let (job, address) = listening(dir.spawn(RUN));
    assert_huge_line_is_refused(&dir, job, client(&address, ""));
}
