//! Connections, with settings as libpq takes them.

mod config;
mod conninfo;
mod endpoint;
mod parameters;
mod passfile;
mod tls;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use endpoint::Endpoint;
use parameters::{Parameters, in_home};
pub use tls::Tls;
use tls::TlsSettings;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config};

use super::PgError;
use crate::Secret;

/// A database, and how to log in to it. It displays without secrets, for plans and errors.
#[derive(Clone)]
pub struct Database {
    endpoints: Vec<Endpoint>,
    config: Config,
    passfile: Option<PathBuf>,
    tls: Arc<TlsSettings>,
}

/// One way to reach a database.
pub struct Attempt {
    /// Where to connect.
    pub endpoint: Endpoint,
    /// The user, password, database, options and keepalives, and whether to ask for TLS.
    pub config: Config,
    /// For the handshake, if the server agrees to one.
    pub tls: Tls,
}

impl Database {
    /// Reads a URL or `name=value` pairs, and takes what they lack from the environment.
    pub fn new(url: &Secret) -> Result<Self, String> {
        let parameters = Parameters::resolve(url.expose())?;
        let mut config = config::from_parameters(&parameters)?;
        if let Some(password) = parameters.get("password") {
            config.password(password);
        }
        Ok(Database {
            endpoints: Endpoint::list(&parameters)?,
            config,
            passfile: parameters.get("passfile").map(PathBuf::from).or_else(|| in_home(".pgpass")),
            tls: Arc::new(TlsSettings::new(&parameters)?),
        })
    }

    /// The role that it logs in as.
    pub fn user(&self) -> &str {
        self.config.get_user().unwrap_or_default()
    }

    /// The database's name.
    pub fn name(&self) -> &str {
        self.config.get_dbname().unwrap_or_default()
    }

    /// Opens a connection, which the current runtime drives until the client is dropped.
    pub async fn connect(&self) -> Result<Client, PgError> {
        self.connect_with(|Attempt { config, tls, .. }| async move {
            let (client, connection) = config.connect(tls).await?;
            // Its failure reaches the client's requests.
            tokio::spawn(connection);
            Ok(client)
        })
        .await
    }

    /// Calls `connect` until it succeeds: for each host, with and without TLS as `sslmode` says,
    /// and each time within `connect_timeout`.
    pub async fn connect_with<T, F>(&self, connect: impl Fn(Attempt) -> F) -> Result<T, PgError>
    where
        F: Future<Output = Result<T, PgError>>,
    {
        let timeout = self.config.get_connect_timeout().copied().unwrap_or(Duration::MAX);
        let mut errors: Vec<PgError> = Vec::new();
        for endpoint in &self.endpoints {
            let is_local = endpoint.socket_path().is_some();
            let modes = if is_local { &[SslMode::Disable] } else { self.tls.attempts() };
            for &mode in modes {
                let attempt = connect(self.attempt(endpoint, mode));
                let error = match tokio::time::timeout(timeout, attempt).await {
                    Ok(Ok(connection)) => return Ok(connection),
                    Ok(Err(error)) => error,
                    Err(_) => PgError::transient("no answer within `connect_timeout`"),
                };
                let is_down = error.is_transient();
                errors.push(error);
                if is_down {
                    break;
                }
            }
        }
        let mut causes: Vec<_> = errors.iter().map(PgError::to_string).collect();
        causes.dedup();
        let message = format!("cannot connect to {self}: {}", causes.join("; then: "));
        // One host that is down may come back, whatever the others say.
        Err(match errors.iter().find(|it| it.is_transient()).or(errors.first()) {
            Some(error) => error.with_message(message),
            None => PgError::permanent(message),
        })
    }

    fn attempt(&self, endpoint: &Endpoint, mode: SslMode) -> Attempt {
        let mut config = self.config.clone();
        config.host(&endpoint.host).port(endpoint.port).ssl_mode(mode);
        if let Some(address) = endpoint.address {
            config.hostaddr(address);
        }
        let port = endpoint.port.to_string();
        let wanted = [endpoint.name_in_passfile(), &port, self.name(), self.user()];
        if config.get_password().is_none()
            && let Some(password) = self.passfile.as_ref().and_then(|it| passfile::find(it, wanted))
        {
            config.password(password.expose());
        }
        let tls = Tls { settings: self.tls.clone(), host: endpoint.host.clone() };
        Attempt { endpoint: endpoint.clone(), config, tls }
    }
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let endpoints: Vec<_> = self.endpoints.iter().map(Endpoint::to_string).collect();
        write!(f, "postgres://{}@{}/{}", self.user(), endpoints.join(","), self.name())
    }
}
