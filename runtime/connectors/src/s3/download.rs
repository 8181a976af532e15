//! Reads one version of an object, in ranges. No request stays open while its reader is held up.

use std::collections::VecDeque;
use std::io::{self, BufRead, ErrorKind, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures_util::StreamExt;
use object_store::{GetOptions, ObjectStore};

use super::bucket::Object;
use super::error::Failure;
use super::request::{Client, Pending, Request};

/// Ranges double from the one size to the other, so that a look at an object's start is cheap.
const MIN_RANGE: u64 = 256 << 10;
const MAX_RANGE: u64 = 4 << 20;
/// How many ranges are fetched while one is read.
const READ_AHEAD: usize = 2;

/// Starts to fetch the bytes that `object` has in `range`.
pub(super) fn fetch(
    client: &Arc<Client>,
    object: &Object,
    range: Range<u64>,
) -> io::Result<Pending<Bytes>> {
    let (etag, mut rest) = (object.etag.clone(), range.start..range.end.min(object.size));
    client.spawn(&object.key, |request| async move {
        let mut bytes = Vec::new();
        while !rest.is_empty() {
            let received = request.retry(|| receive(&request, &etag, rest.clone())).await;
            let part = match received {
                Ok(Some(part)) if !part.is_empty() => part,
                Ok(Some(_)) => {
                    let cause = "it has fewer bytes than its size says";
                    return Err(Failure::permanent(ErrorKind::UnexpectedEof, cause));
                }
                Err(failure) if failure.kind != ErrorKind::AlreadyExists => return Err(failure),
                _ => return Err(Failure::changed()),
            };
            rest.start += part.len() as u64;
            if bytes.is_empty() { bytes = part } else { bytes.extend(part) }
        }
        Ok(bytes.into())
    })
}

/// As much of `range` as arrives before the connection breaks. `None` for another version.
async fn receive(
    request: &Request,
    etag: &str,
    range: Range<u64>,
) -> object_store::Result<Option<Vec<u8>>> {
    let len = (range.end - range.start) as usize;
    let if_match = (!etag.is_empty()).then(|| format!("\"{etag}\""));
    let options = GetOptions { if_match, range: Some(range.into()), ..GetOptions::default() };
    let response = request.store().get_opts(&request.path, options).await?;
    // A server may ignore the condition.
    if !etag.is_empty() && Object::from(response.meta.clone()).etag != etag {
        return Ok(None);
    }
    let (mut body, mut bytes) = (response.into_stream(), Vec::new());
    bytes.reserve(len.min(MAX_RANGE as usize));
    while bytes.len() < len {
        match body.next().await {
            Some(Ok(chunk)) => bytes.extend_from_slice(&chunk),
            Some(Err(error)) if bytes.is_empty() => return Err(error),
            _ => break,
        }
    }
    bytes.truncate(len);
    // The connection is used again only once the body's end has been read.
    body.next().await;
    Ok(Some(bytes))
}

/// Reads a range of an object. It goes on where a connection broke, and fails if the object changes.
pub struct Download {
    client: Arc<Client>,
    object: Object,
    /// What has not been asked for.
    rest: Range<u64>,
    next_len: u64,
    ahead: VecDeque<Pending<Bytes>>,
    block: Bytes,
    has_failed: bool,
}

impl Download {
    pub(super) fn new(client: Arc<Client>, object: Object, range: Range<u64>) -> Self {
        let (rest, ahead) = (range.start..range.end.min(object.size), VecDeque::new());
        let block = Bytes::new();
        Download { client, object, rest, next_len: MIN_RANGE, ahead, block, has_failed: false }
    }

    fn next_block(&mut self) -> io::Result<Bytes> {
        let wanted = if self.next_len == MIN_RANGE { 1 } else { 1 + READ_AHEAD };
        while self.ahead.len() < wanted && !self.rest.is_empty() {
            let range = self.rest.start..self.rest.end.min(self.rest.start + self.next_len);
            self.rest.start = range.end;
            self.next_len = MAX_RANGE.min(2 * self.next_len);
            self.ahead.push_back(fetch(&self.client, &self.object, range)?);
        }
        self.ahead.pop_front().map_or(Ok(Bytes::new()), Pending::wait)
    }
}

impl BufRead for Download {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.has_failed {
            // Or the reader would go on after a gap.
            return Err(io::Error::other("an earlier read of the object failed"));
        } else if self.block.is_empty() {
            self.block = self.next_block().inspect_err(|_| self.has_failed = true)?;
        }
        Ok(&self.block)
    }

    fn consume(&mut self, len: usize) {
        self.block.advance(len);
    }
}

impl Read for Download {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.fill_buf()?.len().min(out.len());
        self.block.copy_to_slice(&mut out[..len]);
        Ok(len)
    }
}
