//! A moving average over each seller's sales, for q6.
//!
//! Sales are in the order of their winning bids' times, and a bid has won only once its auction
//! expires. So a sale waits for all the seller's auctions that were open when its bid was made.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use wasmill_udf::{Clock, Collector, Either, Json, MapState, Timer, Timers, ValueState, process};

use crate::leading_bid::Bid;

/// The sale at hand, and the ten before it.
const SALES_AVERAGED: usize = 11;

#[derive(Clone, Copy, Deserialize)]
struct Auction {
    id: i64,
    seller: i64,
    #[serde(rename = "dateTime")]
    opens: i64,
    expires: i64,
}

/// An output of `leading_bid`.
#[derive(Deserialize)]
struct Lead {
    auction: Auction,
    bid: Bid,
    outbid: Option<Bid>,
}

#[derive(Deserialize, Serialize)]
struct Sale {
    seller: i64,
    bid: Bid,
}

#[derive(Deserialize, Serialize)]
struct Average {
    seller: i64,
    avg_price: i64,
}

/// `open` maps each time that auctions opened at to their last expiry.
#[process(on_timer = settle)]
fn seller_average(
    record: Either<Json<Auction>, Json<Lead>>,
    open: &mut MapState<i64, i64>,
    pending: &mut MapState<Vec<u8>, Json<Sale>>,
    _prices: &mut ValueState<Json<VecDeque<i64>>>,
    timers: &mut Timers,
    _out: &mut Collector<Json<Average>>,
) {
    match record {
        Either::First(Json(Auction { opens, expires, .. })) => {
            open.insert(opens, open.get(opens).map_or(expires, |other| expires.max(other)));
            timers.set(Clock::Event, expires, "");
        }
        Either::Second(Json(Lead { auction, bid, outbid })) => {
            if let Some(outbid) = outbid {
                pending.remove(&place(outbid, auction));
            }
            pending.insert(&place(bid, auction), Sale { seller: auction.seller, bid });
        }
    }
}

fn settle(
    timer: Timer<'_>,
    open: &mut MapState<i64, i64>,
    pending: &mut MapState<Vec<u8>, Json<Sale>>,
    prices: &mut ValueState<Json<VecDeque<i64>>>,
    _timers: &mut Timers,
    out: &mut Collector<Json<Average>>,
) {
    // No sale before this time can still come or change.
    let mut horizon = timer.time + 1;
    for (opens, expires) in open.iter() {
        if expires > timer.time {
            horizon = horizon.min(opens);
            break;
        }
        open.remove(opens);
    }
    for (place, Json(sale)) in pending.iter().take_while(|(_, sale)| sale.bid.time < horizon) {
        pending.remove(&place);
        let Json(mut recent) = prices.get().unwrap_or_default();
        if recent.len() == SALES_AVERAGED {
            recent.pop_front();
        }
        recent.push_back(sale.bid.price);
        let avg_price = recent.iter().sum::<i64>() / recent.len() as i64;
        out.emit(Average { seller: sale.seller, avg_price });
        prices.set(recent);
    }
}

/// Bytes that sort by the bid's time, and then by the auction's id.
fn place(bid: Bid, auction: Auction) -> Vec<u8> {
    [bid.time, auction.id].map(|number| (number ^ i64::MIN).to_be_bytes()).concat()
}
