//! A record goes to `errors` just where DuckDB has an error or no finite result for it.

use super::comparison::{Case, Comparison};
use super::events::Events;
use super::grammar::Grammar;
use super::records::{self, Format};
use super::windows::Window;
use super::{duckdb, quoted, seeded};

/// Expressions of `operand`, and its symbol. They give null only for null.
const FALLIBLE: [(&str, &str); 14] = [
    ("100 / operand", "small"),
    ("100 // operand", "small"),
    ("7.5 % operand", "small"),
    ("mod(7, operand)", "int"),
    ("CAST(operand AS INTEGER)", "numeral"),
    ("operand::BIGINT", "numeral"),
    ("CAST(operand AS DOUBLE)", "numeral"),
    ("CAST(operand AS DECIMAL(4, 2))", "numeral"),
    ("CAST(operand AS DECIMAL(3, 1))", "decimal"),
    ("CAST(operand * 100 AS SMALLINT)", "int"),
    ("operand * 90000000000000000000000000000000000000", "small"),
    ("sqrt(operand)", "decimal"),
    ("ln(operand)", "int"),
    ("exp(operand * 100)", "int"),
];

fn compare(format: Format) {
    if !duckdb::is_installed() {
        return;
    }
    let (grammar, rng) = (Grammar::load(), &mut seeded("failures"));
    let mut job = Comparison::new(rng);
    records::add_source(&mut job, rng, format, "UTC");
    for (template, symbol) in FALLIBLE {
        for is_guarded in [false, true] {
            let operand = grammar.generate(rng, symbol, 1);
            let mut ours = template.replace("operand", &format!("({})", operand.ours));
            let mut is_reached = format!("({}) IS NOT NULL", operand.duckdb);
            if is_guarded {
                let guard = grammar.generate(rng, "bool", 1);
                ours = format!("CASE WHEN {} THEN {ours} END", guard.ours);
                is_reached += &format!(" AND {} IS TRUE", guard.duckdb);
            }
            let duckdb = template.replace("operand", &format!("({})", operand.duckdb));
            let tried = format!(
                "(SELECT id, {is_reached} AS is_reached, try({duckdb}) AS result,
                   is_reached AND isfinite(result::DOUBLE) IS NOT TRUE AS fails FROM records)"
            );
            let select = quoted(&format!("id + 0 AS id, {ours} AS result"));
            let sql = format!(
                r#"SELECT id AS "value.id", if(is_reached, result, NULL) AS "value.result"
                   FROM {tried} WHERE NOT fails"#
            );
            let first_line = if format == Format::Csv { 2 } else { 1 };
            let errors = format!(
                r#"SELECT id + {first_line} AS "value.position.line" FROM {tried} WHERE fails"#
            );
            let case = Case::new(format!("input = 'records', select = {select}"), sql);
            job.cases.push(Case { errors: Some(errors), ..case });
        }
    }
    job.assert_same();
}

#[test]
fn a_record_that_fails_in_one_aggregate_is_counted_in_none() {
    if !duckdb::is_installed() {
        return;
    }
    let rng = &mut seeded("failing aggregates");
    let mut job = Comparison::new(rng);
    Events::default().add_to(&mut job, rng, "events");
    let members = "before = 'count(*)', ratios = 'sum(100 // g)', after = 'sum(x)'";
    for window in [Window::tumbling(rng), Window::finely_sliding(rng), Window::Count(7)] {
        let setting = window.setting();
        let step = format!(
            "input = 'events', key_by = {{ field = 'k' }}{setting}, \
             aggregate = {{ newest = 'max(id)', {members} }}"
        );
        let sql = format!(
            r#"SELECT max(id) AS "value.newest", count(*) AS "value.before",
               sum(100 // g) AS "value.ratios", sum(x) AS "value.after" FROM {} GROUP BY k, w_start"#,
            window.assign("(SELECT *, k AS part FROM events WHERE g IS DISTINCT FROM 0)")
        );
        let errors = r#"SELECT ts AS "value.time" FROM events WHERE g = 0"#.to_owned();
        job.cases.push(Case { errors: Some(errors), ..Case::new(step, sql) });
    }
    job.assert_same();
}

#[test]
fn records_of_json_fail_alone() {
    compare(Format::Json);
}

#[test]
fn records_of_csv_fail_alone() {
    compare(Format::Csv);
}
