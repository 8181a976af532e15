//! The arguments of an attribute.

use proc_macro2::TokenStream;
use syn::parse::Parser;
use syn::token::Paren;
use syn::{Expr, ExprArray, Ident, LitStr, Path};

#[derive(Default)]
pub struct Options {
    pub name: Option<LitStr>,
    pub open: Option<Path>,
    pub on_timer: Option<Path>,
    pub migrate: Option<Path>,
    /// The hook of each named state that has one.
    pub migrate_named: Vec<(Ident, Path)>,
    pub migrates_from: Option<ExprArray>,
    pub state_version: Option<Expr>,
    pub associative: bool,
}

impl Options {
    pub fn parse(args: TokenStream, allowed: &[&str]) -> syn::Result<Self> {
        let mut options = Options::default();
        let parser = syn::meta::parser(|meta| {
            match allowed.iter().find(|name| meta.path.is_ident(name)).copied() {
                Some("name") => options.name = Some(meta.value()?.parse()?),
                Some("open") => options.open = Some(meta.value()?.parse()?),
                Some("on_timer") => options.on_timer = Some(meta.value()?.parse()?),
                Some("migrate") if meta.input.peek(Paren) => meta.parse_nested_meta(|hook| {
                    let state = hook.path.require_ident()?.clone();
                    options.migrate_named.push((state, hook.value()?.parse()?));
                    Ok(())
                })?,
                Some("migrate") => options.migrate = Some(meta.value()?.parse()?),
                Some("migrates_from") => options.migrates_from = Some(meta.value()?.parse()?),
                Some("state_version") => options.state_version = Some(meta.value()?.parse()?),
                Some("associative") => options.associative = true,
                _ => return Err(meta.error(format!("expected one of: {}", allowed.join(", ")))),
            }
            Ok(())
        });
        parser.parse2(args.clone())?;
        let has_hook = options.migrate.is_some() || !options.migrate_named.is_empty();
        if has_hook && options.migrates_from.is_none() {
            let text = "`migrate` needs `migrates_from = [versions]`";
            return Err(syn::Error::new_spanned(args, text));
        }
        Ok(options)
    }
}
