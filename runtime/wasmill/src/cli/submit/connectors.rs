//! Sources and sinks in the plan. The job has been checked, so every value is of its kind.

use std::io;
use std::path::{Path, PathBuf, absolute};

use serde_json::{Value as Json, json};
use wasmill_connectors::foreign::format_of;
use wasmill_connectors::{FileSource, Reading};
use wasmill_engine::plan::Plan;

use super::kafka::Client;
use super::refusals::{NO_CSV, no_equal};
use super::settings::{self, Settings};
use crate::Format;
use crate::jobfile::{FORMATS, Parsed, Table, Value, kafka};

/// A path as every machine of the cluster is to read it. One that has a scheme stays as it is.
pub fn uri(base: &Path, path: &str) -> io::Result<String> {
    if path.contains("://") || path.starts_with("file:/") {
        return Ok(path.to_owned());
    }
    local_uri(&base.join(path))
}

/// Flink takes what follows the scheme literally, so nothing is escaped.
fn local_uri(path: &Path) -> io::Result<String> {
    let path = absolute(path)?.into_os_string().into_string();
    let path = path.map_err(|path| io::Error::other(format!("{path:?} is not UTF-8")))?;
    Ok(format!("file://{path}"))
}

fn name_of(format: Format) -> &'static str {
    FORMATS.iter().find(|(_, known)| *known == format).map_or("bytes", |(name, _)| name)
}

pub struct Connectors<'a> {
    plan: &'a Plan,
    base: &'a Path,
    pub checkpoint_dir: Option<String>,
    /// The folders that the job writes, which no source reads.
    outputs: Vec<PathBuf>,
    /// Whether some source never ends.
    is_endless: bool,
    restores: bool,
    pub secrets: Vec<String>,
}

impl<'a> Connectors<'a> {
    pub fn new(
        plan: &'a Plan,
        base: &'a Path,
        root: &Table<'_>,
        steps: &[Table<'_>],
        restores: bool,
    ) -> Parsed<Self> {
        let dir = root.read("checkpoint", Value::table)?.and_then(|table| table.get("dir"));
        let sinks = steps.iter().filter(|step| step.get("sink").is_some());
        let outputs = sinks.filter_map(|step| step.get("path")).chain(dir);
        let outputs = outputs.filter_map(|path| base.join(path.string().ok()?).canonicalize().ok());
        let is_endless = steps.iter().any(|step| {
            step.get("source").is_some()
                && step.get("topic").is_some()
                && step.get("until").is_none()
        });
        let checkpoint_dir = dir.map(|dir| uri_at(base, dir)).transpose()?;
        let (outputs, secrets) = (outputs.collect(), Vec::new());
        Ok(Connectors { plan, base, checkpoint_dir, outputs, is_endless, restores, secrets })
    }

    /// Adds to `settings` what the source's positions refer to.
    pub fn source(&mut self, step: &Table<'_>, settings: &mut Settings) -> Parsed<Json> {
        let kind = step.require("source", "")?.string()?;
        let mut json = json!({ "kind": kind, "rate": step.read("rate", Value::number)? });
        let format = match &*kind {
            "kafka" => {
                json["topic"] = self.client().source(step, settings)?;
                kafka::format(step)?
            }
            "socket" => {
                json["address"] = step.require("address", "")?.string()?.into();
                format(step)?.unwrap_or_default()
            }
            _ => {
                let (format, files) =
                    self.files(step.require("path", "")?, format(step)?, settings)?;
                json["files"] = files.into();
                format
            }
        };
        json["format"] = name_of(format).into();
        Ok(json)
    }

    fn files(
        &self,
        path: Value<'_>,
        format: Option<Format>,
        settings: &mut Settings,
    ) -> Parsed<(Format, Vec<Json>)> {
        let source = FileSource::new(self.base, &path.string()?, format, Reading::default());
        let (format, found) = source.files().map_err(|why| path.error(why))?;
        let mut files = Vec::new();
        for (name, file) in found {
            if !file.is_file() {
                return Err(no_equal(path, "a `path` that is a pipe", "name files or a folder"));
            }
            let real = file.canonicalize().unwrap_or_default();
            if !self.outputs.iter().any(|output| real.starts_with(output)) {
                let uri = local_uri(&file).map_err(|error| path.error(error.to_string()))?;
                let size = file.metadata().map_or(0, |file| file.len());
                let fingerprint = settings::of_file(&file, size)
                    .map_err(|error| path.error(format!("cannot read {name}: {error}")))?;
                settings.insert(format!("file {name}"), fingerprint);
                files.push(json!({ "name": name, "uri": uri, "size": size }));
            }
        }
        settings.insert("number of files".into(), files.len().to_string());
        Ok((lines(format, path)?, files))
    }

    pub fn sink(&mut self, step: &Table<'_>, id: &str) -> Parsed<Json> {
        let kind = step.require("sink", "")?.string()?;
        let envelope = step.read("envelope", Value::bool)?.unwrap_or(kind != "kafka");
        let mut json = json!({ "kind": kind, "envelope": envelope });
        let format = match &*kind {
            "kafka" => {
                let topic = step.require("topic", "")?.string()?;
                let prefix = format!("wasmill-{}-{id}-{topic}", self.plan.name);
                json["topic"] = self.client().sink(step, prefix)?;
                kafka::format(step)?
            }
            "file" => {
                let path = step.require("path", "")?;
                if self.is_endless && self.checkpoint_dir.is_none() {
                    let what = "a file `sink` in a job with no end and no checkpoints";
                    let help = "Flink completes its files at a checkpoint; add `[checkpoint]`";
                    return Err(no_equal(step.require("sink", "")?, what, help));
                }
                json["folder"] = uri_at(self.base, path)?.into();
                json["appends"] =
                    (step.read("mode", Value::string)?.as_deref() == Some("append")).into();
                lines(format(step)?.unwrap_or(format_of(&path.string()?)), path)?
            }
            _ => format(step)?.unwrap_or_default(),
        };
        json["format"] = name_of(format).into();
        Ok(json)
    }

    fn client(&mut self) -> Client<'_> {
        let checkpoint_every = self.plan.checkpoints.as_ref().map(|it| it.every);
        Client {
            base: self.base,
            checkpoint_every,
            restores: self.restores,
            secrets: &mut self.secrets,
        }
    }
}

fn uri_at(base: &Path, path: Value<'_>) -> Parsed<String> {
    uri(base, &path.string()?).map_err(|error| path.error(error.to_string()))
}

fn format(step: &Table<'_>) -> Parsed<Option<Format>> {
    step.read("format", |format| format.choice(&FORMATS))
}

/// Refuses the CSV or Parquet that the ending of `path` stands for.
fn lines(format: Format, path: Value<'_>) -> Parsed<Format> {
    match format {
        Format::Csv | Format::Parquet => {
            let what = format!("the `format` of this `path`, {:?},", name_of(format));
            Err(no_equal(path, &what, NO_CSV))
        }
        format => Ok(format),
    }
}
