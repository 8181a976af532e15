//! The built-in `sum`, `min`, `max` and `count`.

use wasmill_tests::Scratch;

use super::{json_lines, lines, steps, text};

/// The running results over `input`, and the errors, with `parse` as the step before.
fn running(parse: Option<&str>, reduce: &str, input: String) -> (Vec<String>, Vec<String>) {
    let reduce = format!("id = 'n', key_by = {{ constant = 'k' }}, {reduce}");
    let mut all = vec!["source = 'stdin'"];
    all.extend(parse);
    all.extend([
        &reduce,
        "sink = 'stdout', envelope = false",
        "input = 'n.errors', sink = 'file', path = 'errors.jsonl', envelope = false",
    ]);
    let scratch = Scratch::with_job(&["timed"], &steps(&all));
    let results = scratch.run(input).ok().stdout.lines().map(String::from).collect();
    let errors = json_lines(&scratch.read("errors.jsonl"));
    (results, errors.iter().map(|error| text(&error["error"]).to_owned()).collect())
}

fn over_field(function: &str, amounts: &[&str]) -> (Vec<String>, Vec<String>) {
    let input = lines(amounts.iter().map(|amount| format!("{{\"amount\":{amount}}}")));
    running(None, &format!("reduce = '{function}', field = 'amount'"), input)
}

#[test]
fn sums_are_exact() {
    let (sums, _) = over_field("sum", &["0.1", "0.2", "\"19.70\"", "-2e1", "9007199254740993"]);
    assert_eq!(sums, ["0.1", "0.3", "20.00", "0.00", "9007199254740993.00"]);
}

#[test]
fn min_and_max_compare_by_value() {
    let amounts = ["9", "\"10\"", "-0.5", "10.000000000000000001", "-5e-1"];
    assert_eq!(over_field("min", &amounts).0, ["9", "9", "-0.5", "-0.5", "-0.5"]);
    assert_eq!(over_field("max", &amounts).0[1..4], ["10", "10", "10.000000000000000001"]);
}

#[test]
fn a_field_that_is_no_number_fails_its_record_alone() {
    let amounts = ["null", "1", "\"n/a\"", "\" \"", "[1]", "2"];
    let (sums, errors) = over_field("sum", &amounts);
    assert_eq!(sums, ["null", "1", "1", "3"]);
    assert!(errors.len() == 2 && errors.iter().all(|e| e.contains("`amount`")), "{errors:?}");
    assert_eq!(over_field("count", &amounts).0, ["0", "1", "2", "3", "4", "5"]);
}

#[test]
fn a_floats_residue_is_rounded_where_the_sum_has_no_room_for_it() {
    const RESIDUE: &str = "-2.7755575615628914e-17";
    for (amounts, total) in [
        (["1200000.25", RESIDUE, "3"], "1200003.25"),
        (["3", RESIDUE, "1200000.25"], "1200003.25"),
        ([RESIDUE, "\"1200000.50\"", "3"], "1200003.50"),
        (["12345678901234567.89", "1e-300", "5e-324"], "12345678901234567.89"),
        (["1e-300", "2.5e-17", "0"], "0.000000000000000025"),
        (["1", "0", RESIDUE], "0.999999999999999972244424384371086"),
    ] {
        let (sums, errors) = over_field("sum", &amounts);
        assert_eq!((sums.last().unwrap().as_str(), errors.len()), (total, 0), "{amounts:?}");
    }
    let (_, errors) = over_field("sum", &["1e25", "0.123456789012345678"]);
    assert_eq!(errors, ["the sum overflows"]);
}

fn over_strings(function: &str, amounts: &[&str]) -> (Vec<String>, Vec<String>) {
    let quoted: Vec<_> = amounts.iter().map(|amount| format!("\"{amount}\"")).collect();
    over_field(function, &quoted.iter().map(String::as_str).collect::<Vec<_>>())
}

#[test]
fn amounts_may_have_a_currency_and_brackets() {
    for (amounts, total) in [
        (
            &["$1,200.50", "($200.25)", "$(0.25)", "-$1", "$-1", " $ -   ", "$.50", "2"][..],
            "1000.50",
        ),
        (&["$1,200", "$5"], "1205"),
        (&["1.200,50 €", "(0,50\u{a0}€)", "EUR 3", "2,00- €", "−1€"], "1200.00"),
        (&["CHF 1'000.25", "(5)", "5-"], "990.25"),
        (&["R$ 1.000,10", "R$2"], "1002.10"),
        (&["kr. 12,50", "3 kr"], "15.50"),
    ] {
        let (sums, errors) = over_strings("sum", amounts);
        assert_eq!((sums.last().unwrap().as_str(), &errors[..]), (total, &[][..]), "{amounts:?}");
    }
    let others =
        ["$", "-", "(-5)", "$5€", "5%", "5 kg", "ABC 5", "$5k", "(5", "5 CR", "€1.234", "$1.234"];
    let (sums, errors) = over_strings("sum", &others);
    assert_eq!((sums.len(), errors.len()), (0, others.len()), "{sums:?}");
}

#[test]
fn amounts_in_two_currencies_give_no_result() {
    for function in ["sum", "min", "max"] {
        let (results, errors) = over_strings(function, &["£1", "0", "€2", "GBP 1"]);
        assert_eq!(results.len(), 3);
        assert!(matches!(&errors[..], [error] if error.contains('€') && error.contains('£')));
    }
}

#[test]
fn overflow_fails_the_record_and_leaves_the_sum() {
    let huge = "9".repeat(38);
    let (sums, errors) = over_field("sum", &[&huge, &huge, &format!("-{huge}")]);
    assert_eq!((sums, errors), (vec![huge, "0".into()], vec!["the sum overflows".to_owned()]));

    let integers = Some("flat_map = 'timed.by_sign'");
    let (sums, errors) = running(integers, "reduce = 'sum'", lines([i64::MAX - 1, 2, 1]));
    assert_eq!(sums, [i64::MAX - 1, i64::MAX].map(|sum| sum.to_string()));
    assert_eq!(errors, ["the sum overflows"]);
}

#[test]
fn floats_add_as_floats_and_must_stay_finite() {
    let input = lines(["0.5", "NaN", "0.25", "inf"]);
    let (sums, errors) = running(Some("flat_map = 'timed.floats'"), "reduce = 'sum'", input);
    assert_eq!(sums, ["0.5", "0.75"]);
    assert_eq!(errors.len(), 2);
}

#[test]
fn a_record_that_overflows_one_sliding_window_is_in_none() {
    let job = steps(&[
        "source = 'stdin', event_time = { field = 'ts' }",
        "flat_map = 'events.parse'",
        "id = 'n', window = { sliding = '20ms', every = '10ms' }, reduce = 'sum'",
        "sink = 'stdout', envelope = false",
        "input = 'n.errors', sink = 'discard'",
    ]);
    let event = |(ts, amount)| format!(r#"{{"user":"a","amount":{amount},"ts":{ts}}}"#);
    let input = lines([(5, i64::MAX - 1), (15, 7), (16, 1)].map(event));
    let job = Scratch::with_job(&["events"], &job).run(input).ok();
    assert_eq!(job.lines(), [i64::MAX - 1, i64::MAX, 1].map(|sum| sum.to_string()));
}
