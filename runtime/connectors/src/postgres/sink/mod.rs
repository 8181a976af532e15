//! The sink, which `docs/reference/postgres.md` describes.
//!
//! Records go into a transaction before their checkpoint, so a row that the table refuses is a
//! failure like any other, and the same checkpoint covers its report. The transaction commits once
//! that checkpoint is durable, with a mark that names it. The checkpoint holds the records too, and
//! a transaction that is lost is written again from there.

mod aliases;
mod cell;
mod commit_log;
mod committer;
mod create;
mod queue;
mod record;
mod rows;
mod session;
mod settings;
mod staging;
mod statement;
mod step;
mod table;
mod transaction;
mod writer;

use std::time::Duration;

use commit_log::CommitLog;
use committer::Committer;
use session::Session;
pub use settings::PostgresSink;
use settings::Target;
use staging::{Restored, Staging};
use table::Table;
use wasmill_engine::connector::{Check, OpenContext, Sink, SinkSpec, SinkWriter};
use wasmill_engine::{Error, Result};
use writer::Writer;

use super::{Backoff, PgError};
use crate::runtime;

/// How long a job that starts waits for a server that is down.
const START_TIMEOUT: Duration = Duration::from_secs(10);

impl Sink for PostgresSink {
    fn spec(&self) -> SinkSpec {
        SinkSpec {
            // Two transactions could wait for each other's rows, and would not commit as one.
            single: true,
            exactly_once: true,
            ordered: self.is_upsert(),
            ..SinkSpec::new("postgres", self.table())
        }
    }

    fn check(&self) -> Check {
        self.resolve().map(drop)
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SinkWriter>>> {
        let target = self.resolve().map_err(|(_, why)| Error::Invalid(why))?;
        let restored = Restored::read(cx)?;
        let runtime = runtime::shared().map_err(Error::io("cannot start the I/O threads"))?;
        // On a thread of its own, since a program may start its job from within another runtime.
        let inspected = std::thread::scope(|scope| {
            scope.spawn(|| runtime.block_on(inspect(&target, restored.as_ref()))).join()
        });
        let (session, log, mark) = inspected
            .map_err(|_| Error::Internal("the check of a table panicked".into()))?
            .map_err(|error| error.in_step(cx.step))?;
        if let Some(Err(why)) = restored.as_ref().map(|it| it.is_due(mark.as_deref())) {
            let remedy = format!("go on without the sink's state, with `--drop-state {}`", cx.step);
            return Err(cx.cannot_resume(format!("in {}, {why}", target.database), Some(&remedy)));
        }
        let committer = Committer::new(cx.step, target, session, log, Staging::new(cx), restored);
        Ok(vec![Box::new(Writer::new(committer, runtime, cx.files.is_some()))])
    }
}

/// Checks the table, and reads the mark of a restored sink. It changes nothing.
async fn inspect(
    target: &Target,
    restored: Option<&Restored>,
) -> Result<(Session, CommitLog, Option<String>), PgError> {
    let mut backoff = Backoff::default();
    loop {
        let attempt = async {
            let mut session = Session::connect(&target.database).await?;
            let schema = Table::check(&mut session, target).await?;
            let Some(restored) = restored else {
                return Ok((session, CommitLog::new(schema, None)?, None));
            };
            let log = CommitLog::new(restored.state.schema.clone(), Some(&restored.state.sink))?;
            let mark = log.read(&session).await?;
            Ok::<_, PgError>((session, log, mark))
        };
        let start = tokio::time::Instant::now();
        match attempt.await {
            Err(error)
                if error.is_transient() && backoff.waited() + start.elapsed() < START_TIMEOUT =>
            {
                backoff.wait(error).await
            }
            outcome => return outcome,
        }
    }
}
