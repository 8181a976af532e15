//! The password file, usually `~/.pgpass`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Once;

use crate::Secret;

/// The password of the first line that matches a host, port, database and user.
pub fn find(path: &Path, wanted: [&str; 4]) -> Option<Secret> {
    let metadata = path.metadata().ok().filter(|it| it.is_file())?;
    if metadata.permissions().mode() & 0o077 != 0 {
        static WARNED: Once = Once::new();
        let path = path.display();
        WARNED.call_once(|| {
            tracing::warn!("the password file {path} is ignored, since others have access to it; run `chmod 600` on it");
        });
        return None;
    }
    let bytes = std::fs::read(path).ok()?;
    String::from_utf8_lossy(&bytes).lines().find_map(|line| password_in(line, wanted))
}

fn password_in(line: &str, wanted: [&str; 4]) -> Option<Secret> {
    let mut rest = line;
    for wanted in wanted {
        let (field, after) = split_field(rest);
        if field != wanted && !rest.starts_with("*:") {
            return None;
        }
        rest = after?;
    }
    Some(Secret::new(split_field(rest).0))
}

/// The first field without its escapes, and what follows its colon.
fn split_field(text: &str) -> (String, Option<&str>) {
    let mut field = String::new();
    let mut chars = text.chars();
    while let Some(next) = chars.next() {
        match next {
            ':' => return (field, Some(chars.as_str())),
            '\\' => field.push(chars.next().unwrap_or('\\')),
            _ => field.push(next),
        }
    }
    (field, None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_match_by_field_or_star() {
        let find = |line| password_in(line, ["::1", "5432", "shop", "app"]);
        assert_eq!(find(r"\:\:1:*:shop:app:a\:b\\:rest"), Some(Secret::new(r"a:b\")));
        for other in [r"\*:*:*:*:x", "#*:*:*:*:x", "*:5433:*:*:x", "*:*:*:app", ""] {
            assert_eq!(find(other), None, "{other}");
        }
    }
}
