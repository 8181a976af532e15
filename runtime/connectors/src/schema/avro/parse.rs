//! From a schema's text to its table of types.

use std::collections::HashMap;

use apache_avro::schema::{
    self as parsed, FixedSchema, InnerDecimalSchema, Schema as Parsed, UuidSchema,
};
use serde_json::{Value, json};

use super::{Enum, Field, Id, Meaning, Name, Node, Record, Schema, defaults, names};
use crate::schema::Document;
use crate::schema::json::label;
use crate::schema::temporal::Temporal;

/// Where a field's default is kept from the library. That refuses a schema with one that does not
/// fit, while registries take it.
const DEFAULT: &str = "wasmill.default";
const OPTIONAL: [&str; 4] = ["aliases", "default", "doc", "logicalType"];
const MAX_DECIMAL_SIZE: usize = 1024;

pub fn parse(documents: &[Document]) -> Result<Schema, String> {
    names::allow_all();
    // As the fields of one record, each document knows the names of those before it.
    let mut fields = Vec::new();
    for (index, document) in documents.iter().enumerate() {
        let mut own: Value = serde_json::from_str(&document.text)
            .map_err(|error| format!("it is not JSON: {error}"))?;
        prepare(&mut own);
        fields.push(json!({ "name": format!("_{index}"), "type": own }));
    }
    let all = Parsed::parse(json!({ "type": "record", "name": "_", "fields": fields }));
    let mut table = Table::default();
    let all = table.add(&all.map_err(|error| error.to_string())?)?;
    let Node::Record(Record { fields, .. }) = &table.nodes[all] else { unreachable!() };
    let root = fields.last().ok_or("it is empty")?.node;
    defaults::encode_all(&mut table.nodes, &table.defaults);
    Ok(Schema { nodes: table.nodes, root, is_raw: false })
}

/// Makes a schema that registries take into one that the library takes.
fn prepare(schema: &mut Value) {
    match schema {
        Value::Array(branches) => branches.iter_mut().for_each(prepare),
        Value::Object(object) => {
            // Generators write null for what they have not, and the library refuses that.
            object.retain(|key, value| !(value.is_null() && OPTIONAL.contains(&&**key)));
            let fields = object.get_mut("fields").and_then(Value::as_array_mut);
            for field in fields.into_iter().flatten().filter_map(Value::as_object_mut) {
                if let Some(default) = field.remove("default") {
                    field.insert(DEFAULT.into(), default);
                }
            }
            for key in ["fields", "type", "items", "values"] {
                if let Some(inner) = object.get_mut(key) {
                    prepare(inner);
                }
            }
        }
        _ => {}
    }
}

#[derive(Default)]
struct Table {
    nodes: Vec<Node>,
    named: HashMap<String, Id>,
    defaults: defaults::Defaults,
}

impl Table {
    fn add(&mut self, schema: &Parsed) -> Result<Id, String> {
        if let Parsed::Ref { name } = schema {
            let name = name.fullname(None);
            return self.named.get(&name).copied().ok_or(format!("`{name}` is not defined"));
        }
        // A record's place is taken first, since its fields may refer to it.
        let id = self.nodes.len();
        self.nodes.push(Node::Null);
        self.nodes[id] = self.convert(id, schema)?;
        Ok(id)
    }

