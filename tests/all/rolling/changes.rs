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
