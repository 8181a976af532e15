//! A record that would fail the job soon after a swap brings the old module back.

use wasmill_tests::wait_until;

use super::rig::*;
use crate::checkpoints::rig::await_checkpoints;

#[test]
fn the_job_goes_back_by_itself_and_loses_and_doubles_nothing() {
    let with_workers = &["run", "job.toml", "--workers", "2"][..];
    for (top, args, poison, why) in [
        (OFF, RUN, "error", "b objects"),
        (OFF, RUN, "spin", "`timeout`"),
        (ON, RUN, "panic", "b panics"),
        (ON, with_workers, "error", "b objects"),
    ] {
        let mut job = Live::start(folder(top, STAMPING), args);
        job.swap("tally-b").ok();
        job.answers("x", &["x/b"]);
        let lines = format!("{}{poison}\n{}", keys(3000), keys(3000));
        job.run.send(&lines);
        let output = job.run.wait_for(|out| out.matches('\n').count() == 6002);
        assert!(output.contains(&format!("{poison}/a\n")));
        assert_eq!(sorted(&output[4..].replace("/a", "").replace("/b", "")), sorted(&lines));

        wait_until("it is listed", || job.status()["swaps"][0]["fell_back"].is_string());
        let status = job.status();
        assert!(status["swaps"][0]["fell_back"].as_str().unwrap().contains(why), "{status}");
        assert_eq!(status["modules"][0]["hash"], hash("tally-a"));
        assert!(job.dir.wasmill(&["status", "job"]).stdout.contains("rolled back by itself"));
        // A barrier comes behind the word to every subtask.
        job.dir.wasmill(&["savepoint", "job", "saved"]).ok();
        job.run.send(keys(100));
        let done = job.run.finish().ok().says(&["is rolled back", why]);
        assert_eq!(done.stdout[output.len()..].matches("/a\n").count(), 100);
    }
}

#[test]
fn a_resume_has_the_old_module() {
    let mut job = Live::new(OFTEN, STAMPING);
    job.swap("tally-b").ok();
    job.answers("error", &["error/a"]);
    wait_until("it says so", || job.run.stderr().contains("is rolled back"));
    await_checkpoints(&job.dir, 2);
    assert_eq!(job.crash().run("x\n").ok().stdout, "x/a\n");
}

#[test]
fn the_module_stays_where_errors_are_read() {
    let errors = "{ id = 'bad', input = 'stamp.errors', sink = 'discard' }";
    let mut job = Live::new(OFF, &[IN, STAMP, PRINT, errors]);
    job.swap("tally-b").ok();
    job.run.send("error\n");
    await_step(&job.dir, "bad", |step| step["records"] == 1);
    job.answers("x\ny", &["x/b", "y/b"]);
}

#[test]
fn afterwards_such_a_record_fails_the_job() {
    for probation in ["0s", "1ms"] {
        let mut job = Live::new(&format!("{OFTEN}\nprobation = '{probation}'"), STAMPING);
        job.swap("tally-b").ok();
        await_checkpoints(&job.dir, 3);
        job.run.send("error\n");
        job.run.wait().fails(1, &["b objects"]);
    }
}