    fn convert(&mut self, id: Id, schema: &Parsed) -> Result<Node, String> {
        Ok(match schema {
            Parsed::Null | Parsed::Ref { .. } => Node::Null,
            Parsed::Boolean => Node::Boolean,
            Parsed::Int => Node::Int,
            Parsed::Long => Node::Long,
            Parsed::Float => Node::Float,
            Parsed::Double => Node::Double,
            Parsed::String | Parsed::Uuid(UuidSchema::String) => Node::String,
            Parsed::Date => Node::Temporal(Temporal::Date),
            Parsed::TimeMillis => Node::Temporal(Temporal::TimeOfDay(3)),
            Parsed::TimeMicros => Node::Temporal(Temporal::TimeOfDay(6)),
            Parsed::TimestampMillis => Node::Temporal(Temporal::Instant(3)),
            Parsed::TimestampMicros => Node::Temporal(Temporal::Instant(6)),
            Parsed::TimestampNanos => Node::Temporal(Temporal::Instant(9)),
            Parsed::LocalTimestampMillis => Node::Temporal(Temporal::Local(3)),
            Parsed::LocalTimestampMicros => Node::Temporal(Temporal::Local(6)),
            Parsed::LocalTimestampNanos => Node::Temporal(Temporal::Local(9)),
            Parsed::Bytes | Parsed::Uuid(UuidSchema::Bytes) => Node::Bytes(Meaning::Plain),
            Parsed::BigDecimal => Node::Bytes(Meaning::BigDecimal),
            Parsed::Fixed(fixed) => self.fixed(id, fixed, Meaning::Plain),
            Parsed::Uuid(UuidSchema::Fixed(fixed)) => self.fixed(id, fixed, Meaning::Uuid),
            Parsed::Duration(fixed) => self.fixed(id, fixed, Meaning::Duration),
            Parsed::Decimal(decimal) => {
                let scale = i32::try_from(decimal.scale).map_err(|_| "a scale is too large")?;
                let meaning =
                    Meaning::Decimal { precision: decimal.precision.get(), scale: scale.into() };
                match &decimal.inner {
                    InnerDecimalSchema::Bytes => Node::Bytes(meaning),
                    InnerDecimalSchema::Fixed(fixed) if fixed.size > MAX_DECIMAL_SIZE => {
                        return Err(format!("a decimal is over {MAX_DECIMAL_SIZE} bytes"));
                    }
                    InnerDecimalSchema::Fixed(fixed) => self.fixed(id, fixed, meaning),
                }
            }
            Parsed::Enum(own) => Node::Enum(Enum {
                name: self.define(id, &own.name, own.aliases.as_deref()),
                symbols: own.symbols.clone(),
                default: own.default.clone(),
                unreadable: Vec::new(),
            }),
            Parsed::Array(array) => Node::Array(self.add(&array.items)?),
            Parsed::Map(map) => Node::Map(self.add(&map.types)?),
            Parsed::Union(union) => {
                let branches = union.variants().iter().map(|branch| self.add(branch));
                Node::Union(branches.collect::<Result<_, _>>()?)
            }
            Parsed::Record(record) => Node::Record(self.record(id, record)?),
        })
    }

    fn record(&mut self, id: Id, record: &parsed::RecordSchema) -> Result<Record, String> {
        let name = self.define(id, &record.name, record.aliases.as_deref());
        let mut fields = Vec::new();
        for field in &record.fields {
            if let Some(default) = field.custom_attributes.get(DEFAULT) {
                self.defaults.insert((id, fields.len()), default.clone());
            }
            fields.push(Field {
                name: field.name.clone(),
                aliases: field.aliases.clone(),
                label: Some(label(&field.name)),
                node: self.add(&field.schema)?,
                default: None,
            });
        }
        Ok(Record { name, fields, added: Vec::new() })
    }

    fn fixed(&mut self, id: Id, fixed: &FixedSchema, meaning: Meaning) -> Node {
        Node::Fixed(self.define(id, &fixed.name, fixed.aliases.as_deref()), fixed.size, meaning)
    }

    fn define(&mut self, id: Id, name: &parsed::Name, aliases: Option<&[parsed::Alias]>) -> Name {
        let (full, aliases) = (name.fullname(None), aliases.unwrap_or_default());
        for alias in aliases {
            self.named.entry(alias.fullname(None)).or_insert(id);
        }
        self.named.insert(full.clone(), id);
        let aliases = aliases.iter().map(|alias| alias.name().to_owned()).collect();
        Name { full, aliases, short: name.name().to_owned() }
    }
}
