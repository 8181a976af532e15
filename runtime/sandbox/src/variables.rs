//! `${NAME}` in a string, which reads the environment. A config gets its secrets that way, so what
//! is shown or stored has the name again in place of the value.

use std::collections::BTreeMap;
use std::env::{self, VarError};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Fault;

/// A shorter value is in most texts by chance, and replacing it would garble them.
const SHORTEST_CONCEALED: usize = 4;

/// Why a string's variables cannot be filled in.
#[derive(Debug, thiserror::Error)]
pub enum ExpandError {
    /// The string is malformed.
    #[error("`${{` has no closing `}}`")]
    Unclosed,
    /// The environment lacks this variable.
    #[error("the environment variable `{}` is not set", .0.escape_debug())]
    Unset(String),
    /// This variable's value is not text.
    #[error("the environment variable `{}` is not UTF-8", .0.escape_debug())]
    NotUtf8(String),
}

/// The environment variables that one config has read.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Variables {
    values: BTreeMap<String, String>,
    /// The config's strings that have a `${`, as they were written, by their paths.
    templates: Vec<(Vec<String>, String)>,
}

/// What a function is given and must not give away.
#[derive(Clone, Default)]
pub struct Secrets {
    /// Those that its config has read.
    pub variables: Variables,
    /// Whether its records are secret, and with them all that it logs after `open`.
    pub records: bool,
}

impl Variables {
    /// Fills in the strings of `config`.
    pub fn expand_config(config: &mut Map<String, Value>) -> Result<Self, ExpandError> {
        let mut variables = Variables::default();
        for (path, text) in strings(config) {
            if text.contains("${") {
                let expanded = variables.expand(text)?;
                variables.templates.push((path, std::mem::replace(text, expanded)));
            }
        }
        Ok(variables)
    }

    /// `template` with each `${NAME}` filled in. `$${` stands for `${`.
    pub fn expand(&mut self, template: &str) -> Result<String, ExpandError> {
        let (mut text, mut rest) = (String::new(), template);
        while let Some((before, after)) = rest.split_once("${") {
            text += before;
            if before.ends_with('$') {
                text.push('{');
                rest = after;
                continue;
            }
            let (name, after) = after.split_once('}').ok_or(ExpandError::Unclosed)?;
            text += self.read(name)?;
            rest = after;
        }
        Ok(text + rest)
    }

    /// Adds those of another config, which has been merged into this one's.
    pub fn include(&mut self, other: &Variables) {
        self.values.extend(other.values.clone());
        for template in &other.templates {
            if self.templates.iter().all(|(path, _)| *path != template.0) {
                self.templates.push(template.clone());
            }
        }
    }

    fn read(&mut self, name: &str) -> Result<&str, ExpandError> {
        if !self.values.contains_key(name) {
            let value = env::var(name).map_err(|error| match error {
                VarError::NotPresent => ExpandError::Unset(name.to_owned()),
                VarError::NotUnicode(_) => ExpandError::NotUtf8(name.to_owned()),
            })?;
            self.values.insert(name.to_owned(), value);
        }
        Ok(&self.values[name])
    }

    /// Undoes [`Self::expand_config`], for a config in which a swap may have set other keys since.
    pub fn restore_config(&self, config: &mut Map<String, Value>) {
        for (path, text) in strings(config) {
            let gives_text = |template: &&String| {
                self.clone().expand(template).is_ok_and(|expanded| expanded == *text)
            };
            let template = self.templates.iter().find(|(at, _)| *at == path).map(|(_, it)| it);
            *text = match template.filter(gives_text) {
                Some(template) => template.clone(),
                None => self.template(text),
            };
        }
    }

    /// A string that expands to `text`, and names each variable whose value `text` has.
    pub fn template(&self, text: &str) -> String {
        self.replace_values(text, |rest| rest.replace("${", "$${"))
    }

    /// A message with `${NAME}` wherever it quotes a variable's value.
    pub fn conceal(&self, message: &str) -> String {
        self.replace_values(message, str::to_owned)
    }

    /// The same for a fault's message and backtrace.
    pub fn conceal_fault(&self, mut fault: Fault) -> Fault {
        for text in fault.backtrace.iter_mut().chain([&mut fault.message]) {
            *text = self.conceal(text);
        }
        fault
    }

    /// The text between the values goes through `literal`.
    fn replace_values(&self, text: &str, literal: impl Fn(&str) -> String) -> String {
        let spellings = self.spellings();
        if spellings.is_empty() {
            return literal(text);
        }
        let (mut replaced, mut done) = (String::new(), 0);
        for (at, _) in text.char_indices() {
            if at >= done
                && let Some((value, name)) =
                    spellings.iter().find(|(value, _)| text[at..].starts_with(value))
            {
                replaced += &format!("{}${{{name}}}", literal(&text[done..at]));
                done = at + value.len();
            }
        }
        replaced + &literal(&text[done..])
    }

    /// Each way in which a text may quote a value, with the variable's name, longest first.
    fn spellings(&self) -> Vec<(String, &str)> {
        let mut spellings = Vec::new();
        for (name, value) in &self.values {
            let quoted = [Value::from(&**value).to_string(), format!("{value:?}")];
            let escaped = quoted.iter().map(|quoted| &quoted[1..quoted.len() - 1]);
            // Standard output reaches the log a line at a time.
            for spelling in value.lines().map(str::trim).chain(escaped).chain([&**value]) {
                if spelling.len() >= SHORTEST_CONCEALED {
                    spellings.push((spelling.to_owned(), &**name));
                }
            }
        }
        spellings.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
        spellings.dedup();
        spellings
    }
}

/// The strings in `config`, each with the keys and indexes that lead to it.
fn strings(config: &mut Map<String, Value>) -> Vec<(Vec<String>, &mut String)> {
    let mut found = Vec::new();
    let mut pending: Vec<_> =
        config.iter_mut().map(|(key, value)| (vec![key.clone()], value)).collect();
    while let Some((path, value)) = pending.pop() {
        let below = |part: String| [&path[..], &[part]].concat();
        match value {
            Value::String(text) => found.push((path, text)),
            Value::Array(items) => pending
                .extend(items.iter_mut().enumerate().map(|(n, item)| (below(n.to_string()), item))),
            Value::Object(members) => {
                pending.extend(members.iter_mut().map(|(key, value)| (below(key.clone()), value)))
            }
            _ => {}
        }
    }
    found
}
