//! The replication slot, which has the server keep its log from a confirmed position on.

use std::fmt::Display;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use tokio_postgres::Client;
use tokio_postgres::error::SqlState;
use wasmill_engine::storage::{Storage, is_remote};
use xxhash_rust::xxh3::xxh3_64;

use super::state::Lsn;
use crate::postgres::PgError;

/// A file in the checkpoint folder, which outlasts `--fresh`.
const OWNER_FILE: &str = "postgres-slot-owner";
const RELEASE_POLL_INTERVAL: Duration = Duration::from_millis(20);

pub fn is_in_name(c: char) -> bool {
    matches!(c, 'a'..='z' | '0'..='9' | '_')
}

/// A name that needs no quotes. `label` is for people, and `id` tells it from others.
pub fn name_with(label: &str, id: impl Display) -> String {
    let label: String = label.to_ascii_lowercase().chars().filter(|c| is_in_name(*c)).collect();
    format!("wasmill_{label:.32}_{id}")
}

pub fn temporary_name(step: &str) -> String {
    name_with(step, format_args!("{:016x}", RandomState::new().hash_one(std::process::id())))
}

/// The name is the same for each run of a step with the checkpoint folder `dir`, so that a fresh start
/// replaces the slot. Folders of one path on two machines differ by the host that first used each.
pub fn own_name(step: &str, storage: &dyn Storage, dir: &Path) -> io::Result<String> {
    let owner = if is_remote(dir) { Vec::new() } else { first_host(storage, dir)? };
    let dir = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
    let id = xxh3_64(&[&owner[..], dir.as_os_str().as_bytes(), step.as_bytes()].join(&0));
    Ok(name_with(step, format_args!("{id:016x}")))
}

fn first_host(storage: &dyn Storage, dir: &Path) -> io::Result<Vec<u8>> {
    let file = dir.join(OWNER_FILE);
    match storage.size(&file) {
        Ok(len @ 1..=256) => storage.read(&file, 0, len as usize),
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => {
            let (host, mut file) = (host_name(), storage.create(&file)?);
            file.write_all(&host).and_then(|()| file.sync()).map(|()| host)
        }
    }
}

fn host_name() -> Vec<u8> {
    let mut name = [0u8; 256];
    // SAFETY: the buffer has as many bytes as the call may write. If that fails, the name is empty.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len()) };
    name.into_iter().take_while(|byte| *byte != 0).collect()
}

/// Whether it exists. Refuses one that cannot give this database's changes.
pub async fn exists(client: &Client, name: &str) -> Result<bool, PgError> {
    Ok(confirmed(client, name).await?.is_some())
}

async fn confirmed(client: &Client, name: &str) -> Result<Option<Lsn>, PgError> {
    let sql = "
        SELECT (plugin = 'pgoutput' AND database = current_database()) IS TRUE,
            wal_status = 'lost' OR restart_lsn IS NULL
                OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL,
            coalesce(confirmed_flush_lsn, '0/0')::text
        FROM pg_replication_slots s WHERE slot_name::text = $1";
    let Some(row) = client.query_opt(sql, &[&name]).await? else { return Ok(None) };
    Err(PgError::permanent(if !row.try_get::<_, bool>(0)? {
        format!("the slot {name} is not one of this database with the plugin pgoutput")
    } else if row.try_get(1)? {
        format!(
            "the server has invalidated the slot {name}, as it does past `max_slot_wal_keep_size`, \
             so changes are lost"
        )
    } else {
        return row.try_get::<_, &str>(2)?.parse().map(Some);
    }))
}

/// Refuses a slot that lacks changes from `lsn` on. The server would pass over them without a word.
pub async fn check_reaches(client: &Client, name: &str, lsn: Lsn) -> Result<(), PgError> {
    let end = client.query_one("SELECT pg_current_wal_insert_lsn()::text", &[]).await?;
    let end: Lsn = end.try_get::<_, &str>(0)?.parse()?;
    Err(PgError::permanent(match confirmed(client, name).await? {
        None => format!("the slot {name} is gone, and with it the changes since {lsn}"),
        Some(confirmed) if confirmed > lsn => format!(
            "the slot {name} has moved on to {confirmed}, and no longer has the changes since {lsn}"
        ),
        Some(_) if end < lsn => {
            format!("the job has read up to {lsn}, and the server's log has gone back to {end}")
        }
        Some(_) => return Ok(()),
    }))
}

pub fn removal(name: &str) -> String {
    format!("SELECT pg_drop_replication_slot('{name}')")
}

/// Drops it if it exists.
pub async fn remove(client: &Client, name: &str) -> Result<(), PgError> {
    let sql = "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
        WHERE slot_name::text = $1";
    Ok(client.execute(sql, &[&name]).await.map(drop)?)
}

/// Confirms `lsn` with no replication connection.
pub async fn advance(client: &Client, name: &str, lsn: Lsn) -> Result<(), PgError> {
    let sql = "SELECT pg_replication_slot_advance(slot_name, $2::text::pg_lsn)
        FROM pg_replication_slots
        WHERE slot_name::text = $1 AND confirmed_flush_lsn < $2::text::pg_lsn";
    Ok(client.execute(sql, &[&name, &lsn.to_string()]).await.map(drop)?)
}

pub fn is_in_use(error: &PgError) -> bool {
    error.code() == Some(&SqlState::OBJECT_IN_USE)
}

/// Tries `action` until the server has noticed that the slot's last reader is gone.
pub async fn once_released(action: impl AsyncFn() -> Result<(), PgError>) -> Result<(), PgError> {
    loop {
        match action().await {
            Err(error) if is_in_use(&error) => tokio::time::sleep(RELEASE_POLL_INTERVAL).await,
            outcome => return outcome,
        }
    }
}
