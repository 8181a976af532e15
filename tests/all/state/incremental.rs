//! A checkpoint writes what has changed, and refers to the rest.

use wasmill_tests::wasm;

use super::*;

const KEYS: usize = 50_000;

fn counting(interval: &str) -> Scratch {
    folder(&every(interval), &[FOLLOW, COUNT, PRINT])
}

/// The bytes in the shared files that are not among those `before`, and in the newest checkpoint.
fn written_since(dir: &Scratch, before: &[(String, u64)]) -> u64 {
    let new = shared_files(dir).into_iter().filter(|file| !before.contains(file));
    new.map(|(_, len)| len).sum::<u64>() + fs::metadata(newest(dir)).unwrap().len()
}

#[test]
fn a_small_change_writes_little_also_after_a_resume() {
    let dir = counting(NEVER);
    run_on(&dir, &[], &visits(0..KEYS));
    let (base, whole) = (shared_files(&dir), written_since(&dir, &[]));
    assert!(whole > 10 * KEYS as u64);

    assert_eq!(run_on(&dir, &[], &visits([7])), "user-7\t2\n");
    assert!(written_since(&dir, &base) < 2000, "{:?}", files(&dir, "state"));
    run_on(&dir, &[], &visits((0..KEYS).step_by(100)));
    assert!(written_since(&dir, &base) < whole * 3 / 100, "{:?}", files(&dir, "state"));
}

#[test]
fn files_that_no_checkpoint_needs_are_removed() {
    let dir = counting(OFTEN);
    let mut running = dir.spawn(RUN);
    for _ in 0..12 {
        process(&dir, &mut running, &visits(0..5000));
        await_checkpoints(&dir, 2);
    }
    await_checkpoints(&dir, 5);
    stop(running);
    // One copy of the state has about 90 KB.
    let total: u64 = shared_files(&dir).iter().map(|(_, len)| len).sum();
    assert!((50_000..300_000).contains(&total), "{:?}", shared_files(&dir));

    dir.write("in.jsonl", "");
    dir.write("state/map.wms", "the user's");
    run_on(&dir, &["--fresh"], &visits([1]));
    assert_eq!(shared_files(&dir), [("map.wms".into(), 10)]);
}

#[test]
fn a_savepoint_is_one_file_and_a_checkpoint_names_the_file_that_it_lacks() {
    let dir = counting(NEVER);
    let mut running = dir.spawn(RUN);
    process(&dir, &mut running, &visits(0..KEYS));
    await_control(&dir);
    dir.wasmill(&["savepoint", "job", "saved"]).ok();
    stop(running);
    fs::copy(dir.path("saved/checkpoint-00000001.wmc"), dir.path("kept.wmc")).unwrap();
    fs::copy(newest(&dir), dir.path("torn.wmc")).unwrap();
    fs::remove_dir_all(dir.path("state")).unwrap();
    fs::remove_dir_all(dir.path("saved")).unwrap();

    dir.wasmill(&[RUN, &["--restore", "torn.wmc"]].concat())
        .fails(1, &[".wms", "missing", "savepoint"]);
    assert_eq!(run_on(&dir, &["--restore", "kept.wmc", "-p", "2"], &visits([7])), "user-7\t2\n");
    fs::remove_file(dir.path("kept.wmc")).unwrap();
    assert_eq!(run_on(&dir, &[], &visits([KEYS - 1])), format!("user-{}\t2\n", KEYS - 1));
}

#[test]
fn a_copy_of_the_folder_restores_and_is_then_no_longer_needed() {
    let dir = counting(NEVER);
    run_on(&dir, &[], &visits(0..KEYS));
    fs::rename(dir.path("state"), dir.path("copy")).unwrap();
    assert_eq!(run_on(&dir, &["--restore", "copy"], &visits([1])), "user-1\t2\n");
    fs::remove_dir_all(dir.path("copy")).unwrap();
    assert_eq!(run_on(&dir, &[], &visits([2])), "user-2\t2\n");
}

#[test]
fn a_damaged_file_is_never_restored() {
    let dir = counting(NEVER);
    run_on(&dir, &[], &visits(0..KEYS));
    run_on(&dir, &[], &visits([1]));
    let name = shared_files(&dir).remove(0).0;
    let mut bytes = fs::read(dir.path("state").join(&name)).unwrap();
    bytes[1000] ^= 1;
    fs::write(dir.path("state").join(&name), bytes).unwrap();
    dir.wasmill(RUN).fails(1, &[&name, "damaged"]);
}

#[test]
fn a_running_job_writes_again_what_was_deleted_under_it() {
    let dir = counting(OFTEN);
    let mut running = dir.spawn(RUN);
    process(&dir, &mut running, &visits(0..KEYS));
    await_checkpoints(&dir, 6);
    shared_files(&dir)
        .iter()
        .for_each(|(name, _)| drop(fs::remove_file(dir.path("state").join(name))));
    await_checkpoints(&dir, 3);
    kill(running).says(&["failed"]);
    assert_eq!(run_on(&dir, &[], &visits([1])), "user-1\t2\n");
}

#[test]
fn a_swapped_module_is_stored_once() {
    let append = "{ id = 'list', key_by = { field = 'user' }, process = 'history.append' }";
    let (dir, module) = (folder(&every(OFTEN), &[FOLLOW, append, PRINT]), wasm("history"));
    let mut running = dir.spawn(RUN);
    process(&dir, &mut running, &visits([1]));
    await_control(&dir);
    dir.wasmill(&["swap", "job", "history", module.to_str().unwrap()]).ok();
    await_checkpoints(&dir, 5);
    stop(running);
    let sizes: Vec<_> = shared_files(&dir).into_iter().map(|(_, len)| len).collect();
    assert_eq!(sizes, [fs::metadata(module).unwrap().len()]);
    assert!(fs::metadata(newest(&dir)).unwrap().len() < 4000);
    assert_eq!(run_on(&dir, &[], &visits([1])), "user-1\t2\n");
}
