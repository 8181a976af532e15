//! What the operators that run no function of their own are built from.

use wasmill_abi::{Clock, ValueType};

use crate::expr::{Aggregate, Expr, Item, Projection, Reader, SortKey};
use crate::plan::LookupSpec;

/// A part of a step, and what finds the columns for its expressions.
#[derive(Clone)]
pub struct Program<T> {
    pub(crate) reader: Reader,
    pub(crate) code: T,
}

/// What a stateless operator does with each record.
#[derive(Clone)]
pub enum Calculation {
    /// Passes it on if this is true.
    Filter(Expr),
    /// Gives it another value.
    Select(Projection),
    /// Gives it a key.
    Key {
        /// Its parts. With none the record keeps its own key, or else gets the empty one.
        items: Vec<Item>,
        /// Whether it is a JSON array of them.
        is_array: bool,
        /// What it is for.
        purpose: KeyUse,
    },
}

/// What a key is made for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyUse {
    /// To group records.
    Group,
    /// Also to be shown in the result, which needs to know whether it was text.
    Show,
    /// To match another input's.
    Match,
}

/// One call of a module in an expression.
#[derive(Clone)]
pub struct CallSite {
    pub(crate) number: usize,
    /// The whole expression.
    pub(crate) root: Expr,
}

/// A lookup, with its expressions compiled.
#[derive(Clone)]
pub struct LookupCode {
    pub(crate) spec: LookupSpec,
    pub(crate) args: Vec<Expr>,
    /// What a record keeps beside its answer.
    pub(crate) other_members: Program<Projection>,
}

/// A step's named aggregates.
#[derive(Clone)]
pub struct Statistics {
    /// The name in the result of each part of the key, if it has one.
    pub(crate) key_names: Vec<Option<String>>,
    /// Whether the key is a JSON array of those parts.
    pub(crate) is_key_array: bool,
    pub(crate) aggregates: Vec<Aggregate>,
    pub(crate) members: Vec<(String, Expr)>,
}

/// A step's first records in some order.
#[derive(Clone)]
pub struct Top {
    pub(crate) count: usize,
    pub(crate) order: Vec<SortKey>,
}

/// A step that drops duplicates.
#[derive(Clone, Copy)]
pub struct Dedupe {
    pub(crate) millis: i64,
    pub(crate) clock: Clock,
    pub(crate) allows_late: bool,
}

/// A join, with all that it takes from its inputs settled.
#[derive(Clone)]
pub struct JoinSpec {
    pub(crate) rule: JoinRule,
    /// What measures the rule's times. In an as-of join, event time is that of both inputs.
    pub(crate) clock: Option<Clock>,
    pub(crate) inputs: [JoinInput; 2],
}

#[derive(Clone, Copy)]
pub enum JoinRule {
    Unbounded,
    /// The least and the most that the second's time may be after the first's.
    Interval(i64, i64),
    /// The node's.
    Window,
    AsOf {
        ttl: Option<i64>,
    },
}

#[derive(Clone)]
pub struct JoinInput {
    /// Its member in a result.
    pub name: String,
    pub value_type: ValueType,
    /// Whether a record with no match is a result.
    pub is_outer: bool,
    /// Whether it comes from files that end, and so for good.
    pub is_bounded: bool,
    /// Whether it is an as-of join's table, and has deletions among its versions.
    pub has_deletions: bool,
    pub has_event_time: bool,
    pub allows_late: bool,
    /// The `out_of_order` of its event time, in milliseconds.
    pub out_of_order: i64,
}

impl JoinSpec {
    pub(crate) fn is_outer(&self) -> bool {
        self.inputs.iter().any(|input| input.is_outer)
    }
}

impl Statistics {
    /// Whether its accumulators are whole by themselves, and give one result in any grouping.
    pub(crate) fn merges(&self, clock: Option<Clock>) -> bool {
        use crate::expr::AggregateFunction::{Distinct, First, Last, Percentile};
        self.aggregates.iter().all(|aggregate| match aggregate.function {
            Distinct | Percentile(_) => false,
            First | Last => clock == Some(Clock::Event),
            _ => true,
        })
    }

    pub(crate) fn depends_on_order(&self) -> bool {
        use crate::expr::AggregateFunction::{First, Last};
        self.aggregates.iter().any(|aggregate| matches!(aggregate.function, First | Last))
    }
}
