//! The settings of a step. The builder's users write these types directly.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use wasmill_abi::Clock;

use crate::time::assigner::Assigner;
use crate::time::generator::LeapLimits;
use crate::time::{MAX_DURATION, TimeFormat, TimeUnit, millis, show_millis};
use crate::value::Field;

const DAY: i64 = 86_400_000;

/// How the subtasks of one step share out their records to those of the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Partitioner {
    /// To the subtask of the same number.
    Forward,
    /// To all in turn.
    Rebalance,
    /// To a few in turn, each producer having its own.
    Rescale,
    /// Every record to all.
    Broadcast,
    /// To the first.
    Global,
    /// By key. Keyed steps use it, and no others.
    Hash,
}

impl fmt::Display for Partitioner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A reduce that needs no module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Builtin {
    /// The sum. Overflow fails the record.
    Sum,
    /// The least value.
    Min,
    /// The greatest value.
    Max,
    /// The number of records.
    Count,
}

impl fmt::Display for Builtin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Where a keyed step finds each record's key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum KeyBy {
    /// The record has it already.
    Key,
    /// A field of a JSON value: a name or a JSON Pointer.
    Field(String),
    /// Several fields, as a compact JSON array.
    Fields(Vec<String>),
    /// What the function `MODULE.FUNCTION` returns.
    Function(String),
    /// One key for all records.
    Constant(String),
    /// An SQL expression, or a list of them as a compact JSON array.
    Expr(String),
    /// For a join or a `process` step, one for each input.
    Each(Vec<KeyBy>),
}

impl fmt::Display for KeyBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            KeyBy::Key => f.write_str("the record's key"),
            KeyBy::Field(field) => write!(f, "field {field}"),
            KeyBy::Fields(fields) => write!(f, "fields {}", fields.join(", ")),
            KeyBy::Function(function) => write!(f, "function {function}"),
            KeyBy::Constant(key) => write!(f, "constant {key}"),
            KeyBy::Expr(text) => {
                write!(f, "expr {}", text.split_whitespace().collect::<Vec<_>>().join(" "))
            }
            KeyBy::Each(keys) => {
                f.write_str(&keys.iter().map(KeyBy::to_string).collect::<Vec<_>>().join("; "))
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Shape {
    Tumbling {
        size: i64,
    },
    Sliding {
        size: i64,
        slide: i64,
    },
    /// In months.
    Calendar {
        size: i64,
        slide: i64,
    },
    Session {
        gap: i64,
    },
    Count(u32),
}

/// Which records of a key are reduced together. Times count in whole milliseconds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub(crate) shape: Shape,
    pub(crate) offset: i64,
    /// Whether `offset` is from a Monday, and not from 1970.
    pub(crate) in_weeks: bool,
    /// Whether a record may go into one slice for all its sliding windows. The graph settles this.
    pub(crate) has_slices: bool,
    pub(crate) lateness: i64,
    /// Whether the job has allowed for late records, here or upstream. If not, one fails the job.
    pub(crate) allows_late: bool,
    pub(crate) zone: Option<String>,
    pub(crate) clock: Option<Clock>,
}

impl Shape {
    /// How long a window is, and how far apart two start. A month counts as its longest.
    pub(crate) fn size_and_slide(self) -> (i64, i64) {
        match self {
            Shape::Tumbling { size } | Shape::Session { gap: size } => (size, size),
            Shape::Sliding { size, slide } => (size, slide),
            Shape::Calendar { size, slide } => (size * 31 * DAY, slide * 31 * DAY),
            Shape::Count(records) => (records.into(), 1),
        }
    }

    /// Whether all keys share the bounds of its windows.
    pub(crate) fn is_aligned(self) -> bool {
        !matches!(self, Shape::Session { .. } | Shape::Count(_))
    }
}

impl Window {
    /// The zone of windows that have none.
    pub(crate) const UTC: &str = "UTC";

    fn new(shape: Shape) -> Self {
        Window {
            shape,
            offset: 0,
            in_weeks: false,
            has_slices: true,
            lateness: 0,
            allows_late: false,
            zone: None,
            clock: None,
        }
    }

    /// Windows of one size, end to end.
    pub fn tumbling(size: Duration) -> Self {
        Window::new(Shape::Tumbling { size: millis(size) })
    }

    /// Windows of one size, of which a new one starts `every` so often.
    pub fn sliding(size: Duration, every: Duration) -> Self {
        Window::new(Shape::Sliding { size: millis(size), slide: millis(every) })
    }

    /// Windows of `size` calendar months, of which a new one starts `every` so many. They count from
    /// January.
    pub fn months(size: u16, every: u16) -> Self {
        Window::new(Shape::Calendar { size: size.into(), slide: every.into() })
    }

    /// Makes tumbling or sliding windows that start every week, or every few, start on a Monday.
    pub fn from_monday(self) -> Self {
        Window { in_weeks: true, ..self }
    }

    /// For tumbling or sliding windows that are settled.
    pub(crate) fn assigner(&self) -> Assigner {
        let (size, slide, in_months) = match (self.shape, self.shape.size_and_slide()) {
            (Shape::Calendar { size, slide }, _) => (size, slide, true),
            (_, (size, slide)) => (size, slide, false),
        };
        let zone = self.zone.as_ref().and_then(|name| TimeZone::get(name).ok());
        Assigner { size, slide, in_months, offset: self.offset, zone }
    }

    /// The same windows, with `offset` from 1970, which began on a Thursday.
    pub(crate) fn with_plain_offset(self) -> Self {
        let offset = self.offset + if self.in_weeks { 4 * DAY } else { 0 };
        Window { offset, in_weeks: false, ..self }
    }

