//! A blocking client for S3, and for servers that speak its protocol.
//!
//! Every call may wait for a minute, so none belongs on a task's thread. An error names the object
//! and the cause, and has no credential in it.

mod bucket;
mod config;
mod crypto;
mod download;
mod error;
mod location;
mod objects;
mod request;
mod upload;

pub use bucket::{Bucket, Object};
pub use download::Download;
pub use error::without_url;
pub use location::{Location, is_url};
pub use objects::S3;
pub use upload::Upload;
