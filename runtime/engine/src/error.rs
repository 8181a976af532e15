use wasmill_sandbox::Fault;

use crate::fault::RecordFault;
use crate::graph::GraphError;

/// The engine's result.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a job did not start, or did not finish.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The job's steps do not fit together.
    #[error(transparent)]
    Graph(#[from] Box<GraphError>),
    /// A command names something that the job does not have.
    #[error("{0}")]
    Invalid(String),
    /// The job is sound, but what was asked would lose or repeat data.
    #[error("{0}")]
    Refused(String),
    /// A file, socket or other outside thing failed.
    #[error("{doing}: {cause}")]
    Io {
        /// What was being done, and to what.
        doing: String,
        /// What the system said.
        cause: std::io::Error,
    },
    /// A record failed, and no step reads the errors.
    #[error("{0}")]
    Record(Box<RecordFault>),
    /// A function could not be started, at first or after a fault.
    #[error("step `{step}`: its function did not start: {fault}")]
    Function {
        /// The step's id.
        step: String,
        /// What the guest did.
        fault: Fault,
    },
    /// A worker process died, or reported this failure.
    #[error("{0}")]
    Worker(String),
    /// Whoever read standard output has gone.
    #[error("the output was closed")]
    OutputClosed,
    /// The job was told to end at once.
    #[error("the job was cancelled")]
    Cancelled,
    /// A fault of Wasmill's own.
    #[error("internal error: {0}")]
    Internal(String),
}

impl Error {
    pub(crate) fn unknown<'a>(
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Error {
        let error = GraphError::new("", format!("the job has no {what} `{}`", name.escape_debug()));
        Error::Invalid(error.choose(name, known).to_string())
    }

    /// For `map_err`: an I/O error that happened while `doing` something.
    pub fn io(doing: impl Into<String>) -> impl FnOnce(std::io::Error) -> Error {
        |cause| Error::Io { doing: doing.into(), cause }
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = word.to_lowercase().chars().take(64).collect();
    let distance = |candidate: &str| strsim::damerau_levenshtein(&word, &candidate.to_lowercase());
    let alike = |candidate: &&str| {
        distance(candidate) <= (word.len().max(candidate.len()) / 3).max(1)
            || (word.len().min(candidate.len()) >= 3
                && (candidate.contains(&word) || word.contains(candidate)))
    };
    candidates.into_iter().filter(alike).min_by_key(|candidate| distance(candidate))
}
