//! Requests to a registry, which are tried again while it is down.

use std::error::Error;
use std::path::Path;
use std::time::{Duration, Instant};

use percent_encoding::percent_decode_str;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Certificate, RequestBuilder, StatusCode, Url, redirect};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use wasmill_sandbox::escape_controls;

use super::MAX_TEXT;
use crate::Secret;
use crate::schema::Schemas;

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const BETWEEN_WARNINGS: Duration = Duration::from_secs(30);

/// How to wait for a registry.
#[derive(Clone)]
pub struct Retry {
    /// The step that warnings name.
    pub step: String,
    /// How long one request may take.
    pub request_timeout: Duration,
    /// How long a request is tried again.
    pub longest_outage: Duration,
}

pub enum Failure {
    /// The registry has no such schema.
    Unknown,
    /// It has one that cannot be used, and why.
    Unusable(String),
    /// It refuses, or stays down. That says nothing of the schema.
    Registry(String),
}

/// Why one try has failed.
enum Setback {
    Passing(String),
    Lasting(String),
    Unknown,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ErrorBody {
    error_code: u32,
    message: String,
}

/// No error quotes the URL, which may hold a password.
pub fn read_url(url: &Secret) -> Result<Url, String> {
    let url = Url::parse(url.expose()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    // With a `/` in it, part of a password would pass for the host and the path.
    let is_plain = |url: &Url| {
        !url.path().contains('@')
            && url.query().or(url.fragment()).is_none()
            && !url.as_str().contains(",http")
    };
    url.filter(is_plain).ok_or_else(|| {
        "`registry` must be one URL such as \"http://127.0.0.1:8081\", with any `/`, `?` or `#` of \
         a password percent-encoded"
            .into()
    })
}

pub fn read_certificates(path: &Path) -> Result<Vec<Certificate>, String> {
    let name = path.display();
    let pem = std::fs::read(path).map_err(|error| format!("cannot read {name}: {error}"))?;
    let certificates = Certificate::from_pem_bundle(&pem).ok().filter(|all| !all.is_empty());
    certificates.ok_or_else(|| format!("{name} holds no certificate in PEM"))
}

pub struct Client {
    http: reqwest::Client,
    /// Without the login.
    url: Url,
    login: Option<(Secret, Secret)>,
    retry: Retry,
}

impl Client {
    pub fn new(url: &Secret, settings: &Schemas, retry: Retry) -> Result<Self, String> {
        let mut url = read_url(url)?;
        let part = |own: &Option<Secret>, in_url: &str| {
            own.clone()
                .unwrap_or_else(|| Secret::new(percent_decode_str(in_url).decode_utf8_lossy()))
        };
        let user = part(&settings.registry_user, url.username());
        let password = part(&settings.registry_password, url.password().unwrap_or_default());
        let has_login = !(user.expose().is_empty() && password.expose().is_empty());
        // Both fail only for a URL with no host.
        let _ = (url.set_username(""), url.set_password(None));

        let mut http = reqwest::Client::builder()
            .timeout(retry.request_timeout)
            .redirect(redirect::Policy::none())
            .user_agent("wasmill");
        if let Some(path) = &settings.registry_ca {
            http = http.tls_certs_only(read_certificates(path)?);
        }
        if matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            http = http.no_proxy();
        }
        let http = http.build().map_err(cause)?;
        Ok(Client { http, url, login: has_login.then_some((user, password)), retry })
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: Option<&str>,
    ) -> Result<T, Failure> {
        self.insist(|| self.http.get(self.url_of(path, query))).await
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &[&str],
        body: &Value,
    ) -> Result<T, Failure> {
        let request = || self.http.post(self.url_of(path, None)).header(CONTENT_TYPE, MEDIA_TYPE);
        self.insist(|| request().body(body.to_string())).await
    }

    fn url_of(&self, path: &[&str], query: Option<&str>) -> Url {
        let mut url = self.url.clone();
        url.path_segments_mut().expect("it is an HTTP URL").pop_if_empty().extend(path);
        url.set_query(query);
        url
    }

    async fn insist<T: DeserializeOwned>(
        &self,
        request: impl Fn() -> RequestBuilder,
    ) -> Result<T, Failure> {
        let Retry { step, longest_outage, .. } = &self.retry;
        let (start, mut pause, mut warned_at) = (Instant::now(), FIRST_PAUSE, None::<Instant>);
        loop {
            let why = match self.send(request()).await {
                Ok(answer) => return Ok(answer),
                Err(Setback::Unknown) => return Err(Failure::Unknown),
                Err(Setback::Lasting(why)) => return Err(Failure::Registry(self.describe(&why))),
                Err(Setback::Passing(why)) => why,
            };
            if start.elapsed() >= *longest_outage {
                let why = format!("has been down for {longest_outage:?}: {why}");
                return Err(Failure::Registry(self.describe(&why)));
            }
            if warned_at.is_none_or(|at| at.elapsed() >= BETWEEN_WARNINGS) {
                warned_at = Some(Instant::now());
                let why = self.describe(&format!("is down: {why}"));
                tracing::warn!("step `{step}`: {why}; it is asked again");
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    async fn send<T: DeserializeOwned>(&self, mut request: RequestBuilder) -> Result<T, Setback> {
        if let Some((user, password)) = &self.login {
            request = request.basic_auth(user.expose(), Some(password.expose()));
        }
        let failed = |error| match cause(error) {
            why if why.contains("certificate") || why.contains("wrong version number") => {
                Setback::Lasting(format!("fails at TLS: {why}; see the URL and `registry_ca`"))
            }
            why => Setback::Passing(why),
        };
        let request = request.header(ACCEPT, format!("{MEDIA_TYPE}, application/json"));
        let (mut response, mut body) = (request.send().await.map_err(failed)?, Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_TEXT {
                return Err(Setback::Lasting(format!("answers with over {} MiB", MAX_TEXT >> 20)));
            }
        }
        if !response.status().is_success() {
            return Err(self.refusal(response.status(), &body));
        }
        let strange = |_| Setback::Lasting("does not answer as a schema registry does".into());
        serde_json::from_slice(&body).map_err(strange)
    }

    fn refusal(&self, status: StatusCode, body: &[u8]) -> Setback {
        let ErrorBody { error_code, mut message } =
            serde_json::from_slice(body).unwrap_or_default();
        let password = self.login.as_ref().map(|(_, password)| password.expose());
        if let Some(password) = password.filter(|password| !password.is_empty()) {
            message = message.replace(password, "[hidden]");
        }
        let colon = if message.is_empty() { "" } else { ": " };
        let answers = format!("answers {status}{colon}{message:.1000}");
        match status.as_u16() {
            // Any other 404 is about the URL, and must not fail every record.
            404 if (40401..=40403).contains(&error_code) => Setback::Unknown,
            404 | 300..=399 => Setback::Lasting(format!("{answers}; is the URL right?")),
            // What a server says of a login may quote it.
            401 | 403 => Setback::Lasting(format!(
                "answers {status}; see `registry_user` and `registry_password`, and that user's rights"
            )),
            408 | 429 | 500.. => Setback::Passing(format!("it {answers}")),
            _ => Setback::Lasting(answers),
        }
    }

    fn describe(&self, what: &str) -> String {
        let url = self.url.as_str().trim_end_matches('/');
        format!("the schema registry at {url} {}", escape_controls(what))
    }
}

/// The innermost cause, since the outer ones only say that a request has failed.
fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some::<&dyn Error>(&error), |error| (*error).source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}
