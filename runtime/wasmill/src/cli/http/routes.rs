//! Which requests are answered, and with what.

use std::net::Ipv4Addr;

use hyper::body::Incoming;
use hyper::{HeaderMap, Method, Request, StatusCode, header};

use super::access::{Access, hide_records};
use super::{ipv6_in_brackets, metrics};
use crate::JobControl;
use crate::status::JobState;

type Response = hyper::Response<String>;

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    connect-src 'self'; img-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";
const SCRIPT: &str = "text/javascript; charset=utf-8";

/// The page: each file's path, type and text.
const FILES: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/style.css", "text/css; charset=utf-8", include_str!("page/style.css")),
    ("/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    ("/main.js", SCRIPT, include_str!("page/main.js")),
    ("/chain.js", SCRIPT, include_str!("page/chain.js")),
    ("/dom.js", SCRIPT, include_str!("page/dom.js")),
    ("/format.js", SCRIPT, include_str!("page/format.js")),
    ("/graph.js", SCRIPT, include_str!("page/graph.js")),
    ("/panels.js", SCRIPT, include_str!("page/panels.js")),
];

fn respond(status: StatusCode, content_type: &str, body: String) -> Response {
    let response = hyper::Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, content_type)
        .header(header::ALLOW, "GET, HEAD")
        .header(header::CACHE_CONTROL, "no-store")
        .header(header::CONTENT_SECURITY_POLICY, CONTENT_POLICY)
        .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff");
    response.body(body).expect("the headers are constants")
}

fn text(status: StatusCode, line: &str) -> Response {
    respond(status, "text/plain; charset=utf-8", format!("{line}\n"))
}

pub struct Site {
    pub job: JobControl,
    /// Whether only this machine can connect.
    pub loopback: bool,
    pub access: Access,
}

impl Site {
    pub fn answer(&self, request: &Request<Incoming>) -> Response {
        let mut hosts = request.headers().get_all(header::HOST).iter();
        if self.loopback && !hosts.all(|host| host.to_str().is_ok_and(needs_no_dns)) {
            return text(StatusCode::FORBIDDEN, "ask for localhost or an IP address");
        }
        if ![Method::GET, Method::HEAD].contains(request.method()) {
            return text(StatusCode::METHOD_NOT_ALLOWED, "this server is read-only");
        }
        match request.uri().path() {
            "/metrics" => {
                respond(StatusCode::OK, metrics::CONTENT_TYPE, metrics::render(&self.job.status()))
            }
            "/health" | "/healthz" => health(self.job.status().state),
            "/status" | "/status.json" => self.status(request.headers()),
            path => match FILES.iter().find(|(name, ..)| *name == path) {
                Some(&(_, content_type, file)) => {
                    respond(StatusCode::OK, content_type, file.into())
                }
                None => text(StatusCode::NOT_FOUND, "try /, /status, /metrics or /health"),
            },
        }
    }

    fn status(&self, headers: &HeaderMap) -> Response {
        let mut status = self.job.status();
        if !self.access.admits(headers) {
            hide_records(&mut status);
        }
        match serde_json::to_string(&status) {
            Ok(json) => respond(StatusCode::OK, "application/json", json + "\n"),
            Err(error) => text(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
        }
    }
}

fn health(state: JobState) -> Response {
    let is_alive = matches!(state, JobState::Running | JobState::Stopping);
    let status = if is_alive { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    text(status, &format!("{state:?}").to_lowercase())
}

/// Any web site can point its own name at 127.0.0.1, and so read records through a visitor's
/// browser. The browser then sends that name as the host.
fn needs_no_dns(host: &str) -> bool {
    let with_port = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let name = with_port.map_or(host, |(name, _)| name);
    name.eq_ignore_ascii_case("localhost")
        || name.parse::<Ipv4Addr>().is_ok()
        || ipv6_in_brackets(name).is_some()
}
