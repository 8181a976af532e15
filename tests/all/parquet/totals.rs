//! A source that adds rows up for a combiner gives the results of one that does not.

use super::*;

const ROWS: u64 = 12_000;
const WINDOW: &str = "window = { tumbling = '10000d' }";

fn with_sales() -> Option<Scratch> {
    made_by(&format!(
        r#"
        import os, random
        random.seed(1)
        column = lambda value, kind=None: pa.array(
            [value(n) if random.random() < 0.9 else None for n in range({ROWS})], kind)
        table = pa.table({{
            'shop': column(lambda n: random.choice(['a', 'b"', ''])),
            'till': column(lambda n: random.randrange(3), pa.int8()),
            'day': pa.array([20000 + n % 2 for n in range({ROWS})], pa.date32()),
            'part': pa.array([n // 1000 for n in range({ROWS})]),
            'id': pa.array(range({ROWS})),
            'big': column(lambda n: random.randrange(2**63)),
            'amount': column(lambda n: Decimal(random.randrange(-999, 999)) / 100, pa.decimal128(20, 2)),
            'price': column(lambda n: random.randrange(-9999, 9999) / random.choice([1, 100, 10**6])),
            'tenths': column(lambda n: random.randrange(99) / 10),
            'real': column(lambda n: 0.25 if n < 9000 else 1 / 3),
        }})
        os.makedirs('in/year=2026')
        pq.write_table(table, 'in/year=2026/a.parquet', use_dictionary=['till'])
        pq.write_table(table, 'in.parquet', row_group_size=1000)"#
    ))
}

#[test]
fn results_are_the_same_as_without_combining() {
    let Some(scratch) = with_sales() else { return };
    let (file, folder) = ("path = 'in.parquet'", "path = 'in'");
    let by_day = "path = 'in.parquet', event_time = { field = 'day' }";
    for (source, filter, step) in [
        (file, "true", "key_by = { field = 'SHOP' }, reduce = 'sum', field = 'amount'"),
        (
            folder,
            "till > 0",
            "key_by = { fields = ['shop', 'year'] }, reduce = 'sum', field = 'price'",
        ),
        (folder, "true", "key_by = { field = 'year' }, aggregate = { n = 'count(*)' }"),
        (file, "true", "aggregate = { n = 'count(*)' }"),
        (
            by_day,
            "true",
            "aggregate = { a = 'sum(big)', b = 'avg(price)', c = 'sum(tenths)', d = 'count(price)', e = 'max(shop)' }",
        ),
        (
            file,
            "true",
            "key_by = { field = 'till' }, aggregate = { n = \"count(*) FILTER (WHERE shop = 'a')\", a = 'avg(amount)' }",
        ),
        (
            file,
            "true",
            "key_by = { expr = 'upper(shop), till' }, aggregate = { a = 'sum(amount) / count(*)' }",
        ),
        // These stop adding up, or never begin.
        (folder, "true", "aggregate = { a = 'sum(real)', n = 'count(*)' }"),
        (folder, "id % 2 = 0", "aggregate = { a = 'sum(amount)', n = 'count(*)' }"),
        (file, "TILL > 0", "aggregate = { a = 'sum(till)' }"),
        (file, "true", "aggregate = { a = 'sum(till)', b = 'max(till)' }"),
        (folder, "true", "aggregate = { a = 'sum(year)' }"),
        (file, "true", "aggregate = { a = 'sum(till * 2)' }"),
    ] {
        let window =
            if source == by_day { "window = { sliding = '2d', every = '1d' }" } else { WINDOW };
        let [totals, rows] = ["", ", combine = false"].map(|combine| {
            let filter = format!("{{ filter = '{filter}' }}");
            let step = format!("{{ id = 's', {step}, {window}{combine} }}");
            run(&scratch, source, &[&filter, &step, "{ sink = 'stdout' }"]).ok()
        });
        assert!(!rows.stdout.is_empty());
        assert_eq!(totals.sorted(), rows.sorted(), "{step}");
    }
}

#[test]
fn a_job_that_has_failed_on_a_total_resumes_with_each_row_once() {
    let Some(scratch) = with_sales() else { return };
    let run = |filter: &str| {
        let steps = format!(
            "{{ id = 'in', source = 'file', path = 'in.parquet' }}, {{ id = 'f', filter = '{filter}' }},
            {{ id = 's', {WINDOW}, aggregate = {{ n = 'count(*)', ids = 'sum(id)' }} }}, {PRINT}"
        );
        scratch.job(
            &[],
            &format!("checkpoint = {{ dir = 'state', every = '1ms' }}\nstep = [{steps}]"),
        );
        scratch.run("")
    };
    // The record has the sum of the ids from 11,000 on, and the place of the first.
    run("1 / (11 - part) > 0").fails(1, &["in.parquet:11001", "11499500"]);
    let expected = format!(r#"{{"n":{ROWS},"ids":{}}}"#, ROWS * (ROWS - 1) / 2);
    assert_eq!(run("part >= 0").ok().lines(), [expected]);
}
