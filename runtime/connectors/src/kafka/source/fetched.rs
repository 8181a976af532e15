//! A consumer's events, of which a reader may take those that were there before a check of the topic.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use rdkafka::consumer::BaseConsumer;

use super::monitor::Command;
use crate::kafka::client::Client;
use crate::kafka::events::{Event, Events};

/// A subtask's consumer, and its side of the monitor.
pub struct Fetched {
    /// Before `monitor`, so that the monitor's thread is the one that closes it.
    pub consumer: Arc<Client<BaseConsumer>>,
    monitor: Sender<Command>,
    subtask: usize,
    /// How many events at the head of the queue may be taken.
    checked: usize,
    /// How many more may be, once the check that was asked for is done.
    in_check: Option<usize>,
}

impl Fetched {
    pub fn new(
        consumer: Arc<Client<BaseConsumer>>,
        monitor: Sender<Command>,
        subtask: usize,
    ) -> Self {
        Fetched { consumer, monitor, subtask, checked: 0, in_check: None }
    }

    pub fn tell_monitor(&self, command: Command) {
        // The monitor outlives its senders.
        let _ = self.monitor.send(command);
    }

    /// Asks for a check if there is anything new. Asking early keeps the reader from waiting.
    pub fn request_check(&mut self) {
        if self.in_check.is_some() {
            return;
        }
        let new = self.consumer.events.queued().saturating_sub(self.checked);
        if new > 0 {
            self.in_check = Some(new);
            self.tell_monitor(Command::Check(self.subtask));
        }
    }

    pub fn on_checked(&mut self) {
        self.checked += self.in_check.take().unwrap_or(0);
    }

    /// The next of the consumer's `events`. After `None`, the task is woken when there is more.
    #[inline]
    pub fn next<'a>(&mut self, events: &'a Events) -> Option<Event<'a>> {
        if self.checked > 0 {
            self.checked -= 1;
            if let Some(event) = events.next(Duration::ZERO) {
                return Some(event);
            }
            // The rest of what was counted was the client's own business.
            self.checked = 0;
            self.in_check = self.in_check.map(|_| 0);
        }
        self.request_check();
        None
    }
}
