//! Writes the rows of Arrow arrays as JSON. All that does not depend on the row is settled once for
//! a batch.

use std::ops::Range;
use std::rc::Rc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float16Type, Float32Type, Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, BinaryArray, BooleanArray, FixedSizeBinaryArray, Float16Array};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Fields};
use wasmill_abi::append;
use wasmill_engine::value::write_json_string;

use super::totals::Weight;
use crate::format::parquet::spelling;
use crate::format::parquet::types::Scalar;

/// Pieces of JSON, one after another.
#[derive(Default)]
pub struct Rows {
    pub(super) text: Vec<u8>,
    ends: Vec<usize>,
    /// One for each if they are totals, and none if each is a row.
    pub weights: Vec<Weight>,
}

impl Rows {
    pub(super) fn with_capacity(bytes: usize, rows: usize) -> Self {
        Rows {
            text: Vec::with_capacity(bytes),
            ends: Vec::with_capacity(rows),
            weights: Vec::new(),
        }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        write(&mut self.text);
        self.ends.push(self.text.len());
    }

    pub fn count(&self) -> usize {
        self.ends.len()
    }

    /// How many rows of a file they stand for.
    pub fn span(&self) -> u64 {
        let total = self.weights.iter().map(|weight| u64::from(weight.rows)).sum::<u64>();
        total.max(self.count() as u64)
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<&[u8]> {
        let end = *self.ends.get(index)?;
        Some(&self.text[index.checked_sub(1).map_or(0, |before| self.ends[before])..end])
    }
}

/// A leaf column, and what its batches share.
pub struct Leaf {
    scalar: Scalar,
    /// Its last dictionary, and the entries of that as JSON.
    dictionary: Option<(ArrayRef, Rc<Rows>)>,
}

impl Leaf {
    pub fn new(scalar: Scalar) -> Self {
        Leaf { scalar, dictionary: None }
    }

    fn entries(&mut self, values: &ArrayRef) -> Rc<Rows> {
        if let Some((known, entries)) = &self.dictionary
            && known.to_data().ptr_eq(&values.to_data())
        {
            return entries.clone();
        }
        let (bytes, mut entries) = (as_bytes(values), Rows::default());
        for index in 0..bytes.len() {
            entries.push(|out| spelling::bytes(self.scalar, bytes.value(index), out));
        }
        self.dictionary.insert((values.clone(), Rc::new(entries))).1.clone()
    }
}

fn as_bytes(array: &ArrayRef) -> BinaryArray {
    match array.as_string_opt::<i32>() {
        Some(text) => text.clone().into(),
        None => array.as_binary::<i32>().clone(),
    }
}

type Leaves<'l> = std::slice::IterMut<'l, Leaf>;

/// The columns of a batch or of a struct.
pub struct Object<'a> {
    /// Each with the text before its value, such as `,"name":`.
    pub members: Vec<(Vec<u8>, Column<'a>)>,
    end: Vec<u8>,
}

impl<'a> Object<'a> {
    /// `constants` are further members, each with a comma before it.
    pub fn new(
        fields: &Fields,
        arrays: &'a [ArrayRef],
        constants: &[u8],
        leaves: &mut Leaves<'_>,
    ) -> Self {
        let member = |(field, array): (&arrow_schema::FieldRef, &'a ArrayRef)| {
            let mut prefix = vec![b','];
            write_json_string(field.name().as_bytes(), &mut prefix);
            prefix.push(b':');
            (prefix, Column::new(array, leaves))
        };
        let mut members: Vec<_> = fields.iter().zip(arrays).map(member).collect();
        let mut end = [constants, b"}"].concat();
        match members.first_mut() {
            Some((prefix, _)) => prefix[0] = b'{',
            None if constants.is_empty() => end.insert(0, b'{'),
            None => end[0] = b'{',
        }
        Object { members, end }
    }

    /// The text that ends it, where there are members before that.
    pub fn end_after_members(&self) -> Vec<u8> {
        match &self.end[..] {
            [b'{', b'}'] => b"}".to_vec(),
            [b'{', constants @ ..] => [b",", constants].concat(),
            end => end.to_vec(),
        }
    }

    /// Once `out` is longer than `limit`, what follows may be no JSON.
    #[inline(always)]
    pub fn write(&self, row: usize, limit: usize, out: &mut Vec<u8>) {
        for (prefix, column) in &self.members {
            append(out, prefix);
            column.write(row, limit, out);
        }
        append(out, &self.end);
    }
}

pub struct Column<'a> {
    nulls: Option<&'a NullBuffer>,
    pub values: Values<'a>,
}

