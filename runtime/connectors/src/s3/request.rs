//! Runs requests on the shared runtime, and tries them again through an outage.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use object_store::aws::AmazonS3;
use object_store::path::Path;
use parking_lot::Mutex;
use tokio::task::AbortHandle;

use super::config::Config;
use super::error::Failure;
use super::location::path_of;
use crate::runtime;

/// How long an outage is waited out, by all requests together.
const MAX_OUTAGE: Duration = Duration::from_secs(60);
/// The same for a server that has never answered, and so is probably the wrong one.
const MAX_FIRST_OUTAGE: Duration = Duration::from_secs(3);
const MIN_BACKOFF: Duration = Duration::from_millis(20);
const MAX_BACKOFF: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Health {
    has_answered: bool,
    down_since: Option<Instant>,
    has_warned: bool,
}

/// One bucket's connections.
pub struct Client {
    bucket: String,
    config: Config,
    health: Mutex<Health>,
}

impl Client {
    pub fn new(bucket: &str) -> io::Result<Self> {
        let invalid = |why| Failure::permanent(io::ErrorKind::InvalidInput, why);
        let config = Config::from_env(bucket);
        let config = config.map_err(|why| invalid(why).at(format!("s3://{bucket}")))?;
        Ok(Client { bucket: bucket.into(), config, health: Mutex::default() })
    }

    pub fn url(&self, key: &str) -> String {
        format!("s3://{}/{key}", self.bucket)
    }

    /// Starts `work` on the object or the prefix `key`.
    pub fn spawn<T: Send + 'static, F: Future<Output = Result<T, Failure>> + Send + 'static>(
        self: &Arc<Self>,
        key: &str,
        work: impl FnOnce(Request) -> F,
    ) -> io::Result<Pending<T>> {
        let url = self.url(key);
        let invalid = |why| Failure::permanent(io::ErrorKind::InvalidInput, why).at(url.clone());
        let work = work(Request { client: self.clone(), path: path_of(key).map_err(invalid)? });
        let (sender, outcome) = mpsc::channel();
        let task = runtime::shared()?.spawn(async move { drop(sender.send(work.await)) });
        Ok(Pending { url, outcome, task: task.abort_handle() })
    }

    fn note_answer(&self) {
        let answered = Health { has_answered: true, ..Health::default() };
        if std::mem::replace(&mut *self.health.lock(), answered).has_warned {
            tracing::info!("{} answers again", self.config.server);
        }
    }

    /// Whether to try again a request that has been failing `since`.
    fn note_failure(&self, failure: &Failure, since: Instant) -> bool {
        let mut health = self.health.lock();
        let lasted = since.min(*health.down_since.get_or_insert(since)).elapsed();
        if health.has_answered && lasted > MAX_FIRST_OUTAGE && !health.has_warned {
            health.has_warned = true;
            tracing::warn!("s3://{}: {}; trying for a minute", self.bucket, failure.cause);
        }
        lasted < if health.has_answered { MAX_OUTAGE } else { MAX_FIRST_OUTAGE }
    }
}

/// What the work on one key has at hand.
pub struct Request {
    client: Arc<Client>,
    pub path: Path,
}

impl Request {
    pub fn store(&self) -> &AmazonS3 {
        &self.client.config.store
    }

    /// Calls `attempt` until it succeeds, is refused, or the outage has lasted too long.
    pub async fn retry<T, F: Future<Output = object_store::Result<T>>>(
        &self,
        mut attempt: impl FnMut() -> F,
    ) -> Result<T, Failure> {
        let (mut backoff, mut failing_since) = (MIN_BACKOFF, None);
        loop {
            let start = Instant::now();
            match self.once(attempt()).await {
                Err(failure) if failure.is_transient => {
                    let since = *failing_since.get_or_insert(start);
                    if !self.client.note_failure(&failure, since) {
                        return Err(failure);
                    }
                }
                answer => {
                    self.client.note_answer();
                    return answer;
                }
            }
            tokio::time::sleep(backoff).await;
            backoff = MAX_BACKOFF.min(2 * backoff);
        }
    }

    async fn once<T>(
        &self,
        attempt: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T, Failure> {
        let Config { store, server, has_role } = &self.client.config;
        if *has_role {
            // The library keeps them. Asking first tells their failure from the server's.
            store.credentials().get_credential().await.map_err(|error| Failure::of_role(&error))?;
        }
        attempt.await.map_err(|error| Failure::of(&error, server))
    }
}

/// Work that is under way. Dropping it calls it off.
pub struct Pending<T> {
    url: String,
    outcome: Receiver<Result<T, Failure>>,
    task: AbortHandle,
}

impl<T> Pending<T> {
    /// Unlike `block_on`, this may be called inside an embedding program's own runtime.
    pub fn wait(self) -> io::Result<T> {
        let panicked = |_| Err(Failure::permanent(io::ErrorKind::Other, "the S3 client failed"));
        self.outcome.recv().unwrap_or_else(panicked).map_err(|it| it.at(self.url.clone()))
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}
