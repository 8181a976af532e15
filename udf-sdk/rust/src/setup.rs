//! What the hooks `open` and `migrate` are given.

use wasmill_abi::{Frames, Tag};

use crate::{Input, Result};

/// The module's named `files`, as an `open` function receives them.
#[derive(Clone, Copy, Debug)]
pub struct Files<'a> {
    pub(crate) frames: &'a [u8],
}

impl<'a> Files<'a> {
    /// The bytes of the file called `name` in the job.
    pub fn bytes(&self, name: &str) -> Result<&'a [u8]> {
        Frames::new(self.frames)
            .find(|frame| frame.tag() == Tag::FILE && frame.key() == Some(name.as_bytes()))
            .and_then(|frame| frame.value())
            .ok_or_else(|| format!("the module has no file `{name}`; add it to `files`").into())
    }

    /// The same as UTF-8 text, less a byte order mark.
    pub fn text(&self, name: &str) -> Result<&'a str> {
        let text = str::from_utf8(self.bytes(name)?).map_err(|e| format!("file `{name}`: {e}"))?;
        Ok(text.trim_start_matches('\u{feff}'))
    }
}

/// A state or accumulator that another version of the function wrote.
#[derive(Clone, Copy, Debug)]
pub struct OldState<'a> {
    pub(crate) version: u32,
    pub(crate) value: Option<&'a [u8]>,
}

impl<'a> OldState<'a> {
    /// The `state_version` of the function that wrote it.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// Reads it as the type that it had then.
    pub fn read<T: Input<'a>>(&self) -> Result<T> {
        T::read(self.value)
    }
}
