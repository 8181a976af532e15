//! Which file a record goes to, and when a file is complete.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::json;
use wasmill_tests::{Running, Scratch, repo, wait_until};

use super::*;
use crate::checkpoints::rig::{FRESH, stop};

fn folders(dir: &Scratch) -> Vec<String> {
    let folder = |name: &String| name.rsplit_once('/').unwrap().0.to_owned();
    files(dir).keys().map(folder).collect::<BTreeSet<_>>().into_iter().collect()
}

fn with_steps(steps: &str) -> Scratch {
    Scratch::with_job(&[], &format!("step = [{steps}]"))
}

#[test]
fn the_time_is_the_records_own_in_the_sinks_zone() {
    let input = "{\"t\":\"2026-03-04T22:59:59Z\"}\n{\"t\":\"2026-03-04T23:00:00Z\"}\n";
    for (zone, expected) in [
        ("", ["2026/03-04/hour=22", "2026/03-04/hour=23"]),
        (", zone = 'Europe/Paris'", ["2026/03-04/hour=23", "2026/03-05/hour=00"]),
    ] {
        let dir = with_steps(&format!(
            "{{ source = 'stdin', format = 'jsonl', event_time = {{ field = 't' }} }},
             {{ sink = 'file', path = 'out/{{%Y/%m-%d}}/hour={{%H}}/{{n}}.txt'{zone} }}"
        ));
        dir.run(input).ok();
        assert_eq!(folders(&dir), expected);
    }
}

#[test]
fn a_key_or_a_nested_field_names_a_folder() {
    let dir = with_steps(
        "{ source = 'stdin', format = 'jsonl' },
         { id = 'count', key_by = { field = 'shop' }, reduce = 'count' },
         { sink = 'file', path = 'out/{key}/{n}.txt' }",
    );
    dir.run(orders(0..6)).ok();
    assert_eq!(folders(&dir), ["s0", "s1", "s2"]);
    let dir = job("", "path = 'out/{{a}}/c={/a/c}/{n}.txt'");
    dir.run("{\"a\":{\"c\":1.50}}\n{\"a\":{\"c\":null}}\n").ok();
    assert_eq!(folders(&dir), ["{a}/c=1.50", "{a}/c=__HIVE_DEFAULT_PARTITION__"]);
}

#[test]
fn no_text_leads_out_of_the_folder() {
    let (dir, long) = (job("", BY_SHOP), "é".repeat(5000));
    let shops =
        ["..", "../../up", "/abs", ".", "", "a\0b", ".hidden", "_x", "a\\b", "Köln 1", &long];
    let order = |(id, shop)| format!("{}\n", json!({ "id": id, "shop": shop }));
    dir.run(shops.iter().enumerate().map(order).collect::<String>()).ok();
    assert_each_once(&files(&dir), 0..shops.len());
    let found = folders(&dir);
    let expected = "%2E|%2E.|%2E.%2F..%2Fup|%2Ehidden|%2Fabs|%5Fx|Köln 1|a%00b|a%5Cb|null";
    assert_eq!(found[..10].join("|"), expected);
    assert!(found[10].starts_with("éé") && found[10].len() < 130, "{}", found[10]);
}

#[test]
fn a_record_that_has_no_file_goes_to_the_sinks_errors_or_fails_the_job() {
    let input = orders(0..2) + "{\"shop\":{}}\n{\"shop\":[1]}\n" + &orders(2..4);
    let dir = with_steps(&format!(
        "{{ source = 'stdin', format = 'jsonl' }},
         {{ id = 'out', sink = 'file', envelope = false, {BY_SHOP} }},
         {{ input = 'out.errors', sink = 'stdout', format = 'jsonl', envelope = false }}"
    ));
    let errors = dir.run(&input).ok().json();
    assert_each_once(&files(&dir), 0..4);
    assert_eq!(errors.len(), 2);
    assert!(errors.iter().all(|error| error["step"] == "out"), "{errors:?}");
    assert!(errors.iter().all(|it| it.to_string().contains("an object or an array")), "{errors:?}");

    let dir = job("", BY_SHOP);
    dir.run(orders(0..2) + "{\"shop\":[1]}\n")
        .fails(1, &["step `out`", "`{shop}` in `path`", "stdin:3"]);
    assert_each_once(&files(&dir), 0..2);
}

#[test]
fn an_absent_field_is_null_and_a_misspelt_one_is_not() {
    let dir = job(CHECKPOINTS, BY_SHOP);
    stop(feed(&dir, 1..2));
    dir.run("{\"id\":0}\n").ok();
    assert_eq!(folders(&dir), ["null", "s1"]);

    let dir = job("", BY_SHOP);
    dir.run(orders(0..1) + "{\"id\":1}\n").ok();
    assert_eq!(folders(&dir), ["null", "s0"]);

    let dir = job("", "path = 'out/{shp}/{n}.jsonl'");
    dir.run(orders(0..2)).fails(1, &["nor a field of the record, which has `id`, `shop`"]);
    assert!(files(&dir).is_empty());
}

