//! Turns away a client that speaks HTTP to a plain socket, whose headers would become records.

use std::time::{Duration, Instant};

use tokio::io::Interest;
use tokio::net::TcpStream;

use super::accept::answer_and_close;

pub const ADVICE: &str =
    "this port reads plain lines, and not HTTP; for that, use `source = \"http\"`";

const METHODS: [&str; 9] =
    ["POST ", "GET ", "PUT ", "HEAD ", "OPTIONS ", "PATCH ", "DELETE ", "TRACE ", "PRI "];
const MAX_HEAD: usize = 16 << 10;
/// How long bytes that may begin a request are held back, and how often more are looked for.
const WAIT: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_millis(10);

/// Waits for a client's first bytes, and reads none of them.
pub async fn speaks_http(socket: &TcpStream) -> bool {
    let (mut head, mut since) = (vec![0; MAX_HEAD], None);
    while let Ok(len @ 1..) = socket.peek(&mut head).await {
        if let Some(verdict) = is_request(&head[..len]) {
            return verdict;
        }
        let has_closed = socket.ready(Interest::READABLE).await.is_ok_and(|it| it.is_read_closed());
        if has_closed || since.get_or_insert_with(Instant::now).elapsed() > WAIT {
            // The rest may have come with the close.
            let len = socket.peek(&mut head).await.unwrap_or(0);
            return is_request(&head[..len]) == Some(true);
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
    false
}

pub async fn turn_away(socket: TcpStream) {
    let answer = format!(
        "HTTP/1.1 400 Bad Request\r\nConnection: close\r\nContent-Type: text/plain\r\n\
         Content-Length: {}\r\n\r\n{ADVICE}\n",
        ADVICE.len() + 1
    );
    answer_and_close(socket, &answer).await;
}

/// Whether input that begins with `head` is a request, if that can be told yet. A log may have
/// request lines too, so one counts only with CRLF, and with a header or a blank line after it.
fn is_request(head: &[u8]) -> Option<bool> {
    let agrees = |method: &&str| method.bytes().zip(head).all(|(wanted, byte)| wanted == *byte);
    if !METHODS.iter().any(agrees) {
        return Some(false);
    }
    let (line, rest) = head.split_at(memchr::memchr(b'\n', head)? + 1);
    let version = line.splitn(3, |byte| *byte == b' ').nth(2).unwrap_or_default();
    if !matches!(version, b"HTTP/1.1\r\n" | b"HTTP/1.0\r\n" | b"HTTP/2.0\r\n") {
        return Some(false);
    }
    let name =
        rest.iter().position(|byte| !byte.is_ascii_alphanumeric() && !b"-_".contains(byte))?;
    Some(rest[name] == if name == 0 { b'\r' } else { b':' })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_bytes_never_change_a_verdict() {
        let pieces =
            ["POST ", "GE", "T ", "/ ", "/ HTTP/1.1\r\n", "\r\n", "\n", "Host", ":", "\u{e9}"];
        let (mut rng, mut requests) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let head: String = (0..5).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            let early = is_request(&head.as_bytes()[..rng.usize(..=head.len())]);
            assert!(early.is_none() || early == is_request(head.as_bytes()), "{head:?}");
            requests += usize::from(early == Some(true));
        }
        assert!(requests > 0);
    }
}
