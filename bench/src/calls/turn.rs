//! One timed pass over the input. The peer hosts include this file, so all sides read their outputs
//! and the clock in the same way.

use anyhow::{Result, bail};

/// What a function does to each record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Work {
    /// Gives the value back.
    Identity,
    /// Gives each word, with a count of 1.
    Split,
    /// Gives a JSON event's user, amount and time.
    Parse,
}

impl Work {
    pub const ALL: [Work; 3] = [Work::Identity, Work::Split, Work::Parse];

    /// The function's name, in every guest.
    pub fn name(self) -> &'static str {
        match self {
            Work::Identity => "identity",
            Work::Split => "split",
            Work::Parse => "parse",
        }
    }

    pub fn named(name: &str) -> Result<Self> {
        match Work::ALL.into_iter().find(|work| work.name() == name) {
            Some(work) => Ok(work),
            None => bail!("there is no function `{name}`; there are identity, split and parse"),
        }
    }
}

/// Depends on every byte of every output, and on their order. All sides pay for it, which brings
/// their ratios closer to 1, so it is as cheap as it can be.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Digest(pub u64);

impl Digest {
    #[inline(always)]
    pub fn add<const N: usize>(&mut self, bytes: &[u8], numbers: [i64; N]) {
        let mix = |sum: u64, next: u64| sum.rotate_left(13).wrapping_add(next);
        let len = bytes.len();
        let four = |at: usize| bytes[at..].first_chunk().map_or(0, |it| u32::from_le_bytes(*it));
        // A loop over a word's bytes would mispredict its end, and cost as much as the split.
        let sum = match len {
            0 => 0,
            1..4 => u32::from_le_bytes([bytes[0], bytes[len / 2], bytes[len - 1], 0]).into(),
            4..=16 => {
                let inset = len / 8 * 4;
                let parts = [four(0), four(inset), four(len - 4 - inset), four(len - 4)];
                parts.into_iter().map(u64::from).fold(0, mix)
            }
            _ => {
                let blocks = bytes.as_chunks().0.iter().chain(bytes.last_chunk());
                blocks.map(|block| u64::from_le_bytes(*block)).fold(0, mix)
            }
        };
        let sum = numbers.into_iter().map(i64::cast_unsigned).fold(mix(sum, len as u64), mix);
        self.0 = mix(self.0, sum).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
}

pub struct Turn {
    /// The CPU time of all threads, since some hosts keep their deadlines on a second one.
    pub nanos: u64,
    pub digest: Digest,
}

impl Turn {
    pub fn time(calls: impl FnOnce(&mut Digest) -> Result<()>) -> Result<Turn> {
        let (start, mut digest) = (cpu_nanos(), Digest::default());
        calls(&mut digest)?;
        Ok(Turn { nanos: cpu_nanos() - start, digest })
    }
}

fn cpu_nanos() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes only to `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
