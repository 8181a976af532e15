//! SQL expressions over a record. `docs/reference/expressions.md` describes the language.
//!
//! A [`Compiler`] turns text into [`Expr`] trees, and collects the columns that they name. Its
//! [`Reader`] finds all of those in one pass over a record, and the trees are evaluated on that
//! [`Row`].

mod cast;
mod compare;
mod compile;
mod eval;
mod functions;
mod number;
mod pattern;
mod projection;
mod row;
mod syntax;
#[cfg(test)]
mod tests;
mod value;

pub use cast::timestamp;
pub use compare::{SortKey, read_sorted_number};
pub use compile::{Aggregate, AggregateFunction, Compiler, Item, ModuleCall};
pub use eval::{Arithmetic, Expr};
pub use number::Number;
pub use projection::{Part, Projection, write_name};
pub use row::{CALL_RESULT, Reader, Row, Scope};
pub use syntax::Mistake;
pub use value::Value;

/// Why an evaluation has no value.
#[derive(Debug)]
pub enum Stop {
    /// The record is at fault.
    Fault(String),
    /// It needs the result of the module call with this number, for this argument.
    Call(usize, Value<'static>),
}

/// The error is boxed, since every node of a tree returns one of these.
pub type Result<T, E = Box<Stop>> = std::result::Result<T, E>;

impl From<String> for Box<Stop> {
    #[cold]
    fn from(why: String) -> Self {
        Box::new(Stop::Fault(why))
    }
}

impl From<&str> for Box<Stop> {
    #[cold]
    fn from(why: &str) -> Self {
        why.to_owned().into()
    }
}

impl Stop {
    /// What to report, in an operator that comes after all calls.
    pub fn message(self) -> String {
        match self {
            Stop::Fault(why) => why,
            Stop::Call(..) => "a function's result is missing".into(),
        }
    }
}
