//! The code that registers a function and calls it.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, ImplItem, ItemFn, ItemImpl, ReturnType, Signature};

use crate::options::Options;
use crate::params::{Params, elide, last_segment};
use crate::states::States;

/// How a stateless function gives its output.
pub enum Shape {
    Collect,
    Map,
    Filter,
}

/// What differs between the kinds.
struct Export<'a> {
    name: String,
    kind: TokenStream,
    input: &'a TokenStream,
    /// An expression for the main output's `ValueType`.
    output: TokenStream,
    /// Every collector, the main one included.
    outputs: &'a [(String, TokenStream)],
    state: Option<TokenStream>,
    /// What wraps the value that `migrate` returns, to make it a state.
    wrap_state: TokenStream,
    named_states: States<'a>,
    merge: bool,
    config: Option<&'a TokenStream>,
    /// Answers a call, given `__op`, `__input`, `__reply` and `__config`.
    body: TokenStream,
}

impl<'a> Export<'a> {
    fn new(name: String, kind: TokenStream, params: &'a Params, output: TokenStream) -> Self {
        Export {
            name,
            kind,
            input: &params.values[0],
            output,
            outputs: &params.outputs,
            state: None,
            wrap_state: quote!(),
            named_states: States(&params.named_states),
            merge: false,
            config: params.config.as_ref(),
            body: quote!(),
        }
    }

