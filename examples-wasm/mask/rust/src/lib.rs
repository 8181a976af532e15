//! Masks personal data in JSON objects: some fields go, and every email address in the others
//! becomes its pseudonym from a lookup table.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Map, Value};
use wasmill_udf::{Files, Json, Result, map};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    /// The fields to leave out, at any depth.
    #[serde(default)]
    remove: Vec<String>,
}

struct Masker {
    remove: Vec<String>,
    /// By address in lower case.
    pseudonyms: HashMap<String, String>,
}

fn load(config: Config, files: &Files) -> Result<Masker> {
    let mut pseudonyms = HashMap::new();
    let rows = files.text("pseudonyms")?.lines().enumerate().skip(1);
    for (index, row) in rows.filter(|(_, row)| !row.trim().is_empty()) {
        let (address, pseudonym) = row
            .split_once(',')
            .ok_or_else(|| format!("line {} of `pseudonyms` has no comma", index + 1))?;
        pseudonyms.insert(address.trim().to_lowercase(), pseudonym.trim().to_owned());
    }
    Ok(Masker { remove: config.remove, pseudonyms })
}

#[map(open = load)]
fn mask(Json(mut object): Json<Map<String, Value>>, masker: &Masker) -> Json<Map<String, Value>> {
    masker.object(&mut object);
    Json(object)
}

impl Masker {
    fn object(&self, object: &mut Map<String, Value>) {
        object.retain(|name, _| !self.remove.contains(name));
        object.values_mut().for_each(|value| self.value(value));
    }

    fn value(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.value(item)),
            Value::Object(object) => self.object(object),
            _ => {}
        }
    }

    fn text(&self, text: &str) -> String {
        let is_break = |c: char| !c.is_alphanumeric() && !"@.+-_".contains(c);
        let mut masked = String::new();
        for piece in text.split_inclusive(is_break) {
            // A full stop after an address belongs to the sentence.
            let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric());
            masked += match word.contains('@') {
                true => self.pseudonyms.get(&word.to_lowercase()).map_or("[email]", String::as_str),
                false => word,
            };
            masked += &piece[word.len()..];
        }
        masked
    }
}
