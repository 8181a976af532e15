//! A schema that widens to hold each record it admits. A checkpoint holds it, so variants and
//! fields keep their order.

use serde::{Deserialize, Serialize};
use wasmill_engine::value::{elements, is_same_name, members, unquote};

use super::cast::{Stored, cast, is_exact};
use super::misfit::{Misfit, Outcome};
use super::seen::Seen;
use crate::format::parquet::types::{MAX_DEPTH, Scalar, Type, Unit};

/// The most columns of values in a file.
pub const MAX_LEAVES: usize = 4096;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    /// Only nulls so far. It has the type of an input's column of that name, as a hint.
    Empty(Option<Type>),
    /// What the job file says.
    Fixed(Scalar),
    /// With the hinted types that all values have fitted.
    Inferred(Seen, Vec<Scalar>),
    List(Box<Shape>),
    Map(Scalar, Box<Shape>),
    Struct(Struct),
    /// What an earlier file has.
    Settled(Scalar),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Struct {
    pub members: Vec<(String, Shape)>,
    /// For members that may yet come.
    pub hints: Vec<(String, Type)>,
    /// Whether none may.
    pub is_closed: bool,
}

/// Where in a record a value is, and what may be done about it.
#[derive(Clone, Copy)]
pub struct Admission {
    /// If not, the shape is left as it is, and [`Misfit::TooNarrow`] says that it would change.
    pub may_widen: bool,
    pub depth: usize,
}

impl Admission {
    fn widen(self) -> Outcome {
        if self.may_widen { Ok(()) } else { Err(Misfit::TooNarrow) }
    }
}

impl From<&Type> for Shape {
    fn from(declared: &Type) -> Self {
        match declared {
            Type::Scalar(scalar) => Shape::Fixed(*scalar),
            Type::List(element) => Shape::List(Box::new((&**element).into())),
            Type::Map(key, value) => Shape::Map(*key, Box::new((&**value).into())),
            Type::Struct(members) => Shape::Struct(Struct::declared(members, true)),
        }
    }
}

impl Shape {
    /// After an error it may have widened in part.
    pub fn admit(&mut self, json: &[u8], at: Admission) -> Outcome {
        let inside = Admission { depth: at.depth + 1, ..at };
        match (&mut *self, json[0]) {
            (_, b'n') => Ok(()),
            (Shape::Fixed(scalar), _) => match cast(*scalar, json) {
                Some(_) => Ok(()),
                None => Err(Misfit::value(json, format!("which is no {scalar}"))),
            },
            (Shape::Settled(scalar), _) => match is_exact(*scalar, json) {
                true => Ok(()),
                false => Err(Misfit::unsettling(json, *scalar)),
            },
            (Shape::Empty(_), b'[' | b'{') if at.depth >= MAX_DEPTH => {
                Err(Misfit::value(json, format!("more than {MAX_DEPTH} levels deep")))
            }
            (Shape::Empty(hint), _) => {
                at.widen()?;
                *self = Shape::like(json, hint.take());
                self.admit(json, at)
            }
            (Shape::Inferred(seen, hints), _) => admit_scalar(seen, hints, json, at),
            (Shape::List(element), b'[') => {
                elements(json).try_for_each(|it| element.admit(it, inside))
            }
            (Shape::Map(key, value), b'{') => {
                check_keys(*key, json)?;
                members(json).try_for_each(|(_, it)| value.admit(it, inside))
            }
            (Shape::Struct(shape), b'{') => shape.admit(json, inside),
            (Shape::List(_), _) => Err(Misfit::kind(json, "arrays")),
            _ => Err(Misfit::kind(json, "objects")),
        }
    }

    /// For a column whose first value is `json`.
    fn like(json: &[u8], hint: Option<Type>) -> Self {
        let empty = |hint| Box::new(Shape::Empty(hint));
        match (json[0], hint) {
            (_, Some(Type::Scalar(Scalar::Json))) => Shape::Fixed(Scalar::Json),
            (b'[', Some(Type::List(element))) => Shape::List(empty(Some(*element))),
            (b'[', _) => Shape::List(empty(None)),
            (b'{', Some(Type::Map(key, value))) => Shape::Map(key, empty(Some(*value))),
            (b'{', Some(Type::Struct(hints))) => {
                Shape::Struct(Struct { hints, ..Struct::default() })
            }
            (b'{', _) => Shape::Struct(Struct::default()),
            (_, Some(Type::Scalar(float @ (Scalar::Float | Scalar::Double))))
                if is_exact(float, json) =>
            {
                Shape::Inferred(Seen::like(b"0"), vec![float, Scalar::Double])
            }
            // An INT96 is hinted in microseconds, for their range, and may have nanoseconds.
            (_, Some(Type::Scalar(hint @ Scalar::Timestamp { is_utc, .. }))) => {
                let finest = Scalar::Timestamp { unit: Unit::Nanos, is_utc };
                Shape::Inferred(Seen::like(json), vec![hint, finest])
            }
            (_, Some(Type::Scalar(hint))) => Shape::Inferred(Seen::like(json), vec![hint]),
            _ => Shape::Inferred(Seen::like(json), Vec::new()),
        }
    }

