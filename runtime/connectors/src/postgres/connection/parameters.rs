//! libpq's parameters: which ones there are, and their environment variables.

use std::ffi::CStr;
use std::path::PathBuf;
use std::str::FromStr;

use super::conninfo;

/// Each parameter, with the variable that stands in for it.
const SUPPORTED: &[(&str, Option<&str>)] = &[
    ("application_name", Some("PGAPPNAME")),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("client_encoding", None),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("dbname", Some("PGDATABASE")),
    ("fallback_application_name", None),
    ("gssencmode", Some("PGGSSENCMODE")),
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("keepalives", None),
    ("keepalives_count", None),
    ("keepalives_idle", None),
    ("keepalives_interval", None),
    ("options", Some("PGOPTIONS")),
    ("passfile", Some("PGPASSFILE")),
    ("password", Some("PGPASSWORD")),
    ("port", Some("PGPORT")),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslcrl", Some("PGSSLCRL")),
    ("sslkey", Some("PGSSLKEY")),
    ("sslmode", Some("PGSSLMODE")),
    ("sslpassword", None),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslsni", Some("PGSSLSNI")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("tcp_user_timeout", None),
    ("user", Some("PGUSER")),
];

/// To ignore one of these would reach another server, or check it less, than the user asked for.
const UNSUPPORTED_VARIABLES: &[&str] =
    &["PGSERVICE", "PGREQUIREAUTH", "PGREQUIREPEER", "PGREQUIRESSL", "PGSSLCRLDIR"];

/// A connection string's parameters, and the environment's for those that it lacks.
pub struct Parameters(conninfo::Parameters);

impl Parameters {
    pub fn resolve(text: &str) -> Result<Self, String> {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let mut values = conninfo::parse(text)?;
        let is_supported = |name: &str| SUPPORTED.iter().any(|(known, _)| *known == name);
        if let Some(name) = values.keys().find(|name| !is_supported(name)) {
            return Err(format!("the connection parameter `{name}` is not supported"));
        }
        if let Some(name) = UNSUPPORTED_VARIABLES.iter().find(|name| variable(name).is_some()) {
            return Err(format!("the environment variable `{name}` is not supported; unset it"));
        }
        for (name, fallback) in SUPPORTED {
            if let Some(value) = fallback.and_then(variable) {
                values.entry((*name).into()).or_insert(value);
            }
        }
        values.retain(|_, value| !value.is_empty());
        Ok(Parameters(values))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, String> {
        let invalid = |_| format!("the connection parameter `{name}` must be a whole number");
        self.get(name).map(|value| value.trim().parse().map_err(invalid)).transpose()
    }

    /// What the parameter's value stands for among `choices`.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>, String> {
        let Some(value) = self.get(name) else { return Ok(None) };
        match choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(value)) {
            Some((_, choice)) => Ok(Some(*choice)),
            None => {
                let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
                Err(format!("the connection parameter `{name}` takes {}", words.join(", ")))
            }
        }
    }
}

/// A path in the user's home folder.
pub fn in_home(path: &str) -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(path))
}

/// The name of the account that the process runs as.
pub fn system_user() -> Option<String> {
    let mut entry = std::mem::MaybeUninit::<libc::passwd>::uninit();
    let mut strings = vec![0; 16 << 10];
    let mut found = std::ptr::null_mut();
    // SAFETY: the buffer has the length that is passed. If `found` is set, it points to `entry`,
    // whose name is a C string in that buffer.
    unsafe {
        let (uid, len) = (libc::geteuid(), strings.len());
        libc::getpwuid_r(uid, entry.as_mut_ptr(), strings.as_mut_ptr(), len, &mut found);
        Some(CStr::from_ptr(found.as_ref()?.pw_name).to_str().ok()?.to_owned())
    }
}
