//! Who is shown records. A job that listens on every interface is reached through loopback.

use wasmill_tests::{Running, Scratch, wait_until, wasm};

use super::chromium::Chromium;
use super::rig::{Served, echo_job};

const TOKEN: &str = "s3cret+/=";

/// A job in which a failed record, its error and the reason of a refused swap all say `b objects`.
fn served(address: &str, token: &str) -> Served {
    let job = format!(
        "modules.m.path = {:?}\nstep = [{{ source = 'stdin' }}, {{ id = 'it', flat_map = 'm.stamp' }},
        {{ id = 'parse', flat_map = 'events.parse' }}, {{ input = 'parse.errors', sink = 'discard' }}]",
        wasm("tally-a")
    );
    let mut served = Served::with_token(Scratch::with_job(&["events"], &job), address, token);
    served.job.send("error\n\"b objects\"\n");
    served.wait_for("/steps/3/records", |records| records == 2);
    wait_until("the job takes commands", || served.dir.wasmill(&["status", "job"]).code == Some(0));
    let swap = ["swap", "job", "m", &wasm("tally-b").display().to_string()];
    served.dir.wasmill(&swap).fails(1, &["b objects"]);
    served
}

/// How many of the three texts a request is shown.
fn shown(served: &Served, path: &str, authorization: &str) -> usize {
    let reply = served.send(&format!("GET {path} HTTP/1.1\r\n{authorization}\r\n"));
    assert_eq!(reply.code, 200);
    reply.body.matches("b objects").count()
}

#[test]
fn beyond_loopback_no_token_means_everything_but_records() {
    assert_eq!(shown(&served("0", ""), "/status", ""), 3);
    let served = served("0.0.0.0:0", "");
    for path in ["/status", "/status.json", "/metrics"] {
        assert_eq!(shown(&served, path, ""), 0);
        assert_eq!(shown(&served, path, "Authorization: Bearer \r\n"), 0);
    }
    let status = served.status();
    assert_eq!(status["recent_errors"][0]["step"], "parse");
    assert!(status["swaps"][0]["refused"].is_string() && status["steps"][2]["errors"] == 2);
    assert!(served.job.stderr().contains("WASMILL_HTTP_TOKEN"));
    assert!(served.dir.wasmill(&["status", "job", "--json"]).stdout.contains("b objects"));
}

#[test]
fn a_token_that_is_set_is_needed_on_any_address() {
    for address in ["0.0.0.0:0", "0"] {
        let served = served(address, TOKEN);
        assert_eq!(shown(&served, "/status", &format!("authorization: bearer {TOKEN}\r\n")), 3);
        assert_eq!(shown(&served, "/status", ""), 0);
        for wrong in ["Bearer s3cret", "Bearer s3cret+/=x", "Bearer s3cret+/+", "Basic s3cret+/="] {
            assert_eq!(shown(&served, "/status", &format!("Authorization: {wrong}\r\n")), 0);
        }
        assert!(!served.job.stderr().contains(TOKEN));
    }
}

#[test]
fn a_token_that_an_address_cannot_carry_is_refused() {
    let dir = echo_job();
    let mut command = dir.command(&["run", "job.toml", "--http", "0"]);
    command.env("WASMILL_HTTP_TOKEN", "two words");
    Running::spawn(command).finish().fails(2, &["WASMILL_HTTP_TOKEN"]);
}

#[test]
fn the_page_takes_the_token_from_its_address() {
    let Some(chromium) = Chromium::find() else { return };
    let mut served = served("0.0.0.0:0", TOKEN);
    let page = chromium.watch(&mut served, |_, _| {});
    assert!(page.step("parse").contains("errors 2") && !page.0.contains("b objects"), "{}", page.0);
    let page = chromium.watch_at(&format!("/#token={TOKEN}"), &mut served, |_, _| {});
    assert_eq!(page.0.matches("b objects").count(), 3, "{}", page.0);
}
