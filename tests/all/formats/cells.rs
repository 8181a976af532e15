//! Cells that can be read as two numbers reach a sink as they were written.

use wasmill_tests::Scratch;

use super::*;

fn sum(field: &str, text: &str) -> Finished {
    let sum = format!(
        "id = 's', key_by = {{ constant = 'all' }}, reduce = 'sum', field = '{field}', window = {{ count = 999999 }}"
    );
    let job = format!(
        "step = [{{ source = 'file', path = 'in.csv' }}, {{ {sum} }}, {{ sink = 'stdout' }}]"
    );
    let scratch = Scratch::with_job(&[], &job);
    scratch.write("in.csv", text);
    scratch.run("")
}

#[test]
fn no_cell_is_respelled_without_decimal() {
    for cells in [["12,50", "1,234", "1.234"], ["12.50", "1,234", "1.234"]] {
        let run = read("in.csv", "", format!("a;n\nx;{}\n", cells.join("\nx;"))).ok();
        assert_eq!(run.lines(), cells.map(|cell| format!(r#"{{"a":"x","n":"{cell}"}}"#)));
        assert_eq!(run.stderr, "");
    }
}

#[test]
fn numbers_lists_the_columns_that_decimal_respells() {
    let text = "id;Net Amount;price\n1.100;1.100;€1.100\n";
    let run = read("in.csv", "decimal = ',', numbers = ['net_amount', 'price']", text).ok();
    let record = r#"{"id":"1.100","Net Amount":"1100","price":"€1.100"}"#;
    assert_eq!((run.lines(), &*run.stderr), (vec![record], ""));
    read("in.csv", "decimal = ',', numbers = ['net']", text).fails(1, &["`net` of `numbers`"]);
}

#[test]
fn each_column_has_its_own_decimal_mark() {
    let text = "a;b;c;d\n1,5;1.5;1,5;1,5 €\n1.234;1.234;1.5;1.234 €\n1;1;1.234;1 €\n";
    assert_eq!(sum("a", text).ok().stdout, "all\t1236.5\n");
    assert_eq!(sum("b", text).ok().stdout, "all\t3.734\n");
    sum("c", text).fails(1, &["in.csv:4", "`decimal"]);
    assert_eq!(sum("d", text).ok().stdout, "all\t1236.5\n");
}

#[test]
fn a_late_cell_that_contradicts_an_earlier_one_fails_only_its_columns_sum() {
    let rows = "0,0,some words to fill the sample\n".repeat(10_000);
    for late in ["\"12,50\"", "\"0,12345\"", "1.234.567"] {
        let text = format!("a,b,note\n1.234,1.234,\n{rows}{late},1,\n{rows}");
        sum("a", &text).fails(1, &["in.csv:10003", "`decimal"]);
        assert_eq!(sum("b", &text).ok().stdout, "all\t2.234\n");
    }
}

#[test]
fn a_sink_with_decimal_commas_keeps_a_cells_meaning() {
    let job = "step = [{ source = 'stdin', format = 'csv' }, { sink = 'stdout', format = 'csv', decimal = ',' }]";
    let run = Scratch::with_job(&[], job).run("a;b;c\n2,5;2.5;2.5\n1.234;1.234;1,234\n").ok();
    assert_eq!(run.stdout, "a;b;c\n2,5;2,5;2,5\n1.234;1,234;1234\n");
}
