//! Reads a value as the kind that is needed.

use std::borrow::Cow;

use jiff::Timestamp;
use jiff::civil::{DateTime, Time};
use jiff::fmt::temporal::Pieces;
use wasmill_abi::ValueType;
use wasmill_abi::attr::Attrs;

use super::{Number, Result, Row, Value};
use crate::time::{EPOCH_SECONDS, Lookalike, parse_rfc3339};
use crate::value::{
    DECIMAL_MARKS, Field, Rounding, Style, Unreadable, inherit_marks, is_ambiguous, read_written,
};

pub const OUT_OF_RANGE: &str = "the time is out of range";

/// The target of a `CAST`.
#[derive(Clone, Copy, Debug)]
pub enum Type {
    Boolean,
    /// With so many bits.
    Integer(u32),
    /// With so many digits, and so many of them after the point.
    Decimal(Option<(u32, u32)>),
    Double,
    Text,
    Timestamp,
    Date,
}

impl<'a> Row<'a> {
    /// The number that `text` spells, in any of the ways that people write one.
    #[inline]
    pub fn spelled_number(&self, text: &str) -> Result<Option<(Number, Style)>> {
        let marks = Attrs::new(self.record.attrs).get(DECIMAL_MARKS);
        let may_be_grouped = matches!(text.as_bytes(), [.., b'.', _, _, _]);
        match Number::parse(text.as_bytes()) {
            Some(number)
                if marks.is_none() && !(may_be_grouped && is_ambiguous(text.as_bytes(), b'.')) =>
            {
                Ok(Some((number, Style::default())))
            }
            _ => self.written_number(text, marks),
        }
    }

    #[inline(never)]
    fn written_number(&self, text: &str, marks: Option<&[u8]>) -> Result<Option<(Number, Style)>> {
        // This much rules out words, times and addresses.
        let has_digit = text.bytes().any(|byte| byte.is_ascii_digit());
        if text.len() > 80 || text.contains([':', '/']) || !(has_digit || text.contains('-')) {
            return Ok(None);
        }
        let row = self.record.value.unwrap_or_default();
        let own = marks.and_then(|marks| inherit_marks(marks, row, text.as_bytes()));
        let mark = own.as_deref().and_then(|own| Field::new("").find(own));
        match read_written(text.trim(), mark) {
            Ok((number, style)) => Ok(Some((number.into(), style))),
            Err(Unreadable::NoNumber) => Ok(None),
            Err(why) => Err(format!("\"{text}\" {why}").into()),
        }
    }

    /// `None` for a missing value, which where a number is needed includes blank text.
    #[inline]
    pub fn styled_number(&self, value: &Value<'_>) -> Result<Option<(Number, Style)>> {
        match value {
            Value::Number(number) => Ok(Some((*number, Style::default()))),
            Value::Time(time) => Ok(Some((Number::Int(*time), Style::default()))),
            Value::Null => Ok(None),
            Value::Text(text) if text.trim().is_empty() => Ok(None),
            Value::Text(text) if let Some(number) = self.spelled_number(text)? => Ok(Some(number)),
            other => other.is_not("a number"),
        }
    }

    #[inline]
    pub fn number(&self, value: &Value<'_>) -> Result<Option<Number>> {
        Ok(self.styled_number(value)?.map(|(number, _)| number))
    }

