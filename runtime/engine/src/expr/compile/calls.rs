//! Lowers calls: of scalar functions, of aggregate functions and of modules.

use std::ops::{Range, RangeInclusive};

use sqlparser::ast::{self, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArguments};

use super::{Lowering, names_of};
use crate::expr::eval::Context;
use crate::expr::functions::Function;
use crate::expr::pattern::{Action, Matcher, Pattern, Syntax};
use crate::expr::syntax::{Compiled, Mistake};
use crate::expr::{Expr, Number, Value};

const MAX_MODULE_CALLS: usize = 32;
const MAX_REGEXES: usize = 256;

const CONTEXT: [(&str, Context); 6] = [
    ("record_key", Context::Key),
    ("record_value", Context::Value),
    ("record_time", Context::Time),
    ("window_start", Context::WindowStart),
    ("window_end", Context::WindowEnd),
    ("now", Context::Now),
];
/// The names that [`Lowering::scalar`] knows by itself.
const SPECIAL: [&str; 7] =
    ["coalesce", "ifnull", "if", "date_part", "regexp_matches", "regexp_extract", "regexp_replace"];
/// Each is a function too.
const TIME_PARTS: [&str; 14] = [
    "year",
    "quarter",
    "month",
    "week",
    "day",
    "hour",
    "minute",
    "second",
    "epoch",
    "dow",
    "doy",
    "isodow",
    "dayofweek",
    "dayofyear",
];

const HALF: Number = Number::Float(0.5);
const AGGREGATES: [(&str, AggregateFunction, usize); 13] = [
    ("count", AggregateFunction::Count, 1),
    ("sum", AggregateFunction::Sum, 1),
    ("avg", AggregateFunction::Avg, 1),
    ("min", AggregateFunction::Min, 1),
    ("max", AggregateFunction::Max, 1),
    ("first", AggregateFunction::First, 1),
    ("last", AggregateFunction::Last, 1),
    ("approx_distinct", AggregateFunction::ApproxDistinct, 1),
    ("approx_count_distinct", AggregateFunction::ApproxDistinct, 1),
    ("median", AggregateFunction::Percentile(HALF), 1),
    ("percentile", AggregateFunction::Percentile(HALF), 2),
    ("quantile_cont", AggregateFunction::Percentile(HALF), 2),
    ("approx_percentile", AggregateFunction::ApproxPercentile(HALF), 2),
];

#[derive(Clone, Copy)]
pub enum AggregateFunction {
    Count,
    Sum,
    Avg,
    Min,
    Max,
    First,
    Last,
    Distinct,
    ApproxDistinct,
    /// With the fraction, from 0 to 1.
    Percentile(Number),
    ApproxPercentile(Number),
}

#[derive(Clone)]
pub struct Aggregate {
    pub function: AggregateFunction,
    pub operand: Expr,
    /// Its `FILTER`, and the number of the first aggregate with the same.
    pub filter: Option<(Expr, usize)>,
    /// The call in one spelling, by which a checkpoint knows it.
    pub text: String,
}

/// `MODULE.FUNCTION(...)`.
#[derive(Clone)]
pub struct ModuleCall {
    pub function: String,
    /// The text that it is in, and its place there.
    pub source: (String, Range<usize>),
    /// The whole tree, whose evaluation says whether a record needs the call.
    pub root: Option<Expr>,
}

