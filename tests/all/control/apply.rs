//! `apply`, which changes a running job to another file.

use std::io::Write;
use std::net::TcpStream;

use wasmill_tests::{Finished, Scratch, wait_until};

use super::rig::*;
use crate::checkpoints::rig::{await_checkpoints, events, seed, stop};

const WITH_WORKERS: &[&str] = &["run", "job.toml", "--workers", "2"];
const NO_X: &str = "{ id = 'no-x', filter = \"record_value() <> 'x'\" }";

fn apply(dir: &Scratch, top: &str, steps: &[&str], flags: &[&str]) -> Finished {
    write_job(dir, top, steps);
    dir.wasmill(&[&["apply", "job", "job.toml"], flags].concat())
}

#[test]
fn steps_come_and_go_and_state_follows_its_id() {
    for (top, args) in [(OFF, RUN), (ON, RUN), (OFF, WITH_WORKERS), (ON, WITH_WORKERS)] {
        let mut job = Live::start(folder(top, COUNTING), args);
        job.answers("x y", &["x\ta:1", "y\ta:1"]);
        let added = apply(&job.dir, top, &[IN, NO_X, SPLIT, COUNT, PRINT], &[]).ok();
        let expected = [
            "add step `no-x`, which reads `in`",
            r#"change step `split`: `input` from "in" to "no-x""#,
            "applied",
        ];
        assert_eq!(added.lines(), expected);
        job.answers("x\ny", &["y\ta:2"]);

        let rescaled = apply(&job.dir, top, COUNTING, &["-p", "3"]).ok();
        assert_eq!(
            rescaled.lines()[..2],
            ["change the job: `parallelism` from 2 to 3", "remove step `no-x`"]
        );
        job.answers("x y", &["x\ta:2", "y\ta:3"]);
        let status = job.status();
        assert_eq!(step(&status, "count")["parallelism"], 3);
        assert_eq!(step(&status, "in")["records"], 4);
        assert_eq!(
            (&status["restarts"], status["applies"].as_array().unwrap().len()),
            (&0.into(), 2)
        );
        assert_eq!(apply(&job.dir, top, COUNTING, &[]).ok().lines(), ["nothing differs"]);
        job.run.finish().ok();
    }
}

#[test]
fn state_is_dropped_only_by_name() {
    for top in [OFF, ON] {
        let mut job = Live::new(top, COUNTING);
        job.answers("x", &["x\ta:1"]);
        let renamed = COUNT.replace("'count'", "'tally'");
        apply(&job.dir, top, &[IN, SPLIT, &renamed, PRINT], &[])
            .fails(1, &["`--drop-state count`"]);
        apply(&job.dir, top, COUNTING, &["--drop-state", "cuont"]).fails(2, &["`count`"]);
        job.answers("x", &["x\ta:2"]);
        let dry = apply(&job.dir, top, COUNTING, &["--drop-state", "count", "--dry-run"]).ok();
        assert_eq!(dry.lines()[0], "drop the state of step `count`");
        job.answers("x", &["x\ta:3"]);
        apply(&job.dir, top, COUNTING, &["--drop-state", "count"]).ok();
        job.answers("x", &["x\ta:1"]);
    }
}

#[test]
fn a_refusal_at_any_stage_leaves_the_old_job() {
    for (top, args) in [(OFF, RUN), (ON, RUN), (ON, WITH_WORKERS)] {
        let steps = [IN, PARSE, WINDOW, PRINT];
        let mut job = Live::start(folder(top, &steps), args);
        job.run.send(events(&[("bad", -1, 0), ("good", 1, 0)]));
        await_step(&job.dir, "total", |step| step["state_entries"].as_u64() >= Some(2));
        job.dir.write("there.txt", "");
        let there = "{ id = 'copy', input = 'in', sink = 'file', path = 'there.txt' }";
        let as_json = "{ id = 'in', source = 'stdin', format = 'jsonl' }";
        let moved = "checkpoint.dir = 'elsewhere'";
        for (top, steps, code, why) in [
            (top, &[IN, "{ flat_map = 'm.nope' }", PRINT][..], 2, "no function `nope`"),
            (top, &[as_json, PARSE, WINDOW, PRINT], 1, "the running step `in` has open"),
            (moved, &steps, 1, "takes a restart"),
            (top, &[IN, PARSE, WINDOW, PRINT, there], 1, "exists already"),
        ] {
            apply(&job.dir, top, steps, &[]).fails(code, &[why]);
        }
        rebuild(&job.dir, "tally-b");
        apply(&job.dir, top, &steps, &[]).fails(1, &["goes on as it was", "b objects"]);
        job.answers(&events(&[("good", 2, 1), ("next", 0, 20_000)]), &["bad\t-1", "good\t3"]);
    }
}

