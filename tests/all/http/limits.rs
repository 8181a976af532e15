//! Bodies that are too large or too slow, and jobs that are behind.

use super::rig::*;
use crate::formats::compress;

#[test]
fn a_body_is_limited_however_it_comes() {
    let dir = job("max_record = '100B'", ", max_body = '4KiB'", PRINT);
    let (job, address) = start(&dir);
    post(&address, "", "x\n".repeat(4 << 20)).is(413, "`max_body` limit of 4KiB");
    post(&address, "", compress("gzip", "\n".repeat(1 << 20))).is(413, "decompressed");
    post(&address, "", format!("ok\n{:101}", "x")).is(400, "line 2: the line is longer");
    let announced = "POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 4097\r\n\r\n";
    Client::connect(&address).send(announced).answer().is(413, "Connection: close");
    let mut chunked = Client::connect(&address);
    chunked.send("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n");
    chunked.send("2\r\nx\n\r\n".repeat(2049)).answer().is(413, "max_body");
    post(&address, &format!("X: {}\r\n", "x".repeat(200_000)), "x").is(431, "");
    post(&address, "", "x\n".repeat(2048)).is(200, "2048");
    assert_eq!(stop(job).lines().len(), 2048);
}

#[test]
fn a_slow_client_gets_408() {
    let dir = job("", ", timeout = '100ms'", PRINT);
    let (job, address) = start(&dir);
    let [mut head, mut body] = [(); 2].map(|()| Client::connect(&address));
    head.send("POST / HTTP/1.1\r\nContent-");
    body.send("POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf\n");
    body.answer().is(408, "`timeout` of 100ms");
    head.answer().is(408, "");
    assert_eq!(stop(job).stdout, "");
}

#[test]
fn silent_clients_give_their_places_up() {
    let dir = job("", ", timeout = '1h'", PRINT);
    let (job, address) = listening(spawn_with_descriptors(&dir, 64));
    let _silent: Vec<_> = (0..40).map(|_| Client::connect(&address)).collect();
    post(&address, "", "heard").is(200, "");
    assert_eq!(stop(job).says(&["32 clients, which is the limit"]).lines(), ["heard"]);
}

#[test]
fn unfinished_bodies_are_limited_together() {
    let dir = job("", ", timeout = '1h'", "{ sink = 'discard' }");
    let (_job, address) = start(&dir);
    let head = format!("POST / HTTP/1.1\r\nContent-Length: {}\r\n\r\n", 16 << 20);
    let mut hoarders = [(); 4].map(|()| Client::connect(&address));
    for hoarder in &mut hoarders {
        hoarder.send(&head).send(vec![b'x'; (16 << 20) - 1]);
    }
    // Just this much is left.
    post(&address, "", "four").is(200, "");
    let mut client = Client::connect(&address);
    client.send("POST / HTTP/1.1\r\nContent-Length: 16777216\r\n\r\n").send(vec![b'x'; 5]);
    let any_is_refused = || {
        hoarders.iter().chain([&client]).any(|client| {
            rustix::io::ioctl_fionread(client.0.get_ref()).is_ok_and(|unread| unread > 0)
        })
    };
    wait_until("one is refused", any_is_refused);
    drop((hoarders, client));
    wait_until("there is room again", || post(&address, "", "more than four").status == 200);
}

#[test]
fn a_job_that_is_behind_answers_429_and_a_stop_processes_all_that_it_took() {
    for top in ["", CHECKPOINT] {
        let dir = job(top, ", max_backlog = '8KiB', rate = 0.001", OUT);
        let (job, address) = start(&dir);
        let (mut client, mut taken) = (Client::connect(&address), String::new());
        for line in (0..).map(|n| format!("{n:0500}\n")) {
            let answer = client.post(&line);
            if answer.status != 200 || taken.len() > 16 << 10 {
                answer.is(429, "Retry-After: 1");
                break;
            }
            taken += &line;
        }
        stop(job);
        assert_eq!(dir.read("out.txt"), taken);
    }
}

#[test]
fn a_job_that_is_stopping_answers_503() {
    let dir = job("", "", PRINT);
    // Nobody reads its output yet, so it cannot end.
    let (mut output, pipe) = std::io::pipe().unwrap();
    let (mut job, address) = listening(Running::spawn_into(dir.command(RUN), pipe));
    let lines = format!("{:0999}\n", 0).repeat(2000);
    post(&address, "", &lines).is(200, "2000");
    job.signal(rustix::process::Signal::TERM);
    wait_until("it is stopping", || post(&address, "", "").status != 200);
    post(&address, "", "late").is(503, "the job is stopping");
    assert!(std::io::read_to_string(&mut output).unwrap() == lines);
    job.wait().ok();
}
