//! The requests on a bucket.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, UpdateVersion};
use parking_lot::Mutex;

use super::download::{self, Download};
use super::request::Client;
use super::upload::Upload;

/// One version of an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    /// Its whole key.
    pub key: String,
    /// Its length in bytes.
    pub size: u64,
    /// It differs when the content does. It is without quotes.
    pub etag: String,
}

impl From<ObjectMeta> for Object {
    fn from(meta: ObjectMeta) -> Self {
        Object { key: meta.location.into(), size: meta.size, etag: unquoted(meta.e_tag) }
    }
}

fn unquoted(etag: Option<String>) -> String {
    etag.unwrap_or_default().trim_matches('"').to_owned()
}

/// A bucket, with the server and the credentials that the environment names.
///
/// A call fails with [`ErrorKind::NotFound`] if there is no such object, and with
/// [`ErrorKind::PermissionDenied`] if the credentials do not allow it.
#[derive(Clone)]
pub struct Bucket(Arc<Client>);

impl Bucket {
    /// It sends no request. All who open one bucket share its connections.
    pub fn open(name: &str) -> io::Result<Self> {
        static OPEN: Mutex<BTreeMap<String, Bucket>> = Mutex::new(BTreeMap::new());
        let mut open = OPEN.lock();
        if !open.contains_key(name) {
            open.insert(name.into(), Bucket(Arc::new(Client::new(name)?)));
        }
        Ok(open[name].clone())
    }

    /// `s3://bucket/key`.
    pub fn url(&self, key: &str) -> String {
        self.0.url(key)
    }

    /// All objects whose keys begin with `prefix`, in the order of their keys. The marker of a
    /// folder, whose key ends with a slash, is listed as an empty object without that slash.
    pub fn list(&self, prefix: &str) -> io::Result<Vec<Object>> {
        self.list_with(prefix, PaginatedListOptions::default())
    }

    /// Those of them that have no slash after `prefix`.
    pub fn list_shallow(&self, prefix: &str) -> io::Result<Vec<Object>> {
        let options = PaginatedListOptions { delimiter: Some("/".into()), ..Default::default() };
        self.list_with(prefix, options)
    }

    fn list_with(&self, prefix: &str, mut page: PaginatedListOptions) -> io::Result<Vec<Object>> {
        // A prefix may end inside a name, even after a lone dot.
        let folder = &prefix[..prefix.rfind('/').map_or(0, |slash| slash + 1)];
        let prefix = Some(prefix.to_owned()).filter(|prefix| !prefix.is_empty());
        let listing = self.0.spawn(folder, |request| async move {
            let mut objects = Vec::new();
            loop {
                let next = || request.store().list_paginated(prefix.as_deref(), page.clone());
                let listed = request.retry(next).await?;
                objects.extend(listed.result.objects.into_iter().map(Object::from));
                page.page_token = listed.page_token.filter(|token| !token.is_empty());
                if page.page_token.is_none() {
                    objects.sort_by(|a, b| a.key.cmp(&b.key));
                    return Ok(objects);
                }
            }
        });
        listing?.wait()
    }

    /// The present version of an object. A bucket that does not exist has no objects.
    pub fn head(&self, key: &str) -> io::Result<Object> {
        let head = self.0.spawn(key, |request| async move {
            request.retry(|| request.store().head(&request.path)).await
        });
        head?.wait().map(Object::from)
    }

    /// The present version of a small object, and all its bytes.
    pub fn get(&self, key: &str) -> io::Result<(Object, Bytes)> {
        let got = self.0.spawn(key, |request| async move {
            let attempt = || async {
                let response = request.store().get(&request.path).await?;
                let object = Object::from(response.meta.clone());
                Ok((object, response.bytes().await?))
            };
            request.retry(attempt).await
        });
        got?.wait()
    }

    /// The bytes of `object` in `range`, or those that it has. It fails if that version is gone.
    pub fn read(&self, object: &Object, range: Range<u64>) -> io::Result<Bytes> {
        download::fetch(&self.0, object, range)?.wait()
    }

    /// The same as a stream, which reads ahead.
    pub fn download(&self, object: &Object, range: Range<u64>) -> Download {
        Download::new(self.0.clone(), object.clone(), range)
    }

    /// Writes an object of up to [`Upload::PART`] bytes, in place of any other. Returns its ETag.
    pub fn put(&self, key: &str, bytes: Bytes) -> io::Result<String> {
        self.put_as(key, bytes, PutMode::Overwrite)
    }

    /// The same, but it fails with [`ErrorKind::AlreadyExists`] if there is one with other bytes.
    pub fn put_if_absent(&self, key: &str, bytes: Bytes) -> io::Result<String> {
        self.put_if(key, bytes, PutMode::Create)
    }

    /// The same, but it fails likewise unless the object has this `etag`.
    pub fn put_if_match(&self, key: &str, bytes: Bytes, etag: &str) -> io::Result<String> {
        let version = UpdateVersion { e_tag: Some(format!("\"{etag}\"")), version: None };
        self.put_if(key, bytes, PutMode::Update(version))
    }

    fn put_if(&self, key: &str, bytes: Bytes, mode: PutMode) -> io::Result<String> {
        let refusal = match self.put_as(key, bytes.clone(), mode) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => error,
            outcome => return outcome,
        };
        // The other writer may be an earlier attempt, whose answer was lost.
        let found = self.head(key)?;
        if found.size != bytes.len() as u64 {
            return Err(refusal);
        }
        match self.read(&found, 0..found.size) {
            Ok(held) if held == bytes => Ok(found.etag),
            Err(error) if error.kind() != ErrorKind::StaleNetworkFileHandle => Err(error),
            _ => Err(refusal),
        }
    }

    fn put_as(&self, key: &str, bytes: Bytes, mode: PutMode) -> io::Result<String> {
        let put = self.0.spawn(key, |request| async move {
            let (store, path) = (request.store(), &request.path);
            request.retry(|| store.put_opts(path, bytes.clone().into(), mode.clone().into())).await
        });
        put?.wait().map(|written| unquoted(written.e_tag))
    }

    /// Starts an object of any size, which nobody sees before [`Upload::finish`].
    pub fn upload(&self, key: &str) -> Upload {
        Upload::new(self.0.clone(), key)
    }

    /// Removes an object, if there is one.
    pub fn delete(&self, key: &str) -> io::Result<()> {
        let delete = self.0.spawn(key, |request| async move {
            request.retry(|| request.store().delete(&request.path)).await
        });
        match delete?.wait() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }
}
