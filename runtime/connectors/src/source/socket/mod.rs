//! Socket sources that outlast a connection: one that listens, and one that connects again.

mod accept;
mod connections;
mod listen;
mod reconnect;
mod stray_http;

use std::path::PathBuf;
use std::time::Duration;

pub use accept::{Acceptor, Place, answer_and_close, bind};
use connections::Connections;
use rustix::net::sockopt;
use tokio::net::TcpStream;
use wasmill_engine::connector::{Check, OpenContext, Source, SourceReader, SourceSpec};
use wasmill_engine::{Error, Result};

use super::feed::spawn_async;
use super::origins::OriginRegistry;
use crate::{Format, Reading};

/// Records from one connection after another, or from many at once.
#[derive(Clone, Debug)]
pub struct SocketSource {
    /// `HOST:PORT`. To listen on loopback, the port is enough.
    pub address: String,
    /// Whether peers connect to it, and not it to a peer.
    pub listens: bool,
    /// The format.
    pub format: Format,
    /// What the job says about the input.
    pub settings: Reading,
}

impl SocketSource {
    fn full_address(&self) -> String {
        if self.listens { listen_address(&self.address) } else { self.address.clone() }
    }
}

impl Source for SocketSource {
    fn spec(&self) -> SourceSpec {
        SourceSpec {
            single: true,
            csv: self.format == Format::Csv,
            ..SourceSpec::new("socket", &self.full_address(), self.format.value_type())
        }
    }

    fn check(&self, _: &[PathBuf]) -> Check {
        self.settings.check(self.format)?;
        check_address(if self.listens { "listen" } else { "address" }, &self.full_address())
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SourceReader>>> {
        let (step, address) = (cx.step.to_owned(), self.full_address());
        let registry = OriginRegistry::new(&address, self.format, &self.settings, cx);
        let (arrivals, reader) = Connections::new(registry, self.listens, cx);
        if cx.ended {
            drop(arrivals);
        } else if self.listens {
            let failed = format!("step `{step}`: cannot listen on {address}");
            let listener = bind(&address).map_err(Error::io(&failed))?;
            let bound = listener.local_addr().map_err(Error::io(&failed))?;
            tracing::info!("step `{step}`: listening on {bound}");
            spawn_async(cx.step, async move {
                if let Err(error) = listen::serve(listener, &step, &arrivals).await {
                    // If nobody listens, the job has stopped already.
                    let _ = arrivals.send(Err(Error::io(failed)(error))).await;
                }
            })?;
        } else {
            spawn_async(cx.step, async move {
                tokio::select! {
                    () = reconnect::keep_connected(&address, &step, &arrivals) => {}
                    () = arrivals.closed() => {}
                }
            })?;
        }
        Ok(vec![Box::new(reader)])
    }
}

/// `HOST:PORT`, where a port alone is one on loopback.
pub fn listen_address(address: &str) -> String {
    address.parse::<u16>().map_or_else(|_| address.to_owned(), |port| format!("127.0.0.1:{port}"))
}

pub fn check_address(key: &'static str, address: &str) -> Check {
    match address.rsplit_once(':') {
        Some((host, port)) if !host.is_empty() && port.parse::<u16>().is_ok() => Ok(()),
        _ => {
            Err((key, format!("`{address}` is not of the form HOST:PORT, such as 127.0.0.1:5555")))
        }
    }
}

/// Has the system probe a quiet peer, so that one whose machine is gone is given up after two
/// minutes. The system's own settings take over two hours.
fn keep_alive(socket: &TcpStream) {
    // It fails only for a connection that has ended, which the next read tells.
    let _ = sockopt::set_tcp_keepidle(socket, Duration::from_secs(60))
        .and_then(|()| sockopt::set_tcp_keepintvl(socket, Duration::from_secs(10)))
        .and_then(|()| sockopt::set_tcp_keepcnt(socket, 6))
        .and_then(|()| sockopt::set_socket_keepalive(socket, true));
}
