//! Named aggregates, `top` and `dedupe`, where SQL has no equal to compare with.

use super::*;

#[test]
fn the_key_keeps_its_type_and_a_missing_one_is_null() {
    let input = lines(&["{'k':7,'j':'x'}", "{'k':'8'}", "{'j':1}"]);
    for (key_by, expected) in [
        ("{ field = 'k' }", ["{'k':7,'n':1}", "{'k':'8','n':1}", "{'k':null,'n':1}"]),
        (
            "{ expr = 'k + 1 AS l, j' }",
            ["{'l':8,'j':'x','n':1}", "{'l':9,'j':null,'n':1}", "{'l':null,'j':1,'n':1}"],
        ),
        ("{}", ["{'n':1}", "{'n':2}", "{'n':3}"]),
    ] {
        let step = format!("{{ id = 'it', key_by = {key_by}, aggregate = {{ n = 'count(*)' }} }}");
        assert_printed(job("", &[STDIN, &step, PRINT]).run(&input), &expected);
    }
}

#[test]
fn a_record_that_fails_in_one_member_is_counted_in_none() {
    let members =
        "aggregate = { kinds = 'count(DISTINCT kind)', mid = 'median(n)', total = 'sum(amount)' }";
    let input = lines(&[
        "{'ts':1,'kind':'a','n':1,'amount':'€1'}",
        "{'ts':2,'kind':'b','n':50,'amount':'$2'}",
        "{'ts':3,'kind':'c','n':70,'amount':'many'}",
        "{'ts':4,'kind':'b','n':3,'amount':'€4'}",
    ]);
    for window in ["tumbling = '1s'", "session = '1s'", "count = 2"] {
        let step = format!("{{ id = 'it', window = {{ {window} }}, {members} }}");
        let times = "{ input = 'it.errors', select = 'time' }";
        assert_printed(
            job("", &[TIMED, &step, PRINT, times, PRINT]).run(&input),
            &["{'kinds':2,'mid':2,'total':5}", "{'time':2}", "{'time':3}"],
        );
    }
}

#[test]
fn cells_of_csv_are_read_as_people_write_them() {
    let step = "{ id = 'it', window = { count = 9 }, aggregate = { n = 'count(price)', total = 'sum(price * qty)', most = 'max(price)' } }";
    let dir = job(
        "",
        &[
            "{ source = 'file', path = 'in.csv' }",
            "{ filter = 'qty > 0' }",
            "{ select = 'price, qty' }",
            step,
            PRINT,
        ],
    );
    dir.write("in.csv", "Price;Qty\r\n1.200;2\r\n9,50;10\r\n;3\r\n1.000,25;0\r\n");
    assert_printed(dir.wasmill(RUN), &["{'n':2,'total':2495.00,'most':1200}"]);
}

#[test]
fn distinct_values_expire_with_their_key() {
    let step = "{ id = 'it', ttl = '10s', aggregate = { n = 'count(DISTINCT v)' } }";
    let input =
        lines(&["{'ts':0,'v':1}", "{'ts':9000,'v':2}", "{'ts':19000,'v':1}", "{'ts':19001,'v':2}"]);
    let run = job("", &[TIMED, step, PRINT]).run(input).ok();
    assert_eq!(run.stdout, lines(&["{'n':1}", "{'n':2}", "{'n':1}", "{'n':2}"]));
}

#[test]
fn a_late_record_fires_its_window_again_with_the_whole_result() {
    let window = "window = { tumbling = '1s', lateness = '1m' }";
    let input =
        lines(&["{'ts':1,'v':1}", "{'ts':5000,'v':0}", "{'ts':5001,'v':0}", "{'ts':2,'v':3}"]);
    let step = format!("{{ id = 'it', {window}, aggregate = {{ mid = 'median(v)' }} }}");
    let run = job("", &[TIMED, &step, PRINT]).run(&input).ok();
    assert_eq!(run.stdout, lines(&["{'mid':1}", "{'mid':2}", "{'mid':0}"]));

    let step = format!("{{ id = 'it', {window}, top = 2, order_by = 'v DESC' }}");
    let run = job("", &[TIMED, &step, "{ select = 'v, rank' }", PRINT]).run(&input).ok();
    assert_eq!(
        run.lines()[..3].join("\n") + "\n",
        lines(&["{'v':1,'rank':1}", "{'v':3,'rank':1}", "{'v':1,'rank':2}"])
    );
}

#[test]
fn a_duplicate_that_is_sent_again_late_is_still_dropped() {
    let dedupe = "{ id = 'it', key_by = { field = 'id' }, dedupe = '10s' }";
    let (first, second) = ("{'id':1,'ts':0}", "{'id':2,'ts':15000}");
    let third = "{'id':1,'ts':15001}";
    assert_printed(
        job("", &[TIMED, dedupe, PRINT]).run(lines(&[first, second, first, third])),
        &[first, second, third],
    );

    let input = lines(&[second, "{'id':2,'ts':15002}", "{'id':3,'ts':1000}"]);
    job("", &[TIMED, dedupe, PRINT]).run(input).fails(1, &["late", "whether it is a duplicate"]);
}

#[test]
fn a_checkpoint_fits_new_names_and_no_new_functions() {
    let step = |members| format!("{{ id = 'it', aggregate = {{ {members} }} }}");
    let dir = job(CHECKPOINT, &[STDIN, &step("total = 'sum(v)'"), PRINT]);
    let mut running = dir.spawn(RUN);
    running.send(lines(&["{'v':2}"]));
    await_lines(&mut running, &["{'total':2}"]);
    stop(running);
    let shown = dir.wasmill(&["inspect", "state", "--key", ""]).ok();
    assert_eq!(shown.stdout, "it\tstate\t[2]\n");

    write(&dir, CHECKPOINT, &[STDIN, &step("total = 'sum(w)'"), PRINT]);
    dir.wasmill(RUN).fails(1, &["it was `aggregate sum(v)` and is now `aggregate sum(w)`"]);
    write(&dir, CHECKPOINT, &[STDIN, &step("twice = '2 * SUM( v )'"), PRINT]);
    assert_printed(dir.run(lines(&["{'v':3}"])), &["{'twice':10}"]);
}
