//! Hosts, passwords and rights, as libpq takes them.

use wasmill_tests::Scratch;
use wasmill_tests::postgres::Database;

use super::rig::*;
use crate::checkpoints::rig::checkpoints;

const PASSWORD: &str = "hunter2 :/@'";
const IN_URL: &str = "hunter2%20%3A%2F%40'";

/// Makes a role with the database's name, which may only add rows to `t`. Returns its URL.
fn role(db: &Database) -> String {
    let name = &db.name;
    db.execute(&format!(
        "CREATE ROLE {name} LOGIN PASSWORD $${PASSWORD}$$; REVOKE CREATE ON SCHEMA public FROM public;
         CREATE TABLE t (n int); GRANT INSERT ON t TO {name}"
    ));
    format!("postgres://{name}@127.0.0.1:{}/{name}", db.port)
}

#[test]
fn settings_come_from_the_string_the_environment_and_the_password_file() {
    let Some(db) = database() else { return };
    let (url, dir, Database { name, port, .. }) = (role(&db), Scratch::default(), &db);
    let (socket, port) = (db.socket_folder.to_str().unwrap(), &*port.to_string());
    connect(&dir, &url, &[]).fails(1, &["cannot connect", "password missing"]);
    connect(&dir, &url.replace('@', &format!(":{IN_URL}@")), &[("PGPASSWORD", "other")]).ok();
    let pairs = format!(r"host={socket} port={port} user={name} password='hunter2 :/@\''");
    connect(&dir, &pairs, &[]).ok();
    let variables = [
        ("PGHOST", "127.0.0.1"),
        ("PGPORT", port),
        ("PGUSER", name),
        ("PGDATABASE", name),
        ("PGPASSWORD", PASSWORD),
    ];
    connect(&dir, "postgres://", &variables).ok();
    // The first host has no server.
    let hosts = format!("host={},127.0.0.1", dir.path("").display());
    connect(&dir, &hosts, &variables).ok();

    let lines = format!("other:*:*:*:wrong\n127.0.0.1:{port}:*:{name}:hunter2 \\:/@'\n");
    dir.write("shared", &lines);
    connect(&dir, &url, &[("PGPASSFILE", "shared")]).fails(1, &["chmod 600"]);
    write_private(&dir, ".pgpass", &lines);
    connect(&dir, &url, &[]).ok();
    connect(&dir, &url, &[("PGSERVICE", "shop")]).fails(2, &["`PGSERVICE` is not supported"]);
    assert_eq!(db.query("SELECT count(*) FROM t"), ["5"]);
}

#[test]
fn a_password_is_in_no_output_and_no_checkpoint() {
    let Some(db) = database() else { return };
    let url = role(&db).replace('@', &format!(":{IN_URL}@"));
    let dir = job(OFTEN, &[STDIN, &sink(&url, "")]);
    let mut outputs =
        vec![dir.spawn(RUN).wait().fails(1, &["wasmill_commits", "help: run `CREATE"])];
    db.execute(&format!("GRANT CREATE ON SCHEMA public TO {}", db.name));
    let mut running = dir.spawn(FRESH);
    running.send(numbers(0..1));
    await_rows(&db, 1);
    outputs.push(dir.wasmill(&["status", "job", "--json"]).ok());
    outputs.push(dir.wasmill(&["plan", "job.toml", "--format", "json"]).ok());
    write_job(&dir, OFTEN, &[STDIN, &sink(&url.replace("%20", "x"), "")]);
    outputs.push(dir.wasmill(&["apply", "job", "job.toml"]).fails(1, &["authentication failed"]));
    write_job(&dir, OFTEN, &[STDIN, &sink(&format!("{url}?connect_timeout=30"), "")]);
    outputs.push(dir.wasmill(&["apply", "job", "job.toml"]).ok());
    outputs.push(stop(running));
    assert!(!format!("{outputs:?}").contains("hunter2"), "{outputs:#?}");
    for file in checkpoints(&dir) {
        assert!(!String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains("hunter2"));
    }
}

#[test]
fn row_security_refuses_single_rows() {
    let Some(db) = database() else { return };
    let url = role(&db).replace('@', &format!(":{IN_URL}@"));
    db.execute("ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY odd ON t USING (n % 2 = 1)");
    let dir = job(OFF, &[STDIN, &sink(&url, ""), ERRORS]);
    dir.run(numbers(1..4)).ok();
    assert_causes(&failed(&dir, "error"), &["row-level security"]);
    await_rows(&db, 2);
}
