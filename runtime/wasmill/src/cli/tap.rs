//! `wasmill tap`. A module given with `--through` runs here, where it cannot touch the job.

use std::io::{self, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;

use anyhow::{Result, bail};
use wasmill_abi::{Frame, Frames, ValueType};
use wasmill_connectors::Encoding;
use wasmill_engine::job::TapTransform;
use wasmill_sandbox::{Limits, Loader, escape_controls};

use super::control::{Request, Response, client};
use crate::{Error, Format};

/// The client's end of a tap.
pub struct TapStream {
    socket: BufReader<UnixStream>,
    value_type: ValueType,
}

impl TapStream {
    pub fn open(job: &str, step: &str) -> Result<Self> {
        match client::ask(job, &Request::Tap { step: step.to_owned() })? {
            (Response::Tapping(value_type), socket) => Ok(TapStream { socket, value_type }),
            _ => bail!("the job did not open a tap"),
        }
    }

    /// Some frames, and how many records the tap has skipped so far. `None` once it has ended.
    pub fn next_batch(&mut self) -> Option<(Vec<u8>, u64)> {
        let (mut header, mut frames) = ([[0; 8]; 2], Vec::new());
        self.socket.read_exact(header.as_flattened_mut()).ok()?;
        let [dropped, len] = header.map(u64::from_le_bytes);
        let read = self.socket.by_ref().take(len).read_to_end(&mut frames).ok()?;
        (read as u64 == len).then_some((frames, dropped))
    }
}

pub fn tap(
    job: &str,
    step: String,
    through: Option<(&Path, &str, serde_json::Value)>,
    format: Format,
    loader: &Loader,
) -> Result<()> {
    let load = |(path, function, config)| {
        crate::module::load(loader, path, Limits::default())
            .map(|module| (module, function, config))
    };
    let through = through.map(load).transpose().map_err(Error::invalid)?;
    let stream = TapStream::open(job, &step)?;
    let value_type = stream.value_type;
    let result = Limits::with_thread_stack(|| {
        let transform = through.map(|(module, function, config)| {
            TapTransform::new(&module, function, config.to_string(), value_type)
        });
        let transform = transform.transpose().map_err(Error::invalid)?;
        tracing::info!("tapping `{step}`; Ctrl-C leaves the job running");
        watch(stream, value_type, transform, Encoding { format, envelope: true })
    })?;
    result.or_else(|error| if super::is_broken_pipe(&error) { Ok(()) } else { Err(error) })
}

/// Prints batches until the job ends.
fn watch(
    mut stream: TapStream,
    value_type: ValueType,
    mut transform: Option<TapTransform>,
    encoding: Encoding,
) -> Result<()> {
    let print = |frames: &[u8], value_type| -> Result<()> {
        let mut lines = Vec::new();
        encoding.encode(frames, value_type, &mut lines);
        Ok(io::stdout().write_all(&lines)?)
    };
    let mut reported = 0;
    while let Some((frames, dropped)) = stream.next_batch() {
        if dropped > 2 * reported {
            reported = dropped;
            tracing::warn!(
                "the tap is too slow for the job, and has skipped {dropped} records so far"
            );
        }
        let Some(transform) = &mut transform else {
            print(&frames, value_type)?;
            continue;
        };
        let output_type = transform.output_type;
        transform.apply(&frames, |records, errors| {
            for error in
                Frames::new(errors).filter(Frame::is_record).filter_map(|error| error.value())
            {
                tracing::warn!("{}", escape_controls(&String::from_utf8_lossy(error)));
            }
            print(records, output_type)
        })?;
    }
    Ok(())
}
