//! What a step's config means to a WASI command.

use std::collections::BTreeMap;
use std::num::NonZeroU8;

use serde::Deserialize;

/// How a WASI command is started.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CommandConfig {
    /// Its arguments, after the program's name.
    pub args: Vec<String>,
    /// Its whole environment.
    pub env: BTreeMap<String, String>,
    /// The exit statuses beside 0 that are no failure.
    pub allow_exit: Vec<NonZeroU8>,
    /// Whether each record has a start to itself, so that its lines inherit from it.
    pub per_record: bool,
}

impl CommandConfig {
    /// Its keys.
    pub const KEYS: [&str; 4] = ["args", "env", "allow_exit", "per_record"];

    pub(crate) fn parse(json: &[u8]) -> Result<Self, String> {
        // By way of a value, since a line and column in this JSON would tell the user nothing.
        let config: Self = serde_json::from_slice::<serde_json::Value>(json)
            .and_then(serde_json::from_value)
            .map_err(|error| format!("bad config for a WASI command: {error}"))?;
        let mut texts = config.args.iter().chain(config.env.keys()).chain(config.env.values());
        if texts.any(|text| text.contains('\0')) {
            return Err("`args` and `env` cannot hold a NUL character".into());
        }
        match config.env.keys().find(|name| name.contains('=')) {
            Some(name) => Err(format!("the name `{name}` in `env` has a `=`")),
            None => Ok(config),
        }
    }

    pub(crate) fn allows(&self, status: i32) -> bool {
        status == 0 || self.allow_exit.iter().any(|allowed| i32::from(allowed.get()) == status)
    }
}
