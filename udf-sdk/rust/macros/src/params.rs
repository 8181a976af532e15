//! What a function's parameters ask for.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Error, FnArg, GenericArgument, Pat, PathArguments, Signature, Type};

use crate::states::{self, StateParam, manifest_name};

/// A signature, sorted by what each parameter is for. Types have their lifetimes elided.
#[derive(Default)]
pub struct Params {
    /// The types of the leading parameters, which take values.
    pub values: Vec<TokenStream>,
    /// The name and value type of each collector. The first is the main output.
    pub outputs: Vec<(String, TokenStream)>,
    pub state: Option<TokenStream>,
    pub named_states: Vec<StateParam>,
    pub timers: bool,
    pub config: Option<TokenStream>,
    /// What to pass for each parameter after the values.
    pub args: Vec<TokenStream>,
}

impl Params {
    /// Reads `signature`, which must start with `values` value parameters beside any `self`.
    pub fn read(signature: &Signature, values: usize) -> syn::Result<Self> {
        let mut params = Params::default();
        for input in &signature.inputs {
            let FnArg::Typed(param) = input else { continue };
            if params.values.len() < values {
                params.values.push(elide(&param.ty));
                continue;
            }
            let Type::Reference(reference) = &*param.ty else {
                let text = "expected `&mut Collector<T>`, `&Context`, `&mut State<T>`, \
                            a named state, `&mut Timers` or a reference to the config";
                return Err(Error::new_spanned(&param.ty, text));
            };
            let (name, inner) = last_segment(&reference.elem);
            let arg = match (name.as_str(), inner, reference.mutability.is_some()) {
                ("Collector", Some(inner), true) => params.add_output(&param.pat, inner)?,
                ("State", Some(inner), true) => {
                    params.state = Some(inner);
                    quote!(__state)
                }
                ("ValueState" | "ListState" | "MapState", Some(_), is_mut) => {
                    let name = param_name(&param.pat, "a named state")?;
                    let (ty, position) = (elide(&reference.elem), params.named_states.len());
                    let state = StateParam { name, ty, is_mut, span: param.pat.span() };
                    params.named_states.push(state);
                    let (borrow, variable) = (reference.mutability, states::variable(position));
                    quote!(&#borrow #variable)
                }
                ("Timers", None, true) => {
                    params.timers = true;
                    quote!(__timers)
                }
                ("Context", None, false) => quote!(__context),
                (_, _, false) if params.config.is_none() => {
                    params.config = Some(elide(&reference.elem));
                    quote!(&__config)
                }
                _ => {
                    let text = "a function takes one config, by `&`: only the host keeps state";
                    return Err(Error::new_spanned(&param.ty, text));
                }
            };
            params.args.push(arg);
        }
        if params.values.len() < values {
            let text = format!("expected {values} value parameter(s) first");
            return Err(Error::new_spanned(signature, text));
        }
        Ok(params)
    }

    fn add_output(&mut self, pattern: &Pat, value: TokenStream) -> syn::Result<TokenStream> {
        self.outputs.push((param_name(pattern, "a collector")?, value));
        Ok(match self.outputs.len() {
            1 => quote!(__reply.main.typed()),
            _ => quote!(__named.next().unwrap().typed()),
        })
    }

    /// Refuses what only a `process` function may take.
    pub fn without_plain_state(self, signature: &Signature) -> syn::Result<Self> {
        if self.state.is_some() || self.timers {
            return Err(Error::new_spanned(signature, "state and timers need `#[process]`"));
        }
        Ok(self)
    }

    /// Refuses named states too.
    pub fn stateless(self, signature: &Signature) -> syn::Result<Self> {
        if let Some(state) = self.named_states.first() {
            return Err(Error::new(
                state.span,
                "a named state needs `#[process]` or `#[aggregate]`",
            ));
        }
        self.without_plain_state(signature)
    }

    /// Refuses collectors, for a function that gives its result another way.
    pub fn silent(self, signature: &Signature) -> syn::Result<Self> {
        if !self.outputs.is_empty() {
            return Err(Error::new_spanned(signature, "this function cannot take a `Collector`"));
        }
        self.without_plain_state(signature)
    }

    /// The type of the main output.
    pub fn main_output(&self, signature: &Signature) -> syn::Result<TokenStream> {
        let missing = || Error::new_spanned(signature, "add a parameter `out: &mut Collector<T>`");
        self.outputs.first().map(|(_, value)| value.clone()).ok_or_else(missing)
    }
}

fn param_name(pattern: &Pat, what: &str) -> syn::Result<String> {
    match pattern {
        Pat::Ident(name) => Ok(manifest_name(&name.ident)),
        _ => Err(Error::new_spanned(pattern, format!("{what} needs a name"))),
    }
}

/// The last name in a type's path, and its first type argument.
pub fn last_segment(ty: &Type) -> (String, Option<TokenStream>) {
    let Type::Path(path) = ty else { return Default::default() };
    let Some(segment) = path.path.segments.last() else { return Default::default() };
    let inner = match &segment.arguments {
        PathArguments::AngleBracketed(list) => list.args.iter().find_map(|arg| match arg {
            GenericArgument::Type(inner) => Some(elide(inner)),
            _ => None,
        }),
        _ => None,
    };
    (segment.ident.to_string(), inner)
}

/// The type with `'_` for every lifetime, so that it can be named outside its function.
pub fn elide(ty: &impl ToTokens) -> TokenStream {
    let mut in_lifetime = false;
    let replace = |token: TokenTree| {
        let starts_lifetime = matches!(&token, TokenTree::Punct(mark) if mark.as_char() == '\'');
        match (std::mem::replace(&mut in_lifetime, starts_lifetime), token) {
            (true, token) => Ident::new("_", token.span()).into(),
            (_, TokenTree::Group(g)) => Group::new(g.delimiter(), elide(&g.stream())).into(),
            (_, token) => token,
        }
    };
    ty.to_token_stream().into_iter().map(replace).collect::<TokenStream>()
}
