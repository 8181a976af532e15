//! The clients of lookups. The engine orders, shares and caches requests, and these answer them.

mod http;
mod json;
mod postgres;
mod retry;

use std::sync::Arc;
use std::time::Duration;

pub use http::HttpServer;
use parking_lot::Mutex;
pub use postgres::PostgresServer;
use retry::Retrying;
use wasmill_engine::connector::{Check, Lookup, LookupClient, Request};
use wasmill_engine::{Error, Result};
use wasmill_sandbox::Size;

/// A job file's key, and what is wrong with it.
type Mistake = (&'static str, String);

/// What bounds one request.
#[derive(Clone, Copy, Debug)]
pub struct RequestLimits {
    /// How long one attempt may take.
    pub timeout: Duration,
    /// How many more attempts follow one that failed.
    pub retries: u32,
    /// The most bytes in an answer.
    pub max_answer: usize,
}

impl Default for RequestLimits {
    fn default() -> Self {
        RequestLimits { timeout: Duration::from_secs(10), retries: 3, max_answer: 1 << 20 }
    }
}

impl RequestLimits {
    fn timed_out(&self) -> Failure {
        Failure::Transient(format!("no answer within `timeout`, {:?}", self.timeout))
    }

    fn too_large(&self) -> Failure {
        let most = Size(self.max_answer);
        Failure::Permanent(format!("the answer is larger than `max_answer`, {most}"))
    }
}

/// Why an attempt has no answer. The text has no secret.
#[derive(Clone, Debug)]
pub enum Failure {
    /// Another attempt would fail too.
    Permanent(String),
    /// Another may succeed.
    Transient(String),
    /// The server takes no requests for now. It may have said for how long.
    Unavailable(String, Option<Duration>),
    /// No request can succeed.
    Fatal(String),
}

/// A server, as a step's settings describe it.
pub trait Server: Send + Sync + 'static {
    /// What asks it.
    type Client: Client;

    /// Its name in plans, which has no secret.
    fn target(&self) -> String;

    /// Finds out whether it can be used.
    fn connect(&self, limits: RequestLimits) -> impl Future<Output = Result<Self::Client, String>>;
}

/// Makes attempts, many at a time.
pub trait Client: Send + Sync + 'static {
    /// One line of JSON.
    fn ask(&self, request: &Request) -> impl Future<Output = Result<Vec<u8>, Failure>> + Send;
}

/// The connector of a lookup.
pub struct ServerLookup<S> {
    server: Result<S, Mistake>,
    limits: RequestLimits,
    /// It outlasts the job's tasks, so that their restart does not depend on the server.
    client: Mutex<Option<Arc<dyn LookupClient>>>,
}

impl<S: Server> ServerLookup<S> {
    /// A mistake in the server's settings is reported when the job is checked.
    pub fn new(server: Result<S, Mistake>, limits: RequestLimits) -> Self {
        ServerLookup { server, limits, client: Mutex::default() }
    }

    /// The server's name in plans.
    pub fn target(&self) -> String {
        self.server.as_ref().map(S::target).unwrap_or_default()
    }
}

impl<S: Server> Lookup for ServerLookup<S> {
    fn check(&self) -> Check {
        self.server.as_ref().map(drop).map_err(Mistake::clone)
    }

    fn open(&self, step: &str) -> Result<Arc<dyn LookupClient>> {
        let mut opened = self.client.lock();
        if let Some(client) = &*opened {
            return Ok(client.clone());
        }
        let failed = || Error::io(format!("step `{step}`"));
        let server = self.server.as_ref().map_err(|(_, why)| Error::Invalid(why.clone()))?;
        let runtime = crate::runtime::shared().map_err(failed())?;
        let client = runtime.block_on(server.connect(self.limits));
        let client = client.map_err(std::io::Error::other).map_err(failed())?;
        let client = Retrying::new(client, step, self.limits.retries, runtime.clone());
        Ok(opened.insert(Arc::new(client)).clone())
    }
}
