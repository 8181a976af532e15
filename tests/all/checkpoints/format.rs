//! The checkpoint file, on random checkpoints.

use std::sync::Arc;

use fastrand::Rng;
use wasmill_engine::checkpoint::{Checkpoint, Chunk, FormatError, StepState};
use wasmill_engine::storage::{FileSystem, Handle};
use wasmill_tests::Scratch;

use super::rig::{encode, seed};

fn text(rng: &mut Rng) -> String {
    let awkward = ['"', '\\', '\n', '\0', 'a', 'é', '𝄞'];
    (0..rng.usize(..6)).map(|_| awkward[rng.usize(..awkward.len())]).collect()
}

fn chunk(rng: &mut Rng) -> Chunk {
    let bytes = |rng: &mut Rng| (0..rng.usize(..20)).map(|_| rng.u8(..)).collect();
    let handles = (0..rng.usize(..3)).map(|_| Handle::Inline(bytes(rng))).collect();
    Chunk { part: rng.u32(..), bytes: bytes(rng), handles }
}

fn step(rng: &mut Rng) -> StepState {
    StepState {
        id: text(rng),
        settings: (0..rng.usize(..3)).map(|_| (text(rng), text(rng))).collect(),
        state_version: rng.bool().then(|| rng.u32(..)),
        chunks: (0..rng.usize(..4)).map(|_| chunk(rng)).collect(),
    }
}

/// Random checkpoints, each with its file.
fn samples(count: usize) -> impl Iterator<Item = (Checkpoint, Vec<u8>)> {
    let mut rng = Rng::with_seed(seed());
    (0..count).map(move |_| {
        let steps = (0..rng.usize(..4)).map(|_| step(&mut rng)).collect();
        let checkpoint = Checkpoint {
            version: rng.u32(1..=Checkpoint::VERSION),
            terminal: rng.bool(),
            rewinds: rng.bool(),
            ..Checkpoint::new(rng.u64(..), &text(&mut rng), steps)
        };
        let file = encode(&checkpoint);
        (checkpoint, file)
    })
}

fn read(file: Vec<u8>) -> Result<Checkpoint, FormatError> {
    thread_local!(static DIR: Scratch = Scratch::default());
    DIR.with(|dir| {
        // A new file each time, since a file system may flush one that is overwritten.
        let _ = std::fs::remove_file(dir.path("file"));
        dir.write("file", file);
        Checkpoint::read(&(Arc::new(FileSystem) as _), &dir.path("file"))
    })
}

fn is_damaged(file: Vec<u8>) -> bool {
    matches!(read(file), Err(FormatError::Damaged(_)))
}

#[test]
fn what_is_written_is_read_back() {
    for (checkpoint, file) in samples(1000) {
        assert_eq!(read(file).unwrap(), checkpoint);
    }
}

#[test]
fn any_flipped_bit_is_refused() {
    for (checkpoint, file) in samples(8) {
        for bit in 0..file.len() * 8 {
            let mut flipped = file.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert!(is_damaged(flipped), "bit {bit} of {checkpoint:?}");
        }
    }
}

#[test]
fn any_lost_or_added_byte_is_refused() {
    for (checkpoint, file) in samples(30) {
        for at in 0..file.len() {
            let (before, after) = file.split_at(at);
            assert!(is_damaged(before.to_vec()), "cut at {at}: {checkpoint:?}");
            assert!(is_damaged([before, &after[1..]].concat()), "without {at}: {checkpoint:?}");
        }
        assert!(is_damaged([&file[..], &[0]].concat()), "{checkpoint:?}");
    }
}
