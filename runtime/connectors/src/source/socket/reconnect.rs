//! Connects until it works, and again whenever the connection ends.

use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use tokio::net::{TcpSocket, TcpStream, lookup_host};
use tokio::time::{sleep, timeout};

use super::connections::Arrivals;
use super::keep_alive;
use crate::source::feed::{CHUNK, Chunk, Feed, QUEUED_CHUNKS};
use crate::source::stream::CONNECT_TIMEOUT;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub async fn keep_connected(address: &str, step: &str, arrivals: &Arrivals) {
    let (mut pause, mut has_warned) = (FIRST_PAUSE, false);
    loop {
        match connect(address).await {
            Ok(socket) => {
                let (inlet, feed) = Feed::of_stream(QUEUED_CHUNKS, CHUNK);
                if arrivals.send(Ok((address.to_owned(), feed))).await.is_err() {
                    return;
                }
                tracing::info!("step `{step}`: connected to {address}");
                let (since, mut total) = (Instant::now(), 0);
                let ended = inlet.pump(&socket, &mut total).await;
                if ended.is_err() {
                    // It fails only if the job has stopped.
                    let _ = inlet.chunks.send(Chunk::Cut).await;
                }
                drop(socket);
                // The next connection's records must not overtake these.
                inlet.chunks.closed().await;
                if arrivals.is_closed() {
                    return;
                }
                let why = ended.map_or_else(|e| e.to_string(), |()| "the peer closed it".into());
                tracing::warn!("step `{step}`: lost the connection to {address}: {why}; retrying");
                // A peer that accepts and hangs up is no more back than one that refuses.
                if total > 0 || since.elapsed() > LONGEST_PAUSE {
                    pause = FIRST_PAUSE;
                }
            }
            Err(_) if has_warned => {}
            Err(why) => {
                tracing::warn!("step `{step}`: cannot connect to {address}: {why}; retrying")
            }
        }
        has_warned = true;
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(2 * pause);
    }
}

async fn connect(address: &str) -> io::Result<TcpStream> {
    let mut result = Err(io::Error::other("the host has no address"));
    for candidate in lookup_host(address).await? {
        result = connect_to(candidate).await;
        if result.is_ok() {
            break;
        }
    }
    result
}

async fn connect_to(peer: SocketAddr) -> io::Result<TcpStream> {
    let socket = if peer.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    let socket = timeout(CONNECT_TIMEOUT, socket.connect(peer)).await??;
    // Whoever tries a free local port for long enough is given that very port, and meets itself.
    if socket.local_addr()? == peer {
        return Err(io::ErrorKind::ConnectionRefused.into());
    }
    keep_alive(&socket);
    Ok(socket)
}
