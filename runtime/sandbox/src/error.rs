//! What can go wrong, by whose fault it is.

use std::fmt;
use std::time::Duration;

use wasmill_abi::Frame;

use crate::text::clip;
use crate::{Size, escape_controls};

/// Why a module cannot be used. Each message follows the module's name.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The file could not be read.
    #[error("cannot be read: {0}")]
    Read(#[from] std::io::Error),
    /// The file is past `max_size`.
    #[error("is larger than the `max_size` limit of {}", Size(*.0))]
    TooLarge(usize),
    /// The file is something else, such as text.
    #[error("is {0}, not a WebAssembly module; give the `.wasm` file that the compiler wrote")]
    NotWasm(&'static str),
    /// The compiler refused it.
    #[error("is not valid WebAssembly for Wasmill: {0}")]
    Invalid(String),
    /// Compiling took longer than `compile_timeout`.
    #[error("did not compile within the `compile_timeout` limit of {0:?}")]
    CompileTimeout(Duration),
    /// It is Wasm, but does not speak the record ABI.
    #[error("{0}")]
    Abi(String),
    /// It trapped or passed a limit while starting.
    #[error("failed to start: {0}")]
    Start(Fault),
}

impl LoadError {
    pub(crate) fn invalid(error: impl fmt::Display) -> Self {
        LoadError::Invalid(escape_controls(format!("{error:#}").trim()).into_owned())
    }
}

/// What a guest did wrong.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fault {
    /// The cause. It may hold the guest's own text, unescaped.
    pub message: String,
    /// The guest's frames if it trapped, innermost first, or the traceback that it gave.
    pub backtrace: Vec<String>,
    /// Whether the guest returned it as an `ERROR`.
    pub returned: bool,
}

impl Fault {
    /// A fault with no backtrace.
    pub fn new(message: impl Into<String>) -> Self {
        Fault { message: message.into(), ..Fault::default() }
    }

    /// The fault in an `ERROR` frame, whose key may hold the language's own traceback.
    pub fn from_guest(error: Frame<'_>) -> Self {
        let traceback = clip(error.key().unwrap_or_default());
        let lines = traceback.lines().filter(|line| !line.trim().is_empty());
        Fault {
            returned: true,
            message: clip(error.value().unwrap_or_default()),
            backtrace: lines
                .map(|line| escape_controls(&line.replace('\t', "  ")).into())
                .collect(),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&escape_controls(&self.message))?;
        self.backtrace.iter().try_for_each(|frame| write!(f, "\n    {frame}"))
    }
}

impl std::error::Error for Fault {}

/// Why a call gave no reply. Nothing that it did has any effect.
#[derive(Debug)]
pub enum Failure {
    /// Nobody is blamed yet. Call again, with no more records than the function's new budget.
    Retry,
    /// The call's one record failed alone in a fresh instance. Go on with the next.
    Blamed(Fault),
    /// No fresh instance could be started, so the function cannot go on.
    Broken(Fault),
}
