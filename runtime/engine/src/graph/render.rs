//! Shows a job's graphs.

use std::fmt::Write;

use serde_json::{Value, json};
use wasmill_sandbox::escape_controls;

use super::{Calculation, Graphs, JoinRule, NodeKind, StreamEdge, StreamNode};
use crate::plan::Operation;

/// One of the four graphs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    /// The steps.
    Transformations,
    /// The operators.
    Stream,
    /// The chains.
    Job,
    /// The subtasks.
    Execution,
}

impl Layer {
    /// All, in the order of translation.
    pub const ALL: [Layer; 4] =
        [Layer::Transformations, Layer::Stream, Layer::Job, Layer::Execution];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        ["transformations", "stream", "job", "execution"][self as usize]
    }
}

/// How a plan is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlanFormat {
    /// For people.
    Text,
    /// An object with `nodes` and `edges` for each layer.
    Json,
    /// For Graphviz.
    Dot,
}

/// A layer, as all three formats need it.
#[derive(Default)]
struct Drawing {
    nodes: Vec<DrawnNode>,
    /// (from, to, label, facts)
    edges: Vec<(usize, usize, String, Value)>,
}

struct DrawnNode {
    name: String,
    lines: Vec<String>,
    facts: Value,
}

impl Graphs {
    /// Writes out `layers`.
    pub fn render(&self, layers: &[Layer], format: PlanFormat) -> String {
        let drawings = layers.iter().map(|layer| {
            let drawing = match layer {
                Layer::Transformations => self.draw_transformations(),
                Layer::Stream => self.draw_stream(),
                Layer::Job => self.draw_job(),
                Layer::Execution => self.draw_execution(),
            };
            (*layer, drawing)
        });
        match format {
            PlanFormat::Text => {
                drawings.map(|(layer, d)| d.text(layer)).collect::<Vec<_>>().join("\n")
            }
            PlanFormat::Json => {
                format!(
                    "{:#}\n",
                    drawings.map(|(layer, d)| (layer.name(), d.json())).collect::<Value>()
                )
            }
            PlanFormat::Dot => {
                let clusters: String = drawings.map(|(layer, d)| d.dot(layer)).collect();
                format!(
                    "digraph {} {{\n  rankdir=LR; node [shape=box];\n{clusters}}}\n",
                    quoted(&self.plan.name)
                )
            }
        }
    }

    fn draw_transformations(&self) -> Drawing {
        let steps = &self.plan.steps;
        let mut drawing = Drawing::default();
        for (to, step) in steps.iter().enumerate() {
            let (kind, name) = (step.operation.key(), step.operation.name());
            let mut lines = vec![format!("{kind} {name}")];
            let mut facts = json!({ kind: name });
            if let Operation::Keyed { key_by, window, .. } = &step.operation {
                facts["key_by"] = key_by.to_string().into();
                facts["window"] = window.as_ref().map(ToString::to_string).into();
                lines.push(format!("key_by {key_by}"));
                lines.extend(window.iter().map(|window| format!("window {window}")));
            }
            if let Operation::Lookup(lookup) = &step.operation {
                (facts["args"], facts["as"]) = (json!(lookup.args), json!(lookup.member));
                lines.push(format!("args [{}] as {}", lookup.args.join(", "), lookup.member));
            }
            drawing.nodes.push(DrawnNode { name: step.id.clone(), lines, facts });
            for input in &step.inputs {
                let from = steps.iter().position(|step| step.id == input.step).unwrap_or_default();
                let output = input.output.clone();
                drawing.edges.push((
                    from,
                    to,
                    output.clone().unwrap_or_default(),
                    json!({ "output": output }),
                ));
            }
        }
        drawing
    }

    fn draw_stream(&self) -> Drawing {
        let node = |node: &StreamNode| DrawnNode {
            name: node.name.clone(),
            lines: vec![format!("{}, parallelism {}", operator(node), node.parallelism)],
            facts: json!({ "operator": operator(node), "parallelism": node.parallelism }),
        };
        let edge = |edge: &StreamEdge| {
            let (label, facts) = self.describe(edge);
            (edge.from, edge.to, label, facts)
        };
        let edges = self.stream.edges.iter().map(edge).collect();
        Drawing { nodes: self.stream.nodes.iter().map(node).collect(), edges }
    }

