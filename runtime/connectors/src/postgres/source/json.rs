//! Makes JSON of values in the server's text form, as its `to_json` does in UTC.

use serde::de::IgnoredAny;
use wasmill_abi::append;
use wasmill_engine::value::write_json_string;
use wasmill_sandbox::as_utf8;

#[derive(Clone, Debug)]
pub enum Type {
    Bool,
    Number,
    Json,
    Timestamp,
    Text,
    /// With what parts its elements.
    Array(Box<Type>, u8),
}

impl Type {
    /// For the built-in types that are no text, and the usual ones that are.
    pub fn builtin(oid: u32) -> Option<Type> {
        use tokio_postgres::types::Type as Pg;
        Some(match Pg::from_oid(oid)? {
            Pg::BOOL => Type::Bool,
            Pg::INT2 | Pg::INT4 | Pg::INT8 | Pg::FLOAT4 | Pg::FLOAT8 | Pg::NUMERIC => Type::Number,
            Pg::JSON | Pg::JSONB => Type::Json,
            Pg::TIMESTAMP | Pg::TIMESTAMPTZ => Type::Timestamp,
            Pg::TEXT | Pg::VARCHAR | Pg::UUID | Pg::DATE => Type::Text,
            _ => return None,
        })
    }

    /// Appends JSON on one line. What JSON has no value for, such as `NaN`, becomes a string.
    #[inline]
    pub fn write(&self, text: &[u8], out: &mut Vec<u8>) {
        let start = out.len();
        match self {
            Type::Bool if text == b"t" => append(out, b"true"),
            Type::Bool if text == b"f" => append(out, b"false"),
            Type::Number if is_number(text) => append(out, text),
            Type::Json if is_json(text) => {
                // In JSON, a line break can only be between tokens.
                let on_one_line = |byte: &u8| if b"\n\r".contains(byte) { b' ' } else { *byte };
                out.extend(text.trim_ascii().iter().map(on_one_line));
            }
            Type::Timestamp => write_timestamp(text, out),
            Type::Array(element, delimiter) => {
                if write_array(text, element, *delimiter, out).is_none() {
                    out.truncate(start);
                    write_string(text, out);
                }
            }
            _ => write_string(text, out),
        }
    }
}

#[inline]
pub fn write_string(text: &[u8], out: &mut Vec<u8>) {
    match as_utf8(text) {
        Some(_) => write_json_string(text, out),
        None => write_json_string(String::from_utf8_lossy(text).as_bytes(), out),
    }
}

fn is_json(text: &[u8]) -> bool {
    as_utf8(text).is_some_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok())
}

#[inline]
fn is_number(text: &[u8]) -> bool {
    match text {
        [b'1'..=b'9', rest @ ..] if rest.iter().all(u8::is_ascii_digit) => true,
        [b'0'..=b'9' | b'-', .., b'0'..=b'9'] | b"0" => is_json(text),
        _ => false,
    }
}

/// Makes `2026-03-04 10:00:00+00` into `2026-03-04T10:00:00+00:00`.
fn write_timestamp(text: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    write_string(text, out);
    if let Some(space) = out[start..].iter().position(|byte| *byte == b' ') {
        out[start + space] = b'T';
    }
    if let Some(offset) = out[start..].windows(3).rposition(|it| it == b"+00") {
        let end = start + offset + 3;
        out.splice(end..end, *b":00");
    }
}

/// Takes an array such as `{{1,NULL},{"a b",4}}`, perhaps after bounds such as `[0:1]=`.
fn write_array(text: &[u8], element: &Type, delimiter: u8, out: &mut Vec<u8>) -> Option<()> {
    let mut rest = &text[memchr::memchr(b'{', text)?..];
    let (mut depth, mut unescaped) = (0usize, Vec::new());
    loop {
        while let Some(inside) = rest.strip_prefix(b"{") {
            out.push(b'[');
            depth += 1;
            rest = inside;
        }
        if let Some(quoted) = rest.strip_prefix(b"\"") {
            rest = unescape(quoted, &mut unescaped)?;
            element.write(&unescaped, out);
        } else {
            let len = rest.iter().position(|byte| [b'}', delimiter].contains(byte))?;
            match rest.split_off(..len)? {
                b"" if out.ends_with(b"[") && rest.starts_with(b"}") => {}
                b"NULL" => append(out, b"null"),
                plain => element.write(plain, out),
            }
        }
        while let Some(outside) = rest.strip_prefix(b"}") {
            out.push(b']');
            depth -= 1;
            rest = outside;
            if depth == 0 {
                return rest.is_empty().then_some(());
            }
        }
        rest = rest.strip_prefix(&[delimiter])?;
        out.push(b',');
    }
}

/// Puts the text up to the closing quote in `unescaped`, and returns what follows that.
fn unescape<'a>(mut rest: &'a [u8], unescaped: &mut Vec<u8>) -> Option<&'a [u8]> {
    unescaped.clear();
    loop {
        match *rest.split_off_first()? {
            b'"' => return Some(rest),
            b'\\' => unescaped.push(*rest.split_off_first()?),
            byte => unescaped.push(byte),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn json(of: &Type, text: &[u8]) -> String {
        let mut out = Vec::new();
        of.write(text, &mut out);
        String::from_utf8(out).unwrap()
    }

    fn array(element: Type) -> Type {
        Type::Array(Box::new(element), b',')
    }

    #[test]
    fn any_strings_come_back_from_an_array() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut string = |_| -> Option<String> {
                let chars = (0..rng.usize(..5))
                    .flat_map(|_| rng.choice(['"', '\\', '{', '}', ',', '\n', 'é']));
                Some(chars.collect()).filter(|it: &String| it.len() != 3)
            };
            let strings: Vec<_> = (0..4).map(&mut string).collect();
            let spell = |string: &Option<String>| match string {
                Some(text) => format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
                None => "NULL".into(),
            };
            let text = format!("{{{}}}", Vec::from_iter(strings.iter().map(spell)).join(","));
            let read: Vec<Option<String>> =
                serde_json::from_str(&json(&array(Type::Text), text.as_bytes())).unwrap();
            assert_eq!(read, strings);
        }
    }

    #[test]
    fn any_bytes_give_one_line_of_json() {
        let mut rng = fastrand::Rng::with_seed(2);
        let plain = [Type::Bool, Type::Number, Type::Json, Type::Timestamp, Type::Text];
        let types = [plain.clone(), plain.map(array)].concat();
        for _ in 0..30_000 {
            let bytes = (0..rng.usize(..9)).flat_map(|_| rng.choice(*b"{{}},\"\\[]01-+.et \n\xff"));
            let text: Vec<_> = bytes.collect();
            let json = json(rng.choice(&types).unwrap(), &text);
            assert!(is_json(json.as_bytes()) && !json.contains('\n'), "{text:?} gives {json}");
        }
    }
}
