//! A running job's changes, and workers.

use super::*;

#[test]
fn applies_rescale_the_sink_and_change_its_path() {
    for top in ["", CHECKPOINTS] {
        let dir = job(top, BY_SHOP);
        let mut running = feed(&dir, 0..10);
        let mut apply_then = |args: &[&str], ids: Range<usize>| {
            dir.wasmill(&[&["apply", "job", "job.toml"], args].concat()).ok();
            assert_each_once(&files(&dir), 0..ids.start);
            running.send(orders(ids.clone()));
            running.wait_for(|echo| echo.lines().count() == ids.end);
        };
        apply_then(&["-p", "3"], 10..20);
        write_job(&dir, top, "path = 'out/new-{n}.jsonl'");
        apply_then(&["-p", "2"], 20..30);
        running.finish().ok();
        assert_each_once(&files(&dir), 0..30);
    }
}

#[test]
fn it_runs_beside_workers() {
    let steps = format!(
        "{{ source = 'stdin', format = 'jsonl' }}, {{ select = 'id, shop' }},
         {{ sink = 'file', envelope = false, {BY_SHOP} }}"
    );
    let dir = Scratch::with_job(&[], &format!("{CHECKPOINTS}\nstep = [{steps}]"));
    let mut running = dir.spawn(&["run", "job.toml", "-p", "2", "--workers", "2"]);
    running.send(orders(0..1000));
    running.finish().ok();
    assert_each_once(&files(&dir), 0..1000);
}

#[test]
fn flink_is_refused_by_name() {
    let unused = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let flink = format!("http://{}", unused.local_addr().unwrap());
    for (keys, what) in [
        ("path = 'out/{n}.txt'", "a `path` with patterns or compression"),
        ("path = 'out.txt.gz'", "a `path` with patterns or compression"),
        ("path = 'out', roll = { every = '1h' }", "`roll`"),
    ] {
        let steps = format!("{{ source = 'file', path = 'in' }}, {{ sink = 'file', {keys} }}");
        let dir = Scratch::with_job(&[], &format!("step = [{steps}]"));
        dir.write("in", "");
        let submit = dir.wasmill(&["submit", "job.toml", "--flink", &flink]);
        submit.fails(2, &[&format!("{what} has no equal on Flink")]);
    }
}
