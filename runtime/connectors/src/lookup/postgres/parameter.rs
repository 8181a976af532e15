//! An argument as a parameter in text format, which the server reads as whatever type it needs.

use std::error::Error;

use bytes::{BufMut, BytesMut};
use serde_json::value::RawValue;
use tokio_postgres::types::{Format, IsNull, Kind, ToSql, Type, to_sql_checked};

#[derive(Debug)]
pub struct Parameter(pub Option<String>);

impl ToSql for Parameter {
    fn to_sql(
        &self,
        to: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        let Some(text) = &self.0 else { return Ok(IsNull::Yes) };
        if matches!(to.kind(), Kind::Array(_))
            && let Ok(elements) = serde_json::from_str::<Vec<&RawValue>>(text)
        {
            write_array(&elements, out);
        } else {
            out.put_slice(text.as_bytes());
        }
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

fn write_array(elements: &[&RawValue], out: &mut BytesMut) {
    let literal = |element: &&RawValue| match element.get() {
        "null" => "NULL".to_owned(),
        json => {
            let text = serde_json::from_str(json).unwrap_or_else(|_| json.to_owned());
            format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
        }
    };
    let literals: Vec<_> = elements.iter().map(literal).collect();
    out.put_slice(format!("{{{}}}", literals.join(",")).as_bytes());
}
