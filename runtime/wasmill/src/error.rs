/// Why a job did not start or did not finish. Its text is ready to show to a person.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// Whose fault an [`Error`] is, and so what to do about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The job or a module is wrong. Running it again will not help.
    Invalid,
    /// What was asked would lose or repeat data. Nothing was changed.
    Refused,
    /// A record, a file or a connection failed.
    Failed,
    /// The job was cancelled.
    Cancelled,
}

impl Error {
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Error { kind: ErrorKind::Invalid, message: message.into() }
    }

    pub(crate) fn failed(message: String) -> Self {
        Error { kind: ErrorKind::Failed, message }
    }

    // Not `From`, which would make the engine's error part of this crate's interface.
    pub(crate) fn engine(error: wasmill_engine::Error) -> Self {
        let kind = match error {
            wasmill_engine::Error::Graph(_) | wasmill_engine::Error::Invalid(_) => {
                ErrorKind::Invalid
            }
            wasmill_engine::Error::Refused(_) => ErrorKind::Refused,
            wasmill_engine::Error::Cancelled => ErrorKind::Cancelled,
            _ => ErrorKind::Failed,
        };
        Error { kind, message: error.to_string() }
    }

    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}
