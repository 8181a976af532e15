//! Decimals against the standard library's floats. The input is two numbers with a comma between.

#![no_main]

use wasmill_fuzz::decimal::Decimal;
use wasmill_fuzz::spelling::{decimal_mark, is_ambiguous, plain_number};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let [by_point, by_comma] = ['.', ','].map(|mark| plain_number(text, mark));
    let has_two_values = by_point.zip(by_comma).is_some_and(|(a, b)| a != b);
    assert_eq!(b".,".iter().any(|mark| is_ambiguous(text.as_bytes(), *mark)), has_two_values);
    assert!(!has_two_values || decimal_mark(text.as_bytes()).is_none());

    let Some((left, right)) = text.split_once(',') else { return };
    let Some(((a, x), (b, y))) = read(left).zip(read(right)) else { return };
    assert_eq!(a.compare(b), b.compare(a).reverse());
    // Rounding keeps the order of numbers that it keeps apart.
    if x != y {
        assert_eq!(Some(a.compare(b)), x.partial_cmp(&y));
    }
    if let Some(sum) = a.rounding_add(b) {
        let error = (read(&written(sum)).unwrap().1 - (x + y)).abs();
        assert!(error <= (x.abs() + y.abs()) * 1e-15 + f64::MIN_POSITIVE);
    }
    if let Some(floor) = a.floor_scaled(0) {
        let whole = |number: i128| Decimal::parse(number.to_string().as_bytes()).unwrap();
        assert!(whole(floor.into()).compare(a).is_le());
        assert!(whole(i128::from(floor) + 1).compare(a).is_gt());
    }
});

fn written(number: Decimal) -> String {
    let mut json = Vec::new();
    number.write(&mut json);
    String::from_utf8(json).unwrap()
}

fn read(text: &str) -> Option<(Decimal, f64)> {
    let number = Decimal::parse(text.as_bytes())?;
    let (float, json) = (text.trim_ascii().parse::<f64>().unwrap(), written(number));
    serde_json::from_str::<serde::de::IgnoredAny>(&json).unwrap();
    assert_eq!(json.parse(), Ok(float));
    assert!(Decimal::parse(json.as_bytes()).unwrap().compare(number).is_eq());
    Some((number, float))
}
