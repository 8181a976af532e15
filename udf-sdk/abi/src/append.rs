/// Appends `bytes` to `out`, like `extend_from_slice` but faster on short input.
///
/// In Wasm a `memory.copy` is a call out of the guest, which doubles the cost of emitting a word.
/// Up to 32 bytes are moved here with two loads and stores that may overlap.
#[inline(always)]
pub fn append(out: &mut Vec<u8>, bytes: &[u8]) {
    let len = bytes.len();
    if len > 32 {
        return out.extend_from_slice(bytes);
    }
    out.reserve(32);
    let spare = &mut out.spare_capacity_mut()[..32];
    macro_rules! both_ends {
        ($n:literal) => {{
            spare[..$n].write_copy_of_slice(&bytes[..$n]);
            spare[len - $n..len].write_copy_of_slice(&bytes[len - $n..]);
        }};
    }
    if len >= 16 {
        both_ends!(16);
    } else if len >= 8 {
        both_ends!(8);
    } else if len >= 4 {
        both_ends!(4);
    } else if len > 0 {
        spare[0].write(bytes[0]);
        spare[len / 2].write(bytes[len / 2]);
        spare[len - 1].write(bytes[len - 1]);
    }
    // SAFETY: each branch above has written all of the first `len` spare bytes.
    unsafe { out.set_len(out.len() + len) }
}
