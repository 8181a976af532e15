//! A stored checkpoint with joins, statistics, slices, `top` and `dedupe`. Never write it again.

use super::*;
use crate::checkpoints::rig::{fixture, sorted};

#[test]
fn version_2_is_restored_whole() {
    for parallelism in ["1", "3"] {
        let dir = fixture("v2-steps", &[]);
        let written = dir.read("out.jsonl");
        dir.wasmill(&[RUN, &["-p", parallelism]].concat()).ok().says(&["resuming"]);
        let output = dir.read("out.jsonl");
        assert!(output.starts_with(&written) && output != written);
        assert!(sorted(&output) == sorted(&dir.read("expected.jsonl")), "at -p {parallelism}");
    }
}
