//! Decides what a reader starts from, and refuses what would fail. It changes nothing on the server.

use std::time::{Duration, Instant};

use tokio::sync::mpsc;
use tokio_postgres::Client;
use wasmill_engine::connector::OpenContext;
use wasmill_engine::{Error, Result};

use super::catalog::{self, Table};
use super::reader::Reader;
use super::relation::{OldColumn, Relation};
use super::session::{Goal, Session};
use super::state::{SlotKind, State};
use super::{PostgresSource, login, publication, slot};
use crate::postgres::{Backoff, PgError};

/// How many batches may wait for the reader.
const QUEUE_LEN: usize = 4;
/// How long a job that resumes waits for a server that is down.
const RESUME_TIMEOUT: Duration = Duration::from_secs(30);

pub fn open(settings: &PostgresSource, cx: &OpenContext<'_>) -> Result<Reader> {
    let (database, table) = settings.target().map_err(|(_, why)| Error::Invalid(why))?;
    let runtime = crate::runtime::shared().map_err(Error::io("cannot start a thread"))?;
    let state = match restore(settings, cx)? {
        Some(state) => state,
        None => first_state(settings, cx)?,
    };
    let old_columns = cx.fields.iter().filter_map(|(field, step)| match field.path() {
        [row, name, ..] if row == "before" => {
            Some(OldColumn { name: name.clone(), step: step.clone() })
        }
        _ => None,
    });
    let (events, receiver) = mpsc::channel(QUEUE_LEN);
    let mut session = Session {
        step: cx.step.to_owned(),
        database,
        table,
        old_columns: old_columns.collect(),
        state,
        goal: Goal::Unknown,
        ends_at_goal: cx.until_caught_up,
        has_sent_rows: false,
        confirmed: Default::default(),
        events,
    };
    if !cx.ended {
        let check = check_patiently(&mut session, settings, cx.resumed);
        // On a thread of its own, since a program may start its job from within another runtime.
        match std::thread::scope(|scope| scope.spawn(|| runtime.block_on(check)).join()) {
            Ok(Ok(())) => {}
            Ok(Err(Refusal::Checkpoint(why))) if !why.is_transient() => {
                return Err(cx.cannot_resume(why, None));
            }
            Ok(Err(Refusal::Server(why) | Refusal::Checkpoint(why))) => {
                return Err(why.in_step(cx.step));
            }
            Err(_) => return Err(Error::Internal("the check of a table panicked".into())),
        }
    }
    Ok(Reader::new(session, receiver, runtime, cx))
}

/// The restored state, unless the table had not been copied yet.
fn restore(settings: &PostgresSource, cx: &OpenContext<'_>) -> Result<Option<State>> {
    let Some(bytes) = cx.restored.first() else { return Ok(None) };
    let state = State::decode(bytes).map_err(|why| cx.cannot_resume(why, None))?;
    let named_slot = Some(&state.slot).filter(|_| state.slot_kind == SlotKind::Named);
    if !state.checkpointed {
        let why = "the job that saved this took no checkpoints, so no slot has kept its changes";
        return Err(cx.cannot_resume(why, None));
    } else if state.position.is_none() {
        return Ok(None);
    } else if settings.slot.as_ref() != named_slot
        || settings.publication.as_ref().is_some_and(|name| *name != state.publication)
    {
        let why =
            format!("it read the slot {} and the publication {}", state.slot, state.publication);
        return Err(cx.cannot_resume(why, Some("change `slot` and `publication` back")));
    }
    Ok(Some(State { checkpointed: cx.checkpointing, ..state }))
}

fn first_state(settings: &PostgresSource, cx: &OpenContext<'_>) -> Result<State> {
    let (slot, kind) = match (&settings.slot, cx.files) {
        (Some(name), _) => (name.clone(), SlotKind::Named),
        (None, None) => (slot::temporary_name(cx.step), SlotKind::Temporary),
        (None, Some(folder)) => {
            let failed = Error::io(format!("cannot use {}", folder.dir().display()));
            (slot::own_name(cx.step, &**cx.storage, folder.dir()).map_err(failed)?, SlotKind::Own)
        }
    };
    Ok(State::new(slot, kind, cx.checkpointing))
}

/// Why a job cannot start.
enum Refusal {
    Server(PgError),
    /// A fresh start would work.
    Checkpoint(PgError),
}

impl From<PgError> for Refusal {
    fn from(error: PgError) -> Self {
        Refusal::Server(error)
    }
}

async fn check_patiently(
    session: &mut Session,
    settings: &PostgresSource,
    is_resumed: bool,
) -> Result<(), Refusal> {
    let (mut backoff, start) = (Backoff::default(), Instant::now());
    loop {
        match check(session, settings).await {
            Err(Refusal::Server(error) | Refusal::Checkpoint(error))
                if error.is_transient() && is_resumed && start.elapsed() < RESUME_TIMEOUT =>
            {
                backoff.wait(format!("step `{}`: {error}", session.step)).await
            }
            outcome => return outcome,
        }
    }
}

/// It also puts the publication into a new state.
async fn check(session: &mut Session, settings: &PostgresSource) -> Result<(), Refusal> {
    let Session { database, state, .. } = session;
    let client = &login::for_catalog(database).await?;
    catalog::check_server(client).await?;
    login::for_replication(database).await?;
    let table = &Table::find(client, &session.table).await?;
    if let Some(position) = state.position {
        publication::check_unbroken(client, table, state).await.map_err(Refusal::Checkpoint)?;
        slot::check_reaches(client, &state.slot, position.lsn)
            .await
            .map_err(Refusal::Checkpoint)?;
    } else {
        let own = publication::default_name(table);
        match &settings.publication {
            Some(name) => publication::require(client, name, table).await?,
            None if publication::check(client, &own, table).await? => {}
            None => publication::check_creation(client, &own, table).await?,
        }
        state.publication = settings.publication.clone().unwrap_or(own);
    }
    Ok(check_old_columns(client, table, &state.publication, &session.old_columns).await?)
}

/// A column that `before` lacks would be read as null, and so make totals wrong.
async fn check_old_columns(
    client: &Client,
    table: &Table,
    publication: &str,
    wanted: &[OldColumn],
) -> Result<(), PgError> {
    // One with no identity is about to get all columns as that, or else can have no update or delete.
    for leaf in table.leaves.iter().filter(|leaf| leaf.has_identity && !wanted.is_empty()) {
        let columns = catalog::columns(client, leaf.oid, publication).await?;
        if let Some(column) = Relation::new(client, columns).await?.lacks(wanted) {
            return Err(PgError::permanent(column.missing_from(&leaf.name)));
        }
    }
    Ok(())
}
