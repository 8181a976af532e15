//! Finds the branch of a union for a value that does not name it.

use wasmill_engine::value::members;

use super::encode::Encoder;
use super::{Id, Meaning, Node, Record};
use crate::schema::json::{self, EMPTY_CELL, expected};
use crate::schema::misfit::{Fit, Misfit};
use crate::schema::wire::write_zigzag;

/// How well a type suits a value, by the look of its JSON: the lower the better, and `None` if not
/// at all. The best is the one that is read as such JSON, so that a copy keeps its branches.
fn rank(node: &Node, json: &[u8]) -> Option<usize> {
    use Meaning::{BigDecimal, Decimal, Duration, Uuid};
    let meaning = match node {
        Node::Bytes(meaning) | Node::Fixed(_, _, meaning) => Some(*meaning),
        _ => None,
    };
    Some(match (json.first()?, node, meaning) {
        (b'n', Node::Null, _) | (b't' | b'f', Node::Boolean, _) | (b'[', Node::Array(_), _) => 0,
        // Of the records that fit, the one with the fewest fields takes the fewest defaults.
        (b'{', Node::Record(record), _) => record.fields.len(),
        (b'{', _, Some(Duration)) => usize::MAX - 1,
        (b'{', Node::Map(_), _) => usize::MAX,
        (b'n' | b't' | b'f' | b'[' | b'{', ..)
        | (_, Node::Null | Node::Array(_) | Node::Map(_) | Node::Record(_), _) => return None,
        (b'"', Node::Enum(_), _) | (b'"', _, Some(Uuid)) => 0,
        (b'"', Node::String, _) => 1,
        (b'"', Node::Temporal(_), _) => 2,
        (b'"', ..) => 3,
        (_, Node::Int | Node::Long, _) if json::is_integer(json) => 0,
        (_, _, Some(Decimal { .. } | BigDecimal)) => 1,
        (_, Node::Double, _) => 2,
        (_, Node::Float, _) => 3,
        (_, Node::Int | Node::Long | Node::Temporal(_), _) => 4,
        _ => return None,
    })
}

impl Encoder<'_> {
    pub fn union(&mut self, branches: &[Id], json: &[u8], depth: usize) -> Fit {
        let (nodes, start) = (self.nodes, self.out.len());
        let ranked = || {
            let all = branches.iter().enumerate();
            all.filter_map(|(index, id)| Some((rank(&nodes[*id], json)?, index)))
        };
        let (mut tried, mut best) = (None, None::<Misfit>);
        while let Some((rank, index)) = ranked().filter(|next| Some(*next) > tried).min() {
            tried = Some((rank, index));
            match self.branch(branches, index, json, depth) {
                Ok(()) if json[0] != b'{' => return Ok(()),
                Ok(()) => {
                    let equals = ranked().filter(|other| other.0 == rank && other.1 > index);
                    return self.check_alone(branches, index, equals.map(|it| it.1), json, depth);
                }
                Err(misfit) if self.budget == 0 => return Err(misfit),
                Err(misfit) => best = best.or(Some(misfit)),
            }
            self.out.truncate(start);
        }
        let null = || branches.iter().position(|id| matches!(nodes[*id], Node::Null));
        if json == EMPTY_CELL
            && let Some(index) = null()
        {
            return self.branch(branches, index, b"null", depth);
        } else if let Some((index, inner)) = self.named_branch(branches, json) {
            return self.branch(branches, index, inner, depth);
        }
        let names = || branches.iter().map(|id| nodes[*id].describe()).collect::<Vec<_>>();
        Err(match best {
            Some(misfit) if ranked().count() == 1 => misfit,
            Some(misfit) => Misfit::new(format_args!(
                "it fits none of {}; for one of them: {:.300}",
                names().join(", "),
                misfit.to_string()
            )),
            None => expected(names().join(" or "), json),
        })
    }

    fn branch(&mut self, branches: &[Id], index: usize, json: &[u8], depth: usize) -> Fit {
        write_zigzag(index as i64, self.out);
        self.value(branches[index], json, depth)
    }

    /// Refuses an object that fits one of `others` as well as the `chosen` record. They may stand for
    /// different events, and only the user knows which it is.
    fn check_alone(
        &mut self,
        branches: &[Id],
        chosen: usize,
        others: impl Iterator<Item = usize>,
        json: &[u8],
        depth: usize,
    ) -> Fit {
        let end = self.out.len();
        for other in others {
            match self.branch(branches, other, json, depth) {
                Ok(()) => {
                    let [one, other] =
                        [chosen, other].map(|it| self.nodes[branches[it]].describe());
                    return Err(Misfit::new(format_args!(
                        "it fits both `{one}` and `{other}`; name one, as in {{\"{one}\": ...}}"
                    )));
                }
                Err(misfit) if self.budget == 0 => return Err(misfit),
                Err(_) => self.out.truncate(end),
            }
        }
        Ok(())
    }

    /// The branch and the value of `{"RECORD": value}`.
    fn named_branch<'j>(&self, branches: &[Id], json: &'j [u8]) -> Option<(usize, &'j [u8])> {
        let mut all = members(json);
        let (name, inner) = all.next().filter(|_| all.next().is_none())?;
        let name = json::text(name).ok()?;
        let is_named = |id: &Id| matches!(&self.nodes[*id], Node::Record(Record { name: own, .. }) if *own.full.as_bytes() == *name);
        Some((branches.iter().position(is_named)?, inner))
    }
}
