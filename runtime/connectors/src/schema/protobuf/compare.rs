//! Whether one message reads another's values. The bytes cannot tell, since many types look alike.

use std::collections::HashSet;

use super::{Id, Kind, Schema};

/// Finds a field that `reader` would take for another value than `writer` meant.
pub fn check_readable(
    writer: &Schema,
    written: Id,
    reader: &Schema,
    read: Id,
) -> Result<(), String> {
    let (mut pending, mut seen) = (vec![(written, read)], HashSet::new());
    while let Some((written, read)) = pending.pop() {
        if !seen.insert((written, read)) {
            continue;
        }
        let (written, read) = (&writer.messages[written], &reader.messages[read]);
        for field in &read.fields {
            let Some(same) = written.fields.iter().find(|it| it.number == field.number) else {
                continue;
            };
            match (same.kind, field.kind) {
                (Kind::Message(one), Kind::Message(other))
                | (Kind::Group(one), Kind::Group(other)) => {
                    pending.push((one, other));
                }
                (one, other) if widest(one) == widest(other) => {}
                _ => {
                    let (field, message) = (&field.name, &read.name);
                    return Err(format!("`{field}` of `{message}` was written as another type"));
                }
            }
        }
    }
    Ok(())
}

/// Types with the same widest one may replace each other, by Protobuf's rules.
fn widest(kind: Kind) -> Kind {
    match kind {
        Kind::Int32 | Kind::Uint32 | Kind::Uint64 | Kind::Bool | Kind::Enum(_) => Kind::Int64,
        Kind::Sint32 => Kind::Sint64,
        Kind::Sfixed32 => Kind::Fixed32,
        Kind::Sfixed64 => Kind::Fixed64,
        Kind::String => Kind::Bytes,
        other => other,
    }
}
