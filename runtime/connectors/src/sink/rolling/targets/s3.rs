//! A prefix in an S3 bucket, where an object appears whole by itself.

use std::io::{self, ErrorKind};

use super::{Content, IfExists, Target, name_is_taken};
use crate::s3::{Bucket, Location, without_url};

pub struct Prefix {
    bucket: Bucket,
    /// Empty, or with a `/` at its end.
    root: String,
}

impl Prefix {
    pub fn open(url: &str) -> io::Result<Self> {
        let Location { bucket, key } = Location::parse(url).map_err(io::Error::other)?;
        Ok(Prefix { bucket: Bucket::open(&bucket)?, root: key })
    }

    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.root)
    }
}

impl Target for Prefix {
    fn show(&self, name: &str) -> String {
        self.bucket.url(&self.key(name))
    }

    fn list(&self, depth: usize, visit: &mut dyn FnMut(&str)) -> io::Result<()> {
        let list = if depth == 0 { Bucket::list_shallow } else { Bucket::list };
        let objects = list(&self.bucket, &self.root).map_err(without_url)?;
        objects.iter().filter_map(|object| object.key.strip_prefix(&self.root)).for_each(visit);
        Ok(())
    }

    fn exists(&self, name: &str) -> io::Result<bool> {
        match self.bucket.head(&self.key(name)) {
            Ok(_) => Ok(true),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(error) => Err(without_url(error)),
        }
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.bucket.delete(&self.key(name)).map_err(without_url)
    }

    fn publish(&self, name: &str, if_exists: IfExists, content: Content<'_>) -> io::Result<()> {
        if if_exists != IfExists::Replace && self.exists(name)? {
            return if if_exists == IfExists::Keep { Ok(()) } else { Err(name_is_taken()) };
        }
        let mut upload = self.bucket.upload(&self.key(name));
        content(&mut upload).and_then(|()| upload.finish()).map_err(without_url)
    }
}
