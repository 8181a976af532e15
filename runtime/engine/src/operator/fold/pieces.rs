//! Folds one large record into many windows, a few windows to a call. One call for all of them
//! would hold a copy of the record for each.

use std::time::Instant;

use wasmill_abi::{Frame, Frames, Op, Tag};
use wasmill_sandbox::{Fault, Function};

use super::BatchPlan;
use super::aggregator::{Results, Span, States};
use crate::Result;
use crate::operator::guest::{Called, call, call_with};
use crate::operator::runs::{Layout, Runs};
use crate::state::named::{Journal, Transaction};

/// Fills `results` for the runs of `plan`, which each have the one record in `source` and lack its key.
/// `accs` takes the bytes that they point into.
pub fn fold_in_pieces(
    function: &mut Function,
    plan: &BatchPlan,
    source: &[u8],
    states: Option<States<'_>>,
    results: &mut Results,
    accs: &mut Vec<u8>,
    step: &str,
) -> Result<Journal> {
    let (runs, opened, mut journal) = (&plan.runs, function.opened().clone(), Journal::default());
    let (mut piece, mut layout, mut done) = (Runs::default(), Layout::default(), 0);
    let (limits, start) = (function.module().limits().clone(), Instant::now());
    let Some(record) = runs.items.first().map(|item| item.at()) else { return Ok(journal) };
    let key = Frame::parse(&source[record.clone()]).and_then(|it| it.key()).unwrap_or_default();
    // No value starts at 0.
    *accs = vec![0];
    while done < runs.runs.len() {
        let windows = runs.runs.len();
        if start.elapsed() > limits.timeout
            || accs.len() + journal.bytes() > limits.memory.min(i32::MAX as usize)
        {
            let limit = if start.elapsed() > limits.timeout { "timeout" } else { "memory" };
            let why = format!("adding it to {windows} windows passes the `{limit}` limit");
            results.failed.push((0, Fault::new(why)));
            return Ok(journal);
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
        layout.fill(&piece, source, &[]);
        let request = layout.request(Op::Apply, &piece);
        let (called, writes) = match states {
            None => (call(function, request, step)?, Journal::default()),
            Some(states) => {
                // Each run is a state and the record.
                let is_record = |input: usize| input % 2 == 1 && input < request.slots.len();
                let subject = |input| {
                    states.subject(plan, done + input / 2, source).filter(|_| is_record(input))
                };
                call_with(
                    function,
                    request,
                    Transaction::new(states.store, &opened, subject),
                    step,
                )?
            }
        };
        match called {
            Called::Retry => continue,
            Called::Blamed(fault) => results.failed.push((0, fault)),
            Called::Replied(reply) => {
                for frame in Frames::new(reply.frames) {
                    let run = done + frame.input() / 2;
                    match frame.value().filter(|_| frame.tag() == Tag::STATE) {
                        Some(acc) => results.last[run] = append(accs, acc),
                        None => results.failed.push((run, Fault::from_guest(frame))),
                    }
                }
            }
        }
        if !results.failed.is_empty() {
            (results.failed_piece, results.failed_run) = (request.frames.to_vec(), done);
            return Ok(journal);
        }
        journal.extend(writes);
        done += piece.runs.len();
    }
    // The accumulator after a run's only item is its last.
    results.each.clear();
    Ok(journal)
}

fn append(accs: &mut Vec<u8>, acc: &[u8]) -> Span {
    let start = accs.len() as u32;
    accs.extend_from_slice(acc);
    (start, accs.len() as u32)
}
