//! The value of a `process` function with two inputs.

use wasmill_abi::ValueType;

use crate::{Context, Input, Result};

/// A record of the first or the second entry of a `process` step's `input` list. Each side is any
/// [`Input`] type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Either<A, B> {
    /// A record of the first input.
    First(A),
    /// A record of the second input.
    Second(B),
}

/// What a `process` function can take: an [`Input`], or an [`Either`] of two.
#[diagnostic::on_unimplemented(note = "wrap a serde type as `Json<{Self}>`")]
pub trait ProcessInput<'a>: Sized {
    /// A type that all of its inputs can be read as.
    const TYPE: ValueType;

    /// Each input's own type, if it tells them apart.
    const INPUTS: &'static [ValueType] = &[];

    /// Decodes the value of the record that `context` belongs to.
    fn read(value: Option<&'a [u8]>, context: &Context<'_>) -> Result<Self>;
}

impl<'a, T: Input<'a>> ProcessInput<'a> for T {
    const TYPE: ValueType = T::TYPE;

    #[inline(always)]
    fn read(value: Option<&'a [u8]>, _: &Context<'_>) -> Result<Self> {
        T::read(value)
    }
}

impl<'a, A: Input<'a>, B: Input<'a>> ProcessInput<'a> for Either<A, B> {
    const TYPE: ValueType = common_type(A::TYPE, B::TYPE);
    const INPUTS: &'static [ValueType] = &[A::TYPE, B::TYPE];

    #[inline(always)]
    fn read(value: Option<&'a [u8]>, context: &Context<'_>) -> Result<Self> {
        match context.input_index() {
            0 => A::read(value).map(Either::First),
            1 => B::read(value).map(Either::Second),
            _ => Err("the function takes an `Either`, so its step can have only two inputs".into()),
        }
    }
}

const fn common_type(first: ValueType, second: ValueType) -> ValueType {
    match (first, second) {
        _ if first as u8 == second as u8 => first,
        (ValueType::Text, ValueType::Json) | (ValueType::Json, ValueType::Text) => ValueType::Text,
        _ => ValueType::Bytes,
    }
}
