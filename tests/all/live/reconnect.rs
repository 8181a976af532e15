//! A socket source that connects again.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use rustix::net::{self, AddressFamily, SocketType, sockopt};

use super::rig::*;

/// Closes `socket` as a crashed machine's successor would, with a reset.
pub fn reset(socket: TcpStream) {
    sockopt::set_socket_linger(socket, Some(Duration::ZERO)).unwrap();
}

fn reconnecting(address: SocketAddr) -> String {
    format!("source = 'socket', address = '{address}', reconnect = true")
}

fn accept(server: &TcpListener, text: &str) -> TcpStream {
    server.set_nonblocking(true).unwrap();
    let mut peer = None;
    wait_until("the job connects", || {
        peer = server.accept().ok();
        peer.is_some()
    });
    let mut peer = peer.unwrap().0;
    peer.set_nonblocking(false).unwrap();
    peer.write_all(text.as_bytes()).unwrap();
    peer
}

#[test]
fn it_waits_for_its_peer_and_comes_back() {
    // Bound and not listening yet, so that it refuses, and no other test can be given its port.
    let socket = net::socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    rustix::io::fcntl_setfd(&socket, rustix::io::FdFlags::CLOEXEC).unwrap();
    net::bind(&socket, &SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
    let server = TcpListener::from(socket);
    let address = server.local_addr().unwrap();
    let dir = printing("", &reconnecting(address), "");
    let mut waiting = dir.spawn(RUN);
    await_log(&mut waiting, "cannot connect");
    stop(waiting);

    let mut job = dir.spawn(RUN);
    await_log(&mut job, "cannot connect");
    net::listen(&server, 8).unwrap();
    accept(&server, "one\ntwo");
    let broken = accept(&server, "three\nhal");
    await_line(&mut job, "three");
    reset(broken);
    let _last = accept(&server, "four\n");
    let log = assert_prints(job, &["one", "two", "three", "four"]);
    let count = |words| log.matches(words).count();
    assert_eq!((count("cannot connect"), count("lost the connection")), (1, 2), "{log}");
}

#[test]
fn input_that_cannot_be_decoded_fails_the_job() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    let dir = printing("", &reconnecting(address), "");
    let job = dir.spawn(RUN);
    accept(&server, "PK\x03\x04...");
    job.wait().fails(1, &[&format!("cannot read {address}: it is a workbook")]);
}

#[test]
fn a_huge_line_is_not_held() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let dir = printing("max_record = '1MiB'", &reconnecting(server.local_addr().unwrap()), ERRORS);
    let job = dir.spawn(RUN);
    assert_huge_line_is_refused(&dir, job, accept(&server, ""));
}