#[test]
fn a_module_is_loaded_anew_if_its_file_has_changed_and_else_stays_swapped() {
    let mut job = Live::new(OFF, COUNTING);
    job.answers("x", &["x\ta:1"]);
    job.swap("tally-b").ok();
    apply(&job.dir, OFF, COUNTING, &["-p", "1"]).ok();
    job.answers("x", &["x\tb:2"]);
    job.rollback().ok();
    job.answers("x", &["x\ta:3"]);
    rebuild(&job.dir, "tally-b");
    let done = apply(&job.dir, OFF, COUNTING, &[]).ok();
    assert!(done.stdout.starts_with("change module `m`: `code` from"), "{}", done.stdout);
    job.answers("x", &["x\tb:4"]);
}

#[test]
fn no_config_value_is_shown() {
    let mut job = Live::new(OFF, STAMPING);
    let noted = "{ id = 'stamp', flat_map = 'm.stamp', config.note = 'hunter2' }";
    let done = apply(&job.dir, OFF, &[IN, noted, PRINT], &[]).ok();
    assert_eq!(done.lines(), ["change step `stamp`: `config` differs", "applied"]);
    job.answers("x", &["x/ahunter2"]);
    assert!(!job.status().to_string().contains("hunter2") && !job.run.stderr().contains("hunter2"));
}

#[test]
fn a_socket_stays_connected_and_a_tap_stays_open() {
    let listen = "{ id = 'in', source = 'socket', listen = 0 }";
    let mut job = Live::new(OFF, &[listen, SPLIT, COUNT, PRINT]);
    let log = job.run.stderr();
    let address = log.split_once("listening on ").unwrap().1.lines().next().unwrap();
    let mut client = TcpStream::connect(address).unwrap();
    let mut tap = job.dir.spawn(&["tap", "job", "count"]);
    wait_until("the tap is open", || tap.stderr().contains("tapping"));
    client.write_all(b"one\nhal").unwrap();
    job.run.wait_for(|out| out == "one\ta:1\n");
    apply(&job.dir, OFF, &[listen, NO_X, SPLIT, COUNT, PRINT], &["-p", "1"]).ok();
    client.write_all(b"f one\n").unwrap();
    let all = "one\ta:1\nhalf\ta:1\none\ta:2\n";
    job.run.wait_for(|out| out == all);
    tap.wait_for(|out| out == all);
}

/// `WASMILL_APPLIES` is how many there are, over all four kinds of job.
#[test]
fn random_applies_under_load_lose_and_double_nothing() {
    let applies = std::env::var("WASMILL_APPLIES").map_or(60, |n| n.parse::<usize>().unwrap()) / 4;
    let mut rng = fastrand::Rng::with_seed(seed());
    let out = "{ id = 'out', input = 'count', sink = 'file', path = 'out.txt' }";
    for (top, args, follows) in [
        (OFF, RUN, false),
        (OFTEN, RUN, true),
        (OFF, WITH_WORKERS, true),
        (OFTEN, WITH_WORKERS, false),
    ] {
        let source = if follows {
            "{ id = 'in', source = 'file', path = 'in.txt', follow = true }"
        } else {
            IN
        };
        let dir = folder(top, &[source, SPLIT, COUNT, out]);
        dir.write("in.txt", "");
        let mut job = Live::start(dir, args);
        let mut file = std::fs::File::options().append(true).open(job.dir.path("in.txt")).unwrap();
        for _ in 0..applies {
            let split =
                format!("{{ id = 'split', flat_map = 'wordcount.split', chain = {} }}", rng.bool());
            let mut steps = vec![source];
            steps.extend(rng.bool().then_some(NO_X));
            steps.extend([&*split, COUNT, out]);
            steps.extend(
                rng.bool().then_some("{ id = 'spare', input = 'split', sink = 'discard' }"),
            );
            rebuild(&job.dir, rng.choice(["tally-a", "tally-a", "tally-b"]).unwrap());
            write_job(&job.dir, &format!("{top}\nbuffer_timeout = '{}ms'", rng.u8(..3)), &steps);
            let applying =
                job.dir.spawn(&["apply", "job", "job.toml", "-p", &rng.u8(1..=3).to_string()]);
            for _ in 0..10 {
                if follows {
                    file.write_all(keys(500).as_bytes()).unwrap()
                } else {
                    job.run.send(keys(500))
                }
                std::thread::sleep(std::time::Duration::from_millis(rng.u64(..4)));
            }
            applying.finish().ok();
        }
        let records = applies * 5000;
        wait_until("all is written", || job.dir.read("out.txt").matches('\n').count() >= records);
        stop(job.run);
        assert_exact(&job.dir.read("out.txt"), records);
    }
}

