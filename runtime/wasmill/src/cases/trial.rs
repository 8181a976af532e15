//! Plays a case in several ways that a job may run it, which tests what the ABI takes on trust.

use std::num::NonZeroUsize;

use wasmill_sandbox::{Conditions, Simulation};

use super::play::{Problem, play};
use super::script::Line;
use super::subject::Subject;

const WHOLE_BATCHES: usize = 4096;
const SMALL_BATCHES: [usize; 3] = [1, 2, 7];
/// A global shows within a few records, and an interpreter takes milliseconds to start.
const FRESH_INSTANCES: usize = 200;

const GLOBAL: &str = "help: the function seems to keep something between records outside its state, \
    such as in a global or static variable. A job loses that at every trap, swap and restart: keep it \
    in the state of a `process` function, or in an accumulator";
const BATCHING: &str = "help: a job cuts its batches wherever it likes, so no result may depend on them. \
    Look for something that is kept, or reset, from one call to the next";

/// A case that passes may come with a remark on what was left unchecked.
pub fn run(
    subject: &Subject,
    script: &[Line],
    update: bool,
) -> Result<Option<&'static str>, Problem> {
    let under = |batch, fresh_instances, seed| Conditions {
        batch: NonZeroUsize::new(batch),
        fresh_instances,
        simulation: Some(Simulation::seeded(seed)),
        ..Conditions::default()
    };
    let fails = |conditions| play(subject, script, conditions, false).err();
    let fresh = || under(1, FRESH_INSTANCES, 0);
    let player = match play(subject, script, under(WHOLE_BATCHES, 0, 0), update) {
        Ok(Some(player)) => player,
        Ok(None) => return Ok(None),
        Err(mut problem) => {
            if !problem.invalid && !update && fails(fresh()).is_none() {
                problem
                    .details
                    .push(format!("It passes with a fresh instance for each record.\n{GLOBAL}"));
            }
            return Err(problem);
        }
    };
    if let Some(counterexample) = player.harness.engine.refute_associativity()? {
        let help = "help: a job may fold such a function's records in any grouping and order; mend it, or take the mark away";
        return Err(Problem::new("a function is not associative", [counterexample, help.into()]));
    }
    for (path, golden) in player.updates.iter().flatten() {
        golden.write(path).map_err(Problem::invalid)?;
        tracing::info!("updated {}", path.display());
    }
    if player.timed_out {
        return Ok(Some("it meets the time limit, so it ran only once"));
    }
    let fresh = (fresh(), "with a fresh instance for each record".to_owned(), GLOBAL);
    let batches =
        SMALL_BATCHES.map(|size| (under(size, 0, 0), format!("in batches of {size}"), BATCHING));
    for (conditions, how, help) in [fresh].into_iter().chain(batches) {
        let Some(mut problem) = fails(conditions) else { continue };
        // A case that expects particular random numbers holds only for one way of drawing them.
        if (1..=3).any(|seed| fails(under(WHOLE_BATCHES, 0, seed)).is_some()) {
            return Ok(Some("it depends on random numbers, so globals and batches went unchecked"));
        }
        problem.title = format!("it passes in one batch, but {how}, {}", problem.title);
        problem.details.push(help.into());
        return Err(problem);
    }
    Ok(None)
}
