//! A schema registry, through Confluent's API.

mod http;

use std::collections::{HashMap, HashSet};

use http::Client;
pub use http::{Failure, Retry, read_certificates, read_url};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::codec::title;
use super::{Document, MAX_DEPTH, Schemas};
use crate::Format;

const MAX_DOCUMENTS: usize = 1000;
/// How long a schema may be, with all that it refers to.
const MAX_TEXT: usize = 16 << 20;

/// A schema as the registry gives it. Which members are there depends on what was asked.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    id: Option<u32>,
    schema: String,
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
    rule_set: Option<HashMap<String, Value>>,
}

#[derive(Deserialize, Serialize)]
struct Reference {
    name: String,
    subject: String,
    version: i32,
}

#[derive(Deserialize)]
struct Registered {
    id: u32,
    version: Option<i32>,
}

pub struct Registry {
    client: Client,
    format: Format,
}

impl Registry {
    /// `None` if the settings name no registry.
    pub fn new(settings: &Schemas, format: Format, retry: Retry) -> Result<Option<Self>, String> {
        let Some(url) = &settings.registry else { return Ok(None) };
        Ok(Some(Registry { client: Client::new(url, settings, retry)?, format }))
    }

    pub async fn by_id(&self, id: u32) -> Result<Vec<Document>, Failure> {
        let stored = self.client.get(&["schemas", "ids", &id.to_string()], None).await?;
        self.with_references(stored).await
    }

    /// The id and the text of the schema that a sink writes with.
    pub async fn latest(&self, subject: &str) -> Result<(u32, Vec<Document>), Failure> {
        let path = ["subjects", subject, "versions", "latest"];
        let stored: Stored = self.client.get(&path, None).await?;
        let rules = stored.rule_set.iter().flatten().filter(|(kind, _)| *kind != "migrationRules");
        // They may say that fields are to be encrypted.
        if rules.filter_map(|(_, rules)| rules.as_array()).any(|rules| !rules.is_empty()) {
            return Err(Failure::Unusable("it has rules, which Wasmill does not run".into()));
        }
        let id = stored.id.ok_or_else(|| Failure::Unusable("it has no id".into()))?;
        Ok((id, self.with_references(stored).await?))
    }

    async fn with_references(&self, root: Stored) -> Result<Vec<Document>, Failure> {
        let (kind, wanted) = (root.schema_type.as_deref().unwrap_or("AVRO"), title(self.format));
        if !kind.eq_ignore_ascii_case(wanted) {
            return Err(Failure::Unusable(format!(
                "it is {kind:.20}, and the `format` is {wanted}"
            )));
        }
        let (mut documents, mut seen, mut len) = (Vec::new(), HashSet::new(), 0);
        // Each schema waits here until all that it refers to is in `documents`.
        let mut open = vec![("(registered)".to_owned(), root)];
        while let Some((name, stored)) = open.pop() {
            let references = stored.references.iter().flatten();
            let Some(next) = references.clone().find(|it| seen.insert(it.name.clone())) else {
                let references = references.map(|it| it.name.clone()).collect();
                documents.push(Document { name, text: stored.schema, references });
                continue;
            };
            let path = ["subjects", &next.subject, "versions", &next.version.to_string()];
            let inner: Stored = match self.client.get(&path, Some("deleted=true")).await {
                Err(Failure::Unknown) => {
                    let Reference { subject, version, .. } = next;
                    let why =
                        format!("it refers to version {version} of `{subject}`, which is gone");
                    return Err(Failure::Unusable(why));
                }
                answer => answer?,
            };
            len += inner.schema.len();
            if open.len() > MAX_DEPTH || seen.len() > MAX_DOCUMENTS || len > MAX_TEXT {
                return Err(Failure::Unusable("it refers to too much".into()));
            }
            let inner = (next.name.clone(), inner);
            open.extend([(name, stored), inner]);
        }
        Ok(documents)
    }

    /// Registers a schema under `subject`, and each import under its own name, as Confluent's
    /// serializers do. Returns the schema's id.
    pub async fn register(&self, subject: &str, documents: &[Document]) -> Result<u32, Failure> {
        let (mut versions, mut id) = (HashMap::new(), 0);
        for (index, document) in documents.iter().enumerate() {
            let is_import = index + 1 < documents.len();
            let mut body = json!({ "schema": document.text });
            if self.format == Format::Protobuf {
                let reference = |name: &String| {
                    Some(Reference {
                        name: name.clone(),
                        subject: name.clone(),
                        version: (*versions.get(name)?)?,
                    })
                };
                body["schemaType"] = "PROTOBUF".into();
                body["references"] =
                    document.references.iter().map(|it| json!(reference(it))).collect();
            }
            let subject = if is_import { &document.name } else { subject };
            let registered = self.find_or_add(subject, &body, is_import).await?;
            versions.insert(&document.name, registered.version);
            id = registered.id;
        }
        Ok(id)
    }

    /// It looks first, so that a user who may only read can write with a schema that is there.
    async fn find_or_add(
        &self,
        subject: &str,
        schema: &Value,
        needs_version: bool,
    ) -> Result<Registered, Failure> {
        let path = ["subjects", subject, "versions"];
        let find = || self.client.post::<Registered>(&path[..2], schema);
        match find().await {
            Err(Failure::Unknown) => {}
            found => return found,
        }
        let added: Registered = self.client.post(&path, schema).await?;
        if needs_version && added.version.is_none() { find().await } else { Ok(added) }
    }
}
