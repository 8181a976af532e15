//! Opens the source's two connections: one for replication, and one for the catalog.

use std::pin::Pin;

use bytes::BytesMut;
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::ssl::SslRef;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{
    self, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256,
};
use postgres_protocol::message::frontend;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};
use tokio_openssl::SslStream;
use tokio_postgres::config::{ChannelBinding, SslMode};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config};

use super::wire::{Socket, Wire, unexpected};
use crate::postgres::{Attempt, Database, PgError, quote_identifier};

/// Values are spelled one way whatever the server's defaults, no timeout cuts a long copy short, and
/// no policy hides rows from it that the changes would have. Older servers lack some of these.
const SETTINGS: &str = "
    SELECT set_config(name, value, false)
    FROM (VALUES
        ('DateStyle', 'ISO, MDY'), ('IntervalStyle', 'postgres'), ('TimeZone', 'UTC'),
        ('extra_float_digits', '3'), ('bytea_output', 'hex'), ('row_security', 'off'),
        ('statement_timeout', '0'), ('lock_timeout', '0'), ('transaction_timeout', '0'),
        ('idle_session_timeout', '0'), ('idle_in_transaction_session_timeout', '0'),
        ('wal_sender_timeout', '60s'), ('synchronize_seqscans', 'off')
    ) AS wanted (name, value)
    WHERE current_setting(name, true) IS NOT NULL";

pub async fn for_catalog(database: &Database) -> Result<Client, PgError> {
    let client = database.connect().await?;
    client.batch_execute(SETTINGS).await?;
    Ok(client)
}

pub async fn for_replication(database: &Database) -> Result<Wire, PgError> {
    let connect = |attempt: Attempt| async move {
        let (socket, binding) = open_socket(&attempt).await?;
        let mut wire = Wire::new(socket);
        log_in(&mut wire, &attempt.config, binding).await?;
        wire.query(SETTINGS).await?;
        // Of several hosts, it must be the primary.
        match wire.query("SELECT pg_is_in_recovery()").await? == ["f"] {
            true => Ok(wire),
            false => Err(PgError::transient("the server is a standby")),
        }
    };
    database.connect_with(connect).await.map_err(|error| match error.code() {
        Some(&SqlState::INSUFFICIENT_PRIVILEGE) => PgError::permanent(format!(
            "{error}\nhelp: as a superuser, run `ALTER ROLE {} REPLICATION`",
            quote_identifier(database.user())
        )),
        _ => error,
    })
}

/// The socket, and with TLS the hash of the server's certificate.
async fn open_socket(attempt: &Attempt) -> Result<(Box<dyn Socket>, Option<Vec<u8>>), PgError> {
    let Attempt { endpoint, config, tls } = attempt;
    if let Some(path) = endpoint.socket_path() {
        return Ok((Box::new(UnixStream::connect(path).await?), None));
    }
    let mut socket = match endpoint.address {
        Some(address) => TcpStream::connect((address, endpoint.port)).await?,
        None => TcpStream::connect((endpoint.host.as_str(), endpoint.port)).await?,
    };
    socket.set_nodelay(true)?;
    if config.get_ssl_mode() == SslMode::Disable {
        return Ok((Box::new(socket), None));
    }
    let mut request = BytesMut::new();
    frontend::ssl_request(&mut request);
    socket.write_all(&request).await?;
    match socket.read_u8().await? {
        b'S' => {}
        b'N' if config.get_ssl_mode() == SslMode::Prefer => return Ok((Box::new(socket), None)),
        _ => return Err(PgError::permanent("the server does not support TLS")),
    }
    let ssl = tls.configure()?.into_ssl(&endpoint.host);
    let stream = ssl.and_then(|ssl| SslStream::new(ssl, socket));
    let mut stream = stream.map_err(|error| PgError::permanent(error.to_string()))?;
    Pin::new(&mut stream).connect().await.map_err(|error| match error.ssl_error() {
        Some(_) => PgError::permanent(format!("the TLS handshake failed: {error}")),
        None => PgError::transient(format!("the TLS handshake was cut off: {error}")),
    })?;
    let binding = certificate_hash(stream.ssl());
    Ok((Box::new(stream), binding))
}

