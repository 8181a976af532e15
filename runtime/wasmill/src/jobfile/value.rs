//! Typed reading of a document's tables and values.

use std::ops::Range;
use std::time::Duration;

use toml::Spanned;
use toml::de::{DeTable, DeValue};
use wasmill_engine::time::MAX_DURATION;
use wasmill_sandbox::{ExpandError, Variables};

use super::document::{Diagnostic, Parsed};

type Object = serde_json::Map<String, serde_json::Value>;

/// A value, with the key that it stands under.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub key: &'a str,
    value: &'a Spanned<DeValue<'a>>,
}

#[derive(Clone)]
pub struct Table<'a> {
    entries: &'a DeTable<'a>,
    pub span: Range<usize>,
}

impl<'a> Table<'a> {
    /// Refuses any key that is not `known`. `owner` says whose keys those are.
    pub fn allow(&self, known: &[&str], owner: &str) -> Parsed {
        match self.entries.keys().find(|key| !known.contains(&&**key.get_ref())) {
            None => Ok(()),
            Some(key) => {
                let message = format!("unknown key `{}` for {owner}", key.get_ref().escape_debug());
                Err(Diagnostic::at(key.span(), message).choose(key.get_ref(), known))
            }
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = Value<'a>> + use<'a> {
        self.entries.iter().map(|(key, value)| Value { key: key.get_ref(), value })
    }

    pub fn get(&self, key: &str) -> Option<Value<'a>> {
        self.entries().find(|entry| entry.key == key)
    }

    /// The value of `key` as `read` reads it, if it is there.
    pub fn read<T>(
        &self,
        key: &str,
        read: impl FnOnce(Value<'a>) -> Parsed<T>,
    ) -> Parsed<Option<T>> {
        self.get(key).map(read).transpose()
    }

    /// `example` shows a value, for when the key is missing.
    pub fn require(&self, key: &str, example: &str) -> Parsed<Value<'a>> {
        let missing = || {
            Diagnostic::at(self.span.clone(), format!("`{key}` is missing"))
                .help(format!("add `{key} = {example}`"))
        };
        self.get(key).ok_or_else(missing)
    }

    /// The keys that are `wanted` as a function's config, and the variables that it reads.
    pub fn config_of(&self, wanted: impl Fn(&str) -> bool) -> Parsed<(Object, Variables)> {
        let (mut config, mut variables) = (Object::new(), Variables::default());
        for entry in self.entries().filter(|entry| wanted(entry.key)) {
            let mut member =
                Object::from_iter([(entry.key.into(), entry.json_with(Value::template)?)]);
            let read = Variables::expand_config(&mut member);
            variables.include(&read.map_err(|error| entry.unexpanded(error))?);
            config.append(&mut member);
        }
        Ok((config, variables))
    }

    /// The one of `keys` that the table has.
    pub fn one_of(&self, keys: &[&str], owner: &str) -> Parsed<Value<'a>> {
        let mut found = self.entries().filter(|entry| keys.contains(&entry.key));
        match (found.next(), found.next()) {
            (Some(only), None) => Ok(only),
            (Some(first), Some(second)) => Err(second.error(format!(
                "{owner} has `{}`, and cannot have `{}` too",
                first.key, second.key
            ))),
            _ => Err(Diagnostic::at(
                self.span.clone(),
                format!("{owner} needs one of `{}`", keys.join("`, `")),
            )),
        }
    }
}

impl<'a> Value<'a> {
    pub fn root(value: &'a Spanned<DeValue<'a>>) -> Self {
        Value { key: "", value }
    }

    pub fn span(self) -> Range<usize> {
        self.value.span()
    }

    pub fn error(self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::at(self.span(), message)
    }

    fn expected(self, what: &str) -> Diagnostic {
        self.error(format!("`{}` must be {what}", self.key.escape_debug()))
    }

