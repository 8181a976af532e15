//! Counts each key's records. `counter-v2` is its next version.

use wasmill_udf::{Collector, State, process};

#[process]
fn count(_value: Option<&[u8]>, seen: &mut State<i64>, out: &mut Collector<String>) {
    let seen = seen.or_default();
    *seen += 1;
    out.emit(format!("v1:{seen}"));
}
