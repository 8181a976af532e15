//! Why a record does not fit a schema.

use std::fmt;

use super::shape::MAX_LEAVES;
use crate::format::parquet::types::Scalar;

pub type Outcome<T = ()> = Result<T, Misfit>;

#[derive(Debug)]
pub enum Misfit {
    /// It would, if the schema were widened.
    TooNarrow,
    Record(String),
    /// The names that lead to a member, from the inside out, and the rest of a sentence about it.
    Member(Vec<String>, String),
}

impl Misfit {
    #[cold]
    pub fn value(json: &[u8], remark: String) -> Self {
        let text = String::from_utf8_lossy(&json[..json.len().min(240)]);
        Misfit::Member(Vec::new(), format!("has {text:.60}, {remark}"))
    }

    #[cold]
    pub fn kind(json: &[u8], others: &str) -> Self {
        Misfit::value(
            json,
            format!("and its column has {others}; VARCHAR or JSON in `types` takes both"),
        )
    }

    #[cold]
    pub fn unsettling(json: &[u8], earlier: Scalar) -> Self {
        let remedy = "give it a wider type in `types`";
        Misfit::value(json, format!("and its column is {earlier} in earlier files; {remedy}"))
    }

    pub fn unknown<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Self {
        let why = match wasmill_engine::nearest(name, known) {
            Some(nearest) => format!("is not in the sink's schema, which has `{nearest}`"),
            None => "is not in the sink's schema".into(),
        };
        Misfit::Member(vec![name.to_owned()], why)
    }

    pub fn too_wide() -> Self {
        Misfit::Record(format!(
            "the file would have more than {MAX_LEAVES} columns; \
             give an object whose names vary a MAP or JSON in `types`"
        ))
    }

    #[cold]
    pub fn inside(mut self, name: &str) -> Self {
        if let Misfit::Member(path, _) = &mut self {
            path.push(name.to_owned());
        }
        self
    }
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Misfit::TooNarrow => f.write_str("the schema is too narrow"),
            Misfit::Record(why) => f.write_str(why),
            Misfit::Member(path, why) => {
                let path: Vec<_> = path.iter().rev().map(|name| format!("{name:.60}")).collect();
                write!(f, "the member `{}` {why}", path.join("."))
            }
        }
    }
}