    pub fn table(self) -> Parsed<Table<'a>> {
        let entries = self
            .value
            .get_ref()
            .as_table()
            .ok_or_else(|| self.expected("a table, as in `{ key = value }`"))?;
        Ok(Table { entries, span: self.span() })
    }

    /// An array's elements, or else the value itself.
    pub fn one_or_many(self) -> Vec<Value<'a>> {
        match self.value.get_ref() {
            DeValue::Array(values) => values.iter().map(|value| Value { value, ..self }).collect(),
            _ => vec![self],
        }
    }

    /// The span of the string `text`, if that is this value or is inside it.
    pub fn find_string(self, text: &str) -> Option<Range<usize>> {
        let find = |value: Value<'_>| value.find_string(text);
        match self.value.get_ref() {
            DeValue::String(own) => (own == text).then(|| self.span()),
            DeValue::Table(_) => self.table().ok()?.entries().find_map(find),
            DeValue::Array(_) => self.one_or_many().into_iter().find_map(find),
            _ => None,
        }
    }

    pub fn is_array(self) -> bool {
        self.value.get_ref().is_array()
    }

    pub fn bool(self) -> Parsed<bool> {
        self.value.get_ref().as_bool().ok_or_else(|| self.expected("true or false"))
    }

    /// A string, with each `${NAME}` read from the environment. `$${` stands for `${`.
    pub fn string(self) -> Parsed<String> {
        Variables::default().expand(&self.template()?).map_err(|error| self.unexpanded(error))
    }

    /// A string as it is written.
    fn template(self) -> Parsed<String> {
        let text = self.value.get_ref().as_str();
        text.map(str::to_owned).ok_or_else(|| self.expected("a string, in quotes"))
    }

    fn unexpanded(self, error: ExpandError) -> Diagnostic {
        match error {
            ExpandError::Unclosed => {
                self.error(error.to_string()).help("write `$${` for a literal `${`")
            }
            _ => self.error(error.to_string()),
        }
    }

    /// An integer or a float, or a string that holds one, as `"${NAME}"` must be.
    fn numeral(self) -> Parsed<String> {
        Ok(match self.value.get_ref() {
            DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
                .map(|n| n.to_string())
                .unwrap_or_default(),
            DeValue::Float(number) => number.as_str().to_owned(),
            DeValue::String(_) => self.string()?,
            _ => String::new(),
        })
    }

    pub fn count<T: std::str::FromStr>(self) -> Parsed<T> {
        self.numeral()?
            .parse()
            .map_err(|_| self.expected("a whole number that is not negative or huge"))
    }

    pub fn number(self) -> Parsed<f64> {
        self.numeral()?.parse().map_err(|_| self.expected("a number"))
    }

    pub fn choice<T: Copy>(self, choices: &[(&str, T)]) -> Parsed<T> {
        let word = self.string()?;
        let found = choices.iter().find(|(name, _)| *name == word).map(|(_, choice)| *choice);
        found.ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            self.error(format!("`{}` is not a known `{}`", word.escape_debug(), self.key))
                .choose(&word, &names)
        })
    }

    /// Milliseconds, which may be negative.
    pub fn millis(self) -> Parsed<i64> {
        let text = self.numeral()?;
        let (sign, magnitude) =
            text.strip_prefix('-').map_or((1, text.trim_start_matches('+')), |rest| (-1, rest));
        match parse_millis(magnitude) {
            Some(millis) => Ok(sign * millis),
            None => Err(self
                .expected("a duration of whole milliseconds, up to 1000 years")
                .help("write a number and `ms`, `s`, `m`, `h`, `d` or `w`, in quotes: \"5s\"")),
        }
    }

    pub fn duration(self) -> Parsed<Duration> {
        u64::try_from(self.millis()?)
            .map(Duration::from_millis)
            .map_err(|_| self.expected("zero or more"))
    }

    /// A duration that something waits or repeats by, which zero would make pointless.
    pub fn interval(self) -> Parsed<Duration> {
        Some(self.duration()?)
            .filter(|interval| !interval.is_zero())
            .ok_or_else(|| self.expected("at least 1ms"))
    }

    /// Bytes, from 1 to `most`.
    pub fn size(self, most: usize) -> Parsed<usize> {
        const UNITS: [(&str, i64); 5] =
            [("", 1), ("B", 1), ("KiB", 1 << 10), ("MiB", 1 << 20), ("GiB", 1 << 30)];
        let size = quantity(&self.numeral()?, &UNITS).map(|size| size as usize);
        size.filter(|size| (1..=most).contains(size)).ok_or_else(|| {
            self.expected(&format!("a size from 1 byte to {}", wasmill_sandbox::Size(most)))
                .help("write a number and `B`, `KiB`, `MiB` or `GiB`, in quotes: \"64MiB\"")
        })
    }

    pub fn json(self) -> Parsed<serde_json::Value> {
        self.json_with(Value::string)
    }

    /// With no variable filled in.
    pub fn as_written(self) -> Parsed<serde_json::Value> {
        self.json_with(Value::template)
    }

    fn json_with(self, string: fn(Self) -> Parsed<String>) -> Parsed<serde_json::Value> {
        Ok(match self.value.get_ref() {
            DeValue::String(_) => string(self)?.into(),
            DeValue::Boolean(value) => (*value).into(),
            DeValue::Datetime(time) => time.to_string().into(),
            DeValue::Integer(_) => {
                self.numeral()?.parse::<i64>().map_err(|_| self.expected("within 64 bits"))?.into()
            }
            DeValue::Float(_) => serde_json::Number::from_f64(self.number()?)
                .ok_or_else(|| self.expected("finite"))?
                .into(),
            DeValue::Array(_) => {
                let items = self.one_or_many().into_iter();
                items.map(|item| item.json_with(string)).collect::<Parsed<_>>()?
            }
            DeValue::Table(_) => self.object_with(string)?.into(),
        })
    }

    pub fn object(self) -> Parsed<Object> {
        self.object_with(Value::string)
    }

    fn object_with(self, string: fn(Self) -> Parsed<String>) -> Parsed<Object> {
        let member = |entry: Self| Ok((entry.key.to_owned(), entry.json_with(string)?));
        self.table()?.entries().map(member).collect()
    }

    /// A function's config, and the variables that it reads.
    pub fn config(self) -> Parsed<(Object, Variables)> {
        self.table()?.config_of(|_| true)
    }
}

/// A duration with no sign, if it is within bounds.
pub fn parse_millis(text: &str) -> Option<i64> {
    const UNITS: [(&str, i64); 6] = [
        ("ms", 1),
        ("s", 1000),
        ("m", 60_000),
        ("h", 3_600_000),
        ("d", 86_400_000),
        ("w", 604_800_000),
    ];
    let millis = quantity(text, &UNITS).or((text == "0").then_some(0));
    millis.filter(|millis| *millis as u128 <= MAX_DURATION.as_millis())
}

/// `1.5h` as a whole number of the smallest unit.
fn quantity(text: &str, units: &[(&str, i64)]) -> Option<i64> {
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let factor = units.iter().find(|(name, _)| *name == unit.trim())?.1;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let scaled = format!("{whole}{fraction}").parse::<i64>().ok()?.checked_mul(factor)?;
    let divisor = 10_i64.checked_pow(fraction.len() as u32)?;
    (scaled % divisor == 0).then_some(scaled / divisor)
}
