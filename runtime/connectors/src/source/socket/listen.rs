//! Accepts clients, and reads them all on one thread.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Once};

use tokio::net::TcpStream;

use super::accept::Acceptor;
use super::connections::Arrivals;
use super::{keep_alive, stray_http};
use crate::source::feed::{Chunk, Feed};
use crate::source::read_ahead::Inlet;

/// The most that is read from a client at once. Two such chunks may be queued.
const CHUNK: usize = 16 << 10;
const QUEUED_CHUNKS: usize = 2;

/// Ends once the reader has stopped.
pub async fn serve(
    listener: std::net::TcpListener,
    step: &str,
    arrivals: &Arrivals,
) -> io::Result<()> {
    let acceptor = Acceptor::new(listener, step)?;
    tokio::select! {
        () = accept_all(acceptor, step, arrivals) => {}
        () = arrivals.closed() => {}
    }
    Ok(())
}

async fn accept_all(mut acceptor: Acceptor, step: &str, arrivals: &Arrivals) {
    let warned = Arc::new(Once::new());
    loop {
        let (socket, peer, place) = acceptor.accept().await;
        let (inlet, feed) = Feed::of_stream(QUEUED_CHUNKS, CHUNK);
        if arrivals.send(Ok((peer.to_string(), feed))).await.is_err() {
            return;
        }
        let (step, warned) = (step.to_owned(), warned.clone());
        tokio::spawn(async move {
            keep_alive(&socket);
            if stray_http::speaks_http(&socket).await {
                let advice = stray_http::ADVICE;
                warned.call_once(|| tracing::warn!("step `{step}`: refused {peer}: {advice}"));
                stray_http::turn_away(socket).await;
            } else {
                read_client(socket, peer, &step, inlet).await;
            }
            drop(place);
        });
    }
}

/// Ends when the task is done with the client, so that the limit on clients bounds memory too.
async fn read_client(socket: TcpStream, peer: SocketAddr, step: &str, inlet: Inlet) {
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
