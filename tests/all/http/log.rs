//! The write-ahead log: crashes, damage, full disks, and checkpoints that it does not go with.

use super::rig::*;
use crate::checkpoints::rig::{checkpoints, copy_folder, name};
use crate::checkpoints::shim::{self, Shim};

const DROP_STATE: &[&str] = &["run", "job.toml", "--drop-state", "in"];

/// A job that was killed with these bodies in its log, and in no checkpoint.
fn crashed(bodies: &[&str]) -> Scratch {
    let dir = job(CHECKPOINT, "", OUT);
    let (job, address) = start(&dir);
    post_all(&address, bodies);
    kill(job);
    assert_eq!(dir.read("out.txt"), "");
    dir
}

/// Runs the job for one more request, and returns all of its output.
#[track_caller]
fn output_after(dir: &Scratch, args: &[&str], body: &str) -> String {
    let (job, address) = listening(dir.spawn(args));
    post_all(&address, &[body]);
    stop(job);
    dir.read("out.txt")
}

#[test]
fn a_torn_tail_is_dropped_and_the_log_goes_on() {
    let dir = crashed(&["a", "b", "torn"]);
    let segment = File::options().write(true).open(&segments(&dir)[0]).unwrap();
    segment.set_len(segment.metadata().unwrap().len() - 2).unwrap();
    let (job, address) = start(&dir);
    post_all(&address, &["c"]);
    kill(job);
    assert_eq!(output_after(&dir, RUN, "d"), "a\nb\nc\nd\n");
    assert_eq!(output_after(&dir, RUN, "e"), "a\nb\nc\nd\ne\n");
}

#[test]
fn a_damaged_or_missing_log_is_refused_until_its_state_is_dropped() {
    let dir = crashed(&["a", "b"]);
    let segment = &segments(&dir)[0];
    let mut bytes = fs::read(segment).unwrap();
    bytes[20] ^= 1;
    fs::write(segment, bytes).unwrap();
    dir.wasmill(RUN).fails(1, &["are damaged or gone", "--drop-state in"]);
    fs::rename(segment, dir.path("aside")).unwrap();
    dir.wasmill(RUN).fails(1, &["are not in", "--drop-state in"]);
    fs::rename(dir.path("aside"), segment).unwrap();
    assert_eq!(output_after(&dir, DROP_STATE, "c"), "c\n");
    assert!(!segment.exists());
}

#[test]
fn a_fresh_start_forgets_the_log() {
    let dir = crashed(&["old"]);
    fs::remove_file(dir.path("out.txt")).unwrap();
    let (job, address) = listening(dir.spawn(FRESH));
    post_all(&address, &["a"]);
    kill(job);
    assert_eq!(output_after(&dir, RUN, "b"), "a\nb\n");
}

#[test]
fn the_log_is_trimmed_to_what_the_oldest_kept_checkpoint_needs() {
    let dir = job(CHECKPOINT, ", max_backlog = '2MiB'", PRINT);
    let (mut job, address) = start(&dir);
    let mut client = Client::connect(&address);
    for n in 0..20 {
        let line = format!("{n} {}", "x".repeat(1 << 20));
        wait_until("a checkpoint has made room", || client.post(&line).status == 200);
    }
    job.wait_for(|out| out.len() > 20 << 20);
    wait_until("the log is trimmed", || segments(&dir).len() <= 3);
    stop(job);

    let kept = checkpoints(&dir);
    let state = &crate::checkpoints::rig::open(&kept[0]).steps[0].chunks[0].bytes;
    let state: serde_json::Value = serde_json::from_slice(state).unwrap();
    kept[1..].iter().for_each(|newer| fs::write(newer, "damaged").unwrap());
    let again = stop(start(&dir).0).says(&[name(&kept[0])]);
    let numbers = again.lines().into_iter().map(|line| line.split_once(' ').unwrap().0);
    let expected = state["next"]["group"].as_u64().unwrap()..20;
    assert!(numbers.map(|n| n.parse::<u64>().unwrap()).eq(expected));
}

