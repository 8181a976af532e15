//! Lowers constants, and the names of types.

use sqlparser::ast::{self, DataType, ExactNumberInfo};

use super::Lowering;
use crate::expr::cast::Type;
use crate::expr::functions::Interval;
use crate::expr::syntax::{Compiled, Mistake};
use crate::expr::{Expr, Number, Value};
use crate::time::parse_rfc3339;

impl Lowering<'_> {
    pub fn literal(&self, expr: &ast::Expr) -> Compiled<Expr> {
        let refuse = |why: &str| Mistake::new(self.place(expr), why);
        Ok(Expr::Constant(match expr {
            ast::Expr::Value(literal) => match &literal.value {
                ast::Value::Null => Value::Null,
                ast::Value::Boolean(truth) => Value::Bool(*truth),
                ast::Value::SingleQuotedString(text) => text.clone().into(),
                ast::Value::Number(digits, false) => Value::Number(
                    Number::parse(digits.replace('_', "").as_bytes())
                        .ok_or_else(|| refuse("the number is out of range"))?,
                ),
                _ => return Err(self.unsupported(self.place(expr))),
            },
            ast::Expr::Interval(interval) => Value::from(
                (self.interval(interval)?.millis())
                    .ok_or_else(|| refuse("months have no one length; add them to a time"))?,
            ),
            ast::Expr::TypedString(ast::TypedString {
                data_type: DataType::Date | DataType::Timestamp(..) | DataType::Datetime(_),
                value: ast::ValueWithSpan { value: ast::Value::SingleQuotedString(text), .. },
                ..
            }) => Value::Time(
                parse_rfc3339(text.as_bytes(), &self.compiler.reader.scope.zone)
                    .ok_or_else(|| refuse("this is not a time such as '2026-03-04 10:00:00'"))?,
            ),
            _ => return Err(self.unsupported(self.item.clone())),
        }))
    }

    pub fn interval(&self, interval: &ast::Interval) -> Compiled<Interval> {
        let at = self.place(&interval.value);
        let count = match (&*interval.value, &interval.last_field) {
            (ast::Expr::Value(count), None) => match &count.value {
                ast::Value::Number(count, _) | ast::Value::SingleQuotedString(count) => &**count,
                _ => "",
            },
            _ => "",
        };
        let unit = interval.leading_field.as_ref().map(ToString::to_string).unwrap_or_default();
        Interval::parse(&format!("{count} {unit}")).map_err(|why| Mistake::new(at, why))
    }

    /// The text of an argument that cannot depend on the record. `what` says what it is.
    pub fn constant_text(&mut self, expr: &ast::Expr, what: &str) -> Compiled<String> {
        match self.expr(expr)? {
            Expr::Constant(Value::Text(text)) => Ok(text.into_owned()),
            _ => Err(Mistake::new(self.place(expr), format!("{what} must be a text in quotes"))),
        }
    }

    pub fn escape(&mut self, expr: &ast::Expr) -> Compiled<char> {
        let escape = self.constant_text(expr, "`ESCAPE`")?.parse();
        escape.map_err(|_| Mistake::new(self.place(expr), "`ESCAPE` must be one character"))
    }

    /// The type that `operand` is cast to.
    pub fn data_type(&self, data_type: &DataType, operand: &ast::Expr) -> Compiled<Type> {
        let spelled = data_type.to_string();
        let name = spelled.split(['(', ' ']).next().unwrap_or_default().to_ascii_uppercase();
        let refuse = |why: String| {
            let from = self.place(operand).end;
            let found = self.source.text[from..].to_ascii_uppercase().find(&name);
            let at = found.map(|at| from + at..from + at + name.len());
            Mistake::new(at.unwrap_or(self.item.clone()), why)
        };
        if let DataType::Decimal(size) | DataType::Numeric(size) | DataType::Dec(size) = data_type {
            return match *size {
                ExactNumberInfo::None => Ok(Type::Decimal(None)),
                ExactNumberInfo::Precision(digits @ 1..=38) => {
                    Ok(Type::Decimal(Some((digits as u32, 0))))
                }
                ExactNumberInfo::PrecisionAndScale(digits @ 1..=38, scale)
                    if (0..=digits as i64).contains(&scale) =>
                {
                    Ok(Type::Decimal(Some((digits as u32, scale as u32))))
                }
                _ => {
                    Err(refuse("a decimal has 1 to 38 digits, and no more places than that".into()))
                }
            };
        }
        Ok(match &*name {
            "BOOLEAN" | "BOOL" => Type::Boolean,
            "TINYINT" => Type::Integer(8),
            "SMALLINT" => Type::Integer(16),
            "INTEGER" | "INT" | "INT4" => Type::Integer(32),
            "BIGINT" | "INT8" => Type::Integer(64),
            "DOUBLE" | "FLOAT" | "FLOAT8" | "REAL" => Type::Double,
            "VARCHAR" | "TEXT" | "STRING" => Type::Text,
            "TIMESTAMP" | "TIMESTAMPTZ" | "DATETIME" => Type::Timestamp,
            "DATE" => Type::Date,
            _ => {
                return Err(refuse(format!("there is no type `{spelled:.60}`")).help(
                    "the types are BOOLEAN, SMALLINT, INTEGER, BIGINT, DECIMAL, DOUBLE, VARCHAR, \
                     TIMESTAMP and DATE",
                ));
            }
        })
    }
}
