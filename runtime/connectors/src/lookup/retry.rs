//! Tries a request again, and waits for a server that is down.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::Handle;
use wasmill_engine::connector::{Answer, LookupClient, LookupError, Request};

use super::{Client, Failure};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const MAX_PAUSE: Duration = Duration::from_secs(2);
/// For this long, attempts at a server that is unavailable do not count as retries.
const MAX_OUTAGE: Duration = Duration::from_secs(30);

pub struct Retrying<C> {
    shared: Arc<Shared<C>>,
    runtime: Handle,
}

struct Shared<C> {
    client: C,
    step: String,
    retries: u32,
    outage: Mutex<Outage>,
}

#[derive(Default)]
struct Outage {
    /// One for all requests, so that they do not wait out a long outage one after another.
    since: Option<Instant>,
    warned_at: Option<Instant>,
}

impl<C> Retrying<C> {
    pub fn new(client: C, step: &str, retries: u32, runtime: Handle) -> Self {
        let shared = Shared { client, step: step.to_owned(), retries, outage: Mutex::default() };
        Retrying { shared: Arc::new(shared), runtime }
    }
}

impl<C: Client> LookupClient for Retrying<C> {
    fn send(&self, request: Request) {
        let shared = self.shared.clone();
        self.runtime.spawn(async move {
            let answer = shared.answer(&request).await;
            request.answer(answer);
        });
    }
}

impl<C: Client> Shared<C> {
    async fn answer(&self, request: &Request) -> Answer {
        let (start, mut pause, mut attempts) = (Instant::now(), FIRST_PAUSE, 0_u64);
        let mut retries_left = self.retries;
        loop {
            let outcome = self.client.ask(request).await;
            attempts += 1;
            if matches!(outcome, Ok(_) | Err(Failure::Permanent(_))) {
                self.outage.lock().since = None;
            }
            let (why, is_counted, asked_pause) = match outcome {
                Ok(json) => return Ok(json),
                Err(Failure::Permanent(why)) => return Err(LookupError::Record(why)),
                Err(Failure::Fatal(why)) => return Err(LookupError::Job(why)),
                Err(Failure::Transient(why)) => (why, true, None),
                Err(Failure::Unavailable(why, asked_pause)) => {
                    let is_brief = self.retries > 0 && self.note_outage(&why, start) < MAX_OUTAGE;
                    (why, !is_brief, asked_pause)
                }
            };
            if is_counted && retries_left == 0 || !request.is_wanted() {
                let attempts = (attempts > 1).then(|| format!(" ({attempts} attempts)"));
                return Err(LookupError::Record(why + &attempts.unwrap_or_default()));
            }
            retries_left -= u32::from(is_counted);
            tokio::time::sleep(asked_pause.unwrap_or_default().clamp(pause, MAX_OUTAGE)).await;
            pause = MAX_PAUSE.min(2 * pause);
        }
    }

    /// Returns how long the server has been unavailable, to all or to a request made at `start`.
    fn note_outage(&self, why: &str, start: Instant) -> Duration {
        let (mut outage, now) = (self.outage.lock(), Instant::now());
        if outage.warned_at.is_none_or(|at| now - at >= MAX_OUTAGE) {
            outage.warned_at = Some(now);
            tracing::warn!("step `{}`: {why}; trying again", self.step);
        }
        now - start.min(*outage.since.get_or_insert(now))
    }
}
