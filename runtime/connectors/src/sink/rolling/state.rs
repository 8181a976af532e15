//! What a checkpoint holds for one subtask. `docs/internals/formats.md` has the bytes.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wasmill_engine::Result;
use wasmill_engine::connector::SinkSnapshot;
use wasmill_engine::storage::{Handle, Storage};

use super::parts::{Part, Parts, Seal};
use super::rows::{Extent, Rows, Segment};
use crate::sink::staging::Stager;

const VERSION: u8 = 1;
/// About how many bytes a journal entry has beside its rows.
const ENTRY_OVERHEAD: usize = 16;

/// What is known of a subtask beside its parts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// As the job gives it.
    pub path: String,
    pub format: String,
    pub format_state: Vec<u8>,
    /// Tells this series of numbers from that of a fresh start, and the first that no file has.
    pub series: u64,
    pub next: u64,
    /// For a single file: whether it lacks rows of the open part.
    pub is_stale: bool,
    /// For a single file: whether the open part is left out, as the job took no checkpoints.
    pub lacks_rows: bool,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    summary: Summary,
    /// How many of the handles are segments. The others are the journal.
    segments: usize,
    format_states: Vec<Vec<u8>>,
    parts: Vec<SavedPart>,
}

#[derive(Serialize, Deserialize)]
struct SavedPart {
    id: u64,
    partition: String,
    /// Its number, and the index of its format's state.
    seal: Option<(u64, usize)>,
    /// Each a segment's index, an offset and a length.
    extents: Vec<(usize, u64, u64)>,
}

/// Saves the parts' buffers, by what they have gained since the last snapshot. So a checkpoint
/// costs as much as its new rows, however many partitions they have and however old those are.
pub struct Journal {
    stager: Stager,
    len: usize,
}

/// A part's id, how many extents it had, and bytes for the buffer that follows those.
type Entry<'a> = (u64, usize, &'a [u8]);

impl Journal {
    pub fn new(stager: Stager) -> Self {
        Journal { stager, len: 0 }
    }

    pub fn snapshot(&mut self, parts: &mut Parts) -> Result<Vec<Handle>> {
        let buffers = parts.iter_mut().map(|part| part.rows.buffer.len()).filter(|len| *len > 0);
        if self.len > 2 * buffers.map(|len| len + ENTRY_OVERHEAD).sum::<usize>() {
            // Most of it has been spilled or published, so it begins anew.
            self.stager.commit();
            self.len = 0;
            parts.iter_mut().for_each(|part| part.journaled = 0);
        }
        for part in parts.iter_mut().filter(|part| part.journaled < part.rows.buffer.len()) {
            let rows = &part.rows.buffer[part.journaled..];
            let header = (part.id, part.rows.extents.len(), rows.len());
            let mut room = [0; 30];
            self.stager
                .write(postcard::to_slice(&header, &mut room).expect("three numbers fit"))?;
            self.stager.write(rows)?;
            self.len += rows.len() + ENTRY_OVERHEAD;
            part.journaled = part.rows.buffer.len();
        }
        self.stager.snapshot()
    }
}

/// The snapshot of `parts`, whose buffers are in the `journal`.
pub fn save<'a>(
    summary: Summary,
    parts: impl Iterator<Item = &'a Part>,
    journal: Vec<Handle>,
) -> SinkSnapshot {
    let mut saved = Saved { summary, segments: 0, format_states: Vec::new(), parts: Vec::new() };
    let (mut output, mut indices) = (Vec::new(), HashMap::new());
    for part in parts {
        let extent = |Extent { segment, offset, len }: &Extent| {
            let index = indices.entry(Arc::as_ptr(segment)).or_insert_with(|| {
                let Segment::Shared(handle, _) = &**segment else {
                    unreachable!("a job that takes checkpoints has no temporary segments")
                };
                output.push(handle.clone());
                output.len() - 1
            });
            (*index, *offset, *len)
        };
        let seal = part.seal.as_ref().map(|Seal { number, format_state }| {
            let states = &mut saved.format_states;
            if states.last().is_none_or(|last| **last != **format_state) {
                states.push(format_state.to_vec());
            }
            (*number, states.len() - 1)
        });
        let extents = part.rows.extents.iter().map(extent).collect();
        saved.parts.push(SavedPart {
            id: part.id,
            partition: part.partition.clone(),
            seal,
            extents,
        });
    }
    saved.segments = output.len();
    output.extend(journal);
    let state = postcard::to_extend(&saved, vec![VERSION]).expect("it has only plain data");
    SinkSnapshot { state, output }
}

