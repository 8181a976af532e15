//! The port through an apply and a worker's death, and in a Rust program.

use wasmill::{Environment, FileMode, Http, Sink, Source, Start};

use super::rig::*;
use crate::checkpoints::rig::numbers;
use crate::workers::{TWO, kill_worker, workers};

#[test]
fn a_client_posts_on_through_applies() {
    for top in ["", CHECKPOINT] {
        let dir = job(top, "", OUT);
        let (job, address) = start(&dir);
        await_control(&dir);
        let (mut client, mut sent) = (Client::connect(&address), 0);
        for steps in [format!("{{ filter = 'true' }}, {OUT}"), OUT.to_owned()] {
            write_job(&dir, top, "", &steps);
            let mut apply = dir.spawn(&["apply", "job", "job.toml"]);
            wait_until("it is applied", || {
                client.post(sent.to_string()).is(200, "");
                sent += 1;
                apply.has_ended()
            });
            apply.wait().ok();
        }
        dir.write("other.toml", dir.read("job.toml").replace("'in'", "'renamed'"));
        dir.wasmill(&["apply", "job", "other.toml"]).fails(1, &["--drop-state in"]);
        client.post(sent.to_string()).is(200, "");
        dir.wasmill(&["stop", "job", "--drain"]).ok();
        job.wait().ok();
        assert_eq!(dir.read("out.txt"), numbers(sent + 1));
    }
}

#[test]
fn a_record_with_no_time_is_taken_once_a_step_reads_the_errors() {
    let timed = ", format = 'jsonl', event_time = { field = 'at' }";
    let dir = job("", timed, OUT);
    let (job, address) = start(&dir);
    post(&address, "", "{}").is(400, "`at`");
    await_control(&dir);
    write_job(&dir, "", timed, &format!("{OUT}, {{ sink = 'stdout', input = 'in.errors' }}"));
    dir.wasmill(&["apply", "job", "job.toml"]).ok();
    wait_until("it is taken", || post(&address, "", "{}").status == 200);
    assert_eq!(stop(job).json().len(), 1);
}

#[test]
fn a_client_posts_on_while_workers_die() {
    let count = "{ id = 'n', key_by = { constant = 'all' }, reduce = 'count' }";
    let top = CHECKPOINT.replace("1h", "50ms");
    let dir = job(&top, "", &format!("{count}, {OUT}"));
    let (job, address) = listening(dir.spawn(TWO));
    let mut client = Client::connect(&address);
    for restarts in 0..3 {
        (0..20).for_each(|_| client.post("a\nb").is(200, ""));
        kill_worker(&dir, restarts);
        (0..20).for_each(|_| client.post("a\nb").is(200, ""));
    }
    workers(&dir, 3);
    stop(job);
    assert_eq!(dir.read("out.txt"), (1..=240).map(|n| format!("all\t{n}\n")).collect::<String>());
}

#[test]
fn a_rewind_is_refused() {
    let dir = Scratch::default();
    let steps = format!("{{ id = 'in', {HTTP} }}, {{ flat_map = 'wordcount.split' }}, {OUT}");
    dir.job(&["wordcount"], &format!("{CHECKPOINT}\nstep = [{steps}]"));
    let _job = start(&dir);
    await_control(&dir);
    let rewind = dir.wasmill(&["rollback", "job", "wordcount", "--rewind"]);
    rewind.fails(1, &["the source `in` (http) cannot replay"]);
}

#[test]
fn a_program_serves_http_and_has_the_port_back_when_its_job_ends() {
    let dir = Scratch::default();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    for body in ["first", "second"] {
        let env = Environment::new("embedded");
        env.add_source(Source::http(Http::listen(&port.to_string()).token("t")))
            .add_sink(Sink::file(dir.path("out.txt").to_str().unwrap(), FileMode::Append));
        let job = env.build().unwrap().start(Start::Fresh).unwrap();
        post(&port.to_string(), "Authorization: Bearer t\r\n", body).is(200, "");
        job.control().stop();
        job.wait().unwrap();
    }
    assert_eq!(dir.read("out.txt"), "first\nsecond\n");
}
