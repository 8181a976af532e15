//! The checkpoint reader. The input is given a right checksum, which no fuzzer would guess.

#![no_main]

use wasmill_fuzz::Checkpoint;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    read(data);
    // The same behind a right header, with a newline between index and chunks.
    let end = data.iter().position(|byte| *byte == b'\n').unwrap_or(data.len());
    for version in 1..=Checkpoint::VERSION {
        let (version, len) = (version.to_le_bytes(), (end as u32).to_le_bytes());
        read(&[&b"WASMILL\x1a"[..], &version, &len, data].concat());
    }
});

fn read(body: &[u8]) {
    let file = [body, &xxhash_rust::xxh3::xxh3_128(body).to_le_bytes()].concat();
    let Ok(checkpoint) = Checkpoint::read(file.into()) else { return };
    let mut again = Vec::new();
    checkpoint.write(&mut again).unwrap();
    assert_eq!(Checkpoint::read(again.clone().into()), Ok(checkpoint));
    again[body.len() % 32] ^= 1;
    assert!(Checkpoint::read(again.into()).is_err());
}
