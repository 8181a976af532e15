//! A thief tries a stolen card with a tiny charge, and spends as soon as that has gone through.
//! This flags a large charge that follows a tiny one closely.

use serde::{Deserialize, Serialize};
use wasmill_udf::{Clock, Collector, Context, Json, Result, State, Timer, Timers, process};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    tiny_cents: i64,
    large_cents: i64,
    within_ms: i64,
}

#[derive(Deserialize)]
struct Charge {
    cents: i64,
}

/// The card's latest tiny charge.
#[derive(Clone, Copy, Deserialize, Serialize)]
struct Probe {
    cents: i64,
    time: i64,
}

#[derive(Debug, PartialEq, Deserialize, Serialize)]
struct Alert {
    probe_cents: i64,
    cents: i64,
    after_ms: i64,
}

#[process(on_timer = forget)]
fn detect(
    Json(Charge { cents }): Json<Charge>,
    context: &Context,
    rule: &Rule,
    probe: &mut State<Json<Probe>>,
    timers: &mut Timers,
    alerts: &mut Collector<Json<Alert>>,
) -> Result {
    let time = context.time().ok_or("the charge has no timestamp")?;
    if cents <= rule.tiny_cents {
        if let Some(earlier) = probe.get() {
            timers.cancel(Clock::Event, earlier.time + rule.within_ms, "");
        }
        probe.set(Json(Probe { cents, time }));
        timers.set(Clock::Event, time + rule.within_ms, "");
    } else if let Some(probe) = probe.get().filter(|_| cents >= rule.large_cents) {
        // The timer waits for the watermark, so a probe can outlive its time by a little.
        let after_ms = time - probe.time;
        if (0..=rule.within_ms).contains(&after_ms) {
            alerts.emit(Alert { probe_cents: probe.cents, cents, after_ms });
        }
    }
    Ok(())
}

/// Without this, every card that ever had a tiny charge would stay in memory.
fn forget(
    _timer: Timer<'_>,
    _context: &Context,
    _rule: &Rule,
    probe: &mut State<Json<Probe>>,
    _timers: &mut Timers,
    _alerts: &mut Collector<Json<Alert>>,
) {
    probe.take();
}

#[cfg(test)]
mod tests {
    use super::*;

    const RULE: Rule = Rule { tiny_cents: 100, large_cents: 50_000, within_ms: 60_000 };

    /// The alerts for one card's (time, cents), and the times of the timers that are left.
    fn run(charges: &[(i64, i64)]) -> (Vec<Json<Alert>>, Vec<i64>) {
        let (mut probe, mut timers, mut out) =
            (State::new(None), Timers::default(), Collector::new());
        for &(time, cents) in charges {
            let context = Context::default().with_time(time);
            detect(Json(Charge { cents }), &context, &RULE, &mut probe, &mut timers, &mut out)
                .unwrap();
        }
        (out.values(), timers.pending().iter().map(|timer| timer.time).collect())
    }

    #[test]
    fn only_a_large_charge_soon_after_a_tiny_one_is_flagged() {
        let (alerts, _) = run(&[(0, 90_000), (1000, 50), (2000, 70_000), (61_001, 80_000)]);
        assert_eq!(alerts, [Json(Alert { probe_cents: 50, cents: 70_000, after_ms: 1000 })]);
    }

    #[test]
    fn a_second_probe_moves_the_timer() {
        assert_eq!(run(&[(0, 50), (5000, 60)]).1, [65_000]);
    }
}
