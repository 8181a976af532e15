//! A segment: changes to rows in the order of their keys. `docs/internals/formats.md` has the format.

use std::collections::HashMap;
use std::io::{self, BufRead, ErrorKind, Read, Write};

use xxhash_rust::xxh3::xxh3_128;

use crate::state::Blob;
use crate::state::batch::Change;

/// Writer and reader both forget their tails before one would take them past this many bytes.
const MAX_TAILS: usize = 4 << 20;

pub struct SegmentWriter<W> {
    out: W,
    last_key: Vec<u8>,
    /// The number of each tail that has been written, by its hash.
    tails: HashMap<u128, usize>,
    tail_bytes: usize,
    head: Vec<u8>,
}

impl<W: Write> SegmentWriter<W> {
    pub fn new(out: W) -> Self {
        let (last_key, head) = (Vec::new(), Vec::new());
        SegmentWriter { out, last_key, tails: HashMap::new(), tail_bytes: 0, head }
    }

    /// `change` must have a greater key than the one before.
    pub fn write(&mut self, Change { key, value, tail }: Change<'_>) -> io::Result<()> {
        let shared = key.iter().zip(&self.last_key).take_while(|(a, b)| a == b).count();
        let kind = value.map_or(0, |value| 1 + 2 * value.len() + usize::from(tail.is_some()));
        self.head.clear();
        for number in [shared, key.len() - shared, kind] {
            write_number(number, &mut self.head);
        }
        self.head.extend_from_slice(&key[shared..]);
        self.out.write_all(&self.head)?;
        self.out.write_all(value.unwrap_or_default())?;
        key.clone_into(&mut self.last_key);
        tail.map_or(Ok(()), |tail| self.write_tail(tail))
    }

    fn write_tail(&mut self, tail: &[u8]) -> io::Result<()> {
        let hash = xxh3_128(tail);
        self.head.clear();
        if let Some(number) = self.tails.get(&hash) {
            write_number(2 * number + 1, &mut self.head);
            return self.out.write_all(&self.head);
        } else if self.tail_bytes + tail.len() > MAX_TAILS {
            (self.tails, self.tail_bytes) = (HashMap::new(), 0);
        }
        self.tails.insert(hash, self.tails.len());
        self.tail_bytes += tail.len();
        write_number(2 * tail.len(), &mut self.head);
        self.out.write_all(&self.head).and_then(|()| self.out.write_all(tail))
    }

    pub fn into_inner(self) -> W {
        self.out
    }
}

fn write_number(mut number: usize, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

pub struct SegmentReader<R> {
    input: R,
    key: Vec<u8>,
    value: Vec<u8>,
    is_removal: bool,
    tail: Option<Blob>,
    tails: Vec<Blob>,
    tail_bytes: usize,
}

fn damaged() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "a segment is damaged")
}

impl<R: BufRead> SegmentReader<R> {
    pub fn new(input: R) -> Self {
        let (key, value, tails) = (Vec::new(), Vec::new(), Vec::new());
        SegmentReader { input, key, value, is_removal: true, tail: None, tails, tail_bytes: 0 }
    }

    /// The change that [`Self::advance`] has moved to.
    #[inline]
    pub fn current(&self) -> Change<'_> {
        let value = (!self.is_removal).then_some(&*self.value);
        Change { key: &self.key, value, tail: self.tail.as_ref() }
    }

    /// Moves to the next change. Returns whether there is one.
    pub fn advance(&mut self) -> io::Result<bool> {
        if self.input.fill_buf()?.is_empty() {
            return Ok(false);
        }
        let (shared, own, kind) = (self.number()?, self.number()?, self.number()?);
        if shared > self.key.len() {
            return Err(damaged());
        }
        self.key.truncate(shared);
        append(&mut self.input, own, &mut self.key)?;
        self.value.clear();
        append(&mut self.input, kind.saturating_sub(1) / 2, &mut self.value)?;
        self.is_removal = kind == 0;
        self.tail = (kind > 0 && kind % 2 == 0).then(|| self.read_tail()).transpose()?;
        Ok(true)
    }

    fn read_tail(&mut self) -> io::Result<Blob> {
        let number = self.number()?;
        if number % 2 == 1 {
            return self.tails.get(number / 2).cloned().ok_or_else(damaged);
        }
        let mut tail = Vec::new();
        append(&mut self.input, number / 2, &mut tail)?;
        if self.tail_bytes + tail.len() > MAX_TAILS {
            (self.tails, self.tail_bytes) = (Vec::new(), 0);
        }
        self.tail_bytes += tail.len();
        Ok(self.tails.push_mut(Blob::new(&tail)).clone())
    }

    #[inline]
    fn number(&mut self) -> io::Result<usize> {
        let mut number = 0;
        for shift in (0..56).step_by(7) {
            let byte = *self.input.fill_buf()?.first().ok_or_else(damaged)?;
            self.input.consume(1);
            number |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(damaged())
    }
}

