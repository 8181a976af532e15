use std::cmp::Ordering;
use std::ops::Deref;

const INLINE: usize = 22;

/// A key or a state in 24 bytes, with no allocation if it is short.
#[derive(Clone, Debug)]
pub enum Blob {
    Inline(u8, [u8; INLINE]),
    Heap(Box<[u8]>),
}

impl Blob {
    #[inline(always)]
    pub fn new(bytes: &[u8]) -> Self {
        let mut inline = [0; INLINE];
        match bytes.len() {
            // Numbers are the common state, and a copy of a known length needs no call.
            8 => inline[..8].copy_from_slice(bytes),
            len @ ..=INLINE => inline[..len].copy_from_slice(bytes),
            _ => return Blob::Heap(bytes.into()),
        }
        Blob::Inline(bytes.len() as u8, inline)
    }
}

impl Deref for Blob {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        match self {
            Blob::Inline(len, bytes) => &bytes[..usize::from(*len)],
            Blob::Heap(bytes) => bytes,
        }
    }
}

impl PartialEq for Blob {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Blob {}

impl PartialOrd for Blob {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Blob {
    fn cmp(&self, other: &Self) -> Ordering {
        (**self).cmp(other)
    }
}
