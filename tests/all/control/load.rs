//! Swaps while records flow, and while they are held up.

use std::io::{PipeReader, Read};
use std::process::Command;
use std::thread;
use std::time::Duration;

use wasmill_tests::{Running, Scratch};

use super::rig::*;

/// Runs `work` on the job's folder while records pour in. Returns the output, and how many went in.
fn under_load(job: Live, work: impl FnOnce(&Scratch) + Send) -> (String, usize) {
    let Live { mut run, dir, .. } = job;
    let (batch, mut sent) = (keys(100), 0);
    thread::scope(|scope| {
        let work = scope.spawn(|| work(&dir));
        while !work.is_finished() {
            run.send(&batch);
            sent += 100;
            thread::sleep(Duration::from_millis(2));
        }
    });
    (run.finish().ok().stdout, sent)
}

fn resident_kib(process: u32) -> u64 {
    let text = match std::fs::read_to_string(format!("/proc/{process}/status")) {
        Ok(status) => status.split_once("VmRSS:").unwrap().1.to_owned(),
        Err(_) => {
            let mut ps = Command::new("ps");
            ps.args(["-o", "rss=", "-p", &process.to_string()]);
            Running::spawn(ps).finish().ok().stdout
        }
    };
    text.split_whitespace().next().unwrap().parse().unwrap()
}

/// `WASMILL_SWAPS` sets how many. Two in three migrate the state.
#[test]
fn many_swaps_keep_every_count_exact_and_memory_level() {
    let swaps = std::env::var("WASMILL_SWAPS").map_or(300, |n| n.parse().expect("WASMILL_SWAPS"));
    let job = Live::new(OFF, COUNTING);
    let (process, mut resident) = (job.run.id(), Vec::new());
    let (output, sent) = under_load(job, |dir| {
        for module in ["counter-v1", "tally-b", "tally-a"].iter().cycle().take(swaps) {
            swap(dir, module, &[]).ok();
            resident.push(resident_kib(process));
        }
    });
    let versions = assert_exact(&output, sent);
    assert!(["a", "b", "v1"].iter().all(|version| versions["k0"].contains(version)));

    let peaks: Vec<_> =
        resident.chunks(swaps.div_ceil(5)).map(|fifth| *fifth.iter().max().unwrap()).collect();
    println!("{swaps} swaps, {sent} records; peak KiB resident in each fifth: {peaks:?}");
    // Keeping each version would add several hundred KiB a swap.
    assert!(peaks[4] < peaks[1] + (16 << 10), "{peaks:?}");
}

#[test]
fn steps_that_share_a_module_change_at_one_barrier() {
    for checkpoints in [OFF, OFTEN] {
        let apart = STAMP.replace(" }", ", chain = false }");
        let job = Live::new(checkpoints, &[IN, SPLIT, COUNT, &apart, PRINT]);
        let (output, sent) = under_load(job, |dir| {
            for module in ["tally-b", "tally-a"].repeat(15) {
                swap(dir, module, &[]).ok();
            }
        });
        assert!(assert_exact(&output, sent)["k0"].len() > 1);
        for (_, value) in output.lines().filter_map(|line| line.split_once('\t')) {
            assert_eq!(value.chars().next(), value.chars().last(), "{value}");
        }
    }
}

const BACKLOG: usize = 200_000;

/// A job that counts a file and standard input, held up by output that nobody reads yet.
fn held_up(checkpoints: &str) -> (Scratch, Running, PipeReader) {
    let file = "{ id = 'file', source = 'file', path = 'in.txt' }";
    let split = SPLIT.replace(" }", ", input = ['in', 'file'] }");
    let dir = folder(checkpoints, &[IN, file, &split, COUNT, PRINT]);
    dir.write("in.txt", keys(BACKLOG));
    let (output, into) = std::io::pipe().unwrap();
    let run = started(&dir, Running::spawn_into(dir.command(RUN), into));
    await_step(&dir, "count", |count| count["backpressure"].as_f64() > Some(0.5));
    (dir, run, output)
}

/// Sends one more record, and returns the rest of the output.
fn release(mut run: Running, output: PipeReader) -> String {
    let reader = thread::spawn(|| std::io::read_to_string(output).unwrap());
    run.send("last\n");
    run.finish().ok();
    reader.join().unwrap()
}

#[test]
fn a_swap_gets_through_backpressure() {
    for checkpoints in [OFF, ON] {
        let (dir, run, mut output) = held_up(checkpoints);
        let mut swap = dir.spawn(&["swap", "job", "m", &path("tally-b")]);
        let (mut text, mut lines) = (String::new(), 0);
        while !swap.has_ended() && lines < BACKLOG {
            let mut chunk = [0; 4096];
            let len = output.read(&mut chunk).unwrap();
            assert!(len > 0, "{}", run.stderr());
            lines += chunk[..len].iter().filter(|byte| **byte == b'\n').count();
            text += str::from_utf8(&chunk[..len]).unwrap();
            thread::sleep(Duration::from_millis(1));
        }
        swap.finish().ok();
        text += &release(run, output);
        let versions = assert_exact(&text, BACKLOG + 1);
        assert_eq!(versions["last"], ["b"]);
        assert!(versions.values().all(|versions| versions.is_sorted()), "{versions:?}");
    }
}

#[test]
fn a_swap_that_does_not_get_through_is_called_off_everywhere() {
    let (dir, run, output) = held_up(ON);
    let swap = dir.spawn(&["swap", "job", "m", &path("tally-b")]);
    // The job waits this long by design, which must not use up the test's own patience.
    thread::sleep(Duration::from_secs(60));
    swap.finish().fails(1, &["did not get through"]);
    let text = release(run, output);
    assert!(assert_exact(&text, BACKLOG + 1).values().all(|versions| versions == &["a"]));
}
