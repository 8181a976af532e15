//! Answers one request.

use std::sync::{Arc, Once};

use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Method, Request, StatusCode};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;
use wasmill_engine::connector::OpenContext;

use super::body::{BodyDecoder, Decoded, is_compressed, too_large};
use super::endpoint::{Phase, Shared};
use super::refusal::{Answer, Refusal, accepted};
use super::{Http, HttpSource};

/// A larger body, or a compressed one, is decoded on another thread, and holds up no other request.
const MAX_INLINE: usize = 16 << 10;
const DECODING_THREADS: usize = 2;

pub struct Handler {
    pub step: String,
    pub http: Http,
    pub shared: Arc<Shared>,
    decoder: Arc<BodyDecoder>,
    /// A permit for each byte of the bodies that are being received or decoded.
    memory: Semaphore,
    decoding: Arc<Semaphore>,
    warned: Once,
}

/// A body, and the memory that it counts as.
struct Received<'a> {
    bytes: Vec<u8>,
    memory: Option<SemaphorePermit<'a>>,
}

impl Handler {
    pub fn new(source: &HttpSource, shared: Arc<Shared>, cx: &OpenContext<'_>) -> Self {
        let http = source.http.clone();
        Handler {
            step: cx.step.to_owned(),
            shared,
            decoder: Arc::new(BodyDecoder {
                format: source.format,
                reading: source.reading.clone(),
                max_record: cx.max_record,
                max_body: http.max_body,
                max_decoded: http.max_buffered(),
            }),
            memory: Semaphore::new(http.max_buffered().min(u32::MAX as usize)),
            decoding: Arc::new(Semaphore::new(DECODING_THREADS)),
            warned: Once::new(),
            http,
        }
    }

    pub async fn answer(&self, request: Request<Incoming>) -> Answer {
        match self.receive(request).await {
            Ok(body) => self.take(body).await.map_or_else(Refusal::into_answer, accepted),
            Err(refusal) => {
                // The rest of the body is in the way of another request.
                let mut answer = refusal.into_answer();
                answer.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
                answer
            }
        }
    }

    async fn receive(&self, request: Request<Incoming>) -> Result<Received<'_>, Refusal> {
        self.authorize(request.headers())?;
        if request.method() != Method::POST {
            return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "send records with POST"));
        }
        let has_encoding = has_encoding(request.headers())?;
        if request.body().size_hint().lower() > self.http.max_body as u64 {
            return Err(too_large("the body", self.http.max_body));
        }
        self.await_start().await?;
        let limit = self.http.timeout;
        let body = timeout(limit, self.read(request.into_body())).await.map_err(|_| {
            let why = format!("the body did not come within the `timeout` of {limit:?}");
            Refusal::new(StatusCode::REQUEST_TIMEOUT, why)
        })??;
        if has_encoding && !is_compressed(&body.bytes) {
            return Err(Refusal::bad_request("the body lacks its Content-Encoding"));
        }
        Ok(body)
    }

    fn authorize(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        match &self.http.token {
            Some(token) if !bears(headers, token.expose()) => {
                let why = "send the source's token as `Authorization: Bearer TOKEN`";
                Err(Refusal::new(StatusCode::UNAUTHORIZED, why))
            }
            // Any site can make a browser post to loopback, but not without this header.
            None if headers.contains_key(header::ORIGIN) => {
                let why = "a source without a `token` takes no request from a web page";
                Err(Refusal::new(StatusCode::FORBIDDEN, why))
            }
            _ => Ok(()),
        }
    }

    async fn await_start(&self) -> Result<(), Refusal> {
        if *self.shared.phase.borrow() != Phase::Starting {
            return Ok(());
        }
        let mut phase = self.shared.phase.subscribe();
        let started = timeout(self.http.timeout, phase.wait_for(|it| *it != Phase::Starting));
        let why = "the job has yet to take its first checkpoint";
        started.await.map(drop).map_err(|_| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, why))
    }

    /// Bytes count once they have come, so a client gains nothing by announcing many.
    async fn read(&self, mut body: Incoming) -> Result<Received<'_>, Refusal> {
        let mut received = Received { bytes: Vec::new(), memory: None };
        while let Some(frame) = body.frame().await {
            let broken = |_| Refusal::bad_request("the body is cut short, or its chunks are wrong");
            let Ok(data) = frame.map_err(broken)?.into_data() else { continue };
            if received.bytes.len() + data.len() > self.http.max_body {
                return Err(too_large("the body", self.http.max_body));
            }
            let more = self.memory.try_acquire_many(data.len() as u32).map_err(|_| {
                Refusal::new(StatusCode::TOO_MANY_REQUESTS, "too many bodies are on their way")
            })?;
            match &mut received.memory {
                Some(memory) => memory.merge(more),
                none => *none = Some(more),
            }
            received.bytes.extend_from_slice(&data);
        }
        Ok(received)
    }

    /// Returns how many records the body had.
    async fn take(&self, body: Received<'_>) -> Result<usize, Refusal> {
        self.shared.backlog.check_room()?;
        let Decoded { records, count, warning } = self.decode(body.bytes).await?;
        drop(body.memory);
        if let Some(warning) = warning {
            self.warned.call_once(|| tracing::warn!("step `{}`: in a body, {warning}", self.step));
        }
        self.shared.backlog.add(records).await.map(|()| count)
    }

    async fn decode(&self, body: Vec<u8>) -> Result<Decoded, Refusal> {
        let check = self.shared.check_row.lock().clone();
        if body.len() <= MAX_INLINE && !is_compressed(&body) {
            return self.decoder.decode(body, check.as_ref());
        }
        let (turn, decoder) = (self.decoding.clone().acquire_owned().await, self.decoder.clone());
        let decoded = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            decoder.decode(body, check.as_ref())
        });
        decoded.await.unwrap_or_else(|_| Err(Refusal::bad_request("cannot read the body")))
    }
}

/// It takes as long for a guess that is nearly right as for any other of that length.
fn bears(headers: &HeaderMap, token: &str) -> bool {
    let sent = headers.get(header::AUTHORIZATION).and_then(|it| it.to_str().ok()?.split_once(' '));
    let Some((scheme, sent)) = sent.map(|(scheme, sent)| (scheme, sent.trim_start())) else {
        return false;
    };
    scheme.eq_ignore_ascii_case("bearer")
        && sent.len() == token.len()
        && openssl::memcmp::eq(sent.as_bytes(), token.as_bytes())
}

/// Whether the request says that its body is compressed. The body itself tells how.
fn has_encoding(headers: &HeaderMap) -> Result<bool, Refusal> {
    let Some(encoding) = headers.get(header::CONTENT_ENCODING) else { return Ok(false) };
    match &*encoding.as_bytes().to_ascii_lowercase() {
        b"" | b"identity" => Ok(false),
        b"gzip" | b"x-gzip" | b"zstd" => Ok(true),
        _ => {
            let why = "the Content-Encoding must be gzip or zstd, or be left out";
            Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, why))
        }
    }
}
