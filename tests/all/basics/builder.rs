//! The engine inside a Rust program.

use std::io::Write;
use std::net::TcpListener;
use std::time::Duration;

use wasmill::{Environment, ErrorKind, FileMode, KeyBy, Module, Sink, Source, Start, Window};
use wasmill_tests::{Scratch, wait_until, wasm};

use super::{count_words, random_text, sum_counts};

fn environment() -> Environment {
    let env = Environment::new("embedded");
    env.set_parallelism(2);
    env.add_module("words", Module::load(wasm("wordcount")).unwrap());
    env
}

#[test]
fn the_builder_runs_the_socket_word_count() {
    let (scratch, listener) = (Scratch::default(), TcpListener::bind("127.0.0.1:0").unwrap());
    let env = environment();
    env.socket_text_stream(&listener.local_addr().unwrap().to_string())
        .flat_map("words.split")
        .key_by(KeyBy::Key)
        .window(Window::tumbling(Duration::from_millis(20)))
        .sum()
        .id("count")
        .add_sink(Sink::file(scratch.path("out.txt").to_str().unwrap(), FileMode::Create));
    let job = env.build().unwrap().start(Start::Fresh).unwrap();
    let (text, (mut socket, _)) = (random_text(9, 2000), listener.accept().unwrap());
    socket.write_all(text.as_bytes()).unwrap();

    let (control, words) = (job.control(), count_words(&text).values().sum::<i64>());
    wait_until("all is split", || control.status().step("split").unwrap().records == words as u64);
    control.drain();
    job.wait().unwrap();
    assert_eq!(sum_counts(&scratch.read("out.txt")), count_words(&text));
    assert_eq!(control.status().step("count").unwrap().state_entries, 0);
}

#[test]
fn cancelling_ends_a_job_whose_input_is_open() {
    let (env, listener) = (environment(), TcpListener::bind("127.0.0.1:0").unwrap());
    env.socket_text_stream(&listener.local_addr().unwrap().to_string()).add_sink(Sink::discard());
    let job = env.build().unwrap().start(Start::Fresh).unwrap();
    job.control().cancel();
    assert_eq!(job.wait().unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn a_mistake_in_the_builder_names_its_step() {
    let env = environment();
    env.add_source(Source::stdin()).key_by(KeyBy::Key).reduce("words.add").id("total").print();
    let error = env.execute().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert!(
        error
            .to_string()
            .starts_with("step `total`: `words.add` reads i64, but `stdin` gives text"),
        "{error}"
    );
}
