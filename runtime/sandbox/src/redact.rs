//! Keeping records out of error messages.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::Value;

/// Error texts often quote their input: whole, in part, escaped or in another letter case. So this
/// hides every word of `message` that is a word of `secret`, and anything in quotes that is part of it.
pub fn redact(message: &str, secret: &[u8]) -> String {
    const HIDDEN: &str = "[hidden]";
    let mut secret = String::from_utf8_lossy(secret).into_owned();
    // A function quotes JSON's strings as it has decoded them.
    if secret.contains('\\')
        && let Ok(json) = serde_json::from_str(&secret)
    {
        append_strings(&json, &mut secret);
    }
    let lowercase = secret.to_lowercase();
    // The names of a JSON object's members are its schema, which the reader needs.
    let is_member = |text: &str| secret.contains(&format!("\"{text}\":"));
    let mut message = message.to_owned();
    for quote in ["\"", "`", "'"] {
        let pieces = message.split(quote).enumerate().map(|(index, piece)| {
            let quotes_it =
                index % 2 == 1 && !piece.is_empty() && lowercase.contains(&piece.to_lowercase());
            if quotes_it && !is_member(piece) { HIDDEN } else { piece }
        });
        message = pieces.collect::<Vec<_>>().join(quote);
    }
    let is_gap = |c: char| !c.is_alphanumeric();
    let words: HashSet<_> = lowercase.split(is_gap).filter(|word| !word.is_empty()).collect();
    let pieces = message.split_inclusive(is_gap).map(|piece| {
        let word = piece.trim_end_matches(is_gap);
        let folded = word.to_lowercase();
        // After a backslash, a word may begin with the letter of an escape.
        let unescaped = folded.strip_prefix(['n', 'r', 't']).unwrap_or(&folded);
        let is_piece = word.len() >= 8 && lowercase.contains(&folded);
        let is_secret = words.contains(&*folded) || words.contains(unescaped) || is_piece;
        match is_secret && !is_member(word) {
            true => Cow::Owned(piece.replacen(word, HIDDEN, 1)),
            false => Cow::Borrowed(piece),
        }
    });
    pieces.collect()
}

fn append_strings(json: &Value, to: &mut String) {
    match json {
        Value::String(text) => to.extend(["\n", text]),
        Value::Array(items) => items.iter().for_each(|item| append_strings(item, to)),
        Value::Object(members) => members.values().for_each(|value| append_strings(value, to)),
        _ => {}
    }
}
