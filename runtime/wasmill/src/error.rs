/// Why a job did not start or did not finish. Its text is ready to show to a person.
#[derive(Debug, thiserror::Error)]
#[error("{}", self.render("`Start::Fresh`"))]
pub struct Error {
    kind: ErrorKind,
    message: String,
    /// If a start from nothing would work, the advice up to the words for asking for one.
    fresh_hint: Option<String>,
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
        Error { kind: ErrorKind::Invalid, message: message.into(), fresh_hint: None }
    }

    pub(crate) fn failed(message: String) -> Self {
        Error { kind: ErrorKind::Failed, message, fresh_hint: None }
    }

    // Not `From`, which would make the engine's error part of this crate's interface.
    pub(crate) fn engine(error: wasmill_engine::Error) -> Self {
        use wasmill_engine::Error as Engine;

        let (kind, fresh_hint) = match &error {
            Engine::Plan(_) | Engine::Invalid(_) => (ErrorKind::Invalid, None),
            Engine::Refused(_) => (ErrorKind::Refused, None),
            Engine::CannotResume { remedy: Some(remedy), .. } => {
                (ErrorKind::Refused, Some(format!("{remedy}, or start anew")))
            }
            Engine::CannotResume { .. } => (ErrorKind::Refused, Some("start anew".into())),
            Engine::Finished(_) => (ErrorKind::Refused, Some("run it again".into())),
            Engine::Cancelled => (ErrorKind::Cancelled, None),
            _ => (ErrorKind::Failed, None),
        };
        Error { kind, message: error.to_string(), fresh_hint }
    }

    /// Its text, for a reader who asks for a start from nothing with `fresh`.
    pub(crate) fn render(&self, fresh: &str) -> String {
        match &self.fresh_hint {
            Some(hint) => format!("{}\nhelp: {hint} with {fresh}", self.message),
            None => self.message.clone(),
        }
    }

    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}
