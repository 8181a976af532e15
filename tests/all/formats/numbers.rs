//! Sums, keys and times from a spreadsheet's cells.

use std::collections::BTreeMap;

use wasmill_tests::{Finished, Scratch, repo};

use super::*;

/// The sum of `amount` for each shop and day. `keys` are the source's, and `time` its `event_time`'s.
fn daily(keys: &str, time: &str, text: &str) -> Finished {
    let scratch = Scratch::with_job(
        &[],
        &format!(
            "step = [
                {{ source = 'file', path = 'in.csv', event_time = {{ field = 'date', {time} }}, {keys} }},
                {{ id = 'sum', key_by = {{ field = 'shop' }}, window = {{ tumbling = '1d' }}, reduce = 'sum', field = 'amount' }},
                {{ sink = 'stdout', format = 'csv', columns = ['key', 'window_start', 'value'] }},
            ]"
        ),
    );
    scratch.write("in.csv", text);
    scratch.run("")
}

fn sum(keys: &str, delimiter: &str, amounts: &[&str]) -> Finished {
    let row = |amount| ["a", "2026-03-04", amount].join(delimiter) + "\n";
    let header = [" Shop", "DATE ", "Amount\n"].join(delimiter);
    daily(keys, "", &(header + &amounts.iter().copied().map(row).collect::<String>()))
}

#[track_caller]
fn assert_sum(run: Finished, total: &str) {
    assert_eq!(run.ok().lines()[1..], [format!("a,2026-03-04 00:00:00,{total}")]);
}

#[test]
fn the_example_gives_exact_daily_sums_of_a_spreadsheet_export() {
    let folder = repo("examples-wasm/shop-sales");
    let mut cents = BTreeMap::<_, i64>::new();
    let export = std::fs::read_to_string(folder.join("sales.csv")).unwrap();
    for row in export.lines().skip(3) {
        let cells: Vec<_> = row.split(';').collect();
        let day = cells[1][..10].rsplit('.').collect::<Vec<_>>().join("-");
        *cents.entry((cells[0], day)).or_default() +=
            cells[cells.len() - 1].replace(['.', ','], "").parse::<i64>().unwrap();
    }
    let row = |((shop, day), cents): (&(&str, String), &i64)| {
        let sign = if *cents < 0 { "-" } else { "" };
        let next = day[8..].parse::<u8>().unwrap() + 1;
        format!(
            "{shop};{day} 00:00:00;2026-03-{next} 00:00:00;{sign}{},{:02}",
            cents.abs() / 100,
            cents.abs() % 100
        )
    };
    let mut expected: Vec<_> =
        cents.iter().map(row).chain(["key;window_start;window_end;value".into()]).collect();
    expected.sort();
    assert!(expected.len() > 10);
    for parallelism in ["1", "3"] {
        let job = folder.join("job.toml");
        let run =
            Scratch::default().wasmill(&["run", job.to_str().unwrap(), "-p", parallelism]).ok();
        assert_eq!(run.sorted(), expected);
    }
}

#[test]
fn numbers_that_can_be_read_in_one_way_need_no_setting() {
    assert_sum(
        sum("", ";", &["0,10", "0,2", "1.234,56", "-3", "1 000", "−1\u{a0}000,5", "0,125"]),
        "1231.485",
    );
    assert_sum(
        sum("", ",", &["\"1,234.50\"", "1.234", "\"1,00,000.5\"", "1'000.25", "\"1,000,000\""]),
        "1102236.484",
    );
    assert_sum(sum("", ",", &["\"12,50\"", "\"1,5E+03\""]), "1512.50");
    assert_sum(sum("", ";", &["1.234 €", "(5,00 €)", "", "2,00-"]), "1227.00");
    assert_sum(sum("", ";", &["12,- €", "EUR 5,–", "-2,-", "0,50"]), "15.50");
    assert_sum(sum("", ";", &["CHF 1'200.–", "5."]), "1205");
    assert_sum(sum("", ";", &["USD 1,200", "USD 300"]), "1500");
    assert_sum(sum("", ",", &["\"£1,234\"", "(£4)"]), "1230");
}

