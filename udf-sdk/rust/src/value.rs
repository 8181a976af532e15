//! Rust types as record values.

use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};
use wasmill_abi::ValueType;

use crate::Result;

/// A value that travels as JSON, through serde.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Json<T>(pub T);

impl<T> Deref for Json<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Json<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

/// A type that a function can take: `&str`, `String`, `i64`, `f64`, `&[u8]`, `Vec<u8>`,
/// [`Json<T>`], `bool` as JSON, or an `Option` of one of them to receive null values.
#[diagnostic::on_unimplemented(note = "wrap a serde type as `Json<{Self}>`")]
pub trait Input<'a>: Sized {
    #[doc(hidden)]
    const TYPE: ValueType;

    #[doc(hidden)]
    fn decode(bytes: &'a [u8]) -> Result<Self>;

    #[doc(hidden)]
    #[inline(always)]
    fn read(value: Option<&'a [u8]>) -> Result<Self> {
        Self::decode(value.ok_or("the value is null; take an `Option` to accept that")?)
    }
}

/// A type that a function can give: the same ones as [`Input`].
#[diagnostic::on_unimplemented(note = "wrap a serde type as `Json<{Self}>`")]
pub trait Output: Sized {
    #[doc(hidden)]
    const TYPE: ValueType;

    /// Lends the value's bytes to `take`, or `None` for null. It may build them in `scratch`.
    #[doc(hidden)]
    fn encode(&self, scratch: &mut Vec<u8>, take: impl FnOnce(Option<&[u8]>));

    /// Whether a copy costs next to nothing.
    #[doc(hidden)]
    const IS_CHEAP: bool = false;

    /// A copy, if so.
    #[doc(hidden)]
    fn cheap_copy(&self) -> Option<Self> {
        None
    }
}

/// What a `Collector<T>` accepts: a `T`, a `&str` for a `String`, a `&[u8]` for a `Vec<u8>`, and a
/// bare `U` or `&U` for a `Json<U>`.
pub trait Emit<T> {
    #[doc(hidden)]
    fn emit(&self, scratch: &mut Vec<u8>, take: impl FnOnce(Option<&[u8]>));
}

macro_rules! number {
    ($type:ty, $name:ident) => {
        impl Input<'_> for $type {
            const TYPE: ValueType = ValueType::$name;

            #[inline(always)]
            fn decode(bytes: &[u8]) -> Result<Self> {
                Ok(Self::from_le_bytes(bytes.try_into()?))
            }
        }

        impl Output for $type {
            const TYPE: ValueType = ValueType::$name;
            const IS_CHEAP: bool = true;

            #[inline(always)]
            fn encode(&self, _: &mut Vec<u8>, take: impl FnOnce(Option<&[u8]>)) {
                take(Some(&self.to_le_bytes()));
            }

            #[inline(always)]
            fn cheap_copy(&self) -> Option<Self> {
                Some(*self)
            }
        }
    };
}
number!(i64, I64);
number!(f64, F64);

/// Most text is ASCII, which takes a fifth of the work to recognize 16 bytes at a time.
#[inline(always)]
fn text(bytes: &[u8]) -> Result<&str, std::str::Utf8Error> {
    let Some(last) = bytes.last_chunk() else { return str::from_utf8(bytes) };
    if !is_ascii(bytes.as_chunks().0, last) {
        return str::from_utf8(bytes);
    }
    // SAFETY: no byte has its high bit set, and ASCII is UTF-8.
    Ok(unsafe { str::from_utf8_unchecked(bytes) })
}

#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
#[inline(always)]
fn is_ascii(blocks: &[[u8; 16]], last: &[u8; 16]) -> bool {
    use std::arch::wasm32::{u8x16_bitmask, v128_load, v128_or};
    // SAFETY: a block has 16 bytes, and the load needs no alignment.
    let load = |block: &[u8; 16]| unsafe { v128_load(block.as_ptr().cast()) };
    u8x16_bitmask(blocks.iter().fold(load(last), |all, block| v128_or(all, load(block)))) == 0
}

#[cfg(not(all(target_arch = "wasm32", target_feature = "simd128")))]
#[inline(always)]
fn is_ascii(blocks: &[[u8; 16]], last: &[u8; 16]) -> bool {
    let all = blocks.iter().chain([last]).fold(0, |all, block| all | u128::from_le_bytes(*block));
    all & u128::from_le_bytes([0x80; 16]) == 0
}

