//! JSON parse for Fluvio. A function cannot set a record's time, so that goes into the value.

#[path = "../../../src/calls/event.rs"]
mod event;

use fluvio_smartmodule::{RecordData, Result, SmartModuleRecord, smartmodule};

#[smartmodule(map)]
fn parse(record: &SmartModuleRecord) -> Result<(Option<RecordData>, RecordData)> {
    let event: event::Event<'_> = serde_json::from_str(record.value.as_str()?)?;
    let value = [event.amount, event.ts].map(i64::to_le_bytes);
    Ok((Some(event.user.as_bytes().into()), value.as_flattened().into()))
}
