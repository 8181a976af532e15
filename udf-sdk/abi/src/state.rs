//! Named states: what a guest asks of the `state` import.

/// The most named states of one function.
pub const MAX_STATES: usize = 64;
/// The longest key of a map.
pub const MAX_MAP_KEY: usize = 32 << 10;

/// Added to a state's number: that of the accumulator which a `MERGE` frame brings.
const MERGED: u8 = 128;

/// One request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request<'a> {
    /// The index of the input frame that the guest is working on.
    pub input: u16,
    /// The state's index in the manifest.
    pub state: u8,
    /// Whether it is for the accumulator that this `MERGE` frame brings.
    pub is_merged: bool,
    /// What to do.
    pub action: Action<'a>,
}

/// What a request does. A value is a map whose one key is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action<'a> {
    /// Answered by nothing, or by the byte 1 and the value of this key.
    Get(&'a [u8]),
    /// Sets a key's value.
    Put(&'a [u8], &'a [u8]),
    /// Answered by the byte 1 if the key was there.
    Remove(&'a [u8]),
    /// Answered by the number of items or entries, as a u64.
    Count,
    /// Removes everything.
    Clear,
    /// Adds an item to the end of a list.
    Append(&'a [u8]),
    /// Answered by up to so many items from this position on, each behind its length.
    Range(u64, u32),
    /// Keeps only the items from the first position up to the second.
    Trim(u64, u64),
    /// Answered by up to so many keys and values in key order, each behind its length.
    Scan(ScanFrom<'a>, u32),
}

/// Where a scan of a map begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScanFrom<'a> {
    /// At its first key.
    Start,
    /// At this key or the next.
    At(&'a [u8]),
    /// At the next key after this one.
    After(&'a [u8]),
}

impl<'a> Request<'a> {
    /// The request in `bytes`, if it is well formed.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (&[code, state, input @ ..], body) = bytes.split_first_chunk::<4>()?;
        let action = match (code, body) {
            (0, key) => Action::Get(key),
            (1, _) => split_item(body).map(|(key, value)| Action::Put(key, value))?,
            (2, key) => Action::Remove(key),
            (3, []) => Action::Count,
            (4, []) => Action::Clear,
            (5, item) => Action::Append(item),
            (6, _) => {
                let (start, most) = body.split_first_chunk()?;
                Action::Range(u64::from_le_bytes(*start), u32::from_le_bytes(most.try_into().ok()?))
            }
            (7, _) => {
                let (start, end) = body.split_first_chunk()?;
                Action::Trim(u64::from_le_bytes(*start), u64::from_le_bytes(end.try_into().ok()?))
            }
            (8, _) => {
                let (most, from) = body.split_first_chunk()?;
                let from = match from {
                    [0] => ScanFrom::Start,
                    [1, key @ ..] => ScanFrom::At(key),
                    [2, key @ ..] => ScanFrom::After(key),
                    _ => return None,
                };
                Action::Scan(from, u32::from_le_bytes(*most))
            }
            _ => return None,
        };
        let input = u16::from_le_bytes(input);
        Some(Request { input, state: state & !MERGED, is_merged: state & MERGED != 0, action })
    }

    /// Appends the request to `out`.
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        let [low, high] = self.input.to_le_bytes();
        let state = self.state | if self.is_merged { MERGED } else { 0 };
        let mut write = |code: u8, pieces: &[&[u8]]| {
            out.extend_from_slice(&[code, state, low, high]);
            pieces.iter().for_each(|piece| crate::append(out, piece));
        };
        match self.action {
            Action::Get(key) => write(0, &[key]),
            Action::Put(key, value) => write(1, &[&(key.len() as u32).to_le_bytes(), key, value]),
            Action::Remove(key) => write(2, &[key]),
            Action::Count => write(3, &[]),
            Action::Clear => write(4, &[]),
            Action::Append(item) => write(5, &[item]),
            Action::Range(start, most) => write(6, &[&start.to_le_bytes(), &most.to_le_bytes()]),
            Action::Trim(start, end) => write(7, &[&start.to_le_bytes(), &end.to_le_bytes()]),
            Action::Scan(ScanFrom::Start, most) => write(8, &[&most.to_le_bytes(), &[0]]),
            Action::Scan(ScanFrom::At(key), most) => write(8, &[&most.to_le_bytes(), &[1], key]),
            Action::Scan(ScanFrom::After(key), most) => write(8, &[&most.to_le_bytes(), &[2], key]),
        }
    }
}

/// Appends `item` behind its length.
#[inline]
pub fn write_item(item: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&(item.len() as u32).to_le_bytes());
    crate::append(out, item);
}

/// The item that [`write_item`] wrote at the start of `bytes`, and the rest of them.
#[inline]
pub fn split_item(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (len, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_le_bytes(*len) as usize)
}
