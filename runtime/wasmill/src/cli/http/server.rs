//! As much of HTTP/1.1 as reading takes: one request a connection, and no request bodies. All
//! connections share one thread, so that clients can take one core from the job at most.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::routes::{Response, Site};

/// Further clients wait in the listener's queue.
const MAX_CONNECTIONS: usize = 64;
/// Browsers send the cookies of every other program on localhost, so this is generous.
const MAX_REQUEST: usize = 32 << 10;
const MAX_HEADERS: usize = 100;
/// For a whole connection, so that a client gains nothing by sending a byte at a time.
const MAX_TIME: Duration = Duration::from_secs(5);

const COMMON_HEADERS: &str = "\
    Allow: GET, HEAD\r\n\
    Cache-Control: no-store\r\n\
    Connection: close\r\n\
    Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; \
        connect-src 'self'; img-src 'self'; base-uri 'none'; form-action 'none'; \
        frame-ancestors 'none'; require-trusted-types-for 'script'\r\n\
    X-Content-Type-Options: nosniff\r\n";

pub fn start(listener: std::net::TcpListener, site: Site) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    listener.set_nonblocking(true)?;
    let listener = {
        let _inside = runtime.enter();
        TcpListener::from_std(listener)?
    };
    let serving = move || runtime.block_on(accept(listener, Arc::new(site)));
    std::thread::Builder::new().name("http".into()).spawn(serving).map(drop)
}

async fn accept(listener: TcpListener, site: Arc<Site>) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of files, which may pass.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let site = site.clone();
        tokio::spawn(async move {
            // A client that is slow or goes away concerns nobody else.
            let _ = timeout(MAX_TIME, converse(stream, &site)).await;
            drop(place);
        });
    }
}

async fn converse(mut stream: TcpStream, site: &Site) -> io::Result<()> {
    let (mut received, mut len) = (vec![0; MAX_REQUEST], 0);
    let reply = loop {
        match stream.read(&mut received[len..]).await? {
            0 => return Ok(()),
            more => len += more,
        }
        if let Some(reply) = reply(&received[..len], site) {
            break reply;
        }
    };
    stream.write_all(reply.as_bytes()).await?;
    stream.shutdown().await?;
    // Closing with unread input resets the connection, and the client may lose the reply.
    tokio::io::copy(&mut stream.take(1 << 20), &mut tokio::io::sink()).await.map(drop)
}

/// The whole reply, or `None` if more of the request must come first.
fn reply(received: &[u8], site: &Site) -> Option<String> {
    use httparse::Status::{Complete, Partial};

    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    let Response { status, content_type, body } = match request.parse(received) {
        Ok(Complete(_)) => site.answer(&request),
        Ok(Partial) if received.len() < MAX_REQUEST => return None,
        Ok(Partial) | Err(httparse::Error::TooManyHeaders) => {
            Response::text("431 Request Header Fields Too Large", "the request is too large")
        }
        Err(_) => Response::text("400 Bad Request", "this is not an HTTP/1 request"),
    };
    Some(format!(
        "HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\nContent-Length: {}\r\n\
         {COMMON_HEADERS}\r\n{}",
        body.len(),
        if request.method == Some("HEAD") { "" } else { &body },
    ))
}
