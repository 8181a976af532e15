//! `Decimal` and keys against arithmetic on paper, and `Field` against `serde_json`.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Map, Value, json};
use wasmill_engine::value::{Decimal, Field, unquote};
use wasmill_tests::Scratch;

use super::{PRINT, steps};

const WHOLE: usize = 60;
const PLACES: usize = 60;

/// A number as a row of digits in ten's complement, most significant first.
#[derive(Clone)]
struct Paper {
    digits: Vec<u8>,
    /// How many decimal places it was written with.
    places: usize,
}

impl Paper {
    /// A number and one spelling of it.
    fn random(rng: &mut Rng) -> (Paper, String) {
        let longest = [2, 10, 19][rng.usize(..3)];
        let mut some_digits = |least| -> String {
            (0..rng.usize(least..=longest))
                .map(|_| ['0', '9', rng.digit(10)][rng.usize(..3)])
                .collect()
        };
        let whole = some_digits(0);
        let fraction = some_digits(usize::from(whole.is_empty()));
        let (sign, exponent) = (["", "+", "-"][rng.usize(..3)], rng.i64(-12..=12) * rng.i64(0..=1));
        let mut paper = Paper { digits: vec![0; WHOLE + PLACES], places: 0 };
        let first = (WHOLE as i64 - whole.len() as i64 - exponent) as usize;
        for (at, digit) in whole.bytes().chain(fraction.bytes()).enumerate() {
            paper.digits[first + at] = digit - b'0';
        }
        paper.places = (fraction.len() as i64 - exponent).max(0) as usize;
        let point = if fraction.is_empty() { "" } else { "." };
        let power = if exponent == 0 { String::new() } else { format!("e{exponent}") };
        let text = format!("{sign}{whole}{point}{fraction}{power}");
        (if sign == "-" { paper.negated() } else { paper }, text)
    }

    fn parse(text: &str) -> Paper {
        if let Some(unsigned) = text.strip_prefix('-') {
            return Paper::parse(unsigned).negated();
        }
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let digits = format!("{whole:0>WHOLE$}{fraction:0<PLACES$}");
        Paper { digits: digits.bytes().map(|digit| digit - b'0').collect(), places: fraction.len() }
    }

    fn is_negative(&self) -> bool {
        self.digits[0] == 9
    }

    fn plus(&self, other: &Paper, mut carry: u8) -> Paper {
        let mut digits = self.digits.clone();
        for (digit, other) in digits.iter_mut().zip(&other.digits).rev() {
            let sum = *digit + other + carry;
            (*digit, carry) = (sum % 10, sum / 10);
        }
        Paper { digits, places: self.places.max(other.places) }
    }

    fn negated(&self) -> Paper {
        let nines = Paper { digits: self.digits.iter().map(|digit| 9 - digit).collect(), ..*self };
        nines.plus(&Paper { digits: vec![0; WHOLE + PLACES], places: 0 }, 1)
    }

    fn compare(&self, other: &Paper) -> Ordering {
        (!self.is_negative(), &self.digits).cmp(&(!other.is_negative(), &other.digits))
    }

    fn text(&self) -> String {
        if self.is_negative() {
            return format!("-{}", self.negated().text());
        }
        let all: String = self.digits.iter().map(|digit| char::from(b'0' + digit)).collect();
        let whole = format!("{:0>1}", all[..WHOLE].trim_start_matches('0'));
        if self.places == 0 { whole } else { format!("{whole}.{}", &all[WHOLE..][..self.places]) }
    }

    /// How many digits it has when written with `places`.
    fn length(&self, places: usize) -> usize {
        Paper { places, ..self.clone() }
            .text()
            .replace(['-', '.'], "")
            .trim_start_matches('0')
            .len()
    }

    /// In ten's complement, to drop digits is to round down.
    fn floor_scaled(&self, power: i32) -> Option<i64> {
        let mut digits = vec![self.digits[0]; WHOLE];
        digits.extend(&self.digits[..(WHOLE as i32 + power) as usize]);
        digits.drain(..digits.len() - WHOLE);
        digits.resize(WHOLE + PLACES, 0);
        Paper { digits, places: 0 }.text().parse().ok()
    }
}

fn written(number: Decimal) -> String {
    let mut out = Vec::new();
    number.write(&mut out);
    String::from_utf8(out).unwrap()
}

#[test]
fn decimals_agree_with_arithmetic_on_paper() {
    let rng = &mut Rng::with_seed(1);
    let mut sums = 0;
    for _ in 0..3000 {
        let ((a, a_text), (b, b_text)) = (Paper::random(rng), Paper::random(rng));
        let case = format!("{a_text} and {b_text}");
        let (Some(x), Some(y)) =
            (Decimal::parse(a_text.as_bytes()), Decimal::parse(b_text.as_bytes()))
        else {
            assert!(a.length(a.places).max(b.length(b.places)) > 38, "{case}");
            continue;
        };
        assert_eq!(written(x), a.text(), "{case}");
        assert_eq!(x.compare(y), a.compare(&b), "{case}");
        let power = rng.i32(-6..=3);
        assert_eq!(x.floor_scaled(power), a.floor_scaled(power), "{a_text} at {power}");
        let sum = a.plus(&b, 0);
        match x.checked_add(y) {
            Some(found) => {
                assert_eq!(written(found), sum.text(), "{case}");
                sums += 1;
            }
            None => assert!([&a, &b, &sum].iter().any(|n| n.length(sum.places) > 38), "{case}"),
        }
    }
    assert!((2000..3000).contains(&sums), "{sums} sums: both outcomes should be common");
}