#[test]
fn a_resume_with_the_earlier_file_goes_on_with_the_applied_one() {
    let mut job = Live::new(OFTEN, COUNTING);
    job.answers("x y", &["x\ta:1", "y\ta:1"]);
    let earlier = job.dir.read("job.toml");
    write_job(&job.dir, OFTEN, &[IN, NO_X, SPLIT, COUNT, PRINT]);
    job.dir.write("next.toml", job.dir.read("job.toml"));
    job.dir.write("job.toml", &earlier);
    job.dir.wasmill(&["apply", "job", "next.toml"]).ok();

    let mut job = Live::start(job.crash(), RUN);
    job.answers("x\ny", &["y\ta:2"]);
    await_checkpoints(&job.dir, 2);
    let dir = job.crash();
    std::fs::remove_file(dir.path("next.toml")).unwrap();
    dir.run("").fails(2, &["next.toml, which is missing"]);
    dir.write("job.toml", format!("max_record = '1MiB'\n{earlier}"));
    assert_eq!(dir.run("x\n").ok().stdout, "x\ta:2\n");
}

#[test]
fn watch_applies_an_edited_file_and_outlasts_a_wrong_one() {
    let mut job = Live::start(folder(OFF, COUNTING), &["run", "job.toml", "--watch"]);
    job.answers("x y", &["x\ta:1", "y\ta:1"]);
    job.dir.write("job.toml", "step = [");
    wait_until("it is refused", || job.run.stderr().contains("was not applied"));
    write_job(&job.dir, OFF, &[IN, NO_X, SPLIT, COUNT, PRINT]);
    wait_until("it is applied", || job.run.stderr().contains("applied: add step `no-x`"));
    job.answers("x\ny", &["y\ta:2"]);
    rebuild(&job.dir, "tally-b");
    wait_until("it is swapped", || job.run.stderr().contains("swapped module `m`"));
    job.answers("y", &["y\tb:3"]);
}

#[test]
fn a_column_that_the_source_lacks_is_refused() {
    let rows = "{ id = 'in', source = 'file', path = 'in.csv', follow = true }";
    let dir = folder(OFF, &[rows, PRINT]);
    dir.write("in.csv", "a,price\n1,2\n");
    let mut job = Live::start(dir, RUN);
    job.run.wait_for(|out| out.contains("price"));
    apply(&job.dir, OFF, &[rows, "{ select = 'prise' }", PRINT], &[])
        .fails(1, &["goes on as it was", "`prise`", "`price`"]);
    apply(&job.dir, OFF, &[rows, "{ select = 'price' }", PRINT], &[]).ok();
}

#[test]
fn a_config_key_that_it_changes_replaces_that_of_a_swap() {
    let stamp = |note| STAMP.replace(" }", &format!(", config.note = '{note}' }}"));
    let mut job = Live::new(OFF, &[IN, &stamp("X"), PRINT]);
    swap(&job.dir, "tally-b", &["--config", "stamp.note=Y"]).ok();
    apply(&job.dir, OFF, &[IN, &stamp("X"), PRINT], &["-p", "1"]).ok();
    job.answers("1", &["1/bY"]);
    apply(&job.dir, OFF, &[IN, &stamp("Z"), PRINT], &[]).ok();
    job.answers("2", &["2/bZ"]);
}

#[test]
fn state_in_files_of_its_own_outlasts_applies() {
    let mut job = Live::new(OFTEN, COUNTING);
    let words: String = (0..20_000).map(|n| format!("w{n}\n")).collect();
    for (round, parallelism) in [(1, "3"), (2, "1"), (3, "2")] {
        apply(&job.dir, OFTEN, COUNTING, &["-p", parallelism]).ok();
        job.run.send(&words);
        job.run.wait_for(|out| out.lines().count() == round * 20_000);
        await_checkpoints(&job.dir, 10);
    }
    assert!(!job.run.stderr().contains("failed"), "{}", job.run.stderr());
    Live::start(job.crash(), RUN).answers("w7", &["w7\ta:4"]);
}
