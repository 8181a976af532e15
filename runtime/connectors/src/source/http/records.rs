//! Decoded records as the backlog and the log hold them. So a resume gives the records that a
//! client was promised, even if the step's settings have changed.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    /// Its line in its request's body.
    pub line: u32,
    pub value: &'a [u8],
    /// The body of its `DECIMAL_MARKS`, or empty.
    pub marks: &'a [u8],
}

impl<'a> Record<'a> {
    pub fn write(self, out: &mut Vec<u8>) {
        let (numbers, mut buffer) = ((self.line, self.value.len(), self.marks.len()), [0; 25]);
        let head = postcard::to_slice(&numbers, &mut buffer).expect("three varints fit");
        out.reserve(head.len() + self.value.len() + self.marks.len());
        out.extend_from_slice(head);
        out.extend_from_slice(self.value);
        out.extend_from_slice(self.marks);
    }

    /// The first record of `bytes`, and what follows it.
    pub fn parse(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let ((line, value_len, marks_len), rest) = postcard::take_from_bytes(bytes).ok()?;
        let (value, rest) = rest.split_at_checked(value_len)?;
        let (marks, rest) = rest.split_at_checked(marks_len)?;
        Some((Record { line, value, marks }, rest))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_come_back_whole_or_not_at_all() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let noise: Vec<u8> = (0..rng.usize(..400)).map(|_| rng.u8(..)).collect();
            assert!(Record::parse(&noise).is_none_or(|(_, rest)| rest.len() < noise.len()));

            let (value, marks) = noise.split_at(rng.usize(..=noise.len()));
            let (record, mut bytes) = (Record { line: rng.u32(..), value, marks }, Vec::new());
            record.write(&mut bytes);
            assert_eq!(Record::parse(&bytes), Some((record, &[][..])));
            assert_eq!(Record::parse(&bytes[..rng.usize(..bytes.len())]), None);
        }
    }
}
