//! The `share` of `wrong`, without its division by zero and with a new state version.

use wasmill_udf::{Collector, OldState, Result, State, process};

#[process(state_version = 2, migrates_from = [1], migrate = from_number)]
fn share(value: &str, total: &mut State<String>, out: &mut Collector<i64>) -> Result {
    let value: i64 = value.parse()?;
    let sum = total.get().map_or(Ok(0), |total| total.parse())? + value;
    total.set(sum.to_string());
    out.emit(sum.checked_div(value).unwrap_or(-sum));
    Ok(())
}

fn from_number(old: OldState<'_>) -> Result<String> {
    Ok(old.read::<i64>()?.to_string())
}
