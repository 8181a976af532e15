//! Where a server listens.

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use super::parameters::Parameters;

const DEFAULT_PORT: u16 = 5432;

/// One of a connection string's hosts.
#[derive(Clone, Debug)]
pub struct Endpoint {
    /// A name, an IP address, or the folder of a Unix socket.
    pub host: String,
    /// The address to use in place of looking `host` up.
    pub address: Option<IpAddr>,
    /// The port, which is also part of a Unix socket's name.
    pub port: u16,
}

impl Endpoint {
    /// Pairs up the lists in `host`, `hostaddr` and `port`. There is at least one.
    pub(super) fn list(parameters: &Parameters) -> Result<Vec<Endpoint>, String> {
        let list = |name| parameters.get(name).map_or(Vec::new(), |it| it.split(',').collect());
        let (hosts, addresses, mut ports) = (list("host"), list("hostaddr"), list("port"));
        let count = hosts.len().max(addresses.len()).max(1);
        if let [port] = ports[..] {
            ports = vec![port; count];
        }
        if [&hosts, &addresses, &ports].iter().any(|it| !it.is_empty() && it.len() != count) {
            return Err("the lists in `host`, `hostaddr` and `port` differ in length".into());
        }
        let endpoint = |index: usize| {
            let [host, address, port] = [&hosts, &addresses, &ports]
                .map(|list| list.get(index).map(|it| it.trim()).filter(|it| !it.is_empty()));
            let port = port.map_or(Ok(DEFAULT_PORT), str::parse);
            Ok(Endpoint {
                host: host.or(address).unwrap_or(default_socket_folder()).to_owned(),
                address: (address.map(str::parse).transpose())
                    .map_err(|_| "`hostaddr` must be an IP address")?,
                port: port.map_err(|_| "the port must be a number up to 65535")?,
            })
        };
        (0..count).map(endpoint).collect()
    }

    /// The Unix socket, unless it is reached over TCP.
    pub fn socket_path(&self) -> Option<PathBuf> {
        let is_local = self.host.starts_with('/') && self.address.is_none();
        is_local.then(|| Path::new(&self.host).join(format!(".s.PGSQL.{}", self.port)))
    }

    /// What a password file calls it.
    pub(super) fn name_in_passfile(&self) -> &str {
        if self.host == default_socket_folder() { "localhost" } else { &self.host }
    }
}

/// libpq's is chosen when it is built: the first by Linux distributions, and else the second.
fn default_socket_folder() -> &'static str {
    if Path::new("/var/run/postgresql").is_dir() { "/var/run/postgresql" } else { "/tmp" }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') {
            write!(f, "[{}]:{}", self.host, self.port)
        } else {
            write!(f, "{}:{}", self.host, self.port)
        }
    }
}
