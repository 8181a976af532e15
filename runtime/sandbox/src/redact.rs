//! Keeping records out of error messages.

use std::borrow::Cow;
use std::collections::HashSet;

/// Error texts often quote their input, whole, in part or escaped. So this hides every word of
/// `message` that is a word of `secret`, and anything in quotes that is part of it.
pub fn redact(message: &str, secret: &[u8]) -> String {
    const HIDDEN: &str = "[hidden]";
    let secret = String::from_utf8_lossy(secret);
    // The names of a JSON object's members are its schema, which the reader needs.
    let is_member = |text: &str| secret.contains(&format!("\"{text}\":"));
    let mut message = message.to_owned();
    for quote in ["\"", "`", "'"] {
        let pieces = message.split(quote).enumerate().map(|(index, piece)| {
            let quotes_it = index % 2 == 1 && !piece.is_empty() && secret.contains(piece);
            if quotes_it && !is_member(piece) { HIDDEN } else { piece }
        });
        message = pieces.collect::<Vec<_>>().join(quote);
    }
    let is_gap = |c: char| !c.is_alphanumeric();
    let words: HashSet<_> = secret.split(is_gap).filter(|word| !word.is_empty()).collect();
    let pieces = message.split_inclusive(is_gap).map(|piece| {
        let word = piece.trim_end_matches(is_gap);
        // After a backslash, a word may begin with the letter of an escape.
        let unescaped = word.strip_prefix(['n', 'r', 't']).unwrap_or(word);
        let is_piece = word.len() >= 8 && secret.contains(word);
        match (words.contains(word) || words.contains(unescaped) || is_piece) && !is_member(word) {
            true => Cow::Owned(piece.replacen(word, HIDDEN, 1)),
            false => Cow::Borrowed(piece),
        }
    });
    pieces.collect()
}
