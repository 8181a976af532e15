//! Where a job takes its state from, and what it finds there.

use std::fs;
use std::time::{Duration, Instant};

use wasmill_tests::Scratch;

use super::rig::*;

#[test]
fn run_resumes_by_itself() {
    let dir = fed_job(NEVER, &[SUM, OUT]);
    assert!(!feed_and_stop(&dir, &[("a", 1, 0), ("b", 10, 0)]).stderr.contains("resuming"));
    let last = newest(&dir);
    dir.run(events(&[("a", 2, 0)])).ok().says(&["resuming from", name(&last)]);
    assert_eq!(dir.read("out.txt"), "a\t1\nb\t10\na\t3\n");
}

#[test]
fn fresh_forgets_the_state_and_removes_the_checkpoints() {
    let dir = fed_job(NEVER, &[SUM, &OUT.replace(" }", r#", mode = "append" }"#)]);
    feed_and_stop(&dir, &[("a", 1, 0)]);
    let earlier = checkpoints(&dir);
    stop(feed(&dir, FRESH, &[("a", 2, 0)]));
    assert_eq!(dir.read("out.txt"), "a\t1\na\t2\n");
    assert!(earlier.iter().all(|file| !file.exists()));
}

#[test]
fn a_refused_fresh_start_keeps_the_checkpoints() {
    let dir = fed_job(NEVER, &[SUM, OUT]);
    feed_and_stop(&dir, &[("a", 1, 0)]);
    dir.wasmill(FRESH).fails(1, &["out.txt exists already"]);
    dir.run(events(&[("a", 2, 0)])).ok();
    assert_eq!(dir.read("out.txt"), "a\t1\na\t3\n");
}

#[test]
fn restore_takes_a_folder_or_a_file_in_place_of_the_jobs_own() {
    for from in ["kept", "kept/checkpoint-00000002.wmc"] {
        let dir = fed_job(NEVER, &[SUM, OUT]);
        feed_and_stop(&dir, &[("a", 1, 0)]);
        copy_folder(&dir.path("state"), &dir.path("kept"));
        let kept = fs::read(dir.path("kept/checkpoint-00000002.wmc")).unwrap();
        feed_and_stop(&dir, &[("a", 100, 0)]);

        let restore = ["run", "job.toml", "--restore", from];
        dir.wasmill(&restore).fails(1, &["out.txt", "would repeat"]);
        write_fed_job(&dir, NEVER, &[SUM, &OUT.replace("out.txt", "new.txt")]);
        stop(feed(&dir, &restore, &[("a", 2, 0)])).says(&["now writes new.txt"]);
        // From here on the job's own folder continues the restored line.
        dir.run(events(&[("a", 3, 0)])).ok();
        assert_eq!(dir.read("new.txt"), "a\t3\na\t6\n");
        assert_eq!(dir.read("out.txt"), "a\t1\na\t101\n");
        assert_eq!(fs::read(dir.path("kept/checkpoint-00000002.wmc")).unwrap(), kept);
    }
}

#[test]
fn restore_needs_a_checkpoint() {
    let dir = fed_job(NEVER, &[SUM, OUT]);
    fs::create_dir(dir.path("empty")).unwrap();
    dir.wasmill(&["run", "job.toml", "--restore", "empty"]).fails(1, &["no checkpoint in empty"]);
    dir.wasmill(&["run", "job.toml", "--restore", "absent"]).fails(1, &["absent"]);
    dir.wasmill(&["run", "job.toml", "--restore", "empty", "--fresh"]).fails(2, &["--fresh"]);
    assert!(!dir.path("out.txt").exists());
}

#[test]
fn keyed_state_follows_its_keys_to_any_parallelism() {
    let dir = fed_job(NEVER, &[SUM, OUT]);
    let users: Vec<_> = (0..500).map(|n| format!("u{n}")).collect();
    let input: Vec<_> = users.iter().map(|user| (user.as_str(), 1, 0)).collect();
    let mut expected = String::new();
    for (round, parallelism) in ["2", "3", "1", "17", "4"].into_iter().enumerate() {
        stop(feed(&dir, &["run", "job.toml", "-p", parallelism], &input));
        expected.extend(users.iter().map(|user| format!("{user}\t{}\n", round + 1)));
        assert_eq!(sorted(&dir.read("out.txt")), sorted(&expected), "at -p {parallelism}");
    }
}

#[test]
fn a_restored_window_fires_though_its_key_never_comes_again() {
    let dir = fed_job(OFTEN, &[WINDOW, OUT]);
    let running = feed(&dir, RUN, &[("A", 5, 1000)]);
    await_checkpoints(&dir, 2);
    kill(running);
    assert_eq!(dir.read("out.txt"), "");
    // A stop fires nothing, so it is B's watermark that does. A first record alone moves none.
    feed_and_stop(&dir, &[("B", 7, 11_000), ("B", 1, 11_001)]);
    assert_eq!(dir.read("out.txt"), "A\t5\n");
}

#[test]
fn a_processing_time_window_that_came_due_meanwhile_fires_with_no_input() {
    let window = WINDOW.replace("tumbling = \"10s\"", "session = \"1s\", time = \"processing\"");
    let dir = fed_job(OFTEN, &[&window, OUT]);
    feed_and_stop(&dir, &[("a", 5, 0)]);
    let running = dir.spawn(RUN);
    wasmill_tests::wait_until("the window fires", || !dir.read("out.txt").is_empty());
    running.finish().ok();
    assert_eq!(dir.read("out.txt"), "a\t5\n");
}

#[test]
fn the_watermark_is_restored_even_for_keys_without_state() {
    let late = r#"{ input = "total.late", sink = "file", path = "late.txt" }"#;
    let dir = fed_job(NEVER, &[WINDOW, OUT, late]);
    stop(feed(&dir, &["run", "job.toml", "-p", "2"], &[("a", 1, 1000), ("a", 2, 20_000)]));
    let stragglers = ["a", "b", "c", "d", "e", "f"].map(|user| (user, 9, 2000));
    feed(&dir, &["run", "job.toml", "-p", "5"], &stragglers).finish().ok();
    assert_eq!(dir.read("out.txt"), "a\t1\na\t2\n");
    assert_eq!(dir.read("late.txt").lines().count(), stragglers.len());
}

#[test]
fn a_second_job_is_kept_out_of_the_folder_until_the_first_is_gone() {
    let dir = fed_job(OFTEN, &[SUM, OUT]);
    let first = feed(&dir, RUN, &[("a", 1, 0)]);
    for args in [RUN, FRESH] {
        dir.wasmill(args).fails(1, &["state is locked", "another job"]);
    }
    await_checkpoints(&dir, 2);
    kill(first);
    dir.run(events(&[("a", 2, 0)])).ok();
    assert_eq!(dir.read("out.txt"), "a\t1\na\t3\n");
}

#[test]
fn the_last_three_checkpoints_are_kept_and_other_files_left_alone() {
    let dir = fed_job(OFTEN, &[SUM, OUT]);
    dir.write("state/notes.txt", "mine");
    let running = feed(&dir, RUN, &[("a", 1, 0)]);
    await_checkpoints(&dir, 5);
    stop(running);
    let ids: Vec<_> = checkpoints(&dir).iter().map(|file| open(file).id).collect();
    assert!(ids[0] > 3);
    assert_eq!(ids, [ids[0], ids[0] + 1, ids[0] + 2]);
    assert_eq!(dir.read("state/notes.txt"), "mine");
}

#[test]
fn a_failed_record_is_read_again_once_the_job_is_mended() {
    let source = r#"{ id = "in", source = "file", path = "in.txt", rate = 2000 }"#;
    let step = r#"{ id = "try", flat_map = "faulty.misbehave" }"#;
    let dir = job(OFTEN, &[source, step, OUT]);
    dir.write("in.txt", numbers(100) + "error\nlast\n");
    dir.wasmill(RUN).fails(1, &["try"]);
    let errors = r#"{ input = "try.errors", sink = "file", path = "errors.txt" }"#;
    write_job(&dir, OFTEN, &[source, step, OUT, errors]);
    dir.wasmill(RUN).ok();
    assert_eq!(dir.read("out.txt"), numbers(100) + "last\n");
    assert_eq!(dir.read("errors.txt").lines().count(), 1);
}

#[test]
fn rate_bounds_the_whole_step_however_many_subtasks_it_has() {
    let dir = Scratch::default();
    (0..4).for_each(|n| dir.write(&format!("in/{n}.txt"), numbers(100)));
    write_copy_job(&dir, NEVER, "in", 1000);
    let start = Instant::now();
    dir.wasmill(&["run", "job.toml", "-p", "4"]).ok();
    assert!(start.elapsed() >= Duration::from_millis(399));
    assert_eq!(sorted(&dir.read("out.txt")), sorted(&numbers(100).repeat(4)));

    write_copy_job(&dir, NEVER, "in", 0);
    dir.wasmill(&["check", "job.toml"]).fails(2, &["`rate`", "above 0"]);
}

#[test]
fn check_and_a_resume_name_what_cannot_replay() {
    let warnings = ["step `in`: stdin cannot replay", "stdout cannot take output back"];
    let dir = fed_job(NEVER, &[SUM, OUT]);
    dir.wasmill(&["check", "job.toml"]).ok().says(&warnings);
    feed_and_stop(&dir, &[("a", 1, 0)]);
    dir.run("").ok().says(&warnings);

    let peer = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = peer.local_addr().unwrap();
    write_job(&dir, NEVER, &[&format!(r#"{{ source = "socket", address = "{address}" }}"#), OUT]);
    dir.wasmill(&["check", "job.toml"]).ok().says(&["socket cannot replay"]);

    dir.write("in.txt", "");
    write_copy_job(&dir, NEVER, "in.txt", 1);
    assert_eq!(dir.wasmill(&["check", "job.toml"]).ok().stderr, "");
}
