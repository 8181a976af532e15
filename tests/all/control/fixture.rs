//! A stored checkpoint with a swapped module. Later releases must restore it, so never write it again.

use std::fs;

use wasmill_tests::Scratch;

use crate::checkpoints::rig::{fixture, newest, open};

fn stored() -> Scratch {
    let dir = fixture("v1-swapped", &[]);
    dir.write("named.wasm", wat::parse_str(dir.read("named.wat")).unwrap());
    dir
}

/// The module in the checkpoint answers `!` with the frames that it was opened with.
#[test]
fn it_resumes_with_the_module_config_and_file_that_it_holds() {
    let done = stored().run("!\n").ok().says(&["the one that was swapped in"]);
    for expected in [r#"{"greeting":"hello"}"#, "notefrom a file", "all\t3\n"] {
        assert!(done.stdout.contains(expected), "no {expected:?} in {:?}", done.stdout);
    }
}

#[test]
fn it_is_written_as_it_was() {
    let dir = stored();
    let checkpoint = open(&newest(&dir));
    assert_eq!(checkpoint.modules.len(), 1);
    assert!(crate::checkpoints::rig::encode(&checkpoint) == fs::read(newest(&dir)).unwrap());
}
