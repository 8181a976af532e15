//! Servers, roles and tables that are not set up for it.

use super::rig::*;
use crate::postgres::tls::certificate;

#[test]
fn a_server_is_told_which_setting_to_change() {
    let Some(mut server) = server("wal_level = replica\nmax_replication_slots = 1") else { return };
    let db = server.database();
    db.execute(TABLE);
    let dir = printing(&db);
    dir.wasmill(RUN).fails(1, &["`wal_level = replica`", "ALTER SYSTEM SET wal_level = logical"]);
    db.execute("ALTER SYSTEM SET wal_level = logical");
    server.stop();
    server.start_again();
    catch_up(&dir);
    printing(&db).wasmill(RUN).fails(1, &["max_replication_slots"]);
}

#[test]
fn each_grant_that_a_role_lacks_is_named_and_its_password_never_is() {
    let Some(db) = database(TABLE) else { return };
    fill(&db, 1, 1);
    db.execute("CREATE ROLE reader LOGIN PASSWORD 'hunter2'");
    let dir = job(ON, &[&source(&db.url.replace("postgres@", "reader:hunter2@"), ""), PRINT]);
    let mut said = dir.wasmill(&["plan", "job.toml"]).ok().stdout;
    for start in ["ALTER ROLE", "GRANT SELECT", "CREATE PUBLICATION"] {
        let refused = dir.wasmill(CATCH_UP).fails(1, &[start]).stderr;
        db.execute(refused[refused.rfind(start).unwrap()..].split('`').next().unwrap());
        said += &refused;
    }
    let run = dir.wasmill(CATCH_UP).ok();
    assert_filled(&run.stdout, 1);
    for file in std::fs::read_dir(dir.path("state")).unwrap() {
        said += &String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap());
    }
    assert!(!(said + &run.stderr).contains("hunter2"));

    db.execute("ALTER TABLE t ENABLE ROW LEVEL SECURITY");
    dir.wasmill(CATCH_UP).fails(1, &["BYPASSRLS"]);
}

#[test]
fn a_table_that_cannot_be_followed_is_refused_and_not_published() {
    let Some(db) = database("SELECT") else { return };
    let dir = printing(&db);
    let mut cases = vec![
        ("SELECT", "there is no table"),
        ("CREATE TABLE t (n int); ALTER TABLE t REPLICA IDENTITY NOTHING", "IDENTITY FULL"),
        ("CREATE TABLE t (n int) PARTITION BY HASH (n)", "no primary key"),
        ("CREATE UNLOGGED TABLE t (n int PRIMARY KEY)", "unlogged"),
        ("CREATE VIEW t AS SELECT 1", "only a table"),
        ("CREATE TABLE t (n int PRIMARY KEY); CREATE TABLE u () INHERITS (t)", "inherit"),
    ];
    if db.query("SELECT current_setting('server_version_num')::int >= 180000") == ["t"] {
        let schema = "CREATE TABLE t (n int, v int GENERATED ALWAYS AS (n) VIRTUAL);
            ALTER TABLE t REPLICA IDENTITY FULL";
        cases.push((schema, "virtual column"));
        cases.push((schema.split(';').next().unwrap(), "virtual column"));
    }
    for (schema, said) in cases {
        db.execute(&format!("DROP SCHEMA public CASCADE; CREATE SCHEMA public; {schema}"));
        dir.wasmill(RUN).fails(1, &[said]);
    }
    assert!(db.query("SELECT pubname FROM pg_publication").is_empty());
    await_slots(&db, 0);
}

#[test]
fn a_table_with_no_key_gives_all_changes_and_still_takes_them() {
    for key in ["", "PRIMARY KEY DEFERRABLE"] {
        let Some(db) = database(&format!("CREATE TABLE t (id int {key}, n int)")) else { return };
        fill(&db, 1, 1);
        let select = "{ select = 'before.n AS old, after.n AS new' }";
        let dir = job(ON, &[&source(&db.url, ""), select, PRINT]);
        // While it cannot lock the table, it lets others use it.
        let reader = db.clone();
        reader.execute("BEGIN; SELECT FROM t");
        let mut running = dir.spawn(CATCH_UP);
        crate::live::rig::await_log(&mut running, "cannot publish t");
        db.execute("SELECT FROM t");
        reader.execute("COMMIT");
        let first = running.wait().ok();
        assert!(first.stderr.contains("has set its `REPLICA IDENTITY FULL`"), "{first:?}");
        assert_eq!(first.json(), [json!({ "old": null, "new": 1 })]);
        db.execute("UPDATE t SET n = 2; DELETE FROM t");
        let changes = [json!({ "old": 1, "new": 2 }), json!({ "old": 2, "new": null })];
        assert_eq!(catch_up(&dir), changes);
    }
}

