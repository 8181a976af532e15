//! The sink's own thread, which decides what is written and committed, and when.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;
use tokio_postgres::error::SqlState;
use wasmill_engine::Result;
use wasmill_engine::connector::Rejected;

use super::commit_log::CommitLog;
use super::queue::{BATCH_BYTES, Command, Queue};
use super::record;
use super::session::Session;
use super::settings::Target;
use super::staging::{Restored, Staging};
use super::transaction::Transaction;
use crate::postgres::{Backoff, PgError};

/// How often a transaction with nothing to do looks whether it is in someone's way.
const IDLE_CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// After this long with nothing to do, it is rolled back in any case.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// The first batches, as a snapshot holds them.
#[derive(Clone)]
struct Seal {
    batches: usize,
    mark: String,
    /// How many records had been refused by then.
    refusals: usize,
}

pub struct Committer {
    pub queue: Arc<Queue>,
    step: String,
    target: Target,
    session: Option<Session>,
    transaction: Option<Transaction>,
    log: CommitLog,
    /// Only a job without checkpoints can do without the commit log.
    has_log: bool,
    /// The mark of the last commit.
    mark: String,
    staging: Staging,
    restored: Option<Restored>,
    /// How many batches the table has been tried with.
    checked: usize,
    refusals: usize,
    /// The number of the next snapshot.
    number: u64,
    /// What the next commit is for. Later batches stay out of the transaction.
    seal: Option<Seal>,
    /// Whether a transaction has been given up since the last flush, so that none begins early.
    has_yielded: bool,
    /// Whether a commit has been sent, and its answer has not come.
    is_in_doubt: bool,
}

impl Committer {
    pub fn new(
        step: &str,
        target: Target,
        session: Session,
        log: CommitLog,
        staging: Staging,
        restored: Option<Restored>,
    ) -> Self {
        Committer {
            queue: Arc::default(),
            step: step.to_owned(),
            target,
            session: Some(session),
            transaction: None,
            log,
            has_log: true,
            mark: String::new(),
            staging,
            restored,
            checked: 0,
            refusals: 0,
            number: 1,
            seal: None,
            has_yielded: false,
            is_in_doubt: false,
        }
    }

    /// It ends only by failing, or by being dropped.
    pub async fn run(mut self) -> Result<Infallible> {
        self.serve().await.map_err(|error| error.in_step(&self.step))
    }

    async fn serve(&mut self) -> Result<Infallible, PgError> {
        let is_prompt = !self.staging.has_checkpoints();
        let is_restored = self.restored.is_some();
        self.retry(Self::claim).await?;
        loop {
            if is_prompt && !self.staging.batches.is_empty() {
                self.seal();
                self.retry(Self::commit).await?;
            }
            match self.next_command().await {
                Command::Write(records) => self.stage(records).await?,
                Command::Flush => self.flush().await?,
                Command::Seal => self.seal(),
                Command::Commit => self.retry(Self::commit).await?,
                Command::Finish if is_prompt && self.has_log && !is_restored => {
                    if let Some(session) = &mut self.session {
                        // A row that stays behind does no harm.
                        let _ = self.log.remove(session).await;
                    }
                }
                Command::Finish => {}
            }
        }
    }

    async fn next_command(&mut self) -> Command {
        let mut idle = Duration::ZERO;
        loop {
            let next = self.queue.next(!self.staging.has_checkpoints());
            if self.transaction.is_none() {
                return next.await;
            }
            if let Ok(command) = timeout(IDLE_CHECK_INTERVAL, next).await {
                return command;
            }
            idle += IDLE_CHECK_INTERVAL;
            self.give_way(idle >= IDLE_TIMEOUT).await;
        }
    }

    async fn stage(&mut self, records: Vec<u8>) -> Result<(), PgError> {
        let is_full = records.len() >= BATCH_BYTES;
        self.staging.push(records, Vec::new())?;
        if !is_full || !self.staging.has_checkpoints() {
            return Ok(());
        }
        if self.seal.is_none() && !self.has_yielded {
            return self.retry(Self::write_all).await;
        }
        // The table cannot take it yet. Input slows down, and does not stop: if the checkpoint has
        // failed, the next barrier is behind it.
        if timeout(IDLE_CHECK_INTERVAL, self.queue.await_barrier()).await.is_err() {
            self.give_way(false).await;
        }
        Ok(())
    }

    /// Rolls back a waiting transaction that `is_stale` or blocks others. They may be part of this
    /// job, whose checkpoint would then never come.
    async fn give_way(&mut self, is_stale: bool) {
        let (Some(session), Some(_)) = (&mut self.session, &self.transaction) else { return };
        if is_stale || !matches!(session.blocks_others().await, Ok(false)) {
            self.has_yielded = true;
            self.transaction = None;
            if session.client.batch_execute("ROLLBACK").await.is_err() {
                self.session = None;
            }
        }
    }

