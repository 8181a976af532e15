//! Lowers SQL's operators and names.

use std::cmp::Ordering;
use std::ops::Range;

use sqlparser::ast::{
    self, AccessExpr, BinaryOperator as Op, CastKind, CeilFloorKind, DateTimeField, InTarget,
    Subscript, TrimWhereField, UnaryOperator,
};

use super::Lowering;
use crate::expr::eval::Arithmetic;
use crate::expr::pattern::{Action, Syntax};
use crate::expr::syntax::{Compiled, Mistake, too_deep};
use crate::expr::{Expr, Value};
use crate::value::Field;

const MAX_DEPTH: usize = 128;

fn negated_if(negated: bool, expr: Expr) -> Expr {
    if negated { Expr::Not(Box::new(expr)) } else { expr }
}

impl Lowering<'_> {
    pub fn expr(&mut self, expr: &ast::Expr) -> Compiled<Expr> {
        if self.depth == MAX_DEPTH {
            return Err(too_deep(self.item.clone()));
        }
        self.depth += 1;
        let lowered = self.lower(expr);
        self.depth -= 1;
        lowered
    }

    /// Where `expr` begins. The parser's own spans go through the whole tree, however deep it is.
    pub fn place(&self, mut expr: &ast::Expr) -> Range<usize> {
        loop {
            expr = match expr {
                ast::Expr::Identifier(name) => return self.source.range(name.span),
                ast::Expr::Value(value) => return self.source.range(value.span),
                ast::Expr::TypedString(typed) => return self.source.range(typed.value.span),
                ast::Expr::CompoundIdentifier(names) => return self.place_of(names),
                ast::Expr::Function(call) => {
                    return self.place_of(call.name.0.iter().filter_map(|part| part.as_ident()));
                }
                ast::Expr::BinaryOp { left: inner, .. }
                | ast::Expr::UnaryOp { expr: inner, .. }
                | ast::Expr::Cast { expr: inner, .. }
                | ast::Expr::CompoundFieldAccess { root: inner, .. }
                | ast::Expr::Interval(ast::Interval { value: inner, .. })
                | ast::Expr::Nested(inner) => inner,
                _ => return self.item.clone(),
            }
        }
    }

    pub fn place_of<'n>(&self, names: impl IntoIterator<Item = &'n ast::Ident>) -> Range<usize> {
        let span = names.into_iter().map(|name| name.span).reduce(|a, b| a.union(&b));
        span.map_or(self.item.clone(), |span| self.source.range(span))
    }

    /// An expression that must be true or false.
    pub fn condition(&mut self, expr: &ast::Expr) -> Compiled<Expr> {
        match self.expr(expr)? {
            Expr::Constant(Value::Number(_) | Value::Text(_) | Value::Time(_))
            | Expr::Arithmetic(..)
            | Expr::Shift(..) => {
                let mistake = Mistake::new(self.place(expr), "this is not true or false");
                Err(mistake.help("compare it with something, as in `x > 0` or `x = 'a'`"))
            }
            condition => Ok(condition),
        }
    }

    fn boxed(&mut self, expr: &ast::Expr) -> Compiled<Box<Expr>> {
        self.expr(expr).map(Box::new)
    }

    fn pair(&mut self, a: &ast::Expr, b: &ast::Expr) -> Compiled<Box<[Expr; 2]>> {
        Ok(Box::new([self.expr(a)?, self.expr(b)?]))
    }

    fn lower(&mut self, expr: &ast::Expr) -> Compiled<Expr> {
        use ast::Expr as Sql;
        Ok(match expr {
            Sql::Identifier(_) | Sql::CompoundIdentifier(_) | Sql::CompoundFieldAccess { .. } => {
                self.column(expr)?
            }
            Sql::Value(_) | Sql::TypedString(_) | Sql::Interval(_) => self.literal(expr)?,
            Sql::Nested(inner) => self.expr(inner)?,
            Sql::Function(call) => self.call(call)?,
            Sql::BinaryOp { left, op, right } => self.binary(left, op, right)?,
            Sql::UnaryOp { op: UnaryOperator::Not, expr } => {
                negated_if(true, self.condition(expr)?)
            }
            Sql::UnaryOp { op: op @ (UnaryOperator::Plus | UnaryOperator::Minus), expr } => {
                let is_minus = *op == UnaryOperator::Minus;
                match self.expr(expr)? {
                    Expr::Constant(Value::Number(number)) if is_minus => {
                        Expr::Constant(Value::Number(number.negate()))
                    }
                    operand => Expr::Arithmetic(
                        if is_minus { Arithmetic::Subtract } else { Arithmetic::Add },
                        Box::new([Expr::Constant(0.into()), operand]),
                    ),
                }
            }
            Sql::IsNull(operand) | Sql::IsUnknown(operand) => Expr::IsNull(self.boxed(operand)?),
            Sql::IsNotNull(operand) | Sql::IsNotUnknown(operand) => {
                negated_if(true, Expr::IsNull(self.boxed(operand)?))
            }
            Sql::IsTrue(operand) => Expr::Is(true, self.boxed(operand)?),
            Sql::IsFalse(operand) => Expr::Is(false, self.boxed(operand)?),
            Sql::IsNotTrue(operand) => negated_if(true, Expr::Is(true, self.boxed(operand)?)),
            Sql::IsNotFalse(operand) => negated_if(true, Expr::Is(false, self.boxed(operand)?)),
            Sql::IsDistinctFrom(a, b) => Expr::IsDistinct(self.pair(a, b)?),
            Sql::IsNotDistinctFrom(a, b) => negated_if(true, Expr::IsDistinct(self.pair(a, b)?)),
            Sql::In { expr, target: InTarget::List(list), negated, .. } => {
                let value = self.boxed(expr)?;
                let list = list.iter().map(|item| self.expr(item)).collect::<Compiled<_>>()?;
                negated_if(*negated, Expr::In(value, list))
            }
            Sql::Between { expr, negated, low, high } => {
                let operands = [self.expr(expr)?, self.expr(low)?, self.expr(high)?];
                negated_if(*negated, Expr::Between(Box::new(operands)))
            }
            Sql::Like { negated, any: false, expr: subject, pattern, escape_char }
            | Sql::ILike { negated, any: false, expr: subject, pattern, escape_char } => {
                let escape = escape_char.as_ref().map(|it| self.escape(it)).transpose()?;
                let (syntax, ignores_case) =
                    (Syntax::Like { escape }, matches!(expr, Sql::ILike { .. }));
                let test = |_: &mut Self| Ok(Action::Test);
                negated_if(*negated, self.pattern([subject, pattern], syntax, ignores_case, test)?)
            }
            Sql::Cast { kind, expr, data_type, format: None } => Expr::Cast {
                operand: self.boxed(expr)?,
                to: self.data_type(data_type, expr)?,
                may_fail: matches!(kind, CastKind::TryCast | CastKind::SafeCast),
            },
            Sql::Case { operand, conditions, else_result, .. } => {
                let branches = conditions.iter().map(|it| [&it.condition, &it.result]);
                self.case(operand.as_deref(), branches, else_result.as_deref())?
            }
            _ => self.keyword_call(expr)?,
        })
    }

    /// The functions that SQL gives a syntax of their own.
    fn keyword_call(&mut self, expr: &ast::Expr) -> Compiled<Expr> {
        use ast::Expr as Sql;
        const NO_FIELD: CeilFloorKind = CeilFloorKind::DateTimeField(DateTimeField::NoDateTime);
        let (name, arguments): (&str, Vec<&Sql>) = match expr {
            Sql::Extract { field, expr, .. } => return self.time_part(&field.to_string(), expr),
            Sql::AtTimeZone { timestamp, time_zone } => ("timezone", vec![time_zone, timestamp]),
            Sql::Ceil { expr, field } if *field == NO_FIELD => ("ceil", vec![expr]),
            Sql::Floor { expr, field } if *field == NO_FIELD => ("floor", vec![expr]),
            Sql::Position { expr, r#in } => ("strpos", vec![r#in, expr]),
            Sql::Substring { expr, substring_from: None, substring_for: Some(count), .. } => {
                ("left", vec![expr, count])
            }
            Sql::Substring { expr, substring_from, substring_for, .. } => {
                let all = [Some(expr), substring_from.as_ref(), substring_for.as_ref()];
                ("substring", all.into_iter().flatten().map(|it| &**it).collect())
            }
            Sql::Trim { trim_where, trim_what, expr, trim_characters } => {
                let name = match trim_where {
                    Some(TrimWhereField::Leading) => "ltrim",
                    Some(TrimWhereField::Trailing) => "rtrim",
                    _ => "trim",
                };
                let cut = trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                (name, [&**expr].into_iter().chain(cut).collect())
            }
            _ => return Err(self.unsupported(self.place(expr))),
        };
        self.function(name, &arguments, self.place(arguments[0]))
    }

    pub fn case<'e>(
        &mut self,
        subject: Option<&ast::Expr>,
        branches: impl IntoIterator<Item = [&'e ast::Expr; 2]>,
        otherwise: Option<&ast::Expr>,
    ) -> Compiled<Expr> {
        let subject = subject.map(|subject| self.boxed(subject)).transpose()?;
        let branch = |[when, then]: [&ast::Expr; 2]| {
            let when = if subject.is_some() { self.expr(when) } else { self.condition(when) };
            Ok([when?, self.expr(then)?])
        };
        let branches = branches.into_iter().map(branch).collect::<Compiled<_>>()?;
        let otherwise = otherwise.map_or(Ok(Expr::Constant(Value::Null)), |it| self.expr(it))?;
        Ok(Expr::Case { subject, branches, otherwise: Box::new(otherwise) })
    }

    fn binary(&mut self, left: &ast::Expr, op: &Op, right: &ast::Expr) -> Compiled<Expr> {
        let arithmetic = match (left, op, right) {
            (_, Op::And | Op::Or, _) => return self.junction(left, op, right),
            (time, Op::Plus | Op::Minus, ast::Expr::Interval(interval))
            | (ast::Expr::Interval(interval), Op::Plus, time)
                if !matches!(time, ast::Expr::Interval(_)) =>
            {
                let interval = self.interval(interval)?;
                let interval = if *op == Op::Minus { interval.negate() } else { interval };
                return Ok(Expr::Shift(self.boxed(time)?, interval));
            }
            // `Source` gives this for `||`.
            (_, Op::BitwiseOr, _) => {
                return self.function("||", &[left, right], self.place(left));
            }
            (_, Op::Plus, _) => Arithmetic::Add,
            (_, Op::Minus, _) => Arithmetic::Subtract,
            (_, Op::Multiply, _) => Arithmetic::Multiply,
            (_, Op::Divide, _) => Arithmetic::Divide,
            (_, Op::DuckIntegerDivide, _) => Arithmetic::DivideWhole,
            (_, Op::Modulo, _) => Arithmetic::Remainder,
            _ => return self.comparison(left, op, right),
        };
        Ok(Expr::Arithmetic(arithmetic, self.pair(left, right)?))
    }

    fn comparison(&mut self, left: &ast::Expr, op: &Op, right: &ast::Expr) -> Compiled<Expr> {
        let test = match op {
            Op::Eq | Op::NotEq => {
                return Ok(negated_if(*op == Op::NotEq, Expr::Equals(self.pair(left, right)?)));
            }
            Op::Lt => Ordering::is_lt,
            Op::LtEq => Ordering::is_le,
            Op::Gt => Ordering::is_gt,
            Op::GtEq => Ordering::is_ge,
            _ => {
                let from = self.place(left).end;
                let found = self.source.text[from..].find(&op.to_string());
                let at = found.map(|at| from + at..from + at + op.to_string().len());
                let message = format!("there is no operator `{op}`");
                return Err(Mistake::new(at.unwrap_or(self.item.clone()), message));
            }
        };
        Ok(Expr::Compare(test, self.pair(left, right)?))
    }

    /// Takes a whole run of `AND` or of `OR`, without a level for each.
    fn junction(&mut self, mut left: &ast::Expr, op: &Op, right: &ast::Expr) -> Compiled<Expr> {
        let mut operands = vec![right];
        while let ast::Expr::BinaryOp { left: earlier, op: same, right } = left
            && same == op
        {
            operands.push(right);
            left = earlier;
        }
        operands.push(left);
        let operands = operands.into_iter().rev().map(|operand| self.condition(operand));
        Ok(Expr::Junction(*op == Op::Or, operands.collect::<Compiled<_>>()?))
    }

    fn column(&mut self, expr: &ast::Expr) -> Compiled<Expr> {
        let (at, mut path) = (self.place(expr), Vec::new());
        let (root, chain) = match expr {
            ast::Expr::CompoundFieldAccess { root, access_chain } => (&**root, &access_chain[..]),
            other => (other, &[][..]),
        };
        match root {
            ast::Expr::Identifier(name) => path.push(name.value.clone()),
            ast::Expr::CompoundIdentifier(names) => {
                path.extend(names.iter().map(|name| name.value.clone()))
            }
            _ => return Err(Mistake::new(at, "only a name can have a `.` or a `[` after it")),
        }
        for access in chain {
            path.push(match access {
                AccessExpr::Dot(ast::Expr::Identifier(name)) => name.value.clone(),
                AccessExpr::Subscript(Subscript::Index { index }) => match self.expr(index)? {
                    Expr::Constant(Value::Text(name)) => name.into_owned(),
                    Expr::Constant(Value::Number(crate::expr::Number::Int(n @ 1..))) => {
                        (n - 1).to_string()
                    }
                    _ => {
                        let message = "an index must be a number from 1, or a name in quotes";
                        return Err(Mistake::new(self.place(index), message));
                    }
                },
                _ => return Err(self.unsupported(self.item.clone())),
            });
        }
        if path.len() > MAX_DEPTH {
            return Err(too_deep(at));
        } else if self.is_over_aggregates {
            let name = &self.source.text[at.clone()];
            return Err(Mistake::new(at, format!("`{name}` is outside any aggregate function"))
                .help(format!("write `first({name})` or `sum({name})`, or put it in `key_by`")));
        }
        Ok(Expr::Column(self.compiler.reader.column(Field::at(path))))
    }
}
