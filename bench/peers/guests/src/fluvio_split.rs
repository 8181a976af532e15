//! Split for Fluvio.

use fluvio_smartmodule::{RecordData, Result, SmartModuleRecord, smartmodule};

#[smartmodule(array_map)]
fn split(record: &SmartModuleRecord) -> Result<Vec<(Option<RecordData>, RecordData)>> {
    // Its clones share one allocation.
    let one = RecordData::from(1_i64.to_le_bytes());
    let words = record.value.as_str()?.split_ascii_whitespace();
    Ok(words.map(|word| (Some(word.into()), one.clone())).collect())
}
