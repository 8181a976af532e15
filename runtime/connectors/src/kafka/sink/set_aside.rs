//! Records that a checkpoint holds and the topic cannot take, as when its settings have changed.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};
use wasmill_abi::{Frame, Frames};
use wasmill_engine::{Error, Result};
use wasmill_sandbox::as_utf8;

use super::limits::Limits;
use crate::kafka::client::Topic;

const HELP: &str = "change that setting, or give the sink `set_aside = \"FILE\"` to have such \
                    records written there and the others sent";

/// Moves such records from `parts` to the sink's `set_aside` file. Without one it refuses to start.
pub fn remove_refused(parts: &mut [Vec<u8>], topic: &Topic, limits: &Limits) -> Result {
    let mut lines = String::new();
    let mut count = 0;
    for part in parts {
        let mut accepted = Vec::new();
        for record in Frames::new(part) {
            match limits.check(&record.into()) {
                Ok(()) => accepted.extend_from_slice(record.bytes()),
                Err(why) if topic.settings.set_aside.is_none() => {
                    let name = topic.name();
                    let why = format!("topic {name} cannot take the checkpoint's output: {why}");
                    return Err(topic.refusal(why, HELP));
                }
                Err(why) => {
                    lines += &format!("{}\n", to_json(record, why));
                    count += 1;
                }
            }
        }
        *part = accepted;
    }
    if let Some(path) = topic.settings.set_aside.as_ref().filter(|_| count > 0) {
        let (step, file) = (&topic.step, path.display());
        append(path, &lines).map_err(Error::io(format!("step `{step}`: cannot write {file}")))?;
        tracing::info!("step `{step}` set {count} of the checkpoint's records aside in {file}");
    }
    Ok(())
}

fn to_json(record: Frame<'_>, why: String) -> Value {
    let header = |header: wasmill_abi::attr::Header<'_>| {
        let mut json = json!({ "name": String::from_utf8_lossy(header.name) });
        insert(&mut json, "value", header.value);
        json
    };
    let headers: Vec<_> = record.attrs().headers().map(header).collect();
    let mut json = json!({ "error": why, "time": record.time(), "headers": headers });
    insert(&mut json, "key", record.key());
    insert(&mut json, "value", record.value());
    json
}

fn insert(object: &mut Value, name: &str, bytes: Option<&[u8]>) {
    match bytes.map(|bytes| as_utf8(bytes).ok_or(bytes)).transpose() {
        Ok(text) => object[name] = text.into(),
        Err(bytes) => object[format!("{name}_base64")] = BASE64_STANDARD.encode(bytes).into(),
    }
}

fn append(path: &Path, lines: &str) -> io::Result<()> {
    let mut file = File::options().create(true).append(true).open(path)?;
    // An earlier resume from this checkpoint may have got this far.
    if !fs::read(path)?.ends_with(lines.as_bytes()) {
        file.write_all(lines.as_bytes())?;
    }
    file.sync_all()?;
    File::open(std::path::absolute(path)?.parent().unwrap_or(path))?.sync_all()
}
