//! Which columns are read. A damaged column shows that: it fails the job only if it is.

use wasmill_tests::wait_until;

use super::*;

const SOURCE: &str = "path = 'in.parquet'";

#[test]
fn only_the_columns_that_the_steps_name_are_read() {
    let code = "
        pq.write_table(pa.table({'Shop Name': ['a', 'b', 'a'], 'n': [1, 2, 3], 'at': [{'ms': 0}] * 3,
            'bad': ['x'] * 3}), 'in.parquet')
        with open('in.parquet', 'r+b') as file:
            file.seek(pq.read_metadata('in.parquet').row_group(0).column(3).dictionary_page_offset)
            file.write(b'\\xff' * 20)";
    let Some(scratch) = made_by(code) else { return };
    let last = |source: &str, steps: &[&str]| {
        let job = run(&scratch, source, &[steps, &[PRINT]].concat()).ok();
        job.lines().last().map(|line| line.to_string()).unwrap()
    };
    let sum = "{ id = 's', key_by = { field = 'shop_name' }, reduce = 'sum', field = 'n' }";
    assert_eq!(last(SOURCE, &[sum]), "4");
    assert_eq!(last("path = 'in.parquet', event_time = { field = '/at/ms' }", &[sum]), "4");
    assert_eq!(
        last(SOURCE, &["{ id = 's', key_by = { constant = 'all' }, reduce = 'count' }"]),
        "3"
    );
    assert_eq!(last(SOURCE, &["{ filter = 'n > 1' }", "{ select = 'at.*' }"]), r#"{"ms":0}"#);
    let total = "{ id = 's', aggregate = { total = 'sum(N)' } }";
    let once = "{ id = 'once', key_by = { expr = 'shop_name' }, dedupe = '1h' }";
    assert_eq!(last(SOURCE, &[total]), r#"{"total":6}"#);
    assert_eq!(last(SOURCE, &[once, "{ select = 'n' }"]), r#"{"n":2}"#);

    let top = "{ id = 's', top = 1, order_by = 'n', window = { tumbling = '1d' } }";
    for steps in [
        &["{ filter = 'n > 1' }"][..],
        &["{ select = '*' }", sum],
        &["{ select = 'record_value() AS v' }"],
        &[top, "{ select = 'n' }"],
        &[sum, "{ input = 's.errors', sink = 'discard' }", "{ input = 's', filter = 'true' }"],
    ] {
        run(&scratch, SOURCE, &[steps, &[PRINT]].concat()).fails(1, &["in.parquet", "damaged"]);
    }
}

#[test]
fn a_misspelt_name_gets_its_suggestion() {
    let code = "
        pq.write_table(pa.table({'shop': ['a'], 'amount': [1]}), 'in.parquet')";
    let Some(scratch) = made_by(code) else { return };
    for step in [
        "{ id = 's', key_by = { field = 'shop' }, reduce = 'sum', field = 'amont' }",
        "{ select = 'shop, amont' }",
    ] {
        let job = run(&scratch, SOURCE, &[step, PRINT]);
        assert!(job.says(&["`amont`", "did you mean `amount`"]).stdout.matches('1').count() == 0);
    }
}

#[test]
fn an_apply_and_a_tap_get_the_columns_that_were_left_out() {
    let code = "
        rows = list(range(30000))
        pq.write_table(pa.table({'a': rows, 'b': rows, 'c': rows}), 'in.parquet')";
    let Some(scratch) = made_by(code) else { return };
    let write = |select: &str| {
        let source = "{ id = 'in', source = 'file', path = 'in.parquet', rate = 100 }";
        scratch
            .job(&[], &format!("step = [{source}, {{ id = 's', select = '{select}' }}, {PRINT}]"));
    };
    write("a");
    let mut job = scratch.spawn(&["run", "job.toml"]);
    job.wait_for(|out| out.contains(r#"{"a":1}"#));
    write("b AS a, 1 AS new");
    scratch.wasmill(&["apply", "job", "job.toml"]).ok();
    job.wait_for(|out| out.contains("new"));
    let mut tap = scratch.spawn(&["tap", "job", "in"]);
    let shown = tap.wait_for(|out| out.lines().count() > 3);
    assert!(shown.lines().take(3).all(|line| line.contains(r#""c":"#)), "{shown}");
    let before = job.stdout().len();
    wait_until("more is printed", || job.stdout().len() > before);
    scratch.wasmill(&["stop", "job"]).ok();
    let rows = job.wait().ok().json();
    assert!(rows.iter().enumerate().all(|(n, row)| row["a"] == n), "{rows:?}");
}
