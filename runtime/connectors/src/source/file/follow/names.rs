//! What rotation does to names: `app.log` becomes `app.log.1`, `app-0304.log` or `app.log.2.gz`.

use crate::Format;

/// Where the last part of a path begins.
fn file_start(name: &str) -> usize {
    name.rfind('/').map_or(0, |slash| slash + 1)
}

/// The name without its last ending.
pub fn stem(name: &str) -> &str {
    name.rfind('.').filter(|dot| *dot > file_start(name)).map_or(name, |dot| &name[..dot])
}

/// The stems of the names that `name` may have been made from.
pub fn stems(name: &str) -> impl Iterator<Item = &str> {
    let gaps = name.char_indices().filter(|(_, c)| !c.is_alphanumeric());
    gaps.filter(move |(at, _)| *at > file_start(name)).map(move |(at, _)| &name[..at])
}

/// Whether a rotation could give the name `new` to a file called `old`, or to its copy.
pub fn is_rotation(new: &str, old: &str) -> bool {
    new.len() > old.len() && stems(new).any(|start| start == stem(old))
}

/// The format that a name or a glob suggests, less a number or a date at its end.
pub fn format_of(name: &str) -> Format {
    let name = name.strip_suffix(".gz").unwrap_or(name);
    Format::of_path(name.trim_end_matches(|c: char| !c.is_alphabetic()))
}
