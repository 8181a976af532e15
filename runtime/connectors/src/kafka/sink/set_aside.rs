//! Records that a checkpoint holds and the topic cannot take, as when its settings have changed.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};
use wasmill_abi::{Frame, Frames};
use wasmill_engine::{Error, Result};
use wasmill_sandbox::as_utf8;
use xxhash_rust::xxh3::Xxh3;

use super::limits::Limits;
use super::records::Records;
use crate::kafka::client::Topic;

const HELP: &str = "change that setting, or give the sink `set_aside = \"FILE\"` to have such \
                    records written there and the others sent";

/// Moves such `records`, from the byte `position` on, to the sink's `set_aside` file. Without one it
/// refuses to start.
pub fn remove_refused(
    records: &mut Records,
    position: u64,
    topic: &Arc<Topic>,
    limits: Limits,
) -> Result {
    let for_each_line = |each: &mut dyn FnMut(&[u8]) -> Result| {
        records.reader(position, topic).for_each_block(|frames| {
            for record in Frames::new(frames) {
                let Err(why) = limits.check(&record.into()) else { continue };
                if topic.settings.set_aside.is_none() {
                    let name = topic.name();
                    let why = format!("topic {name} cannot take the checkpoint's output: {why}");
                    return Err(topic.refusal(why, HELP));
                }
                each(format!("{}\n", to_json(record, why)).as_bytes())?;
            }
            Ok(())
        })
    };
    let (mut count, mut len, mut hash) = (0u64, 0, Xxh3::new());
    for_each_line(&mut |line| {
        count += 1;
        len += line.len() as u64;
        hash.update(line);
        Ok(())
    })?;
    let Some(path) = topic.settings.set_aside.as_ref().filter(|_| count > 0) else { return Ok(()) };

    let (step, name) = (&topic.step, path.display());
    let failed = |cause| Error::io(format!("step `{step}`: cannot write {name}"))(cause);
    let file = open(path).map_err(failed)?;
    // An earlier resume from this checkpoint may have got this far.
    if hash_of_end(&file, len).map_err(failed)? != hash.digest128() {
        let mut out = BufWriter::new(&file);
        for_each_line(&mut |line| out.write_all(line).map_err(failed))?;
        out.flush().map_err(failed)?;
    }
    sync(&file, path).map_err(failed)?;
    tracing::info!("step `{step}` set {count} of the checkpoint's records aside in {name}");
    records.set_aside = Some(limits);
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

/// Opens the file for appending, and ends a line that a crash has cut short.
fn open(path: &Path) -> io::Result<File> {
    let mut file = File::options().create(true).read(true).append(true).open(path)?;
    let mut last = [b'\n'];
    if let Some(at) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, at)?;
    }
    if last != [b'\n'] {
        file.write_all(b"\n")?;
    }
    Ok(file)
}

/// The hash of up to `len` of the file's last bytes.
fn hash_of_end(mut file: &File, len: u64) -> io::Result<u128> {
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(len)))?;
    let (mut reader, mut hash) = (BufReader::new(file.take(len)), Xxh3::new());
    while let block @ [_, ..] = reader.fill_buf()? {
        hash.update(block);
        reader.consume(reader.buffer().len());
    }
    Ok(hash.digest128())
}

fn sync(file: &File, path: &Path) -> io::Result<()> {
    file.sync_all()?;
    File::open(std::path::absolute(path)?.parent().unwrap_or(path))?.sync_all()
}
