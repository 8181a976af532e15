//! `s3://bucket/key`.

use std::fmt;

use object_store::path::Path;

const SCHEME: &str = "s3://";
/// S3's own limit, in bytes.
const MAX_KEY: usize = 1024;

/// Whether `path` is meant for S3, though it may be malformed.
pub fn is_url(path: &str) -> bool {
    path.starts_with(SCHEME)
}

/// An object, or what the keys of several begin with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The bucket's name.
    pub bucket: String,
    /// As it is written: `%20` is three characters. It may be empty, or end with a slash.
    pub key: String,
}

impl Location {
    /// An error says what is wrong with `url`.
    pub fn parse(url: &str) -> Result<Self, String> {
        let rest = url.strip_prefix(SCHEME).ok_or("an S3 path begins with `s3://`")?;
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        if bucket.contains([':', '@']) {
            // It may hold a password, so it is not repeated.
            return Err("an S3 path has no host and no credentials; set AWS_ENDPOINT_URL, \
                        AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
                .into());
        } else if !bucket.starts_with(|c: char| c.is_ascii_alphanumeric())
            || !bucket.chars().all(is_allowed)
        {
            return Err(format!("{url:?} names no bucket; write `s3://bucket/prefix`"));
        }
        path_of(key).map_err(|why| format!("{url:?} cannot be used: {why}"))?;
        Ok(Location { bucket: bucket.into(), key: key.into() })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}{}/{}", self.bucket, self.key)
    }
}

/// The library's form of a key. `Path::from` would encode some characters a second time.
pub(super) fn path_of(key: &str) -> Result<Path, &'static str> {
    if key.len() > MAX_KEY {
        return Err("a key has at most 1024 bytes");
    }
    let path = Path::parse(key).ok().filter(|_| !key.starts_with('/'));
    path.ok_or("a key has no control character, and no part that is empty, `.` or `..`")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_keeps_its_spelling() {
        for key in ["", "in/", "day=1/a b%20+é#?.csv"] {
            let url = format!("s3://my.bucket-1/{key}");
            assert_eq!(Location::parse(&url).unwrap().to_string(), url);
            assert_eq!(path_of(key).unwrap().as_ref(), key.trim_end_matches('/'));
        }
    }

    #[test]
    fn nothing_leads_out_of_the_bucket_or_the_prefix() {
        for url in ["s3://", "s3:///a", "s3://../a", "s3://b?x/a", "s3://b//a", "s3://b/a/../c"] {
            assert!(Location::parse(url).is_err(), "{url}");
        }
        assert!(!Location::parse("s3://id:hunter2@b/a").unwrap_err().contains("hunter2"));
    }
}