    /// For arithmetic: a number, a time, or null.
    #[inline]
    pub fn quantity(&self, value: Value<'a>) -> Result<Value<'a>> {
        match (self.number(&value), &value) {
            (_, Value::Time(_)) => Ok(value),
            (Ok(number), _) => Ok(number.map_or(Value::Null, Value::Number)),
            (Err(error), Value::Text(text)) => {
                parse_rfc3339(text.as_bytes(), &self.scope().zone).map(Value::Time).ok_or(error)
            }
            (Err(error), _) => Err(error),
        }
    }

    pub fn time(&self, value: &Value<'_>) -> Result<Option<i64>> {
        let number = match value {
            Value::Time(time) => return Ok(Some(*time)),
            Value::Number(number) => *number,
            Value::Null => return Ok(None),
            Value::Text(text) if text.trim().is_empty() => return Ok(None),
            Value::Text(text) if let Some(number) = Number::parse(text.as_bytes()) => number,
            Value::Text(text)
                if let Some(time) = parse_rfc3339(text.trim().as_bytes(), &self.scope().zone) =>
            {
                return Ok(Some(time));
            }
            other => return other.is_not("a time; `strptime` reads other spellings"),
        };
        let millis = number.round(0, Rounding::Down)?.to_int()?;
        let own = self.record.time.filter(|_| self.scope().has_event_time);
        let advice = match Lookalike::of(millis, own.filter(|time| *time < EPOCH_SECONDS.end)) {
            None => return Ok(Some(millis)),
            Some(Lookalike::Date(pattern)) => {
                &format!("a date; read it with `strptime` and '{pattern}'")
            }
            Some(Lookalike::Seconds) => "epoch seconds; read it with `to_timestamp`",
            Some(Lookalike::SpreadsheetDay) => {
                "a spreadsheet's day number; export the column as dates"
            }
        };
        Err(format!("{value} looks like {advice}. If it counts milliseconds, use `epoch_ms`")
            .into())
    }

    /// What the clock of the stream's zone shows at a time.
    pub fn local_time(&self, value: &Value<'_>) -> Result<Option<DateTime>> {
        // It may come from `AT TIME ZONE`, and be one that this zone skips.
        if let Value::Text(text) = value
            && text.contains([':', '-'])
            && let Ok(pieces) = Pieces::parse(text.as_bytes())
            && pieces.offset().is_none()
            && pieces.time_zone_annotation().is_none()
        {
            return Ok(Some(pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()))));
        }
        let Some(time) = self.time(value)? else { return Ok(None) };
        Ok(Some(self.scope().zone.to_datetime(timestamp(time)?)))
    }

    #[inline]
    pub fn truth(&self, value: &Value<'_>) -> Result<Option<bool>> {
        match value {
            Value::Bool(truth) => Ok(Some(*truth)),
            Value::Null => Ok(None),
            Value::Text(text) if text.trim().is_empty() => Ok(None),
            Value::Text(text) if text.trim().eq_ignore_ascii_case("true") => Ok(Some(true)),
            Value::Text(text) if text.trim().eq_ignore_ascii_case("false") => Ok(Some(false)),
            other => other.is_not("true or false"),
        }
    }

    /// Any value has a text. That of null is empty.
    #[inline(always)]
    pub fn text(&self, value: Value<'a>) -> Result<Cow<'a, str>> {
        match value {
            Value::Text(text) => Ok(text),
            other => self.spell(other),
        }
    }

    fn spell(&self, value: Value<'a>) -> Result<Cow<'a, str>> {
        Ok(match value {
            Value::Null => "".into(),
            Value::Time(time) => show_local(self.scope().zone.to_datetime(timestamp(time)?)).into(),
            other => {
                let mut json = Vec::new();
                other.write_json(&mut json);
                String::from_utf8_lossy(&json).into_owned().into()
            }
        })
    }

    pub fn cast(&self, value: Value<'a>, to: Type) -> Result<Value<'a>> {
        let cast = match (to, &value) {
            (_, Value::Null) => None,
            (Type::Text, _) => return self.text(value).map(Value::Text),
            (Type::Boolean, _) => match (self.truth(&value), self.number(&value)) {
                (Err(_), Ok(Some(number))) => Some(Value::Bool(number.sign().is_ne())),
                (truth, _) => truth?.map(Value::Bool),
            },
            (Type::Timestamp, _) => self.time(&value)?.map(Value::Time),
            (Type::Date, _) => self.local_time(&value)?.map(|it| it.date().to_string().into()),
            (_, Value::Bool(truth)) => return self.cast(i64::from(*truth).into(), to),
            _ => self.number(&value)?.map(|it| cast_number(it, to)).transpose()?.map(Value::Number),
        };
        Ok(cast.unwrap_or_default())
    }

    /// Appends `value` as a function that reads this type takes it.
    pub fn write_as(&self, value: Value<'a>, to: ValueType, out: &mut Vec<u8>) -> Result<()> {
        let number = |value| self.number(value)?.map_or_else(|| value.is_not("a number"), Ok);
        match to {
            ValueType::Json => value.write_json(out),
            ValueType::I64 => match number(&value)? {
                whole if whole.compare(Number::Int(whole.to_int()?)).is_eq() => {
                    out.extend(whole.to_int()?.to_le_bytes())
                }
                _ => return value.is_not("a whole number"),
            },
            ValueType::F64 => out.extend(number(&value)?.to_f64().to_le_bytes()),
            _ => out.extend_from_slice(self.text(value)?.as_bytes()),
        }
        Ok(())
    }
}

fn cast_number(number: Number, to: Type) -> Result<Number> {
    let cast = match to {
        Type::Integer(bits) => {
            let fits = |int: &i64| matches!(int >> (bits - 1), 0 | -1);
            number.to_int().ok().filter(fits).map(Number::Int)
        }
        Type::Decimal(Some((digits, scale))) => {
            number.to_decimal().ok().and_then(|it| it.fit(digits, scale)).map(Number::from)
        }
        Type::Decimal(None) => number.to_decimal().ok().map(Number::from),
        _ => Some(Number::float(number.to_f64())?),
    };
    cast.ok_or_else(|| format!("{} is too large for its cast", Value::Number(number)).into())
}

pub fn timestamp(millis: i64) -> Result<Timestamp> {
    Timestamp::from_millisecond(millis).map_err(|_| OUT_OF_RANGE.into())
}

/// As in `2026-03-04 10:00:00.25`.
pub fn show_local(local: DateTime) -> String {
    format!("{} {}", local.date(), local.time())
}
