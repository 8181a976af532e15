//! Who may post, and jobs that cannot serve.

use super::rig::*;

#[test]
fn only_a_post_with_the_token_is_taken_and_the_token_is_shown_nowhere() {
    let dir = job(CHECKPOINT, ", token = 'hunter2'", PRINT);
    let (job, address) = start(&dir);
    for wrong in
        ["", "Bearer", "Bearer hunter", "Bearer hunter22", "Bearer hunter3", "Basic hunter2"]
    {
        post(&address, &format!("Authorization: {wrong}\r\n"), "no").is(401, "Bearer");
    }
    post(&address, "", "no").is(401, "Authenticate: Bearer");
    let get = "GET / HTTP/1.1\r\nAuthorization: Bearer hunter2\r\n\r\n";
    Client::connect(&address).send(get).answer().is(405, "Allow: POST");
    post(&address, "Authorization: bearer hunter2\r\n", "yes").is(200, "");

    await_control(&dir);
    dir.write("other.toml", dir.read("job.toml").replace("hunter2", "hunter4"));
    let mut runs = vec![
        dir.wasmill(&["plan", "job.toml"]).ok(),
        dir.wasmill(&["status", "job", "--json"]).ok(),
        dir.wasmill(&["apply", "job", "other.toml"]).fails(1, &["takes a restart"]),
    ];
    runs.push(stop(job));
    assert_eq!(runs[3].lines(), ["yes"]);
    assert!(!format!("{runs:?}").contains("hunter"), "{runs:?}");
    for file in fs::read_dir(dir.path("state")).unwrap() {
        let bytes = fs::read(file.unwrap().path()).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("hunter"));
    }
}

#[test]
fn a_web_page_cannot_post_to_a_source_without_a_token() {
    let dir = job("", "", PRINT);
    let (job, address) = start(&dir);
    post(&address, "Origin: null\r\n", "no").is(403, "web page");
    Client::connect(&address).send("no HTTP at all\r\n\r\n").answer().is(400, "");
    post(&address, "", "yes").is(200, "");
    assert_eq!(stop(job).lines(), ["yes"]);
}

#[test]
fn settings_that_are_unsafe_or_wrong_are_refused() {
    for (keys, words) in [
        ("listen = '0.0.0.0:8080'", "needs a `token`"),
        ("listen = '[::]:8080'", "needs a `token`"),
        ("listen = 0, token = ''", "`token` is empty"),
        ("listen = 0, token = 'a b'", "no space"),
        ("listen = 'nowhere'", "HOST:PORT"),
        ("token = 't'", "`listen` is missing"),
        ("listen = 0, records = '/rows'", "is for JSON"),
    ] {
        let dir = printing("", &format!("source = 'http', {keys}"), "");
        dir.wasmill(&["check", "job.toml"]).fails(2, &[words]);
    }
    let dir = job(CHECKPOINT, "", OUT);
    assert_eq!(dir.wasmill(&["check", "job.toml"]).ok().stderr, "");
    dir.wasmill(&["run", "job.toml", "--until-caught-up"]).fails(2, &["`in` serves http"]);
}

#[test]
fn a_plain_socket_turns_http_away_and_still_reads_a_log_of_requests() {
    let dir = printing("", "source = 'socket', listen = 0", "");
    let (mut job, address) = start(&dir);
    post(&address, "", "no\n".repeat(100_000)).is(400, "source = \"http\"");
    let mut slow = Client::connect(&address);
    slow.send("GE").send("T / HTTP/1.1\r\n").send("Host: h\r\n\r\n").answer().is(400, "http");

    Client::connect(&address).send("GET /a HTTP/1.1\r\nGET /b HTTP/1.1\r\n");
    await_line(&mut job, "GET /b HTTP/1.1");
    Client::connect(&address).send("POST");
    let log = assert_prints(job, &["GET /a HTTP/1.1", "GET /b HTTP/1.1", "POST"]);
    assert!(log.contains("source = \"http\""), "{log}");
}
