//! `--http`: a read-only view of the job, for browsers, Prometheus and health checks.

mod access;
mod metrics;
mod routes;
mod server;

use std::net::{Ipv6Addr, SocketAddr, TcpListener};

use access::{Access, TOKEN_VARIABLE};
use anyhow::{Context, Result};

use crate::{Error, JobControl};

/// A port that is bound, and does not answer yet.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    access: Access,
}

/// Binds before the job starts, so that a taken port stops it from starting.
pub fn bind(address: &str) -> Result<Listener> {
    let place = host_and_port(address).ok_or_else(|| {
        Error::invalid(format!(
            "`--http {address}` is not an address\n\
             help: give PORT or HOST:PORT, such as 8080, 0.0.0.0:8080 or [::1]:8080"
        ))
    })?;
    let socket = TcpListener::bind(place).with_context(|| format!("cannot serve on {address}"))?;
    let address = socket.local_addr()?;
    Ok(Listener { socket, address, access: Access::from_environment(is_loopback(address))? })
}

/// Answers requests on a thread of its own, until the process ends.
pub fn serve(listener: Listener, job: JobControl) -> Result<()> {
    let Listener { socket, address, access } = listener;
    tracing::info!("serving http://{address}/");
    match access {
        Access::Everyone => {}
        Access::Bearer(_) => {
            tracing::info!("the page shows failed records with `#token=TOKEN` after its address")
        }
        Access::Nobody => {
            tracing::info!(
                "beyond loopback, it shows failed records only with {TOKEN_VARIABLE} set"
            )
        }
    }
    let site = routes::Site { job, loopback: is_loopback(address), access };
    server::start(socket, site).with_context(|| format!("cannot serve on {address}"))
}

fn is_loopback(address: SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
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
