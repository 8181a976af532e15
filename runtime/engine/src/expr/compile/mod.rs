//! Turns the texts of a step into trees that share one [`Reader`].

mod calls;
mod literals;
mod operators;

use std::ops::Range;

pub use calls::{Aggregate, AggregateFunction, ModuleCall};
use sqlparser::ast::{
    self, ExcludeSelectItem, OrderBySort, SelectItem, SelectItemQualifiedWildcardKind,
    WildcardAdditionalOptions,
};
use sqlparser::parser::Parser;

use super::projection::Part;
use super::syntax::{Compiled, Mistake, Source};
use super::{Expr, Projection, Reader, Scope, SortKey, write_name};
use crate::value::Field;

/// An expression of a list, with its name if it is a column or has an `AS`.
#[derive(Clone)]
pub struct Item {
    pub name: Option<String>,
    pub expr: Expr,
}

pub struct Compiler {
    pub reader: Reader,
    /// In an order in which none needs the result of a later one.
    pub calls: Vec<ModuleCall>,
    pub aggregates: Vec<Aggregate>,
    /// How many regular expressions it has compiled.
    regexes: usize,
}

/// One text on its way to a tree.
struct Lowering<'a> {
    compiler: &'a mut Compiler,
    source: &'a Source<'a>,
    /// The item at hand, for a mistake whose own place is not known.
    item: Range<usize>,
    depth: usize,
    /// Whether it is outside the aggregate functions of an `aggregate`, where no column is known.
    is_over_aggregates: bool,
}

impl Compiler {
    pub fn new(scope: Scope) -> Self {
        Compiler {
            reader: Reader::new(scope),
            calls: Vec::new(),
            aggregates: Vec::new(),
            regexes: 0,
        }
    }

