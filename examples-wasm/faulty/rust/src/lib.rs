//! Echoes lines, and goes wrong in the way that a line names.

mod system;

use std::hint::black_box;
use std::time::Duration;

use wasmill_udf::{Collector, Result, flat_map};

#[flat_map]
fn misbehave(line: &str, out: &mut Collector<String>) -> Result {
    match line {
        "error" => return Err("asked to fail".into()),
        "panic" => panic!("asked to panic"),
        "loop" => loop {
            black_box(());
        },
        "sleep" => system::sleep(Duration::from_secs(3600)),
        "alloc" => loop {
            black_box(vec![1_u8; 1 << 20]).leak();
        },
        "recurse" => {
            black_box(recurse(0));
        }
        "flood" => loop {
            out.emit("flood flood flood flood flood flood flood flood flood flood flood");
        },
        "exit" => system::exit(3),
        "slow" => {
            let start = system::now();
            while system::now() - start < Duration::from_millis(5) {}
        }
        _ => {}
    }
    out.emit(line);
    Ok(())
}

fn recurse(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(recurse(depth + 1)) }
}
