//! A stored checkpoint with every kind of row, in shared files and inline. Never write it again.

use super::*;

#[test]
fn version_2_is_restored_whole() {
    for parallelism in ["1", "2", "3"] {
        let dir = fixture("v2-state", &["equal-a", "history"]);
        assert_ne!(shared_files(&dir), []);
        let written = dir.read("out.txt");
        dir.wasmill(&[RUN, &["-p", parallelism]].concat()).ok().says(&["resuming"]);
        let output = dir.read("out.txt");
        assert!(output.starts_with(&written) && output != written);
        assert!(sorted(&output) == sorted(&dir.read("expected.txt")), "at -p {parallelism}");
    }
}
