//! One group in a segment: the log's id, the group's number, a length, a checksum, and the records.

use xxhash_rust::xxh3::xxh3_64_with_seed;

pub fn encode(log: u64, number: u64, records: &[u8]) -> Vec<u8> {
    let head = [log, number, records.len() as u64, xxh3_64_with_seed(records, number)];
    [head.map(u64::to_le_bytes).as_flattened(), records].concat()
}

/// The number and the records of each frame that is whole.
///
/// It goes on past damage, since the log's id, which no client knows, marks where frames begin.
/// So damage shows as a missing number, and only a torn last frame does not.
pub fn whole_frames(log: u64, mut bytes: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    std::iter::from_fn(move || {
        loop {
            let mark = log.to_le_bytes();
            bytes = &bytes[memchr::memmem::find(bytes, &mark)? + mark.len()..];
            if let Some((number, records, rest)) = parse(bytes) {
                bytes = rest;
                return Some((number, records));
            }
        }
    })
}

/// `bytes` follow a log's id.
fn parse(bytes: &[u8]) -> Option<(u64, &[u8], &[u8])> {
    let (head, rest) = bytes.split_at_checked(24)?;
    let [number, len, checksum] = head.as_chunks().0.first_chunk()?.map(u64::from_le_bytes);
    let (records, rest) = rest.split_at_checked(len.try_into().ok()?)?;
    (xxh3_64_with_seed(records, number) == checksum).then_some((number, records, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_byte_or_a_cut_costs_just_the_frames_that_it_touches() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let log = rng.u64(..);
            let mut noise = || (0..rng.usize(1..90)).map(|_| rng.u8(..)).collect::<Vec<_>>();
            let groups: Vec<_> = (0..5).map(|number| (number, noise())).collect();
            let (mut bytes, mut spans) = (Vec::new(), Vec::new());
            for (number, records) in &groups {
                let start = bytes.len();
                bytes.extend(encode(log, *number, records));
                spans.push(start..bytes.len());
            }
            let (changed, cut) = (rng.usize(..bytes.len()), rng.usize(..=bytes.len()));
            bytes[changed] ^= rng.u8(1..);
            let untouched = groups.iter().zip(spans);
            let untouched =
                untouched.filter(|(_, span)| span.end <= cut && !span.contains(&changed));
            let expected = untouched.map(|((number, records), _)| (*number, &records[..]));
            assert!(whole_frames(log, &bytes[..cut]).eq(expected));
        }
    }
}
