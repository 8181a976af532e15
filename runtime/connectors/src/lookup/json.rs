//! Answers as a record can hold them.

/// Takes the spaces and line breaks out of valid JSON. Numbers and the order of members stay.
pub fn compact(json: &mut Vec<u8>) {
    let (mut in_string, mut is_escaped) = (false, false);
    json.retain(|&byte| {
        in_string ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        in_string || !byte.is_ascii_whitespace()
    });
}