#[test]
fn wrong_settings_are_refused() {
    for (keys, words) in [
        ("path = 'out/{%Y-%Q}/{n}'", "`%Q` in `path` is not a known pattern"),
        ("path = 'out/{n:05}'", "`{n:05}` in `path` is not a known pattern"),
        ("path = 'out/{}/{n}'", "`{}` in `path` is not"),
        ("path = 'out/{n'", "belongs to no pattern"),
        ("path = 'out/{%Y}.txt'", "needs `{n}`"),
        ("path = 'out/{n}/a.txt'", "must be in the file's name"),
        ("path = 'out/{shop}{n}'", "needs a mark"),
        ("path = 'out/{shop}/../{n}'", "cannot have"),
        ("path = 'out.txt', roll = { every = '1h' }", "`roll` needs `{n}`"),
        ("path = '{n}', roll = { evry = '1h' }", "every"),
        ("path = '{n}', roll = { size = 0 }", "a size from 1 byte"),
        ("path = '{n}', zone = 'UTC'", "`zone` is for CSV"),
        ("path = 'out.gz', mode = 'append'", "cannot be added to"),
        ("path = 's3://{shop}/{n}'", "names no bucket"),
        ("path = 'gs://bucket/{n}'", "only `s3://`"),
    ] {
        job("", keys).wasmill(&["check", "job.toml"]).fails(2, &[words]);
    }
}

#[test]
fn no_file_is_larger_than_size_at_any_parallelism() {
    for top in ["", "parallelism = 3", &format!("parallelism = 3\n{CHECKPOINTS}")] {
        let dir = job(top, &format!("{BY_SHOP}, roll = {{ size = '1KiB' }}"));
        dir.run(orders(0..3000)).ok();
        let files = files(&dir);
        assert_each_once(&files, 0..3000);
        assert!(files.len() < 80 && files.values().all(|text| text.len() <= 1024));
        assert!(files.iter().all(|(name, text)| text.lines().all(|it| it.contains(&name[..2]))));
    }
}

#[test]
fn a_quiet_stream_rolls_on_time() {
    for top in ["", CHECKPOINTS] {
        let dir = job(top, &format!("{BY_SHOP}, roll = {{ every = '50ms' }}"));
        let mut running = feed(&dir, 0..3);
        wait_until("the files appear", || files(&dir).len() == 3);
        running.send(orders(3..4));
        wait_until("another file appears", || files(&dir).len() == 4);
        stop(running);
        assert_each_once(&files(&dir), 0..4);
    }
}

#[test]
fn many_partitions_need_few_open_files() {
    let dir = job("", BY_SHOP);
    let mut limited = Command::new("sh");
    limited
        .args(["-c", "ulimit -n 100; exec \"$0\" run job.toml"])
        .arg(repo("target/release/wasmill"));
    limited.current_dir(dir.path("")).env("WASMILL_HOME", dir.path("home"));
    let mut running = Running::spawn(limited);
    let order = |id| format!("{{\"id\":{id},\"shop\":{}}}\n", id % 1000);
    running.send((0..3000).map(order).collect::<String>());
    running.finish().ok();
    assert_eq!(files(&dir).len(), 1000);
    assert_each_once(&files(&dir), 0..3000);
}

#[test]
fn an_earlier_runs_files_are_kept_unless_the_mode_says_otherwise() {
    let dir = job(CHECKPOINTS, BY_SHOP);
    let run = |mode: &str, ids| {
        write_job(&dir, CHECKPOINTS, &format!("{BY_SHOP}, mode = '{mode}'"));
        let mut running = dir.spawn(FRESH);
        running.send(orders(ids));
        running.finish()
    };
    dir.write("out/s0/notes.jsonl", "{\"id\":0}\n");
    run("create", 1..5).ok();
    run("create", 5..9).fails(1, &["part-00000002.jsonl exists already"]);
    run("append", 5..9).ok();
    assert_each_once(&files(&dir), 0..9);
    run("overwrite", 1..2).ok();
    assert_each_once(&files(&dir), 0..2);
}

#[test]
fn a_file_that_another_program_makes_meanwhile_is_not_replaced() {
    for (keys, name) in [(BY_SHOP, "out/s0/part-00000000.jsonl"), ("path = 'all.gz'", "all.gz")] {
        let dir = job("", keys);
        let running = feed(&dir, 0..1);
        dir.write(name, "theirs");
        running.finish().fails(1, &["another program has made a file of that name"]);
        assert_eq!(dir.read(name), "theirs");
    }
}

#[test]
fn a_source_does_not_read_the_jobs_own_files() {
    let dir = with_steps(
        "{ source = 'file', path = 'out/*.jsonl' },
         { sink = 'file', path = 'out/part-{n}.jsonl', mode = 'append', envelope = false }",
    );
    dir.write("out/in.jsonl", orders(0..1));
    dir.wasmill(RUN).ok();
    dir.wasmill(RUN).ok();
    assert_eq!(ids(&files(&dir)), [0, 0, 0]);
}
