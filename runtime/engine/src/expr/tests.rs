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
