//! Batches for Extism, whose guest includes this file. A record is a length, that many bytes, and
//! `N` numbers.

#[inline(always)]
pub fn write<const N: usize>(out: &mut Vec<u8>, bytes: &[u8], numbers: [i64; N]) {
    out.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
    out.extend_from_slice(bytes);
    numbers.iter().for_each(|number| out.extend_from_slice(&number.to_le_bytes()));
}

#[inline(always)]
pub fn read<const N: usize>(mut batch: &[u8]) -> impl Iterator<Item = (&[u8], [i64; N])> {
    std::iter::from_fn(move || {
        let (len, rest) = batch.split_first_chunk()?;
        let (bytes, rest) = rest.split_at_checked(u32::from_le_bytes(*len) as usize)?;
        let numbers = rest.as_chunks().0.first_chunk::<N>()?;
        batch = &rest[8 * N..];
        Some((bytes, numbers.map(i64::from_le_bytes)))
    })
}
