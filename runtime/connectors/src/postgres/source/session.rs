//! Talks to the server for one reader, and connects again whenever that fails.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::mpsc::Sender;
use tokio::time::sleep;
use tokio_postgres::Client;

use super::catalog::{self, Table};
use super::decoder::{Batch, Decoder};
use super::pgoutput::Parser;
use super::relation::OldColumn;
use super::state::{Lsn, SlotKind, State};
use super::wire::{Input, Output, Wire, unexpected};
use super::{login, publication, slot};
use crate::postgres::{Backoff, Database, PgError, TableName, quote_identifier};

/// About how many bytes of records go to the reader at once.
pub const BATCH_SIZE: usize = 64 << 10;
const STATUS_INTERVAL: Duration = Duration::from_millis(250);
const TABLE_CHECK_INTERVAL: Duration = Duration::from_secs(5);
/// A little over the time that the server gives a reader of the slot which has gone silent.
const SLOT_RELEASE_TIMEOUT: Duration = Duration::from_secs(70);

pub enum Event {
    /// Rows of the table, as lines of JSON.
    Rows(Vec<u8>),
    /// The rows so far are void, and the copy begins again.
    CopyFailed,
    /// The rows are complete, and the changes go on from this state.
    Copied(State),
    Changes(Batch),
    /// All has come that was committed when the session began.
    CaughtUp,
    Failed(PgError),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Unknown,
    At(Lsn),
    Reached,
}

pub struct Session {
    pub step: String,
    pub database: Database,
    pub table: TableName,
    pub old_columns: Arc<[OldColumn]>,
    /// That of the events so far.
    pub state: State,
    pub goal: Goal,
    pub ends_at_goal: bool,
    pub has_sent_rows: bool,
    /// The [`Lsn`] before which the job needs nothing any more.
    pub confirmed: Arc<AtomicU64>,
    pub events: Sender<Event>,
}

impl Session {
    pub async fn run(mut self) {
        let mut backoff = Backoff::default();
        if self.state.position.is_some() {
            self.announce_slot();
        }
        loop {
            let before = self.state.position;
            let Err(error) = self.connect_and_read().await;
            if self.state.position != before {
                backoff = Backoff::default();
            }
            match self.recover(error, &backoff).await {
                Ok(error) => backoff.wait(format!("step `{}`: {error}", self.step)).await,
                Err(error) => return self.send(Event::Failed(error)).await,
            }
        }
    }

    /// Gives `error` back as `Ok` if another connection can go on with no gap or overlap.
    async fn recover(&mut self, error: PgError, backoff: &Backoff) -> Result<PgError, PgError> {
        let is_held = slot::is_in_use(&error);
        if is_held && backoff.waited() > SLOT_RELEASE_TIMEOUT {
            return Err(PgError::permanent(format!("{error}\nhelp: two jobs cannot share a slot")));
        } else if !is_held && !error.is_transient() {
            return Err(error);
        }
        let is_copying = self.state.position.is_none();
        let is_lost = match is_copying {
            true => self.has_sent_rows && !self.state.checkpointed,
            false => self.state.slot_kind == SlotKind::Temporary,
        };
        if is_lost {
            return Err(PgError::permanent(format!(
                "{error}; a job without checkpoints cannot go on from there\n\
                 help: with `[checkpoint]`, it rides out a lost connection"
            )));
        } else if is_copying {
            self.send(Event::CopyFailed).await;
        }
        Ok(error)
    }

    /// Waits for room. The reader ends this task when it goes.
    pub async fn send(&self, event: Event) {
        let _ = self.events.send(event).await;
    }

    pub fn announce_slot(&self) {
        let State { slot: name, publication, .. } = &self.state;
        if self.state.slot_kind != SlotKind::Temporary {
            tracing::info!(
                "step `{}`: the slot {name} has the server keep its log for this job, also while \
                 it is stopped. Once the job is gone for good, run `{}`. It reads the publication \
                 {publication}",
                self.step,
                slot::removal(name),
            );
        }
    }

