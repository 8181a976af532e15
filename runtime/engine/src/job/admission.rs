//! Lets a source that answers its clients refuse a record which would end the job. Once it has been
//! answered, each resume would meet it again.

use std::sync::Arc;

use parking_lot::Mutex;
use wasmill_abi::{Frames, Parts, ValueType};

use crate::clock::Clock;
use crate::connector::RowCheck;
use crate::fields::ColumnCheck;
use crate::graph::{Graphs, NodeKind, Output, StreamGraph};
use crate::operator::{Operator, Selection, TimestampsAndWatermarks};
use crate::value::key::write_canonical;

/// What the nodes right behind a source ask of each of its records.
struct Admission {
    columns: Option<ColumnCheck>,
    times: Vec<TimestampsAndWatermarks>,
    /// Each with the id of its step.
    keys: Vec<(Selection, ValueType, String)>,
    scratch: Vec<u8>,
}

/// The check for the node `source`, if it serves and there is anything to check. `watermarks` gives
/// those that a node is restored with.
pub fn row_check(
    graphs: &Graphs,
    source: usize,
    clock: &Arc<dyn Clock>,
    watermarks: impl Fn(usize) -> Vec<i64>,
) -> Option<RowCheck> {
    let stream = &graphs.stream;
    if !matches!(&stream.nodes[source].kind, NodeKind::Source(spec) if spec.serves) {
        return None;
    }
    let columns = ColumnCheck::new(graphs, source, Arc::default());
    let (mut times, mut keys) = (Vec::new(), Vec::new());
    let mut readers = strict_readers(stream, source);
    while let Some(index) = readers.pop() {
        let node = &stream.nodes[index];
        match &node.kind {
            NodeKind::EventTime { settings, expr, hold } => {
                let (settings, expr) = (settings.clone(), expr.as_deref().cloned());
                let mut time =
                    TimestampsAndWatermarks::new(settings, expr, *hold, 0, node.input_type);
                watermarks(index).into_iter().for_each(|it| time.assume_watermark(it));
                times.push(time);
                readers.extend(strict_readers(stream, index));
            }
            NodeKind::KeySelector(key_by) => {
                let step = graphs.plan.steps[node.step].id.clone();
                keys.extend(Selection::of(key_by).ok().map(|key| (key, node.input_type, step)));
            }
            _ => {}
        }
    }
    if columns.is_none() && times.is_empty() && keys.is_empty() {
        return None;
    }
    let admission = Mutex::new(Admission { columns, times, keys, scratch: Vec::new() });
    let clock = clock.clone();
    Some(Arc::new(move |value, marks| {
        admission.lock().check(value, marks, clock.epoch_micros() / 1000)
    }))
}

/// The nodes that read the results of `from`, and whose failed records nothing reads.
fn strict_readers(stream: &StreamGraph, from: usize) -> Vec<usize> {
    let is_strict = |to: &usize| stream.outputs(*to).all(|(_, edge)| edge.output != Output::Errors);
    let edges = stream.outputs(from).filter(|(_, edge)| edge.output == Output::Main);
    edges.map(|(_, edge)| edge.to).filter(is_strict).collect()
}

impl Admission {
    fn check(&mut self, value: &[u8], marks: &[u8], now: i64) -> Result<(), String> {
        let Admission { columns, times, keys, scratch } = self;
        if let Some(columns) = columns {
            columns.check_row(value, marks)?;
        }
        for time in times {
            scratch.clear();
            Parts::record(value).write(scratch);
            Frames::new(scratch).try_for_each(|record| time.check(record, now))?;
        }
        for (selection, value_type, step) in keys {
            let key = selection.write(*value_type, Some(value), write_canonical, scratch);
            key.map_err(|why| format!("no key for step `{step}`: {why}"))?;
        }
        Ok(())
    }
}
