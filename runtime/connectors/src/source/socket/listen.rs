//! Accepts clients, and reads them all on one thread.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;

use super::connections::Arrivals;
use super::keep_alive;
use crate::source::descriptors;
use crate::source::feed::{Chunk, Feed};
use crate::source::read_ahead::Inlet;

const MAX_CLIENTS: usize = 1024;
const BACKLOG: u32 = 1024;
/// The most that is read from a client at once. Two such chunks may be queued.
const CHUNK: usize = 16 << 10;
const QUEUED_CHUNKS: usize = 2;
/// The pause after a failed `accept`, which may be for want of descriptors.
const RETRY: Duration = Duration::from_millis(50);
const WARN_EVERY: Duration = Duration::from_secs(60);

pub fn bind(address: &str) -> io::Result<std::net::TcpListener> {
    let listener = std::net::TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// Ends once the reader has stopped.
pub async fn serve(
    listener: std::net::TcpListener,
    step: &str,
    arrivals: &Arrivals,
) -> io::Result<()> {
    let socket = TcpSocket::from_std_stream(std::os::fd::OwnedFd::from(listener).into());
    let listener = socket.listen(BACKLOG)?;
    tokio::select! {
        () = accept_all(&listener, step, arrivals) => {}
        () = arrivals.closed() => {}
    }
    Ok(())
}

async fn accept_all(listener: &TcpListener, step: &str, arrivals: &Arrivals) {
    let most = MAX_CLIENTS.min(descriptors() / 2);
    let places = Arc::new(Semaphore::new(most));
    let mut warned = None::<Instant>;
    let mut warn = |what: String| {
        if warned.is_none_or(|at| at.elapsed() > WARN_EVERY) {
            warned = Some(Instant::now());
            tracing::warn!("step `{step}`: {what}");
        }
    };
    loop {
        if places.available_permits() == 0 {
            warn(format!("it has {most} clients, which is the limit; more wait until one leaves"));
        }
        let Ok(place) = places.clone().acquire_owned().await else { return };
        let (socket, peer) = match listener.accept().await {
            Ok(client) => client,
            Err(error) => {
                warn(format!("cannot accept a client: {error}"));
                tokio::time::sleep(RETRY).await;
                continue;
            }
        };
        let (inlet, feed) = Feed::of_stream(QUEUED_CHUNKS, CHUNK);
        if arrivals.send(Ok((peer.to_string(), feed))).await.is_err() {
            return;
        }
        let step = step.to_owned();
        tokio::spawn(async move {
            read_client(socket, peer, &step, inlet).await;
            drop(place);
        });
    }
}

/// Ends when the task is done with the client, so that the limit on clients bounds memory too.
async fn read_client(socket: TcpStream, peer: SocketAddr, step: &str, inlet: Inlet) {
    keep_alive(&socket);
    let mut total = 0;
    if let Err(error) = inlet.pump(&socket, &mut total).await {
        // A load balancer's probe connects, says nothing and resets.
        if total > 0 {
            tracing::warn!("step `{step}`: lost the client {peer}: {error}");
        }
        // It fails only if the task is done with the client.
        let _ = inlet.chunks.send(Chunk::Cut).await;
    }
    drop(socket);
    inlet.chunks.closed().await;
}
