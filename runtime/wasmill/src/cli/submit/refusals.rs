//! What a job file may say for Flink. Keys are admitted by name, so a new one is refused until it
//! has an equal there.

use std::collections::BTreeSet;
use std::time::Duration;

use wasmill_engine::foreign::{WatermarkTerms, WindowTerms, zone_that_matters};
use wasmill_engine::graph::{Graphs, NodeKind, StreamGraph};
use wasmill_engine::plan::{KeyBy, Operation};

use crate::jobfile::{Diagnostic, KINDS, Parsed, Table, Value};

const JOB: &[&str] = &[
    "version",
    "name",
    "parallelism",
    "buffer_timeout",
    "max_record",
    "latency_markers",
    "checkpoint",
    "modules",
    "step",
];
const STEP: &[&str] = &[
    "id",
    "input",
    "parallelism",
    "partition",
    "chain",
    "event_time",
    "config",
    "error_input",
    "key_by",
    "window",
    "combine",
    "field",
    "address",
    "path",
    "format",
    "rate",
    "mode",
    "envelope",
    "brokers",
    "topic",
    "group",
    "start",
    "until",
    "delivery",
    "properties",
];
const WINDOW: &[&str] =
    &["tumbling", "sliding", "session", "count", "every", "offset", "lateness", "time", "zone"];
const SHORTEST_CHECKPOINT_INTERVAL: Duration = Duration::from_millis(10);

/// The kinds of step that the operators on Flink lack.
const NATIVE: &[&str] = &["filter", "select", "lookup", "join", "top", "dedupe"];
const RUN_HERE: &str = "use a module's function, or run the job with `wasmill run`";

pub const NO_CSV: &str = "Flink jobs read and write `text` and `jsonl`";

/// The mistake of asking for `what`, which is at `place`.
pub fn no_equal(place: Value<'_>, what: &str, help: &str) -> Diagnostic {
    place.error(format!("{what} has no equal on Flink")).help(help)
}

fn advice(key: &str) -> &'static str {
    match key {
        "listen" | "reconnect" => "a socket there connects once, to its `address`; or use Kafka",
        "follow" => "files there are read once, to their end; for live input use Kafka",
        "encoding" => "convert the input to UTF-8",
        "delimiter" | "decimal" | "header" | "columns" | "bom" => NO_CSV,
        "state" => "Flink's own state backend decides where state lives; remove `[state]`",
        "probation" => "a module is not swapped there; remove it",
        "replay" => "a failed record leaves no replay file there; remove `[replay]`",
        _ => "leave it out, or run the job with `wasmill run`",
    }
}

fn admit(table: &Table<'_>, keys: &[&str]) -> Parsed {
    // To say `follow = false` is to ask for nothing.
    let is_off = |entry: &Value<'_>| {
        matches!(entry.key, "follow" | "reconnect") && entry.bool().is_ok_and(|on| !on)
    };
    let other = table.entries().find(|entry| !keys.contains(&entry.key) && !is_off(entry));
    other.map_or(Ok(()), |it| Err(no_equal(it, &format!("`{}`", it.key), advice(it.key))))
}

/// Refuses what shows in the text alone, before any module is compiled or any input looked for.
pub fn check_keys(root: &Table<'_>, steps: &[Table<'_>]) -> Parsed {
    admit(root, JOB)?;
    if let Some(every) = root.read("checkpoint", Value::table)?.and_then(|table| table.get("every"))
        && every.interval()? < SHORTEST_CHECKPOINT_INTERVAL
    {
        return Err(no_equal(every, "an `every` under 10ms", "write \"10ms\" or more"));
    }
    for step in steps {
        for (key, word, help) in [
            ("source", "stdin", "a cluster has no standard input; use a file, a socket or Kafka"),
            ("source", "http", "send the records to Kafka, or run the job with `wasmill run`"),
            ("source", "postgres", "run the job with `wasmill run`"),
            ("sink", "postgres", "run the job with `wasmill run`"),
            ("format", "csv", NO_CSV),
            ("format", "parquet", NO_CSV),
            ("format", "avro", NO_CSV),
            ("format", "protobuf", NO_CSV),
            ("mode", "overwrite", "remove the old output yourself, and leave `mode` out"),
        ] {
            if let Some(value) = step.get(key)
                && value.string()? == word
            {
                return Err(no_equal(value, &format!("`{key} = \"{word}\"`"), help));
            }
        }
        if let Some(path) = step.get("source").and(step.get("path"))
            && wasmill_connectors::s3::is_url(&path.string()?)
        {
            return Err(no_equal(path, "a source on S3", "run the job with `wasmill run`"));
        }
        if let Some(kind) = step.entries().find(|it| NATIVE.contains(&it.key)) {
            return Err(no_equal(kind, &format!("a `{}` step", kind.key), RUN_HERE));
        }
        admit(step, &[KINDS, STEP].concat())?;
        let Some(window) = step.read("window", Value::table)? else { continue };
        admit(&window, WINDOW)?;
        if let Some(count) = window.get("count").filter(|count| count.count::<i32>().is_err()) {
            return Err(no_equal(count, "so large a `count`", "write 2147483647 or less"));
        }
    }
    Ok(())
}

