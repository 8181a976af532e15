//! Types as a job file and a checkpoint spell them, which is as DuckDB does.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::types::Unit::{Micros, Millis, Nanos};
use super::types::{MAX_DEPTH, MAX_PRECISION, Scalar, Type};

/// A type is shown by the first of its names.
const NAMES: &[(&str, Scalar)] = &[
    ("BOOLEAN", Scalar::Boolean),
    ("TINYINT", Scalar::Integer { bits: 8, is_signed: true }),
    ("SMALLINT", Scalar::Integer { bits: 16, is_signed: true }),
    ("INTEGER", Scalar::Integer { bits: 32, is_signed: true }),
    ("BIGINT", Scalar::Integer { bits: 64, is_signed: true }),
    ("UTINYINT", Scalar::Integer { bits: 8, is_signed: false }),
    ("USMALLINT", Scalar::Integer { bits: 16, is_signed: false }),
    ("UINTEGER", Scalar::Integer { bits: 32, is_signed: false }),
    ("UBIGINT", Scalar::Integer { bits: 64, is_signed: false }),
    ("FLOAT", Scalar::Float),
    ("DOUBLE", Scalar::Double),
    ("VARCHAR", Scalar::Text),
    ("JSON", Scalar::Json),
    ("BLOB", Scalar::Binary),
    ("UUID", Scalar::Uuid),
    ("DATE", Scalar::Date),
    ("TIME", Scalar::Time(Micros)),
    ("TIME_MS", Scalar::Time(Millis)),
    ("TIME_NS", Scalar::Time(Nanos)),
    ("TIMESTAMP", Scalar::Timestamp { unit: Micros, is_utc: false }),
    ("TIMESTAMP_MS", Scalar::Timestamp { unit: Millis, is_utc: false }),
    ("TIMESTAMP_NS", Scalar::Timestamp { unit: Nanos, is_utc: false }),
    ("TIMESTAMPTZ", Scalar::Timestamp { unit: Micros, is_utc: true }),
    ("TIMESTAMPTZ_MS", Scalar::Timestamp { unit: Millis, is_utc: true }),
    ("TIMESTAMPTZ_NS", Scalar::Timestamp { unit: Nanos, is_utc: true }),
    ("INTERVAL", Scalar::Interval),
    ("NULL", Scalar::Null),
    ("BOOL", Scalar::Boolean),
    ("INT", Scalar::Integer { bits: 32, is_signed: true }),
    ("TEXT", Scalar::Text),
    ("STRING", Scalar::Text),
];

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let written = match *self {
            Scalar::Decimal { precision, scale } => {
                return write!(f, "DECIMAL({precision}, {scale})");
            }
            // These two are only read.
            Scalar::Half => Scalar::Float,
            Scalar::Int96 => Scalar::Timestamp { unit: Micros, is_utc: true },
            other => other,
        };
        f.write_str(NAMES.iter().find(|it| it.1 == written).ok_or(fmt::Error)?.0)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Scalar(scalar) => scalar.fmt(f),
            Type::List(element) => write!(f, "{element}[]"),
            Type::Map(key, value) => write!(f, "MAP({key}, {value})"),
            Type::Struct(members) => {
                let member =
                    |(name, of): &(String, _)| format!("\"{}\" {of}", name.replace('"', "\"\""));
                write!(f, "STRUCT({})", members.iter().map(member).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

impl FromStr for Type {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parser = Parser { rest: text };
        let parsed = parser.any(0)?;
        match parser.rest.trim() {
            "" => Ok(parsed),
            rest => Err(format!("`{}` follows the type", rest.escape_debug())),
        }
    }
}

impl Serialize for Type {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_string())
    }
}

