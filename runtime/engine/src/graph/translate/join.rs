//! Settles a join.

use wasmill_abi::{Clock, ValueType};

use super::StepTranslator;
use super::keys::Key;
use crate::graph::rules::Checked;
use crate::graph::{JoinInput, JoinRule, JoinSpec};
use crate::plan::{Join, PlanError, Shape, Window};

impl StepTranslator<'_> {
    pub(super) fn check_join_inputs(&self) -> Checked {
        match &self.step.inputs[..] {
            [first, second] if first == second => {
                Err(PlanError::new("input", format!("both inputs are `{first}`")).help(
                    "to join a stream with itself, read it through a step with `select = \"*\"`",
                ))
            }
            [_, _] => Ok(()),
            _ => Err(PlanError::new("input", "a join has two inputs")
                .help("write `input = [\"orders\", \"payments\"]`")),
        }
    }

    /// `window` is settled, and `ttl` is in milliseconds.
    pub(super) fn join(
        &self,
        join: Join,
        keys: &[Key],
        window: Option<&Window>,
        ttl: Option<i64>,
    ) -> Checked<JoinSpec> {
        let [first, second] = [0, 1].map(|index| self.join_input(index, join, &keys[index]));
        let inputs = [first?, second?];
        let parts = [0, 1].map(|index| keys[index].names.len());
        if parts[0] != parts[1] && !parts.contains(&0) {
            let message = format!("one key has {} parts, and the other {}", parts[0], parts[1]);
            return Err(PlanError::new("key_by", message));
        }
        let timed = inputs.each_ref().map(|input| input.has_event_time);
        let clock = if timed == [true; 2] { Clock::Event } else { Clock::Processing };
        let refuse = |key, why: &str| Err(PlanError::new(key, why));
        let (rule, clock) = match (join.between, window, join.as_of) {
            (None, None, false) => match ttl {
                Some(ttl) => (JoinRule::Interval(1 - ttl, ttl - 1), Some(clock)),
                None => (JoinRule::Unbounded, None),
            },
            (None, None, true) if ttl.is_some() && timed == [false, true] => {
                return refuse("ttl", "`ttl` needs event time on the first input too");
            }
            (None, None, true) => (JoinRule::AsOf { ttl }, Some(clock)),
            (Some(_), None, false) if ttl.is_some() => {
                return refuse("ttl", "`between` ends a join's state, and takes no `ttl`");
            }
            (Some([least, most]), None, false) if least > most => {
                return refuse("between", "`between` has its greater time first");
            }
            (Some([least, most]), None, false) => {
                self.check_both_timed("between", &inputs, timed != [false; 2])?;
                (JoinRule::Interval(least, most), Some(clock))
            }
            (None, Some(window), false) => match window.shape {
                Shape::Count(_) => return refuse("window", "a join takes no count window"),
                Shape::Session { .. } if window.lateness > 0 => {
                    return refuse("window", "the sessions of a join take no `lateness`");
                }
                _ => {
                    self.check_both_timed("window", &inputs, window.clock == Some(Clock::Event))?;
                    (JoinRule::Window, window.clock)
                }
            },
            _ => return refuse("join", "a join takes only one of `between`, `window` and `as_of`"),
        };
        Ok(JoinSpec { rule, clock, inputs })
    }

    /// Whether the watermark of `join` would wait for an endless input that has none.
    pub(super) fn never_advances(&self, join: &JoinSpec) -> bool {
        let followed = match join.rule {
            JoinRule::Window => 0,
            JoinRule::AsOf { .. } => 1,
            _ => 2,
        };
        self.inputs[..followed].iter().any(|it| !it.times.watermarks && !it.times.bounded_files)
    }

    fn check_both_timed(&self, key: &'static str, inputs: &[JoinInput], needs: bool) -> Checked {
        let lacks = |index: &usize| match key {
            "window" => !self.inputs[*index].times.watermarks,
            _ => !inputs[*index].has_event_time,
        };
        match (0..2).find(lacks).filter(|_| needs) {
            Some(index) => {
                let name = &inputs[index].name;
                let message = format!("it is in event time, and its input `{name}` has none");
                Err(PlanError::new(key, message)
                    .help(format!("add `event_time = {{ field = \"ts\" }}` to `{name}`")))
            }
            None => Ok(()),
        }
    }

    fn join_input(&self, index: usize, join: Join, key: &Key) -> Checked<JoinInput> {
        let (name, stream) = (self.step.inputs[index].to_string(), &self.inputs[index]);
        let value_type = match stream.ports[0].value_type {
            ValueType::Bytes => {
                let message = format!("a join's result is JSON, and `{name}` gives bytes");
                return Err(PlanError::new("input", message));
            }
            // Finding the key has shown that it is JSON.
            ValueType::Text if !key.fields.is_empty() => ValueType::Json,
            other => other,
        };
        Ok(JoinInput {
            name,
            value_type,
            is_outer: join.outer[index],
            is_bounded: stream.times.bounded_files,
            has_deletions: index == 1 && self.follows_changes(),
            has_event_time: stream.times.event_time,
            allows_late: stream.times.allows_late,
            out_of_order: stream.times.out_of_order,
        })
    }
}
