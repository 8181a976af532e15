//! Writes an object from a stream: in one request if it is small, and else in parts.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;
use object_store::multipart::{MultipartStore, PartId};
use object_store::{MultipartId, ObjectStoreExt};

use super::request::{Client, Pending};

/// How many parts are on their way at a time.
const MAX_IN_FLIGHT: usize = 3;

/// An object that is being written. Dropping it gives it up, as its caller must after an error.
pub struct Upload {
    client: Arc<Client>,
    key: String,
    buffer: Vec<u8>,
    /// It has one from its first full part until it is complete.
    id: Option<MultipartId>,
    in_flight: VecDeque<Pending<PartId>>,
    parts: Vec<PartId>,
}

impl Upload {
    /// The size of a part. S3 takes 10,000 of them.
    pub const PART: usize = 8 << 20;

    pub(super) fn new(client: Arc<Client>, key: &str) -> Self {
        let (buffer, in_flight, parts) = Default::default();
        Upload { client, key: key.into(), buffer, id: None, in_flight, parts }
    }

    /// Makes the whole object visible at one stroke, in place of any other.
    pub fn finish(mut self) -> io::Result<()> {
        let Some(id) = self.id.clone() else {
            let bytes = Bytes::from(std::mem::take(&mut self.buffer));
            let put = self.client.spawn(&self.key, |request| async move {
                request.retry(|| request.store().put(&request.path, bytes.clone().into())).await
            });
            return put?.wait().map(drop);
        };
        self.send_part()?;
        self.wait_for_parts(0)?;
        let parts = std::mem::take(&mut self.parts);
        let complete = self.client.spawn(&self.key, |request| async move {
            let (store, path) = (request.store(), &request.path);
            request.retry(|| store.complete_multipart(path, &id, parts.clone())).await
        });
        complete?.wait().map(|_| self.id = None)
    }

    fn send_part(&mut self) -> io::Result<()> {
        let id = match &self.id {
            Some(id) => id.clone(),
            None => {
                let create = self.client.spawn(&self.key, |request| async move {
                    request.retry(|| request.store().create_multipart(&request.path)).await
                });
                self.id.insert(create?.wait()?).clone()
            }
        };
        self.wait_for_parts(MAX_IN_FLIGHT - 1)?;
        let index = self.parts.len() + self.in_flight.len();
        let bytes = Bytes::from(std::mem::take(&mut self.buffer));
        let part = self.client.spawn(&self.key, |request| async move {
            let (store, path) = (request.store(), &request.path);
            request.retry(|| store.put_part(path, &id, index, bytes.clone().into())).await
        });
        self.in_flight.push_back(part?);
        Ok(())
    }

    /// Waits until no more than `left` are on their way.
    fn wait_for_parts(&mut self, left: usize) -> io::Result<()> {
        for part in self.in_flight.drain(..self.in_flight.len().saturating_sub(left)) {
            self.parts.push(part.wait()?);
        }
        Ok(())
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == Upload::PART && !bytes.is_empty() {
            self.send_part()?;
        }
        let len = bytes.len().min(Upload::PART - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..len]);
        Ok(len)
    }

    /// It does nothing, since S3 takes no short part but the last.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.in_flight.clear();
        let Some(id) = self.id.take() else { return };
        let abort = self.client.spawn(&self.key, |request| async move {
            request.retry(|| request.store().abort_multipart(&request.path, &id)).await
        });
        // If this fails, the parts stay until a lifecycle rule removes them.
        let _ = abort.and_then(Pending::wait);
    }
}
