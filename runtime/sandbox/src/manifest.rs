//! Reading the manifest that a guest returns.

use std::collections::HashSet;

use wasmill_abi::state::MAX_STATES;
use wasmill_abi::{FunctionInfo, Kind, Manifest, StateKind, Tag, VERSION, ValueType};

use crate::{LoadError, escape_controls};

const MAX_LEN: usize = 1 << 20;

/// The manifest in `json`, if it is one that this host can work with.
pub fn parse_manifest(json: &[u8]) -> Result<Manifest, LoadError> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        abi: u64,
    }
    let bad =
        |why: String| LoadError::Abi(format!("has a bad manifest: {}", escape_controls(&why)));
    if json.len() > MAX_LEN {
        return Err(bad("it is longer than 1MiB".into()));
    }
    // The version comes first: a later one may have a manifest of another shape.
    let Versioned { abi } = serde_json::from_slice(json).map_err(|e| bad(e.to_string()))?;
    if abi != u64::from(VERSION) {
        return Err(LoadError::Abi(format!(
            "was built for ABI version {abi}, and this Wasmill runs ABI version {VERSION}; \
             upgrade Wasmill, or rebuild the module with the SDK of this release"
        )));
    }
    let manifest: Manifest = serde_json::from_slice(json).map_err(|e| bad(e.to_string()))?;
    check_names(manifest.functions.iter().map(|function| &function.name)).map_err(bad)?;
    for function in &manifest.functions {
        check(function).map_err(|why| bad(format!("function `{}`: {why}", function.name)))?;
    }
    Ok(manifest)
}

fn check(function: &FunctionInfo) -> Result<(), String> {
    let outputs = function.outputs.iter().map(|output| &output.name);
    check_names(outputs.clone())?;
    if let Some(name) = outputs.clone().find(|name| ["errors", "late"].contains(&name.as_str())) {
        return Err(format!("the output name `{name}` is reserved"));
    }
    if outputs.len() > usize::from(Tag::LAST_OUTPUT.0) {
        return Err(format!("it has more than {} named outputs", Tag::LAST_OUTPUT.0));
    }
    check_states(function)?;
    match function.kind {
        Kind::Reduce if function.input != function.output || outputs.len() > 0 => {
            Err("a reduce has one output, of the type of its input".into())
        }
        Kind::Aggregate | Kind::Process if function.state.is_none() => {
            Err("it does not give the type of its `state`".into())
        }
        _ => Ok(()),
    }
}

fn check_states(function: &FunctionInfo) -> Result<(), String> {
    let states = &function.states;
    check_names(states.iter().map(|state| &state.name))?;
    if !states.is_empty() && !matches!(function.kind, Kind::Aggregate | Kind::Process) {
        return Err(format!("a {} has no named states", function.kind));
    } else if states.len() > MAX_STATES {
        return Err(format!("it has more than {MAX_STATES} named states"));
    }
    states.iter().try_for_each(|state| match (state.kind, state.key) {
        (StateKind::Map, Some(ValueType::Text | ValueType::Bytes | ValueType::I64)) => Ok(()),
        (StateKind::Map, _) => {
            Err(format!("the keys of the map `{}` are not text, bytes or i64", state.name))
        }
        (_, Some(_)) => Err(format!("`{}` is no map, and has a `key`", state.name)),
        (_, None) => Ok(()),
    })
}

fn check_names<'a>(names: impl Iterator<Item = &'a String>) -> Result<(), String> {
    let mut seen = HashSet::new();
    for name in names {
        let allowed = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
        if name.is_empty() || name.len() > 128 || !name.chars().all(allowed) {
            return Err(format!("the name `{name:.128}` is not 1 to 128 letters, digits, _ or -"));
        }
        if !seen.insert(name) {
            return Err(format!("the name `{name}` is used twice"));
        }
    }
    Ok(())
}
