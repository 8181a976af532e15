//! Guests that fail, a TaskManager that dies, and a module that is replaced.

use std::io::Write;

use serde_json::Value;
use wasmill_tests::{wait_until, wasm};

use super::rig::*;

#[test]
fn a_trap_and_a_spin_fail_their_records_or_their_job_and_no_jvm() {
    let Some(cluster) = shared() else { return };
    let top =
        format!("{CHECKPOINTS}\nmodules.m = {{ path = {:?}, timeout = '2s' }}", wasm("faulty"));
    let steps = [
        "{ source = 'file', path = 'in.txt' }",
        "{ id = 'work', flat_map = 'm.misbehave' }",
        "{ sink = 'file', path = 'out' }",
        "{ input = 'work.errors', sink = 'file', path = 'errors' }",
    ];
    let unguarded = job(&top, &steps[..3]);
    unguarded.write("in.txt", "fine\npanic\n");
    // With checkpoints too, Flink must not try the record again and again.
    let said = ["the job failed: step `work` failed on a record", "asked to panic", "in.txt:2"];
    run_on(&cluster, &unguarded).fails(1, &said);

    let dir = job(&top, &steps);
    dir.write("in.txt", "before\npanic\nloop\nrecurse\nafter\n");
    run_on(&cluster, &dir).ok();
    assert_eq!(written(&dir, "out"), ["after", "before"]);
    let errors: Vec<Value> = written(&dir, "errors").iter().map(|it| it.parse().unwrap()).collect();
    assert_eq!(errors.len(), 3);
    for (input, why) in [("panic", "asked to panic"), ("loop", "2s"), ("recurse", "stack")] {
        let error = errors.iter().find(|error| error["input"] == input).expect(input);
        assert!(error["error"].as_str().unwrap().contains(why), "{error}");
    }
    cluster.await_members();
}

#[test]
fn counts_are_exact_after_a_task_manager_is_killed() {
    const LINES: usize = 4000;
    let Some(mut cluster) = alone() else { return };
    let (gate, address) = listen();
    let dir = job(
        &format!("parallelism = 2\n{CHECKPOINTS}"),
        &[
            "{ id = 'lines', source = 'file', path = 'in', rate = 1000 }",
            // The job cannot end before this connection does, however late the kill comes.
            &format!("{{ id = 'gate', source = 'socket', address = '{address}' }}"),
            "{ input = ['lines', 'gate'], flat_map = 'wordcount.split' }",
            "{ id = 'count', reduce = 'wordcount.add' }",
            "{ sink = 'file', path = 'out' }",
        ],
    );
    for file in ["in/a", "in/b"] {
        dir.write(file, (0..LINES / 2).map(|n| format!("w{} all\n", n % 20)).collect::<String>());
    }
    let mut submitted = submit(&dir, &cluster.address, &[]);
    let id = job_id(&mut submitted);
    let _first = accept(&gate);
    wait_until("a checkpoint has committed output", || !written(&dir, "out").is_empty());
    cluster.replace_task_manager(&id);
    wait_until("submit tells of it", || submitted.stderr().contains("Flink restarts the job"));
    drop(accept(&gate));
    cluster.await_members();
    // If Flink needed several attempts, each has connected.
    wait_until("the job ends", || {
        drop(gate.accept());
        submitted.has_ended()
    });
    submitted.finish().ok();

    let totals = (0..20).map(|n| (format!("w{n}"), LINES / 20)).chain([("all".into(), LINES)]);
    let running =
        totals.flat_map(|(word, total)| (1..=total).map(move |n| format!("{word}\t{n}\n")));
    assert!(written(&dir, "out") == sorted(&running.collect::<String>()));
    let checkpoints = cluster.get(&format!("/jobs/{id}/checkpoints"));
    assert!(checkpoints["latest"]["restored"]["id"].as_u64() > Some(0), "{checkpoints}");
}

#[test]
fn a_module_is_upgraded_through_a_savepoint() {
    let Some(cluster) = shared() else { return };
    let (listener, address) = listen();
    let dir = wasmill_tests::Scratch::default();
    let write = |module: &str, parallelism: usize| {
        let source = format!("{{ source = 'socket', address = '{address}' }}");
        let count = format!("{{ id = 'count', process = '{module}.count' }}");
        let steps = [
            &*source,
            "{ flat_map = 'wordcount.split' }",
            &count,
            "{ sink = 'file', path = 'out' }",
        ];
        let v2 = format!("modules.v2.path = {:?}", wasm("counter-v2"));
        write_job(&dir, &format!("parallelism = {parallelism}\n{CHECKPOINTS}\n{v2}"), &steps);
    };
    write("counter-v1", 2);
    let id = detach(&cluster, &dir);
    let mut peer = accept(&listener);
    peer.write_all(b"a b a\n").unwrap();
    wait_until("the words are counted", || written(&dir, "out").len() == 3);

    let savepoint = &stop_with_savepoint(&cluster, &dir, &id);

    write("v2", 3);
    let restore = |savepoint: &str| submit(&dir, &cluster.address, &["--restore", savepoint]);
    restore("nowhere").finish().fails(1, &["nowhere"]);
    let upgraded = restore(savepoint);
    accept(&listener).write_all(b"a b c\n").unwrap();
    upgraded.finish().ok();
    let expected = ["a\tv1:1", "a\tv1:2", "a\tv2:3", "b\tv1:1", "b\tv2:2", "c\tv2:1"];
    assert_eq!(written(&dir, "out"), expected);
}
