//! The compile cache. Each test has one of its own.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use wasmill_tests::{Finished, Scratch};

use super::guest::guest;

fn with_own_cache(mode: u32) -> Scratch {
    let scratch = guest("").scratch_with(&super::job("", "flat_map = 'm.f'"));
    fs::create_dir_all(scratch.path("home/cache")).unwrap();
    fs::set_permissions(scratch.path("home/cache"), Permissions::from_mode(mode)).unwrap();
    scratch
}

fn entries(scratch: &Scratch) -> Vec<PathBuf> {
    fs::read_dir(scratch.path("home/cache")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[track_caller]
fn echo(scratch: &Scratch) -> Finished {
    let done = scratch.run("a\n").ok();
    assert_eq!(done.stdout, "a\n");
    done
}

#[test]
fn a_module_is_compiled_once_and_a_changed_one_again() {
    let scratch = with_own_cache(0o700);
    echo(&scratch);
    let entry = entries(&scratch).remove(0);
    let inode = fs::metadata(&entry).unwrap().ino();
    echo(&scratch);
    assert_eq!(fs::metadata(&entry).unwrap().ino(), inode);

    scratch.write("m.wasm", guest("unreachable").wasm());
    scratch.run("!\n").fails(1, &["unreachable"]);
    assert_eq!(entries(&scratch).len(), 2);
}

#[test]
fn jobs_that_start_together_share_it() {
    let scratch = with_own_cache(0o700);
    let start = |n| {
        let name = format!("job{n}.toml");
        scratch.write(&name, scratch.read("job.toml"));
        scratch.spawn(&["run", &name])
    };
    for mut job in (0..8).map(start).collect::<Vec<_>>() {
        job.send("a\n");
        let done = job.finish().ok();
        assert!(done.stdout == "a\n" && !done.stderr.contains("warning"), "{done:?}");
    }
    assert_eq!(entries(&scratch).len(), 1);
}

#[test]
fn a_damaged_entry_is_replaced() {
    let scratch = with_own_cache(0o700);
    echo(&scratch);
    let entry = entries(&scratch).remove(0);
    let whole = fs::read(&entry).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    // A sound entry under the wrong name is damage too.
    let other = with_own_cache(0o700);
    other.write("m.wasm", guest("unreachable").wasm());
    echo(&other);
    let misplaced = fs::read(&entries(&other)[0]).unwrap();

    for damaged in [&[][..], &whole[..whole.len() / 2], &flipped, &misplaced] {
        fs::write(&entry, damaged).unwrap();
        echo(&scratch).says(&["is damaged"]);
        assert!(!echo(&scratch).stderr.contains("damaged"));
    }
}

#[test]
fn a_running_job_outlives_damage_to_its_entry() {
    let scratch = with_own_cache(0o700);
    echo(&scratch);
    let mut job = scratch.spawn(&["run", "job.toml"]);
    job.send("a\n");
    job.wait_for(|out| out == "a\n");
    fs::write(&entries(&scratch)[0], "").unwrap();
    job.send("b\n");
    assert_eq!(job.finish().ok().stdout, "a\nb\n");
}

#[test]
fn a_folder_that_others_can_write_to_is_not_used() {
    let scratch = with_own_cache(0o777);
    echo(&scratch).says(&["not using the cache", "other users can write"]);
    assert!(entries(&scratch).is_empty());
}

#[test]
fn using_an_entry_keeps_it_from_eviction() {
    let scratch = with_own_cache(0o700);
    echo(&scratch);
    let entry = entries(&scratch).remove(0);
    File::open(&entry).unwrap().set_modified(UNIX_EPOCH).unwrap();
    echo(&scratch);
    assert!(fs::metadata(&entry).unwrap().mtime() > 0);
}
