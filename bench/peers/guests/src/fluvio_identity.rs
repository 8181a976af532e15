//! Identity for Fluvio, where a module holds one function.

use fluvio_smartmodule::{RecordData, Result, SmartModuleRecord, smartmodule};

#[smartmodule(map)]
fn identity(record: &SmartModuleRecord) -> Result<(Option<RecordData>, RecordData)> {
    Ok((None, record.value.clone()))
}
