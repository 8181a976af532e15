//! The page, in a real browser.

use rustix::process::Signal;
use wasmill_tests::wait_until;

use super::chromium::Chromium;
use super::rig::{MARKUP, Served};

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in {text:?}");
    }
}

#[test]
fn the_graph_is_drawn_and_follows_records_and_swaps() {
    let Some(chromium) = Chromium::find() else { return };
    let mut served = Served::branches();
    let old = served.counter_hash();
    let page = chromium.watch(&mut served, |served, poll| {
        if poll == 2 {
            assert_eq!(served.swap_counter("counter-v2"), Some(0));
            assert_eq!(served.swap_counter("wordcount"), Some(1));
            served.job.send("{\"user\":\"cy\",\"amount\":1,\"ts\":61001}\n");
            served.wait_for("/steps/4/records", |records| records == 7);
            served.wait_for("/steps/2/watermark", |watermark| watermark == 61_000);
        }
    });
    let new = served.counter_hash();
    assert_eq!(page.text("span", "state"), "running");
    assert_eq!(page.text("p", "notice"), "");
    assert_has(&page.step("lines"), &["/s source stdin", "records 6"]);
    assert_has(&page.step("parse"), &["flat_map events.parse", "errors 1", "in guest"]);
    assert_has(&page.step("total"), &["late 1", "1970-01-01 00:01:01Z", "held by parse#0"]);
    assert_has(&page.step("visits"), &[&new[..12], "state 3"]);
    assert_has(&page.step("out"), &["reads total, visits", "records 7", "latency p99"]);
    assert_has(&page.text("ul", "modules"), &[&format!("counter-v1 {new:.12}")]);
    assert_has(&page.text("ul", "swaps"), &[&format!("{old:.12} → {new:.12}"), "refused: "]);

    let status = served.status();
    let chains = status["chains"].as_array().unwrap();
    let subtasks = chains.iter().flat_map(|chain| chain["subtasks"].as_array().unwrap());
    assert_eq!(page.0.matches("class=\"chain\"").count(), chains.len());
    assert_eq!(page.0.matches("class=\"subtask\"").count(), subtasks.count());
    let mut edges = page.texts("<g class=\"edge", "</g>");
    edges.sort();
    assert_eq!(edges, ["hash", "hash", "rebalance", "rebalance", "rebalance errors"]);
    assert!(!page.0.contains("NaN") && !page.0.contains("undefined"), "{}", page.0);
}

#[test]
fn backpressure_shows_above_the_slow_step() {
    let Some(chromium) = Chromium::find() else { return };
    let page = chromium.watch(&mut Served::stalled(), |_, _| {});
    assert_eq!(page.texts("<div class=\"subtask\"", "</div>"), ["0 100% 0/s", "0 0% 0/s"]);
    assert_has(&page.0, &["class=\"bad\" style=\"width: 100%;\""]);
}

#[test]
fn records_and_names_stay_text() {
    let Some(chromium) = Chromium::find() else { return };
    let page = chromium.watch(&mut Served::branches(), |_, _| {});
    let escaped = MARKUP.replace('<', "&lt;").replace('>', "&gt;");
    assert_has(&page.text("ul", "errors"), &["parse", &escaped]);
    assert_has(&page.text("h1", "name"), &["&lt;b&gt;shop&lt;/b&gt;"]);
    assert_has(&page.0, &["Wasmill</title>"]);
    assert_eq!(page.0.matches("<img").count(), 1, "the logo is the only image");
}

#[test]
fn the_page_says_when_the_job_is_gone_and_keeps_its_last_figures() {
    let Some(chromium) = Chromium::find() else { return };
    let mut served = Served::echo("0");
    served.job.send("a\nb\n");
    served.wait_for("/steps/1/records", |records| records == 2);
    let page = chromium.watch(&mut served, |served, poll| {
        if poll == 2 {
            served.job.signal(Signal::TERM);
            wait_until("the job ends", || served.job.has_ended());
        }
    });
    assert_eq!(page.text("span", "state"), "gone");
    assert_has(&page.text("p", "notice"), &["does not answer", "These figures are from"]);
    assert_has(&page.step("out"), &["records 2"]);
}