    async fn connect_and_read(&mut self) -> Result<Infallible, PgError> {
        let client = login::for_catalog(&self.database).await?;
        catalog::check_server(&client).await?;
        let mut wire = login::for_replication(&self.database).await?;
        let table = Table::find(&client, &self.table).await?;
        if self.goal == Goal::Unknown {
            self.goal = Goal::At(catalog::end_of_log(&client).await?);
        }
        match self.state.position {
            None => self.copy_table(&mut wire, &client, &table).await?,
            Some(_) => publication::check_unbroken(&client, &table, &self.state).await?,
        }
        self.start_stream(&mut wire, &client).await?;

        let (name, state, confirmed) =
            (self.table.clone(), self.state.clone(), self.confirmed.clone());
        tokio::select! {
            failed = self.read_changes(&mut wire.input, &client, &table) => failed,
            failed = report_status(&mut wire.output, &client, &confirmed) => failed,
            failed = watch_table(&client, &name, &state) => failed,
        }
    }

    async fn start_stream(&self, wire: &mut Wire, client: &Client) -> Result<(), PgError> {
        let (slot, lsn) = (&self.state.slot, self.state.position.unwrap_or_default().lsn);
        // This command's strings know no backslash escapes.
        let names = quote_identifier(&self.state.publication).replace('\'', "''");
        let command = format!(
            "START_REPLICATION SLOT {} LOGICAL {lsn} (proto_version '1', publication_names '{names}')",
            quote_identifier(slot)
        );
        let started = wire.start_stream(&command).await;
        // Only now that it is held can nobody else move the slot.
        slot::check_reaches(client, slot, lsn).await.map_err(|error| match error.code() {
            None if !error.is_transient() => {
                PgError::permanent(format!("{error}\nhelp: `--fresh` reads the table anew"))
            }
            _ => error,
        })?;
        started
    }

    async fn read_changes(
        &mut self,
        input: &mut Input,
        client: &Client,
        table: &Table,
    ) -> Result<Infallible, PgError> {
        let old_columns = self.old_columns.clone();
        let mut decoder = Decoder::new(client, table, &old_columns, self.state.clone());
        loop {
            let position = decoder.position();
            let is_at_goal = matches!(self.goal, Goal::At(goal) if position.lsn >= goal);
            let is_due = is_at_goal || decoder.size() >= BATCH_SIZE || !input.has_message();
            if is_due && self.state.position != Some(position) {
                self.send_changes(&mut decoder).await;
            }
            if is_at_goal {
                self.send(Event::CaughtUp).await;
                self.goal = Goal::Reached;
            }
            if self.goal == Goal::Reached && self.ends_at_goal {
                return std::future::pending().await;
            }
            let (b'd', body) = input.next().await? else {
                return Err(PgError::transient("the server has ended the stream"));
            };
            decoder.decode(Parser(&body).message().ok_or_else(unexpected)?).await?;
        }
    }

    /// If this is cancelled, nothing has been sent, and the state is as it was.
    async fn send_changes(&mut self, decoder: &mut Decoder<'_>) {
        let Ok(permit) = self.events.reserve().await else { return };
        let batch = decoder.take_batch();
        self.state.partitions.extend(batch.marks.iter().map(|mark| mark.oid));
        self.state.position = batch.end;
        permit.send(Event::Changes(batch));
    }
}

/// Runs beside the reading, so that the server hears from a job that takes no records.
async fn report_status(
    output: &mut Output,
    client: &Client,
    confirmed: &AtomicU64,
) -> Result<Infallible, PgError> {
    // A server that shuts down ends this connection first, and then waits for the other to go.
    while !client.is_closed() {
        output.send_status(Lsn(confirmed.load(Relaxed))).await?;
        sleep(STATUS_INTERVAL).await;
    }
    Err(PgError::transient("the server closed the connection"))
}

async fn watch_table(
    client: &Client,
    name: &TableName,
    state: &State,
) -> Result<Infallible, PgError> {
    loop {
        sleep(TABLE_CHECK_INTERVAL).await;
        publication::check_unbroken(client, &Table::find(client, name).await?, state).await?;
    }
}
