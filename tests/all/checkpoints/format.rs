//! The checkpoint file, on random checkpoints.

use fastrand::Rng;
use wasmill_engine::checkpoint::{Checkpoint, Chunk, FormatError, StepState};

use super::rig::seed;

fn text(rng: &mut Rng) -> String {
    let awkward = ['"', '\\', '\n', '\0', 'a', 'é', '𝄞'];
    (0..rng.usize(..6)).map(|_| awkward[rng.usize(..awkward.len())]).collect()
}

fn chunk(rng: &mut Rng) -> Chunk {
    Chunk { part: rng.u32(..), bytes: (0..rng.usize(..40)).map(|_| rng.u8(..)).collect() }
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
            id: rng.u64(..),
            job: text(&mut rng),
            terminal: rng.bool(),
            steps,
            modules: Vec::new(),
        };
        let mut file = Vec::new();
        checkpoint.write(&mut file).unwrap();
        (checkpoint, file)
    })
}

fn is_damaged(file: Vec<u8>) -> bool {
    matches!(Checkpoint::read(file.into()), Err(FormatError::Damaged(_)))
}

#[test]
fn what_is_written_is_read_back() {
    for (checkpoint, file) in samples(1000) {
        assert_eq!(Checkpoint::read(file.into()), Ok(checkpoint));
    }
}

#[test]
fn any_flipped_bit_is_refused() {
    for (checkpoint, file) in samples(30) {
        for bit in 0..file.len() * 8 {
            let mut flipped = file.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert!(is_damaged(flipped), "bit {bit} of {checkpoint:?}");
        }
    }
}

#[test]
fn any_lost_or_added_byte_is_refused() {
    for (checkpoint, file) in samples(100) {
        for at in 0..file.len() {
            let (before, after) = file.split_at(at);
            assert!(is_damaged(before.to_vec()), "cut at {at}: {checkpoint:?}");
            assert!(is_damaged([before, &after[1..]].concat()), "without {at}: {checkpoint:?}");
        }
        assert!(is_damaged([&file[..], &[0]].concat()), "{checkpoint:?}");
    }
}