/// The `tls-server-end-point` of RFC 5929.
fn certificate_hash(ssl: &SslRef) -> Option<Vec<u8>> {
    let certificate = ssl.peer_certificate()?;
    let digest =
        match certificate.signature_algorithm().object().nid().signature_algorithms()?.digest {
            Nid::MD5 | Nid::SHA1 => MessageDigest::sha256(),
            other => MessageDigest::from_nid(other)?,
        };
    Some(certificate.digest(digest).ok()?.to_vec())
}

async fn log_in(wire: &mut Wire, config: &Config, binding: Option<Vec<u8>>) -> Result<(), PgError> {
    let user = config.get_user().unwrap_or_default();
    let parameters = [
        ("user", Some(user)),
        ("database", config.get_dbname()),
        ("application_name", config.get_application_name()),
        ("options", config.get_options()),
        ("client_encoding", Some("UTF8")),
        ("replication", Some("database")),
    ];
    let given = parameters.map(|(name, value)| Some((name, value?)));
    wire.output.send(|out| frontend::startup_message(given.into_iter().flatten(), out)).await?;

    let password = config.get_password();
    let password = password.ok_or_else(|| PgError::permanent("the server wants a password"));
    let binding = binding.filter(|_| config.get_channel_binding() != ChannelBinding::Disable);
    let (mut method, data) = next_request(wire).await?;
    let offers_binding = method == SASL
        && data.split(|byte| *byte == 0).any(|name| name == SCRAM_SHA_256_PLUS.as_bytes());
    if config.get_channel_binding() == ChannelBinding::Require
        && !(offers_binding && binding.is_some())
    {
        return Err(PgError::permanent("the server does not offer `channel_binding`"));
    }
    match (method, &data[..]) {
        (OK, _) => {}
        (CLEARTEXT, _) => {
            let password = password?;
            wire.output.send(|out| frontend::password_message(password, out)).await?
        }
        (MD5, &[a, b, c, d]) => {
            let hash = md5_hash(user.as_bytes(), password?, [a, b, c, d]);
            wire.output.send(|out| frontend::password_message(hash.as_bytes(), out)).await?
        }
        (SASL, _) => scram(wire, password?, binding, offers_binding).await?,
        _ => return Err(PgError::permanent("the server's way to log in is not supported")),
    }
    if method != OK {
        (method, _) = next_request(wire).await?;
    }
    match method == OK && wire.input.next_row().await?.is_none() {
        true => Ok(()),
        false => Err(unexpected()),
    }
}

/// The kinds of authentication request.
const OK: u32 = 0;
const CLEARTEXT: u32 = 3;
const MD5: u32 = 5;
const SASL: u32 = 10;
const SASL_CONTINUE: u32 = 11;
const SASL_FINAL: u32 = 12;

async fn next_request(wire: &mut Wire) -> Result<(u32, Vec<u8>), PgError> {
    let (tag, body) = wire.input.next().await?;
    let (kind, data) = body.split_first_chunk().filter(|_| tag == b'R').ok_or_else(unexpected)?;
    Ok((u32::from_be_bytes(*kind), data.to_vec()))
}

async fn scram(
    wire: &mut Wire,
    password: &[u8],
    binding: Option<Vec<u8>>,
    offers_binding: bool,
) -> Result<(), PgError> {
    let (mechanism, binding) = match binding {
        Some(hash) if offers_binding => {
            (SCRAM_SHA_256_PLUS, sasl::ChannelBinding::tls_server_end_point(hash))
        }
        Some(_) => (SCRAM_SHA_256, sasl::ChannelBinding::unrequested()),
        None => (SCRAM_SHA_256, sasl::ChannelBinding::unsupported()),
    };
    let mut scram = ScramSha256::new(password, binding);
    let refused = |error| PgError::permanent(format!("the SCRAM exchange failed: {error}"));
    wire.output
        .send(|out| frontend::sasl_initial_response(mechanism, scram.message(), out))
        .await?;
    let (SASL_CONTINUE, challenge) = next_request(wire).await? else { return Err(unexpected()) };
    scram.update(&challenge).map_err(refused)?;
    wire.output.send(|out| frontend::sasl_response(scram.message(), out)).await?;
    let (SASL_FINAL, proof) = next_request(wire).await? else { return Err(unexpected()) };
    scram.finish(&proof).map_err(refused)
}
