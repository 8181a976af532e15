//! Zeros that are no content. A writer that does not append leaves them at the start of a file that
//! was truncated, and one that sets room aside has them at the end.

use std::fs::File;
use std::io;

use super::fingerprint::ReadAt;

/// UTF-16 and UTF-32 may begin with fewer.
pub const MIN_LEAD: u64 = 3;
const BLOCK: u64 = 16 << 10;

pub fn leading_zeros(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|byte| **byte == 0).count()
}

/// The length of `bytes` less the zeros at their end.
pub fn trimmed_len(bytes: &[u8]) -> usize {
    bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1)
}

/// Whether content that begins with `head` would end inside a UTF-16 character after `len` bytes.
pub fn splits_utf16(head: &[u8], len: u64) -> bool {
    len % 2 == 1 && (head.starts_with(b"\xff\xfe") || head.contains(&0))
}

/// How many zeros `file` begins with.
pub fn lead(mut file: &File) -> io::Result<u64> {
    if file.read_at(0, MIN_LEAD)? != [0; MIN_LEAD as usize] {
        return Ok(0);
    }
    // The zeros may be a hole of many gigabytes.
    let mut at = match rustix::fs::seek(file, rustix::fs::SeekFrom::Data(0)) {
        Err(rustix::io::Errno::NXIO) => return Ok(file.metadata()?.len()),
        data => data.unwrap_or(0),
    };
    loop {
        let zeros = leading_zeros(&file.read_at(at, BLOCK)?) as u64;
        at += zeros;
        if zeros < BLOCK {
            return Ok(at);
        }
    }
}

/// Where the zeros begin that `file` has before `size`, and after `start`.
pub fn end(mut file: &File, start: u64, size: u64) -> io::Result<u64> {
    let (mut end, mut step) = (size, 1);
    while end > start {
        let from = end.saturating_sub(step).max(start);
        if let len @ 1.. = trimmed_len(&file.read_at(from, end - from)?) {
            return Ok(from + len as u64);
        }
        (end, step) = (from, BLOCK);
    }
    Ok(start)
}

/// The same, at less cost, for zeros that began at `end` and may have been written over since.
pub fn filled_from(mut file: &File, mut end: u64, size: u64) -> io::Result<u64> {
    while let len @ 1.. = trimmed_len(&file.read_at(end, size.saturating_sub(end).min(BLOCK))?) {
        end += len as u64;
    }
    Ok(end)
}
