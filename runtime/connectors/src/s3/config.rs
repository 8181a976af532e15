//! The server, the region and the credentials, from the usual AWS variables.

use std::sync::Arc;

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::{Certificate, ClientOptions, RetryConfig};
use url::Url;

use super::crypto::OpenSsl;

pub const NO_CREDENTIALS: &str = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";

/// The library's client for one bucket.
pub struct Config {
    pub store: AmazonS3,
    /// How messages name the server.
    pub server: String,
    /// Whether the credentials are those of a role, and have to be fetched.
    pub has_role: bool,
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_true(name: &str) -> bool {
    variable(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

impl Config {
    /// It sends no request. An error names a variable, and never has its value.
    pub fn from_env(bucket: &str) -> Result<Self, String> {
        let mut builder = AmazonS3Builder::new().with_client_options(client_options()?);
        for name in std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
            let key = name.to_ascii_lowercase().parse().ok().filter(|_| name.starts_with("AWS_"));
            let Some((key, value)) = key.zip(variable(&name)) else { continue };
            // The library panics on a header that it cannot send.
            if value.contains(char::is_control) {
                return Err(format!("{name} has a line break or another control character"));
            }
            builder = builder.with_config(key, value);
        }
        let (server, has_role) = (server(&builder)?, has_role(&builder)?);
        let store = builder
            .with_allow_http(server.starts_with("http://"))
            .with_bucket_name(bucket)
            .with_crypto_provider(Arc::new(OpenSsl))
            .with_disable_bulk_delete(true)
            // `request` retries, since only it knows how long an outage has lasted.
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() })
            .build()
            .map_err(|error| format!("the AWS variables cannot be used: {error}"))?;
        Ok(Config { store, server, has_role })
    }
}

fn client_options() -> Result<ClientOptions, String> {
    let Some(path) = variable("AWS_CA_BUNDLE") else { return Ok(ClientOptions::new()) };
    let pem = std::fs::read(&path).map_err(|why| format!("cannot read AWS_CA_BUNDLE: {why}"))?;
    let certificates = Certificate::from_pem_bundle(&pem).ok().filter(|all| !all.is_empty());
    let certificates = certificates.ok_or("AWS_CA_BUNDLE is not a PEM file of certificates")?;
    Ok(certificates.into_iter().fold(ClientOptions::new(), ClientOptions::with_root_certificate))
}

fn server(builder: &AmazonS3Builder) -> Result<String, String> {
    let get = |key| builder.get_config_value(&key);
    let (name, endpoint) = match (get(Key::S3Endpoint), get(Key::Endpoint)) {
        (Some(endpoint), _) => ("AWS_ENDPOINT_URL_S3", endpoint),
        (None, Some(endpoint)) => ("AWS_ENDPOINT_URL", endpoint),
        (None, None) => return Ok("Amazon S3".into()),
    };
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https") && !endpoint.contains(['@', '?', '#', ' '])
    };
    let url = Url::parse(&endpoint).ok().filter(is_plain);
    let bad = || format!("{name} must be like `https://host:port`, with no user name or query");
    Ok(url.ok_or_else(bad)?.origin().ascii_serialization())
}

/// It follows the order in which the library looks for credentials.
fn has_role(builder: &AmazonS3Builder) -> Result<bool, String> {
    let has = |key| builder.get_config_value(&key).is_some();
    if has(Key::AccessKeyId) != has(Key::SecretAccessKey) {
        return Err(format!("half of the credentials are missing; {NO_CREDENTIALS}"));
    } else if has(Key::AccessKeyId) || is_true("AWS_SKIP_SIGNATURE") {
        return Ok(false);
    }
    let is_named = has(Key::WebIdentityTokenFile) && has(Key::RoleArn)
        || has(Key::ContainerCredentialsRelativeUri)
        || has(Key::ContainerCredentialsFullUri) && has(Key::ContainerAuthorizationTokenFile);
    if !is_named && is_true("AWS_EC2_METADATA_DISABLED") {
        return Err(format!("there are no AWS credentials; {NO_CREDENTIALS}"));
    }
    Ok(true)
}
