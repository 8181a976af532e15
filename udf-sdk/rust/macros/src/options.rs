//! The arguments of an attribute.

use proc_macro2::TokenStream;
use syn::parse::Parser;
use syn::{ExprArray, LitInt, LitStr, Path};

#[derive(Default)]
pub struct Options {
    pub name: Option<LitStr>,
    pub open: Option<Path>,
    pub on_timer: Option<Path>,
    pub migrate: Option<Path>,
    pub migrates_from: Option<ExprArray>,
    pub state_version: Option<LitInt>,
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
                Some("migrate") => options.migrate = Some(meta.value()?.parse()?),
                Some("migrates_from") => options.migrates_from = Some(meta.value()?.parse()?),
                Some("state_version") => options.state_version = Some(meta.value()?.parse()?),
                Some("associative") => options.associative = true,
                _ => return Err(meta.error(format!("expected one of: {}", allowed.join(", ")))),
            }
            Ok(())
        });
        parser.parse2(args.clone())?;
        if options.migrate.is_some() != options.migrates_from.is_some() {
            let text = "`migrate = f` and `migrates_from = [versions]` go together";
            return Err(syn::Error::new_spanned(args, text));
        }
        Ok(options)
    }
}
