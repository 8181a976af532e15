//! Gets one batch into the topic exactly once, whatever fails on the way.
//!
//! librdkafka cannot resume a transaction, and after an error it may not know how one ended. So all
//! recovery is the same, after a crash or a lost broker: a new producer fences the old one, which
//! settles its transaction, and the mark then says what to send again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::{Consumer, ConsumerGroupMetadata};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::producer::Producer;
use wasmill_engine::{Error, Result};

use super::commit_log::{Batch, CommitLog, Head};
use super::limits::Limits;
use super::records::RecordReader;
use super::sender::{Failure, Sender};

/// Refusals that another try would only meet again.
const LASTING: &[Code] = &[
    Code::ClusterAuthorizationFailed,
    Code::GroupAuthorizationFailed,
    Code::TopicAuthorizationFailed,
    Code::TransactionalIdAuthorizationFailed,
    Code::InvalidRecord,
    Code::InvalidTimestamp,
    Code::InvalidTransactionTimeout,
    Code::MessageBatchTooLarge,
    Code::MessageSizeTooLarge,
    Code::PolicyViolation,
    Code::QueueFull,
    Code::UnknownTopic,
    Code::UnsupportedFeature,
];
/// librdkafka's default for `transaction.timeout.ms`.
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(500);
/// How often a mark is committed again. Brokers keep an offset for a minute at the very least.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(30);

enum Setback {
    Kafka(Failure),
    Final(Error),
}

impl<T: Into<Failure>> From<T> for Setback {
    fn from(failure: T) -> Self {
        Setback::Kafka(failure.into())
    }
}

pub struct Transactions<F> {
    commit_log: CommitLog,
    limits: Limits,
    /// A producer that has fenced all before it.
    session: Option<(Sender, Arc<ConsumerGroupMetadata>)>,
    /// The brokers' mark, which is known while there is a session.
    pub mark: Option<String>,
    /// When the mark was last committed, or that was tried. `None` if the mark is another job's.
    renewed_at: Option<Instant>,
    /// Whether the job has gone, so that it must fence no successor.
    is_abandoned: F,
}

impl<F: Fn() -> bool> Transactions<F> {
    pub fn new(commit_log: CommitLog, limits: Limits, is_abandoned: F) -> Self {
        let renewed_at = Some(Instant::now());
        Transactions { commit_log, limits, session: None, mark: None, renewed_at, is_abandoned }
    }

    /// Fences earlier runs, and sends what a restored checkpoint staged and the topic lacks.
    ///
    /// A fresh start commits `first_mark`, so that a mark that is missing later has surely expired.
    pub fn recover(&mut self, restored: Option<&Batch>, first_mark: &str) -> Result {
        // The first transaction of a cluster has to wait for its coordinator's topic to be made.
        self.persist(4 * self.commit_log.topic.request_timeout(), |this| {
            this.fence()?;
            if restored.is_none() && this.mark.is_none() {
                this.send_mark(first_mark)?;
            }
            Ok(())
        })?;
        match restored {
            Some(batch)
                if batch.due_from(self.mark.as_deref(), &self.commit_log.topic)?.is_some() =>
            {
                self.deliver(batch)
            }
            _ => Ok(()),
        }
    }

    pub fn deliver(&mut self, batch: &Batch) -> Result {
        if batch.is_empty() {
            self.idle();
            return Ok(());
        }
        self.listen();
        let (head, topic) = (&batch.head, self.commit_log.topic.clone());
        // It stands if the mark expires or is deleted on the way.
        let mut sent = 0;
        while self.mark.as_ref() != Some(&head.after) {
            sent = self.mark.as_ref().and_then(|mark| head.sent(mark)).unwrap_or(sent);
            self.persist(topic.longest_outage(), |this| {
                this.fence()?;
                match &this.mark {
                    Some(mark) if *mark == head.after => return Ok(()),
                    Some(mark) => sent = head.sent(mark).ok_or_else(|| this.taken_over())?,
                    None => {}
                }
                this.send(batch.records.reader(sent, &topic), head)
            })?;
        }
        Ok(())
    }

    fn taken_over(&self) -> Setback {
        let CommitLog { topic, id } = &self.commit_log;
        Setback::Final(topic.error(format!("another job has taken over the transactional id {id}")))
    }

    /// Keeps the mark from expiring while there is nothing to send.
    pub fn idle(&mut self) {
        self.listen();
        let interval = self.commit_log.topic.interval("auto.commit.interval.ms");
        let is_due = |at: Instant| at.elapsed() >= interval.unwrap_or(RENEWAL_INTERVAL);
        let Some(mark) = self.mark.clone().filter(|_| self.renewed_at.is_some_and(is_due)) else {
            return;
        };
        self.renewed_at = Some(Instant::now());
        if self.renew(&mark).is_err() {
            // The next batch finds out what is wrong, and waits for the brokers if they are away.
            self.session = None;
        }
        self.mark = Some(mark);
    }