#[test]
fn a_savepoint_needs_the_log_and_the_checkpoint_of_a_stop_does_not() {
    let [first, second, third] = [(); 3].map(|()| job(CHECKPOINT, "", PRINT));
    let (mut job, address) = start(&first);
    post_all(&address, &["before"]);
    await_line(&mut job, "before");
    await_control(&first);
    first.wasmill(&["savepoint", "job", "saved"]).ok();
    post_all(&address, &["after"]);
    stop(job);

    let restore = &["run", "job.toml", "--restore", "saved"];
    copy_folder(&first.path("saved"), &second.path("saved"));
    second.wasmill(restore).fails(1, &["copy those files", "--drop-state in"]);
    for segment in segments(&first) {
        fs::copy(&segment, second.path("state").join(name(&segment))).unwrap();
    }
    assert_eq!(stop(listening(second.spawn(restore)).0).lines(), ["after"]);

    let last = checkpoints(&first).pop().unwrap();
    third.write(&format!("saved/{}", name(&last)), fs::read(&last).unwrap());
    let (job, address) = listening(third.spawn(restore));
    post_all(&address, &["elsewhere"]);
    assert_eq!(stop(job).lines(), ["elsewhere"]);
}

#[test]
fn a_record_that_fails_the_job_after_its_answer_can_be_set_aside() {
    let sum = "{ id = 'sum', key_by = { constant = 'all' }, reduce = 'sum' }";
    let dir = job(CHECKPOINT, "", &format!("{sum}, {OUT}"));
    let (job, address) = start(&dir);
    post_all(&address, &["1\nmany\n2"]);
    let said = [&format!("a request to {address}:2"), "input = \"sum.errors\"", "--drop-state in"];
    job.wait().fails(1, &said);
    dir.wasmill(RUN).fails(1, &said[1..]);
    let aside = "{ input = 'sum.errors', sink = 'discard' }";
    write_job(&dir, CHECKPOINT, "", &format!("{sum}, {OUT}, {aside}"));
    assert_eq!(output_after(&dir, RUN, "4"), "all\t1\nall\t3\nall\t7\n");
}

#[test]
fn a_request_that_the_disk_refuses_is_never_taken() {
    let Some(shim) = Shim::build() else { return };
    let dir = job(CHECKPOINT, "", OUT);
    let (job, address) = listening(shim.spawn(&dir, RUN, &[("SHIM_FULL", "state/requests-")]));
    post_all(&address, &["a"]);
    dir.write("disk-full", "");
    (0..5).for_each(|_| post(&address, "", "full").is(503, "no storage space"));
    assert_eq!(segments(&dir).len(), 2);
    fs::remove_file(dir.path("disk-full")).unwrap();
    post_all(&address, &["b"]);
    kill(job).says(&["No space left on device", "stores requests again"]);

    // The next segment is written whole, and only its sync fails.
    let last = segments(&dir).pop().unwrap();
    let next = name(&last).replace("-1-00000006-1.wal", "-2-00000001-2.wal");
    let broken = format!("fsync state/{next}");
    let (job, address) = listening(shim.spawn(&dir, RUN, &[("SHIM_BROKEN", &broken)]));
    post_all(&address, &["c"]);
    dir.write("disk-broken", "");
    post(&address, "", "unsynced").is(503, "cannot store");
    assert!(shim::steps(&kill(job)).contains(&&*broken));
    assert_eq!(output_after(&dir, RUN, "d"), "a\nb\nc\nd\n");
}

#[test]
fn a_log_of_version_1_is_read() {
    let dir = crate::checkpoints::rig::fixture("v2-http", &[]);
    let rows = stop(start(&dir).0).stdout;
    assert_eq!(
        rows,
        "{\"shop\":\"south\",\"sold\":\"1234.5\"}\n{\"shop\":\"west\",\"sold\":\"7\"}\n"
    );
}
