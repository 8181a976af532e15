//! The field finder and keys against serde_json. The input is a field, a newline, and JSON.

#![no_main]

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use wasmill_fuzz::field::{Field, unquote};
use wasmill_fuzz::key::{with_canonical_numbers, write_canonical};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some((field, json)) = text.split_once('\n') else { return };
    // It must not panic even on what is not JSON.
    let found = Field::new(field).find(json.as_bytes());
    let _ = (
        Field::new(field).lookup(json.as_bytes()),
        Field::new(field).alternatives(json.as_bytes()),
    );
    let key = canonical(json.trim_ascii().as_bytes());
    if serde_json::from_str::<serde_json::Value>(json).is_err() {
        return;
    }
    if let Some(key) = key {
        serde_json::from_slice::<serde::de::IgnoredAny>(&key).unwrap();
        assert_eq!(canonical(&key).as_ref(), Some(&key));
        assert_eq!(canonical(&with_canonical_numbers(json.trim_ascii().as_bytes())), Some(key));
    }
    let root: &RawValue = serde_json::from_str(json).unwrap();
    let expected = match field.strip_prefix('/') {
        Some(pointer) => pointer.split('/').try_fold(root, step),
        None => member(root, field),
    };
    assert_eq!(found, expected.map(|raw| raw.get().as_bytes()));
    if let Some(Ok(string)) = found.map(serde_json::from_slice::<String>) {
        assert_eq!(*unquote(found.unwrap()).unwrap(), *string.as_bytes());
    }
});

fn canonical(json: &[u8]) -> Option<Vec<u8>> {
    let mut key = Vec::new();
    write_canonical(json, &mut key).ok().map(|()| key)
}

fn step<'a>(json: &'a RawValue, name: &str) -> Option<&'a RawValue> {
    match serde_json::from_str::<Vec<&RawValue>>(json.get()) {
        Ok(elements) => elements.get(name.parse::<usize>().ok()?).copied(),
        Err(_) => member(json, &name.replace("~1", "/").replace("~0", "~")),
    }
}

fn member<'a>(json: &'a RawValue, name: &str) -> Option<&'a RawValue> {
    serde_json::from_str::<BTreeMap<String, &RawValue>>(json.get()).ok()?.remove(name)
}