    fn lowering<'a>(&'a mut self, source: &'a Source<'a>, item: Range<usize>) -> Lowering<'a> {
        Lowering { compiler: self, source, item, depth: 0, is_over_aggregates: false }
    }

    /// Compiles a text that is one expression.
    fn single(
        &mut self,
        text: &str,
        lower: impl FnOnce(&mut Lowering<'_>, &ast::Expr) -> Compiled<Expr>,
    ) -> Compiled<Expr> {
        let source = Source::new(text)?;
        match &source.list(|parser| parser.parse_expr())?[..] {
            [(expr, at)] => self.lowering(&source, at.clone()).root(|it| lower(it, expr)),
            items => Err(Mistake::new(items[1].1.clone(), "only one expression can be here")),
        }
    }

    pub fn expression(&mut self, text: &str) -> Compiled<Expr> {
        self.single(text, |lowering, expr| lowering.expr(expr))
    }

    pub fn condition(&mut self, text: &str) -> Compiled<Expr> {
        self.single(text, |lowering, expr| lowering.condition(expr))
    }

    /// A member of an `aggregate`. It adds to [`Self::aggregates`].
    pub fn over_aggregates(&mut self, text: &str) -> Compiled<Expr> {
        self.single(text, |lowering, expr| {
            lowering.is_over_aggregates = true;
            lowering.expr(expr)
        })
    }

    /// A field of `key_by`, as if it were named in an expression.
    pub fn field(&mut self, field: Field) -> Item {
        Item { name: field.path().last().cloned(), expr: Expr::Column(self.reader.column(field)) }
    }

    /// A list as in `select`, but with no `*`.
    pub fn items(&mut self, text: &str) -> Compiled<Vec<Item>> {
        let source = Source::new(text)?;
        let items = source.list(|parser| parser.parse_select_item())?;
        items.iter().map(|(item, at)| self.lowering(&source, at.clone()).item(item)).collect()
    }

    pub fn projection(&mut self, text: &str) -> Compiled<Projection> {
        let (source, mut parts, mut names) = (Source::new(text)?, Vec::new(), Vec::new());
        for (item, at) in source.list(|parser| parser.parse_select_item())? {
            let mut lowering = self.lowering(&source, at.clone());
            if let Some(all) = lowering.wildcard(&item)? {
                parts.push(all);
                continue;
            }
            let Item { name, expr } = lowering.item(&item)?;
            let name = name.unwrap_or_else(|| text[at.clone()].to_owned());
            if names.contains(&name) {
                let mistake = Mistake::new(at, format!("two members are called `{name}`"));
                return Err(mistake.help("give one another name with `AS`"));
            }
            let mut json = Vec::new();
            write_name(names.push_mut(name), &mut json);
            parts.push(Part::Member(json, expr));
        }
        for part in &mut parts {
            if let Part::All { except, .. } = part {
                except.extend_from_slice(&names);
            }
        }
        let wildcards = parts.iter().filter(|part| matches!(part, Part::All { .. })).count();
        Ok(Projection { parts, has_two_wildcards: wildcards > 1 })
    }

    /// All members of the value, but for any with this name.
    pub fn all_but(&mut self, name: &str) -> Projection {
        self.reader.list(None);
        let (except, is_csv) = (vec![name.to_owned()], self.reader.scope.is_csv(&[]));
        let parts = vec![Part::All { column: None, except, is_csv }];
        Projection { parts, has_two_wildcards: false }
    }

    pub fn order(&mut self, text: &str) -> Compiled<Vec<SortKey>> {
        let source = Source::new(text)?;
        let items = source.list(|parser: &mut Parser<'_>| parser.parse_order_by_expr())?;
        let key = |(item, at): &(ast::OrderByExpr, Range<usize>)| {
            let mut lowering = self.lowering(&source, at.clone());
            let expr = lowering.root(|it| it.expr(&item.expr))?;
            match (&expr, &item.options.sort) {
                (Expr::Constant(_), _) => Err(Mistake::new(at.clone(), "a constant sorts nothing")
                    .help("name a member, in double quotes if it has spaces")),
                (_, Some(OrderBySort::Using(_))) => Err(lowering.unsupported(at.clone())),
                (_, sort) => Ok(SortKey {
                    expr,
                    descends: *sort == Some(OrderBySort::Desc),
                    nulls_first: item.options.nulls_first == Some(true),
                }),
            }
        };
        items.iter().map(key).collect()
    }
}

impl Lowering<'_> {
    /// Makes a tree that is evaluated by itself, and tells its module calls so.
    fn root(&mut self, lower: impl FnOnce(&mut Self) -> Compiled<Expr>) -> Compiled<Expr> {
        let first = self.compiler.calls.len();
        let root = lower(self)?;
        for call in &mut self.compiler.calls[first..] {
            call.root.get_or_insert_with(|| root.clone());
        }
        Ok(root)
    }

    fn item(&mut self, item: &SelectItem) -> Compiled<Item> {
        let (expr, alias) = match item {
            SelectItem::UnnamedExpr(expr) => (expr, None),
            SelectItem::ExprWithAlias { expr, alias } => (expr, Some(alias.value.clone())),
            _ => return Err(self.unsupported(self.item.clone())),
        };
        let expr = self.root(|it| it.expr(expr))?;
        let own = match expr {
            Expr::Column(column) => self.compiler.reader.field(column).path().last().cloned(),
            _ => None,
        };
        Ok(Item { name: alias.or(own), expr })
    }

    fn wildcard(&mut self, item: &SelectItem) -> Compiled<Option<Part>> {
        let (path, options) = match item {
            SelectItem::Wildcard(options) => (Vec::new(), options),
            SelectItem::QualifiedWildcard(
                SelectItemQualifiedWildcardKind::ObjectName(name),
                options,
            ) => (names_of(name), options),
            _ => return Ok(None),
        };
        let WildcardAdditionalOptions {
            opt_exclude,
            opt_ilike: None,
            opt_except: None,
            opt_replace: None,
            opt_rename: None,
            opt_alias: None,
            ..
        } = options
        else {
            return Err(self.unsupported(self.item.clone()));
        };
        let excluded = match opt_exclude {
            Some(ExcludeSelectItem::Single(name)) => std::slice::from_ref(name),
            Some(ExcludeSelectItem::Multiple(names)) => names,
            None => &[],
        };
        let except: Vec<_> = excluded.iter().filter_map(|name| names_of(name).pop()).collect();
        let reader = &mut self.compiler.reader;
        // As columns, so that a misspelt one is noticed and not let through.
        for name in &except {
            reader.column(Field::at([&path[..], std::slice::from_ref(name)].concat()));
        }
        let is_csv = reader.scope.is_csv(&path);
        let column = (!path.is_empty()).then(|| reader.column(Field::at(path)));
        reader.list(column);
        Ok(Some(Part::All { column, except, is_csv }))
    }

    fn unsupported(&self, at: Range<usize>) -> Box<Mistake> {
        let text = &self.source.text[at.clone()];
        Mistake::new(at, format!("`{text:.60}` is SQL that an expression here cannot have"))
    }
}

fn names_of(name: &ast::ObjectName) -> Vec<String> {
    name.0.iter().filter_map(|part| Some(part.as_ident()?.value.clone())).collect()
}
