//! The sink that rolls, beside the plain file sink and beside `gzip`.

use std::process::Command;

use anyhow::Result;
use fastrand::Rng;

use crate::rig::{Rig, Runs, Target, compare};

const ROWS: usize = 2_000_000;

pub fn rows(rig: &Rig) -> Result<()> {
    let (count, mut rng) = (rig.shrunk(ROWS), Rng::with_seed(1));
    rig.lines("orders.jsonl", count, |id| {
        let (shop, article, cents) = (rng.u8(..100), rng.u32(..50_000), rng.u16(..));
        format!(r#"{{"id":{id},"shop":"shop-{shop}","article":"a-{article}","cents":{cents}}}"#)
    })?;
    let job = |name: &str, path: &str| {
        let toml = format!(
            r#"checkpoint = {{ dir = "state-{name}", every = "1s" }}
            step = [
                {{ source = "file", path = "orders.jsonl" }},
                {{ sink = "file", path = "{path}", mode = "overwrite", envelope = false }},
            ]"#
        );
        rig.job(name, &toml)
    };
    let mut gzip = Command::new("gzip");
    gzip.arg("-c").arg(rig.path("orders.jsonl"));
    let [rolled, plain, packed, gzip] = rig.race([
        job("rolled", "rolled/{shop}/part-{n}.jsonl")?,
        job("plain", "plain.jsonl")?,
        job("packed", "packed/{shop}/part-{n}.jsonl.gz")?,
        gzip,
    ])?;
    let cost = |runs: &Runs| runs.of(|usage| usage.cpu * 1e9 / count as f64);
    let what = "writing into 100 folders by a field, exactly once: CPU a record";
    compare(what, cost(&rolled), "one plain file", cost(&plain), "ns", Target::None);
    compare("the same with gzip", cost(&packed), "`gzip`", cost(&gzip), "ns", Target::None);
    Ok(())
}
