//! Copies that are quick on short input.
//!
//! In Wasm a `memory.copy` is a call out of the guest, which doubles the cost of emitting a word,
//! and a branch for each range of lengths mispredicts on most words. So short input is moved with
//! a few loads and stores that may overlap.

/// Appends `bytes` to `out`, like `extend_from_slice`.
#[inline(always)]
pub fn append(out: &mut Vec<u8>, bytes: &[u8]) {
    append_all(out, [bytes]);
}

/// Appends several pieces, with one check for room.
#[inline(always)]
pub(crate) fn append_all<const N: usize>(out: &mut Vec<u8>, pieces: [&[u8]; N]) {
    let total = pieces.iter().fold(0_usize, |total, piece| total.saturating_add(piece.len()));
    out.reserve(total);
    // SAFETY: there is room for `total` more bytes, the pieces fill exactly those, and none of them
    // can lie in `out`, which is borrowed mutably.
    unsafe {
        let mut to = out.as_mut_ptr().add(out.len());
        // Unrolled by hand, so that the copies of pieces with a fixed length become plain stores.
        macro_rules! copy_pieces {
            ($($index:literal)*) => {$(
                if let Some(piece) = pieces.get($index) {
                    to = copy(piece, to);
                }
            )*};
        }
        const { assert!(N <= 6) };
        copy_pieces!(0 1 2 3 4 5);
        out.set_len(to.offset_from_unsigned(out.as_ptr()));
    }
}

/// Copies `from` to `to`, and returns the end of the copy.
///
/// # Safety
///
/// `to` must have room for `from`, and must not overlap it.
#[inline(always)]
unsafe fn copy(from: &[u8], to: *mut u8) -> *mut u8 {
    let len = from.len();
    // SAFETY: in each arm, `at + size` is at most `len`.
    unsafe {
        let block = |at: usize, size: usize| {
            to.add(at).copy_from_nonoverlapping(from.as_ptr().add(at), size)
        };
        match len {
            4..=16 => {
                let inset = len / 8 * 4;
                block(0, 4);
                block(inset, 4);
                block(len - 4 - inset, 4);
                block(len - 4, 4);
            }
            17..=48 => {
                block(0, 16);
                block(len / 2 - 8, 16);
                block(len - 16, 16);
            }
            1..4 => {
                block(0, 1);
                block(len / 2, 1);
                block(len - 1, 1);
            }
            0 => {}
            _ => block(0, len),
        }
        to.add(len)
    }
}
