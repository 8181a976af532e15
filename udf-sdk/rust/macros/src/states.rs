//! The code that declares a function's named states and hands them to it.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Error, LitByteStr, Path};

/// In `merge`, what a parameter for a state of the other accumulator starts with.
const OTHER: &str = "other_";

/// A parameter that is a `ValueState`, a `ListState` or a `MapState`.
pub struct StateParam {
    pub name: String,
    pub ty: TokenStream,
    pub is_mut: bool,
    pub span: Span,
}

/// The name of an output or a state. It stays the same when a parameter is marked as unused.
pub fn manifest_name(parameter: &Ident) -> String {
    parameter.unraw().to_string().trim_start_matches('_').to_owned()
}

/// The variable that is passed for a signature's named state at `position`.
pub fn variable(position: usize) -> Ident {
    format_ident!("__named_state_{position}")
}

/// A function's named states in the manifest's order: those of a `process` function, or of `add`.
pub struct States<'a>(pub &'a [StateParam]);

impl States<'_> {
    fn find(&self, name: &str, span: Span) -> syn::Result<(usize, &StateParam)> {
        self.0.iter().enumerate().find(|(_, state)| state.name == name).ok_or_else(|| {
            let text = format!(
                "there is no state `{name}`: a parameter of the `process` function or of `add` declares it"
            );
            Error::new(span, text)
        })
    }

    /// An expression for each one's entry in the manifest.
    pub fn describe(&self, hooks: &[(Ident, Path)]) -> Vec<TokenStream> {
        let describe = |StateParam { name, ty, .. }: &StateParam| {
            let migrates = hooks.iter().any(|(state, _)| manifest_name(state) == *name);
            quote!(<#ty as __rt::Named>::describe(#name, #migrates))
        };
        self.0.iter().map(describe).collect()
    }

    /// For each hook, an arm of a `match` on the name of the state to migrate.
    pub fn migration_arms(&self, hooks: &[(Ident, Path)]) -> syn::Result<TokenStream> {
        let arm = |(state, hook): &(Ident, Path)| {
            let (_, StateParam { name, ty, .. }) =
                self.find(&manifest_name(state), state.span())?;
            let name = LitByteStr::new(name.as_bytes(), state.span());
            let value = quote!(<#ty as __rt::Named>::Value);
            Ok(quote!(Some(#name) => __rt::replace_state::<#value>(__reply, #hook(__old)?),))
        };
        hooks.iter().map(arm).collect()
    }

    /// Defines each [`variable`] for the signature that declares the states.
    pub fn bind(&self) -> syn::Result<TokenStream> {
        self.bind_each(self.0, |_| None)
    }

    /// The same for an aggregate's `result`.
    pub fn bind_result(&self, params: &[StateParam]) -> syn::Result<TokenStream> {
        match params.iter().find(|param| param.is_mut) {
            Some(param) => {
                Err(Error::new(param.span, "`result` only reads a state: take it by `&`"))
            }
            None => self.bind_each(params, |_| None),
        }
    }

    /// The same for an aggregate's `merge`.
    pub fn bind_merge(&self, params: &[StateParam]) -> syn::Result<TokenStream> {
        let is_other = |param: &StateParam| param.name.starts_with(OTHER);
        let is_own =
            |param: &StateParam| param.is_mut && self.find(&param.name, param.span).is_ok();
        for param in params.iter().filter(|param| !is_own(param)) {
            if param.is_mut || !is_other(param) {
                let text = "`merge` takes a state of `add` as `NAME: &mut`, and the other \
                            accumulator's as `other_NAME: &`";
                return Err(Error::new(param.span, text));
            }
        }
        self.bind_each(params, |param| param.name.strip_prefix(OTHER).filter(|_| !param.is_mut))
    }

    /// `merged` gives the state's name if a parameter is for the other accumulator.
    fn bind_each(
        &self,
        params: &[StateParam],
        merged: impl Fn(&StateParam) -> Option<&str>,
    ) -> syn::Result<TokenStream> {
        let bind = |(position, param): (usize, &StateParam)| {
            let (name, is_merged) = (merged(param).unwrap_or(&param.name), merged(param).is_some());
            // The declared type, so that the compiler refuses a parameter of another.
            let (index, StateParam { ty, .. }) = self.find(name, param.span)?;
            let (index, variable) = (index as u8, variable(position));
            let id = quote!(__rt::StateId { name: #name, index: #index, is_merged: #is_merged });
            Ok(quote!(let mut #variable = <#ty as __rt::Named>::bind(#id);))
        };
        params.iter().enumerate().map(bind).collect()
    }
}