/// What [`save`] was given.
pub fn load(
    state: &[u8],
    handles: &[Handle],
    storage: &Arc<dyn Storage>,
) -> io::Result<(Summary, Vec<Part>)> {
    let [VERSION, state @ ..] = state else {
        return Err(io::Error::other("it is of a later release"));
    };
    let damaged = || io::Error::other("it is damaged");
    let saved: Saved = postcard::from_bytes(state).map_err(|_| damaged())?;
    let (segments, journal) = handles.split_at_checked(saved.segments).ok_or_else(damaged)?;
    let segment = |handle: &Handle| Arc::new(Segment::Shared(handle.clone(), storage.clone()));
    let segments: Vec<_> = segments.iter().map(segment).collect();
    let states: Vec<Arc<[u8]>> = saved.format_states.into_iter().map(Arc::from).collect();
    let part = |SavedPart { id, partition, seal, extents }| {
        let extent = |(index, offset, len): (usize, u64, u64)| {
            Some(Extent { segment: segments.get(index)?.clone(), offset, len })
        };
        let extents = extents.into_iter().map(extent).collect::<Option<_>>()?;
        let seal = match seal {
            Some((number, at)) => Some(Seal { number, format_state: states.get(at)?.clone() }),
            None => None,
        };
        Some(Part { id, partition, rows: Rows { extents, buffer: Vec::new() }, journaled: 0, seal })
    };
    let mut parts: Vec<_> =
        saved.parts.into_iter().map(part).collect::<Option<_>>().ok_or_else(damaged)?;

    let mut by_id: HashMap<_, _> = parts.iter_mut().map(|it| (it.id, &mut it.rows)).collect();
    let journal =
        journal.iter().map(|it| it.load(storage)).collect::<io::Result<Vec<_>>>()?.concat();
    let mut rest = &journal[..];
    while !rest.is_empty() {
        let ((id, extents, bytes), after) =
            postcard::take_from_bytes::<Entry<'_>>(rest).map_err(|_| damaged())?;
        // Any other entry has been published or spilled since.
        if let Some(rows) = by_id.get_mut(&id).filter(|rows| rows.extents.len() == extents) {
            rows.buffer.extend_from_slice(bytes);
        }
        rest = after;
    }
    Ok((saved.summary, parts))
}

#[cfg(test)]
mod tests {
    use wasmill_engine::storage::FileSystem;

    use super::*;

    const STATE: &[u8] = b"\x01\x05o/{n}\x03csv\x01h\x07\x04\0\0\x01\x01\x01g\x02\
                           \x01\x01\0\x01\x03\0\x01\0\x01\x02\x02\x01\0\0\0";
    const HANDLES: [&[u8]; 2] = [b"-a\n", b"\x01\0\x02a\n\x01\x01\x02b\n\x02\0\x02c\n\x09\0\x01x"];

    fn load_bytes(state: &[u8], journal: &[u8]) -> io::Result<(Summary, Vec<Part>)> {
        let handles = [HANDLES[0], journal].map(|bytes| Handle::Inline(bytes.to_vec().into()));
        load(state, &handles, &(Arc::new(FileSystem) as _))
    }

    #[test]
    fn version_1_is_read() {
        let (summary, parts) = load_bytes(STATE, HANDLES[1]).unwrap();
        assert_eq!((&*summary.path, summary.series, summary.next), ("o/{n}", 7, 4));
        let rows = |part: &Part| part.rows.chunks().flat_map(Result::unwrap).collect::<Vec<_>>();
        assert_eq!(parts.iter().map(rows).collect::<Vec<_>>(), [&b"a\nb\n"[..], b"c\n"]);
        assert_eq!(
            parts[0].seal.as_ref().map(|it| (it.number, it.format_state[0])),
            Some((3, b'g'))
        );
        assert_eq!(save(summary, parts.iter(), Vec::new()).state, STATE);
    }

    #[test]
    fn damage_is_no_panic() {
        let mut rng = fastrand::Rng::with_seed(1);
        let is_refused = |_: &usize| {
            let mut bytes = [STATE.to_vec(), HANDLES[1].to_vec()];
            let hit = &mut bytes[rng.usize(..2)];
            *rng.choice(hit).unwrap() = rng.u8(..);
            let Ok((_, parts)) = load_bytes(&bytes[0], &bytes[1]) else { return true };
            parts.iter().flat_map(|part| part.rows.chunks()).any(|chunk| chunk.is_err())
        };
        assert!((0..5000).filter(is_refused).count() > 1000);
    }
}