    fn renew(&mut self, mark: &str) -> Result<(), Setback> {
        self.fence()?;
        if self.mark.as_ref().is_some_and(|found| found != mark) {
            self.renewed_at = None;
            return Err(Code::Fenced.into());
        }
        self.send_mark(mark)
    }

    /// Takes the events of a producer that has nothing to send, so that they do not pile up.
    fn listen(&mut self) {
        self.session.take_if(|(sender, _)| sender.listen(Duration::ZERO).is_err());
    }

    fn persist(
        &mut self,
        limit: Duration,
        mut attempt: impl FnMut(&mut Self) -> Result<(), Setback>,
    ) -> Result {
        let (topic, start) = (self.commit_log.topic.clone(), Instant::now());
        loop {
            let Failure { code, why } = match attempt(self) {
                Ok(()) => return Ok(()),
                Err(Setback::Final(error)) => return Err(error),
                Err(Setback::Kafka(failure)) => failure,
            };
            let was_sending = self.session.take().is_some();
            if LASTING.contains(&code) {
                // It aborts the open transaction, which readers would otherwise wait behind.
                let _ = was_sending.then(|| self.fence());
                return Err(topic.error(why));
            } else if start.elapsed() > limit {
                return Err(topic.error(format!(
                    "no transaction got through in {limit:?}: {why}; the brokers may be down, or \
                     fewer than their `transaction.state.log.replication.factor`"
                )));
            }
            topic.warn(format!("a transaction failed, and is tried again: {why}"));
            std::thread::sleep(PAUSE);
        }
    }

    fn check_wanted(&self) -> Result<(), Setback> {
        if (self.is_abandoned)() { Err(Setback::Final(Error::Cancelled)) } else { Ok(()) }
    }

    /// Makes sure of a session.
    fn fence(&mut self) -> Result<(), Setback> {
        self.check_wanted()?;
        if self.session.is_some() {
            return Ok(());
        }
        let CommitLog { topic, id } = &self.commit_log;
        let sender = Sender::new(topic, self.limits, Some(id)).map_err(Setback::Final)?;
        let reader = self.commit_log.client("read_committed").map_err(Setback::Final)?;
        sender.client.init_transactions(topic.request_timeout())?;
        let (mark, group) = (self.commit_log.read(&reader, topic.name()), reader.group_metadata());
        reader.close();
        self.mark = mark?;
        self.session = Some((sender, group.ok_or(Code::UnknownGroup)?.into()));
        Ok(())
    }

    fn sender(&mut self) -> Result<&mut Sender, Setback> {
        self.check_wanted()?;
        Ok(&mut self.session.as_mut().ok_or(Code::State)?.0)
    }

    /// Sends as many of `records` as one transaction has time for, and at least one.
    fn send(&mut self, mut records: RecordReader, head: &Head) -> Result<(), Setback> {
        let timeout = self.commit_log.topic.interval("transaction.timeout.ms");
        // The rest of the time is for the client's queue to drain, and for the commit.
        let deadline = Instant::now() + timeout.unwrap_or(TRANSACTION_TIMEOUT) / 3;
        self.sender()?.client.begin_transaction()?;
        let mark = loop {
            let (frames, sender) = (records.peek().map_err(Setback::Final)?, self.sender()?);
            let taken = sender.send(frames)?;
            sender.listen(if taken < frames.len() { PAUSE } else { Duration::ZERO })?;
            records.consume(taken);
            if records.peek().map_err(Setback::Final)?.is_empty() {
                break head.after.clone();
            } else if Instant::now() > deadline {
                break head.partial_mark(records.position());
            }
        };
        // It ends, since the client gives a record up after the transaction's timeout.
        while !self.sender()?.is_done() {
            self.sender()?.listen(PAUSE)?;
        }
        self.commit(&mark)
    }

    fn send_mark(&mut self, mark: &str) -> Result<(), Setback> {
        self.sender()?.client.begin_transaction()?;
        self.commit(mark)
    }

    fn commit(&mut self, mark: &str) -> Result<(), Setback> {
        let (wait, entry) = (self.commit_log.topic.request_timeout(), self.commit_log.entry(mark));
        let (sender, group) = self.session.as_mut().ok_or(Code::State)?;
        sender.send_offsets(entry, group.clone())?;
        sender.client.commit_transaction(wait)?;
        self.mark = Some(mark.to_owned());
        self.renewed_at = Some(Instant::now());
        Ok(())
    }
}