#[test]
fn a_mark_that_may_be_either_needs_decimal() {
    for (delimiter, amount, by_point, by_comma) in [
        (";", "1.234", "1.234", "1234"),
        ("\t", "-1.234", "-1.234", "-1234"),
        (";", "1,234", "1234", "1.234"),
        (",", "\"1,234\"", "1234", "1.234"),
    ] {
        sum("", delimiter, &[amount]).fails(1, &["in.csv:2", "`decimal = \",\"`"]);
        assert_sum(sum("decimal = '.'", delimiter, &[amount]), by_point);
        assert_sum(sum("decimal = ','", delimiter, &[amount]), by_comma);
    }
    assert_sum(sum("decimal = ','", ";", &["1,234", "(0,230)", "1,004 €"]), "2.008");
    assert_sum(daily("", "", "shop;date;amount;invoice\na;2026-03-04;2,50;1.234\n"), "2.50");
    for amount in ["12,34,5", "1.23,4", "(-5,00)", "5,00 kg", "5,00%"] {
        sum("", ";", &[amount]).fails(1, &["is not a number", amount]);
    }
}

#[test]
fn decimal_respells_numbers_and_nothing_else() {
    let text = "a;b;c;d;e;f\n-1.234,50;007;04.03.2026;192.168.100.200;170 123 456;a,5\n";
    let rest = r#""b":"007","c":"04.03.2026","d":"192.168.100.200","e":"170 123 456","f":"a,5"}"#;
    assert_eq!(read("in.csv", "", text).ok().lines(), [format!(r#"{{"a":"-1.234,50",{rest}"#)]);
    assert_eq!(
        read("in.csv", "decimal = ','", text).ok().lines(),
        [format!(r#"{{"a":"-1234.50",{rest}"#)]
    );
}

#[test]
fn the_very_name_wins_and_two_near_ones_are_no_match() {
    assert_sum(daily("", "", "SHOP,shop,date,amount\nb,a,2026-03-04,1\n"), "1");
    daily("", "", "SHOP,Shop,date,amount\nb,a,2026-03-04,1\n")
        .fails(1, &["`shop`", "`SHOP` or `Shop`"]);
}

#[test]
fn times_in_cells_are_read_or_named() {
    let day = |time: &str, date: &str| daily("", time, &format!("shop;date;amount\na;{date};1\n"));
    for date in ["1772618400000", "2026-03-04T10:00:00.5+01:00", "2026-03-04 10:00", "2026/03/04"] {
        assert_sum(day("", date), "1");
    }
    assert_sum(day("format = '%d/%m/%y'", "04/03/26"), "1");
    day("format = '%d/%m/%Y'", "04/03/26").fails(1, &["two digits", "%y"]);
    day("", "03/04/2026").fails(1, &["in.csv:2", "`format`"]);
    for date in ["2026-03-04 9:05", "2026-3-4", "2026/3/4 9:05:00.5 +0100"] {
        assert_sum(day("", date), "1");
    }
    for (date, pattern) in [
        ("202603041000", "\"%Y%m%d%H%M\""),
        ("25.03.2026", "\"%d.%m.%Y\""),
        ("3/25/26 9:05 PM", "\"%m/%d/%y %I:%M %p\""),
        ("25-Mar-2026", "\"%d-%b-%Y\""),
        ("03/04/2026", "\"%d/%m/%Y\" or \"%m/%d/%Y\""),
    ] {
        day("", date).fails(1, &[pattern]);
    }
    day("", "20260304100000").fails(1, &["`format`", "`unit`"]);
    for (date, hint) in
        [("1772618400", "unit = \"s\""), ("20260304", "%Y%m%d"), ("46085,5", "spreadsheet")]
    {
        daily("decimal = ','", "", &format!("shop;date;amount\na;{date};1\n")).fails(1, &[hint]);
    }
}

#[test]
fn a_column_settles_its_own_decimal_mark() {
    for (delimiter, amounts, total) in [
        (",", ["12.50", "\"2,500\""], "2512.50"),
        (",", ["\"2,500\"", "\"1,234.50\""], "3734.50"),
        (",", ["1.234", "\"12,50\""], "1246.50"),
        (",", ["1.234", "1.234.567"], "1235801"),
        (";", ["1.234,50", "1.234"], "2468.50"),
        (";", ["1,234", "12,50"], "13.734"),
        (";", ["1.234", "12.50"], "13.734"),
        (",", ["$3.459", "$3.19"], "6.649"),
        (";", ["3.19 €", "-3.459 €"], "-0.269"),
    ] {
        assert_sum(sum("", delimiter, &amounts), total);
    }
    sum("", ";", &["12.50", "12,50", "1.234"]).fails(1, &["in.csv:4", "`decimal"]);
    let notes = "shop,date,amount,note\na,2026-03-04,1,1.234\na,2026-03-04,2,\"1,5\"\n";
    assert_sum(daily("", "", notes), "3");
}

#[test]
fn evidence_beyond_the_sample_counts_too() {
    let zeros = vec!["0"; 20_000];
    assert_sum(sum("", ";", &[&zeros[..], &["12,50", "1.234", "0"]].concat()), "1246.50");
}

#[test]
fn a_cell_keeps_its_columns_mark_through_a_function() {
    let job = "modules.m.path = 'm.wasm'
        step = [{ source = 'file', path = 'in.csv' }, { flat_map = 'm.f' },
        { id = 'n', key_by = { field = 'k' }, reduce = 'sum', field = 'v' }, { sink = 'stdout' }]";
    let scratch = crate::sandbox::guest::guest("").scratch_with(job);
    scratch.write("in.csv", "k;v\na;1.234\nb;12,50\n");
    assert_eq!(scratch.run("").ok().sorted(), ["a\t1234", "b\t12.50"]);
}

#[test]
fn a_sum_does_not_mix_styles() {
    let job = "step = [{ source = 'stdin', format = 'jsonl' },
        { id = 'n', key_by = { field = 'k' }, reduce = 'sum', field = 'v' }, { sink = 'stdout' }]";
    let run = |values: [&str; 2]| {
        Scratch::with_job(&[], job).run(values.map(|v| format!("{{\"k\":1,\"v\":{v}}}\n")).concat())
    };
    run(["\"1.234\"", "\"12,50\""]).fails(1, &["12,50", "earlier number"]);
    run(["\"12,50\"", "\"1.234\""]).fails(1, &["1.234", "thousands mark"]);
    let windowed = job.replace("field = 'v'", "field = 'v', window = { tumbling = '10000d' }");
    let rows = |value: &str| format!("{{\"k\":1,\"v\":\"{value}\"}}\n").repeat(10_000);
    Scratch::with_job(&[], &windowed).run(rows("1.234") + &rows("12,50")).fails(1, &["`decimal"]);
    assert_eq!(run(["\"12,50\"", "1.234"]).ok().lines().last(), Some(&"1\t13.734"));
}

#[test]
fn decimal_changes_no_cell_for_the_worse_in_silence() {
    let ids = "shop;date;amount\n1100;2026-03-04;1\n1.100;2026-03-04;1.100\n";
    daily("decimal = ','", "", ids).fails(1, &["`shop`, which is a key", "`numbers`"]);
    assert_eq!(daily("decimal = ',', numbers = ['amount']", "", ids).ok().lines().len(), 3);
    assert_sum(sum("decimal = ','", ";", &["1.100", "1100"]), "2200");
    sum("decimal = ','", ";", &["12.50", "1.250"]).fails(1, &["in.csv:3", "`numbers`"]);
    assert_sum(sum("decimal = ',', numbers = ['amount']", ";", &["12.50", "1.250"]), "1262.50");
    assert_sum(sum("decimal = '.'", ";", &["12,50"]), "12.50");
    let job = "step = [{ source = 'stdin', format = 'csv' }, { sink = 'stdout', format = 'csv', decimal = ',' }]";
    assert_eq!(Scratch::with_job(&[], job).run("a;b\n1.234;2.5\n").ok().stdout, "a;b\n1.234;2,5\n");
}
