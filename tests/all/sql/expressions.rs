//! Each rule of the grammar at the top of random expressions, in `select` and in `filter`.

use super::comparison::{Case, Comparison};
use super::grammar::{Grammar, Spelling};
use super::records::{self, Format};
use super::{duckdb, json_line, quoted, seeded};

const SYMBOLS: [&str; 7] = ["int", "long", "decimal", "float", "text", "bool", "time"];
/// Each rule is tried with plain operands, and with trees of these depths.
const DEPTHS: [u32; 3] = [0, 1, 2];
const MEMBERS_PER_STEP: usize = 6;

fn compare_selects(format: Format, zone: &str) {
    if !duckdb::is_installed() {
        return;
    }
    let (grammar, rng) = (Grammar::load(), &mut seeded(zone));
    let (mut job, mut members) = (Comparison::new(rng), Vec::new());
    records::add_source(&mut job, rng, format, zone);
    for symbol in SYMBOLS {
        for rule in grammar.rules(symbol) {
            let expressions = DEPTHS.map(|depth| grammar.expand(rng, *rule, depth));
            members.extend(expressions.map(|expression| as_member(expression, symbol, format)));
        }
    }
    for members in members.chunks(MEMBERS_PER_STEP) {
        let (mut select, mut sql) = ("id + 0 AS id".to_owned(), r#"id AS "value.id""#.to_owned());
        for (index, Spelling { ours, duckdb }) in members.iter().enumerate() {
            select += &format!(", {ours} AS e{index}");
            sql += &format!(",\n  {duckdb} AS \"value.e{index}\"");
        }
        let step = format!("input = 'records', select = {}", quoted(&select));
        job.cases.push(Case::new(step, format!("SELECT {sql} FROM records")));
    }
    job.assert_same();
}

/// Makes both engines write the value in the same kind of JSON.
fn as_member(expression: Spelling<String>, symbol: &str, format: Format) -> Spelling<String> {
    let Spelling { ours, duckdb } = expression;
    // A cell that is only passed on, as by `coalesce`, is still a text.
    let ours = match (format, symbol) {
        (Format::Csv, "int" | "decimal") => format!("{ours} + 0"),
        (Format::Csv, "bool") => format!("{ours} AND TRUE"),
        _ => ours,
    };
    Spelling { ours, duckdb: if symbol == "time" { format!("epoch_ms({duckdb})") } else { duckdb } }
}

fn compare_filters(format: Format, zone: &str) {
    if !duckdb::is_installed() {
        return;
    }
    let (grammar, rng) = (Grammar::load(), &mut seeded(zone));
    let mut job = Comparison::new(rng);
    records::add_source(&mut job, rng, format, zone);
    let id = if format == Format::Csv { "id::VARCHAR" } else { "id" };
    for rule in grammar.rules("bool") {
        let Spelling { ours, duckdb } = grammar.expand(rng, *rule, 1);
        // Neither keeps a record for which the condition is null.
        for not in ["", "NOT "] {
            let step = format!("input = 'records', filter = {}", quoted(&format!("{not}{ours}")));
            let sql = format!(
                r#"SELECT {id} AS "value.id" FROM records WHERE {not}{duckdb} ORDER BY id"#
            );
            job.cases.push(Case { ordered_within: 0, ..Case::new(step, sql) });
        }
    }
    job.assert_same();
}

#[test]
fn selects_of_json() {
    compare_selects(Format::Json, "UTC");
}

#[test]
fn selects_of_json_in_a_zone() {
    compare_selects(Format::Json, "Europe/Berlin");
}

#[test]
fn selects_of_csv() {
    compare_selects(Format::Csv, "America/New_York");
}

#[test]
fn filters_of_json() {
    compare_filters(Format::Json, "Asia/Kolkata");
}

#[test]
fn filters_of_csv() {
    compare_filters(Format::Csv, "UTC");
}

#[test]
fn nested_members_and_stars() {
    const SELECTS: [(&str, &str); 8] = [
        ("id, o.a, o.inner.b, list[1] AS head, list[3] AS third, length(list) AS len", ""),
        ("id, o.a + list[2] AS sum, o.inner, list", ""),
        ("*", ""),
        ("* EXCLUDE (o, list), id * 2 AS twice", ""),
        ("id, o.*", ""),
        ("id, o.* EXCLUDE (a)", ""),
        ("*, -id AS id", "* REPLACE (-id AS id)"),
        ("id, record_value() AS whole, record_key() AS k", "id, nested AS whole, NULL AS k"),
    ];
    if !duckdb::is_installed() {
        return;
    }
    let rng = &mut seeded("nested");
    let mut job = Comparison::new(rng);
    let record = |id: u32| {
        let list = serde_json::json!(Vec::from_iter((0..rng.u8(..4)).map(|_| rng.i8(..))));
        let inner = rng.bool().then(|| serde_json::json!({ "b": rng.alphabetic() }));
        let object = serde_json::json!({ "a": rng.bool().then(|| rng.i8(..)), "inner": inner });
        let members =
            [("id", id.to_string()), ("o", object.to_string()), ("list", list.to_string())];
        json_line(rng, members.map(|(name, json)| (name, Some(json))))
    };
    job.scratch.write("nested.jsonl", String::from_iter((0..40).map(record)));
    job.source("nested", "path = 'nested.jsonl'", "CREATE TABLE nested AS FROM 'nested.jsonl'");
    for (ours, duckdb) in SELECTS {
        let list = if duckdb.is_empty() { ours } else { duckdb }.replace(".inner", ".\"inner\"");
        let sql = format!("SELECT made AS value FROM (SELECT {list} FROM nested) AS made");
        job.cases.push(Case::new(format!("input = 'nested', select = '{ours}'"), sql));
    }
    job.assert_same();
}
