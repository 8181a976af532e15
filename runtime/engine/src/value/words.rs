//! Searches short runs of text eight bytes at a time, where a call to `memchr` costs more than it saves.

const ONES: u64 = u64::MAX / 0xff;

/// The eight bytes at `at`, with letters in place of those beyond the end.
#[inline(always)]
pub fn word_at(text: &[u8], at: usize) -> u64 {
    match text.get(at..).and_then(<[u8]>::first_chunk) {
        Some(word) => u64::from_le_bytes(*word),
        None => text
            .iter()
            .skip(at)
            .rfold(u64::from_le_bytes([b'a'; 8]), |word, byte| word << 8 | u64::from(*byte)),
    }
}

/// The top bit of each byte of `word` that JSON must escape, or that is `also`, which is ASCII.
#[inline(always)]
pub fn marks(word: u64, also: u8) -> u64 {
    let low = word & (ONES * 0x7f);
    let differs = |byte: u8| (low ^ (ONES * u64::from(byte))) + ONES * 0x7f;
    let printable = low + ONES * 0x60;
    !(differs(also) & differs(b'"') & differs(b'\\') & printable | word) & (ONES * 0x80)
}

/// The top bit of each byte of `word` that is `byte`, and perhaps of some after one that is.
#[inline(always)]
pub fn equal_bytes(word: u64, byte: u8) -> u64 {
    let differences = word ^ (ONES * u64::from(byte));
    differences.wrapping_sub(ONES) & !differences & (ONES * 0x80)
}

/// Where the first byte that JSON must escape is, from `at` on. With none, it is beyond the end.
#[inline(always)]
pub fn next_escapable(text: &[u8], mut at: usize) -> usize {
    while at < text.len() {
        match marks(word_at(text, at), b'"') {
            0 => at += 8,
            marks => return at + marks.trailing_zeros() as usize / 8,
        }
    }
    at
}

/// Where the first `byte` is, from `at` on.
#[inline(always)]
pub fn next_byte(text: &[u8], mut at: usize, byte: u8) -> Option<usize> {
    while let Some(word) = text.get(at..)?.first_chunk() {
        match equal_bytes(u64::from_le_bytes(*word), byte) {
            0 => at += 8,
            found => return Some(at + found.trailing_zeros() as usize / 8),
        }
    }
    text[at..].iter().position(|other| *other == byte).map(|found| at + found)
}
