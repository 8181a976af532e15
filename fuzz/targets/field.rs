//! The field finder against serde_json. The input is a field, a newline, and JSON.

#![no_main]

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use wasmill_fuzz::field::{Field, unquote};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some((field, json)) = text.split_once('\n') else { return };
    // It must not panic even on what is not JSON.
    let found = Field::new(field).find(json.as_bytes());
    if serde_json::from_str::<serde_json::Value>(json).is_err() {
        return;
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

fn step<'a>(json: &'a RawValue, name: &str) -> Option<&'a RawValue> {
    match serde_json::from_str::<Vec<&RawValue>>(json.get()) {
        Ok(elements) => elements.get(name.parse::<usize>().ok()?).copied(),
        Err(_) => member(json, &name.replace("~1", "/").replace("~0", "~")),
    }
}

/// A map would keep the last of two members with one name, where the first counts.
fn member<'a>(json: &'a RawValue, name: &str) -> Option<&'a RawValue> {
    struct First<'n>(&'n str);

    impl<'a> Visitor<'a> for First<'_> {
        type Value = Option<&'a RawValue>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
            let mut first = None;
            while let Some((name, value)) = map.next_entry::<String, &RawValue>()? {
                first = first.or((name == self.0).then_some(value));
            }
            Ok(first)
        }
    }
    serde_json::Deserializer::from_str(json.get()).deserialize_map(First(name)).ok()?
}
