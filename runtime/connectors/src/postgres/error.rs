//! What went wrong with a server, and whether to try again.

use std::error::Error;
use std::{fmt, io, iter};

use tokio_postgres::error::SqlState;

/// A failure of a connection or a statement. Its message has no secret.
#[derive(Clone, Debug)]
pub struct PgError {
    message: String,
    code: Option<SqlState>,
    is_transient: bool,
    is_raised: bool,
    copy_line: Option<usize>,
}

impl PgError {
    /// One that another attempt would meet again.
    pub fn permanent(message: impl Into<String>) -> Self {
        PgError {
            message: message.into(),
            code: None,
            is_transient: false,
            is_raised: false,
            copy_line: None,
        }
    }

    /// One that may pass, such as a lost connection.
    pub fn transient(message: impl Into<String>) -> Self {
        PgError { is_transient: true, ..PgError::permanent(message) }
    }

    /// What a server has answered.
    pub fn from_server(code: SqlState, message: impl Into<String>) -> Self {
        // The connection, a rollback for others' sake, a lack of resources, a shutdown, a lock's
        // timeout, and an idle transaction's.
        let transient = ["08", "40", "53", "57P01", "57P02", "57P03", "57P05", "55P03", "25P03"];
        let is_transient = transient.iter().any(|prefix| code.code().starts_with(prefix));
        PgError { code: Some(code), is_transient, ..PgError::permanent(message) }
    }

    /// Whether the same request may succeed later, on a new connection.
    pub fn is_transient(&self) -> bool {
        self.is_transient
    }

    /// The SQLSTATE, if the server sent the error.
    pub fn code(&self) -> Option<&SqlState> {
        self.code.as_ref()
    }

    /// Whether a function of the user's has raised it, with a code of its own choice.
    pub fn is_raised(&self) -> bool {
        self.is_raised
    }

    /// The line of a `COPY` that the server was at, counting from 1. It is only a hint.
    pub fn copy_line(&self) -> Option<usize> {
        self.copy_line
    }

    /// Puts `doing` before the message.
    pub fn context(self, doing: impl fmt::Display) -> Self {
        self.with_message(format!("{doing}: {}", self.message))
    }

    pub(super) fn with_message(&self, message: String) -> Self {
        PgError { message, ..self.clone() }
    }

    /// As the failure of a job's step.
    pub fn in_step(self, step: &str) -> wasmill_engine::Error {
        wasmill_engine::Error::io(format!("step `{step}`"))(io::Error::other(self.message))
    }
}

impl From<tokio_postgres::Error> for PgError {
    fn from(error: tokio_postgres::Error) -> Self {
        if let Some(error) = error.as_db_error() {
            let detail = error.detail().map(|it| format!(" ({})", it.trim_end_matches('.')));
            let message = format!("{}{}", error.message(), detail.unwrap_or_default());
            let is_raised = error.routine() == Some("exec_stmt_raise");
            let copy_line = error.where_().and_then(copy_line);
            return PgError {
                is_raised,
                copy_line,
                ..PgError::from_server(error.code().clone(), message)
            };
        }
        let mut causes = iter::successors(error.source(), |&cause| cause.source());
        let is_io = causes.any(|cause| cause.downcast_ref().is_some_and(is_transient));
        let message = error.source().map_or_else(|| error.to_string(), ToString::to_string);
        PgError { is_transient: is_io || error.is_closed(), ..PgError::permanent(message) }
    }
}

impl From<io::Error> for PgError {
    fn from(error: io::Error) -> Self {
        PgError { is_transient: is_transient(&error), ..PgError::permanent(error.to_string()) }
    }
}

/// Finds the 7 in `COPY orders, line 7, column id: "x"`, in any language.
fn copy_line(context: &str) -> Option<usize> {
    let (_, place) = context.lines().find(|line| line.starts_with("COPY "))?.split_once(", ")?;
    place.split(|it: char| !it.is_ascii_digit()).find(|digits| !digits.is_empty())?.parse().ok()
}

/// The client reports a message that it cannot write or read as an I/O error too.
fn is_transient(error: &io::Error) -> bool {
    !matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData)
}

impl fmt::Display for PgError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Error for PgError {}
