//! The approximate functions stay within their documented errors of DuckDB's exact results.

use super::comparison::{Case, Comparison};
use super::{decimal, duckdb, seeded};

/// Each is a key's number of records.
const SIZES: [usize; 14] =
    [1, 2, 7, 100, 999, 1000, 1001, 1500, 2500, 4000, 6000, 9000, 15_000, 45_000];
const FRACTIONS: [f64; 6] = [0.0, 0.01, 0.5, 0.95, 0.999, 1.0];
const STANDARD_ERROR: f64 = 0.008;

#[test]
fn errors_are_within_their_bounds() {
    if !duckdb::is_installed() {
        return;
    }
    let rng = &mut seeded("approximate");
    let (mut job, mut lines, salt) = (Comparison::new(rng), Vec::new(), rng.u32(..));
    for size in SIZES {
        for index in 0..size {
            // They span six powers of ten, and are negative for every other key.
            let x = decimal(10_f64.powf(rng.f64() * 6.0) as i64 * [1, -1][size % 2], 3);
            let user = format!("{salt}-{size}-{index}");
            lines.push(format!("{{\"ts\":0,\"size\":{size},\"user\":\"{user}\",\"x\":{x}}}\n"));
        }
    }
    lines.extend_from_within(..20_000);
    rng.shuffle(&mut lines);
    for (index, part) in lines.chunks(40_000).enumerate() {
        job.scratch.write(&format!("values/{index}.jsonl"), part.concat());
    }
    let source = "path = 'values', event_time = { field = 'ts' }";
    job.source("values", source, "CREATE TABLE t AS FROM 'values/*.jsonl'");

    let mut members = "users = 'approx_distinct(user)'".to_owned();
    let mut columns = r#"size AS "value.size", count(DISTINCT "user") AS "value.users""#.to_owned();
    for (index, fraction) in FRACTIONS.iter().enumerate() {
        members += &format!(", p{index} = 'approx_percentile(x, {fraction})'");
        columns += &format!(", quantile_cont(x, {fraction}) AS \"value.p{index}\"");
    }
    for combine in [true, false] {
        let step = format!(
            "input = 'values', key_by = {{ field = 'size' }}, window = {{ tumbling = '1h' }}, \
             combine = {combine}, aggregate = {{ {members} }}"
        );
        job.cases.push(Case::new(step, format!("SELECT {columns} FROM t GROUP BY size")));
    }

    let outcomes = job.run();
    assert_eq!(outcomes[0].actual, outcomes[1].actual, "the grouping changed a result");
    assert_eq!(outcomes[0].actual.len(), SIZES.len());
    let mut squares = Vec::new();
    for (ours, exact) in outcomes[0].actual.iter().zip(&outcomes[0].expected) {
        let error =
            |at: usize| (ours[at].number().unwrap() / exact[at].number().unwrap() - 1.0).abs();
        let is_estimate = exact[1].number().unwrap() > 1000.0;
        assert!(error(1) <= if is_estimate { 4.0 * STANDARD_ERROR } else { 0.0 }, "{ours:?}");
        assert!((2..ours.len()).all(|at| error(at) <= 0.01), "{ours:?}\n{exact:?}");
        squares.extend(is_estimate.then(|| error(1).powi(2)));
    }
    let typical = (squares.iter().sum::<f64>() / squares.len() as f64).sqrt();
    assert!(typical < 1.5 * STANDARD_ERROR, "the counts are off by {typical}");
}
