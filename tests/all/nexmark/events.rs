//! Small input that is dense in what Nexmark's own generator seldom or never makes.
//!
//! Times and prices come from coarse grids, so there are ties, and records right on the bounds of
//! windows, sessions, auctions and price ranges.

use fastrand::Rng;
use serde_json::{Value, json};
use wasmill_tests::Scratch;

use super::int;

/// 2026-03-04 00:00 UTC.
const MIDNIGHT: i64 = 1_772_582_400_000;
/// Events come for a minute around each of these hours, where q14's labels or the day change.
const HOURS: [i64; 5] = [7, 8, 19, 20, 24];
const TICK: i64 = 500;
const MAX_DELAY: i64 = 4000;

const PEOPLE: i64 = 30;
const AUCTIONS: i64 = 40;
const BIDS: i64 = 500;
/// Among them are the bounds of q15's ranks and, after conversion, those of q14's filter.
const PRICES: [i64; 10] =
    [7, 9999, 10_000, 999_999, 1_000_000, 1_101_321, 1_101_322, 3_333_333, 55_066_079, 55_066_080];
const CHANNELS: [&str; 6] = ["Apple", "GOOGLE", "facebook", "Baidu", "channel-1", "channel-2"];
const URLS: [&str; 7] = [
    "https://example.com/a/b/c/item.htm?query=1&channel_id=17&page=2",
    "https://example.com/a//c/item.htm?query=1&channel_id=",
    "https://example.com/d/e/f?channel_id=18",
    "https://example.com/g/?query=1&my_channel_id=19",
    "https://example.com/h",
    "https://example.com",
    "channel_id=20",
];
const EXTRAS: [Option<&str>; 5] = [Some("cocoa"), Some("C \"ç\" c\\"), Some("x"), Some(""), None];

pub struct Events {
    pub auctions: Vec<Value>,
    pub bids: Vec<Value>,
}

/// Writes the four files into `dir`.
pub fn write(dir: &Scratch, seed: u64) -> Events {
    let mut generator = Generator { rng: Rng::with_seed(seed), burst: 0 };
    let (mut people, mut auctions, mut bids) = (Vec::new(), Vec::new(), Vec::new());
    for burst in 0..HOURS.len() {
        generator.burst = burst;
        people.extend((0..PEOPLE).map(|index| generator.person(index)));
        auctions.extend((0..AUCTIONS).map(|index| generator.auction(index)));
        bids.extend((0..BIDS).map(|_| generator.bid()));
    }
    for (name, rows) in [("person", &people), ("auction", &auctions), ("bid", &bids)] {
        dir.write(&format!("{name}.jsonl"), generator.delayed_lines(rows));
    }
    // Some keys have no row, and some have two.
    let keys = (0..10_000).filter(|key| key % 7 != 0).chain((0..10_000).step_by(5));
    let rows: String = keys.enumerate().map(|(row, key)| format!("{key},{row:05}\n")).collect();
    dir.write("side_input.csv", format!("key,value\n{rows}"));
    Events { auctions, bids }
}

struct Generator {
    rng: Rng,
    burst: usize,
}

impl Generator {
    fn time(&mut self) -> i64 {
        MIDNIGHT + HOURS[self.burst] * 3_600_000 + self.rng.i64(-60..60) * TICK
    }

    /// The id of this burst's entry `index`, of `count`. They pass 10,000, where q13 wraps around.
    fn id(&self, index: i64, count: i64) -> i64 {
        9900 + self.burst as i64 * 2 * count + index
    }

    /// One in six names an entry that never comes.
    fn any_id(&mut self, count: i64) -> i64 {
        let index = self.rng.i64(0..count + count / 5);
        self.id(index, count)
    }

    fn person(&mut self, index: i64) -> Value {
        let id = self.id(index, PEOPLE);
        json!({
            "id": id,
            "name": format!("Zoë {id}"),
            "emailAddress": format!("{id}@example.com"),
            "creditCard": format!("0000 {id}"),
            "city": self.rng.choice(["Boise", "Bend"]),
            "state": self.rng.choice(["OR", "ID", "CA", "WA", "or"]),
            "dateTime": self.time(),
            "extra": self.rng.choice(EXTRAS),
        })
    }

    fn auction(&mut self, index: i64) -> Value {
        let (id, opens) = (self.id(index, AUCTIONS), self.time());
        // One seller has enough sales to fill q6's average.
        let seller = if self.rng.bool() { self.any_id(PEOPLE) } else { 9900 };
        json!({
            "id": id,
            "itemName": format!("item {id}"),
            "description": format!("about {id}"),
            "initialBid": self.rng.i64(1..100),
            "reserve": self.rng.i64(100..200),
            "dateTime": opens,
            "expires": opens + self.rng.i64(0..80) * TICK,
            "seller": seller,
            "category": self.rng.i64(10..13),
            "extra": self.rng.choice(EXTRAS),
        })
    }

    /// Its time is unrelated to its auction's, so it may be too early or too late to count.
    fn bid(&mut self) -> Value {
        let noise = if self.rng.bool() { self.rng.i64(0..5) } else { 0 };
        json!({
            "auction": self.any_id(AUCTIONS),
            "bidder": self.any_id(PEOPLE),
            "price": self.rng.choice(PRICES).unwrap() - noise,
            "channel": self.rng.choice(CHANNELS),
            "url": self.rng.choice(URLS),
            "dateTime": self.time(),
            "extra": self.rng.choice(EXTRAS),
        })
    }

    /// The rows in the order that they arrive in, of which some are delayed by the full 4 s.
    fn delayed_lines(&mut self, rows: &[Value]) -> String {
        let arrival = |row| (int(row, "dateTime") + self.rng.i64(0..=MAX_DELAY / TICK) * TICK, row);
        let mut rows: Vec<_> = rows.iter().map(arrival).collect();
        rows.sort_by_key(|(arrival, _)| *arrival);
        rows.iter().map(|(_, row)| format!("{row}\n")).collect()
    }
}
