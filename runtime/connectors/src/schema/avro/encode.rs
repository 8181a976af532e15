//! From JSON to Avro.

use wasmill_engine::value::{elements, members};

use super::{DURATION, Field, Id, Meaning, Node, Record, Schema};
use crate::schema::MAX_DEPTH;
use crate::schema::decimal::Unscaled;
use crate::schema::json::{self, Members, expect_opening, expected};
use crate::schema::misfit::{Fit, Misfit, deeper};
use crate::schema::wire::{insert_varint, write_zigzag};

/// Appends the value that `json`, which must be valid, stands for.
pub fn encode(schema: &Schema, json: &[u8], members: &mut Members, out: &mut Vec<u8>) -> Fit {
    if schema.is_raw {
        return json::base64(json).map(|bytes| out.extend(bytes));
    }
    // Each level of nesting reads its text again, and so does each branch that a union tries.
    let budget = (json.len() + 1024) * 4 * MAX_DEPTH;
    Encoder { nodes: &schema.nodes, members, out, budget }.value(schema.root, json, 0)
}

pub struct Encoder<'a> {
    pub nodes: &'a [Node],
    members: &'a mut Members,
    pub out: &'a mut Vec<u8>,
    /// How many more bytes it may read. Without it, unions within unions could take for ever.
    pub budget: usize,
}

impl Encoder<'_> {
    pub fn value(&mut self, id: Id, json: &[u8], depth: usize) -> Fit {
        let (nodes, json) = (self.nodes, json);
        self.budget = self.budget.saturating_sub(json.len());
        if self.budget == 0 {
            return Err(Misfit::new("its unions have too many branches to try"));
        }
        match &nodes[id] {
            Node::Null if json == b"null" => {}
            Node::Null | Node::Unreadable(_) => return Err(expected("null", json)),
            Node::Boolean => self.out.push(json::boolean(json)?.into()),
            Node::Int => write_zigzag(json::integer::<i32>(json, "int")?.into(), self.out),
            Node::Long => write_zigzag(json::integer(json, "long")?, self.out),
            Node::Float => self.out.extend(json::float::<f32>(json, "float")?.to_le_bytes()),
            Node::Double => self.out.extend(json::float::<f64>(json, "double")?.to_le_bytes()),
            Node::String => self.sized(&json::text(json)?),
            Node::Temporal(temporal) => write_zigzag(temporal.read(json)?, self.out),
            Node::Bytes(meaning) => {
                let start = self.out.len();
                self.bytes(json, *meaning, None)?;
                insert_varint(2 * (self.out.len() - start) as u64, start, self.out);
            }
            Node::Fixed(name, size, meaning) => {
                let start = self.out.len();
                self.bytes(json, *meaning, Some(*size))?;
                if self.out.len() - start != *size {
                    return Err(Misfit::new(format_args!("`{}` takes {size} bytes", name.full)));
                }
            }
            Node::Enum(own) => {
                let text = json::text(json)?;
                let index = own.symbols.iter().position(|symbol| *symbol.as_bytes() == *text);
                let unknown =
                    || Misfit::new(format_args!("`{}` has no such symbol", own.name.full));
                write_zigzag(index.ok_or_else(unknown)? as i64, self.out);
            }
            Node::Array(items) => {
                expect_opening(b'[', json)?;
                let depth = deeper(depth)?;
                self.block(elements(json).enumerate(), |this, (index, item)| {
                    this.value(*items, item, depth).map_err(|misfit| misfit.within(index))
                })?;
            }
            Node::Map(values) => {
                expect_opening(b'{', json)?;
                let depth = deeper(depth)?;
                self.block(members(json), |this, (key, item)| {
                    this.sized(&json::text(key)?);
                    this.value(*values, item, depth).map_err(|it| it.within(json::name(key)))
                })?;
            }
            Node::Union(branches) => self.union(branches, json, depth)?,
            Node::Record(record) => self.record(record, json, deeper(depth)?)?,
        }
        Ok(())
    }

    #[inline]
    fn sized(&mut self, bytes: &[u8]) {
        write_zigzag(bytes.len() as i64, self.out);
        self.out.extend_from_slice(bytes);
    }

    /// All items of an array or a map, after their count and before an empty block.
    fn block<T>(
        &mut self,
        items: impl Iterator<Item = T>,
        write: impl Fn(&mut Self, T) -> Fit,
    ) -> Fit {
        let (start, mut count) = (self.out.len(), 0);
        for item in items {
            write(self, item)?;
            count += 1;
        }
        if count > 0 {
            insert_varint(2 * count, start, self.out);
        }
        self.out.push(0);
        Ok(())
    }

    fn record(&mut self, record: &Record, json: &[u8], depth: usize) -> Fit {
        let has_name = |field: &Field, name: &[u8]| field.name.as_bytes() == name;
        let first = self.members.push(json, &record.name.full, &record.fields, has_name)?;
        for (slot, field) in (first..).zip(&record.fields) {
            let written = match (self.members.get(slot, json), &field.default) {
                (Some(member), _) => self.value(field.node, member, depth),
                (None, Some(default)) => {
                    self.out.extend_from_slice(default);
                    Ok(())
                }
                (None, None) => self
                    .value(field.node, b"null", depth)
                    .map_err(|_| Misfit::new("the field is missing, and has no default")),
            };
            written.map_err(|misfit| misfit.within(&field.name))?;
        }
        self.members.pop(first);
        Ok(())
    }

    /// Appends them without their length. `size` is that of a `fixed`.
    fn bytes(&mut self, json: &[u8], meaning: Meaning, size: Option<usize>) -> Fit {
        match meaning {
            Meaning::Plain => self.out.extend(json::base64(json)?),
            Meaning::Decimal { precision, scale } => {
                let number = Unscaled::read(json, Some(scale))?;
                if number.digits > precision {
                    let why =
                        format_args!("the number is too large for decimal({precision}, {scale})");
                    return Err(Misfit::new(why));
                }
                number.write_fixed(size.unwrap_or(number.bytes().len()), self.out)?;
            }
            Meaning::BigDecimal => {
                let number = Unscaled::read(json, None)?;
                self.sized(number.bytes());
                write_zigzag(number.scale, self.out);
            }
            Meaning::Uuid => {
                let uuid = read_uuid(&json::text(json)?);
                self.out.extend(uuid.ok_or_else(|| Misfit::new("expected a UUID"))?.to_be_bytes());
            }
            Meaning::Duration => {
                let has_name = |own: &&str, name: &[u8]| own.as_bytes() == name;
                let first = self.members.push(json, "duration", &DURATION, has_name)?;
                for slot in first..first + DURATION.len() {
                    let count = self.members.get(slot, json).unwrap_or(b"0");
                    self.out.extend(json::integer::<u32>(count, "duration")?.to_le_bytes());
                }
                self.members.pop(first);
            }
        }
        Ok(())
    }
}

fn read_uuid(text: &[u8]) -> Option<u128> {
    let groups = text.split(|byte| *byte == b'-');
    groups.clone().map(<[u8]>::len).eq([8, 4, 4, 4, 12]).then_some(())?;
    let mut digits = groups.flatten().map(|digit| char::from(*digit).to_digit(16));
    digits.try_fold(0, |uuid, digit| Some(uuid << 4 | u128::from(digit?)))
}
