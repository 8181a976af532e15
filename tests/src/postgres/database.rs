//! A test's own session with its database.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

use crate::broker::PATIENCE;

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());

/// A database, and one session with it as the superuser `postgres`. It connects again after the
/// server has restarted. A clone has a session of its own.
pub struct Database {
    /// `postgres://postgres@127.0.0.1:PORT/NAME`
    pub url: String,
    /// Its name, which no other database on its server has.
    pub name: String,
    /// The server's port on 127.0.0.1.
    pub port: u16,
    /// The folder of the server's Unix socket.
    pub socket_folder: PathBuf,
    programs: &'static Path,
    client: Mutex<Option<Client>>,
}

impl Database {
    pub(super) fn new(port: u16, name: &str, sockets: &Path, programs: &'static Path) -> Self {
        let url = format!("postgres://postgres@127.0.0.1:{port}/{name}");
        let (name, socket_folder) = (name.to_owned(), sockets.to_owned());
        Database { url, name, port, socket_folder, programs, client: Mutex::default() }
    }

    /// One of PostgreSQL's programs, such as `psql`.
    pub fn program(&self, name: &str) -> Command {
        Command::new(self.programs.join(name))
    }

    /// Runs statements, and panics if one fails.
    #[track_caller]
    pub fn execute(&self, sql: &str) {
        self.query(sql);
    }

    /// The rows of a query as `psql -At` prints them, with `|` between columns, but `NULL` for null.
    #[track_caller]
    pub fn query(&self, sql: &str) -> Vec<String> {
        match self.try_query(sql) {
            Ok(rows) => rows,
            Err(error) => panic!("{sql}: {error}"),
        }
    }

    /// The same, for a query that may fail.
    pub fn try_query(&self, sql: &str) -> Result<Vec<String>, String> {
        let mut session = self.client.lock().unwrap();
        let messages = RUNTIME.block_on(async {
            if session.as_ref().is_none_or(Client::is_closed) {
                let (client, connection) = tokio_postgres::connect(&self.url, NoTls).await?;
                tokio::spawn(connection);
                *session = Some(client);
            }
            session.as_ref().unwrap().simple_query(sql).await
        });
        let text = |message| {
            let SimpleQueryMessage::Row(row) = message else { return None };
            let cells: Vec<_> = (0..row.len()).map(|at| row.get(at).unwrap_or("NULL")).collect();
            Some(cells.join("|"))
        };
        Ok(messages.map_err(|error| format!("{error:?}"))?.into_iter().filter_map(text).collect())
    }

    /// Waits until a query gives `rows`. Until then it may fail, as it does without its table.
    #[track_caller]
    pub fn wait_for(&self, sql: &str, rows: &[&str]) {
        let start = Instant::now();
        loop {
            let found = self.try_query(sql);
            if found.as_ref().is_ok_and(|found| found == rows) {
                return;
            }
            assert!(start.elapsed() < PATIENCE, "{sql} gives {found:?}, and not {rows:?}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

impl Clone for Database {
    fn clone(&self) -> Self {
        Database::new(self.port, &self.name, &self.socket_folder, self.programs)
    }
}
