//! The types of Parquet's columns.

use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::schema::types::ColumnDescriptor;

/// The most digits in a decimal.
pub const MAX_PRECISION: u8 = 76;
/// The most lists, maps and structs around a value that is written.
pub const MAX_DEPTH: usize = 32;

/// The type of a column that is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Scalar(Scalar),
    List(Box<Type>),
    Map(Scalar, Box<Type>),
    Struct(Vec<(String, Type)>),
}

impl Type {
    pub fn depth(&self) -> usize {
        match self {
            Type::Scalar(_) => 0,
            Type::List(inner) | Type::Map(_, inner) => 1 + inner.depth(),
            Type::Struct(members) => 1 + members.iter().map(|it| it.1.depth()).max().unwrap_or(0),
        }
    }
}

/// What a time counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Millis,
    Micros,
    Nanos,
}

impl Unit {
    /// Its places after a second's point.
    pub fn digits(self) -> u32 {
        match self {
            Unit::Millis => 3,
            Unit::Micros => 6,
            Unit::Nanos => 9,
        }
    }

    pub fn per_second(self) -> i64 {
        10_i64.pow(self.digits())
    }
}

impl From<&TimeUnit> for Unit {
    fn from(unit: &TimeUnit) -> Self {
        match unit {
            TimeUnit::MILLIS => Unit::Millis,
            TimeUnit::MICROS => Unit::Micros,
            TimeUnit::NANOS => Unit::Nanos,
        }
    }
}

/// What the values of a leaf column mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    /// It has only nulls.
    Null,
    Boolean,
    Integer {
        bits: u8,
        is_signed: bool,
    },
    /// A float of 16 bits.
    Half,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Text,
    Json,
    Binary,
    Uuid,
    Date,
    Time(Unit),
    Timestamp {
        unit: Unit,
        is_utc: bool,
    },
    /// The timestamp of Hive and Spark.
    Int96,
    Interval,
}

impl Scalar {
    /// That of a file's column. Old files have only a converted type.
    pub fn of(column: &ColumnDescriptor) -> Scalar {
        use ConvertedType as Converted;
        let integer = |bits, is_signed| Scalar::Integer { bits, is_signed };
        let narrow = |digits: i32| digits.clamp(0, u8::MAX.into()) as u8;
        match (column.logical_type_ref(), column.converted_type()) {
            (Some(LogicalType::Timestamp(it)), _) => {
                Scalar::Timestamp { unit: (&it.unit).into(), is_utc: it.is_adjusted_to_u_t_c }
            }
            (Some(LogicalType::Time(it)), _) => Scalar::Time((&it.unit).into()),
            (Some(LogicalType::Unknown), _) => Scalar::Null,
            (Some(LogicalType::Uuid), _) => Scalar::Uuid,
            (Some(LogicalType::Float16), _) => Scalar::Half,
            (_, Converted::UTF8 | Converted::ENUM) => Scalar::Text,
            (_, Converted::JSON) => Scalar::Json,
            (_, Converted::DECIMAL) => Scalar::Decimal {
                precision: narrow(column.type_precision()),
                scale: narrow(column.type_scale()),
            },
            (_, Converted::DATE) => Scalar::Date,
            (_, Converted::TIME_MILLIS) => Scalar::Time(Unit::Millis),
            (_, Converted::TIME_MICROS) => Scalar::Time(Unit::Micros),
            (_, Converted::TIMESTAMP_MILLIS) => {
                Scalar::Timestamp { unit: Unit::Millis, is_utc: true }
            }
            (_, Converted::TIMESTAMP_MICROS) => {
                Scalar::Timestamp { unit: Unit::Micros, is_utc: true }
            }
            (_, Converted::INTERVAL) => Scalar::Interval,
            (_, Converted::INT_8) => integer(8, true),
            (_, Converted::INT_16) => integer(16, true),
            (_, Converted::UINT_8) => integer(8, false),
            (_, Converted::UINT_16) => integer(16, false),
            (_, Converted::UINT_32) => integer(32, false),
            (_, Converted::UINT_64) => integer(64, false),
            _ => match column.physical_type() {
                Physical::BOOLEAN => Scalar::Boolean,
                Physical::INT32 => integer(32, true),
                Physical::INT64 => integer(64, true),
                Physical::INT96 => Scalar::Int96,
                Physical::FLOAT => Scalar::Float,
                Physical::DOUBLE => Scalar::Double,
                Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY => Scalar::Binary,
            },
        }
    }
}
