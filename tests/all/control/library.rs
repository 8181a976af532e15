//! The same operations on a job inside a Rust program.

use std::io::Write;
use std::net::{TcpListener, TcpStream};

use wasmill::status::JobState;
use wasmill::{
    Environment, ErrorKind, FileMode, JobControl, JobHandle, KeyBy, Module, Sink, Start, Swap,
};
use wasmill_tests::{Scratch, wait_until, wasm};

use super::rig::hash;

fn start(dir: &Scratch, output: &str, from: Start) -> (JobHandle, TcpStream) {
    let (env, listener) = (Environment::new("embedded"), TcpListener::bind("127.0.0.1:0").unwrap());
    env.set_parallelism(2);
    env.add_module("words", Module::load(wasm("wordcount")).unwrap());
    env.add_module("m", Module::load(wasm("tally-a")).unwrap());
    env.socket_text_stream(&listener.local_addr().unwrap().to_string())
        .flat_map("words.split")
        .key_by(KeyBy::Key)
        .process("m.count")
        .id("count")
        .flat_map("m.stamp")
        .id("stamp")
        .add_sink(Sink::file(dir.path(output).to_str().unwrap(), FileMode::Create));
    (env.build().unwrap().start(from).unwrap(), listener.accept().unwrap().0)
}

fn count_one(control: &JobControl, input: &mut TcpStream) {
    let counted = || control.status().step("stamp").unwrap().records;
    let before = counted();
    input.write_all(b"x\n").unwrap();
    wait_until("it is counted", || counted() > before);
}

#[test]
fn a_program_swaps_saves_rolls_back_stops_and_restores() {
    let dir = Scratch::default();
    let (job, mut input) = start(&dir, "first.txt", Start::Fresh);
    let control = job.control();
    count_one(&control, &mut input);
    dir.write("note.txt", "+file");
    let swap = Swap::new("m", wasm("tally-b")).config("stamp", "note", "+config");
    control.swap(swap.file("note", dir.path("note.txt"))).unwrap();
    assert_eq!(control.status().step("count").unwrap().module_hash, Some(hash("tally-b")));
    count_one(&control, &mut input);
    control.savepoint(dir.path("saved")).unwrap();
    control.rollback("m").unwrap();
    count_one(&control, &mut input);
    control.stop();
    job.wait().unwrap();
    assert_eq!(dir.read("first.txt"), "x\ta:1/a\nx\tb:2/b+config+file\nx\ta:3/a\n");

    let (job, mut input) = start(&dir, "second.txt", Start::Restore(dir.path("saved")));
    count_one(&job.control(), &mut input);
    drop(input);
    job.wait().unwrap();
    assert_eq!(dir.read("second.txt"), "x\tb:3/b+config+file\n");
}

#[test]
fn errors_say_whose_fault_they_are_also_after_the_end() {
    let dir = Scratch::default();
    let (job, _input) = start(&dir, "out.txt", Start::Fresh);
    let control = job.control();
    let swap = |name, module| control.swap(Swap::new(name, wasm(module))).unwrap_err();
    assert_eq!(swap("absent", "tally-b").kind(), ErrorKind::Invalid);
    assert_eq!(swap("m", "counter-v1").kind(), ErrorKind::Refused);
    assert_eq!(control.rollback("m").unwrap_err().kind(), ErrorKind::Refused);
    control.drain();
    job.wait().unwrap();
    assert_eq!(control.status().state, JobState::Finished);
    assert!(swap("m", "tally-b").to_string().contains("the job has ended"));
    assert_eq!(control.savepoint(dir.path("saved")).unwrap_err().kind(), ErrorKind::Refused);
}
