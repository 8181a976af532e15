//! Names, and how they are written in SQL.

use std::fmt;
use std::str::FromStr;

/// The server cuts a longer name short, so that two names could become one.
pub const MAX_NAME_LEN: usize = 63;

/// `name` as an identifier that means exactly that.
pub fn quote_identifier(name: &str) -> String {
    postgres_protocol::escape::escape_identifier(name)
}

/// `text` as a constant, for the few commands that take no parameters.
pub fn quote_literal(text: &str) -> String {
    postgres_protocol::escape::escape_literal(text)
}

/// `table` or `schema.table`. As in SQL, a part is read in lower case unless it is in double
/// quotes. It displays as SQL, with both parts quoted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableName {
    /// Without one, the server goes by its `search_path`.
    pub schema: Option<String>,
    /// The table's own name.
    pub name: String,
}

impl FromStr for TableName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = || {
            format!(
                "`{}` is not `table` or `schema.table`; put a name with a dot in double quotes",
                text.escape_debug()
            )
        };
        let (first, rest) = split_part(text).ok_or_else(invalid)?;
        let table = match rest.strip_prefix('.').and_then(split_part) {
            Some((name, "")) => TableName { schema: Some(first), name },
            None if rest.is_empty() => TableName { schema: None, name: first },
            _ => return Err(invalid()),
        };
        if table.schema.iter().chain([&table.name]).any(|part| part.len() > MAX_NAME_LEN) {
            return Err(format!("a name in PostgreSQL has at most {MAX_NAME_LEN} bytes"));
        }
        Ok(table)
    }
}

/// The first part of a dotted name, and what follows it.
fn split_part(text: &str) -> Option<(String, &str)> {
    let (part, rest) = match text.strip_prefix('"') {
        Some(quoted) => {
            let mut end = quoted.find('"')?;
            while quoted[end + 1..].starts_with('"') {
                end += 2 + quoted[end + 2..].find('"')?;
            }
            (quoted[..end].replace("\"\"", "\""), &quoted[end + 1..])
        }
        None => {
            let (part, rest) = text.split_at(text.find('.').unwrap_or(text.len()));
            (part.to_ascii_lowercase(), rest)
        }
    };
    (!part.is_empty() && !part.contains('\0')).then_some((part, rest))
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(schema) = &self.schema {
            write!(f, "{}.", quote_identifier(schema))?;
        }
        f.write_str(&quote_identifier(&self.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_folded_unless_quoted() {
        let sql = |text: &str| text.parse::<TableName>().map(|name| name.to_string());
        assert_eq!(sql("Shop.Orders").unwrap(), r#""shop"."orders""#);
        assert_eq!(sql(r#""A.b"."c""d""#).unwrap(), r#""A.b"."c""d""#);
        assert_eq!(sql(r#"x"; drop table y"#).unwrap(), r#""x""; drop table y""#);
        for invalid in ["", "a.", ".a", "a.b.c", "\"a", "\"a\"b", "\"\"", "a\0", &"n".repeat(64)] {
            assert!(sql(invalid).is_err(), "{invalid}");
        }
    }

    #[test]
    fn a_name_reads_back_from_its_sql() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let text: String =
                (0..rng.usize(..9)).flat_map(|_| rng.choice(['"', '.', 'A', 'é'])).collect();
            if let Ok(name) = text.parse::<TableName>() {
                assert_eq!(name.to_string().parse(), Ok(name));
            }
        }
    }
}