impl Lowering<'_> {
    pub fn call(&mut self, call: &ast::Function) -> Compiled<Expr> {
        let at = self.place_of(call.name.0.iter().filter_map(|part| part.as_ident()));
        let is_plain = call.over.is_none()
            && call.null_treatment.is_none()
            && call.within_group.is_empty()
            && call.parameters == FunctionArguments::None;
        let list = match &call.args {
            FunctionArguments::List(list) if is_plain && list.clauses.is_empty() => list,
            _ => return Err(self.unsupported(self.item.clone())),
        };
        let names = names_of(&call.name);
        let name = names.join(".").to_ascii_lowercase();
        let mut arguments = Vec::new();
        for argument in &list.args {
            match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => arguments.push(expr),
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard)
                    if name == "count" && list.args.len() == 1 => {}
                _ => return Err(Mistake::new(at, "its arguments must be plain expressions")),
            }
        }
        let is_distinct = list.duplicate_treatment == Some(DuplicateTreatment::Distinct);
        if is_distinct && (name != "count" || arguments.is_empty()) {
            return Err(Mistake::new(at, "only `count` of a value takes `DISTINCT`"));
        }
        match AGGREGATES.iter().find(|(known, ..)| *known == name) {
            Some((_, function, arity)) => {
                let least = if name == "count" { 0 } else { *arity };
                check_arity(&name, arguments.len(), least..=*arity, &at)?;
                let function = if is_distinct { AggregateFunction::Distinct } else { *function };
                self.aggregate(function, call, &arguments, at)
            }
            None if call.filter.is_some() => {
                Err(Mistake::new(at, "only an aggregate function takes a `FILTER`"))
            }
            None if names.len() > 1 => self.module_call(names.join("."), &arguments, at),
            None => self.scalar(&name, &arguments, at),
        }
    }

    fn scalar(&mut self, name: &str, arguments: &[&ast::Expr], at: Range<usize>) -> Compiled<Expr> {
        let arity = |range| check_arity(name, arguments.len(), range, &at);
        if let Some((_, context)) = CONTEXT.iter().find(|(known, _)| *known == name) {
            if self.is_over_aggregates && matches!(context, Context::Value) {
                return Err(Mistake::new(at, "`record_value` is outside any aggregate function"));
            }
            self.compiler.reader.reads_all |= matches!(context, Context::Value);
            return arity(0..=0).map(|()| Expr::Context(*context));
        }
        match name {
            "coalesce" | "ifnull" => {
                arity(1..=usize::MAX)?;
                arguments
                    .iter()
                    .map(|it| self.expr(it))
                    .collect::<Compiled<_>>()
                    .map(Expr::Coalesce)
            }
            "if" => {
                arity(3..=3)?;
                self.case(None, [[arguments[0], arguments[1]]], Some(arguments[2]))
            }
            "date_part" => {
                arity(2..=2)?;
                let part = self.constant_text(arguments[0], "the part")?;
                self.time_part(&part, arguments[1])
            }
            "regexp_matches" | "regexp_like" => {
                arity(2..=3)?;
                let flags = self.flags(arguments.get(2), "i")?;
                let operands = [arguments[0], arguments[1]];
                self.pattern(operands, Syntax::Regex, flags.contains('i'), |_| Ok(Action::Test))
            }
            "regexp_extract" => {
                arity(2..=3)?;
                self.pattern([arguments[0], arguments[1]], Syntax::Regex, false, |this| {
                    let Some(group) = arguments.get(2) else { return Ok(Action::Extract(0)) };
                    match this.expr(group)? {
                        Expr::Constant(Value::Number(Number::Int(n @ 0..))) => {
                            Ok(Action::Extract(n as usize))
                        }
                        _ => Err(Mistake::new(this.place(group), "the group must be a number")),
                    }
                })
            }
            "regexp_replace" => {
                arity(3..=4)?;
                let flags = self.flags(arguments.get(3), "gi")?;
                let operands = [arguments[0], arguments[1]];
                self.pattern(operands, Syntax::Regex, flags.contains('i'), |this| {
                    Ok(Action::Replace { with: this.expr(arguments[2])?, all: flags.contains('g') })
                })
            }
            _ => self.function(name, arguments, at),
        }
    }

    /// A call of a function from the tables.
    pub fn function(
        &mut self,
        name: &str,
        arguments: &[&ast::Expr],
        at: Range<usize>,
    ) -> Compiled<Expr> {
        let Some(function) = Function::named(name) else {
            let known = Function::all().flat_map(|function| function.names).copied();
            let others = CONTEXT.map(|it| it.0).into_iter().chain(AGGREGATES.map(|it| it.0));
            let help = match crate::nearest(name, known.chain(SPECIAL).chain(others)) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => format!("a module's function is called as `MODULE.{name}`"),
            };
            return Err(Mistake::new(at, format!("there is no function `{name}`")).help(help));
        };
        check_arity(name, arguments.len(), function.arity.clone(), &at)?;
        let operands: Vec<_> = arguments.iter().map(|it| self.expr(it)).collect::<Compiled<_>>()?;
        if let Some((index, check)) = function.check
            && let Expr::Constant(Value::Text(text)) = &operands[index]
        {
            check(text).map_err(|why| Mistake::new(self.place(arguments[index]), why))?;
        }
        Ok(Expr::Function(function, operands))
    }

    pub fn time_part(&mut self, part: &str, time: &ast::Expr) -> Compiled<Expr> {
        let part = part.trim_matches('\'').to_ascii_lowercase();
        let name = part.strip_suffix('s').unwrap_or(&part);
        if !TIME_PARTS.contains(&name) {
            let mistake = Mistake::new(self.item.clone(), format!("a time has no part `{part}`"));
            return Err(mistake.help(format!("the parts are {}", TIME_PARTS.join(", "))));
        }
        self.function(name, &[time], self.place(time))
    }

    fn flags(&mut self, flags: Option<&&ast::Expr>, known: &str) -> Compiled<String> {
        let Some(expr) = flags else { return Ok(String::new()) };
        match self.constant_text(expr, "the flags")? {
            flags if flags.chars().all(|flag| known.contains(flag)) => Ok(flags),
            _ => Err(Mistake::new(self.place(expr), format!("the flags here are '{known}'"))),
        }
    }

    pub fn pattern(
        &mut self,
        [subject, source]: [&ast::Expr; 2],
        syntax: Syntax,
        ignores_case: bool,
        action: impl FnOnce(&mut Self) -> Compiled<Action>,
    ) -> Compiled<Expr> {
        let at = self.place(source);
        let (subject, source, action) = (self.expr(subject)?, self.expr(source)?, action(self)?);
        let mut pattern = Pattern { subject, source, compiled: None, syntax, ignores_case, action };
        if let Expr::Constant(Value::Text(source)) = &pattern.source {
            let matcher = pattern.compile(source).map_err(|why| Mistake::new(at.clone(), why))?;
            self.compiler.regexes += usize::from(matches!(matcher, Matcher::Regex(_)));
            if self.compiler.regexes > MAX_REGEXES {
                let message = format!("a step may have up to {MAX_REGEXES} patterns");
                return Err(Mistake::new(at, message).help("join some with `|` in one"));
            }
            pattern.compiled = Some(matcher);
        }
        Ok(Expr::Pattern(Box::new(pattern)))
    }

    fn module_call(
        &mut self,
        function: String,
        arguments: &[&ast::Expr],
        at: Range<usize>,
    ) -> Compiled<Expr> {
        if self.is_over_aggregates {
            let mistake = Mistake::new(at, "a module cannot be called on an aggregate's result");
            return Err(mistake.help("call it in a `select` after this step"));
        }
        check_arity(&function, arguments.len(), 1..=usize::MAX, &at)?;
        let argument = match arguments {
            [only] => self.expr(only)?,
            _ => self.function("json_array", arguments, at.clone())?,
        };
        let calls = &mut self.compiler.calls;
        if calls.len() == MAX_MODULE_CALLS {
            let message = format!("a step may have up to {MAX_MODULE_CALLS} calls of modules");
            return Err(Mistake::new(at, message));
        }
        calls.push(ModuleCall { function, source: (self.source.text.to_owned(), at), root: None });
        Ok(Expr::Call(calls.len() - 1, Box::new(argument)))
    }

    fn aggregate(
        &mut self,
        mut function: AggregateFunction,
        call: &ast::Function,
        arguments: &[&ast::Expr],
        at: Range<usize>,
    ) -> Compiled<Expr> {
        if !std::mem::replace(&mut self.is_over_aggregates, false) {
            let message = format!("`{}` is an aggregate function, and cannot be here", call.name);
            return Err(Mistake::new(at, message)
                .help("use it in a step's `aggregate`, and not inside another one"));
        }
        if let (
            AggregateFunction::Percentile(fraction) | AggregateFunction::ApproxPercentile(fraction),
            [_, given],
        ) = (&mut function, arguments)
        {
            *fraction = match self.expr(given)? {
                Expr::Constant(Value::Number(it)) if (0.0..=1.0).contains(&it.to_f64()) => it,
                _ => {
                    let message = "the fraction must be a number from 0 to 1, such as 0.95";
                    return Err(Mistake::new(self.place(given), message));
                }
            };
        }
        let (mut filter, mut operand) = (None, Expr::Constant(Value::Bool(true)));
        // The tree tells a module in the operand which records the filter leaves out.
        self.root(|this| {
            filter = call.filter.as_ref().map(|it| this.condition(it)).transpose()?;
            if let Some(argument) = arguments.first() {
                operand = this.expr(argument)?;
            }
            let branches = vec![[
                filter.clone().unwrap_or(Expr::Constant(Value::Bool(true))),
                operand.clone(),
            ]];
            Ok(Expr::Case {
                subject: None,
                branches,
                otherwise: Box::new(Expr::Constant(Value::Null)),
            })
        })?;
        self.is_over_aggregates = true;
        if let (
            AggregateFunction::Sum | AggregateFunction::Avg | AggregateFunction::Count,
            Expr::Column(column),
        ) = (function, &operand)
        {
            self.compiler.reader.mark_added(*column);
        }
        let (aggregates, [own, filter_text]) =
            (&mut self.compiler.aggregates, self.source.spell_call(at.start));
        let text = format!("{own} {filter_text}").trim_end().to_owned();
        let known = aggregates.iter().position(|other| other.text == text);
        Ok(Expr::Aggregate(known.unwrap_or_else(|| {
            let same = aggregates.iter().position(|it| {
                it.filter.is_some() && it.text.ends_with(&format!(") {filter_text}"))
            });
            let filter = filter.map(|filter| (filter, same.unwrap_or(aggregates.len())));
            aggregates.push(Aggregate { function, operand, filter, text });
            aggregates.len() - 1
        })))
    }
}

fn check_arity(
    name: &str,
    given: usize,
    arity: RangeInclusive<usize>,
    at: &Range<usize>,
) -> Compiled<()> {
    let wanted = match (*arity.start(), *arity.end()) {
        _ if arity.contains(&given) => return Ok(()),
        (1, 1) => "1 argument".to_owned(),
        (least, usize::MAX) => format!("{least} or more arguments"),
        (least, most) if least == most => format!("{least} arguments"),
        (least, most) => format!("{least} or {most} arguments"),
    };
    Err(Mistake::new(at.clone(), format!("`{name}` takes {wanted}, and has {given}")))
}