    /// Code that answers a `MIGRATE` call and returns.
    fn migration(&self, options: &Options) -> syn::Result<TokenStream> {
        let (Some(state), Some(_)) = (&self.state, &options.migrates_from) else {
            return Ok(quote!());
        };
        let wrap = &self.wrap_state;
        let plain = match &options.migrate {
            Some(hook) => quote!(__rt::replace_state::<#state>(__reply, #wrap(#hook(__old)?))),
            None => quote!(__rt::keep_state::<#state>(__reply, __old)),
        };
        let named = self.named_states.migration_arms(&options.migrate_named)?;
        Ok(quote! {
            if __op == __rt::Op::Migrate {
                return __rt::migrate(__input, __reply, |__name, __old, __reply| match __name {
                    None => #plain,
                    #named
                    Some(_) => __rt::keep_state::<Vec<u8>>(__reply, __old),
                });
            }
        })
    }

    fn register(self, options: &Options) -> syn::Result<TokenStream> {
        let migration = self.migration(options)?;
        let named_states = self.named_states.describe(&options.migrate_named);
        let Export { kind, input, output, merge, body, .. } = self;
        let name = options.name.as_ref().map_or(self.name, syn::LitStr::value);
        let named = self.outputs.iter().skip(1).map(|(name, value)| {
            let value = output_type(value);
            quote!(__rt::NamedOutput { name: #name.into(), value_type: #value })
        });
        let state = self.state.iter().map(output_type);
        let (version, from) = (options.state_version.iter(), options.migrates_from.iter());
        let associative = options.associative;
        let config = match (&options.open, self.config) {
            (Some(open), _) => quote!(#open(__rt::config(__input)?, &__rt::files(__input))?),
            (None, Some(config)) => quote!(__rt::config::<#config>(__input)?),
            (None, None) => quote!(()),
        };
        Ok(quote! {
            const _: () = {
                use ::wasmill_udf::{Input as __Input, rt as __rt};
                fn __describe() -> __rt::FunctionInfo {
                    let input = <#input as __rt::ProcessInput>::TYPE;
                    let mut info = __rt::FunctionInfo::new(#name, __rt::Kind::#kind, input, #output);
                    info.inputs = <#input as __rt::ProcessInput>::INPUTS.to_vec();
                    info.outputs = vec![#(#named),*];
                    info.states = vec![#(#named_states),*];
                    info.associative = #associative;
                    info.merge = #merge;
                    #(info.state = Some(#state);)*
                    #(info.state_version = #version;)*
                    #(info.migrates_from = #from.to_vec();)*
                    info
                }
                fn __open(__input: &[u8]) -> ::wasmill_udf::Result<__rt::Handler> {
                    let __config = #config;
                    Ok(Box::new(move |__op, __input, __reply| { #migration #body }))
                }
                extern "C" fn __register() {
                    __rt::register(&__rt::Export { describe: __describe, open: __open });
                }
                #[used]
                #[cfg_attr(target_family = "wasm", unsafe(link_section = ".init_array"))]
                static __CONSTRUCTOR: extern "C" fn() = __register;
            };
        })
    }
}

fn output_type(value: &TokenStream) -> TokenStream {
    quote!(<#value as ::wasmill_udf::Output>::TYPE)
}

/// `function(first, ..)` with the arguments that `params` ask for, as a `Result<()>`.
fn call(function: &impl quote::ToTokens, first: TokenStream, params: &Params) -> TokenStream {
    let args = &params.args;
    quote!({
        let mut __named = __reply.named.iter_mut();
        __rt::Returned::<()>::into_result(#function(#first, #(#args),*))
    })
}

pub fn flat_map(shape: Shape, options: &Options, function: &ItemFn) -> syn::Result<TokenStream> {
    let Signature { ident, output, .. } = &function.sig;
    let params = Params::read(&function.sig, 1)?;
    let params = match shape {
        Shape::Collect => params.stateless(&function.sig)?,
        Shape::Map | Shape::Filter => params.silent(&function.sig)?.stateless(&function.sig)?,
    };
    let (input, args) = (&params.values[0], &params.args);
    let value = quote!(__Input::read(__frame.value())?);
    let (output, each) = match (shape, output) {
        (Shape::Collect, _) => {
            (output_type(&params.main_output(&function.sig)?), call(ident, value, &params))
        }
        (Shape::Map, ReturnType::Type(_, returned)) => {
            let returned = elide(returned);
            let each = quote!(__rt::emit_returned(&mut __reply.main, #ident(#value, #(#args),*)));
            (output_type(&quote!(<#returned as __rt::Mapped>::Value)), each)
        }
        (Shape::Filter, ReturnType::Type(..)) => {
            let each = quote! {
                if __rt::Returned::<bool>::into_result(#ident(#value, #(#args),*))? {
                    __reply.main.forward(__frame);
                }
                Ok(())
            };
            (quote!(<#input as __Input>::TYPE), each)
        }
        _ => return Err(Error::new_spanned(&function.sig, "this function must return a value")),
    };
    let body = quote!(__rt::each_record(__input, __reply, |__frame, __context, __reply| { #each }));
    let export = Export::new(ident.to_string(), quote!(FlatMap), &params, output);
    Export { body, ..export }.register(options)
}

pub fn reduce(options: &Options, function: &ItemFn) -> syn::Result<TokenStream> {
    let ident = &function.sig.ident;
    let params = Params::read(&function.sig, 2)?.silent(&function.sig)?.stateless(&function.sig)?;
    let (value, args) = (&params.values[0], &params.args);
    let body = quote! {
        __rt::fold::<#value>(__op, __input, __reply, |__acc, __frame, __context| {
            let __next = __Input::read(__frame.value()).map_err(__rt::Fold::Unread)?;
            *__acc = Some(match __acc.take() {
                None => __next,
                Some(__total) => {
                    __rt::Returned::<#value>::into_result(#ident(__total, __next, #(#args),*))
                        .map_err(__rt::Fold::Failed)?
                }
            });
            Ok(())
        })
    };
    let export = Export::new(ident.to_string(), quote!(Reduce), &params, output_type(value));
    Export { body, state: Some(value.clone()), ..export }.register(options)
}

pub fn aggregate(options: &Options, block: &ItemImpl) -> syn::Result<TokenStream> {
    let acc = &block.self_ty;
    let find = |name: &str| {
        block.items.iter().find_map(|item| match item {
            ImplItem::Fn(method) if method.sig.ident == name => Some(&method.sig),
            _ => None,
        })
    };
    let need = |name: &str| {
        find(name).ok_or_else(|| Error::new_spanned(acc, format!("add a method `{name}`")))
    };
    let (add, result) = (need("add")?, need("result")?);
    let add_params = Params::read(add, 1)?.silent(add)?;
    let result_params = Params::read(result, 0)?.without_plain_state(result)?;
    let merge_params = find("merge").map(|f| Params::read(f, 1)?.silent(f)).transpose()?;

    let states = States(&add_params.named_states);
    let (bind_add, bind_result) =
        (states.bind()?, states.bind_result(&result_params.named_states)?);
    let bind_merge =
        merge_params.as_ref().map(|it| states.bind_merge(&it.named_states)).transpose()?;
    let fold = if add_params.named_states.is_empty() { quote!(fold) } else { quote!(fold_once) };

    let state = quote!(::wasmill_udf::Json<#acc>);
    let merge = merge_params.iter().map(|Params { args, .. }| {
        quote! {
            if __frame.tag() == __rt::Tag::MERGE {
                let __other: #state = __Input::read(__frame.value()).map_err(__rt::Fold::Unread)?;
                #bind_merge
                let __merged = <#acc>::merge(__acc.get_or_insert_default(), __other.0, #(#args),*);
                return __rt::Returned::<()>::into_result(__merged).map_err(__rt::Fold::Failed);
            }
        }
    });
    let add_args = &add_params.args;
    let borrow = result.receiver().filter(|this| this.reference.is_some()).map(|_| quote!(&mut));
    let finished = quote!(#borrow <#state as __Input>::read(__frame.value())?.0);
    let result_call = call(&quote!(<#acc>::result), finished, &result_params);
    let body = quote! {
        if __op == __rt::Op::Result {
            return __rt::each_record(__input, __reply, |__frame, __context, __reply| {
                #bind_result
                #result_call
            });
        }
        __rt::#fold::<#state>(__op, __input, __reply, |__acc, __frame, __context| {
            #(#merge)*
            let __next = __Input::read(__frame.value()).map_err(__rt::Fold::Unread)?;
            #bind_add
            let __added = <#acc>::add(__acc.get_or_insert_default(), __next, #(#add_args),*);
            __rt::Returned::<()>::into_result(__added).map_err(__rt::Fold::Failed)
        })
    };
    let output = output_type(&result_params.main_output(result)?);
    let all = [Some(&add_params), Some(&result_params), merge_params.as_ref()];
    let export = Export {
        outputs: &result_params.outputs,
        state: Some(state),
        wrap_state: quote!(::wasmill_udf::Json),
        merge: merge_params.is_some(),
        config: all.into_iter().flatten().find_map(|params| params.config.as_ref()),
        body,
        ..Export::new(snake_case(&last_segment(acc).0), quote!(Aggregate), &add_params, output)
    };
    export.register(options)
}

pub fn process(options: &Options, function: &ItemFn) -> syn::Result<TokenStream> {
    let ident = &function.sig.ident;
    let params = Params::read(&function.sig, 1)?;
    let on_record = call(ident, quote!(__rt::ProcessInput::read(__value, __context)?), &params);
    let on_timer = match &options.on_timer {
        Some(on_timer) => call(on_timer, quote!(__timer), &params),
        None if params.timers => {
            return Err(Error::new_spanned(ident, "timers need `#[process(on_timer = f)]`"));
        }
        None => quote!(Ok(())),
    };
    let state = params.state.clone().unwrap_or_else(|| quote!(Vec<u8>));
    let bind = States(&params.named_states).bind()?;
    let body = quote! {
        __rt::process::<#state>(__input, __reply, |__event, __context, __state, __timers, __reply| {
            #bind
            match __event {
                __rt::Event::Record(__value) => #on_record,
                __rt::Event::Timer(__timer) => #on_timer,
            }
        })
    };
    let output = output_type(&params.main_output(&function.sig)?);
    let export = Export::new(ident.to_string(), quote!(Process), &params, output);
    Export { body, state: Some(state), ..export }.register(options)
}

fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.extend(letter.to_lowercase());
    }
    snake
}
