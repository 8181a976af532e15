//! Channels between processes. Each pair that has any shares one TCP connection on loopback, and one
//! thread of each process serves all of its connections.

mod link;
#[cfg(test)]
mod tests;
mod wire;

use std::collections::{BTreeMap, VecDeque};
use std::convert::Infallible;
use std::io::{self, Read};
use std::net::Ipv4Addr;
use std::time::Duration;

pub use link::Link;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use crate::{Error, Result};

/// A connection mostly breaks because its peer has died, which the parent can tell more about.
const GRACE: Duration = Duration::from_secs(2);
/// A caller that has said nothing while so many others called is hung up on, or strangers could use
/// up the process's descriptors. A run has fewer processes than this.
const CALLERS: usize = 128;

/// What the processes of one run know each other by.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Secret([u8; 32]);

impl Secret {
    pub fn random() -> io::Result<Self> {
        let mut bytes = [0; 32];
        std::fs::File::open("/dev/urandom")?.read_exact(&mut bytes).map(|()| Secret(bytes))
    }

    /// It takes as long wherever the difference is.
    fn is(&self, guess: &[u8; 32]) -> bool {
        self.0.iter().zip(guess).fold(0, |bits, (a, b)| std::hint::black_box(bits | a ^ b)) == 0
    }
}

/// A process's place among the others. It connects to those with higher numbers.
pub struct Mesh {
    pub here: usize,
    pub secret: Secret,
    /// Where those with lower numbers connect. It is closed once they all have.
    pub listener: Option<std::net::TcpListener>,
    /// The port of each process's listener.
    pub ports: Vec<u16>,
}

/// The thread that serves a process's links. Dropping this ends it.
pub struct Network {
    _stop: oneshot::Sender<()>,
}

type Carried = JoinSet<(usize, Link, io::Error)>;

impl Mesh {
    pub fn listen() -> io::Result<std::net::TcpListener> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true).map(|()| listener)
    }

    /// Carries `links`, which are by the peer's number. Tasks may write to them before they are up.
    pub fn start(
        self,
        links: BTreeMap<usize, Link>,
        on_failure: impl FnOnce(String) + Send + 'static,
    ) -> Result<Network> {
        let no_thread = || Error::io("cannot start the network's thread");
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let (runtime, (stop, stopped)) = (runtime.map_err(no_thread())?, oneshot::channel());
        let serve = async move {
            // The links outlast a failure, so that their producers wait and drop nothing.
            let (mut links, mut carried, mut _broken) = (links, Carried::new(), None);
            let failure = match self.connect(&mut links, &mut carried).await {
                Err(error) => format!("the workers cannot connect: {error}"),
                Ok(()) => match carried.join_next().await {
                    None => std::future::pending().await,
                    Some(Err(_)) => "a connection's task panicked".to_owned(),
                    Some(Ok((peer, link, error))) => {
                        _broken = Some(link);
                        format!("the connection to {} broke: {error}", name(peer))
                    }
                },
            };
            tokio::time::sleep(GRACE).await;
            on_failure(failure);
            std::future::pending::<Infallible>().await
        };
        let run = move || {
            runtime.block_on(async {
                tokio::select! {
                    _ = stopped => {}
                    _ = serve => {}
                }
            })
        };
        std::thread::Builder::new().name("network".into()).spawn(run).map_err(no_thread())?;
        Ok(Network { _stop: stop })
    }

    async fn connect(
        self,
        links: &mut BTreeMap<usize, Link>,
        carried: &mut Carried,
    ) -> io::Result<()> {
        let hello = [&self.secret.0[..], &(self.here as u32).to_le_bytes()].concat();
        for (peer, &port) in self.ports.iter().enumerate().skip(self.here + 1) {
            if links.contains_key(&peer) {
                let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
                stream.write_all(&hello).await?;
                carry(peer, stream, links, carried)?;
            }
        }
        let Some(listener) = self.listener else { return Ok(()) };
        // Each caller has a task, so that a silent stranger keeps nobody out.
        let (listener, mut callers) = (TcpListener::from_std(listener)?, JoinSet::new());
        let mut latest = VecDeque::new();
        while !links.is_empty() {
            tokio::select! {
                caller = listener.accept() => match caller {
                    Ok((stream, _)) => {
                        latest.push_front(callers.spawn(admit(stream, self.secret)));
                        latest.drain(latest.len().min(CALLERS)..).for_each(|old| old.abort());
                        // A peer's secret has come with its call, and is read before the next.
                        tokio::task::yield_now().await;
                    }
                    Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                    Err(error) => return Err(error),
                },
                Some(admitted) = callers.join_next() => {
                    if let Ok(Some((peer, stream))) = admitted {
                        carry(peer, stream, links, carried)?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// What a message calls a process.
fn name(process: usize) -> String {
    if process == 0 { "the job's own process".into() } else { format!("worker {process}") }
}

/// The caller's number, if it has the secret.
async fn admit(mut stream: TcpStream, secret: Secret) -> Option<(usize, TcpStream)> {
    let mut guess = [0; 32];
    stream.read_exact(&mut guess).await.ok().filter(|_| secret.is(&guess))?;
    Some((stream.read_u32_le().await.ok()? as usize, stream))
}

/// Starts the link to `peer`, unless there is none left to start.
fn carry(
    peer: usize,
    mut stream: TcpStream,
    links: &mut BTreeMap<usize, Link>,
    carried: &mut Carried,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    if let Some(mut link) = links.remove(&peer) {
        carried.spawn(async move {
            let (reader, writer) = stream.split();
            let error = link.run(reader, writer).await;
            (peer, link, error)
        });
    }
    Ok(())
}