#[test]
fn a_step_may_not_read_what_before_lacks() {
    let Some(db) = database(TABLE) else { return };
    fill(&db, 1, 1);
    let dir =
        job(ON, &[&source(&db.url, ""), "{ id = 'old', select = 'before.id, before.n' }", PRINT]);
    let said = ["step `old` reads `before.n`", "ALTER TABLE t REPLICA IDENTITY FULL"];
    dir.wasmill(RUN).fails(1, &said);
    db.execute("ALTER TABLE t REPLICA IDENTITY FULL");
    catch_up(&dir);
    db.execute("ALTER TABLE t REPLICA IDENTITY DEFAULT; DELETE FROM t; ALTER TABLE t REPLICA IDENTITY FULL");
    dir.wasmill(CATCH_UP).fails(1, &said);
}

#[test]
fn a_named_publication_must_have_all_of_the_table_and_may_have_others() {
    let Some(db) = database(&format!("{TABLE}; CREATE TABLE u (LIKE t INCLUDING ALL)")) else {
        return;
    };
    let dir = job(ON, &[&source(&db.url, r#", publication = "It's \\ mine""#), PRINT]);
    for (said, remedy) in [
        (
            "there is no publication",
            r#"CREATE PUBLICATION "It's \ mine" FOR TABLE u WITH (publish = 'insert')"#,
        ),
        (
            "leaves out",
            r#"ALTER PUBLICATION "It's \ mine" SET (publish = 'insert, update, delete, truncate')"#,
        ),
        ("does not have the table", r#"ALTER PUBLICATION "It's \ mine" ADD TABLE t"#),
    ] {
        dir.wasmill(CATCH_UP).fails(1, &[said]);
        db.execute(remedy);
    }
    catch_up(&dir);
    db.execute("INSERT INTO u VALUES (7, 7); INSERT INTO t VALUES (1, 1); TRUNCATE u");
    assert_filled(&dir.wasmill(CATCH_UP).ok().stdout, 1);
}

#[test]
fn replication_logs_in_each_way_that_queries_do() {
    let Some(mut server) = server("") else { return };
    let db = server.database();
    db.execute(&format!(
        "{TABLE}; INSERT INTO t VALUES (1, 1); CREATE ROLE scram LOGIN SUPERUSER PASSWORD 'pw';
         CREATE ROLE clear LOGIN SUPERUSER PASSWORD 'pw'; SET password_encryption = 'md5';
         CREATE ROLE md5 LOGIN SUPERUSER PASSWORD 'pw'"
    ));
    let [cert, key] = certificate("server");
    let access = "hostssl all scram 127.0.0.1/32 scram-sha-256\nlocal all clear password\n\
                  hostnossl all md5 127.0.0.1/32 md5\n";
    server.write("pg_hba.conf", access);
    server.write("server.crt", &cert);
    server.write("server.key", key);
    server.write("postgresql.auto.conf", "ssl = on\n");
    server.stop();
    server.start_again();
    for login in [
        "host=127.0.0.1 user=scram sslmode=verify-full sslrootcert=root.crt channel_binding=require",
        "host=127.0.0.1 user=md5",
        &format!("host={} user=clear", db.socket_folder.display()),
    ] {
        let url = format!("port={} dbname={} password=pw {login}", db.port, db.name);
        let dir = job(ON, &[&source(&url, ""), PRINT]);
        dir.write("root.crt", &cert);
        assert_filled(&dir.wasmill(CATCH_UP).ok().stdout, 1);
    }
}

#[test]
fn mistakes_in_the_job_are_found_without_a_server() {
    let url = "host=/nonexistent";
    for (more, said) in [(", slot = 'My slot'", "small letters"), (", format = 'csv'", "`format`")]
    {
        job(ON, &[&source(url, more), PRINT]).wasmill(&["check", "job.toml"]).fails(2, &[said]);
    }
    let dir = job(OFF, &[&source(url, ""), PRINT]);
    dir.wasmill(&["check", "job.toml"]).ok();
    dir.wasmill(CATCH_UP).says(&["takes no checkpoints"]);
}