    /// The type that holds all it has admitted. For `is_roomy`, see [`Seen::scalar`].
    pub fn settle(&self, is_roomy: bool) -> Type {
        match self {
            Shape::Empty(hint) => hint.clone().unwrap_or(Type::Scalar(Scalar::Null)),
            Shape::Fixed(scalar) | Shape::Settled(scalar) => Type::Scalar(*scalar),
            Shape::Inferred(seen, hints) => {
                let scalar = hints.first().copied().or(seen.scalar(is_roomy));
                Type::Scalar(scalar.unwrap_or(Scalar::Text))
            }
            Shape::List(element) => Type::List(Box::new(element.settle(is_roomy))),
            Shape::Map(key, value) => Type::Map(*key, Box::new(value.settle(is_roomy))),
            // Parquet has no struct without members.
            Shape::Struct(shape) if shape.members.is_empty() => Type::Scalar(Scalar::Json),
            Shape::Struct(shape) => Type::Struct(shape.settle(is_roomy)),
        }
    }

    /// Holds it to the types that a rolling file now gets. Only nulls may still become something.
    fn freeze(&mut self) {
        match self {
            Shape::List(inner) | Shape::Map(_, inner) => inner.freeze(),
            Shape::Struct(shape) if !shape.members.is_empty() => shape.freeze(),
            Shape::Fixed(_) => {}
            _ => *self = Shape::settled(self.settle(true)),
        }
    }

    fn settled(of: Type) -> Self {
        match of {
            Type::Scalar(Scalar::Null) => Shape::Empty(None),
            Type::Scalar(Scalar::Json) => Shape::Fixed(Scalar::Json),
            Type::Scalar(scalar) => Shape::Settled(scalar),
            Type::List(element) => Shape::List(Box::new(Shape::settled(*element))),
            Type::Map(key, value) => Shape::Map(key, Box::new(Shape::settled(*value))),
            Type::Struct(members) => {
                let members = members.into_iter().map(|(name, of)| (name, Shape::settled(of)));
                Shape::Struct(Struct { members: members.collect(), ..Struct::default() })
            }
        }
    }

    /// How many columns of values it has.
    fn leaves(&self) -> usize {
        match self {
            Shape::List(element) => element.leaves(),
            Shape::Map(_, value) => 1 + value.leaves(),
            Shape::Struct(shape) => shape.leaves().max(1),
            _ => 1,
        }
    }
}

#[inline]
fn admit_scalar(seen: &mut Seen, hints: &mut Vec<Scalar>, json: &[u8], at: Admission) -> Outcome {
    let wider = seen.with(json).ok_or_else(|| Misfit::kind(json, seen.kind()))?;
    if wider != *seen || !hints.iter().all(|hint| is_exact(*hint, json)) {
        at.widen()?;
        hints.retain(|hint| is_exact(*hint, json));
        if hints.is_empty() && wider.scalar(false).is_none() {
            let why = "and no type holds that and its column's other numbers exactly";
            return Err(Misfit::value(json, why.into()));
        }
        *seen = wider;
    }
    Ok(())
}

/// Readers refuse a whole file for a map with a null key, or with one key twice.
fn check_keys(key: Scalar, map: &[u8]) -> Outcome {
    let mut keys = Vec::new();
    for (name, _) in members(map) {
        keys.push(match cast(key, name) {
            Some(Stored::Null) | None => {
                return Err(Misfit::value(map, format!("with a key that is no {key}")));
            }
            Some(stored) => stored,
        });
    }
    let order = |a: &Stored<'_>, b: &Stored<'_>| a.total_cmp(b);
    keys.sort_unstable_by(order);
    match keys.windows(2).any(|pair| order(&pair[0], &pair[1]).is_eq()) {
        true => Err(Misfit::value(map, "with one key twice".into())),
        false => Ok(()),
    }
}

impl Struct {
    pub fn declared(members: &[(String, Type)], is_closed: bool) -> Self {
        let members = members.iter().map(|(name, of)| (name.clone(), of.into())).collect();
        Struct { members, hints: Vec::new(), is_closed }
    }

    pub fn admit(&mut self, object: &[u8], at: Admission) -> Outcome {
        let mut next = 0;
        for (name, value) in members(object) {
            let name = unquote(name).map_err(Misfit::Record)?;
            let index = match find(&self.members, &name, next) {
                Some(index) => index,
                None => self.add(&String::from_utf8_lossy(&name), at)?,
            };
            let (name, shape) = &mut self.members[index];
            shape.admit(value, at).map_err(|misfit| misfit.inside(name))?;
            next = index + 1;
        }
        Ok(())
    }

    #[cold]
    fn add(&mut self, name: &str, at: Admission) -> Outcome<usize> {
        if self.is_closed {
            return Err(Misfit::unknown(name, self.names()));
        }
        at.widen()?;
        if self.members.len() >= MAX_LEAVES {
            return Err(Misfit::too_wide());
        }
        let hinted = self
            .hints
            .iter()
            .position(|(hinted, _)| is_same_name(hinted.as_bytes(), name.as_bytes()));
        let hint = hinted.map(|at| self.hints.remove(at).1);
        self.members.push((name.to_owned(), Shape::Empty(hint)));
        Ok(self.members.len() - 1)
    }

    pub fn settle(&self, is_roomy: bool) -> Vec<(String, Type)> {
        self.members.iter().map(|(name, shape)| (name.clone(), shape.settle(is_roomy))).collect()
    }

    pub fn freeze(&mut self) {
        self.members.iter_mut().for_each(|(_, shape)| shape.freeze());
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.members.iter().map(|(name, _)| &**name)
    }

    pub fn leaves(&self) -> usize {
        self.members.iter().map(|(_, shape)| shape.leaves()).sum()
    }
}

/// Where the member `name` is. Most records have their members in one order, and so at `expected`.
#[inline]
pub fn find<T>(members: &[(String, T)], name: &[u8], expected: usize) -> Option<usize> {
    match members.get(expected) {
        Some((known, _)) if known.as_bytes() == name => Some(expected),
        _ => members.iter().position(|(known, _)| known.as_bytes() == name),
    }
}
