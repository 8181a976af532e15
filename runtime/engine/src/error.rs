use std::path::PathBuf;

use wasmill_sandbox::Fault;

use crate::fault::RecordFault;
use crate::plan::PlanError;
use crate::state::StateError;

/// The engine's result.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a job did not start, or did not finish.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The job's steps do not fit together.
    #[error(transparent)]
    Plan(#[from] Box<PlanError>),
    /// A command names something that the job does not have.
    #[error("{0}")]
    Invalid(String),
    /// The job is sound, but what was asked would lose or repeat data.
    #[error("{0}")]
    Refused(String),
    /// A checkpoint does not fit the job, its input or its output. A start from nothing would work.
    #[error("{why}")]
    CannotResume {
        /// What does not fit.
        why: String,
        /// What else the user can do.
        remedy: Option<String>,
    },
    /// The job's checkpoint, in this file, was taken at the end of its input.
    #[error("the job has already finished: {} was taken at the end of its input", .0.display())]
    Finished(PathBuf),
    /// The job failed during a change, and a resume may have the change or not.
    #[error("{0}")]
    InDoubt(String),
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
    /// A worker process reported this failure, or died in a job that cannot restart.
    #[error("{0}")]
    Worker(String),
    /// A worker process died while its tasks were deployed. Another attempt may succeed.
    #[error("{0}")]
    WorkerLost(String),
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

impl From<Box<StateError>> for Error {
    #[cold]
    fn from(error: Box<StateError>) -> Self {
        Error::Io { doing: error.doing, cause: error.cause }
    }
}

impl Error {
    pub(crate) fn unknown<'a>(
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Error {
        let error = PlanError::new("", format!("the job has no {what} `{}`", name.escape_debug()));
        Error::Invalid(error.choose(name, known).to_string())
    }

    /// Words the failure of a change. `what` says which did not take place.
    pub(crate) fn left_unchanged(self, what: String) -> Error {
        match self {
            Error::Cancelled => Error::InDoubt(
                "the job failed during the change; its log says whether a resume has it".into(),
            ),
            Error::Invalid(_) => self,
            why => Error::Refused(format!("{what}, and goes on as it was: {why}")),
        }
    }

    /// A checkpoint cannot be used, for the reason `why`.
    pub fn cannot_resume(why: String, remedy: Option<&str>) -> Error {
        Error::CannotResume { why, remedy: remedy.map(str::to_owned) }
    }

    /// For `map_err`: an I/O error that happened while `doing` something.
    pub fn io(doing: impl Into<String>) -> impl FnOnce(std::io::Error) -> Error {
        |cause| Error::Io { doing: doing.into(), cause }
    }
}
