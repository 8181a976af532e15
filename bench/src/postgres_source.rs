//! A table's changes as JSON, beside `pg_recvlogical` writing pgoutput's bytes as they come. And its
//! rows, beside `psql`'s `\copy`.

use anyhow::{Result, ensure};
use wasmill_tests::postgres::Server;

use crate::rig::{RUNS, Rig, Runs, Target, compare, skip};

const ROWS: usize = 1_000_000;
/// PostgreSQL's own default, and no background work that would favour one side.
const SETTINGS: &str = "shared_buffers = 128MB\nautovacuum = off";
const SCHEMA: &str = "
    CREATE TABLE t (id bigint PRIMARY KEY, customer text, amount numeric, at timestamptz);
    CREATE PUBLICATION p FOR TABLE t";
const DROP_PEERS_SLOT: &str = "SELECT pg_drop_replication_slot('peer')";

/// Inserts `count` rows, in transactions of `each`.
fn inserts(count: usize, each: usize) -> String {
    format!(
        "DO $$ BEGIN FOR low IN 0..{count} - 1 BY {each} LOOP
            INSERT INTO t SELECT n, 'customer ' || n % 50000, round(n % 99700 / 100.0, 2), now()
            FROM generate_series(low, least(low + {each}, {count}) - 1) n;
            COMMIT;
        END LOOP; END $$"
    )
}

pub fn rows(rig: &Rig) -> Result<()> {
    let server = match Server::start(SETTINGS) {
        Ok(server) => server,
        Err(why) => return skip("the PostgreSQL source's rows", &why),
    };
    let db = server.database();
    db.execute(SCHEMA);
    let toml = format!(
        r#"checkpoint = {{ dir = "state", every = "1s" }}
        step = [
            {{ id = "in", source = "postgres", url = "{}", table = "t", publication = "p" }},
            {{ id = "out", sink = "stdout", format = "jsonl", envelope = false }},
        ]"#,
        db.url
    );
    let mut fresh = rig.job("capture", &toml)?;
    fresh.arg("--until-caught-up").env("WASMILL_LOG", "error");
    let mut resume = rig.wasmill(&["run", "capture.toml", "--until-caught-up"]);
    resume.env("WASMILL_LOG", "error");
    let check = |count: usize| {
        let lines = rig.read("out")?.lines().count();
        ensure!(lines == count, "{lines} records came for {count} rows");
        Ok(())
    };
    let report = |what: &str, count: usize, runs: [Runs; 2], peer, target| {
        let [own, beside] = runs.map(|runs| runs.of(|usage| count as f64 / usage.wall / 1e3));
        compare(what, own, peer, beside, "thousand", target);
    };

    let all = rig.shrunk(ROWS);
    for (count, each) in [(all / 5, 1), (all, 1000)] {
        let mut runs = [Runs(Vec::new()), Runs(Vec::new())];
        for _ in 0..RUNS {
            db.execute("TRUNCATE t");
            rig.run(&mut fresh, "out")?;
            db.execute("SELECT pg_create_logical_replication_slot('peer', 'pgoutput')");
            db.execute(&inserts(count, each));
            let end = db.query("SELECT pg_current_wal_flush_lsn()").remove(0);
            let mut peer = db.program("pg_recvlogical");
            peer.args(["--dbname", &db.url, "--slot=peer", "--start", "--no-loop", "--file=-"]);
            peer.args(["--endpos", &end, "-o", "proto_version=1", "-o", "publication_names=p"]);
            runs[1].0.push(rig.run(&mut peer, "out")?);
            runs[0].0.push(rig.run(&mut resume, "out")?);
            check(count)?;
            db.wait_for(DROP_PEERS_SLOT, &[""]);
        }
        let what = format!("changes a second, {each} to a transaction");
        report(&what, count, runs, "`pg_recvlogical`", Target::AtLeast(0.5));
    }

    let mut copy = db.program("psql");
    copy.args(["--no-psqlrc", &db.url, "--command", r"\copy t TO pstdout CSV"]);
    let runs = rig.race([fresh, copy])?;
    report("a table's first rows a second", all, runs, r"`\copy` as CSV", Target::None);
    Ok(())
}
