use std::cmp::Ordering;
use std::ops::Deref;
use std::sync::Arc;

const INLINE: usize = 22;
/// What an allocation takes beside its content, for its counts and the allocator.
pub const ALLOCATION: usize = 32;

/// A key or a state in 24 bytes, with no allocation if it is short. Clones of a long one share
/// its bytes.
#[derive(Clone, Debug)]
pub enum Blob {
    /// A length, and the bytes filled up with zeros.
    Inline(u8, [u8; INLINE]),
    /// Longer bytes.
    Heap(Arc<[u8]>),
}

impl Blob {
    /// A copy of `bytes`.
    #[inline(always)]
    pub fn new(bytes: &[u8]) -> Self {
        let mut inline = [0; INLINE];
        match bytes.len() {
            len @ ..=INLINE => inline[..len].copy_from_slice(bytes),
            _ => return Blob::Heap(bytes.into()),
        }
        Blob::Inline(bytes.len() as u8, inline)
    }

    /// The memory that it takes beside its own 24 bytes.
    #[inline(always)]
    pub fn heap(&self) -> usize {
        match self {
            Blob::Inline(..) => 0,
            Blob::Heap(bytes) => bytes.len() + ALLOCATION,
        }
    }

    /// Puts `bytes` into `place`, and keeps `heap` up to date. Returns whether `place` was empty.
    #[inline(always)]
    pub fn assign(place: &mut Option<Blob>, bytes: &[u8], heap: &mut usize) -> bool {
        // Numbers are the common state, and one replaces another with a single store.
        if let (Some(Blob::Inline(8, old)), Ok(new)) = (&mut *place, <&[u8; 8]>::try_from(bytes)) {
            old[..8].copy_from_slice(new);
            return false;
        }
        // Unless a snapshot shares them, long bytes can make way for as many.
        if let Some(Blob::Heap(old)) = place
            && old.len() == bytes.len()
            && let Some(old) = Arc::get_mut(old)
        {
            old.copy_from_slice(bytes);
            return false;
        }
        let new = Blob::new(bytes);
        *heap += new.heap();
        place.replace(new).inspect(|old| *heap -= old.heap()).is_none()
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
