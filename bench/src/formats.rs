//! Reading JSON Lines and CSV and keying by a field, beside plain loops over the same files.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::Command;

use anyhow::{Result, ensure};
use csv_core::ReadRecordResult;
use fastrand::Rng;

use crate::rig::{Rig, Runs, Target, compare};

/// The argument that makes this program a peer.
pub const NATIVE: &str = "count-shops";

const ROWS: usize = 2_000_000;
const BUFFER: usize = 64 << 10;
const COLUMNS: [&str; 6] = ["order", "time", "shop", "article", "quantity", "amount"];

type Counts = hashbrown::HashMap<Vec<u8>, u64, foldhash::fast::RandomState>;

#[derive(serde::Deserialize)]
struct Sale<'a> {
    shop: &'a str,
}

fn sale(index: usize) -> [String; 6] {
    const ARTICLES: [&str; 4] = ["Green tea", "Espresso", "Crème brûlée", "Rolls, ten"];
    let mut rng = Rng::with_seed(index as u64);
    [
        format!("{index:08}"),
        format!("2026-03-{:02} {:02}:{:02}:00", rng.u8(1..29), rng.u8(..24), rng.u8(..60)),
        format!("shop-{}", rng.u16(..1000)),
        ARTICLES[rng.usize(..ARTICLES.len())].to_owned(),
        rng.u8(1..20).to_string(),
        format!("{}.{:02}", rng.u16(..500), rng.u8(..100)),
    ]
}

pub fn rows(rig: &Rig) -> Result<()> {
    rig.lines("sales.jsonl", ROWS, |index| {
        let [order, time, shop, article, quantity, amount] = sale(index);
        format!(
            r#"{{"order":"{order}","time":"{time}","shop":"{shop}","article":"{article}","quantity":{quantity},"amount":{amount}}}"#
        )
    })?;
    let quote = |cell: String| if cell.contains(',') { format!("\"{cell}\"") } else { cell };
    rig.lines("sales.csv", ROWS + 1, |index| match index {
        0 => COLUMNS.join(","),
        _ => sale(index - 1).map(quote).join(","),
    })?;
    for (format, file, library) in
        [("JSON Lines", "sales.jsonl", "serde_json"), ("CSV", "sales.csv", "csv-core")]
    {
        let toml = format!(
            r#"step = [
                {{ source = "file", path = "{file}" }},
                {{ id = "n", key_by = {{ field = "shop" }}, reduce = "count", window = {{ tumbling = "10000d" }} }},
                {{ sink = "stdout" }},
            ]"#
        );
        let mut native = Command::new(std::env::current_exe()?);
        native.arg(NATIVE).arg(rig.path(file));
        let [job, peer] = rig.race([rig.job("shops", &toml)?, native])?;
        let [found, expected] = ["out0", "out1"].map(|out| {
            let mut lines: Vec<_> =
                rig.read(out).unwrap_or_default().lines().map(String::from).collect();
            lines.sort();
            lines
        });
        ensure!(!found.is_empty() && found == expected, "the counts of {file} differ");
        let cost = |runs: &Runs| runs.of(|usage| usage.cpu * 1e9 / ROWS as f64);
        let what = format!("reading {format} and counting by a field: CPU a record");
        compare(
            &what,
            cost(&job),
            &format!("a {library} loop"),
            cost(&peer),
            "ns",
            Target::AtMost(1.5),
        );
    }
    Ok(())
}

/// Prints how many sales each shop has.
pub fn native(file: &str) -> Result<()> {
    let (input, mut counts) =
        (BufReader::with_capacity(BUFFER, File::open(file)?), Counts::default());
    let count = |shop: &[u8]| *counts.entry_ref(shop).or_default() += 1;
    if file.ends_with(".csv") {
        read_csv(input, count)?
    } else {
        read_jsonl(input, count)?
    }
    counts.iter().for_each(|(shop, count)| println!("{}\t{count}", String::from_utf8_lossy(shop)));
    Ok(())
}

fn read_jsonl(mut input: impl BufRead, mut count: impl FnMut(&[u8])) -> Result<()> {
    let mut line = String::new();
    while input.read_line(&mut line)? > 0 {
        count(serde_json::from_str::<Sale<'_>>(&line)?.shop.as_bytes());
        line.clear();
    }
    Ok(())
}

fn read_csv(mut input: impl BufRead, mut count: impl FnMut(&[u8])) -> Result<()> {
    input.skip_until(b'\n')?;
    let (mut reader, mut text, mut ends) = (csv_core::Reader::new(), [0; 1024], [0; 16]);
    let (mut len, mut cells) = (0, 0);
    loop {
        let (result, read, written, ended) =
            reader.read_record(input.fill_buf()?, &mut text[len..], &mut ends[cells..]);
        input.consume(read);
        (len, cells) = (len + written, cells + ended);
        match result {
            ReadRecordResult::InputEmpty => {}
            ReadRecordResult::Record => {
                count(&text[ends[1]..ends[2]]);
                (len, cells) = (0, 0);
            }
            ReadRecordResult::End => return Ok(()),
            full => anyhow::bail!("a row is too large: {full:?}"),
        }
    }
}
