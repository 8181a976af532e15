//! Takes start-up out of a rate, by timing each job on an input and on a fifth of it. That is enough
//! to take out most of the time that a JVM spends compiling, too.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::data::{self, WORDS_A_LINE};
use crate::digest::Digest;
use crate::rig::{Figure, Rig, Runs, Usage};

/// A small and a large folder of one kind of record.
pub struct Input {
    folders: [String; 2],
    further_records: usize,
}

/// One job on the small and on the large input.
pub type Entrant = [Command; 2];

/// What the outputs of a race must agree in. Jobs that print nothing have none.
pub type Check = Option<fn(&Path) -> Result<Digest>>;

/// How an entrant did.
pub struct Timing {
    /// Millions of further records for each further second that the large input took.
    pub rate: Figure,
    pub large: Runs,
}

impl Input {
    /// `line` is given each line's index in its file.
    pub fn new(
        rig: &Rig,
        name: &str,
        lines: usize,
        records_a_line: usize,
        mut line: impl FnMut(usize) -> String,
    ) -> Result<Self> {
        let large = rig.shrunk(lines);
        let folders = [format!("{name}-small"), format!("{name}-large")];
        data::halves(rig, &folders[0], large / 5, &mut line)?;
        data::halves(rig, &folders[1], large, &mut line)?;
        Ok(Input { folders, further_records: (large - large / 5) * records_a_line })
    }

    pub fn words(rig: &Rig, words: usize) -> Result<Self> {
        Self::new(rig, "words", words / WORDS_A_LINE, WORDS_A_LINE, data::zipf_lines(50_000))
    }

    /// `command` is given each folder's name.
    pub fn entrant(&self, command: impl Fn(&str) -> Result<Command>) -> Result<Entrant> {
        Ok([command(&self.folders[0])?, command(&self.folders[1])?])
    }

    /// Wasmill's job `name`, whose file `toml` makes from each folder's name.
    pub fn job(&self, rig: &Rig, name: &str, toml: impl Fn(&str) -> String) -> Result<Entrant> {
        self.entrant(|folder| rig.job(&format!("{name}-{folder}"), &toml(folder)))
    }

    /// Runs the entrants in turn, and checks the output of every run.
    pub fn race<const N: usize>(
        &self,
        rig: &Rig,
        turns: usize,
        check: Check,
        mut entrants: [Entrant; N],
    ) -> Result<[Timing; N]> {
        let mut digests = [None; 2];
        let mut timed = |command: &mut Command, size: usize| {
            let usage = rig.run(command, "out")?;
            if let Some(digest) = check {
                let found = digest(&rig.path("out"))?;
                let first = *digests[size].get_or_insert(found);
                ensure!(found == first, "{command:?} gave {found:?}, and the first run {first:?}");
            }
            Ok(usage)
        };
        let mut usages = [(); N].map(|()| Vec::new());
        for _ in 0..turns {
            for ([small, large], usages) in entrants.iter_mut().zip(&mut usages) {
                usages.push([timed(small, 0)?, timed(large, 1)?]);
            }
        }
        let rate = |[small, large]: &[Usage; 2]| {
            self.further_records as f64 / (large.wall - small.wall) / 1e6
        };
        Ok(usages.map(|usages| Timing {
            rate: Figure::new(usages.iter().map(rate).collect()),
            large: Runs(usages.iter().map(|[_, large]| *large).collect()),
        }))
    }
}
