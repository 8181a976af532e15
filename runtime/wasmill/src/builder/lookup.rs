//! Lookups, as the builder and the job file describe them.

use std::sync::Arc;
use std::time::Duration;

use wasmill_connectors::Secret;
use wasmill_connectors::lookup::{HttpServer, PostgresServer, RequestLimits, Server, ServerLookup};
use wasmill_engine::connector::Connector;
use wasmill_engine::plan::{LookupSpec, Operation};

/// A server to ask about each record, and what to ask it.
///
/// ```
/// use std::time::Duration;
/// use wasmill::Lookup;
///
/// let customer = Lookup::postgres("dbname=shop", "SELECT name FROM customers WHERE id = $1")
///     .arg("customer_id")
///     .member("customer")
///     .cache(Duration::from_secs(60));
/// ```
#[derive(Clone, Debug)]
pub struct Lookup {
    spec: LookupSpec,
    url: Secret,
    /// For PostgreSQL.
    query: Option<String>,
    /// What a URL may call each argument.
    names: Vec<String>,
    limits: RequestLimits,
    headers: Vec<(String, Secret)>,
    many: bool,
    connections: Option<usize>,
}

impl Lookup {
    fn new(kind: &str, url: &str, query: Option<&str>) -> Self {
        Lookup {
            spec: LookupSpec::new(kind, ""),
            url: Secret::new(url),
            query: query.map(str::to_owned),
            names: Vec::new(),
            limits: RequestLimits::default(),
            headers: Vec::new(),
            many: false,
            connections: None,
        }
    }

    /// Gets JSON from `url`, which has `{}` where each argument goes.
    pub fn http(url: &str) -> Self {
        Lookup::new("http", url, None)
    }

    /// Runs `query`, which has `$1` for the first argument, on the database at `url`.
    pub fn postgres(url: &str, query: &str) -> Self {
        // Requests share connections, so many cost the server little.
        Lookup::new("postgres", url, Some(query)).concurrency(256)
    }

    /// Adds an argument, from an SQL expression.
    pub fn arg(self, expression: &str) -> Self {
        self.named_arg(expression.trim(), expression)
    }

    /// The same, for the place `{name}` in a URL.
    pub fn named_arg(mut self, name: &str, expression: &str) -> Self {
        self.names.push(name.to_owned());
        self.spec.args.push(expression.to_owned());
        self
    }

    /// Names the member that gets the answer, as a job file's `as` does. By default it is `answer`.
    pub fn member(mut self, name: &str) -> Self {
        self.spec.member = name.to_owned();
        self
    }

    /// Uses an answer again for this long.
    pub fn cache(mut self, ttl: Duration) -> Self {
        self.spec.cache = Some(ttl).filter(|ttl| !ttl.is_zero());
        self
    }

    /// The bytes that the cache may take. 32 MiB by default.
    pub fn cache_size(mut self, bytes: usize) -> Self {
        self.spec.cache_size = bytes;
        self
    }

    /// The most requests that each subtask has in flight.
    pub fn concurrency(mut self, requests: usize) -> Self {
        self.spec.concurrency = requests;
        self
    }

    /// How long one attempt may take. 10 s by default.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.limits.timeout = timeout;
        self
    }

    /// How many more attempts follow one that failed. 3 by default.
    pub fn retries(mut self, retries: u32) -> Self {
        self.limits.retries = retries;
        self
    }

    /// The most bytes in an answer. 1 MiB by default.
    pub fn max_answer(mut self, bytes: usize) -> Self {
        self.limits.max_answer = bytes;
        self
    }

    /// For HTTP, sends a header with each request.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), Secret::new(value)));
        self
    }

    /// For PostgreSQL, makes the answer an array of all rows.
    pub fn many(self, many: bool) -> Self {
        Lookup { many, ..self }
    }

    /// For PostgreSQL, the most connections for all subtasks together.
    pub fn connections(self, connections: usize) -> Self {
        Lookup { connections: Some(connections), ..self }
    }

    pub(crate) fn build(&self) -> (Operation, Option<Connector>) {
        let Lookup { url, names, headers, many, connections, .. } = self;
        match &self.query {
            Some(query) => self.step(match headers.is_empty() {
                true => {
                    let connections = connections.unwrap_or(PostgresServer::CONNECTIONS);
                    PostgresServer::new(url, query, names.len(), *many, connections)
                }
                false => Err(("headers", "`headers` are for a lookup by HTTP".into())),
            }),
            None => self.step(match *many || connections.is_some() {
                true => Err(("lookup", "`many` and `connections` are for PostgreSQL".into())),
                false => {
                    HttpServer::new(url, &Vec::from_iter(names.iter().map(|it| &**it)), headers)
                }
            }),
        }
    }

    fn step(
        &self,
        server: Result<impl Server, (&'static str, String)>,
    ) -> (Operation, Option<Connector>) {
        let lookup = ServerLookup::new(server, self.limits);
        let spec = LookupSpec { target: lookup.target(), ..self.spec.clone() };
        (Operation::Lookup(spec), Some(Connector::Lookup(Arc::new(lookup))))
    }
}
