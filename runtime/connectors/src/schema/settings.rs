//! Where a step's schemas come from.

use std::path::{Path, PathBuf};

use wasmill_engine::connector::Check;

use super::codec::SchemaFile;
use super::registry::{read_certificates, read_url};
use crate::{Format, Secret};

/// What a job says of schemas. Each field is a key of the job file.
#[derive(Clone, Debug, Default)]
pub struct Schemas {
    /// The URL of a registry with Confluent's API.
    pub registry: Option<Secret>,
    /// The user for that, in place of the URL's.
    pub registry_user: Option<Secret>,
    /// The password, in place of the URL's.
    pub registry_password: Option<Secret>,
    /// The certificates that the registry's must come from, in place of the system's.
    pub registry_ca: Option<PathBuf>,
    /// An `.avsc` or `.proto` file.
    pub schema: Option<PathBuf>,
    /// The name of a Protobuf message.
    pub message: Option<String>,
    /// The subject that a sink's schema is under.
    pub subject: Option<String>,
    /// Whether values are known to have no framing, whatever they look like.
    pub bare: bool,
}

impl Schemas {
    pub(crate) fn relative_to(self, base: &Path) -> Self {
        Schemas {
            registry_ca: self.registry_ca.map(|path| base.join(path)),
            schema: self.schema.map(|path| base.join(path)),
            ..self
        }
    }

    /// Finds the mistakes that show without a registry.
    pub(crate) fn check(&self, format: Format, is_sink: bool) -> Check {
        self.check_keys(format, is_sink)?;
        if let Some(url) = &self.registry {
            read_url(url).map_err(|why| ("registry", why))?;
        }
        if let Some(path) = &self.registry_ca {
            read_certificates(path).map_err(|why| ("registry_ca", why))?;
        }
        let Some(path) = &self.schema else { return Ok(()) };
        let file = SchemaFile::load(format, path).map_err(|why| ("schema", why))?;
        let key = if self.message.is_some() { "message" } else { "schema" };
        // A sink's record names its fields, and a framed value its message.
        let message =
            file.codec.message(self.message.as_deref(), is_sink || self.registry.is_some());
        message.map(drop).map_err(|why| (key, format!("{}: {why}", path.display())))
    }

    fn check_keys(&self, format: Format, is_sink: bool) -> Check {
        let for_registry = [
            ("registry_user", self.registry_user.is_some()),
            ("registry_password", self.registry_password.is_some()),
            ("registry_ca", self.registry_ca.is_some()),
            ("subject", self.subject.is_some()),
        ];
        let others = [
            ("registry", self.registry.is_some()),
            ("schema", self.schema.is_some()),
            ("message", self.message.is_some()),
            ("bare", self.bare),
        ];
        let first_set = |keys: &[(&'static str, bool)]| keys.iter().find(|it| it.1).map(|it| it.0);
        let (key, why) = if !format.has_schema() {
            let Some(key) = first_set(&others).or(first_set(&for_registry)) else { return Ok(()) };
            (key, "needs `format = \"avro\"` or `\"protobuf\"`")
        } else if self.registry.is_none() && self.schema.is_none() {
            ("format", "needs `registry = \"URL\"` or `schema = \"FILE\"`")
        } else if let (None, Some(key)) = (&self.registry, first_set(&for_registry)) {
            (key, "needs `registry`")
        } else if self.message.is_some() && format != Format::Protobuf {
            ("message", "is for Protobuf")
        } else if self.subject.is_some() && !is_sink {
            ("subject", "is for a sink; each value that a source reads names its schema")
        } else if matches!(self.subject.as_deref(), Some("" | "." | "..")) {
            ("subject", "must be a name")
        } else if self.bare && self.registry.is_some() {
            ("bare", "is for values that have no `registry`")
        } else {
            return Ok(());
        };
        Err((key, format!("`{key}` {why}")))
    }
}
