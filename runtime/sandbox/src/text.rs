//! Makes a guest's text safe to show.

use std::borrow::Cow;

/// The longest log line or error text that is taken from a guest.
pub(crate) const MAX_TEXT: usize = 8192;

/// `text` with its control characters spelled out, so that it cannot steer a terminal or pass for
/// another line of the log.
pub fn escape_controls(text: &str) -> Cow<'_, str> {
    let is_control =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_control) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if is_control(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped.into()
}

/// A guest's bytes as text of a bounded length.
pub(crate) fn clip(text: &[u8]) -> String {
    let clipped = String::from_utf8_lossy(&text[..text.len().min(MAX_TEXT)]);
    format!("{clipped}{}", if text.len() > MAX_TEXT { "…" } else { "" })
}
