//! What the environment may change about a run, for work on one query or on the benchmark.

use std::env;
use std::num::NonZeroUsize;

use anyhow::{Context, Result, bail};

use crate::rig::Rig;

const EVENTS: &str = "WASMILL_NEXMARK_EVENTS";
/// Such as `q5,q7`.
const QUERIES: &str = "WASMILL_NEXMARK_QUERIES";
/// Flink's state backend, `hashmap` or `rocksdb`. With `none`, Wasmill runs alone.
const FLINK: &str = "WASMILL_NEXMARK_FLINK";

const FULL_SIZE: usize = 10_000_000;

pub struct Settings {
    pub events: usize,
    pub queries: Vec<String>,
    /// None leaves Flink out.
    pub backend: Option<String>,
}

impl Settings {
    pub fn from_env(rig: &Rig) -> Result<Self> {
        let events = match env::var(EVENTS) {
            Ok(text) => text
                .parse::<NonZeroUsize>()
                .with_context(|| format!("{EVENTS} must be a whole number from 1"))?
                .get(),
            Err(_) => rig.shrunk(FULL_SIZE),
        };

        let mut queries: Vec<_> = (0..=23).map(|number| format!("q{number}")).collect();
        if let Ok(list) = env::var(QUERIES) {
            let wanted: Vec<_> = list.split(',').map(|query| query.trim().to_owned()).collect();
            if let Some(unknown) = wanted.iter().find(|query| !queries.contains(query)) {
                bail!("{QUERIES} has `{unknown}`; the queries are q0 to q23");
            }
            queries = wanted;
        }

        let backend = match env::var(FLINK).as_deref().unwrap_or("hashmap") {
            "none" => None,
            backend @ ("hashmap" | "rocksdb") => Some(backend.to_owned()),
            other => bail!("{FLINK} is `{other}`; it may be `hashmap`, `rocksdb` or `none`"),
        };

        let state = backend.as_ref().map(|backend| format!(", Flink's state in {backend}"));
        println!("| {events} events{} | | | | |", state.unwrap_or_default());
        Ok(Settings { events, queries, backend })
    }
}
