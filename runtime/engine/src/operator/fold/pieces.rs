//! Folds one large record into many windows, a few windows to a call. One call for all of them
//! would hold a copy of the record for each.

use std::time::Instant;

use wasmill_abi::{Frame, Frames, Op, Tag};
use wasmill_sandbox::{Fault, Function};

use super::aggregator::{Results, Span};
use crate::Result;
use crate::operator::guest::{Called, call};
use crate::operator::runs::{Layout, Runs};

/// Fills `results` for `runs`, which each have the one record in `source` and lack its key.
/// `accs` takes the bytes that they point into.
pub fn fold_in_pieces(
    function: &mut Function,
    runs: &Runs,
    source: &[u8],
    results: &mut Results,
    accs: &mut Vec<u8>,
    step: &str,
) -> Result {
    let (mut piece, mut layout, mut done) = (Runs::default(), Layout::default(), 0);
    let (limits, start) = (function.module().limits().clone(), Instant::now());
    let Some(record) = runs.items.first().map(|item| item.at()) else { return Ok(()) };
    let key = Frame::parse(&source[record.clone()]).and_then(|it| it.key()).unwrap_or_default();
    // No value starts at 0.
    *accs = vec![0];
    while done < runs.runs.len() {
        let windows = runs.runs.len();
        if start.elapsed() > limits.timeout || accs.len() > limits.memory.min(i32::MAX as usize) {
            let limit = if start.elapsed() > limits.timeout { "timeout" } else { "memory" };
            let why = format!("adding it to {windows} windows passes the `{limit}` limit");
            results.failed.push((0, Fault::new(why)));
            return Ok(());
        }
        piece.clear();
        for run in &runs.runs[done..] {
            let number = piece.open(run.owner, key, runs.state(run));
            piece.push(number, record.clone());
            if piece.has_enough_bytes() {
                break;
            }
        }
        piece.records = 1;
        let request = layout.request(Op::Apply, &piece, source, &[]);
        match call(function, request, step)? {
            Called::Retry => continue,
            Called::Blamed(fault) => results.failed.push((0, fault)),
            Called::Replied(reply) => {
                for frame in Frames::new(reply.frames) {
                    // Each run is a state and the record.
                    let run = done + frame.input() / 2;
                    match frame.value().filter(|_| frame.tag() == Tag::STATE) {
                        Some(acc) => results.last[run] = append(accs, acc),
                        None => results.failed.push((run, Fault::from_guest(frame))),
                    }
                }
            }
        }
        if !results.failed.is_empty() {
            results.failed_piece = request.frames.to_vec();
            return Ok(());
        }
        done += piece.runs.len();
    }
    // The accumulator after a run's only item is its last.
    results.each.clear();
    Ok(())
}

fn append(accs: &mut Vec<u8>, acc: &[u8]) -> Span {
    let start = accs.len() as u32;
    accs.extend_from_slice(acc);
    (start, accs.len() as u32)
}
