//! `--http`: a read-only view of the job.

use std::net::TcpListener;

use anyhow::{Context, Result};

use crate::JobControl;

/// Binds before the job starts, so that a taken port stops it from starting.
pub fn bind(address: &str) -> Result<TcpListener> {
    TcpListener::bind(address).with_context(|| format!("cannot serve on {address}"))
}

pub fn serve(_listener: TcpListener, _job: JobControl) -> Result<()> {
    anyhow::bail!("--http is not available")
}
