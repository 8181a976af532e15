//! Lookups by HTTP GET.

mod template;

use std::error::Error;
use std::iter;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::redirect::Policy;
use reqwest::{Response, StatusCode};
use template::UrlTemplate;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use url::{Host, Url};
use wasmill_engine::connector::Request;

use super::{Client, Failure, Mistake, RequestLimits, Server, json};
use crate::Secret;

const MAX_REDIRECTS: usize = 5;
const MAX_CONNECTIONS: usize = 1 << 16;
/// On loopback, connecting takes no time unless a small server's backlog is full. The kernel would
/// then try again after seconds, and for all connections at the same moment.
const LOOPBACK_CONNECT_TIMEOUT: Duration = Duration::from_millis(100);

/// A web server, and what to ask it for.
pub struct HttpServer {
    template: Arc<UrlTemplate>,
    headers: HeaderMap,
}

impl HttpServer {
    /// `names` has what the URL may call each argument.
    pub fn new(
        url: &Secret,
        names: &[&str],
        headers: &[(String, Secret)],
    ) -> Result<Self, Mistake> {
        let template = UrlTemplate::new(url.expose(), names).map_err(|why| ("url", why))?;
        let mut map = HeaderMap::new();
        map.insert(ACCEPT, HeaderValue::from_static("application/json"));
        for (name, value) in headers {
            let Ok(name) = HeaderName::try_from(name) else {
                return Err((
                    "headers",
                    "a header's name has a character that HTTP forbids".into(),
                ));
            };
            let Ok(mut value) = HeaderValue::try_from(value.expose().trim()) else {
                return Err(("headers", format!("the header `{name}` has a control character")));
            };
            value.set_sensitive(true);
            map.insert(name, value);
        }
        Ok(HttpServer { template: Arc::new(template), headers: map })
    }

    fn is_loopback(&self) -> bool {
        match self.template.sample().host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        }
    }

    fn may_use_proxy(&self) -> bool {
        let is_set = |scheme: &&str| {
            let name = format!("{scheme}_proxy");
            [name.to_uppercase(), name].iter().any(|name| std::env::var_os(name).is_some())
        };
        !self.is_loopback() && ["all", self.template.sample().scheme()].iter().any(is_set)
    }

    /// No request can be made without a record, so this only finds out whether anything listens.
    async fn probe(&self, timeout: Duration) -> Result<(), String> {
        let url = self.template.sample();
        let (host, port) = (url.host_str(), url.port_or_known_default());
        let address = format!("{}:{}", host.unwrap_or_default(), port.unwrap_or_default());
        let why = match tokio::time::timeout(timeout, TcpStream::connect(address)).await {
            Ok(Ok(_)) => return Ok(()),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "no answer within `timeout`".into(),
        };
        Err(format!("cannot connect to {}: {why}", self.target()))
    }
}

impl Server for HttpServer {
    type Client = HttpClient;

    fn target(&self) -> String {
        self.template.sample().origin().ascii_serialization()
    }

    async fn connect(&self, limits: RequestLimits) -> Result<HttpClient, String> {
        let origin = self.template.sample().origin();
        let redirects = Policy::custom(move |attempt| {
            match attempt.url().origin() == origin && attempt.previous().len() <= MAX_REDIRECTS {
                true => attempt.follow(),
                false => attempt.stop(),
            }
        });
        // The job's files and its other connectors need descriptors too.
        let connections = (crate::source::descriptors() / 2).min(MAX_CONNECTIONS);
        let mut builder = reqwest::Client::builder()
            .user_agent("wasmill")
            .default_headers(self.headers.clone())
            .redirect(redirects)
            .referer(false)
            .pool_max_idle_per_host(connections);
        if !self.may_use_proxy() {
            self.probe(limits.timeout).await?;
            builder = builder.no_proxy();
        }
        if self.is_loopback() && self.template.sample().scheme() == "http" {
            builder = builder.connect_timeout(LOOPBACK_CONNECT_TIMEOUT);
        }
        Ok(HttpClient {
            client: builder.build().map_err(describe)?,
            template: self.template.clone(),
            target: self.target(),
            limits,
            connections: Semaphore::new(connections),
            has_asked: AtomicBool::new(false),
        })
    }
}

