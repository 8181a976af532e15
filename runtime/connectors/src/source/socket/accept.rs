//! Accepts a bounded number of clients.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::source::descriptors;

const MAX_CLIENTS: usize = 1024;
const BACKLOG: u32 = 1024;
/// The pause after a failed `accept`, which may be for want of descriptors.
const RETRY: Duration = Duration::from_millis(50);
const WARN_EVERY: Duration = Duration::from_secs(60);
/// How long a client may go on sending after its last answer.
const LINGER: Duration = Duration::from_secs(5);

pub fn bind(address: &str) -> io::Result<std::net::TcpListener> {
    let listener = std::net::TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// A client counts towards the limit until this is dropped.
pub struct Place(OwnedSemaphorePermit);

impl Place {
    /// Whether further clients have to wait.
    pub fn is_last_taken(&self) -> bool {
        self.0.semaphore().available_permits() == 0
    }
}

pub struct Acceptor {
    listener: TcpListener,
    step: String,
    max_clients: usize,
    places: Arc<Semaphore>,
    warned: Option<Instant>,
}

impl Acceptor {
    /// It must be called on the runtime that is to serve the clients.
    pub fn new(listener: std::net::TcpListener, step: &str) -> io::Result<Self> {
        let socket = TcpSocket::from_std_stream(std::os::fd::OwnedFd::from(listener).into());
        let max_clients = MAX_CLIENTS.min(descriptors() / 2);
        Ok(Acceptor {
            listener: socket.listen(BACKLOG)?,
            step: step.to_owned(),
            max_clients,
            places: Arc::new(Semaphore::new(max_clients)),
            warned: None,
        })
    }

    /// The next client, once there is a place for it. Cancelling it loses none.
    pub async fn accept(&mut self) -> (TcpStream, SocketAddr, Place) {
        if self.places.available_permits() == 0 {
            let most = self.max_clients;
            self.warn(&format!(
                "it has {most} clients, which is the limit; more wait until one leaves"
            ));
        }
        let place = self.places.clone().acquire_owned().await.expect("it is never closed");
        loop {
            match self.listener.accept().await {
                Ok((socket, peer)) => return (socket, peer, Place(place)),
                Err(error) => self.warn(&format!("cannot accept a client: {error}")),
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    /// Closes the port, and waits until all clients have left.
    pub async fn close(self) {
        drop(self.listener);
        let _ = self.places.acquire_many(self.max_clients as u32).await;
    }

    fn warn(&mut self, what: &str) {
        if self.warned.is_none_or(|at| at.elapsed() > WARN_EVERY) {
            self.warned = Some(Instant::now());
            tracing::warn!("step `{}`: {what}", self.step);
        }
    }
}

/// Sends `answer`, and drops what the client still sends. To close with unread input would reset
/// the connection, and the client might lose the answer.
pub async fn answer_and_close(mut socket: TcpStream, answer: &str) {
    let closing = async {
        socket.write_all(answer.as_bytes()).await?;
        socket.shutdown().await?;
        tokio::io::copy(&mut socket, &mut tokio::io::sink()).await
    };
    // A client that is slow or gone concerns nobody else.
    let _ = tokio::time::timeout(LINGER, closing).await;
}
