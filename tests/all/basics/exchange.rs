//! Partitioners, unions and the buffer timeout.

use std::collections::BTreeMap;

use wasmill_tests::Scratch;

/// For each of three subtasks, how many of 90 lines it logged.
fn spread(settings: &str) -> Vec<usize> {
    let toml = format!(
        r#"step = [
            {{ source = "stdin" }},
            {settings}
            {{ sink = "stdout" }},
        ]"#
    );
    let input: String = (0..90).map(|line| format!("k{line} item\n")).collect();
    let run = Scratch::with_job(&["shapes"], &toml).run(input).ok();
    let counts: Vec<_> =
        (0..3).map(|subtask| run.stderr.matches(&format!("[probe#{subtask}]")).count()).collect();
    assert_eq!(run.lines().len(), counts.iter().sum::<usize>());
    counts
}

#[test]
fn each_partitioner_shares_records_out_in_its_way() {
    let probe = |partition: &str| {
        format!(
            r#"{{ id = "probe", flat_map = "shapes.basket", parallelism = 3, partition = "{partition}" }},"#
        )
    };
    assert_eq!(spread(&probe("rebalance")), [30, 30, 30]);
    assert_eq!(spread(&probe("broadcast")), [90, 90, 90]);
    assert_eq!(spread(&probe("global")), [90, 0, 0]);
    // Of two producers, the first feeds two consumers and the second feeds one.
    let two = r#"{ flat_map = "shapes.trim", parallelism = 2 },"#;
    assert_eq!(spread(&(two.to_owned() + &probe("rescale"))), [23, 22, 45]);
    let first_of_three = r#"{ flat_map = "shapes.trim", parallelism = 3, partition = "global" },"#;
    assert_eq!(
        spread(&(first_of_three.to_owned() + &probe("forward").replace(" }", ", chain = false }"))),
        [90, 0, 0]
    );
}

#[test]
fn a_keys_records_stay_in_order_across_the_shuffle() {
    let toml = r#"parallelism = 5
    step = [
        { source = "stdin" },
        { flat_map = "wordcount.split", parallelism = 1 },
        { id = "count", process = "counter-v1.count" },
        { sink = "stdout" },
    ]"#;
    let text = super::random_text(6, 10_000);
    let run = Scratch::with_job(&["wordcount", "counter-v1"], toml).run(&text).ok();
    let mut seen = BTreeMap::new();
    for (word, count) in run.stdout.lines().map(|line| line.split_once("\tv1:").unwrap()) {
        let seen = seen.entry(word).or_insert(0);
        *seen += 1;
        assert_eq!(count, seen.to_string());
    }
    assert_eq!(seen, super::count_words(&text));
}

#[test]
fn a_union_keeps_each_inputs_type_and_tells_a_function_which_it_is() {
    let toml = r#"step = [
        { id = "lines", source = "stdin" },
        { id = "length", flat_map = "shapes.length" },
        { id = "upper", input = "lines", flat_map = "shapes.upper" },
        { id = "both", input = ["lines", "upper"], flat_map = "shapes.describe" },
        { input = ["length", "both"], sink = "stdout" },
    ]"#;
    let run = Scratch::with_job(&["shapes"], toml).run("abc\n").ok();
    assert_eq!(run.sorted(), ["3", "ABC by input 1", "abc by input 0"]);
}

#[test]
fn a_part_filled_buffer_waits_for_the_timeout_or_the_end() {
    let toml = r#"buffer_timeout = "1h"
    step = [
        { id = "lines", source = "stdin" },
        { sink = "file", path = "far.txt", chain = false },
        { sink = "stdout" },
    ]"#;
    let scratch = Scratch::with_job(&[], toml);
    let mut job = scratch.spawn(&["run", "job.toml"]);
    job.send("held\n");
    job.wait_for(|output| output == "held\n");
    std::thread::sleep(std::time::Duration::from_millis(100));
    assert_eq!(scratch.read("far.txt"), "");
    job.finish().ok();
    assert_eq!(scratch.read("far.txt"), "held\n");
}
