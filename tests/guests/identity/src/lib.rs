//! A function that does nothing, so that a benchmark sees what a call costs.

#[wasmill_udf::map]
fn identity(value: &[u8]) -> &[u8] {
    value
}
