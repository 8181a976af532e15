//! A disk that fills up under the checkpoints, or under the output.

use std::fs;

use rustix::process::Signal;
use wasmill_tests::wait_until;

use super::rig::*;
use super::shim::Shim;

const NO_SPACE: &str = "No space left on device";

#[test]
fn a_full_disk_fails_that_checkpoint_and_the_job_goes_on() {
    let Some(shim) = Shim::build() else { return };
    let dir = fed_job(OFTEN, &[SUM, OUT]);
    let mut running = shim.spawn(&dir, RUN, &[("SHIM_FULL", "state/")]);
    running.send(events(&[("a", 1, 0)]));
    wait_until("the first sum is committed", || dir.read("out.txt") == "a\t1\n");

    dir.write("disk-full", "");
    wait_until("a checkpoint fails", || running.stderr().contains(NO_SPACE));
    let earlier = checkpoints(&dir);
    running.send(events(&[("a", 2, 0)]));
    running.wait_for(|echo| echo.lines().count() == 2);
    let failures = running.stderr().matches(NO_SPACE).count();
    wait_until("more fail", || running.stderr().matches(NO_SPACE).count() > failures + 2);
    assert_eq!(checkpoints(&dir), earlier);
    assert!(earlier.iter().all(|file| !open(file).terminal));
    assert_eq!(dir.read("out.txt"), "a\t1\n", "output was committed without a checkpoint");

    fs::remove_file(dir.path("disk-full")).unwrap();
    wait_until("the second sum is committed", || dir.read("out.txt") == "a\t1\na\t3\n");
    stop(running).says(&["warning: checkpoint", "the earlier checkpoints are whole"]);
}

#[test]
fn a_stop_that_cannot_write_its_checkpoint_fails_and_leaves_the_earlier_ones() {
    let Some(shim) = Shim::build() else { return };
    let dir = fed_job(NEVER, &[SUM, OUT]);
    feed_and_stop(&dir, &[("a", 1, 0)]);
    dir.write("disk-full", "");
    let mut running = shim.spawn(&dir, RUN, &[("SHIM_FULL", "state/")]);
    running.send(events(&[("a", 20, 0)]));
    running.wait_for(|echo| !echo.is_empty());
    running.signal(Signal::TERM);
    running.wait().fails(1, &["error: checkpoint", NO_SPACE]);
    assert!(!dir.path("state/partial.tmp").exists());

    dir.run(events(&[("a", 2, 0)])).ok();
    assert_eq!(dir.read("out.txt"), "a\t1\na\t3\n");
}

#[test]
fn a_full_disk_under_the_output_fails_the_job_and_a_resume_completes_the_file() {
    let Some(shim) = Shim::build() else { return };
    let dir = job(NEVER, &[r#"{ source = "file", path = "in.txt" }"#, OUT]);
    dir.write("in.txt", numbers(100));
    dir.write("disk-full", "");
    shim.spawn(&dir, RUN, &[("SHIM_FULL", "out.txt")]).finish().fails(1, &["out.txt", NO_SPACE]);
    assert_eq!(dir.read("out.txt").len(), numbers(100).len() / 2);

    dir.wasmill(RUN).ok().says(&["had already finished"]);
    assert_eq!(dir.read("out.txt"), numbers(100));
}
