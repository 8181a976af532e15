//! `--http`: a read-only view of the job, for browsers, Prometheus and health checks.

mod metrics;
mod routes;
mod server;

use std::net::{Ipv6Addr, TcpListener};

use anyhow::{Context, Result};

use crate::{Error, JobControl};

/// Binds before the job starts, so that a taken port stops it from starting.
pub fn bind(address: &str) -> Result<TcpListener> {
    let place = host_and_port(address).ok_or_else(|| {
        Error::invalid(format!(
            "`--http {address}` is not an address\n\
             help: give PORT or HOST:PORT, such as 8080, 0.0.0.0:8080 or [::1]:8080"
        ))
    })?;
    TcpListener::bind(place).with_context(|| format!("cannot serve on {address}"))
}

/// Answers requests on a thread of its own, until the process ends.
pub fn serve(listener: TcpListener, job: JobControl) -> Result<()> {
    let address = listener.local_addr()?;
    let site = routes::Site { job, loopback: address.ip().to_canonical().is_loopback() };
    server::start(listener, site).with_context(|| format!("cannot serve on {address}"))?;
    tracing::info!("serving http://{address}/");
    Ok(())
}

fn host_and_port(address: &str) -> Option<(&str, u16)> {
    let (host, port) = address.rsplit_once(':').unwrap_or(("", address));
    let is_name = host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    let host = match host {
        "" => "127.0.0.1",
        _ if is_name => host,
        _ => ipv6_in_brackets(host)?,
    };
    Some((host, port.parse().ok()?))
}

fn ipv6_in_brackets(host: &str) -> Option<&str> {
    host.strip_prefix('[')?.strip_suffix(']').filter(|ip| ip.parse::<Ipv6Addr>().is_ok())
}
