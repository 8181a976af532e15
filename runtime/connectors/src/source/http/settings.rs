//! What a job may say about an HTTP source.

use std::net::SocketAddr;
use std::time::Duration;

use wasmill_engine::connector::Check;

use crate::Secret;
use crate::source::socket::{check_address, listen_address};

pub const NEEDS_TOKEN: &str = "beyond loopback, an http source needs a `token`";

/// Where an HTTP source listens, whom it admits, and its limits.
#[derive(Clone, Debug)]
pub struct Http {
    pub(super) address: String,
    pub(super) token: Option<Secret>,
    pub(super) max_body: usize,
    pub(super) max_backlog: usize,
    pub(super) timeout: Duration,
}

impl Http {
    /// Listens on `HOST:PORT`, or on `PORT` on loopback.
    pub fn listen(address: &str) -> Self {
        Http {
            address: listen_address(address),
            token: None,
            max_body: 16 << 20,
            max_backlog: 64 << 20,
            timeout: Duration::from_secs(30),
        }
    }

    /// Admits only requests with `Authorization: Bearer TOKEN`. It is needed beyond loopback.
    pub fn token(self, token: &str) -> Self {
        Http { token: Some(Secret::new(token)), ..self }
    }

    /// Refuses a body of more bytes than this, before or after decompression. By default 16 MiB.
    pub fn max_body(self, max_body: usize) -> Self {
        Http { max_body, ..self }
    }

    /// Refuses requests while this many bytes of records wait for the job, or for its next
    /// checkpoint. By default 64 MiB.
    pub fn max_backlog(self, max_backlog: usize) -> Self {
        Http { max_backlog, ..self }
    }

    /// Gives a client this long for a request's head, and as long for its body. By default 30 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        Http { timeout, ..self }
    }

    /// The most bytes that all bodies being received may have, and the records of any one.
    pub(super) fn max_buffered(&self) -> usize {
        self.max_body.saturating_mul(4).max(64 << 20)
    }

    pub(super) fn check(&self) -> Check {
        check_address("listen", &self.address)?;
        let is_loopback =
            self.address.starts_with("localhost:") || self.address.parse().is_ok_and(is_loopback);
        let (key, why) = match self.token.as_ref().map(Secret::expose) {
            None if !is_loopback => ("listen", NEEDS_TOKEN),
            Some("") => ("token", "`token` is empty; `openssl rand -hex 16` makes one"),
            Some(token) if !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
                ("token", "`token` may have only ASCII letters, digits and marks, and no space")
            }
            _ if self.max_backlog == 0 => ("max_backlog", "`max_backlog` must be at least 1 byte"),
            _ => return Ok(()),
        };
        Err((key, why.into()))
    }
}

pub fn is_loopback(address: SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}
