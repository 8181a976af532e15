//! Serves one request on each connection. All connections share one thread, so that clients can
//! take one core from the job at most.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::routes::Site;

/// Further clients wait in the listener's queue.
const MAX_CONNECTIONS: usize = 64;
/// Browsers send the cookies of every other program on localhost, so this is generous.
const MAX_REQUEST: usize = 32 << 10;
/// For a whole connection, so that a client gains nothing by sending a byte at a time.
const MAX_TIME: Duration = Duration::from_secs(5);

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
            let _ = timeout(MAX_TIME, serve(stream, &site)).await;
            drop(place);
        });
    }
}

async fn serve(mut stream: TcpStream, site: &Site) -> io::Result<()> {
    let answer = service_fn(|request| async move { Ok::<_, Infallible>(site.answer(&request)) });
    let mut http = http1::Builder::new();
    http.keep_alive(false).half_close(true).max_buf_size(MAX_REQUEST).title_case_headers(true);
    // A request that is not HTTP has had its answer, and is no fault of the job's.
    let _ = http.serve_connection(TokioIo::new(&mut stream), answer).await;
    // Closing with unread input resets the connection, and the client may lose the reply.
    tokio::io::copy(&mut stream.take(1 << 20), &mut tokio::io::sink()).await.map(drop)
}
