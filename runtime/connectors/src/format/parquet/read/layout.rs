//! The columns that are read of a file, as the library is to decode them.
//!
//! It gets them without their annotations, and so gives what is stored. Its own conversions would
//! drop an interval's months, and overflow on an INT96 outside the years 1677 to 2262.

use std::io;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{LogicalType, Type as Physical};
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type, TypePtr};

use super::from_library;
use crate::format::parquet::types::{self, MAX_PRECISION, Scalar};

/// The most bytes in a value of fixed length, for which room is made even where it is null.
const MAX_FIXED_LEN: i32 = 64 << 10;

pub struct Layout {
    pub schema: SchemaDescriptor,
    pub fields: Fields,
    /// For each of its leaves, the index among the file's and the type.
    pub leaves: Vec<(usize, Scalar)>,
}

impl Layout {
    /// Has those of the `file`'s outermost columns that are `wanted`.
    pub fn new(file: &SchemaDescriptor, wanted: impl Fn(&str) -> bool) -> io::Result<Self> {
        let is_wanted = |leaf: &usize| wanted(file.get_column_root(*leaf).name());
        let indexes: Vec<_> = (0..file.num_columns()).filter(is_wanted).collect();
        let mut columns = indexes.iter().map(|leaf| file.column(*leaf));
        let roots = file.root_schema().get_fields().iter().filter(|root| wanted(root.name()));
        let roots = roots.map(|root| bare(root, &mut columns)).collect::<io::Result<_>>()?;
        let root = Type::group_type_builder("schema").with_fields(roots).build();
        let schema = SchemaDescriptor::new(Arc::new(root.map_err(from_library)?));
        Ok(Layout {
            fields: parquet_to_arrow_schema(&schema, None).map_err(from_library)?.fields,
            leaves: indexes.iter().map(|leaf| (*leaf, Scalar::of(&file.column(*leaf)))).collect(),
            schema,
        })
    }

    /// The names and types of its columns.
    pub fn types(&self) -> Vec<(String, types::Type)> {
        types_of(&self.fields, &mut self.leaves.iter().map(|(_, scalar)| *scalar))
    }

    /// Its fields, with a dictionary for each leaf of text or bytes for which `leaves` has `true`.
    pub fn with_dictionaries(&self, mut leaves: impl Iterator<Item = bool>) -> Fields {
        self.fields.iter().map(|field| with_dictionaries(field, &mut leaves)).collect()
    }
}

fn bare(node: &Type, columns: &mut dyn Iterator<Item = ColumnDescPtr>) -> io::Result<TypePtr> {
    let (info, name) = (node.get_basic_info(), node.name());
    let refuse = |why| Err(io::Error::other(format!("its column `{}` {why}", name.escape_debug())));
    let built = if let Some(LogicalType::Variant(_)) = info.logical_type_ref() {
        return refuse("is a VARIANT, which cannot be read; write it as JSON");
    } else if node.is_group() {
        let fields = node.get_fields().iter().map(|field| bare(field, columns));
        Type::group_type_builder(name)
            .with_repetition(info.repetition())
            .with_converted_type(info.converted_type())
            .with_logical_type(info.logical_type_ref().cloned())
            .with_fields(fields.collect::<io::Result<_>>()?)
            .build()
    } else {
        let column = columns.next().expect("there is a column for each leaf");
        let (physical, len) = match column.physical_type() {
            Physical::INT96 => (Physical::FIXED_LEN_BYTE_ARRAY, 12),
            Physical::FIXED_LEN_BYTE_ARRAY if column.type_length() > MAX_FIXED_LEN => {
                return refuse("has a fixed length of more than 64 KiB");
            }
            physical => (physical, column.type_length()),
        };
        let logical = match Scalar::of(&column) {
            Scalar::Text | Scalar::Json => Some(LogicalType::String),
            Scalar::Half => Some(LogicalType::Float16),
            Scalar::Decimal { precision, .. } if precision > MAX_PRECISION => {
                return refuse("is a decimal with too many digits");
            }
            _ => None,
        };
        Type::primitive_type_builder(name, physical)
            .with_repetition(info.repetition())
            .with_length(len)
            .with_logical_type(logical)
            .build()
    };
    built.map(Arc::new).map_err(from_library)
}

fn types_of(
    fields: &Fields,
    leaves: &mut dyn Iterator<Item = Scalar>,
) -> Vec<(String, types::Type)> {
    fields.iter().map(|field| (field.name().clone(), type_of(field, leaves))).collect()
}

fn type_of(field: &Field, leaves: &mut dyn Iterator<Item = Scalar>) -> types::Type {
    use types::Type::{List, Map, Struct};
    match field.data_type() {
        DataType::Struct(fields) => Struct(types_of(fields, leaves)),
        DataType::List(element) => List(Box::new(type_of(element, leaves))),
        DataType::Map(entry, _) => {
            let Struct(entry) = type_of(entry, leaves) else {
                unreachable!("an entry is a struct")
            };
            // A nested key is read as its JSON text.
            let key = if let types::Type::Scalar(key) = entry[0].1 { key } else { Scalar::Text };
            Map(key, Box::new(entry[1].1.clone()))
        }
        _ => types::Type::Scalar(leaves.next().expect("there is a type for each leaf")),
    }
}

fn with_dictionaries(field: &FieldRef, leaves: &mut dyn Iterator<Item = bool>) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|it| with_dictionaries(it, leaves)).collect())
        }
        DataType::List(element) => DataType::List(with_dictionaries(element, leaves)),
        DataType::Map(entry, is_sorted) => {
            DataType::Map(with_dictionaries(entry, leaves), *is_sorted)
        }
        leaf => match (leaves.next(), leaf) {
            (Some(true), DataType::Utf8 | DataType::Binary) => {
                DataType::Dictionary(DataType::Int32.into(), leaf.clone().into())
            }
            _ => leaf.clone(),
        },
    };
    Arc::new(Field::clone(field).with_data_type(data_type))
}