/// A length is not believed until that many bytes have come.
#[inline]
fn append(input: &mut impl BufRead, len: usize, out: &mut Vec<u8>) -> io::Result<()> {
    if let Some(bytes) = input.fill_buf()?.get(..len) {
        out.extend_from_slice(bytes);
        input.consume(len);
        return Ok(());
    }
    if input.take(len as u64).read_to_end(out)? == len { Ok(()) } else { Err(damaged()) }
}

/// Calls `each` with the newest change of every row in `segments`, which are oldest first.
pub fn merge<R: BufRead, E: From<io::Error>>(
    segments: impl IntoIterator<Item = R>,
    mut each: impl FnMut(Change<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let mut readers: Vec<_> = segments.into_iter().map(SegmentReader::new).collect();
    // The readers that have a change, with the least key last, and of equal keys the newest.
    let mut order: Vec<usize> = Vec::new();
    let step = |readers: &mut [SegmentReader<R>], order: &mut Vec<usize>, index: usize| {
        if readers[index].advance()? {
            let is_later = |other: &usize| {
                readers[*other].key.cmp(&readers[index].key).then(index.cmp(other)).is_gt()
            };
            // One segment often has most of the rows.
            let is_next = order.last().is_none_or(is_later);
            order
                .insert(if is_next { order.len() } else { order.partition_point(is_later) }, index);
        }
        io::Result::Ok(())
    };
    for index in 0..readers.len() {
        step(&mut readers, &mut order, index)?;
    }
    while let Some(newest) = order.pop() {
        each(readers[newest].current())?;
        while let Some(older) = order.pop_if(|it| readers[*it].key == readers[newest].key) {
            step(&mut readers, &mut order, older)?;
        }
        step(&mut readers, &mut order, newest)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    type Rows = BTreeMap<Vec<u8>, (Option<Vec<u8>>, Option<Blob>)>;

    fn encode(rows: &Rows) -> Vec<u8> {
        let mut writer = SegmentWriter::new(Vec::new());
        for (key, (value, tail)) in rows {
            writer.write(Change { key, value: value.as_deref(), tail: tail.as_ref() }).unwrap();
        }
        writer.into_inner()
    }

    fn decode(segments: &[Vec<u8>]) -> io::Result<Rows> {
        let mut rows = Rows::new();
        // A small buffer, so that fields lie across its end.
        let readers = segments.iter().map(|bytes| io::BufReader::with_capacity(7, &bytes[..]));
        merge(readers, |Change { key, value, tail }| {
            rows.insert(key.to_vec(), (value.map(Vec::from), tail.cloned()));
            io::Result::Ok(())
        })?;
        Ok(rows)
    }

    fn random_rows(rng: &mut fastrand::Rng, tails: &[Blob]) -> Rows {
        let mut rows = Rows::new();
        for _ in 0..rng.usize(..40) {
            let key = (0..rng.usize(..5)).map(|_| rng.u8(..3)).collect();
            let value = rng.bool().then(|| vec![rng.u8(..); rng.usize(..200)]);
            let tail = tails.get(rng.usize(..12)).filter(|_| value.is_some()).cloned();
            rows.insert(key, (value, tail));
        }
        rows
    }

    #[test]
    fn a_merge_has_the_newest_change_of_each_row() {
        let mut rng = fastrand::Rng::with_seed(2);
        for round in 0..300 {
            let len = if round == 0 { MAX_TAILS / 2 } else { 30 };
            let tails = [1, 2, 3].map(|byte| Blob::new(&vec![byte; len]));
            let segments: Vec<_> =
                (0..rng.usize(1..6)).map(|_| random_rows(&mut rng, &tails)).collect();
            let encoded: Vec<_> = segments.iter().map(encode).collect();
            assert!(decode(&encoded).unwrap() == segments.into_iter().flatten().collect());
        }
    }

    #[test]
    fn a_segment_that_is_cut_short_never_gives_a_wrong_row() {
        let rows = random_rows(&mut fastrand::Rng::with_seed(4), &[Blob::new(b"tail")]);
        let bytes = encode(&rows);
        for len in 0..bytes.len() {
            let read = decode(&[bytes[..len].to_vec()]).unwrap_or_default();
            assert!(read.len() < rows.len() && read.iter().all(|(key, row)| rows[key] == *row));
        }
    }
}
