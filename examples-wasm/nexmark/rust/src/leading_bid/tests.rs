use serde_json::{Value, json};

use super::*;

/// One auction's states. The auction is open from 1000 to 2000.
struct Key {
    contest: State<Json<Contest>>,
    auction: ValueState<String>,
    early_bids: MapState<i64, String>,
    timers: Timers,
}

impl Key {
    fn new() -> Self {
        let (auction, early_bids) = (ValueState::new(), MapState::new());
        Key { contest: State::new(None), auction, early_bids, timers: Timers::default() }
    }

    /// The new leader's price and time, and the price that it outbid.
    fn send(&mut self, record: Either<&str, &str>) -> Option<Value> {
        let (Key { contest, auction, early_bids, timers }, mut out) = (self, Collector::new());
        leading_bid(record, contest, auction, early_bids, timers, &mut out).unwrap();
        let Json(lead) = out.values().pop()?;
        assert_eq!(lead.auction.get(), AUCTION);
        let bid: Bid = from_str(lead.bid.get()).unwrap();
        Some(json!([bid.price, bid.time, lead.outbid.map(|outbid| outbid.price)]))
    }

    fn open(&mut self) -> Option<Value> {
        self.send(Either::First(AUCTION))
    }

    fn bid(&mut self, price: i64, time: i64) -> Option<Value> {
        self.send(Either::Second(&json!({ "price": price, "dateTime": time }).to_string()))
    }

    fn fire(&mut self, time: i64) {
        let Key { contest, auction, early_bids, timers } = self;
        let timer = Timer { clock: Clock::Event, time, tag: &[] };
        assert!(timers.pending().contains(&timer));
        forget(timer, contest, auction, early_bids, timers, &mut Collector::new());
    }
}

const AUCTION: &str = r#"{"id":1,"dateTime":1000,"expires":2000}"#;

#[test]
fn a_bid_counts_from_the_opening_to_the_expiry() {
    let mut key = Key::new();
    assert_eq!(key.open(), None);
    assert_eq!([key.bid(90, 999), key.bid(90, 2001)], [None, None]);
    assert_eq!(key.bid(5, 1000), Some(json!([5, 1000, null])));
    assert_eq!(key.bid(6, 2000), Some(json!([6, 2000, 5])));
}

#[test]
fn of_equal_bids_the_earlier_leads() {
    let mut key = Key::new();
    key.open();
    key.bid(5, 1500);
    assert_eq!([key.bid(5, 1600), key.bid(5, 1500), key.bid(4, 1100)], [None, None, None]);
    assert_eq!(key.bid(5, 1400), Some(json!([5, 1400, 5])));
}

#[test]
fn the_best_early_bid_leads_when_the_auction_comes() {
    let mut key = Key::new();
    for (price, time) in [(90, 999), (6, 1500), (8, 1500), (7, 1500), (8, 1700), (90, 2001)] {
        assert_eq!(key.bid(price, time), None);
    }
    assert_eq!(key.open(), Some(json!([8, 1500, null])));
    assert!(key.early_bids.is_empty());
}

#[test]
fn a_sweep_spares_later_bids_and_an_open_auction() {
    let mut key = Key::new();
    key.bid(1, 999);
    key.bid(2, 1001);
    key.fire(1000);
    assert_eq!(Vec::from_iter(key.early_bids.iter().map(|(time, _)| time)), [1001]);
    key.open();
    key.fire(1000);
    assert_eq!(key.bid(3, 1002), Some(json!([3, 1002, 2])));
    key.fire(2000);
    assert!(key.contest.get().is_none() && key.auction.get().is_none());
}
