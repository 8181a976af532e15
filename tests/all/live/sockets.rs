//! `listen` and `reconnect`.

use std::io::Write;
use std::net::{TcpListener, TcpStream};

use wasmill_tests::{Running, Scratch, wait_until};

use super::{gives, start, stop};

fn job(top: &str, source: &str) -> Scratch {
    let steps = format!("{{ id = 'in', source = 'socket', {source} }}, {{ sink = 'stdout' }}");
    Scratch::with_job(&[], &format!("{top}\nstep = [{steps}]"))
}

fn address(running: &Running) -> String {
    let find =
        || Some(running.stderr().split_once("listening on ")?.1.split_once('\n')?.0.to_owned());
    wait_until("it listens", || find().is_some());
    find().unwrap()
}

#[test]
fn the_lines_of_many_clients_never_mix() {
    let dir = job("", "listen = 0");
    let mut running = start(&dir);
    let address = address(&running);
    assert!(address.starts_with("127.0.0.1:"));
    let mut stalled = TcpStream::connect(&address).unwrap();
    stalled.write_all(b"never finished").unwrap();
    let mut clients: Vec<_> = (0..100).map(|_| TcpStream::connect(&address).unwrap()).collect();
    for piece in ["a-", "b\na-", "b"] {
        for (n, client) in clients.iter_mut().enumerate() {
            client.write_all(piece.replace('-', &n.to_string()).as_bytes()).unwrap();
        }
    }
    drop(clients);
    running.wait_for(|out| out.matches('\n').count() == 200);
    let mut expected: Vec<_> = (0..200).map(|n| format!("a{}b", n / 2)).collect();
    expected.sort();
    assert_eq!(stop(running).sorted(), expected);
}

#[test]
fn a_line_past_the_limit_is_refused_before_it_ends_and_names_its_client() {
    let dir = job("max_record = 1000", "listen = '127.0.0.1:0'");
    let running = start(&dir);
    let mut client = TcpStream::connect(address(&running)).unwrap();
    client.write_all(format!("a\n{}", "x".repeat(5000)).as_bytes()).unwrap();
    let place = format!("{}:2", client.local_addr().unwrap());
    assert_eq!(running.wait().fails(1, &["`max_record`", &place]).stdout, "a\n");
}

#[test]
fn a_port_in_use_and_keys_that_clash_are_refused() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let listen = format!("listen = '{}'", taken.local_addr().unwrap());
    job("", &listen).run("").fails(1, &["cannot listen on", "in use"]);
    job("", "listen = 0, reconnect = true").run("").fails(2, &["`reconnect`", "`listen`"]);
    job("", "listen = 'nowhere'").run("").fails(2, &["HOST:PORT"]);
}

#[test]
fn a_source_connects_again_and_stops_while_its_peer_is_gone() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let dir = job("", &format!("address = '{}', reconnect = true", server.local_addr().unwrap()));
    let mut running = start(&dir);
    for text in ["a\nb", "c\n"] {
        server.accept().unwrap().0.write_all(text.as_bytes()).unwrap();
    }
    gives(&mut running, "a\nb\nc\n");
    stop(running).says(&["lost the connection", "retrying"]);
}
