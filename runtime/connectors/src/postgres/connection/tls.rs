//! TLS, by libpq's rules.

use std::error::Error;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use openssl::error::ErrorStack;
use openssl::pkey::PKey;
use openssl::ssl::{
    ConnectConfiguration, SslConnector, SslConnectorBuilder, SslFiletype, SslMethod, SslVerifyMode,
    SslVersion,
};
use openssl::x509::store::{X509Lookup, X509StoreBuilder};
use openssl::x509::verify::X509VerifyFlags;
use postgres_openssl::{TlsConnector, TlsStream};
use tokio_postgres::Socket;
use tokio_postgres::config::SslMode;
use tokio_postgres::tls::{MakeTlsConnect, TlsConnect};

use super::parameters::{Parameters, in_home};
use crate::Secret;
use crate::postgres::PgError;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: &[(&str, Mode)] = &[
    ("disable", Mode::Disable),
    ("allow", Mode::Allow),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];

/// The `ssl...` parameters. Their files are read for each handshake, so they can be renewed.
pub struct TlsSettings {
    mode: Mode,
    trusts_system: bool,
    root: Option<PathBuf>,
    crl: Option<PathBuf>,
    cert: Option<PathBuf>,
    key: Option<PathBuf>,
    key_password: Secret,
    sends_name: bool,
    min_version: SslVersion,
}

impl TlsSettings {
    pub fn new(parameters: &Parameters) -> Result<Self, String> {
        let trusts_system = parameters.get("sslrootcert") == Some("system");
        let default = if trusts_system { Mode::VerifyFull } else { Mode::Prefer };
        let mode = parameters.choice("sslmode", MODES)?.unwrap_or(default);
        if trusts_system && mode != Mode::VerifyFull {
            return Err("`sslrootcert=system` needs `sslmode=verify-full`".into());
        }
        // A file that is named must be there. A default one need not.
        let file = |name, default| match parameters.get(name) {
            Some(path) => Some(PathBuf::from(path)),
            None => in_home(default).filter(|path| path.exists()),
        };
        let versions = [("TLSv1.2", SslVersion::TLS1_2), ("TLSv1.3", SslVersion::TLS1_3)];
        let min_version = parameters.choice("ssl_min_protocol_version", &versions)?;
        Ok(TlsSettings {
            mode,
            trusts_system,
            root: file("sslrootcert", ".postgresql/root.crt"),
            crl: file("sslcrl", ".postgresql/root.crl"),
            cert: file("sslcert", ".postgresql/postgresql.crt"),
            key: file("sslkey", ".postgresql/postgresql.key"),
            key_password: Secret::new(parameters.get("sslpassword").unwrap_or_default()),
            sends_name: parameters.choice("sslsni", &[("0", false), ("1", true)])?.unwrap_or(true),
            min_version: min_version.unwrap_or(SslVersion::TLS1_2),
        })
    }