pub struct HttpClient {
    client: reqwest::Client,
    template: Arc<UrlTemplate>,
    target: String,
    limits: RequestLimits,
    connections: Semaphore,
    has_asked: AtomicBool,
}

impl Client for HttpClient {
    async fn ask(&self, request: &Request) -> Result<Vec<u8>, Failure> {
        let Some(url) = self.template.fill(&Vec::from_iter(request.args())) else {
            return Ok(b"null".into());
        };
        let _permit = self.connections.acquire().await;
        let answer = tokio::time::timeout(self.limits.timeout, self.get(url)).await;
        answer.unwrap_or_else(|_| Err(self.limits.timed_out()))
    }
}

impl HttpClient {
    async fn get(&self, url: Url) -> Result<Vec<u8>, Failure> {
        let is_first = !self.has_asked.swap(true, Relaxed);
        let mut response = loop {
            match self.client.get(url.clone()).send().await {
                Err(error) if error.is_connect() && error.is_timeout() => {}
                sent => break sent.map_err(|error| self.failure(error))?,
            }
        };
        // Reading an error's body too keeps the connection. It may quote a token, and is not shown.
        let body = self.body(&mut response).await;
        let status = response.status();
        let why = || format!("{} answers {status}", self.target);
        Err(match status.as_u16() {
            200..=299 => return as_json(body?, &response),
            404 | 410 => return Ok(b"null".into()),
            300..=399 => Failure::Permanent(format!(
                "{}; a lookup follows {MAX_REDIRECTS} redirects at most, and none to another server",
                why()
            )),
            401 if is_first => Failure::Fatal(why() + "; check the token in `headers` or `url`"),
            429 | 502 | 503 => Failure::Unavailable(why(), retry_after(&response)),
            408 | 500.. => Failure::Transient(why()),
            _ => Failure::Permanent(why()),
        })
    }

    async fn body(&self, response: &mut Response) -> Result<Vec<u8>, Failure> {
        let (mut body, most) = (Vec::new(), self.limits.max_answer);
        if response.content_length().is_some_and(|len| len > most as u64) {
            return Err(self.limits.too_large());
        }
        while let Some(chunk) = response.chunk().await.map_err(|it| self.failure(it))? {
            if body.len() + chunk.len() > most {
                return Err(self.limits.too_large());
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    fn failure(&self, error: reqwest::Error) -> Failure {
        let (target, is_connect, is_unsent) =
            (&self.target, error.is_connect(), error.is_builder());
        let why = describe(error);
        let is_tls =
            ["certificate verify failed", "wrong version number"].map(|it| why.contains(it));
        match is_connect {
            true if is_tls.contains(&true) => {
                Failure::Fatal(format!("no TLS with {target}: {why}"))
            }
            true => Failure::Unavailable(format!("cannot connect to {target}: {why}"), None),
            false if is_unsent => Failure::Permanent(format!("cannot make the request: {why}")),
            false => Failure::Transient(format!("the request to {target} failed: {why}")),
        }
    }
}

/// The innermost cause, which does not have the URL.
fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let innermost = iter::successors(error.source(), |&cause| cause.source()).last();
    innermost.map_or_else(|| error.to_string(), ToString::to_string)
}

fn retry_after(response: &Response) -> Option<Duration> {
    response.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok().map(Duration::from_secs)
}

fn as_json(mut body: Vec<u8>, response: &Response) -> Result<Vec<u8>, Failure> {
    if body.starts_with("\u{feff}".as_bytes()) {
        body.drain(..3);
    }
    if body.is_empty() || response.status() == StatusCode::NO_CONTENT {
        return Ok(b"null".into());
    }
    let checked = str::from_utf8(&body).map_err(|error| error.to_string()).and_then(|text| {
        serde_json::from_str::<serde::de::IgnoredAny>(text).map_err(|error| error.to_string())
    });
    if let Err(why) = checked {
        let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        let kind = kind.map(|kind| format!(" (its type is {kind:.60})")).unwrap_or_default();
        return Err(Failure::Permanent(format!("the answer is not JSON{kind}: {why}")));
    }
    json::compact(&mut body);
    body.shrink_to_fit();
    Ok(body)
}
