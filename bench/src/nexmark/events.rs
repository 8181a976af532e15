//! Writes Nexmark's input files. The same count always gives the same bytes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use fastrand::Rng;
use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
use nexmark::event::{Auction, Bid, Event, Person};

/// 2026-03-04 10:00 UTC. From then on there are 10,000 events a second.
const START: u64 = 1_772_618_400_000;
/// Each event is delayed by a random time of up to this many milliseconds.
const MAX_DELAY: u64 = 4000;
const SIDE_INPUT_ROWS: usize = 10_000;
/// In the order of `EventType`.
const TABLES: [&str; 3] = ["person.jsonl", "auction.jsonl", "bid.jsonl"];

/// Writes `count` events. With several `parts`, each table is a folder whose files take turns.
pub fn write(folder: &Path, count: usize, parts: usize) -> Result<()> {
    fs::create_dir_all(folder)?;
    let rows: String = (0..SIDE_INPUT_ROWS).map(|key| format!("{key},{key}\n")).collect();
    fs::write(folder.join("side_input.csv"), format!("key,value\n{rows}"))?;

    let tables = TABLES.iter().map(|name| Table::create(&folder.join(name), parts));
    let mut tables = tables.collect::<Result<Vec<_>>>()?;
    let (mut rng, mut delayed) = (Rng::with_seed(1), BinaryHeap::new());
    let mut events = EventGenerator::new(config()).take(count).peekable();
    while let Some(event) = events.next() {
        let arrival = event.timestamp() + rng.u64(..=MAX_DELAY);
        delayed.push(Reverse((arrival, event.event_type() as usize, json(&event))));
        let now = events.peek().map_or(u64::MAX, Event::timestamp);
        while let Some(Reverse((arrival, table, line))) = delayed.peek()
            && *arrival <= now
        {
            tables[*table].write(line)?;
            delayed.pop();
        }
    }
    tables.into_iter().try_for_each(Table::finish)
}

fn config() -> NexmarkConfig {
    let defaults = NexmarkConfig::default();
    // The crate's states are in lower case, and q3 would match none.
    let us_states = defaults.us_states.iter().map(|state| state.to_uppercase()).collect();
    NexmarkConfig { base_time: START, us_states, ..defaults }
}

/// The generator's texts are plain ASCII that needs no escapes.
fn json(event: &Event) -> String {
    match event {
        Event::Person(person) => {
            let Person { id, name, email_address, credit_card, city, state, date_time, extra } =
                person;
            format!(
                r#"{{"id":{id},"name":"{name}","emailAddress":"{email_address}","creditCard":"{credit_card}","city":"{city}","state":"{state}","dateTime":{date_time},"extra":"{extra}"}}"#
            )
        }
        Event::Auction(auction) => {
            let Auction { id, item_name, description, initial_bid, reserve, .. } = auction;
            let Auction { date_time, expires, seller, category, extra, .. } = auction;
            format!(
                r#"{{"id":{id},"itemName":"{item_name}","description":"{description}","initialBid":{initial_bid},"reserve":{reserve},"dateTime":{date_time},"expires":{expires},"seller":{seller},"category":{category},"extra":"{extra}"}}"#
            )
        }
        Event::Bid(Bid { auction, bidder, price, channel, url, date_time, extra }) => format!(
            r#"{{"auction":{auction},"bidder":{bidder},"price":{price},"channel":"{channel}","url":"{url}","dateTime":{date_time},"extra":"{extra}"}}"#
        ),
    }
}

struct Table {
    files: Vec<BufWriter<File>>,
    lines: usize,
}

impl Table {
    fn create(path: &Path, parts: usize) -> Result<Self> {
        let mut paths = vec![path.to_owned()];
        if parts > 1 {
            fs::create_dir_all(path)?;
            paths = (0..parts).map(|part| path.join(format!("{part}.jsonl"))).collect();
        }
        let files = paths.iter().map(|path| Ok(BufWriter::new(File::create(path)?)));
        Ok(Table { files: files.collect::<Result<_>>()?, lines: 0 })
    }

    fn write(&mut self, line: &str) -> Result<()> {
        let turn = self.lines % self.files.len();
        self.lines += 1;
        Ok(writeln!(self.files[turn], "{line}")?)
    }

    /// Syncs, so that no measured run shares the disk with these writes.
    fn finish(self) -> Result<()> {
        self.files.into_iter().try_for_each(|file| Ok(file.into_inner()?.sync_all()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_are_json_and_up_to_four_seconds_out_of_order() -> Result<()> {
        let folder = tempfile::tempdir()?;
        write(folder.path(), 60_000, 1)?;
        for (table, expected) in TABLES.into_iter().zip([1200, 3600, 55_200]) {
            let (mut count, mut latest, mut disorder) = (0, 0, 0);
            for line in fs::read_to_string(folder.path().join(table))?.lines() {
                let time = serde_json::from_str::<serde_json::Value>(line)?["dateTime"].as_u64();
                latest = latest.max(time.unwrap());
                disorder = disorder.max(latest - time.unwrap());
                count += 1;
            }
            assert_eq!(count, expected);
            assert!((3500..=4000).contains(&disorder), "{table} is {disorder} ms out of order");
        }
        Ok(())
    }
}