    /// The ways to reach a host over TCP, in the order to try them.
    pub fn attempts(&self) -> &'static [SslMode] {
        match self.mode {
            Mode::Disable => &[SslMode::Disable],
            Mode::Allow => &[SslMode::Disable, SslMode::Require],
            Mode::Prefer => &[SslMode::Prefer, SslMode::Disable],
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => &[SslMode::Require],
        }
    }

    fn configure(&self) -> Result<ConnectConfiguration, Box<dyn Error>> {
        let mut builder = SslConnector::builder(SslMethod::tls_client())?;
        builder.set_min_proto_version(Some(self.min_version))?;
        self.trust(&mut builder)?;
        self.identify(&mut builder)?;
        let configuration = builder.build().configure()?;
        Ok(configuration
            .verify_hostname(self.mode == Mode::VerifyFull)
            .use_server_name_indication(self.sends_name))
    }

    fn trust(&self, builder: &mut SslConnectorBuilder) -> Result<(), Box<dyn Error>> {
        let Some(root) = &self.root else {
            if self.mode >= Mode::VerifyCa {
                return Err("there is no root certificate to verify the server with: set \
                            `sslrootcert` to a file or to `system`, or make ~/.postgresql/root.crt"
                    .into());
            }
            builder.set_verify(SslVerifyMode::NONE);
            return Ok(());
        };
        if self.trusts_system {
            // An OpenSSL that is built into the binary does not know where they are.
            if let Some(bundle) = openssl_probe::probe().cert_file {
                builder.set_ca_file(&bundle).map_err(unusable("sslrootcert", &bundle))?;
            }
        } else {
            // The builder starts with the system's authorities, which must not count.
            builder.set_cert_store(X509StoreBuilder::new()?.build());
            builder.set_ca_file(root).map_err(unusable("sslrootcert", root))?;
        }
        if let Some(crl) = &self.crl {
            let store = builder.cert_store_mut();
            let lookup = store.add_lookup(X509Lookup::file())?;
            lookup.load_crl_file(crl, SslFiletype::PEM).map_err(unusable("sslcrl", crl))?;
            store.set_flags(X509VerifyFlags::CRL_CHECK | X509VerifyFlags::CRL_CHECK_ALL)?;
        }
        Ok(())
    }

    fn identify(&self, builder: &mut SslConnectorBuilder) -> Result<(), Box<dyn Error>> {
        let Some(cert) = &self.cert else { return Ok(()) };
        builder.set_certificate_chain_file(cert).map_err(unusable("sslcert", cert))?;
        let path = self.key.as_ref().ok_or("the client's certificate has no key: set `sslkey`")?;
        let unreadable = |error| format!("cannot read `sslkey` {}: {error}", path.display());
        let metadata = path.metadata().map_err(unreadable)?;
        // A key that root owns may be shared with a group.
        if metadata.mode() & if metadata.uid() == 0 { 0o037 } else { 0o077 } != 0 {
            let path = path.display();
            return Err(
                format!("others have access to `sslkey` {path}; run `chmod 600` on it").into()
            );
        }
        let bytes = std::fs::read(path).map_err(unreadable)?;
        let key =
            PKey::private_key_from_pem_passphrase(&bytes, self.key_password.expose().as_bytes())
                .or_else(|error| PKey::private_key_from_der(&bytes).map_err(|_| error))
                .map_err(unusable("sslkey", path))?;
        builder.set_private_key(&key).map_err(unusable("sslkey", path))?;
        Ok(builder.check_private_key().map_err(unusable("sslkey", path))?)
    }
}

fn unusable(parameter: &str, path: &Path) -> impl FnOnce(ErrorStack) -> String {
    move |stack| {
        let cause = match std::fs::File::open(path) {
            Err(error) => error.to_string(),
            Ok(_) => stack.errors().iter().find_map(|it| it.reason()).unwrap_or("not PEM").into(),
        };
        format!("cannot use `{parameter}` {}: {cause}", path.display())
    }
}

/// The client's side of a handshake with one host. It reads no file until the server agrees to TLS.
#[derive(Clone)]
pub struct Tls {
    pub(super) settings: Arc<TlsSettings>,
    pub(super) host: String,
}

impl Tls {
    /// The settings for one handshake. `into_ssl` takes [`Endpoint::host`](super::Endpoint::host).
    pub fn configure(&self) -> Result<ConnectConfiguration, PgError> {
        self.settings.configure().map_err(|error| PgError::permanent(error.to_string()))
    }
}

impl MakeTlsConnect<Socket> for Tls {
    type Stream = TlsStream<Socket>;
    type TlsConnect = Self;
    type Error = PgError;

    fn make_tls_connect(&mut self, _: &str) -> Result<Self, PgError> {
        Ok(self.clone())
    }
}

impl TlsConnect<Socket> for Tls {
    type Stream = TlsStream<Socket>;
    type Error = Box<dyn Error + Send + Sync>;
    type Future = BoxFuture<'static, Result<Self::Stream, Self::Error>>;

    fn connect(self, socket: Socket) -> Self::Future {
        Box::pin(async move {
            let connector = TlsConnector::new(self.configure()?, &self.host);
            connector.connect(socket).await
        })
    }
}
