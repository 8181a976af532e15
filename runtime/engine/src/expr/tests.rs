use super::*;

fn random_number(rng: &mut fastrand::Rng) -> Number {
    let whole = rng.i64(..) >> rng.u32(..64);
    let text = match rng.u32(..4) {
        0 => whole.to_string(),
        1 => format!("{whole}.{:03}", rng.u32(..1000)),
        2 => format!("{}.{}0", whole % 3, rng.u32(..4)),
        _ => format!("{}e{}", whole % 1000, rng.i32(40..300) * [-1, 1][rng.usize(..2)]),
    };
    Number::parse(text.as_bytes()).unwrap()
}

fn sorted(value: &Value<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    value.write_sorted(&mut bytes);
    bytes
}

#[test]
fn sorted_numbers_keep_their_order_and_value() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let [a, b] = [(); 2].map(|()| random_number(&mut rng));
        let [x, y] = [a, b].map(|number| sorted(&Value::Number(number)));
        assert_eq!(x.cmp(&y), a.compare(b), "{a:?} and {b:?}");
        assert!(x == y || !x.starts_with(&y), "{a:?} and {b:?}");
        assert!(read_sorted_number(&x).unwrap().compare(a).is_eq(), "{a:?}");
    }
}

#[test]
fn sorted_texts_keep_their_order() {
    let mut rng = fastrand::Rng::with_seed(2);
    let mut text = || -> String {
        (0..rng.usize(..4)).map(|_| ['\0', 'a', 'é', char::MAX][rng.usize(..4)]).collect()
    };
    for _ in 0..5_000 {
        let (a, b) = (text(), text());
        let [x, y] = [&a, &b].map(|text| sorted(&Value::Text(text.into())));
        assert_eq!(x.cmp(&y), a.cmp(&b), "{a:?} and {b:?}");
        assert!(x == y || !x.starts_with(&y), "{a:?} and {b:?}");
    }
}

#[test]
fn a_wildcard_takes_the_same_members_however_the_record_is_spaced() {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut compiler = Compiler::new(Scope {
        input: wasmill_abi::ValueType::Json,
        zone: crate::time::TimeZone::UTC,
        max_len: 1 << 16,
        has_event_time: false,
        csv: vec!["row".into()],
    });
    let projection = compiler.projection("* EXCLUDE (row, b), row.* EXCLUDE (y)").unwrap();
    let values = [r#""""#, r#""\"\"""#, r#"",""#, "1", "[1,2]", r#"{"b":"","x":{}}"#, "null"];
    for _ in 0..5_000 {
        let spaces = &["", " ", "\n  "][..rng.usize(1..=3)];
        let mut expected = serde_json::Map::new();
        let mut object = |names: &[&str], inner: Option<String>| {
            let mut members = Vec::from_iter(inner);
            for name in names.iter().filter(|_| rng.u8(..4) > 0).collect::<Vec<_>>() {
                let (value, [a, b]) = (
                    values[rng.usize(..values.len())],
                    [(); 2].map(|()| spaces[rng.usize(..spaces.len())]),
                );
                let is_empty_cell = value == r#""""# && names[0] == "x";
                let parsed = serde_json::from_str(if is_empty_cell { "null" } else { value });
                expected.insert(name.to_string(), parsed.unwrap());
                members
                    .insert(rng.usize(..=members.len()), format!("{a}\"{name}\"{b}:{a}{value}{b}"));
            }
            format!("{{{}}}", members.join(","))
        };
        let row = object(&["x", "y", "z"], None);
        let name = if spaces.len() == 2 { "Row" } else { "row" };
        let record = object(&["a", "b", "c"], Some(format!("\"{name}\":{row}")));
        expected.retain(|name, _| name != "b" && name != "y");

        let row = compiler.reader.read(wasmill_abi::Parts::record(record.as_bytes()), 0).unwrap();
        let mut json = Vec::new();
        projection.write(&row, &mut json).unwrap();
        assert_eq!(serde_json::from_slice(&json).ok(), Some(expected), "{record}");
    }
}
