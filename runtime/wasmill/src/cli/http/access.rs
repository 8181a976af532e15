//! Who may see records.

use std::env;

use hyper::{HeaderMap, header};

use crate::Error;
use crate::status::Status;

/// It is no flag, since `ps` shows those to every user.
pub const TOKEN_VARIABLE: &str = "WASMILL_HTTP_TOKEN";
const HIDDEN: &str = "[hidden without the token]";

pub enum Access {
    /// Whoever can connect.
    Everyone,
    /// Whoever sends this token.
    Bearer(String),
    Nobody,
}

impl Access {
    /// A token holds on loopback too, where a proxy may be passing others' requests on.
    pub fn from_environment(loopback: bool) -> Result<Self, Error> {
        let Some(token) = env::var_os(TOKEN_VARIABLE).filter(|token| !token.is_empty()) else {
            return Ok(if loopback { Access::Everyone } else { Access::Nobody });
        };
        match token.into_string() {
            Ok(token) if token.chars().all(fits_address) => Ok(Access::Bearer(token)),
            _ => Err(Error::invalid(format!(
                "{TOKEN_VARIABLE} may have only ASCII letters, digits and `-._~+/=`\n\
                 help: `openssl rand -hex 16` makes a token"
            ))),
        }
    }

    pub fn admits(&self, headers: &HeaderMap) -> bool {
        match self {
            Access::Everyone => true,
            Access::Bearer(token) => bearer(headers).is_some_and(|sent| is_same(sent, token)),
            Access::Nobody => false,
        }
    }
}

/// These are a bearer token's characters, and a browser leaves them as they are in an address.
fn fits_address(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-._~+/=".contains(c)
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

/// It takes as long for a guess that is nearly right as for any other.
fn is_same(sent: &str, token: &str) -> bool {
    let differences = sent.bytes().zip(token.bytes()).fold(0, |bits, (a, b)| bits | (a ^ b));
    std::hint::black_box(differences) == 0 && sent.len() == token.len()
}

/// Takes the records out, and each text that may quote one.
pub fn hide_records(status: &mut Status) {
    for failure in &mut status.recent_errors {
        failure.input = None;
        failure.error = HIDDEN.to_owned();
    }
    for reason in status.swaps.iter_mut().filter_map(|swap| swap.refused.as_mut()) {
        *reason = HIDDEN.to_owned();
    }
}
