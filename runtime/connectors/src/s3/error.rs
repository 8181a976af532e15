//! Says why a request failed. A server's own text may repeat the request's credentials, so only its
//! error code is taken from it.

use std::error::Error as StdError;
use std::fmt;
use std::io::{self, ErrorKind};

use object_store::client::{HttpError, HttpErrorKind};
use object_store::{Error, RetryError};

use super::config::NO_CREDENTIALS;

/// Why one attempt at a request failed.
#[derive(Debug)]
pub struct Failure {
    pub kind: ErrorKind,
    pub cause: String,
    /// Whether another attempt may succeed.
    pub is_transient: bool,
}

impl Failure {
    pub fn permanent(kind: ErrorKind, cause: impl Into<String>) -> Self {
        Failure { kind, cause: cause.into(), is_transient: false }
    }

    fn transient(cause: String) -> Self {
        Failure { kind: ErrorKind::Other, cause, is_transient: true }
    }

    pub fn changed() -> Self {
        let cause = "it was rewritten while the job read it";
        Failure::permanent(ErrorKind::StaleNetworkFileHandle, cause)
    }

    pub fn of(error: &Error, server: &str) -> Self {
        let causes = || std::iter::successors(Some(error as &dyn StdError), |&it| it.source());
        let root = causes().last().map(ToString::to_string).unwrap_or_default();
        if let Some(http) = causes().find_map(|cause| cause.downcast_ref::<HttpError>()) {
            let failure = Failure::transient(format!("{server} cannot be reached: {root}"));
            return Failure {
                is_transient: http.kind() != HttpErrorKind::InvalidRequest,
                ..failure
            };
        }
        let Some(response) = causes().find_map(|cause| cause.downcast_ref::<RetryError>()) else {
            let cause = format!("{server} gave an answer that cannot be used: {root:.200}");
            return Failure::permanent(ErrorKind::InvalidData, cause);
        };
        let code = response.body().and_then(|body| body.split_once("<Code>")?.1.split_once('<'));
        let is_code = |code: &&str| code.len() < 64 && code.chars().all(char::is_alphanumeric);
        // Only a redirect that leads nowhere has no status.
        let status = response.status().map_or(301, |status| status.as_u16());
        Failure::answered(status, code.map(|(code, _)| code).filter(is_code), server)
    }

    fn answered(status: u16, code: Option<&str>, server: &str) -> Self {
        let said = code.map_or_else(|| format!("status {status}"), str::to_owned);
        let (kind, cause) = match (status, code) {
            (_, Some("NoSuchBucket")) => (ErrorKind::Other, "the bucket does not exist".into()),
            (404, _) => (ErrorKind::NotFound, "there is no such object".into()),
            (304 | 412, _) => (ErrorKind::AlreadyExists, "another writer has come first".into()),
            (301 | 307, _) | (_, Some("AuthorizationHeaderMalformed")) => {
                (ErrorKind::Other, "the bucket is in another region; set AWS_REGION".into())
            }
            (401 | 403, _) | (_, Some("ExpiredToken" | "InvalidToken")) => (
                ErrorKind::PermissionDenied,
                format!("access is denied ({said}); check the credentials and their permissions"),
            ),
            (408 | 409 | 429 | 500 | 502..=599, _)
            | (_, Some("InternalError" | "SlowDown" | "RequestTimeout")) => {
                return Failure::transient(format!("{server} is unavailable ({said})"));
            }
            _ => (ErrorKind::Other, format!("{server} refused the request ({said})")),
        };
        Failure::permanent(kind, cause)
    }

    pub fn of_role(error: &Error) -> Self {
        let Failure { cause, is_transient, .. } = Failure::of(error, "its service");
        let cause = format!("there are no AWS credentials; {NO_CREDENTIALS} (for a role: {cause})");
        Failure { kind: ErrorKind::PermissionDenied, cause, is_transient }
    }

    pub fn at(self, url: String) -> io::Error {
        io::Error::new(self.kind, ObjectError { url, cause: self.cause })
    }
}

#[derive(Debug)]
struct ObjectError {
    url: String,
    cause: String,
}

impl fmt::Display for ObjectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.url, self.cause)
    }
}

impl StdError for ObjectError {}

/// The cause alone, for a message that names the object itself.
pub fn without_url(error: io::Error) -> io::Error {
    let kind = error.kind();
    error.downcast::<ObjectError>().map_or_else(|other| other, |it| io::Error::new(kind, it.cause))
}
