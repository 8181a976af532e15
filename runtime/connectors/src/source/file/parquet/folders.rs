//! The conventions of a folder of Parquet files, which come from Hive.

use std::collections::HashSet;

use percent_encoding::percent_decode_str;
use wasmill_engine::value::write_json_string;

use crate::format::parquet::Constant;

/// What Hive, Spark and DuckDB call the folder of the rows that have no value.
const NULLS: [&str; 2] = ["__HIVE_DEFAULT_PARTITION__", "NULL"];

/// Whether `name` is a writer's own, like `_SUCCESS` or `_temporary/0`, and `pattern` does not ask
/// for it.
pub fn is_bookkeeping(name: &str, pattern: &str) -> bool {
    let is_asked_for = |part: &str| {
        let matches =
            |it: &str| it == part || glob::Pattern::new(it).is_ok_and(|it| it.matches(part));
        pattern.split('/').filter(|it| it.starts_with('_')).any(matches)
    };
    name.split('/').any(|part| part.starts_with('_') && !part.contains('=') && !is_asked_for(part))
}

/// The columns that folders like `year=2026` stand for.
pub struct Partitions {
    /// The keys that have a value which is no integer.
    textual: HashSet<String>,
}

impl Partitions {
    pub fn new<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let is_integer = |text: &str| text.parse::<i64>().is_ok_and(|it| it.to_string() == text);
        let pairs = names.flat_map(pairs);
        let textual = pairs.filter(|(_, value)| !value.as_deref().is_none_or(is_integer));
        Partitions { textual: textual.map(|(key, _)| key).collect() }
    }

    /// Those of the file `name`.
    pub fn constants(&self, name: &str) -> Vec<Constant> {
        let mut constants: Vec<Constant> = Vec::new();
        for (name, value) in pairs(name) {
            let mut json = Vec::new();
            match value {
                Some(text) if self.textual.contains(&name) => {
                    write_json_string(text.as_bytes(), &mut json);
                }
                other => json.extend(other.as_deref().unwrap_or("null").bytes()),
            }
            constants.retain(|outer| outer.name != name);
            constants.push(Constant { name, json });
        }
        constants
    }
}

fn pairs(name: &str) -> impl Iterator<Item = (String, Option<String>)> {
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let folders = name.rsplit_once('/').map_or("", |(folders, _)| folders).split('/');
    let pairs = folders.filter_map(|it| it.split_once('=')).filter(|(key, _)| !key.is_empty());
    pairs.map(move |(key, value)| (decode(key), (!NULLS.contains(&value)).then(|| decode(value))))
}
