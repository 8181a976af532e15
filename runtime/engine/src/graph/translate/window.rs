//! What a window takes from the stream that it reads: its clock, its zone and its rule for late
//! records.

use wasmill_abi::Clock;

use super::{StepTranslator, Times, Zone};
use crate::graph::rules::{self, Checked};
use crate::plan::{KeyedFunction, PlanError, Shape, Window};

/// Every zone's clock is a multiple of this many milliseconds from UTC.
const QUARTER_HOUR: i64 = 900_000;

impl StepTranslator<'_> {
    /// Fills in what `window` leaves out, and checks it.
    pub(super) fn settle(&self, window: &Window, times: Times) -> Checked<Window> {
        let clock = match (window.shape, window.clock) {
            (Shape::Count(_), _) => None,
            (_, None | Some(Clock::Event)) if times.event_time && !times.watermarks => {
                let why = "it would never fire: a join before it waits for an endless input that has no `event_time`";
                return Err(PlanError::new("window", why)
                    .help("give that input an `event_time`, or make it the second input of a join with `as_of = true`"));
            }
            (_, Some(Clock::Event)) if !times.watermarks => {
                let error = PlanError::new(
                    "window",
                    "it is in event time, and no step before it has `event_time`",
                );
                return Err(error.help("add `event_time = { field = \"ts\" }` to the source, or `event_time = {}` to a step whose function sets timestamps"));
            }
            (_, None) => Some(if times.event_time { Clock::Event } else { Clock::Processing }),
            (_, clock) => clock,
        };
        let allows_late = window.allows_late || times.allows_late;
        let mut window = Window { clock, allows_late, ..window.clone() };
        window = window.with_plain_offset();
        rules::check_window(&window)?;
        if window.zone.is_none() && clock == Some(Clock::Event) {
            window.zone = self.default_zone(window.shape, times.zone)?;
        }
        Ok(window)
    }

    /// Refuses a step that goes by timestamps which a WASI command has dropped.
    pub(super) fn check_timestamps(
        &self,
        window: Option<&Window>,
        function: &KeyedFunction,
        times: Times,
    ) -> Checked {
        let needs_them = match window.and_then(|window| window.clock) {
            Some(clock) => clock == Clock::Event,
            None => {
                self.step.ttl.is_some()
                    || matches!(function, KeyedFunction::Join(_) | KeyedFunction::Dedupe(_))
            }
        };
        let Some(command) = times.dropped_by.filter(|_| needs_them) else { return Ok(()) };
        let id = &self.plan.steps[command].id;
        let why = format!("it goes by event time, and the lines of the command `{id}` have none");
        Err(PlanError::new("input", why).help(format!(
            "give `{id}` an `event_time` that reads the time from its lines, or set \
             `per_record = true` for its module"
        )))
    }

    fn default_zone(&self, shape: Shape, zone: Zone) -> Checked<Option<String>> {
        let zone_moves_bounds =
            !matches!(shape, Shape::Session { .. }) && QUARTER_HOUR % shape.size_and_slide().1 != 0;
        match zone {
            Zone::Of(step) => Ok(Some(self.zone_of(step).to_owned())),
            Zone::Mixed(one, other) if zone_moves_bounds => {
                let [one, other] = [one, other].map(|step| self.zone_of(step));
                let error = PlanError::new(
                    "window",
                    format!("its inputs' times are in {one} and in {other}"),
                );
                Err(error.help(format!("give the window a `zone`, such as \"{one}\" or \"UTC\"")))
            }
            Zone::Mixed(..) | Zone::None => Ok(None),
        }
    }

    /// The zone in which expressions read and show times.
    pub(super) fn zone_name(&self, zone: Zone) -> &str {
        match zone {
            Zone::Of(step) => self.zone_of(step),
            Zone::Mixed(..) | Zone::None => Window::UTC,
        }
    }

    fn zone_of(&self, step: usize) -> &str {
        let settings = self.plan.steps[step].event_time.as_ref();
        settings.and_then(|settings| settings.zone.as_deref()).unwrap_or(Window::UTC)
    }

    /// The zone of the step's inputs together. One that has none leaves it to the others.
    pub(super) fn input_zone(&self) -> Zone {
        let join = |zone, other| match (zone, other) {
            (Zone::Of(a), Zone::Of(b)) if self.zone_of(a) != self.zone_of(b) => Zone::Mixed(a, b),
            (Zone::None, _) | (_, Zone::Mixed(..)) => other,
            _ => zone,
        };
        self.inputs.iter().map(|input| input.times.zone).fold(Zone::None, join)
    }
}
