//! What is in the files.

use wasmill_tests::{repo, wait_until};

use super::*;
use crate::checkpoints::rig::{await_checkpoints, kill, stop};
use crate::parquet::{made_by, python};

#[test]
fn each_csv_file_has_the_header() {
    let dir = job("parallelism = 2", "path = 'out/{n}.csv.gz', roll = { size = 12 }");
    dir.run("{\"phone\":\"+49 30\"}\n".repeat(3)).ok();
    assert_eq!(Vec::from_iter(files(&dir).values()), ["\u{feff}phone\n'+49 30\n"; 3]);

    let keys = "path = 'out/{n}.tsv.zst', roll = { size = 1 }, spreadsheet = false";
    let dir = job("", &format!("{keys}, columns = ['phone', 'id']"));
    dir.run("{\"id\":1,\"phone\":\"+49 30\"}\n".repeat(2)).ok();
    assert_eq!(Vec::from_iter(files(&dir).values()), ["phone\tid\n+49 30\t1\n"; 2]);
}

#[test]
fn a_resume_keeps_the_columns() {
    let dir = job(CHECKPOINTS, "path = 'out/{n}.csv', bom = false");
    stop(feed(&dir, 0..1));
    dir.run("{\"shop\":\"x\"}\n").ok();
    assert_eq!(Vec::from_iter(files(&dir).values()), ["id,shop\n0,s0\n", "id,shop\n,x\n"]);
}

#[test]
fn rows_that_outgrow_memory_keep_their_order() {
    let pad = "x".repeat(20_000);
    let input = orders(0..1000).replace('}', &format!(",\"pad\":\"{pad}\"}}"));
    for top in ["", CHECKPOINTS] {
        let dir = job(top, BY_SHOP);
        dir.run(&input).ok();
        assert_eq!(files(&dir).len(), 3);
        for (shop, text) in files(&dir).values().enumerate() {
            assert!(text.lines().eq(input.lines().skip(shop).step_by(3)));
        }
    }
}

#[test]
fn one_compressed_file_is_written_whole() {
    let dir = job("parallelism = 2", "path = 'out/all.jsonl.gz'");
    dir.run(orders(0..100)).ok();
    assert_eq!(files(&dir), Files::from([("all.jsonl.gz".into(), orders(0..100))]));
    dir.run("").fails(1, &["exists already"]);
    write_job(&dir, "", "path = 'out/all.jsonl.gz', mode = 'overwrite'");
    dir.run("").ok();
    assert_eq!(files(&dir), Files::from([("all.jsonl.gz".into(), String::new())]));
}

#[test]
fn one_compressed_file_grows_with_each_resume() {
    let dir = job(CHECKPOINTS, "path = 'out/all.csv.zst', bom = false");
    stop(feed(&dir, 0..1));
    let running = feed(&dir, 1..2);
    await_checkpoints(&dir, 2);
    kill(running);
    assert_eq!(files(&dir)["all.csv.zst"], "id,shop\n0,s0\n");
    write_job(&dir, CHECKPOINTS, "path = 'out/all.csv.zst', bom = false, delimiter = ';'");
    dir.run("").fails(1, &["another header"]);
    write_job(&dir, CHECKPOINTS, "path = 'out/all.csv.zst', bom = false");
    dir.run(orders(2..3)).ok();
    assert_eq!(files(&dir)["all.csv.zst"], "id,shop\n0,s0\n1,s1\n2,s2\n");
}

#[test]
fn the_file_source_reads_what_the_sink_writes() {
    for ending in ["gz", "zst"] {
        let dir = job("", &format!("path = 'out/{{n}}.jsonl.{ending}', roll = {{ size = 100 }}"));
        let running = feed(&dir, 0..20);
        wait_until("full files appear while the job runs", || files(&dir).len() > 2);
        running.finish().ok();
        dir.job(&[], "step = [{ source = 'file', path = 'out' }, { sink = 'stdout' }]");
        assert_eq!(dir.wasmill(RUN).ok().stdout, orders(0..20));
    }
}

#[test]
fn duckdb_and_pyarrow_read_the_folders_as_partitions() {
    let Some(dir) = made_by("") else { return };
    let shops =
        ["a/b", "..", "50%", "Köln 1"].map(|shop| format!("{{\"id\":1,\"shop\":\"{shop}\"}}\n"));
    for (folder, ending) in [("json", "jsonl.gz"), ("csv", "csv.zst")] {
        write_job(&dir, "", &format!("path = '{folder}/s={{shop}}/part-{{n}}.{ending}'"));
        dir.run(shops.concat() + "{\"id\":1,\"shop\":null}\n").ok();
    }
    let code = r#"
    import pyarrow.dataset as ds
    for files in ["read_json('json/**')", "read_csv('csv/**')"]:
        print(sql(f"SELECT sum(id) FROM {files} WHERE s IS NOT DISTINCT FROM shop").fetchall()[0][0])
    rows = ds.dataset("json", format="json", partitioning="hive").to_table().to_pylist()
    print(sum(row["s"] == row["shop"] for row in rows))"#;
    assert_eq!(python(&dir, code), "5\n5\n5\n");
}

#[test]
fn the_example_sorts_its_orders_by_day_and_shop() {
    let dir = Scratch::default();
    for name in ["job.toml", "orders.jsonl"] {
        fs::copy(repo("examples/rolling-files").join(name), dir.path(name)).unwrap();
    }
    dir.wasmill(RUN).ok();
    dir.wasmill(RUN).ok();
    let files = files(&dir);
    assert_each_once(&files, 0..18);
    assert_eq!(files["day=2026-03-04/shop=bergen/part-00000005.jsonl.gz"].lines().count(), 3);
}
