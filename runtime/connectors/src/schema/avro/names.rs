//! Takes any name in a schema. Java's library and Python's let more through than the specification
//! does, so topics have namespaces such as `db-1.shop` and fields such as `größe`.

use std::sync::Once;

use apache_avro::AvroResult;
use apache_avro::validator::{
    self, EnumSymbolNameValidator, RecordFieldNameValidator, SchemaNameValidator,
    SchemaNamespaceValidator,
};

struct AnyName;

/// The library has one set of validators for the process. A program that has used it first keeps its own.
pub fn allow_all() {
    static SET: Once = Once::new();
    SET.call_once(|| {
        let _ = validator::set_schema_name_validator(Box::new(AnyName));
        let _ = validator::set_schema_namespace_validator(Box::new(AnyName));
        let _ = validator::set_enum_symbol_name_validator(Box::new(AnyName));
        let _ = validator::set_record_field_name_validator(Box::new(AnyName));
    });
}

impl SchemaNameValidator for AnyName {
    /// Returns where the name begins, after its namespace.
    fn validate(&self, full: &str) -> AvroResult<usize> {
        Ok(full.rfind('.').map_or(0, |dot| dot + 1))
    }
}

impl SchemaNamespaceValidator for AnyName {
    fn validate(&self, _: &str) -> AvroResult<()> {
        Ok(())
    }
}

impl EnumSymbolNameValidator for AnyName {
    fn validate(&self, _: &str) -> AvroResult<()> {
        Ok(())
    }
}

impl RecordFieldNameValidator for AnyName {
    fn validate(&self, _: &str) -> AvroResult<()> {
        Ok(())
    }
}
