//! The call alone: the sandbox beside native code and beside other Wasm hosts, in CPU time.

mod event;
mod own;
mod peers;
mod turn;

use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use wasmill_sandbox::Limits;

use crate::data;
use crate::rig::{Figure, Rig, Target, compare};
use own::{Native, Sandbox};
use peers::{PEERS, Peer};
use turn::{Turn, Work};

/// The argument that runs only some sides: see [`alone`].
pub const ALONE: &str = "--call";

const RECORDS: usize = 100_000;
/// A peer runs with each of these numbers of records a call, and its best one counts.
const BATCHES: [usize; 6] = [16, 64, 256, 1024, 4096, 16_384];
/// Turns are short, so that all sides meet the same noise. Those of the other hosts are not as short.
const NATIVE_ROUNDS: usize = 21;
const PEER_ROUNDS: usize = 7;

/// One way to run a function over the whole input.
trait Side {
    /// The batch sizes to try.
    fn batches(&self) -> &[usize];

    fn turn(&mut self, batch: usize) -> Result<Turn>;
}

/// A side's cost in nanoseconds at its best batch size.
struct Best {
    cost: Figure,
    batch: usize,
}

struct Input {
    work: Work,
    file: &'static str,
    text: String,
    /// What a cost is given for, and how many of those the text has.
    unit: (&'static str, usize),
}

impl Input {
    fn new(rig: &Rig, work: Work) -> Result<Self> {
        let (words, mut rng) = (RECORDS * data::WORDS_A_LINE, Rng::with_seed(1));
        let file = if work == Work::Parse { "events.jsonl" } else { "words.txt" };
        match work {
            Work::Parse => rig.lines(file, RECORDS, |at| data::event(rng.usize(..10_000), at))?,
            _ => data::zipf_text(rig, file, words, 50_000)?,
        }
        let unit = if work == Work::Split { ("word", words) } else { ("record", RECORDS) };
        Ok(Input { work, file, text: rig.read(file)?, unit })
    }

    /// Lets the sides take turns, after one each to warm up, and checks that all outputs agree.
    fn race<const N: usize>(
        &self,
        rounds: usize,
        mut sides: [&mut dyn Side; N],
    ) -> Result<[Best; N]> {
        let mut expected = None;
        let mut cost = |side: &mut dyn Side, batch| {
            let Turn { nanos, digest } = side.turn(batch)?;
            let agrees = *expected.get_or_insert(digest) == digest;
            ensure!(agrees, "the outputs of `{}` differ", self.work.name());
            Ok(nanos as f64 / self.unit.1 as f64)
        };
        let mut costs = sides.each_ref().map(|side| {
            side.batches().iter().map(|batch| (*batch, Vec::new())).collect::<Vec<_>>()
        });
        sides.iter_mut().try_for_each(|side| cost(*side, 1024).map(drop))?;
        for _ in 0..rounds {
            for (side, by_batch) in sides.iter_mut().zip(&mut costs) {
                for (batch, taken) in by_batch {
                    taken.push(cost(*side, *batch)?);
                }
            }
        }
        Ok(costs.map(|by_batch| {
            let all = by_batch.into_iter().map(|(batch, it)| Best { cost: Figure::new(it), batch });
            all.min_by(|a, b| a.cost.median.total_cmp(&b.cost.median)).expect("a side has a size")
        }))
    }

    fn row(&self, own: &Best, peer: &str, beside: &Best, target: Target) {
        let what = format!("{}: CPU a {}", self.work.name(), self.unit.0);
        let peer = format!("{peer}, {} records a call", beside.batch);
        compare(&what, own.cost, &peer, beside.cost, "ns", target);
    }
}

pub fn rows(rig: &Rig) -> Result<()> {
    Limits::with_thread_stack(|| {
        Work::ALL.into_iter().try_for_each(|work| beside_native(rig, work, NATIVE_ROUNDS))?;
        match peers::build() {
            Ok(built) => Work::ALL.into_iter().try_for_each(|it| beside_peers(rig, it, &built)),
            Err(error) if std::env::var("CI").is_ok_and(|ci| ci == "true") => Err(error),
            Err(error) => {
                println!("| beside other Wasm hosts | skipped: {error:#} | | | |");
                Ok(())
            }
        }
    })?
}

fn beside_native(rig: &Rig, work: Work, rounds: usize) -> Result<()> {
    let input = Input::new(rig, work)?;
    let mut sandbox = Sandbox::new(rig, work, &input.text)?;
    let [own, native] = input.race(rounds, [&mut sandbox, &mut Native::new(work, &input.text)])?;
    let target = match work {
        Work::Identity => Target::None,
        Work::Split => Target::AtMost(1.5),
        Work::Parse => Target::AtMost(1.8),
    };
    input.row(&own, "native", &native, target);
    Ok(())
}

fn beside_peers(rig: &Rig, work: Work, built: &peers::Built) -> Result<()> {
    let input = Input::new(rig, work)?;
    let mut sandbox = Sandbox::new(rig, work, &input.text)?;
    let [a, b, c] = PEERS.map(|(name, _)| Peer::start(built, name, work, &rig.path(input.file)));
    let [own, peers @ ..] = input.race(PEER_ROUNDS, [&mut sandbox, &mut a?, &mut b?, &mut c?])?;
    for ((_, name), peer) in PEERS.iter().zip(&peers) {
        input.row(&own, name, peer, Target::AtMost(1.0));
    }
    Ok(())
}

/// `--call FUNCTION SIDE ROUNDS` runs `wasmill` or `native` alone for a profiler, or `both`.
pub fn alone(function: &str, side: &str, rounds: &str) -> Result<()> {
    let (rig, work) = (Rig::new()?, Work::named(function)?);
    let rounds = rounds.parse::<std::num::NonZeroUsize>()?.get();
    Limits::with_thread_stack(|| {
        let input = Input::new(&rig, work)?;
        let [best] = match side {
            "wasmill" => input.race(rounds, [&mut Sandbox::new(&rig, work, &input.text)?])?,
            "native" => input.race(rounds, [&mut Native::new(work, &input.text)])?,
            "both" => return beside_native(&rig, work, rounds),
            _ => bail!("there is no side `{side}`; there are wasmill, native and both"),
        };
        println!("{} a {}", best.cost.show("ns"), input.unit.0);
        Ok(())
    })?
}