    /// Does `work` until no outage cuts it short.
    async fn retry(
        &mut self,
        work: impl AsyncFn(&mut Self, &mut Session) -> Result<(), PgError>,
    ) -> Result<(), PgError> {
        let mut backoff = Backoff::default();
        loop {
            let attempt = async {
                let mut session = self.take_session().await?;
                work(self, &mut session).await.map(|()| session)
            };
            match attempt.await {
                Ok(session) => {
                    self.session = Some(session);
                    return Ok(());
                }
                Err(error) if may_pass(&error) => {
                    backoff.wait(format!("step `{}`: {error}", self.step)).await
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn take_session(&mut self) -> Result<Session, PgError> {
        if let Some(session) = self.session.take().filter(|it| !it.client.is_closed()) {
            return Ok(session);
        }
        self.transaction = None;
        let session = Session::connect(&self.target.database).await?;
        if self.has_log {
            self.log.reclaim(&session).await?;
        }
        Ok(session)
    }

    /// Takes over from earlier runs. What they left uncommitted joins this run's first checkpoint,
    /// which then also covers any record that the table refuses now.
    async fn claim(&mut self, session: &mut Session) -> Result<(), PgError> {
        match self.log.claim(session, &self.target.table).await {
            Ok(mark) => self.mark = mark,
            Err(error)
                if error.code() == Some(&SqlState::INSUFFICIENT_PRIVILEGE)
                    && !self.staging.has_checkpoints()
                    && self.restored.is_none() =>
            {
                self.has_log = false;
                session.client.batch_execute("ROLLBACK").await?;
            }
            Err(error) => return Err(error),
        }
        if let Some(restored) = self.restored.take()
            && restored.is_due(Some(&self.mark)).map_err(PgError::permanent)?
        {
            self.staging.restore(restored)?;
        }
        Ok(())
    }

    async fn flush(&mut self) -> Result<(), PgError> {
        if self.checked < self.staging.batches.len() {
            // Its checkpoint has failed, or the input has ended. Either way another one follows.
            self.seal = None;
            self.retry(Self::write_all).await?;
        }
        self.has_yielded = false;
        let CommitLog { schema, sink, .. } = &self.log;
        self.queue.put_snapshot(self.staging.snapshot(schema, sink, &self.mark, &self.next_mark()));
        Ok(())
    }

    fn next_mark(&self) -> String {
        if self.staging.batches.is_empty() {
            return self.mark.clone();
        }
        format!("{}-{}", self.log.run, self.number)
    }

    fn seal(&mut self) {
        let (batches, mark) = (self.staging.batches.len(), self.next_mark());
        self.seal = Some(Seal { batches, mark, refusals: self.refusals });
        self.number += 1;
    }

    async fn write_all(&mut self, session: &mut Session) -> Result<(), PgError> {
        self.begin(session).await?;
        self.write(session, self.staging.batches.len()).await
    }

    /// Opens a transaction unless there is one. Returns whether a commit in doubt took place.
    async fn begin(&mut self, session: &mut Session) -> Result<bool, PgError> {
        if self.transaction.is_some() {
            return Ok(false);
        }
        self.transaction = Some(Transaction::begin(session).await?);
        if !self.has_log {
            return Ok(false);
        }
        let mark = self.log.lock(session).await?;
        if mark != self.mark && self.seal.as_ref().is_none_or(|seal| seal.mark != mark) {
            return Err(PgError::permanent(format!(
                "{} has lost rows that it had committed, as after a restore from a backup",
                self.target.database
            )));
        }
        Ok(mark != self.mark)
    }

    /// Brings the open transaction up to the first `batches`.
    async fn write(&mut self, session: &mut Session, batches: usize) -> Result<(), PgError> {
        while let Some(transaction) = self.transaction.as_mut().filter(|it| it.batches < batches) {
            let index = transaction.batches;
            let bytes = self.staging.load(index)?;
            let refused = &mut self.staging.batches[index].refused;
            let mut records: Vec<_> = record::read(&bytes).collect();
            records.retain(|record| refused.binary_search(&record.position).is_err());
            let refusals = transaction.write(session, &self.target, &records).await?;
            self.checked = self.checked.max(index + 1);
            if refusals.is_empty() {
                continue;
            }
            self.refusals += refusals.len();
            refused.extend(refusals.iter().map(|(record, _)| record.position));
            refused.sort_unstable();
            let reject =
                |(record, why): (record::Record<'_>, _)| Rejected::new(record.frame.into(), why);
            self.queue.reject(refusals.into_iter().map(reject).collect()).await;
        }
        Ok(())
    }

    async fn commit(&mut self, session: &mut Session) -> Result<(), PgError> {
        let Some(seal) = self.seal.clone() else { return Ok(()) };
        if seal.batches > 0 {
            if self.is_in_doubt && !self.has_log {
                return Err(PgError::permanent(
                    "the connection broke during a commit, and without the right to use \
                     `wasmill_commits` the job cannot tell whether those rows arrived",
                ));
            }
            if !self.begin(session).await? {
                self.write(session, seal.batches).await?;
                // The checkpoint has no report of these, so their rows wait for one that has.
                if self.refusals > seal.refusals && self.staging.has_checkpoints() {
                    self.seal = None;
                    return Ok(());
                }
                if self.has_log {
                    self.log.set(session, &seal.mark).await?;
                }
            }
            self.is_in_doubt = true;
            session.client.batch_execute("COMMIT").await?;
            self.is_in_doubt = false;
            self.transaction = None;
        }
        self.staging.batches.drain(..seal.batches);
        self.checked = self.checked.saturating_sub(seal.batches);
        self.mark = seal.mark;
        self.seal = None;
        Ok(())
    }
}

/// A server that has turned read-only is in the middle of a failover.
fn may_pass(error: &PgError) -> bool {
    let codes = [SqlState::READ_ONLY_SQL_TRANSACTION, SqlState::QUERY_CANCELED];
    error.is_transient() || error.code().is_some_and(|code| codes.contains(code))
}
