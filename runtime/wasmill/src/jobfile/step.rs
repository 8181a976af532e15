//! `[[step]]`.

use std::collections::HashSet;
use std::path::Path;

use wasmill_abi::ValueType;
use wasmill_engine::connector::{Connector, Connectors};
use wasmill_engine::plan::{Input, KeyedFunction, Operation, SourceSpec, Transformation};

use super::{Parsed, Purpose, Table, Value, connectors, http, kafka, lookup, time};
use crate::{Builtin, Join, KeyBy, Partitioner, Sink};

pub const KINDS: &[&str] = &[
    "source",
    "flat_map",
    "filter",
    "select",
    "lookup",
    "reduce",
    "aggregate",
    "process",
    "join",
    "top",
    "dedupe",
    "sink",
];
/// The keys that any step may have.
pub const COMMON: &[&str] =
    &["id", "input", "parallelism", "partition", "chain", "event_time", "config", "error_input"];

const BUILTINS: [(&str, Builtin); 4] = [
    ("sum", Builtin::Sum),
    ("min", Builtin::Min),
    ("max", Builtin::Max),
    ("count", Builtin::Count),
];
const JOINS: [(&str, Join); 4] = [
    ("inner", Join::inner()),
    ("left", Join::left()),
    ("right", Join::right()),
    ("full", Join::full()),
];
const PARTITIONERS: [(&str, Partitioner); 5] = [
    ("forward", Partitioner::Forward),
    ("rebalance", Partitioner::Rebalance),
    ("rescale", Partitioner::Rescale),
    ("broadcast", Partitioner::Broadcast),
    ("global", Partitioner::Global),
];

