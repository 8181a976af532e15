//! A `select` list, which makes a JSON object.

use std::ops::Range;

use smallvec::SmallVec;
use wasmill_abi::append;

use super::row::signature;
use super::{Expr, Result, Row};
use crate::value::walk::{Visitor, walk};
use crate::value::{as_json, is_same_name, members, unquote, write_json_string};

#[derive(Clone)]
pub enum Part {
    /// With its name as JSON, and the colon.
    Member(Vec<u8>, Expr),
    /// The members of a column or of the whole value, but for those with these names.
    All { column: Option<usize>, except: Vec<String>, is_csv: bool },
}

#[derive(Clone)]
pub struct Projection {
    pub(super) parts: Vec<Part>,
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
                    let object = match column {
                        Some(column) => row.column(*column)?,
                        None => as_json(row.scope().input, row.record.value.or(Some(b"null")))?,
                    };
                    let names = self.has_two_wildcards.then_some(&mut names);
                    copy_members(object.trim_ascii(), except, *is_csv, names, out)?;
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

/// The names and the values of an object's members.
struct Listing(SmallVec<[[Range<usize>; 2]; 24]>);

impl Visitor for Listing {
    #[inline(always)]
    fn member(&mut self, parent: usize, name: Range<usize>) -> Option<usize> {
        (parent == 0).then(|| self.0.push([name, 0..0])).map(|()| self.0.len())
    }

    #[inline(always)]
    fn value(&mut self, member: usize, value: Range<usize>) {
        self.0[member - 1][1] = value;
    }
}

impl Listing {
    fn of(object: &[u8]) -> Self {
        let mut listing = Listing(SmallVec::new());
        if !walk(object, &mut listing) {
            let at = |part: &[u8]| part.as_ptr().addr() - object.as_ptr().addr();
            let member = |(name, value): (&[u8], &[u8])| {
                [at(name) + 1..at(name) + name.len() - 1, at(value)..at(value) + value.len()]
            };
            listing.0 = members(object).map(member).collect();
        }
        listing
    }
}

/// Appends the members of `object`, each with a comma before it. Their `names` are noted, if wanted.
fn copy_members<'a>(
    object: &'a [u8],
    except: &[String],
    is_csv: bool,
    mut names: Option<&mut Names<'a>>,
    out: &mut Vec<u8>,
) -> Result<()> {
    if !object.starts_with(b"{") && object != b"null" {
        return Err("`*` needs a JSON object".into());
    }
    // Members that follow each other are copied at once.
    let mut run: Option<Range<usize>> = None;
    let mut copy = |run: Option<Range<usize>>, end: &[u8]| {
        if let Some(run) = run {
            out.push(b',');
            append(out, &object[run]);
            append(out, end);
        }
    };
    for [name, value] in Listing::of(object).0 {
        let quoted = &object[name.start - 1..=name.end];
        if !except.is_empty() {
            let plain = unquote(quoted)?;
            if except.iter().any(|other| is_same_name(other.as_bytes(), &plain)) {
                copy(run.take(), b"");
                continue;
            }
        }
        if let Some(names) = &mut names {
            names.push((signature(object, name.clone()), quoted));
        }
        let start = run.take().map_or(name.start - 1, |run| run.start);
        match is_csv && object[value.clone()] == *b"\"\"" {
            true => copy(Some(start..value.start), b"null"),
            false => run = Some(start..value.end),
        }
    }
    copy(run, b"");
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
