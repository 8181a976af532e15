//! Serves HTTP/1.1 connections, all on one thread.

use std::convert::Infallible;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::time::{interval, timeout};

use super::endpoint::Phase;
use super::handler::Handler;
use crate::source::socket::{Acceptor, Place, answer_and_close};

/// The most that a request's line and headers may have, and that is read at once.
const MAX_HEAD: usize = 64 << 10;
/// How often a connection's time is looked at, and how long it may idle while others wait for its place.
const TICK: Duration = Duration::from_secs(1);
/// How long the last answers may take when the job ends.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(1);

/// Ends soon after the endpoint has closed.
pub async fn serve(listener: std::net::TcpListener, handler: Handler) {
    let handler = Arc::new(handler);
    let mut acceptor = match Acceptor::new(listener, &handler.step) {
        Ok(acceptor) => acceptor,
        Err(error) => return tracing::error!("step `{}`: cannot listen: {error}", handler.step),
    };
    let mut closed = pin!(closed(&handler));
    loop {
        tokio::select! {
            (socket, _, place) = acceptor.accept() => {
                tokio::spawn(serve_client(socket, place, handler.clone()));
            }
            () = &mut closed => break,
        }
    }
    let _ = timeout(SHUTDOWN_TIMEOUT, acceptor.close()).await;
}

async fn closed(handler: &Handler) {
    let _ = handler.shared.phase.subscribe().wait_for(|phase| *phase == Phase::Closed).await;
}

async fn serve_client(mut socket: TcpStream, place: Place, handler: Arc<Handler>) {
    // It fails only for a connection that has ended, which the first read tells.
    let _ = socket.set_nodelay(true);
    let last_words = match answer_requests(&mut socket, &place, &handler).await {
        End::Finished => "",
        End::Idle => return,
        End::SlowHead => {
            "HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
        }
    };
    tokio::select! {
        () = answer_and_close(socket, last_words) => {}
        () = closed(&handler) => {}
    }
}

/// Why a connection ends.
enum End {
    Finished,
    Idle,
    SlowHead,
}

async fn answer_requests(socket: &mut TcpStream, place: &Place, handler: &Handler) -> End {
    // Since when it has waited for a request's head. One timer for a connection costs less than
    // hyper's for each request, and this limit can shrink.
    let waiting_since = &Mutex::new(Some(Instant::now()));
    let service = service_fn(|request| async move {
        *waiting_since.lock() = None;
        let answer = handler.answer(request).await;
        *waiting_since.lock() = Some(Instant::now());
        Ok::<_, Infallible>(answer)
    });
    let mut connection = http1::Builder::new()
        .half_close(true)
        .max_buf_size(MAX_HEAD)
        .title_case_headers(true)
        .serve_connection(TokioIo::new(socket), service);
    let (mut closed, mut ticks) = (pin!(closed(handler)), interval(TICK));
    loop {
        tokio::select! {
            biased;
            // What is not HTTP has had its answer, and is no fault of the job's.
            _ = &mut connection => return End::Finished,
            () = &mut closed => break,
            _ = ticks.tick() => {
                let limit = if place.is_last_taken() { TICK } else { handler.http.timeout };
                if waiting_since.lock().is_some_and(|since| since.elapsed() > limit) {
                    let has_head = !connection.into_parts().read_buf.is_empty();
                    return if has_head { End::SlowHead } else { End::Idle };
                }
            }
        }
    }
    Pin::new(&mut connection).graceful_shutdown();
    let _ = connection.await;
    End::Finished
}