pub fn read_all(
    tables: &[Table<'_>],
    base: &Path,
    purpose: Purpose,
) -> Parsed<(Vec<Transformation>, Connectors)> {
    let ids =
        tables.iter().map(|table| table.read("id", Value::string)).collect::<Parsed<Vec<_>>>()?;
    let mut taken: HashSet<_> = ids.iter().flatten().cloned().collect();
    let mut steps: Vec<Transformation> = Vec::new();
    let mut connectors = Connectors::new();
    for (table, id) in tables.iter().zip(ids) {
        let for_test = purpose == Purpose::Test;
        let (operation, connector) = match operation(table, base, purpose) {
            Err(_) if for_test && table.get("source").is_some() => {
                (Operation::Source(SourceSpec::stand_in(ValueType::Text)), None)
            }
            Err(_) if for_test && table.get("sink").is_some() => Sink::discard().build(),
            operation => operation?,
        };
        connectors.extend(connector.map(|connector| (steps.len(), connector)));
        if let (None, Operation::Keyed { .. }, false) = (&id, &operation, for_test) {
            let mistake = table.one_of(KINDS, "a step")?.error("a step with state needs an `id`");
            return Err(mistake.help(format!(
                "add `id = \"{}\"`",
                operation.default_id(|id| taken.contains(id))
            )));
        }
        let id = id.unwrap_or_else(|| operation.default_id(|id| taken.contains(id)));
        taken.insert(id.clone());
        let above = steps.iter().rfind(|step| !matches!(step.operation, Operation::Sink(_)));
        let above = above.filter(|_| !matches!(operation, Operation::Source(_)));
        let inputs = above.map(|step| Input { step: step.id.clone(), output: None });
        let mut step = Transformation::new(id, operation, inputs.into_iter().collect());
        if matches!(step.operation, Operation::Source(_) | Operation::Sink(_)) && !for_test {
            step.fingerprint = super::written::fingerprint(table, base)?;
        }
        for entry in table.entries() {
            match entry.key {
                "input" => {
                    step.inputs =
                        entry.one_or_many().into_iter().map(input).collect::<Parsed<_>>()?
                }
                "parallelism" => step.parallelism = Some(entry.count()?),
                "partition" => step.partitioner = Some(entry.choice(&PARTITIONERS)?),
                "combine" => step.combine = Some(entry.bool()?).filter(|combine| !combine),
                "ttl" => step.ttl = Some(entry.interval()?),
                "chain" => step.chain = entry.bool()?,
                "event_time" => step.event_time = Some(time::event_time(entry)?),
                "config" => (step.config, step.variables) = entry.config()?,
                "error_input" => step.error_input = entry.bool()?,
                _ => {}
            }
        }
        steps.push(step);
    }
    Ok((steps, connectors))
}

fn input(value: Value<'_>) -> Parsed<Input> {
    let text = value.string()?;
    let (step, output) =
        text.split_once('.').map_or((&*text, None), |(step, output)| (step, Some(output)));
    Ok(Input { step: step.to_owned(), output: output.map(str::to_owned) })
}

fn operation(
    table: &Table<'_>,
    base: &Path,
    purpose: Purpose,
) -> Parsed<(Operation, Option<Connector>)> {
    let kind = table.one_of(KINDS, "a step").or_else(|mistake| {
        // A misspelled kind is the likelier mistake.
        table.allow(
            &[
                KINDS,
                COMMON,
                &["key_by", "window", "combine", "ttl", "field", "between", "as_of", "order_by"],
                connectors::KEYS,
                http::SOURCE,
                kafka::KEYS,
                kafka::SCHEMAS,
                super::postgres_sink::KEYS,
                lookup::KEYS,
                lookup::POSTGRES,
                lookup::HTTP,
                super::postgres_source::KEYS,
            ]
            .concat(),
            "a step",
        )?;
        Err(mistake)
    })?;
    let allow = |own: &[&str]| {
        table.allow(&[&[kind.key], own, COMMON].concat(), &format!("a `{}` step", kind.key))
    };
    let function = match kind.key {
        "source" => {
            let source = connectors::source(table, kind)?.relative_to(base);
            return Ok(source.offline(purpose != Purpose::Run).build());
        }
        "sink" => {
            let sink = connectors::sink(table, kind)?.relative_to(base);
            return Ok(sink.allow_folder(purpose == Purpose::Flink).build());
        }
        "flat_map" => return allow(&[]).and(Ok((Operation::FlatMap(kind.string()?), None))),
        "filter" => return allow(&[]).and(Ok((Operation::Filter(kind.string()?), None))),
        "select" => return allow(&[]).and(Ok((Operation::Select(kind.string()?), None))),
        "lookup" => return Ok(lookup::read(table, kind, purpose)?.build()),
        "aggregate" if let Ok(members) = kind.table() => {
            let member = |entry: Value<'_>| Ok((entry.key.to_owned(), entry.string()?));
            KeyedFunction::Statistics(members.entries().map(member).collect::<Parsed<_>>()?)
        }
        "aggregate" if kind.string()?.contains('(') => {
            let help = format!("write `aggregate = {{ NAME = {:?} }}`", kind.string()?);
            return Err(kind.error("an aggregate function needs a name for its result").help(help));
        }
        "join" => KeyedFunction::Join(join(kind.choice(&JOINS)?, table)?),
        "top" => {
            KeyedFunction::Top(kind.count()?, table.require("order_by", "\"sold DESC\"")?.string()?)
        }
        "dedupe" => KeyedFunction::Dedupe(kind.interval()?),
        "aggregate" => KeyedFunction::Aggregate(kind.string()?),
        "process" => KeyedFunction::Process(kind.string()?),
        _ => match kind.choice(&BUILTINS) {
            Ok(builtin) => KeyedFunction::Builtin(builtin, table.read("field", Value::string)?),
            Err(_) => KeyedFunction::Reduce(kind.string()?),
        },
    };
    if let (Some(field), KeyedFunction::Reduce(name)) = (table.get("field"), &function) {
        if !name.contains('.') {
            kind.choice(&BUILTINS)?;
        }
        return Err(field.error("`field` is for the built-in `sum`, `min`, `max` and `count`"));
    }
    allow(match kind.key {
        "reduce" => &["key_by", "window", "combine", "ttl", "field"],
        "top" => &["key_by", "window", "combine", "ttl", "order_by"],
        "join" => &["key_by", "window", "ttl", "between", "as_of"],
        "dedupe" => &["key_by"],
        _ => &["key_by", "window", "combine", "ttl"],
    })?;
    let key_by = table.read("key_by", key_by)?.unwrap_or(KeyBy::Key);
    Ok((Operation::Keyed { key_by, window: table.read("window", time::window)?, function }, None))
}

fn join(mut join: Join, table: &Table<'_>) -> Parsed<Join> {
    if let Some(between) = table.get("between") {
        let [least, most] = between.one_or_many()[..] else {
            let mistake = between.error("`between` must be two durations");
            return Err(mistake.help("write `between = [\"0s\", \"15m\"]`"));
        };
        join = join.between_millis(least.millis()?, most.millis()?);
    }
    Ok(if table.read("as_of", Value::bool)? == Some(true) { join.as_of() } else { join })
}

fn key_by(value: Value<'_>) -> Parsed<KeyBy> {
    const FORMS: &[&str] = &["field", "fields", "expr", "function", "constant"];
    if value.is_array() {
        return value.one_or_many().into_iter().map(key_by).collect::<Parsed<_>>().map(KeyBy::Each);
    }
    let table =
        value.table().map_err(|mistake| mistake.help("write `key_by = { field = \"NAME\" }`"))?;
    table.allow(FORMS, "`key_by`")?;
    if table.entries().next().is_none() {
        return Ok(KeyBy::Key);
    }
    let form = table.one_of(FORMS, "`key_by`")?;
    Ok(match form.key {
        "field" => KeyBy::Field(form.string()?),
        "fields" => {
            KeyBy::Fields(form.one_or_many().into_iter().map(Value::string).collect::<Parsed<_>>()?)
        }
        "expr" => KeyBy::Expr(form.string()?),
        "function" => KeyBy::Function(form.string()?),
        _ => KeyBy::Constant(form.string()?),
    })
}
