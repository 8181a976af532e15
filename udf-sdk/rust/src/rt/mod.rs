//! What the macros expand to. Nothing here is a stable interface.

#[cfg(target_family = "wasm")]
mod exports;
mod fold;
mod fold_once;
mod migrate;
mod process;
mod reply;

pub use fold::{Fold, fold};
pub use fold_once::fold_once;
pub use migrate::{keep_state, migrate, replace_state};
pub use process::{Event, process};
pub use reply::{Reply, each_record};
pub use wasmill_abi::{FunctionInfo, Kind, Level, NamedOutput, Op, Tag};

pub use crate::either::ProcessInput;
pub use crate::host::log;
pub use crate::named::{Named, StateId};

use std::sync::{Mutex, PoisonError};

use serde::de::DeserializeOwned;
use wasmill_abi::Frames;

use crate::{Error, Files, Output, Result};

/// From this many bytes on, encoding a state after every record costs more than a repeated call.
const LARGE_STATE: usize = 256;

/// An opened function: it takes a call's operation and input, and fills the reply.
pub type Handler = Box<dyn FnMut(Op, &[u8], &mut Reply)>;

/// One function of this module.
pub struct Export {
    /// Its entry in the manifest.
    pub describe: fn() -> FunctionInfo,
    /// Opens it, given the input of the `open` call.
    pub open: fn(&[u8]) -> Result<Handler>,
}

static EXPORTS: Mutex<Vec<&Export>> = Mutex::new(Vec::new());

/// Adds a function to the module. Each one's static constructor calls this.
pub fn register(export: &'static Export) {
    EXPORTS.lock().unwrap_or_else(PoisonError::into_inner).push(export);
}

/// The step's config.
pub fn config<T: DeserializeOwned>(input: &[u8]) -> Result<T> {
    let frame = Frames::new(input).find(|frame| frame.tag() == Tag::CONFIG);
    let json = frame.and_then(|frame| frame.value()).unwrap_or(b"{}");
    // Through `Value`, so that an error does not cite a line of JSON that the user never wrote.
    serde_json::from_slice(json)
        .and_then(serde_json::from_value)
        .map_err(|error| format!("config: {error}").into())
}

/// The module's named files.
pub fn files(input: &[u8]) -> Files<'_> {
    Files { frames: input }
}

/// A `T`, or a `Result` of one, so that a function may return either.
pub trait Returned<T> {
    /// The `T`, or why there is none.
    fn into_result(self) -> Result<T>;
}

impl<T> Returned<T> for T {
    #[inline(always)]
    fn into_result(self) -> Result<T> {
        Ok(self)
    }
}

impl<T, E: Into<Error>> Returned<T> for Result<T, E> {
    #[inline(always)]
    fn into_result(self) -> Result<T> {
        self.map_err(Into::into)
    }
}

/// What a `map` may return: an [`Output`], or a `Result` of one.
#[diagnostic::on_unimplemented(note = "return text, i64, f64, bytes or `Json<T>`")]
pub trait Mapped {
    /// The value inside.
    type Value: Output;

    /// The value, or why there is none.
    fn into_value(self) -> Result<Self::Value>;
}

impl<T: Output> Mapped for T {
    type Value = T;

    #[inline(always)]
    fn into_value(self) -> Result<T> {
        Ok(self)
    }
}

impl<T: Output, E: Into<Error>> Mapped for Result<T, E> {
    type Value = T;

    #[inline(always)]
    fn into_value(self) -> Result<T> {
        self.map_err(Into::into)
    }
}

/// Emits what a `map` or a `key` function returned.
#[inline(always)]
pub fn emit_returned<R: Mapped>(port: &mut crate::collector::Port, returned: R) -> Result {
    port.typed::<R::Value>().emit(returned.into_value()?);
    Ok(())
}
