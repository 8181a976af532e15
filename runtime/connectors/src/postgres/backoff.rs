//! Pauses between attempts to reach a server.

use std::fmt::Display;
use std::time::Duration;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const MAX_PAUSE: Duration = Duration::from_secs(2);
const WARNING_INTERVAL: Duration = Duration::from_secs(30);

/// Pauses that double, up to two seconds. Each outage takes a new one.
#[derive(Default)]
pub struct Backoff {
    waited: Duration,
    next_warning: Duration,
}

impl Backoff {
    /// The sum of its pauses so far.
    pub fn waited(&self) -> Duration {
        self.waited
    }

    /// Pauses. It warns of `why` the first time, and then twice a minute.
    pub async fn wait(&mut self, why: impl Display) {
        if self.waited >= self.next_warning {
            tracing::warn!("{why}; trying again");
            self.next_warning = self.waited + WARNING_INTERVAL;
        }
        let pause = (self.waited + FIRST_PAUSE).min(MAX_PAUSE);
        self.waited += pause;
        tokio::time::sleep(pause).await;
    }
}
