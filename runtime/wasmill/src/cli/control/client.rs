//! The commands' end of a control socket.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};

use super::registry::Registry;
use super::{Request, Response};
use crate::Error;
use crate::status::Status;

/// A job that is stopped, as by Ctrl-Z, takes a connection and never answers.
const STATUS_TIMEOUT: Duration = Duration::from_secs(10);
const GONE: &str = "the job ended, or did not answer";

fn registry() -> Result<Registry> {
    Registry::open().context("cannot look for running jobs")
}

/// Sends a request to the job called `name`. What follows the answer is left in the reader.
pub fn ask(name: &str, request: &Request) -> Result<(Response, BufReader<UnixStream>)> {
    let Ok(stream) = registry()?.connect(name) else {
        let running: Vec<_> = all()?.into_iter().map(|status| status.name).collect();
        let help = match wasmill_engine::nearest(name, running.iter().map(String::as_str)) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => "`wasmill ps` lists the jobs that run with this WASMILL_HOME".into(),
        };
        bail!("no job called `{}` is running\nhelp: {help}", name.escape_debug());
    };
    exchange(stream, request)
}

fn exchange(
    mut stream: UnixStream,
    request: &Request,
) -> Result<(Response, BufReader<UnixStream>)> {
    if matches!(request, Request::Status) {
        stream.set_read_timeout(Some(STATUS_TIMEOUT))?;
    }
    stream.write_all((serde_json::to_string(request)? + "\n").as_bytes()).context(GONE)?;
    let mut reader = BufReader::new(stream);
    Ok((answer(&mut reader)?, reader))
}

/// The job's next answer.
pub fn answer(reader: &mut BufReader<UnixStream>) -> Result<Response> {
    let mut line = String::new();
    if !matches!(reader.read_line(&mut line), Ok(1..)) {
        bail!(GONE);
    }
    match serde_json::from_str(&line)
        .context("cannot read the job's answer; is it run by another version of Wasmill?")?
    {
        Response::Failed { message, invalid: true } => Err(Error::invalid(message).into()),
        Response::Failed { message, .. } => Err(anyhow!(message)),
        response => Ok(response),
    }
}

fn into_status((response, _): (Response, BufReader<UnixStream>)) -> Result<Status> {
    let Response::Status(status) = response else { bail!("the job gave no status") };
    Ok(*status)
}

pub fn status(name: &str) -> Result<Status> {
    ask(name, &Request::Status).and_then(into_status)
}

/// The status of every running job, by name.
pub fn all() -> Result<Vec<Status>> {
    let ask = |stream| exchange(stream, &Request::Status).and_then(into_status).ok();
    let mut jobs: Vec<_> = registry()?.connect_all()?.into_iter().filter_map(ask).collect();
    jobs.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(jobs)
}
