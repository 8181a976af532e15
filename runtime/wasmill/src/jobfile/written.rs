//! A job file as it is written, with no variable filled in, to tell how two differ.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use wasmill_engine::plan::Plan;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::{Document, Parsed, Table, base, kafka, step};

/// The values of a table, as JSON.
pub type Settings = BTreeMap<String, serde_json::Value>;

#[derive(Clone)]
pub struct Written {
    /// Absolute.
    pub path: PathBuf,
    pub hash: String,
    /// The top-level keys, but for the next two.
    pub settings: Settings,
    pub modules: BTreeMap<String, Settings>,
    /// By id.
    pub steps: BTreeMap<String, Settings>,
    /// What the command line has put in the place of the top-level `parallelism`.
    pub parallelism: Option<usize>,
}

fn settings(table: &Table<'_>) -> Parsed<Settings> {
    table.entries().map(|entry| Ok((entry.key.to_owned(), entry.as_written()?))).collect()
}

/// With a `schema` file's content, which may change while the job file stays.
fn step_settings(table: &Table<'_>, base: &Path) -> Parsed<Settings> {
    let (mut own, schema) = (settings(table)?, kafka::schema_hash(table, base));
    own.extend(schema.map(|hash| ("schema file".into(), format!("{hash:016x}").into())));
    Ok(own)
}

/// A hash of what a source or a sink is opened with.
pub fn fingerprint(table: &Table<'_>, base: &Path) -> Parsed<u64> {
    let mut own = step_settings(table, base)?;
    own.retain(|key, _| key != "rate" && !step::COMMON.contains(&key.as_str()));
    Ok(xxh3_64(json(&own).as_bytes()))
}

fn hash_of(root: &Settings) -> String {
    format!("{:032x}", xxh3_128(json(root).as_bytes()))
}

fn json(settings: &Settings) -> String {
    serde_json::to_string(settings).expect("it is JSON")
}

impl Written {
    /// Whether its file still says the same.
    pub fn is_current(&self) -> bool {
        let now = Document::read(&self.path).and_then(|text| text.parse(|root| settings(&root)));
        now.is_ok_and(|now| hash_of(&now) == self.hash)
    }

    pub fn new(path: &Path, root: &Table<'_>, steps: &[Table<'_>], plan: &Plan) -> Parsed<Self> {
        let mut top = settings(root)?;
        let hash = hash_of(&top);
        top.retain(|key, _| !["modules", "step"].contains(&key.as_str()));
        let mut modules = BTreeMap::new();
        for entry in root.read("modules", |it| it.table())?.iter().flat_map(Table::entries) {
            modules.insert(entry.key.to_owned(), settings(&entry.table()?)?);
        }
        let steps = plan
            .steps
            .iter()
            .zip(steps)
            .map(|(step, table)| Ok((step.id.clone(), step_settings(table, base(path))?)));
        Ok(Written {
            path: std::path::absolute(path).unwrap_or_else(|_| path.to_owned()),
            hash,
            settings: top,
            modules,
            steps: steps.collect::<Parsed<_>>()?,
            parallelism: None,
        })
    }
}