    fn draw_job(&self) -> Drawing {
        let mut drawing = Drawing::default();
        for (index, vertex) in self.job.vertices.iter().enumerate() {
            let chain: Vec<_> =
                vertex.nodes.iter().map(|node| &self.stream.nodes[*node].name).collect();
            drawing.nodes.push(DrawnNode {
                name: format!("[{}]", self.job.name(&self.stream, index)),
                lines: vec![format!("parallelism {}", vertex.parallelism)],
                facts: json!({ "chain": chain, "parallelism": vertex.parallelism }),
            });
        }
        for &index in &self.job.edges {
            let edge = &self.stream.edges[index];
            let [from, to] = [edge.from, edge.to].map(|node| self.job.vertex_of[node]);
            let [partitions, gates] =
                [from, to].map(|vertex| self.job.vertices[vertex].parallelism);
            let on_edge = self
                .execution
                .subtasks
                .iter()
                .flat_map(|s| &s.gates)
                .filter(|gate| gate.edge == index);
            let channels: usize = on_edge.map(|gate| gate.channels.len()).sum();
            let (mut label, mut facts) = self.describe(edge);
            let counts = [
                ("partitions", partitions),
                ("subpartitions", channels),
                ("gates", gates),
                ("channels", channels),
            ];
            for (name, count) in counts {
                label = format!("{label}, {name} {count}");
                facts[name] = count.into();
            }
            drawing.edges.push((from, to, label, facts));
        }
        drawing
    }

    fn draw_execution(&self) -> Drawing {
        let name = |subtask| self.task_name(subtask);
        let mut drawing = Drawing::default();
        for (from, subtask) in self.execution.subtasks.iter().enumerate() {
            let mut lines = vec![format!("runs [{}]", self.job.name(&self.stream, subtask.vertex))];
            let mut facts = json!({ "vertex": subtask.vertex, "subtask": subtask.index });
            let gates = subtask.gates.iter().map(|gate| (gate.edge, &gate.channels));
            let partitions = subtask
                .partitions
                .iter()
                .map(|partition| (partition.edge, &partition.subpartitions));
            let sides: [(_, _, Vec<_>); 2] = [
                ("gate", "channels", gates.collect()),
                ("partition", "subpartitions", partitions.collect()),
            ];
            for (whole, parts, ends) in sides {
                let ends = ends.into_iter().map(|(edge, channels)| {
                    let peers: Vec<_> =
                        channels.iter().map(|channel| name(channel.subtask)).collect();
                    let partitioner = self.stream.edges[edge].partitioner.to_string();
                    lines.push(format!(
                        "{whole} ({partitioner}), {parts} {}: {}",
                        peers.len(),
                        peers.join(" ")
                    ));
                    json!({ "edge": edge, "partitioner": partitioner, parts: peers })
                });
                facts[format!("{whole}s")] = ends.collect();
            }
            for partition in &subtask.partitions {
                for (index, to) in partition.subpartitions.iter().enumerate() {
                    let label = format!("subpartition {index} to channel {}", to.index);
                    let facts = json!({ "edge": partition.edge, "subpartition": index, "channel": to.index });
                    drawing.edges.push((from, to.subtask, label, facts));
                }
            }
            drawing.nodes.push(DrawnNode { name: name(from), lines, facts });
        }
        drawing
    }

    fn describe(&self, edge: &StreamEdge) -> (String, Value) {
        let output = self.stream.output_name(edge);
        let (partitioner, value_type) = (edge.partitioner.to_string(), edge.value_type);
        let label = format!(
            "{}{partitioner}, {value_type}",
            output.map(|o| format!("{o}, ")).unwrap_or_default()
        );
        (label, json!({ "output": output, "partitioner": partitioner, "type": value_type }))
    }
}

