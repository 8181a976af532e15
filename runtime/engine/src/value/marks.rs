//! What a CSV source says of the decimal marks in a row.

use std::collections::HashMap;

use super::members;

/// The host's own attribute on a row with a cell that can be read in two ways, such as `1,234`.
///
/// Its body is a JSON object from the member's name to its column's decimal mark, `","` or `"."`,
/// or to `"?"` if that is in doubt. Without an entry, `1.234` is a fraction and `1,234` fails. In a
/// join's result, each input's marks are under that input's name.
///
/// The number 129 is taken: old replay files have it.
pub const DECIMAL_MARKS: u8 = 130;

/// In place of a decimal mark, says that `decimal` has taken the thousands marks out of a cell that
/// may be an id, such as `1.100`.
pub const UNGROUPED: u8 = b'#';

/// The [`DECIMAL_MARKS`] for a function's `output`, if it has a cell of its `input` unchanged: as a
/// member, or as its whole value, whose name is then the empty one.
pub fn inherit_marks(marks: &[u8], input: &[u8], output: &[u8]) -> Option<Vec<u8>> {
    let mut by_cell = HashMap::new();
    collect(marks, input, &mut by_cell);
    let mut inherited = Vec::new();
    let strings = members(output).filter(|(_, value)| value.starts_with(b"\""));
    for (name, value) in strings.chain([(&b"\"\""[..], output)]) {
        if let Some(mark) = by_cell.get(without_quotes(value)) {
            let before: &[u8] = if inherited.is_empty() { b"{" } else { b"," };
            inherited.extend([before, name, b":", mark].concat());
        }
    }
    (!inherited.is_empty()).then(|| [&inherited[..], b"}"].concat())
}

fn collect<'a>(marks: &'a [u8], row: &'a [u8], by_cell: &mut HashMap<&'a [u8], &'a [u8]>) {
    let by_name: HashMap<_, _> = members(marks).collect();
    for (name, cell) in members(row) {
        match by_name.get(name) {
            Some(marks @ [b'{', ..]) => collect(marks, cell, by_cell),
            Some(&mark) => {
                let known = by_cell.entry(without_quotes(cell)).or_insert(mark);
                if *known != mark {
                    *known = b"\"?\"";
                }
            }
            None => {}
        }
    }
}

fn without_quotes(json: &[u8]) -> &[u8] {
    match json {
        [b'"', text @ .., b'"'] => text,
        other => other,
    }
}
