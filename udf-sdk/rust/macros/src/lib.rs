//! The attribute macros of `wasmill-udf`. Use them through that crate.

mod expand;
mod options;
mod params;
mod states;

use proc_macro::TokenStream;
use syn::parse::Parse;

use expand::Shape;
use options::Options;

fn run<T: Parse>(
    args: TokenStream,
    item: TokenStream,
    allowed: &[&str],
    expand: impl FnOnce(&Options, &T) -> syn::Result<proc_macro2::TokenStream>,
) -> TokenStream {
    let generated = Options::parse(args.into(), allowed)
        .and_then(|options| expand(&options, &syn::parse(item.clone())?))
        .unwrap_or_else(syn::Error::into_compile_error);
    // The item stays as it was written, so that it can be called and tested as it is.
    TokenStream::from_iter([item, generated.into()])
}

const STATELESS: &[&str] = &["name", "open"];

/// Exports `fn(value, &mut Collector<T>)`, which emits any number of records for each.
///
/// Options: `name = "..."` in place of the function's own; `open = f`, where
/// `fn f(config: C, files: &Files) -> Result<T>` makes the `&T` that the function takes.
#[proc_macro_attribute]
pub fn flat_map(args: TokenStream, item: TokenStream) -> TokenStream {
    run(args, item, STATELESS, |options, f| expand::flat_map(Shape::Collect, options, f))
}

/// Exports `fn(value) -> T`, which replaces each record's value. Options as for `flat_map`.
#[proc_macro_attribute]
pub fn map(args: TokenStream, item: TokenStream) -> TokenStream {
    run(args, item, STATELESS, |options, f| expand::flat_map(Shape::Map, options, f))
}

/// Exports `fn(value) -> bool`, which keeps or drops each record. Options as for `flat_map`.
#[proc_macro_attribute]
pub fn filter(args: TokenStream, item: TokenStream) -> TokenStream {
    run(args, item, STATELESS, |options, f| expand::flat_map(Shape::Filter, options, f))
}

/// Exports `fn(value) -> K` for `key_by = { function = "..." }`. Options as for `flat_map`.
#[proc_macro_attribute]
pub fn key(args: TokenStream, item: TokenStream) -> TokenStream {
    map(args, item)
}

/// Exports `fn(total: T, next: T) -> T`, which folds the values of a key.
///
/// Options beside `flat_map`'s: `associative`, if neither grouping nor order changes the result;
/// `state_version = 2`; and `migrate = f` with `migrates_from = [1]`, where
/// `fn f(old: OldState) -> Result<T>` rewrites a state of one of those versions. With
/// no `migrate`, such a state is kept as it is.
#[proc_macro_attribute]
pub fn reduce(args: TokenStream, item: TokenStream) -> TokenStream {
    let allowed = ["name", "open", "associative", "state_version", "migrate", "migrates_from"];
    run(args, item, &allowed, expand::reduce)
}

/// Exports the `impl` block of an accumulator, which is `Default` and is kept as JSON.
///
/// The block has `fn add(&mut self, value)`, `fn result(self, &mut Collector<T>)` and, for session
/// windows, `fn merge(&mut self, other: Self)`. The function's name is the type's in snake case.
///
/// `add` may take named states, as a `process` function does. `result` takes them by `&`. `merge`
/// takes its own by `&mut`, and those of the other accumulator by `&` as `other_NAME`.
///
/// Options as for `reduce`, and `migrate(NAME = f)` as for `process`.
#[proc_macro_attribute]
pub fn aggregate(args: TokenStream, item: TokenStream) -> TokenStream {
    let allowed = ["name", "open", "associative", "state_version", "migrate", "migrates_from"];
    run(args, item, &allowed, expand::aggregate)
}

/// Exports `fn(value, &mut State<S>, &mut Timers, &mut Collector<T>)`, which runs for each record
/// of a keyed stream. Each `ValueState`, `ListState` or `MapState` that it takes is a further state,
/// with the parameter's name. For a step with two inputs, the value may be an `Either` of their types.
///
/// `on_timer = f` names a function with the same parameters, but a `Timer` in place of the value.
/// `migrate(NAME = f)` rewrites each value, item or entry's value of a named state.
/// Other options as for `reduce`, less `associative`.
#[proc_macro_attribute]
pub fn process(args: TokenStream, item: TokenStream) -> TokenStream {
    let allowed = ["name", "open", "on_timer", "state_version", "migrate", "migrates_from"];
    run(args, item, &allowed, expand::process)
}
