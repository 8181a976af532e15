//! A socket source that connects again.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsRawFd;

use super::rig::*;

/// Closes `socket` as a crashed machine's successor would, with a reset.
pub fn reset(socket: TcpStream) {
    let linger = libc::linger { l_onoff: 1, l_linger: 0 };
    let (value, len) = ((&raw const linger).cast(), size_of_val(&linger) as libc::socklen_t);
    #[allow(unsafe_code, reason = "the standard library cannot set this option")]
    // SAFETY: the socket is open, and `value` points to `len` bytes.
    let status = unsafe {
        libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_LINGER, value, len)
    };
    assert_eq!(status, 0);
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
    // A connection's own end holds a port that refuses, and that no other test can be given.
    let other = TcpListener::bind("127.0.0.1:0").unwrap();
    let holder = TcpStream::connect(other.local_addr().unwrap()).unwrap();
    let address = holder.local_addr().unwrap();
    let dir = printing("", &reconnecting(address), "");
    let mut waiting = dir.spawn(RUN);
    await_log(&mut waiting, "cannot connect");
    stop(waiting);

    let mut job = dir.spawn(RUN);
    await_log(&mut job, "cannot connect");
    reset(holder);
    let server = TcpListener::bind(address).unwrap();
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
