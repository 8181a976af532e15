//! What Flink cannot judge: q6, q12, and which bid of a tie is taken.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};
use wasmill_tests::Scratch;

use super::events::{self, Events};
use super::{int, latest, run};

fn input(seed: u64) -> (Scratch, Events) {
    let dir = Scratch::default();
    let events = events::write(&dir, seed);
    (dir, events)
}

fn group<T>(pairs: impl IntoIterator<Item = (i64, T)>) -> BTreeMap<i64, Vec<T>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (key, value) in pairs {
        groups.entry(key).or_default().push(value);
    }
    groups
}

fn winning_bid<'a>(auction: &Value, bids: &'a [Value]) -> Option<&'a Value> {
    let open = int(auction, "dateTime")..=int(auction, "expires");
    bids.iter()
        .filter(|bid| bid["auction"] == auction["id"] && open.contains(&int(bid, "dateTime")))
        .min_by_key(|bid| (Reverse(int(bid, "price")), int(bid, "dateTime")))
}

#[test]
fn q6_averages_a_sellers_sales_in_the_order_of_their_bids() {
    for seed in 1..=3 {
        let (dir, Events { auctions, bids }) = input(seed);
        let mut expected = group(auctions.iter().filter_map(|auction| {
            let bid = winning_bid(auction, &bids)?;
            let sale = (int(bid, "dateTime"), int(auction, "id"), int(bid, "price"));
            Some((int(auction, "seller"), sale))
        }));
        assert!(expected.values().any(|sales| sales.len() > 11));
        let averages = expected.iter_mut().map(|(seller, sales)| {
            sales.sort();
            let average = |last: usize| {
                let recent = &sales[last.saturating_sub(10)..=last];
                let sum: i64 = recent.iter().map(|(_, _, price)| price).sum();
                json!({ "seller": seller, "avg_price": sum / recent.len() as i64 })
            };
            (*seller, Vec::from_iter((0..sales.len()).map(average)))
        });
        let found = group(run(&dir, "q6").into_iter().map(|row| (int(&row, "seller"), row)));
        assert_eq!(found, BTreeMap::from_iter(averages));
    }
}

#[test]
fn q12_counts_each_bid_in_a_window_of_the_run() {
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64;
    let (dir, Events { bids, .. }) = input(2);
    let (started, rows, ended) = (now(), run(&dir, "q12"), now());
    assert_eq!(latest(rows.clone(), &["bidder", "starttime"]).len(), rows.len());
    for row in &rows {
        let (start, end) = (int(row, "starttime"), int(row, "endtime"));
        assert!(start % 10_000 == 0 && end == start + 10_000, "{row}");
        assert!(started < end && start <= ended, "{row}");
    }
    let totals = |counts: Vec<(i64, i64)>| -> Vec<(i64, i64)> {
        group(counts).into_iter().map(|(bidder, all)| (bidder, all.iter().sum())).collect()
    };
    assert_eq!(
        totals(rows.iter().map(|row| (int(row, "bidder"), int(row, "bid_count"))).collect()),
        totals(bids.iter().map(|bid| (int(bid, "bidder"), 1)).collect()),
    );
}

/// Takes one bid that `is_it` accepts out of `bids`, so that none stands for two rows.
#[track_caller]
fn take_bid(bids: &mut Vec<Value>, row: &Value, is_it: impl Fn(&Value) -> bool) {
    let found = bids.iter().position(is_it);
    bids.swap_remove(found.unwrap_or_else(|| panic!("no bid is left for {row}")));
}

#[test]
fn a_tie_goes_to_one_whole_bid() {
    let (dir, Events { bids, .. }) = input(3);
    for (query, key) in [("q18", ["bidder", "auction"]), ("q19", ["auction", "rank_number"])] {
        let (rows, mut left) = (latest(run(&dir, query), &key), bids.clone());
        assert!(rows.len() > 1000);
        for mut row in rows {
            row.as_object_mut().unwrap().remove("rank_number");
            take_bid(&mut left, &row, |bid| *bid == row);
        }
    }

    let (rows, mut left) = (latest(run(&dir, "q9"), &["id"]), bids);
    assert!(rows.len() > 100);
    let names = ["auction", "bidder", "price"].map(|name| (name, name));
    let names = [&names[..], &[("dateTime", "bid_dateTime"), ("extra", "bid_extra")]].concat();
    for row in rows {
        take_bid(&mut left, &row, |bid| names.iter().all(|(its, ours)| bid[its] == row[ours]));
    }
}
