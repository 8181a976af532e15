//! The job's stream graph as JSON, in the form that the Java class `Plan` reads.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value as Json, json};
use wasmill_abi::Kind;
use wasmill_engine::foreign::{ExtractorSpec, WatermarkTerms, WindowTerms, keeps_positions};
use wasmill_engine::graph::{Graphs, NodeKind, Output, StreamEdge};
use wasmill_engine::plan::Partitioner;
use wasmill_sandbox::Module;

use super::connectors::Connectors;
use super::{refusals, settings};
use crate::jobfile::{Parsed, Table};

/// The jar on the cluster refuses any other, so raise it with every change to the form.
const VERSION: u32 = 2;

#[derive(Default)]
pub struct FlinkPlan {
    pub json: Json,
    /// The modules and their files, by their names in the jar.
    pub shipped: Vec<(String, Arc<[u8]>)>,
    /// The passwords and keys in `json`.
    pub secrets: Vec<String>,
    /// The largest parallelism, since a slot takes one subtask of every step.
    pub slots: usize,
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis() as u64
}

impl FlinkPlan {
    /// `steps` are the tables of the job file, which is in the folder `base`.
    pub fn new(
        graphs: &Graphs,
        base: &Path,
        root: &Table<'_>,
        steps: &[Table<'_>],
        restores: bool,
    ) -> Parsed<Self> {
        let Graphs { plan: job, stream, .. } = graphs;
        refusals::check_steps(graphs, steps)?;
        refusals::check_time(stream, steps)?;
        refusals::check_zones(stream, steps)?;
        refusals::check_states(stream, steps)?;
        let ends = refusals::bounded(stream, steps);
        refusals::check_idleness(stream, steps, &ends)?;
        let mut connectors = Connectors::new(job, base, root, steps, restores)?;
        let mut nodes = Map::new();
        for (index, node) in stream.nodes.iter().enumerate() {
            let Some(mut json) = node_of(graphs, index) else { continue };
            json["uid"] = node.id.clone().into();
            // Or a subtask that has ended would make the records of a slow one late.
            if let Some(idle) = json.pointer_mut("/watermarks/idle").filter(|_| ends[index]) {
                idle.take();
            }
            let mut settings = settings::Settings::new();
            match node.kind {
                NodeKind::Source(_) => {
                    json["source"] = connectors.source(&steps[node.step], &mut settings)?
                }
                NodeKind::Builtin(..) | NodeKind::Fold(_) | NodeKind::Process(_) => {
                    let operation = &job.steps[node.step].operation;
                    settings = settings::of_keyed(operation, node.window.as_ref());
                }
                NodeKind::Sink(_) => {
                    json["sink"] = connectors.sink(&steps[node.step], &node.name)?
                }
                _ => {}
            }
            json["settings"] = json!(settings);
            nodes.insert(index.to_string(), json);
        }

        let slots = stream.nodes.iter().map(|node| node.parallelism).max().unwrap_or_default();
        let mut plan = FlinkPlan { slots, secrets: connectors.secrets, ..FlinkPlan::default() };
        let functions = stream.nodes.iter().filter_map(|node| node.kind.function());
        let modules: Map<_, _> = (functions.map(|it| &it.module).collect::<BTreeSet<_>>().iter())
            .map(|name| ((*name).clone(), plan.module(&graphs.modules[*name])))
            .collect();
        let checkpoints = job.checkpoints.as_ref();
        plan.json = json!({
            "version": VERSION,
            "name": job.name,
            "restores": restores,
            "buffer_timeout": millis(job.buffer_timeout),
            "max_record": job.max_record,
            "latency_markers": job.latency_markers.map(millis),
            "checkpoint_dir": connectors.checkpoint_dir,
            "checkpoint_every": checkpoints.map(|checkpoints| millis(checkpoints.every)),
            "modules": modules,
            "nodes": nodes,
        });
        Ok(plan)
    }

    fn module(&mut self, module: &Module) -> Json {
        let mut ship = |bytes: &Arc<[u8]>| {
            let name = format!("wasmill/shipped/{}", self.shipped.len());
            self.shipped.push((name.clone(), bytes.clone()));
            Json::from(name)
        };
        let files: Map<_, _> =
            module.files().iter().map(|(name, bytes)| (name.clone(), ship(bytes))).collect();
        let limits = module.limits();
        json!({
            "wasm": ship(module.wasm()),
            "files": files,
            "memory": limits.memory,
            "timeout": millis(limits.timeout),
            "open_timeout": millis(limits.open_timeout),
            "stack": limits.stack,
            "max_output": limits.max_output,
            "max_state": limits.max_state,
            "max_timers": limits.max_timers.min(i32::MAX as usize),
            "log_rate": limits.log_rate.min(i32::MAX as u32),
            "max_size": limits.max_size,
            "compile_timeout": millis(limits.compile_timeout),
        })
    }
}

/// `None` for the second half of an aggregate, since one operator does both there.
fn node_of(graphs: &Graphs, index: usize) -> Option<Json> {
    let node = &graphs.stream.nodes[index];
    let step = &graphs.plan.steps[node.step];
    let kind = match &node.kind {
        NodeKind::Source(_) => "source",
        NodeKind::FlatMap(_) => "flat_map",
        NodeKind::KeySelector(_) => "key",
        NodeKind::KeyFunction(_) => "key_function",
        NodeKind::Builtin(builtin, _) => &builtin.to_string(),
        NodeKind::Fold(function) if function.info.kind == Kind::Reduce => "reduce",
        NodeKind::Fold(_) => "aggregate",
        NodeKind::Process(_) => "process",
        NodeKind::EventTime { .. } => "event_time",
        NodeKind::Sink(_) => "sink",
        NodeKind::Result(_) | NodeKind::Combine(..) => return None,
        NodeKind::Calculate(_)
        | NodeKind::Call(..)
        | NodeKind::Lookup(_)
        | NodeKind::Statistics(_)
        | NodeKind::Top(_)
        | NodeKind::Dedupe(_)
        | NodeKind::SplitChanges
        | NodeKind::RouteChanges
        | NodeKind::Join(_) => unreachable!("`refusals::check_steps` has refused it"),
    };
    let config = Json::from(step.config.clone()).to_string();
    let call = (node.kind.function())
        .map(|it| json!({ "module": it.module, "function": it.info.name, "config": config }));
    let inputs = graphs.stream.inputs(index).filter_map(|(_, edge)| input_of(graphs, edge));
    Some(json!({
        "kind": kind,
        "step": step.id,
        "parallelism": node.parallelism,
        "chain": node.chain,
        "inputs": inputs.collect::<Vec<_>>(),
        "type": node.output_type,
        "error_input": step.error_input,
        "positions": keeps_positions(&graphs.stream, index),
        "call": call,
        "extractor": ExtractorSpec::of(&node.kind, node.input_type).map(|extractor| json!(extractor).to_string()),
        "window": node.window.as_ref().map(WindowTerms::from),
        "watermarks": WatermarkTerms::of(&graphs.stream, index),
    }))
}

fn input_of(graphs: &Graphs, edge: &StreamEdge) -> Option<Json> {
    let from = match graphs.stream.nodes[edge.from].kind {
        // The first half's edge carries the errors of both.
        NodeKind::Result(_) if edge.output == Output::Errors => return None,
        NodeKind::Result(_) => graphs.stream.inputs(edge.from).next()?.1.from,
        _ => edge.from,
    };
    Some(json!({
        "node": from,
        "output": graphs.stream.output_name(edge),
        "partition": (edge.partitioner != Partitioner::Hash).then(|| edge.partitioner.to_string()),
        "index": edge.input_index,
    }))
}