impl<'de> Deserialize<'de> for Type {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl Serialize for Scalar {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Type::Scalar(*self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Type::deserialize(deserializer)? {
            Type::Scalar(scalar) => Ok(scalar),
            _ => Err(serde::de::Error::custom("a nested type")),
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn takes(&mut self, mark: &str) -> bool {
        self.rest.trim_start().strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, mark: &str) -> Result<(), String> {
        self.takes(mark).then_some(()).ok_or_else(|| format!("a `{mark}` is missing"))
    }

    fn word(&mut self) -> &'a str {
        let text = self.rest.trim_start();
        let end = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
        self.rest = &text[end..];
        &text[..end]
    }

    fn name(&mut self) -> Result<String, String> {
        if !self.takes("\"") {
            let word = Some(self.word()).filter(|word| !word.is_empty());
            return Ok(word.ok_or("a member's name is missing")?.to_owned());
        }
        let mut name = String::new();
        loop {
            let (part, rest) = self.rest.split_once('"').ok_or("a quote is not closed")?;
            name.push_str(part);
            self.rest = rest.strip_prefix('"').unwrap_or(rest);
            if self.rest.len() == rest.len() {
                return Ok(name);
            }
            name.push('"');
        }
    }

    /// A type inside `depth` others.
    fn any(&mut self, depth: usize) -> Result<Type, String> {
        let too_deep = || format!("it is nested more than {MAX_DEPTH} levels deep");
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let mut parsed = match &*self.word().to_uppercase() {
            "DECIMAL" | "NUMERIC" => Type::Scalar(self.decimal().ok_or(format!(
                "write `DECIMAL(18, 2)`, with up to {MAX_PRECISION} digits and then the places among them"
            ))?),
            "MAP" => self.map(depth + 1)?,
            "STRUCT" => self.members(depth + 1)?,
            word => Type::Scalar(scalar(word)?),
        };
        while self.takes("[]") {
            parsed = Type::List(Box::new(parsed));
            if depth + parsed.depth() > MAX_DEPTH {
                return Err(too_deep());
            }
        }
        Ok(parsed)
    }

    fn decimal(&mut self) -> Option<Scalar> {
        let precision = self.takes("(").then(|| self.word())?.parse().ok()?;
        let scale = if self.takes(",") { self.word().parse().ok()? } else { 0 };
        let is_valid = (scale.max(1)..=MAX_PRECISION).contains(&precision);
        (is_valid && self.takes(")")).then_some(Scalar::Decimal { precision, scale })
    }

    fn map(&mut self, depth: usize) -> Result<Type, String> {
        self.expect("(")?;
        let Type::Scalar(key) = self.any(depth)? else {
            return Err("a map's key cannot be nested".into());
        };
        self.expect(",")?;
        let value = Box::new(self.any(depth)?);
        self.expect(")").map(|()| Type::Map(key, value))
    }

    fn members(&mut self, depth: usize) -> Result<Type, String> {
        self.expect("(")?;
        let mut members: Vec<(String, Type)> = Vec::new();
        while members.is_empty() || self.takes(",") {
            let name = self.name()?;
            if members.iter().any(|(other, _)| *other == name) {
                return Err(format!("a struct has `{}` twice", name.escape_debug()));
            }
            members.push((name, self.any(depth)?));
        }
        self.expect(")").map(|()| Type::Struct(members))
    }
}

fn scalar(word: &str) -> Result<Scalar, String> {
    let known = NAMES.iter().find(|(name, _)| *name == word);
    known.map(|(_, scalar)| *scalar).ok_or_else(|| {
        let names = NAMES.iter().map(|(name, _)| *name).chain(["DECIMAL", "MAP", "STRUCT"]);
        match wasmill_engine::nearest(word, names) {
            Some(name) => format!("there is no type `{word}`; did you mean `{name}`?"),
            None => format!(
                "there is no type `{word}`; some are BIGINT, DOUBLE, DECIMAL(18, 2), VARCHAR and TIMESTAMP"
            ),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_is_refused_or_is_shown_as_it_parses() {
        let words = [
            "STRUCT(a ",
            "struct(\"\"\"\" ",
            "MAP(",
            "int",
            "DECIMAL(9",
            ",",
            ",2)",
            ")",
            "[]",
            "é",
        ];
        let (mut random, mut parsed) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..50_000 {
            let text: String = (0..random.usize(..7)).map(|_| words[random.usize(..10)]).collect();
            if let Ok(of) = text.parse::<Type>() {
                assert_eq!(of.to_string().parse(), Ok(of), "{text}");
                parsed += 1;
            }
        }
        assert!(parsed > 500);
        for deep in ["MAP(INT, ".repeat(100_000), format!("INT{}", "[]".repeat(100_000))] {
            assert!(deep.parse::<Type>().unwrap_err().contains("levels deep"));
        }
    }
}
