//! The checkpoint reader. The input is given a right checksum, which no fuzzer would guess.

#![no_main]

use std::fs;
use std::sync::{Arc, LazyLock};

use tempfile::TempDir;
use wasmill_fuzz::Checkpoint;
use wasmill_fuzz::storage::{FileSystem, Handle, Storage};

/// It has the shared file that the seed refers to.
static FOLDER: LazyLock<TempDir> = LazyLock::new(|| {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("wasmill-a.wms"), "").unwrap();
    folder
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    check(data);
    // The same behind a right header, with a newline between index and chunks.
    let end = data.iter().position(|byte| *byte == b'\n').unwrap_or(data.len());
    for version in 1..=Checkpoint::VERSION {
        let (version, len) = (version.to_le_bytes(), (end as u32).to_le_bytes());
        check(&[&b"WASMILL\x1a"[..], &version, &len, data].concat());
    }
});

fn check(body: &[u8]) {
    let (storage, path): (Arc<dyn Storage>, _) = (Arc::new(FileSystem), FOLDER.path().join("file"));
    let read = |file: &[u8]| {
        fs::write(&path, file).unwrap();
        Checkpoint::read(&storage, &path).ok()
    };
    let file = [body, &xxhash_rust::xxh3::xxh3_128(body).to_le_bytes()].concat();
    let Some(checkpoint) = read(&file) else { return };
    let (mut again, inline) = (Vec::new(), |bytes: &_| Ok(Handle::Inline(Clone::clone(bytes))));
    checkpoint.write(&mut again, &storage, Some(FOLDER.path()), inline).unwrap();
    assert_eq!(read(&again), Some(checkpoint));
    again[body.len() % 32] ^= 1;
    assert_eq!(read(&again), None);
}