macro_rules! string {
    ($type:ty, $name:ident, |$bytes:ident| $decode:expr) => {
        impl<'a> Input<'a> for $type {
            const TYPE: ValueType = ValueType::$name;

            #[inline(always)]
            fn decode($bytes: &'a [u8]) -> Result<Self> {
                Ok($decode)
            }
        }

        impl<'a> Output for $type {
            const TYPE: ValueType = ValueType::$name;

            #[inline(always)]
            fn encode(&self, _: &mut Vec<u8>, take: impl FnOnce(Option<&[u8]>)) {
                take(Some(self.as_ref()));
            }
        }
    };
}
string!(&'a str, Text, |bytes| text(bytes)?);
string!(String, Text, |bytes| text(bytes)?.to_owned());
string!(&'a [u8], Bytes, |bytes| bytes);
string!(Vec<u8>, Bytes, |bytes| bytes.to_vec());

impl<'a, T: Deserialize<'a>> Input<'a> for Json<T> {
    const TYPE: ValueType = ValueType::Json;

    #[inline]
    fn decode(bytes: &'a [u8]) -> Result<Self> {
        // One pass over the whole text is cheaper than serde_json's pass over each string.
        Ok(Json(serde_json::from_str(text(bytes)?)?))
    }
}

impl<T: Serialize> Output for Json<T> {
    const TYPE: ValueType = ValueType::Json;

    fn encode(&self, scratch: &mut Vec<u8>, take: impl FnOnce(Option<&[u8]>)) {
        encode_json(&self.0, scratch, take);
    }
}

impl Input<'_> for bool {
    const TYPE: ValueType = ValueType::Json;

    fn decode(bytes: &[u8]) -> Result<Self> {
        Json::decode(bytes).map(|Json(value)| value)
    }
}

impl Output for bool {
    const TYPE: ValueType = ValueType::Json;

    fn encode(&self, _: &mut Vec<u8>, take: impl FnOnce(Option<&[u8]>)) {
        take(Some(if *self { b"true" } else { b"false" }));
    }
}

fn encode_json(value: &impl Serialize, scratch: &mut Vec<u8>, take: impl FnOnce(Option<&[u8]>)) {
    scratch.clear();
    if let Err(error) = serde_json::to_writer(&mut *scratch, value) {
        crate::host::fail(&format!("the value cannot be written as JSON: {error}"));
    }
    take(Some(scratch));
}

impl<'a, T: Input<'a>> Input<'a> for Option<T> {
    const TYPE: ValueType = T::TYPE;

    fn decode(bytes: &'a [u8]) -> Result<Self> {
        T::decode(bytes).map(Some)
    }

    #[inline(always)]
    fn read(value: Option<&'a [u8]>) -> Result<Self> {
        value.map(T::decode).transpose()
    }
}

impl<T: Output> Output for Option<T> {
    const TYPE: ValueType = T::TYPE;

    fn encode(&self, scratch: &mut Vec<u8>, take: impl FnOnce(Option<&[u8]>)) {
        match self {
            Some(value) => value.encode(scratch, take),
            None => take(None),
        }
    }
}

impl<T: Output> Emit<T> for T {
    #[inline(always)]
    fn emit(&self, scratch: &mut Vec<u8>, take: impl FnOnce(Option<&[u8]>)) {
        self.encode(scratch, take);
    }
}

impl Emit<String> for &str {
    #[inline(always)]
    fn emit(&self, scratch: &mut Vec<u8>, take: impl FnOnce(Option<&[u8]>)) {
        self.encode(scratch, take);
    }
}

impl Emit<Vec<u8>> for &[u8] {
    #[inline(always)]
    fn emit(&self, scratch: &mut Vec<u8>, take: impl FnOnce(Option<&[u8]>)) {
        self.encode(scratch, take);
    }
}

impl<T: Serialize> Emit<Json<T>> for T {
    fn emit(&self, scratch: &mut Vec<u8>, take: impl FnOnce(Option<&[u8]>)) {
        encode_json(self, scratch, take);
    }
}

impl<T: Serialize> Emit<Json<T>> for &T {
    fn emit(&self, scratch: &mut Vec<u8>, take: impl FnOnce(Option<&[u8]>)) {
        encode_json(self, scratch, take);
    }
}
