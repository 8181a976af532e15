//! `peer-hosts PEER FUNCTION MODULES INPUT` calls a function in another Wasm host. For each batch
//! size on its input it goes through all lines of INPUT, and prints the CPU time and the digest.

mod arrow;
mod extism;
mod fluvio;
mod packed;
#[path = "../../src/calls/turn.rs"]
mod turn;

use std::{env, fs, io};

use anyhow::{Result, bail};
use turn::{Turn, Work};

/// A host with its function compiled and ready.
trait Host {
    /// Puts the batches into the host's own form, and only then starts the clock.
    fn turn(&mut self, work: Work, batches: &[&[&str]]) -> Result<Turn>;
}

fn main() -> Result<()> {
    let [peer, function, modules, input] = &env::args().skip(1).collect::<Vec<_>>()[..] else {
        bail!("usage: peer-hosts PEER FUNCTION MODULES INPUT");
    };
    let work = Work::named(function)?;
    let module = |name: &str| fs::read(format!("{modules}/{name}.wasm"));
    let mut host: Box<dyn Host> = match peer.as_str() {
        "arrow" => Box::new(arrow::open(&module("arrow")?)?),
        "extism" => Box::new(extism::open(module("extism")?)?),
        "fluvio" => Box::new(fluvio::open(module(&format!("fluvio_{function}"))?)?),
        _ => bail!("there is no peer `{peer}`; there are arrow, extism and fluvio"),
    };
    let text = fs::read_to_string(input)?;
    let lines: Vec<_> = text.lines().collect();
    for batch in io::stdin().lines() {
        let batches: Vec<_> = lines.chunks(batch?.parse()?).collect();
        let Turn { nanos, digest } = host.turn(work, &batches)?;
        println!("{nanos} {}", digest.0);
    }
    Ok(())
}
