//! A `select` list, which makes a JSON object.

use smallvec::SmallVec;
use wasmill_abi::append;

use super::row::{Object, signature};
use super::{Expr, Result, Row};
use crate::value::{is_same_name, unquote, write_json_string};

#[derive(Clone)]
pub enum Part {
    /// With its name as JSON, and the colon.
    Member(Vec<u8>, Expr),
    /// The members of a column or of the whole value, but for those with these names.
    All { column: Option<usize>, except: Vec<String>, is_csv: bool },
}

#[derive(Clone)]
pub struct Projection {
    pub(crate) parts: Vec<Part>,
    pub(super) has_two_wildcards: bool,
}

/// Each with its [`signature`], which is quicker to compare.
type Names<'a> = SmallVec<[(u64, &'a [u8]); 32]>;

/// Appends `"name":`.
pub fn write_name(name: &str, out: &mut Vec<u8>) {
    write_json_string(name.as_bytes(), out);
    out.push(b':');
}

impl Projection {
    /// Appends the object.
    #[inline]
    pub fn write<'a>(&'a self, row: &Row<'a>, out: &mut Vec<u8>) -> Result<()> {
        let (start, mut names) = (out.len(), Names::new());
        for part in &self.parts {
            match part {
                Part::Member(name, expr) => {
                    out.push(b',');
                    append(out, name);
                    expr.write_json(row, out)?;
                }
                Part::All { column, except, is_csv } => {
                    let names = self.has_two_wildcards.then_some(&mut names);
                    copy_members(
                        row.object(*column, &mut Vec::new())?,
                        except,
                        *is_csv,
                        names,
                        out,
                    )?;
                }
            }
            if out.len() - start > row.scope().max_len {
                return Err("the selected record is larger than `max_record`".into());
            }
        }
        if !names.is_empty() {
            check_unique(&mut names)?;
        }
        match out.get_mut(start) {
            Some(comma) => *comma = b'{',
            None => out.push(b'{'),
        }
        out.push(b'}');
        Ok(())
    }
}

/// Appends the members of an object, each with a comma before it. Their names are `noted`, if wanted.
fn copy_members<'a>(
    Object { json, names }: Object<'a, '_>,
    except: &[String],
    is_csv: bool,
    mut noted: Option<&mut Names<'a>>,
    out: &mut Vec<u8>,
) -> Result<()> {
    // The text from `start` to the end of the member before the one at `next`.
    let before = |start: usize, next: usize| match names.get(next) {
        Some(name) => json[start..name.start - 1].trim_ascii_end().strip_suffix(b","),
        None => Some(&json[start..]),
    };
    let before = |start, next| before(start, next).unwrap_or_default().trim_ascii_end();
    let mut copy = |run: &[u8], end: &[u8]| {
        out.push(b',');
        append(out, run);
        append(out, end);
    };
    // Members that follow each other are copied at once.
    let mut run = None;
    for (index, name) in names.iter().enumerate() {
        let quoted = &json[name.start - 1..=name.end];
        if !except.is_empty() {
            let plain = unquote(quoted)?;
            if except.iter().any(|other| is_same_name(other.as_bytes(), &plain)) {
                run.take().inspect(|start| copy(before(*start, index), b""));
                continue;
            }
        }
        if let Some(noted) = &mut noted {
            noted.push((signature(json, name.clone()), quoted));
        }
        let start = *run.get_or_insert(name.start - 1);
        if is_csv
            && let Some(named) = before(start, index + 1).strip_suffix(b"\"\"")
            && named.trim_ascii_end().ends_with(b":")
        {
            copy(named, b"null");
            run = None;
        }
    }
    run.inspect(|start| copy(before(*start, names.len()), b""));
    Ok(())
}

/// Refuses a name that two `*` have brought.
fn check_unique(names: &mut Names<'_>) -> Result<()> {
    let mut seen = [0_u64; 64];
    let is_new = |(signature, _): &(u64, _)| {
        let bit = (signature.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 52) as usize;
        let word = seen[bit / 64];
        std::mem::replace(&mut seen[bit / 64], word | 1 << (bit % 64)) >> (bit % 64) & 1 == 0
    };
    // Mostly a bit for each name shows that no two are alike.
    if names.iter().all(is_new) {
        return Ok(());
    }
    names.sort_unstable();
    let Some(twice) = names.windows(2).find(|pair| pair[0] == pair[1]) else { return Ok(()) };
    let (name, help) = (String::from_utf8_lossy(twice[0].1), "leave one out with `EXCLUDE`");
    Err(format!("the `*` bring the member {name:.60} twice; {help}").into())
}
