//! From a file of JSON to a PostgreSQL table, beside `psql`'s `\copy` of the same rows as CSV.

use std::process::Command;

use anyhow::{Result, ensure};
use wasmill_tests::postgres::{Database, Server};

use crate::rig::{RUNS, Rig, Runs, Target, compare, skip};

const ROWS: usize = 2_000_000;
/// PostgreSQL's own defaults, where the tests' server has others.
const SETTINGS: &str = "fsync = on\nshared_buffers = 128MB\nwal_level = replica";
const COLUMNS: &str = "id bigint, customer text, amount numeric, at timestamptz";
const COPY: &str = r"\copy t FROM 'rows.csv' CSV";
/// What a user of `psql` has to do where the rows may exist.
const COPY_AND_UPSERT: &[&str] = &[
    "CREATE TEMPORARY TABLE new (LIKE t)",
    r"\copy new FROM 'rows.csv' CSV",
    "INSERT INTO t SELECT * FROM new ON CONFLICT (id) DO UPDATE \
     SET customer = excluded.customer, amount = excluded.amount, at = excluded.at",
];

fn cells(n: usize) -> [String; 3] {
    let at = format!("2026-03-04T10:{:02}:{:02}Z", n / 60 % 60, n % 60);
    [format!("customer {}", n % 50_000), format!("{}.{:02}", n % 997, n % 100), at]
}

fn psql(rig: &Rig, db: &Database, commands: &[&str]) -> Command {
    let mut psql = db.program("psql");
    psql.args(["--no-psqlrc", "--set=ON_ERROR_STOP=1", &db.url]).current_dir(rig.path(""));
    psql.args(commands.iter().flat_map(|command| ["--command", command]));
    psql
}

pub fn rows(rig: &Rig) -> Result<()> {
    let server = match Server::start(SETTINGS) {
        Ok(server) => server,
        Err(why) => return skip("the PostgreSQL sink's rows", &why),
    };
    let (db, count) = (server.database(), rig.shrunk(ROWS));
    rig.lines("rows.csv", count, |n| format!("{n},{}", cells(n).join(",")))?;
    rig.lines("rows.jsonl", count, |n| {
        let [customer, amount, at] = cells(n);
        format!(r#"{{"id":{n},"customer":"{customer}","amount":{amount},"at":"{at}"}}"#)
    })?;

    let keyed = "ALTER TABLE t ADD PRIMARY KEY (id)";
    let filled = format!("INSERT INTO t (id) SELECT generate_series(0, {count} - 1); {keyed}");
    let upsert = r#", upsert = ["id"]"#;
    let cases = [
        ("appends", "", "", &[COPY][..], r"`\copy`"),
        ("upserts of new keys", keyed, upsert, &[COPY], r"`\copy`"),
        (
            "upserts of existing keys",
            &filled,
            upsert,
            COPY_AND_UPSERT,
            r"`\copy`, then `ON CONFLICT`",
        ),
    ];
    for (what, setup, more, commands, peer) in cases {
        let toml = format!(
            r#"checkpoint = {{ dir = "state", every = "1s" }}
            step = [
                {{ id = "in", source = "file", path = "rows.jsonl" }},
                {{ id = "out", sink = "postgres", url = "{}", table = "t"{more} }},
            ]"#,
            db.url
        );
        let mut sides = [rig.job("postgres", &toml)?, psql(rig, &db, commands)];
        let mut runs = [Runs(Vec::new()), Runs(Vec::new())];
        for _ in 0..RUNS {
            for (command, runs) in sides.iter_mut().zip(&mut runs) {
                db.execute(&format!("DROP TABLE IF EXISTS t; CREATE TABLE t ({COLUMNS}); {setup}"));
                db.execute("CHECKPOINT");
                runs.0.push(rig.run(command, "out")?);
                let found = db.query("SELECT count(at) FROM t");
                ensure!(found == [count.to_string()], "{command:?} wrote {found:?} rows");
            }
        }
        let [own, beside] = runs.map(|runs| runs.of(|usage| count as f64 / usage.wall / 1e3));
        let what = format!("{what}, exactly once: rows a second");
        compare(&what, own, peer, beside, "thousand", Target::AtLeast(0.5));
    }
    Ok(())
}