    /// Windows that end when a key has been quiet for `gap`.
    pub fn session(gap: Duration) -> Self {
        Window::new(Shape::Session { gap: millis(gap) })
    }

    /// Windows of so many records of a key.
    pub fn count(records: u32) -> Self {
        Window::new(Shape::Count(records))
    }

    /// Moves the starts of tumbling or sliding windows, by a time that may be negative.
    pub fn offset_millis(self, offset: i64) -> Self {
        let most = millis(MAX_DURATION);
        Window { offset: offset.clamp(-most, most), ..self }
    }

    /// Keeps an event-time window for this long after it fires, to fire again for late records.
    pub fn lateness(self, lateness: Duration) -> Self {
        Window { lateness: millis(lateness), allows_late: true, ..self }
    }

    /// Lays the windows out on the clock of a time zone, such as `Europe/Paris`. By default that is
    /// the zone of their event time.
    pub fn zone(self, zone: &str) -> Self {
        Window { zone: Some(zone.to_owned()), ..self }
    }

    /// Follows the records' timestamps. This is the default after a step with an event time.
    pub fn event_time(self) -> Self {
        Window { clock: Some(Clock::Event), ..self }
    }

    /// Follows the machine's clock.
    pub fn processing_time(self) -> Self {
        Window { clock: Some(Clock::Processing), ..self }
    }
}

/// A checkpoint compares this text, so a change to it needs a new checkpoint format.
impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.shape {
            Shape::Tumbling { size } => write!(f, "tumbling {}", show_millis(size))?,
            Shape::Sliding { size, slide } => {
                write!(f, "sliding {} every {}", show_millis(size), show_millis(slide))?;
            }
            Shape::Calendar { size, slide } if size == slide => write!(f, "tumbling {size}mo")?,
            Shape::Calendar { size, slide } => write!(f, "sliding {size}mo every {slide}mo")?,
            Shape::Session { gap } => write!(f, "session {}", show_millis(gap))?,
            Shape::Count(records) => write!(f, "count {records}")?,
        }
        for (name, time) in
            [("offset", self.clone().with_plain_offset().offset), ("lateness", self.lateness)]
        {
            if time != 0 {
                write!(f, ", {name} {}", show_millis(time))?;
            }
        }
        if let Some(zone) = self.zone.as_ref().filter(|zone| *zone != Window::UTC) {
            write!(f, ", zone {zone}")?;
        }
        match self.clock {
            Some(Clock::Event) => f.write_str(", event time"),
            Some(Clock::Processing) => f.write_str(", processing time"),
            None => Ok(()),
        }
    }
}

/// How a step's output gets its timestamps and watermarks. By default it keeps the timestamps that
/// the records have.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EventTime {
    pub(crate) field: Option<Field>,
    pub(crate) expr: Option<String>,
    pub(crate) format: TimeFormat,
    pub(crate) zone: Option<String>,
    pub(crate) out_of_order: Option<Duration>,
    pub(crate) idle: Option<Duration>,
    pub(crate) max_ahead: Option<Duration>,
    /// Whether each partition of the source has its own watermark. The graph settles this.
    pub(crate) by_partition: bool,
    /// Whether it runs in a test, whose clock is no guide and whose next record may never come.
    pub(crate) is_tested: bool,
}

impl EventTime {
    /// Reads the time from a field of a JSON value: a name or a JSON Pointer.
    pub fn field(self, field: &str) -> Self {
        EventTime { field: Some(Field::new(field)), ..self }
    }

    /// Reads the time from what an SQL expression gives.
    pub fn expr(self, expr: &str) -> Self {
        EventTime { expr: Some(expr.to_owned()), ..self }
    }

    /// What a number in the field counts. Milliseconds by default.
    pub fn unit(mut self, unit: TimeUnit) -> Self {
        self.format.unit = Some(unit);
        self
    }

    /// The `strptime` pattern of the field, if it is not RFC 3339.
    pub fn format(mut self, pattern: &str) -> Self {
        self.format.pattern = Some(pattern.to_owned());
        self
    }

    /// The zone of times that name none. UTC by default.
    pub fn zone(self, zone: &str) -> Self {
        EventTime { zone: Some(zone.to_owned()), ..self }
    }

    /// How far a record may lag behind the largest timestamp so far and not be late.
    pub fn out_of_order(self, lag: Duration) -> Self {
        EventTime { out_of_order: Some(lag), ..self }
    }

    /// After this long without input, a subtask stops holding the watermark back.
    pub fn idle(self, idle: Duration) -> Self {
        EventTime { idle: Some(idle), ..self }
    }

    /// A record further than this ahead of the machine's clock fails.
    pub fn max_ahead(self, ahead: Duration) -> Self {
        EventTime { max_ahead: Some(ahead), ..self }
    }

    /// Whether it may read local times that only the order of the records can place.
    pub(crate) fn has_repeated_hours(&self) -> bool {
        let changes = |zone: &TimeZone| zone.following(Timestamp::UNIX_EPOCH).next().is_some();
        self.format.unit.is_none() && self.format.zone.as_ref().is_some_and(changes)
    }

    /// Which timestamps are too far ahead to move the watermark on their own.
    pub(crate) fn leap_limits(&self, longest_window: i64) -> LeapLimits {
        const MINUTE: i64 = 60_000;
        // The least is under an hour, which is how far a wrong zone puts a record ahead.
        let step = (10 * longest_window.max(self.out_of_order.map_or(0, millis))).max(45 * MINUTE);
        if self.is_tested {
            return LeapLimits { step, ahead: i64::MAX, quiet: 0 };
        }
        let ahead = self.max_ahead.map_or(15 * MINUTE, millis);
        LeapLimits { step, ahead, quiet: self.idle.map_or(1000, millis).min(1000) }
    }
}
