//! `make bench`. Every figure is measured beside its peer in the same run. `docs/performance.md`
//! has the method and the current figures.

mod barriers;
mod beyond;
mod calls;
mod cases;
mod changes;
mod chart;
mod checkpoints;
mod commands;
mod data;
mod digest;
mod faults;
mod flink;
mod formats;
mod gaps;
mod http;
mod jvm;
mod kafka;
mod languages;
mod latency;
mod lookups;
mod nexmark;
mod parquet;
mod postgres_sink;
mod postgres_source;
mod rig;
mod rolling;
mod s3;
mod scaling;
mod schemas;
mod sizes;
mod state;
mod swaps;
mod time;
mod wordcount;

use std::process::Command;

use anyhow::{Result, bail, ensure};
use rig::Rig;

type Group = (&'static str, fn(&Rig) -> Result<()>);

const GROUPS: &[Group] = &[
    ("flink", flink::rows),
    ("nexmark", nexmark::rows),
    ("latency", latency::rows),
    ("wordcount", wordcount::rows),
    ("scaling", scaling::rows),
    ("beyond", beyond::rows),
    ("calls", calls::rows),
    ("faults", faults::rows),
    ("time", time::rows),
    ("formats", formats::rows),
    ("parquet", parquet::rows),
    ("rolling", rolling::rows),
    ("checkpoints", checkpoints::rows),
    ("state", state::rows),
    ("state-on-disk", state::rows_on_disk),
    ("swaps", swaps::rows),
    ("changes", changes::rows),
    ("barriers", barriers::rows),
    ("languages", languages::rows),
    ("python-memory", languages::python_memory),
    ("commands", commands::rows),
    ("cases", cases::rows),
    ("http", http::rows),
    ("lookups", lookups::rows),
    ("kafka", kafka::rows),
    ("postgres-sink", postgres_sink::rows),
    ("postgres-source", postgres_source::rows),
    ("s3", s3::rows),
    ("schemas", schemas::rows),
];

fn main() -> Result<()> {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    if let [command, file] = &wanted[..]
        && command == wordcount::NATIVE
    {
        return wordcount::native(file);
    }
    if let [command, file] = &wanted[..]
        && command == formats::NATIVE
    {
        return formats::native(file);
    }
    if let [command, brokers, from, to] = &wanted[..]
        && command == kafka::NATIVE
    {
        return kafka::native(brokers, from, to);
    }
    if let [command, function, side, rounds] = &wanted[..]
        && command == calls::ALONE
    {
        return calls::alone(function, side, rounds);
    }
    if let [command, compiled, input, argument] = &wanted[..]
        && command == commands::PLAIN
    {
        return commands::plain(compiled, input, argument);
    }
    if let [command, folder, count, parts @ ..] = &wanted[..]
        && command == nexmark::EVENTS
    {
        return nexmark::write_events(folder, count, parts.first());
    }
    if wanted == [http::PLAIN] {
        return http::plain();
    }
    let names: Vec<_> = GROUPS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        bail!("there is no group `{unknown}`; the groups are {}", names.join(", "));
    }
    if let [name] = &wanted[..] {
        println!(
            "\n## {name}\n\n| what | measured | beside | ratio | target |\n| --- | --- | --- | --- | --- |"
        );
        return GROUPS
            .iter()
            .filter(|group| group.0 == name)
            .try_for_each(|(_, rows)| rows(&Rig::new()?));
    }
    // A process for each group, since a child's peak memory starts from its parent's.
    for name in names
        .into_iter()
        .filter(|name| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name))
    {
        ensure!(
            Command::new(std::env::current_exe()?).arg(name).status()?.success(),
            "`{name}` failed"
        );
    }
    Ok(())
}