#[test]
fn a_rounded_sum_is_right_to_twenty_digits() {
    let rng = &mut Rng::with_seed(3);
    let mut rounded = 0;
    for _ in 0..20_000 {
        let ((a, a_text), (b, b_text)) = (Paper::random(rng), Paper::random(rng));
        let parsed = Decimal::parse(a_text.as_bytes()).zip(Decimal::parse(b_text.as_bytes()));
        let Some((x, y)) = parsed.filter(|(x, y)| x.checked_add(*y).is_none()) else { continue };
        let Some(sum) = x.rounding_add(y) else { continue };
        let error = Paper::parse(&written(sum)).plus(&a.plus(&b, 0).negated(), 0);
        let digits = |number: &Paper| number.length(PLACES);
        assert!(digits(&error) + 19 <= digits(&a).max(digits(&b)), "{a_text} and {b_text}");
        assert!(a.places.max(b.places) > 18, "{a_text} and {b_text}");
        rounded += 1;
    }
    assert!(rounded > 50, "only {rounded} sums were rounded");
}

#[test]
fn what_is_no_number_is_refused() {
    let long = "9".repeat(39);
    for text in
        ["", "-", ".", "e5", "1e", "1.2.3", "--1", "1 2", "0x10", "NaN", "1e39", "1e-999", &long]
    {
        assert!(Decimal::parse(text.as_bytes()).is_none(), "{text:?}");
    }
}

#[test]
fn numbers_share_a_key_exactly_if_they_are_equal() {
    let rng = &mut Rng::with_seed(4);
    let (mut records, mut counts) = (String::new(), BTreeMap::<_, usize>::new());
    for _ in 0..1500 {
        let (number, _) = Paper::random(rng);
        let plain = Paper { places: PLACES, ..number }.text();
        let plain = plain.trim_end_matches('0').trim_end_matches('.');
        let (whole, fraction) = plain.split_once('.').unwrap_or((plain, ""));
        let (sign, whole) = whole.split_at(usize::from(whole.starts_with('-')));
        let (digits, zeros) = (format!("{whole}{fraction}"), "0".repeat(rng.usize(1..4)));
        for spelling in [plain.to_owned(), format!("{sign}0.{digits}{zeros}e{}", whole.len())] {
            records += &format!("{{\"k\":[{spelling}]}}\n");
            *counts.entry(format!("[{plain}]")).or_default() += 1;
        }
    }
    let count = "id = 'n', key_by = { field = 'k' }, reduce = 'count', window = { count = 9999 }";
    let job = Scratch::with_job(&[], &steps(&["source = 'stdin'", count, PRINT])).run(records).ok();
    let expected: Vec<_> = counts.iter().map(|(key, count)| format!("{key}\t{count}")).collect();
    assert_eq!(job.sorted(), expected);
}

const NAMES: [&str; 10] = ["a", "ab", "", "0", "1", "a/b", "~1", "q\"\\", "é😀", "},]{[: "];

fn random_json(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 4 } else { 10 }) {
        0 => [json!(null), json!(true), json!(false)][rng.usize(..3)].clone(),
        1 => json!(rng.i32(-999..999)),
        2 => json!(f64::from(rng.i32(-999..999)) / 8.0),
        3 => json!(NAMES[rng.usize(..NAMES.len())]),
        4..6 => (0..rng.u8(..4)).map(|_| random_json(rng, depth - 1)).collect(),
        _ => {
            let size = rng.u8(..8);
            let member =
                |_| (NAMES[rng.usize(..NAMES.len())].to_owned(), random_json(rng, depth - 1));
            (0..size).map(member).collect::<Map<_, _>>().into()
        }
    }
}

/// `value` with white space and escapes wherever JSON allows them.
fn spell(value: &Value, rng: &mut Rng) -> String {
    let body = match value {
        Value::String(text) if rng.bool() => {
            let escapes = text.encode_utf16().map(|unit| format!("\\u{unit:04x}"));
            format!("\"{}\"", escapes.collect::<String>())
        }
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(|item| spell(item, rng)).collect();
            format!("[{}{}]", items.join(","), space(rng))
        }
        Value::Object(members) => {
            let member = |(name, value)| spell(&json!(name), rng) + ":" + &spell(value, rng);
            // An earlier member with the same name does not count.
            let zero = json!(0);
            let repeated = members.keys().step_by(3).map(|name| (name, &zero));
            let members: Vec<_> = repeated.chain(members).map(member).collect();
            format!("{{{}{}}}", members.join(","), space(rng))
        }
        other => other.to_string(),
    };
    format!("{}{body}{}", space(rng), space(rng))
}

fn space(rng: &mut Rng) -> &'static str {
    ["", "", " ", "\t\r\n"][rng.usize(..4)]
}

#[test]
fn fields_agree_with_serde_json() {
    let rng = &mut Rng::with_seed(2);
    let mut hits = 0;
    for _ in 0..1500 {
        let value = random_json(rng, 3);
        let json = spell(&value, rng);
        for name in NAMES {
            let escape = |name: &str| format!("/{}", name.replace('~', "~0").replace('/', "~1"));
            let rest: String =
                (0..rng.u8(..3)).map(|_| escape(NAMES[rng.usize(..NAMES.len())])).collect();
            let pointer = escape(name) + &rest;
            for (field, expected) in [(name, value.get(name)), (&pointer, value.pointer(&pointer))]
            {
                let found = Field::new(field).find(json.as_bytes());
                let read = found.map(|text| serde_json::from_slice::<Value>(text).unwrap());
                assert_eq!(read.as_ref(), expected, "{field:?} in {json}");
                if let (Some(found), Some(Value::String(text))) = (found, expected) {
                    assert_eq!(*unquote(found).unwrap(), *text.as_bytes(), "{field:?} in {json}");
                }
                hits += usize::from(found.is_some());
            }
        }
    }
    assert!(hits > 1000, "only {hits} fields were there");
}
