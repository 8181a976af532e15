//! S3 as the engine's store of checkpoints.

use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use bytes::Bytes;
use wasmill_engine::storage::ObjectStore;

use super::{Bucket, Location, without_url};

/// Every bucket that the environment's credentials reach. Its callers name the place in their errors.
pub struct S3;

fn with<T>(url: &Path, call: impl FnOnce(Bucket, &str) -> io::Result<T>) -> io::Result<T> {
    let text = url.to_str().ok_or_else(|| "an S3 path must be UTF-8".to_owned());
    let location = text.and_then(Location::parse);
    let Location { bucket, key } =
        location.map_err(|why| io::Error::new(ErrorKind::InvalidInput, why))?;
    Bucket::open(&bucket).and_then(|bucket| call(bucket, &key)).map_err(without_url)
}

impl ObjectStore for S3 {
    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        with(&folder.join(""), |bucket, prefix| {
            let objects = bucket.list_shallow(prefix)?.into_iter();
            Ok(objects.filter_map(|it| Some(it.key.strip_prefix(prefix)?.to_owned())).collect())
        })
    }

    fn get(&self, url: &Path) -> io::Result<(Bytes, String)> {
        with(url, |bucket, key| bucket.get(key).map(|(object, bytes)| (bytes, object.etag)))
    }

    fn put_if(&self, url: &Path, version: Option<&str>, bytes: Bytes) -> io::Result<String> {
        let written = with(url, |bucket, key| match version {
            Some(etag) => bucket.put_if_match(key, bytes, etag),
            None => bucket.put_if_absent(key, bytes),
        });
        // An object that has been removed has another version too.
        written.map_err(|error| match error.kind() {
            ErrorKind::NotFound => io::Error::new(ErrorKind::AlreadyExists, error),
            _ => error,
        })
    }

    fn download(&self, url: &Path, to: &mut dyn Write) -> io::Result<()> {
        with(url, |bucket, key| {
            let object = bucket.head(key)?;
            io::copy(&mut bucket.download(&object, 0..object.size), to).map(drop)
        })
    }

    fn upload(&self, url: &Path, from: &mut dyn Read) -> io::Result<()> {
        with(url, |bucket, key| {
            let mut upload = bucket.upload(key);
            io::copy(from, &mut upload)?;
            upload.finish()
        })
    }

    fn delete(&self, url: &Path) -> io::Result<()> {
        with(url, |bucket, key| bucket.delete(key))
    }
}
