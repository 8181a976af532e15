//! Why a value does not fit a schema, and where.

use std::fmt::{self, Display};

use wasmill_sandbox::Size;

use super::MAX_DEPTH;

pub type Fit<T = ()> = Result<T, Misfit>;

/// It names members but quotes no value, since a job may hide its input from errors.
#[derive(Debug)]
pub struct Misfit {
    /// A JSON Pointer.
    path: String,
    why: String,
}

impl Misfit {
    #[cold]
    pub fn new(why: impl Display) -> Self {
        Misfit { path: String::new(), why: why.to_string() }
    }

    /// The same, as seen from the object or array that has the value under `name`.
    #[cold]
    pub fn within(self, name: impl Display) -> Self {
        Misfit { path: format!("/{name:.60}{}", self.path), ..self }
    }

    /// Whether it is about the value as a whole.
    pub fn is_shallow(&self) -> bool {
        self.path.is_empty()
    }

    #[cold]
    pub fn too_long(limit: usize) -> Self {
        Misfit::new(format_args!("as JSON it is over the `max_record` limit of {}", Size(limit)))
    }
}

impl Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.is_shallow() {
            write!(f, "at {:.200}, ", self.path)?;
        }
        f.write_str(&self.why)
    }
}

/// The depth of what a value at `depth` holds.
#[inline]
pub fn deeper(depth: usize) -> Fit<usize> {
    if depth == MAX_DEPTH {
        return Err(Misfit::new(format_args!("it is nested more than {MAX_DEPTH} deep")));
    }
    Ok(depth + 1)
}
