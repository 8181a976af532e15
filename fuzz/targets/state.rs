//! Segments of a checkpoint, and a guest's requests. What is accepted must read back once written.

#![no_main]

use std::io;

use wasmill_abi::state::Request;
use wasmill_fuzz::state::segment::{SegmentWriter, merge};

type Row = (Vec<u8>, Option<Vec<u8>>, Option<Vec<u8>>);

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Some(request) = Request::parse(data) {
        let mut again = Vec::new();
        request.write(&mut again);
        assert_eq!(Request::parse(&again), Some(request));
    }
    let segments: Vec<_> = data.split(|byte| *byte == u8::MAX).collect();
    if let Ok((rows, merged)) = rewrite(&segments) {
        assert_eq!(rewrite(&[&merged]).unwrap().0, rows);
    }
});

/// The rows of `segments`, and one segment that has them all.
fn rewrite(segments: &[&[u8]]) -> io::Result<(Vec<Row>, Vec<u8>)> {
    let (mut rows, mut writer) = (Vec::new(), SegmentWriter::new(Vec::new()));
    merge(segments.iter().copied(), |change| {
        let tail = change.tail.map(|tail| tail.to_vec());
        rows.push((change.key.to_vec(), change.value.map(Vec::from), tail));
        writer.write(change)
    })?;
    Ok((rows, writer.into_inner()))
}
