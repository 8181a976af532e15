//! A misspelt name in an expression must not pass for missing values.

use super::*;

const STEPS: [&str; 6] = [
    "{ id = 'it', filter = 'amuont IS NULL' }",
    "{ id = 'it', select = 'user, amuont' }",
    "{ id = 'it', select = '*', event_time = { expr = 'amuont * 1000' } }",
    "{ id = 'it', key_by = { expr = 'amuont' }, reduce = 'count' }",
    "{ id = 'it', key_by = { field = 'user' }, aggregate = { total = 'sum(amuont)' } }",
    "{ id = 'it', top = 1, order_by = 'amuont' }",
];

#[test]
fn a_name_that_no_record_has_fails_the_job_before_any_result() {
    for step in STEPS {
        for records in [2, 5000] {
            let input = lines(&["{'user':'a','amount':1}"]).repeat(records);
            let run = job("parallelism = 2", &[STDIN, step, PRINT]).run(input);
            assert_eq!(run.fails(1, &["`amuont` is missing", "did you mean `amount`?"]).stdout, "");
        }
        let dir = job("", &["{ source = 'file', path = 'in.csv' }", step, PRINT]);
        dir.write("in.csv", "user,amount\na,1\n");
        if !step.contains("event_time") {
            dir.wasmill(RUN).fails(1, &["missing from its header", "did you mean `amount`?"]);
        }
    }
}

#[test]
fn a_name_that_one_subtask_finds_serves_all() {
    let dir =
        job("parallelism = 3", &["{ source = 'file', path = 'in' }", "{ select = 'rare' }", PRINT]);
    dir.write("in/a.jsonl", lines(&["{'n':1}"]).repeat(3000));
    dir.write("in/b.jsonl", lines(&["{'n':2}", "{'rare':true}"]));
    let run = dir.wasmill(RUN).ok();
    assert_eq!((run.lines().len(), run.stdout.matches("true").count()), (3002, 1));
}

#[test]
fn a_name_under_a_side_that_never_matched_is_no_mistake() {
    let run = job("", &[STDIN, "{ select = 'a.n, b.amount' }", PRINT])
        .run(lines(&["{'a':{'n':1},'b':null}"]));
    assert_printed(run, &["{'n':1,'amount':null}"]);
}

#[test]
fn neither_is_a_field_there() {
    let sum = "{ id = 'sum', reduce = 'sum', key_by = { field = 'k' }, field = '/pay/amount' }";
    let dir = job("", &[STDIN, sum, PRINT]);
    dir.run(lines(&["{'k':1,'pay':null}"])).ok();
    let misspelt = lines(&["{'k':1,'pay':null}", "{'k':1,'pay':{'amont':2}}"]);
    dir.run(misspelt).fails(1, &["/pay/amont"]);
    let dotted = job("", &[STDIN, &sum.replace("/pay/amount", "pay.amount"), PRINT]);
    dotted.run(lines(&["{'k':1,'pay':{'amount':2}}"])).fails(1, &["\"/pay/amount\""]);
}

#[test]
fn a_name_that_was_found_stays_found_after_a_resume_and_its_step_may_go() {
    let dir = job(CHECKPOINT, &[STDIN, "{ select = 'rare' }", PRINT]);
    for (record, printed) in [("{'rare':1}", "{'rare':1}"), ("{'n':1}", "{'rare':null}")] {
        let mut running = dir.spawn(RUN);
        running.send(lines(&[record]).repeat(1500));
        await_lines(&mut running, &[printed; 1500]);
        stop(running);
    }
    write(&dir, CHECKPOINT, &[STDIN, PRINT]);
    assert_printed(dir.run(lines(&["{'n':2}"])).says(&["resuming"]), &["{'n':2}"]);
}
