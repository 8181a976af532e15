//! A stored checkpoint of followed files. Later releases must restore it, so never write it again.

use super::rig::*;
use crate::checkpoints::rig::fixture;

/// The copies have other inodes and times than the checkpoint knows, as after a move.
#[test]
fn version_1_goes_on_in_each_file_and_skips_the_archive() {
    let dir = fixture("v1-follow", &[]);
    let (log, rows) = (dir.read("out/log.txt"), dir.read("out/rows.txt"));
    // The current generation is read last, so whatever were read twice would come before its lines.
    dir.write("job.toml", dir.read("job.toml").replace("1h", "10ms"));
    let mut job = dir.spawn(RUN);
    wait_until("all is out", || {
        let is_out = |file, end| dir.read(file).ends_with(end);
        is_out("out/log.txt", "66\n") && is_out("out/rows.txt", "3\"}\n") || job.has_ended()
    });
    wait_until("the last line fails", || !dir.read("out/errors.txt").is_empty() || job.has_ended());
    let said = stop(job).says(&["resuming"]).stderr;
    assert!(!said.contains("warning"), "{said}");
    assert_eq!(dir.read("out/log.txt"), log + "4\n66\n");
    assert_eq!(dir.read("out/rows.txt"), rows + "{\"shop\":\"z\",\"n\":\"3\"}\n");
    let errors = dir.read("out/errors.txt");
    assert!(errors.contains(r#""source":"logs/app.jsonl","line":4"#), "{errors}");
}