pub enum Values<'a> {
    Boolean(&'a BooleanArray),
    Int32(Scalar, &'a [i32]),
    Unsigned32(&'a [i32]),
    Int64(Scalar, &'a [i64]),
    Half(&'a Float16Array),
    Float(&'a [f32]),
    Double(&'a [f64]),
    Bytes(Scalar, BinaryArray),
    Fixed(Scalar, &'a FixedSizeBinaryArray),
    Dictionary(&'a [i32], Rc<Rows>),
    Nested(Box<Nested<'a>>),
}

pub enum Nested<'a> {
    Struct(Object<'a>),
    List { offsets: &'a [i32], elements: Column<'a> },
    Map { offsets: &'a [i32], keys: Column<'a>, values: Column<'a> },
}

impl<'a> Column<'a> {
    fn new(array: &'a ArrayRef, leaves: &mut Leaves<'_>) -> Self {
        let nested = |nested| Values::Nested(Box::new(nested));
        let values = if let Some(it) = array.as_struct_opt() {
            nested(Nested::Struct(Object::new(it.fields(), it.columns(), b"", leaves)))
        } else if let Some(it) = array.as_list_opt::<i32>() {
            let elements = Column::new(it.values(), leaves);
            nested(Nested::List { offsets: it.value_offsets(), elements })
        } else if let Some(it) = array.as_map_opt() {
            let (keys, values) = (Column::new(it.keys(), leaves), Column::new(it.values(), leaves));
            nested(Nested::Map { offsets: it.value_offsets(), keys, values })
        } else {
            Values::of_leaf(array, leaves.next().expect("the layout has every leaf"))
        };
        Column { nulls: array.nulls().filter(|nulls| nulls.null_count() > 0), values }
    }

    #[inline(always)]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.is_some_and(|nulls| nulls.is_null(row))
    }

    #[inline(always)]
    pub fn write(&self, row: usize, limit: usize, out: &mut Vec<u8>) {
        if self.is_null(row) {
            return append(out, b"null");
        }
        match &self.values {
            Values::Boolean(it) => append(out, if it.value(row) { b"true" } else { b"false" }),
            Values::Int32(scalar, it) => spelling::integer(*scalar, it[row].into(), out),
            Values::Unsigned32(it) => {
                append(out, itoa::Buffer::new().format(it[row].cast_unsigned()).as_bytes());
            }
            Values::Int64(scalar, it) => spelling::integer(*scalar, it[row], out),
            Values::Half(it) => spelling::float(it.value(row).to_f32(), out),
            Values::Float(it) => spelling::float(it[row], out),
            Values::Double(it) => spelling::double(it[row], out),
            Values::Bytes(scalar, it) => spelling::bytes(*scalar, it.value(row), out),
            Values::Fixed(scalar, it) => spelling::bytes(*scalar, it.value(row), out),
            Values::Dictionary(keys, entries) => {
                append(out, entries.get(keys[row] as usize).expect("a key has no entry"));
            }
            Values::Nested(nested) => nested.write(row, limit, out),
        }
    }
}

impl<'a> Values<'a> {
    fn of_leaf(array: &'a ArrayRef, leaf: &mut Leaf) -> Self {
        let int32 = || &array.as_primitive::<Int32Type>().values()[..];
        match (array.data_type(), leaf.scalar) {
            (DataType::Boolean, _) => Values::Boolean(array.as_boolean()),
            (DataType::Int32, Scalar::Integer { is_signed: false, .. }) => {
                Values::Unsigned32(int32())
            }
            (DataType::Int32, scalar) => Values::Int32(scalar, int32()),
            (DataType::Int64, scalar) => {
                Values::Int64(scalar, array.as_primitive::<Int64Type>().values())
            }
            (DataType::Float16, _) => Values::Half(array.as_primitive::<Float16Type>()),
            (DataType::Float32, _) => Values::Float(array.as_primitive::<Float32Type>().values()),
            (DataType::Float64, _) => Values::Double(array.as_primitive::<Float64Type>().values()),
            (DataType::FixedSizeBinary(_), scalar) => {
                Values::Fixed(scalar, array.as_fixed_size_binary())
            }
            (DataType::Dictionary(..), _) => {
                let array = array.as_dictionary::<Int32Type>();
                Values::Dictionary(array.keys().values(), leaf.entries(array.values()))
            }
            (_, scalar) => Values::Bytes(scalar, as_bytes(array)),
        }
    }
}

impl Nested<'_> {
    #[inline(never)]
    fn write(&self, row: usize, limit: usize, out: &mut Vec<u8>) {
        let range = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
        match self {
            Nested::Struct(object) => object.write(row, limit, out),
            Nested::List { offsets, elements } => {
                let element = |at, out: &mut _| elements.write(at, limit, out);
                separated(*b"[]", range(offsets), limit, out, element);
            }
            Nested::Map { offsets, keys, values } => {
                separated(*b"{}", range(offsets), limit, out, |at, out| {
                    let start = out.len();
                    keys.write(at, limit, out);
                    if out[start] != b'"' {
                        write_json_string(&out.split_off(start), out);
                    }
                    out.push(b':');
                    values.write(at, limit, out);
                });
            }
        }
    }
}

#[inline(always)]
fn separated(
    [open, close]: [u8; 2],
    items: Range<usize>,
    limit: usize,
    out: &mut Vec<u8>,
    write: impl Fn(usize, &mut Vec<u8>),
) {
    out.push(open);
    for item in items.clone() {
        if out.len() > limit {
            break;
        } else if item > items.start {
            out.push(b',');
        }
        write(item, out);
    }
    out.push(close);
}
