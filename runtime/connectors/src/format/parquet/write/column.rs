//! One leaf column of the row group that is being gathered.

use std::sync::Arc;

use bytes::BytesMut;
use parquet::basic::{ConvertedType, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::{ByteArray, FixedLenByteArray};
use parquet::errors::Result;
use parquet::schema::types::{Type, TypePtr};

use super::cast::Stored;
use crate::format::parquet::types::{Scalar, Unit};

/// Values share blocks of this size. A file's statistics keep two of each column chunk's.
const BLOCK: usize = 2048;

/// Where a value is among the lists and the optional groups above it, in Parquet's terms.
#[derive(Clone, Copy, Default)]
pub struct Levels {
    pub definition: i16,
    pub repetition: i16,
}

/// It uses the one vector of values that is for its physical type.
#[derive(Default)]
pub struct Column {
    fixed_len: usize,
    is_narrow: bool,
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    booleans: Vec<bool>,
    int32s: Vec<i32>,
    int64s: Vec<i64>,
    floats: Vec<f32>,
    doubles: Vec<f64>,
    bytes: Vec<ByteArray>,
    fixed: Vec<FixedLenByteArray>,
    block: BytesMut,
}

impl Column {
    pub fn new(scalar: Scalar) -> Self {
        let (physical, fixed_len) = scalar.physical();
        Column { fixed_len, is_narrow: physical == Physical::INT32, ..Column::default() }
    }

    /// Returns about how much memory that took.
    #[inline]
    pub fn push(&mut self, value: Stored<'_>, levels: Levels) -> usize {
        self.definitions.push(levels.definition);
        self.repetitions.push(levels.repetition);
        let mut size = 2 * size_of::<i16>();
        let mut keep = |bytes: &[u8]| {
            if self.block.capacity() < bytes.len() {
                self.block = BytesMut::with_capacity(bytes.len().max(BLOCK));
            }
            size += bytes.len() + size_of::<ByteArray>();
            self.block.extend_from_slice(bytes);
            ByteArray::from(self.block.split().freeze())
        };
        match value {
            Stored::Null => return size,
            Stored::Boolean(value) => self.booleans.push(value),
            Stored::Integer(value) if self.is_narrow => self.int32s.push(value as i32),
            Stored::Integer(value) => self.int64s.push(value),
            Stored::Float(value) => self.floats.push(value),
            Stored::Double(value) => self.doubles.push(value),
            Stored::Bytes(value) => self.bytes.push(keep(&value)),
            Stored::Fixed(value) => self.fixed.push(keep(&value[32 - self.fixed_len..]).into()),
        }
        size + size_of::<i64>()
    }

    /// Writes what it has, and is then empty.
    pub fn drain(&mut self, writer: &mut ColumnWriter<'_>) -> Result<()> {
        let empty =
            Column { fixed_len: self.fixed_len, is_narrow: self.is_narrow, ..Column::default() };
        let own = std::mem::replace(self, empty);
        let (defs, reps) = (Some(&own.definitions[..]), Some(&own.repetitions[..]));
        let written = match writer {
            ColumnWriter::BoolColumnWriter(it) => it.write_batch(&own.booleans, defs, reps),
            ColumnWriter::Int32ColumnWriter(it) => it.write_batch(&own.int32s, defs, reps),
            ColumnWriter::Int64ColumnWriter(it) => it.write_batch(&own.int64s, defs, reps),
            ColumnWriter::FloatColumnWriter(it) => it.write_batch(&own.floats, defs, reps),
            ColumnWriter::DoubleColumnWriter(it) => it.write_batch(&own.doubles, defs, reps),
            ColumnWriter::ByteArrayColumnWriter(it) => it.write_batch(&own.bytes, defs, reps),
            ColumnWriter::FixedLenByteArrayColumnWriter(it) => {
                it.write_batch(&own.fixed, defs, reps)
            }
            ColumnWriter::Int96ColumnWriter(_) => unreachable!("no type is written as INT96"),
        };
        written.map(drop)
    }
}

impl Scalar {
    /// How it is written, and in how many bytes if that is a fixed number of them.
    pub(super) fn physical(self) -> (Physical, usize) {
        let fixed = |len| (Physical::FIXED_LEN_BYTE_ARRAY, len);
        match self {
            Scalar::Boolean => (Physical::BOOLEAN, 0),
            Scalar::Null
            | Scalar::Integer { bits: ..=32, .. }
            | Scalar::Decimal { precision: ..=9, .. }
            | Scalar::Date
            | Scalar::Time(Unit::Millis) => (Physical::INT32, 0),
            Scalar::Integer { .. }
            | Scalar::Decimal { precision: ..=18, .. }
            | Scalar::Time(_)
            | Scalar::Timestamp { .. }
            | Scalar::Int96 => (Physical::INT64, 0),
            Scalar::Half | Scalar::Float => (Physical::FLOAT, 0),
            Scalar::Double => (Physical::DOUBLE, 0),
            Scalar::Text | Scalar::Json | Scalar::Binary => (Physical::BYTE_ARRAY, 0),
            Scalar::Decimal { precision: ..=38, .. } | Scalar::Uuid => fixed(16),
            Scalar::Decimal { .. } => fixed(32),
            Scalar::Interval => fixed(12),
        }
    }

    /// Its node in a file's schema.
    pub(super) fn node(self, name: &str, repetition: Repetition) -> Result<TypePtr> {
        let (physical, len) = self.physical();
        let mut node = Type::primitive_type_builder(name, physical).with_repetition(repetition);
        if len > 0 {
            node = node.with_length(len as i32);
        }
        let logical = match self {
            Scalar::Null => Some(LogicalType::Unknown),
            Scalar::Integer { bits: 32 | 64, is_signed: true } => None,
            Scalar::Integer { bits, is_signed } => {
                Some(LogicalType::integer(bits as i8, is_signed))
            }
            Scalar::Decimal { precision, scale } => {
                node = node.with_precision(precision.into()).with_scale(scale.into());
                Some(LogicalType::decimal(scale.into(), precision.into()))
            }
            Scalar::Text => Some(LogicalType::String),
            Scalar::Json => Some(LogicalType::Json),
            Scalar::Uuid => Some(LogicalType::Uuid),
            Scalar::Date => Some(LogicalType::Date),
            Scalar::Time(unit) => Some(LogicalType::time(false, unit.into())),
            Scalar::Timestamp { unit, is_utc } => Some(LogicalType::timestamp(is_utc, unit.into())),
            Scalar::Interval => {
                node = node.with_converted_type(ConvertedType::INTERVAL);
                None
            }
            _ => None,
        };
        node.with_logical_type(logical).build().map(Arc::new)
    }
}

impl From<Unit> for TimeUnit {
    fn from(unit: Unit) -> Self {
        match unit {
            Unit::Millis => TimeUnit::MILLIS,
            Unit::Micros => TimeUnit::MICROS,
            Unit::Nanos => TimeUnit::NANOS,
        }
    }
}
