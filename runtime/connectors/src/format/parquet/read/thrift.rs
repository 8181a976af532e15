//! Enough of Thrift's compact protocol to look at sizes before the `parquet` crate trusts them.

const MAX_DEPTH: usize = 16;

/// Calls `visit` with the path of field ids and the value of each integer in the struct at the
/// start of `bytes`, until it returns `false`. The elements of a list have the list's path.
/// It also ends, silently, where the bytes end or make no sense.
pub fn visit_integers(bytes: &[u8], visit: impl FnMut(&[i64], i64) -> bool) {
    Walk { bytes, path: Vec::new(), visit }.fields();
}

struct Walk<'a, F> {
    bytes: &'a [u8],
    path: Vec<i64>,
    visit: F,
}

impl<F: FnMut(&[i64], i64) -> bool> Walk<'_, F> {
    fn byte(&mut self) -> Option<u8> {
        self.bytes.split_off_first().copied()
    }

    fn skip(&mut self, len: u64) -> Option<()> {
        self.bytes.split_off(..usize::try_from(len).ok()?).map(drop)
    }

    fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    fn zigzag(&mut self) -> Option<i64> {
        self.varint().map(|value| (value >> 1).cast_signed() ^ -(value & 1).cast_signed())
    }

    fn fields(&mut self) -> Option<()> {
        let mut id = 0_i64;
        loop {
            let header = self.byte()?;
            id = match header >> 4 {
                _ if header == 0 => return Some(()),
                _ if self.path.len() == MAX_DEPTH => return None,
                0 => self.zigzag()?,
                delta => id.checked_add(delta.into())?,
            };
            // A field's type holds its value if that is a boolean.
            if !matches!(header & 15, 1 | 2) {
                self.path.push(id);
                self.value(header & 15)?;
                self.path.pop();
            }
        }
    }

    fn value(&mut self, kind: u8) -> Option<()> {
        match kind {
            1..=3 => self.skip(1),
            4..=6 => {
                let value = self.zigzag()?;
                (self.visit)(&self.path, value).then_some(())
            }
            7 => self.skip(8),
            8 => self.varint().and_then(|len| self.skip(len)),
            9 => self.list(),
            12 => self.fields(),
            _ => None,
        }
    }

    fn list(&mut self) -> Option<()> {
        let header = self.byte()?;
        let len = if header >> 4 == 15 { self.varint()? } else { u64::from(header >> 4) };
        // Parquet has no list of lists.
        let kind = Some(header & 15).filter(|kind| *kind != 9)?;
        (0..len).try_for_each(|_| self.value(kind))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_are_found_in_structs_and_lists() {
        // {1: -2, 2: true, 3: "ab", 4: [{5: 300}], 20: 1}
        let bytes = b"\x15\x03\x11\x18\x02ab\x19\x1c\x55\xd8\x04\x00\x05\x28\x02\x00";
        let mut found = Vec::new();
        visit_integers(bytes, |path, value| {
            found.push((path.to_vec(), value));
            true
        });
        assert_eq!(found, [(vec![1], -2), (vec![4, 5], 300), (vec![20], 1)]);
    }

    #[test]
    fn any_bytes_come_to_an_end() {
        let mut random = fastrand::Rng::with_seed(1);
        let likely = [0, 0x15, 0x18, 0x19, 0x1c, 0xfc, 0xff];
        for _ in 0..20_000 {
            let mut byte = || if random.bool() { random.u8(..) } else { likely[random.usize(..7)] };
            let (bytes, mut count): (Vec<_>, _) = ((0..64).map(|_| byte()).collect(), 0);
            visit_integers(&bytes, |path, _| {
                count += 1;
                assert!(path.len() <= MAX_DEPTH && count <= bytes.len());
                true
            });
        }
    }
}