/// Refuses named aggregates, expressions, a key for each input, windows in months and WASI commands.
pub fn check_steps(graphs: &Graphs, steps: &[Table<'_>]) -> Parsed {
    for node in &graphs.stream.nodes {
        let in_months =
            node.window.as_ref().is_some_and(|it| WindowTerms::from(it).shape == "calendar");
        let (key, what) = match (&node.kind, &graphs.plan.steps[node.step].operation) {
            (_, operation) if operation.is_native() => {
                (operation.key(), "an `aggregate` of expressions")
            }
            (_, Operation::Keyed { key_by: KeyBy::Each(_), .. }) => {
                ("key_by", "a list in `key_by`")
            }
            (_, Operation::Keyed { key_by: KeyBy::Expr(_), .. }) => ("key_by", "`expr`"),
            (NodeKind::EventTime { expr: Some(_), .. }, _) => ("event_time", "`expr`"),
            (NodeKind::FlatMap(function), _) if graphs.modules[&function.module].is_command() => {
                ("flat_map", "a WASI command")
            }
            _ if in_months => ("window", "a `window` in months"),
            _ => continue,
        };
        return Err(no_equal(steps[node.step].require(key, "{}")?, what, RUN_HERE));
    }
    Ok(())
}

/// Refuses windows that would wait for ever on Flink, and not here.
pub fn check_time(graph: &StreamGraph, steps: &[Table<'_>]) -> Parsed {
    // For each node, whether a processing-time window is what gives its output watermarks.
    let mut by_the_clock = Vec::new();
    for (index, node) in graph.nodes.iter().enumerate() {
        let inherited = graph.inputs(index).any(|(_, edge)| by_the_clock[edge.from]);
        let event_time = node.window.as_ref().and_then(|it| WindowTerms::from(it).event_time);
        by_the_clock.push(match (&node.kind, event_time) {
            (NodeKind::EventTime { .. }, _) => false,
            (_, Some(true)) if inherited => {
                let what = "a `window` in event time behind one in processing time";
                let help = "no watermark follows that one there; use one kind of time for both";
                return Err(no_equal(steps[node.step].require("window", "{}")?, what, help));
            }
            (_, Some(false)) => true,
            _ => inherited,
        });
    }
    Ok(())
}

/// Refuses windows that start by the clock of a zone, since Flink's start by that of UTC.
pub fn check_zones(graph: &StreamGraph, steps: &[Table<'_>]) -> Parsed {
    for node in &graph.nodes {
        if let Some(zone) = node.window.as_ref().and_then(zone_that_matters) {
            let what = format!("a window in the `zone` {zone}");
            let help = "windows there are in UTC; to accept that, give the window `zone = \"UTC\"`";
            return Err(no_equal(steps[node.step].require("window", "{}")?, &what, help));
        }
    }
    Ok(())
}

/// Refuses functions with named states, which the operators on Flink do not keep.
pub fn check_states(graph: &StreamGraph, steps: &[Table<'_>]) -> Parsed {
    for node in &graph.nodes {
        if let Some(state) = node.kind.function().and_then(|function| function.info.states.first())
        {
            let (place, what) = (
                steps[node.step].one_of(KINDS, "a step")?,
                format!("the named state `{}`", state.name),
            );
            return Err(no_equal(
                place,
                &what,
                "use plain state, or run the job with `wasmill run`",
            ));
        }
    }
    Ok(())
}

/// For each node, whether all its input comes to an end: from files, or from Kafka with `until`.
pub fn bounded(graph: &StreamGraph, steps: &[Table<'_>]) -> Vec<bool> {
    let mut ends = Vec::new();
    for (index, node) in graph.nodes.iter().enumerate() {
        ends.push(match node.kind {
            NodeKind::Source(_) => {
                ["path", "until"].iter().any(|key| steps[node.step].get(key).is_some())
            }
            _ => graph.inputs(index).all(|(_, edge)| ends[edge.from]),
        });
    }
    ends
}

/// When one input has ended and the rest are idle, Flink sends the watermark to the end of time, and
/// all later records are late. `ends` is from [`bounded`].
pub fn check_idleness(graph: &StreamGraph, steps: &[Table<'_>], ends: &[bool]) -> Parsed {
    // For each node, a step whose `idle` its output is subject to, and the sources behind it.
    let mut idles: Vec<Option<usize>> = Vec::new();
    let mut sources: Vec<BTreeSet<usize>> = Vec::new();
    // A socket ends when its peer closes it.
    let may_end =
        |source: &usize| ends[*source] || steps[graph.nodes[*source].step].get("address").is_some();
    for (index, node) in graph.nodes.iter().enumerate() {
        let inputs: Vec<_> = graph.inputs(index).map(|(_, edge)| edge.from).collect();
        for &quiet in &inputs {
            let ends_first = |other: &usize| {
                sources[*other].iter().all(may_end) && !sources[quiet].is_subset(&sources[*other])
            };
            if let Some(step) = idles[quiet]
                && !matches!(node.kind, NodeKind::Sink(_))
                && inputs.iter().any(ends_first)
            {
                let what = "`idle` in a union with an input that can end";
                let help = "after a quiet spell all records would be late there; leave `idle` out";
                return Err(no_equal(steps[step].require("event_time", "{}")?, what, help));
            }
        }
        sources.push(match node.kind {
            NodeKind::Source(_) => BTreeSet::from([index]),
            _ => inputs.iter().flat_map(|input| sources[*input].clone()).collect(),
        });
        let inherited = inputs.iter().find_map(|input| idles[*input]);
        let sets = WatermarkTerms::of(graph, index).is_some_and(|terms| terms.idle.is_some());
        idles.push(inherited.or((sets && !ends[index]).then_some(node.step)));
    }
    Ok(())
}
