//! A lookup's waiting records in a checkpoint. `docs/internals/formats.md` has the layout.

use wasmill_abi::attr::{self, Position};
use wasmill_abi::{Frame, Frames, Parts, append};

use crate::element::StreamElement;
use crate::state::{Chunk, WAITING_PART, key_group, owner};
use crate::{Error, Result};

const VERSION: u8 = 1;

/// In place of a saved record's position, since an origin's number holds for one run.
const RESTORED: Position = Position { origin: u32::MAX, offset: 0 };

/// Whether a lookup has brought the record back from a checkpoint.
pub fn is_restored(record: Frame<'_>) -> bool {
    record.attrs().position() == Some(RESTORED)
}

/// One subtask's chunk.
struct Saved<'a> {
    subtask: usize,
    /// The last that it had emitted.
    watermark: i64,
    frames: &'a [u8],
}

impl<'a> Saved<'a> {
    fn parse(chunk: &'a Chunk) -> Option<Self> {
        let (subtask, rest) = chunk.bytes.strip_prefix(&[VERSION])?.split_first_chunk()?;
        let (watermark, frames) = rest.split_first_chunk()?;
        let len: usize = Frames::new(frames).map(|frame| frame.bytes().len()).sum();
        (len == frames.len()).then(|| Saved {
            subtask: u32::from_le_bytes(*subtask) as usize,
            watermark: i64::from_le_bytes(*watermark),
            frames,
        })
    }

    /// The last watermark that it had received.
    fn input_watermark(&self) -> i64 {
        let latest = |so_far: i64, frame| match StreamElement::decode(frame) {
            StreamElement::Watermark(watermark) => so_far.max(watermark),
            _ => so_far,
        };
        Frames::new(self.frames).fold(self.watermark, latest)
    }
}

pub fn encode(subtask: usize, watermark: i64, frames: &[u8]) -> Chunk {
    let mut bytes =
        [&[VERSION][..], &(subtask as u32).to_le_bytes(), &watermark.to_le_bytes()].concat();
    let mut attrs = Vec::new();
    for frame in Frames::new(frames) {
        match StreamElement::decode(frame) {
            StreamElement::Record(record) => {
                attrs.clear();
                attrs.extend(RESTORED.encode());
                for (tag, body) in record.attrs().filter(|(tag, _)| *tag != attr::POSITION) {
                    attr::write(&mut attrs, tag, body);
                }
                Parts { attrs: &attrs, ..record.into() }.write(&mut bytes);
            }
            StreamElement::Watermark(_) => append(&mut bytes, frame.bytes()),
            // The next run's sources tell their own.
            StreamElement::Status(_) | StreamElement::LatencyMarker(_) => {}
        }
    }
    Chunk::new(WAITING_PART, bytes)
}

/// Takes out the chunks of a lookup in which nothing waits, so that the step has no state.
pub fn drop_if_empty(chunks: &mut Vec<Chunk>) {
    let is_empty = |chunk| Saved::parse(chunk).is_some_and(|saved| saved.frames.is_empty());
    if chunks.iter().filter(|chunk| chunk.part == WAITING_PART).all(is_empty) {
        chunks.retain(|chunk| chunk.part != WAITING_PART);
    }
}

/// One subtask's share of a checkpoint.
#[derive(Default)]
pub struct Share {
    pub frames: Vec<u8>,
    /// Whether the checkpoint had another number of subtasks.
    pub is_rescaled: bool,
}

pub fn decode(chunks: &[Chunk], subtask: usize, parallelism: usize) -> Result<Share> {
    let all = chunks.iter().filter(|chunk| chunk.part == WAITING_PART).map(Saved::parse);
    let unreadable = || Error::Refused("its waiting records are of a later release".into());
    let mut all = all.collect::<Option<Vec<_>>>().ok_or_else(unreadable)?;
    all.sort_by_key(|saved| saved.subtask);
    // New input may be shared out in another way, so only the least holds for every subtask.
    let Some(least) = all.iter().map(Saved::input_watermark).min() else {
        return Ok(Share::default());
    };
    let (mut frames, is_rescaled) = (Vec::new(), all.len() != parallelism);
    for saved in all.iter().filter(|saved| is_rescaled || saved.subtask == subtask) {
        // Behind a keyed step, a key's later records will come this way.
        let heir = |record: Frame<'_>| match record.key() {
            Some(key) => owner(key_group(key), parallelism),
            None => saved.subtask % parallelism,
        };
        for element in Frames::new(saved.frames).map(StreamElement::decode) {
            match element {
                StreamElement::Record(record) if !is_rescaled || heir(record) == subtask => {
                    element.encode(&mut frames)
                }
                StreamElement::Watermark(watermark) if !is_rescaled => {
                    StreamElement::Watermark(watermark.min(least)).encode(&mut frames)
                }
                _ => {}
            }
        }
    }
    StreamElement::Watermark(least).encode(&mut frames);
    Ok(Share { frames, is_rescaled })
}
