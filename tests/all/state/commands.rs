//! `run --drop-state`, and `check` and `inspect` on checkpoints.

use super::*;

const CHECK: &[&str] = &["check", "job.toml"];
const LIST: &str = "{ id = 'list', key_by = { field = 'user' }, process = 'history.append' }";

#[test]
fn dropping_a_steps_state_keeps_that_of_the_others() {
    let both =
        [FOLLOW, COUNT, "{ id = 'all', key_by = { constant = 'all' }, reduce = 'count' }", PRINT];
    let dir = folder(&every(NEVER), &both);
    run_on(&dir, &[], &visits([1, 1]));
    dir.wasmill(&[RUN, &["--drop-state", "cuont"]].concat()).fails(2, &["`cuont`", "`count`"]);
    assert_eq!(run_on(&dir, &["--drop-state", "all"], &visits([1])), "all\t1\n");

    write(&dir, &every(NEVER), &[FOLLOW, COUNT, PRINT]);
    dir.wasmill(RUN).fails(1, &["--drop-state all"]);
    assert_eq!(run_on(&dir, &["--drop-state", "all"], &visits([1])), "user-1\t4\n");
    assert_eq!(run_on(&dir, &[], &visits([1])), "user-1\t5\n");
}

#[test]
fn check_says_whether_the_checkpoint_would_restore_and_changes_nothing() {
    let dir = folder(&every(NEVER), &[FOLLOW, COUNT, PRINT]);
    assert!(!dir.wasmill(CHECK).ok().stdout.contains("resume") && !dir.path("state").exists());
    let mut running = dir.spawn(RUN);
    process(&dir, &mut running, &visits([1]));
    wasmill_tests::wait_until("there is a checkpoint", || newest_id(&dir) > 0);
    assert!(dir.wasmill(CHECK).ok().stdout.contains("a job is running"));
    stop(running);

    let before = files(&dir, "state");
    assert!(
        dir.wasmill(CHECK)
            .ok()
            .stdout
            .contains(&format!("would resume from state/{}", name(&newest(&dir))))
    );
    write(&dir, &every(NEVER), &[FOLLOW, &COUNT.replace("'user'", "'page'"), PRINT]);
    dir.wasmill(CHECK).fails(1, &["another key_by"]);
    dir.wasmill(&[CHECK, &["--drop-state", "count"]].concat()).ok();
    assert_eq!(files(&dir, "state"), before);
}

#[test]
fn check_compares_the_input_and_output_files() {
    let dir = Scratch::default();
    dir.write("in.txt", numbers(5000));
    copy_a_little(&dir, "in.txt");
    let output = dir.read("out.txt");
    dir.wasmill(CHECK).ok();
    dir.wasmill(&[CHECK, &["--drop-state", "out"]].concat()).fails(1, &["out.txt exists already"]);
    assert_eq!(dir.read("out.txt"), output);

    dir.write("out.txt", output.clone() + "more\n");
    dir.wasmill(CHECK).fails(1, &["out.txt"]);
    dir.write("out.txt", output);
    dir.write("in.txt", numbers(4000));
    dir.wasmill(CHECK).fails(1, &["in.txt"]);
}

#[test]
fn inspect_lists_the_steps_and_prints_a_keys_state() {
    let count = COUNT.replace("key_by", "input = 'in', key_by");
    let dir = folder(&every(NEVER), &[FOLLOW, LIST, "{ sink = 'discard' }", &count, PRINT]);
    run_on(&dir, &["-p", "2"], &visits((0..3000).chain([7])));

    let listed = dir.wasmill(&["inspect", "state"]).ok().stdout;
    let row = |id| {
        listed
            .lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>())
            .find(|row| row.first() == Some(&id))
            .unwrap()
    };
    assert_eq!(row("list")[1..4], ["3000", "3001", "0"]);
    assert_eq!(row("count")[1..4], ["3000", "3000", "0"]);
    assert!(listed.contains("KiB") && listed.contains("items: list of text"), "{listed}");

    let key = |flags: &[&str]| {
        dir.wasmill(&[&["inspect", newest(&dir).to_str().unwrap(), "--key"], flags].concat())
    };
    let item = |n| format!("list\titems[{n}]\t{{\"user\":\"user-7\"}}");
    assert_eq!(key(&["user-7"]).ok().sorted(), ["count\tstate\t2".to_owned(), item(0), item(1)]);
    assert_eq!(key(&["user-7", "--step", "count"]).ok().lines(), ["count\tstate\t2"]);
    key(&["nobody"]).fails(1, &["no state for the key `nobody`"]);
    key(&["user-7", "--step", "sum"]).fails(2, &["`sum`", "`count`"]);
}

#[test]
fn inspect_reads_a_released_checkpoint() {
    let dir = fixture("v1", &[]);
    let listed = dir.wasmill(&["inspect", "state"]).ok().stdout;
    assert!(
        listed.contains("format      1") && listed.contains("sliding 10s every 5s"),
        "{listed}"
    );
}
