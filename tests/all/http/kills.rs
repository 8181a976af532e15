//! SIGKILL at random moments while clients post. `WASMILL_KILLS` is how often.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use wasmill_tests::s3::Prefix;

use super::rig::*;
use crate::checkpoints::rig::seed;
use crate::s3::machine;

const CLIENTS: usize = 4;
const ROWS: usize = 3;

/// Posts until the job is gone. Returns the requests that were answered with 200.
fn post_until_killed(address: &str, name: &str) -> Vec<String> {
    let Ok(mut client) = Client::try_connect(address) else { return Vec::new() };
    let is_answered = |request: &String| {
        let answer = client.try_post("", format!("{request}\n").repeat(ROWS).as_bytes());
        answer.map(|answer| answer.is(200, "")).is_ok()
    };
    (0..).map(|n| format!("{name}-{n}")).take_while(is_answered).collect()
}

fn kills() -> usize {
    std::env::var("WASMILL_KILLS").map_or(10, |kills| kills.parse().unwrap())
}

#[test]
fn no_answered_request_is_lost_and_no_row_is_doubled() {
    kill_and_compare(&Scratch::default(), "state", kills());
}

#[test]
fn nor_with_the_log_on_s3() {
    let Some(s3) = Prefix::or_skip() else { return };
    kill_and_compare(&machine(&s3), &s3.url("state"), kills().div_ceil(2));
}

#[test]
fn a_job_whose_folder_on_s3_is_taken_over_takes_no_more_requests() {
    let Some(s3) = Prefix::or_skip() else { return };
    let run = || {
        let dir = machine(&s3);
        write_job(&dir, &CHECKPOINT.replace("state", &s3.url("state")), "", PRINT);
        (start(&dir), dir)
    };
    let ((_old, old_address), _old_dir) = run();
    post_all(&old_address, &["a", "b"]);
    let ((new, address), _new_dir) = run();
    post_all(&address, &["c"]);
    (0..3).for_each(|_| assert!(post(&old_address, "", "stale").status >= 500));
    post_all(&address, &["d"]);
    kill(new);
    let ((last, _), _last_dir) = run();
    assert_eq!(stop(last).lines(), ["a", "b", "c", "d"]);

    for _ in 0..2 {
        let ((job, _), _dir) = run();
        stop(job);
    }
    assert_eq!(s3.keys("state").iter().filter(|key| key.ends_with(".wal")).count(), 1);
}

/// `state` is the checkpoint folder.
fn kill_and_compare(dir: &Scratch, state: &str, kills: usize) {
    let (mut rng, mut answered) = (fastrand::Rng::with_seed(seed()), Vec::new());
    let count = "{ id = 'n', key_by = { expr = 'record_value()' }, reduce = 'count' }";
    for round in 0..kills {
        let (every, parallelism) = (["5ms", "40ms", "1h"][rng.usize(..3)], rng.usize(1..4));
        let top = format!(
            "parallelism = {parallelism}\ncheckpoint = {{ dir = '{state}', every = '{every}' }}"
        );
        write_job(dir, &top, "", &format!("{count}, {OUT}"));
        let (job, address) = start(dir);
        // Every other kill may come before the first checkpoint.
        if round % 2 == 0 {
            let first = format!("{round}-first");
            post_all(&address, &[&format!("{first}\n").repeat(ROWS)]);
            answered.push(first);
        }
        thread::scope(|scope| {
            let client = |n| {
                let address = &address;
                scope.spawn(move || post_until_killed(address, &format!("{round}-{n}")))
            };
            let clients: Vec<_> = (0..CLIENTS).map(client).collect();
            thread::sleep(Duration::from_millis(rng.u64(..120)));
            assert_eq!(kill(job).code, None);
            answered.extend(clients.into_iter().flat_map(|client| client.join().unwrap()));
        });
    }
    stop(start(dir).0);

    let (output, mut counts) = (dir.read("out.txt"), BTreeMap::<_, Vec<_>>::new());
    for (request, count) in output.lines().map(|line| line.split_once('\t').unwrap()) {
        counts.entry(request).or_default().push(count.parse::<usize>().unwrap());
    }
    for (request, counts) in &counts {
        assert_eq!(*counts, Vec::from_iter(1..=ROWS), "{request} was not taken whole and once");
    }
    assert_eq!(answered.iter().find(|request| !counts.contains_key(request.as_str())), None);
}
