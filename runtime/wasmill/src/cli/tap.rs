//! `wasmill tap`. A module given with `--through` runs here, where it cannot touch the job.

use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Result, bail};
use wasmill_abi::{Frame, Frames, ValueType};
use wasmill_connectors::Encoding;
use wasmill_engine::job::TapTransform;
use wasmill_sandbox::{Limits, Loader, escape_controls};

use super::control::{Request, Response, client};
use crate::{Error, Format};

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
    let (Response::Tapping(value_type), stream) =
        client::ask(job, &Request::Tap { step: step.clone() })?
    else {
        bail!("the job did not open a tap");
    };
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
    mut stream: impl Read,
    value_type: ValueType,
    mut transform: Option<TapTransform>,
    encoding: Encoding,
) -> Result<()> {
    let print = |frames: &[u8], value_type| -> Result<()> {
        let mut lines = Vec::new();
        encoding.encode(frames, value_type, &mut lines);
        Ok(io::stdout().write_all(&lines)?)
    };
    let (mut header, mut frames, mut reported) = ([[0; 8]; 2], Vec::new(), 0);
    while stream.read_exact(header.as_flattened_mut()).is_ok() {
        let [dropped, len] = header.map(u64::from_le_bytes);
        frames.clear();
        if stream.by_ref().take(len).read_to_end(&mut frames).ok() != Some(len as usize) {
            break;
        }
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
