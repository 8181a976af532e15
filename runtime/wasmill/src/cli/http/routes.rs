//! Which requests are answered, and with what.

use std::borrow::Cow;
use std::net::Ipv4Addr;

use super::{ipv6_in_brackets, metrics};
use crate::JobControl;
use crate::status::JobState;

const OK: &str = "200 OK";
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

pub struct Response {
    pub status: &'static str,
    pub content_type: &'static str,
    pub body: Cow<'static, str>,
}

impl Response {
    pub fn text(status: &'static str, line: &str) -> Self {
        let body = format!("{line}\n").into();
        Response { status, content_type: "text/plain; charset=utf-8", body }
    }

    fn ok(content_type: &'static str, body: impl Into<Cow<'static, str>>) -> Self {
        Response { status: OK, content_type, body: body.into() }
    }
}

pub struct Site {
    pub job: JobControl,
    /// Whether only this machine can connect.
    pub loopback: bool,
}

impl Site {
    pub fn answer(&self, request: &httparse::Request<'_, '_>) -> Response {
        let mut hosts = request.headers.iter().filter(|h| h.name.eq_ignore_ascii_case("host"));
        if self.loopback && !hosts.all(|host| str::from_utf8(host.value).is_ok_and(needs_no_dns)) {
            return Response::text("403 Forbidden", "ask for localhost or an IP address");
        }
        if !matches!(request.method, Some("GET" | "HEAD")) {
            return Response::text("405 Method Not Allowed", "this server is read-only");
        }
        let target = request.path.unwrap_or_default();
        match target.split_once('?').map_or(target, |(path, _query)| path) {
            "/metrics" => Response::ok(metrics::CONTENT_TYPE, metrics::render(&self.job.status())),
            "/health" | "/healthz" => health(self.job.status().state),
            "/status" | "/status.json" => match serde_json::to_string(&self.job.status()) {
                Ok(json) => Response::ok("application/json", json + "\n"),
                Err(error) => Response::text("500 Internal Server Error", &error.to_string()),
            },
            path => match FILES.iter().find(|(name, ..)| *name == path) {
                Some(&(_, content_type, text)) => Response::ok(content_type, text),
                None => Response::text("404 Not Found", "try /, /status, /metrics or /health"),
            },
        }
    }
}

fn health(state: JobState) -> Response {
    let alive = matches!(state, JobState::Running | JobState::Stopping);
    let status = if alive { OK } else { "503 Service Unavailable" };
    Response::text(status, &format!("{state:?}").to_lowercase())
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
