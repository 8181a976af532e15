//! Starts, stops and kills a server.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::Database;
use super::folder::Folder;
use crate::broker::jvm::run;
use crate::broker::{PATIENCE, free_addresses};

/// Without `fsync` a killed server still loses nothing, since the machine stays up.
const SETTINGS: &str = "
listen_addresses = '127.0.0.1'
wal_level = logical
max_connections = 300
max_wal_senders = 64
max_replication_slots = 128
shared_buffers = 32MB
dynamic_shared_memory_type = mmap
fsync = off
jit = off
timezone = 'UTC'
";

/// `postgres` needs no password, and every other role does.
const ACCESS: &str = "
local all postgres trust
host all postgres 127.0.0.1/32 trust
local all all scram-sha-256
host all all 127.0.0.1/32 scram-sha-256
";

/// The programs, and a new cluster that each server starts as a copy of.
struct Installation {
    programs: PathBuf,
    template: Folder,
}

fn installation() -> Result<&'static Installation, String> {
    static FOUND: OnceLock<Result<Installation, String>> = OnceLock::new();
    let find = || {
        let output = Command::new(crate::repo("scripts/fetch-postgres")).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        if output.status.code() == Some(3) {
            return Err(said);
        }
        assert!(output.status.success(), "scripts/fetch-postgres failed:\n{said}");
        let programs = PathBuf::from(String::from_utf8(output.stdout).unwrap().trim());
        let template = Folder::create();
        let args = "-D data -U postgres -A trust -E UTF8 --no-locale --no-sync".split(' ');
        run(template.command(&programs.join("initdb")).args(args));
        Ok(Installation { programs, template })
    };
    FOUND.get_or_init(find).as_ref().map_err(String::clone)
}

/// It ends, and its files go, when it is dropped or this process ends in any way.
pub struct Server {
    /// Its port on 127.0.0.1.
    pub port: u16,
    programs: &'static Path,
    folder: Folder,
    postmaster: Option<Child>,
    databases: AtomicUsize,
}

impl Server {
    /// `settings` are further lines of `postgresql.conf`. An error says what the machine lacks.
    pub fn start(settings: &str) -> Result<Server, String> {
        let Installation { programs, template } = installation()?;
        let folder = Folder::create();
        run(folder.command(Path::new("cp")).arg("-Rp").arg(template.path.join("data")).arg("."));
        let [address] = free_addresses();
        let port = address.rsplit_once(':').unwrap().1.parse().unwrap();
        let sockets = format!("unix_socket_directories = '{}'", folder.path.display());
        let mut server = Server { port, programs, folder, postmaster: None, databases: 0.into() };
        server
            .write("postgresql.conf", format!("{SETTINGS}port = {port}\n{sockets}\n{settings}\n"));
        server.write("pg_hba.conf", ACCESS);
        server.start_again();
        Ok(server)
    }

    /// Creates an empty database.
    pub fn database(&self) -> Database {
        let name = format!("test{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.connect("postgres").execute(&format!("CREATE DATABASE {name} TEMPLATE template0"));
        self.connect(&name)
    }

    fn connect(&self, database: &str) -> Database {
        Database::new(self.port, database, &self.folder.path, self.programs)
    }

    /// Writes a file of its data folder, such as `pg_hba.conf`, for its next start.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        self.folder.write(&format!("data/{name}"), bytes);
    }

    /// What it has logged since it last started.
    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path.join("log")).unwrap_or_default()
    }

    /// Shuts it down, as `pg_ctl stop` does.
    pub fn stop(&mut self) {
        self.end(Signal::INT);
    }

    /// Kills it with SIGKILL. Its next start is a crash recovery.
    pub fn kill(&mut self) {
        self.end(Signal::KILL);
    }

    fn end(&mut self, signal: Signal) {
        if let Some(mut postmaster) = self.postmaster.take() {
            kill_process(Pid::from_child(&postmaster), signal).unwrap();
            postmaster.wait().unwrap();
            self.folder.set_server(None);
        }
    }

    /// Starts it with its files and port, and waits until it takes connections.
    pub fn start_again(&mut self) {
        let start = Instant::now();
        while !self.try_start() {
            // The backends of a killed server take a moment to notice.
            let log = self.log();
            let may_pass = log.contains("still in use") && start.elapsed() < PATIENCE;
            assert!(may_pass, "PostgreSQL did not start:\n{log}");
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    fn try_start(&mut self) -> bool {
        assert!(self.postmaster.is_none(), "it is running");
        let log = File::create(self.folder.path.join("log")).unwrap();
        let mut command = self.folder.command(&self.programs.join("postgres"));
        command.args(["-D", "data"]).stdout(log.try_clone().unwrap()).stderr(log);
        self.postmaster = Some(command.spawn().unwrap());
        self.folder.set_server(self.postmaster.as_ref());
        let mut has_ended = false;
        crate::wait_until("PostgreSQL starts", || {
            has_ended = self.postmaster.as_mut().unwrap().try_wait().unwrap().is_some();
            has_ended || self.log().contains("ready to accept")
        });
        if has_ended {
            self.postmaster = None;
            self.folder.set_server(None);
        }
        !has_ended
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.end(Signal::QUIT);
    }
}
