//! The integers and lengths that Avro and Protobuf share.

use super::misfit::{Fit, Misfit};

/// Bytes that are still to be read.
#[derive(Clone, Copy)]
pub struct Cursor<'a>(pub &'a [u8]);

#[cold]
fn cut_short() -> Misfit {
    Misfit::new("the bytes end too soon")
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn varint(&mut self) -> Fit<u64> {
        let mut number = 0;
        for (at, &byte) in self.0.iter().enumerate() {
            if at == 9 && byte > 1 {
                return Err(Misfit::new("an integer has more than 64 bits"));
            }
            number |= u64::from(byte & 0x7f) << (7 * at);
            if byte < 0x80 {
                self.0 = &self.0[at + 1..];
                return Ok(number);
            }
        }
        Err(cut_short())
    }

    /// A varint whose lowest bit is the sign.
    #[inline]
    pub fn zigzag(&mut self) -> Fit<i64> {
        self.varint().map(|number| (number >> 1) as i64 ^ -((number & 1) as i64))
    }

    #[inline]
    pub fn take(&mut self, len: impl TryInto<usize>) -> Fit<&'a [u8]> {
        let len = len.try_into().map_err(|_| Misfit::new("a length is negative"))?;
        self.0.split_off(..len).ok_or_else(cut_short)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Fit<[u8; N]> {
        let (array, rest) = self.0.split_first_chunk().ok_or_else(cut_short)?;
        self.0 = rest;
        Ok(*array)
    }
}

/// `number` as a type of 32 bits.
#[inline]
pub fn narrow<T>(number: impl TryInto<T>) -> Fit<T> {
    number.try_into().map_err(|_| Misfit::new("an integer has more than 32 bits"))
}

#[inline]
pub fn write_varint(number: u64, out: &mut Vec<u8>) {
    prost::encoding::encode_varint(number, out);
}

#[inline]
pub fn write_zigzag(number: i64, out: &mut Vec<u8>) {
    write_varint(((number << 1) ^ (number >> 63)) as u64, out);
}

/// Puts a varint before the bytes from `start` on. It is for a length that was not known ahead.
#[inline]
pub fn insert_varint(number: u64, start: usize, out: &mut Vec<u8>) {
    let end = out.len();
    write_varint(number, out);
    let len = out.len() - end;
    out[start..].rotate_right(len);
}
