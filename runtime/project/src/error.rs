use std::io;
use std::path::Path;

/// Why a project was not written or built. Its text is ready to show to a person.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The call or the project's layout is wrong.
    #[error("{0}")]
    Invalid(String),
    /// A tool is not installed, and cannot be fetched.
    #[error("{problem}\nhelp: install it with `{install}`")]
    Missing {
        /// What is missing.
        problem: String,
        /// The shell command that installs it.
        install: String,
    },
    /// A tool or a file operation failed.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub(crate) fn missing(problem: impl Into<String>, install: impl Into<String>) -> Self {
        Error::Missing { problem: problem.into(), install: install.into() }
    }

    /// For `map_err`: "cannot VERB PATH: cause".
    pub(crate) fn cannot(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Error::Failed(format!("cannot {verb} {}: {error}", path.display()))
    }
}
