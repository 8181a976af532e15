//! Follows each auction's highest bid, for q4, q6 and q9.
//!
//! A join would keep every bid. This keeps one for each open auction, and those that came before
//! their auction only until the watermark says that it is not coming.

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use serde_json::from_str;
use serde_json::value::RawValue;
use wasmill_udf::{
    Clock, Collector, Either, Json, MapState, Result, State, Timer, Timers, ValueState, process,
};

/// Bids that wait for their auction share one timer for each such span of milliseconds.
const SWEEP_INTERVAL: i64 = 1000;

#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Bid {
    pub price: i64,
    #[serde(rename = "dateTime")]
    pub time: i64,
}

/// What each bid is checked against. It is read from the auction's record, with no leader.
#[derive(Deserialize, Serialize)]
struct Contest {
    #[serde(rename = "dateTime")]
    opens: i64,
    expires: i64,
    leader: Option<Bid>,
}

impl Contest {
    /// Whether `bid` is in time and the highest so far. Of equal bids, the earlier one leads.
    fn is_led_by(&self, bid: Bid) -> bool {
        let beats = |leader: Bid| (bid.price, leader.time) > (leader.price, bid.time);
        (self.opens..=self.expires).contains(&bid.time) && self.leader.is_none_or(beats)
    }
}

/// A new leader. The auction and the bid are passed on whole.
#[derive(Deserialize, Serialize)]
struct Lead {
    auction: Box<RawValue>,
    bid: Box<RawValue>,
    /// The leader until now, so that a later step can take it out of its result.
    outbid: Option<Bid>,
}

#[process(on_timer = forget)]
fn leading_bid(
    record: Either<&str, &str>,
    contest: &mut State<Json<Contest>>,
    auction: &mut ValueState<String>,
    early_bids: &mut MapState<i64, String>,
    timers: &mut Timers,
    out: &mut Collector<Json<Lead>>,
) -> Result {
    match record {
        Either::First(text) => {
            let opened: Contest = from_str(text)?;
            timers.set(Clock::Event, opened.expires, "");
            auction.set(text);
            contest.set(Json(open(opened, text, early_bids, out)?));
        }
        Either::Second(text) => {
            let bid: Bid = from_str(text)?;
            match contest.get() {
                None => hold(bid, text, early_bids, timers)?,
                Some(Json(open)) if open.is_led_by(bid) => {
                    let auction = auction.get().ok_or("the auction's record is missing")?;
                    let outbid = open.leader;
                    contest.set(Json(Contest { leader: Some(bid), ..*open }));
                    out.emit(Lead { auction: from_str(&auction)?, bid: from_str(text)?, outbid });
                }
                Some(_) => {}
            }
        }
    }
    Ok(())
}

/// Gives the lead to the best of the bids that were waiting.
fn open(
    mut contest: Contest,
    auction: &str,
    early_bids: &mut MapState<i64, String>,
    out: &mut Collector<Json<Lead>>,
) -> Result<Contest> {
    let mut best = None;
    for (_, text) in early_bids.iter() {
        let bid = from_str(&text)?;
        if contest.is_led_by(bid) {
            contest.leader = Some(bid);
            best = Some(text);
        }
    }
    early_bids.clear();
    if let Some(bid) = best {
        out.emit(Lead { auction: from_str(auction)?, bid: from_str(&bid)?, outbid: None });
    }
    Ok(contest)
}

/// Keeps a bid whose auction is unknown. Of those of one millisecond, only the highest can win.
fn hold(
    bid: Bid,
    text: &str,
    early_bids: &mut MapState<i64, String>,
    timers: &mut Timers,
) -> Result {
    let rival = early_bids.get(bid.time).map(|rival| from_str::<Bid>(&rival)).transpose()?;
    if rival.is_none_or(|rival| bid.price > rival.price) {
        early_bids.insert(bid.time, text);
        timers.set(Clock::Event, (bid.time.div_euclid(SWEEP_INTERVAL) + 1) * SWEEP_INTERVAL, "");
    }
    Ok(())
}

fn forget(
    timer: Timer<'_>,
    contest: &mut State<Json<Contest>>,
    auction: &mut ValueState<String>,
    early_bids: &mut MapState<i64, String>,
    _timers: &mut Timers,
    _out: &mut Collector<Json<Lead>>,
) {
    match contest.get() {
        Some(open) if open.expires <= timer.time => {
            contest.take();
            auction.clear();
        }
        Some(_) => {}
        // An auction that comes from now on opens after these bids.
        None => {
            for (time, _) in early_bids.iter().take_while(|(time, _)| *time <= timer.time) {
                early_bids.remove(time);
            }
        }
    }
}