fn operator(node: &StreamNode) -> String {
    let function =
        node.kind.function().map(|f| format!("{}.{}", f.module, f.info.name)).unwrap_or_default();
    let ttl = node
        .ttl
        .map(|ttl| format!("; ttl {}", crate::time::show_millis(ttl.millis)))
        .unwrap_or_default();
    let fold = |with: String| match &node.window {
        Some(window) if window.has_slices => format!("WindowOperator({with}; {window}; in slices)"),
        Some(window) => format!("WindowOperator({with}; {window}{ttl})"),
        None => format!("StreamReduce({with}{ttl})"),
    };
    let connector = |role: &str, kind: &str, target: &str| {
        format!("{role}({})", format!("{kind} {target}").trim_end())
    };
    match &node.kind {
        NodeKind::Source(source) => connector("Source", &source.kind, &source.target),
        NodeKind::Sink(sink) => connector("Sink", &sink.kind, &sink.target),
        NodeKind::FlatMap(_) | NodeKind::Result(_) => format!("StreamFlatMap({function})"),
        NodeKind::KeySelector(key_by) => format!("KeySelector({key_by})"),
        NodeKind::KeyFunction(_) => format!("KeySelector({function})"),
        NodeKind::Builtin(builtin, None) => fold(builtin.to_string()),
        NodeKind::Builtin(builtin, Some(field)) => fold(format!("{builtin} of {field}")),
        NodeKind::Fold(_) => fold(function),
        NodeKind::Calculate(program) => match program.code {
            Calculation::Filter(_) => "StreamFilter".into(),
            Calculation::Select(_) => "StreamProject".into(),
            Calculation::Key { .. } => "KeySelector".into(),
        },
        NodeKind::Lookup(program) => {
            connector("AsyncWaitOperator", &program.code.spec.kind, &program.code.spec.target)
        }
        NodeKind::Call(..) => format!("FunctionCall({function})"),
        NodeKind::Statistics(program) => {
            let calls: Vec<_> = program.code.aggregates.iter().map(|it| it.text.as_str()).collect();
            fold(calls.join(", "))
        }
        NodeKind::Top(program) => fold(format!("top {}", program.code.count)),
        NodeKind::Dedupe(_) => "Deduplicate".into(),
        NodeKind::Join(join) => match join.rule {
            JoinRule::Unbounded => "UnboundedJoin".into(),
            JoinRule::Interval(..) => "IntervalJoin".into(),
            JoinRule::Window => "WindowJoin".into(),
            JoinRule::AsOf { .. } => "AsOfJoin".into(),
        },
        NodeKind::SplitChanges => "SplitChanges".into(),
        NodeKind::RouteChanges => "RouteChanges".into(),
        NodeKind::Combine(..) => "Combiner".into(),
        NodeKind::Process(_) => format!("KeyedProcessOperator({function}{ttl})"),
        NodeKind::EventTime { .. } => "TimestampsAndWatermarks".into(),
    }
}

fn quoted(text: &str) -> String {
    let lines: Vec<_> = text
        .lines()
        .map(|line| escape_controls(line).replace('\\', "\\\\").replace('"', "\\\""))
        .collect();
    format!("\"{}\"", lines.join("\\n"))
}

impl Drawing {
    fn text(&self, layer: Layer) -> String {
        let title =
            ["Transformations", "StreamGraph", "JobGraph", "ExecutionGraph"][layer as usize];
        let mut text = format!("{title}\n");
        for (index, node) in self.nodes.iter().enumerate() {
            // A subtask's own lines already list its channels.
            let edges =
                self.edges.iter().filter(|edge| edge.0 == index && layer != Layer::Execution);
            let edges = edges.map(|(_, to, label, _)| match label.as_str() {
                "" => format!("-> {}", self.nodes[*to].name),
                _ => format!("-> {} ({label})", self.nodes[*to].name),
            });
            let _ = writeln!(text, "  {}", node.name);
            for line in node.lines.iter().cloned().chain(edges) {
                let _ = writeln!(text, "      {}", escape_controls(&line));
            }
        }
        text
    }

    fn json(self) -> Value {
        let nodes =
            self.nodes.into_iter().enumerate().map(|(id, DrawnNode { name, mut facts, .. })| {
                (facts["id"], facts["name"]) = (id.into(), name.into());
                facts
            });
        let edges = self.edges.into_iter().map(|(from, to, _, mut facts)| {
            (facts["from"], facts["to"]) = (from.into(), to.into());
            facts
        });
        json!({ "nodes": nodes.collect::<Value>(), "edges": edges.collect::<Value>() })
    }

    fn dot(&self, layer: Layer) -> String {
        let layer = layer.name();
        let mut dot = format!("  subgraph cluster_{layer} {{\n    label={layer};\n");
        for (id, node) in self.nodes.iter().enumerate() {
            let label = quoted(&format!("{}\n{}", node.name, node.lines.join("\n")));
            let _ = writeln!(dot, "    {layer}{id} [label={label}];");
        }
        for (from, to, label, _) in &self.edges {
            let _ = writeln!(dot, "    {layer}{from} -> {layer}{to} [label={}];", quoted(label));
        }
        dot + "  }\n"
    }
}
