//! What a manifest and the ABI take on trust.

use super::{case, folder, test};

#[test]
fn a_hidden_global_is_named_whichever_result_the_case_expects() {
    let run = |expect| test("wrong", "flat_map = 'm.number'", &["send = ['a', 'b']", expect]);
    run("expect = [1, 2]")
        .fails(1, &["fresh instance for each record", "global", "+ { value = 1 }"]);
    run("expect = [1, 1]").fails(1, &["It passes with a fresh instance", "global"]);
}

#[test]
fn subtraction_is_not_associative() {
    let script = ["send = [{ key = 'a', value = 5 }, { key = 'a', value = 3 }]", "expect = [5, 2]"];
    test("wrong", "reduce = 'm.subtract'", &script).fails(
        1,
        &["`m.subtract` is marked associative", "(5, 3, 3) gives -1", "(3, 3, 5) gives -5"],
    );
}

#[test]
fn a_grouping_is_tried_where_no_order_tells() {
    let send =
        "send = [{ key = 'a', value = 1 }, { key = 'a', value = 4 }, { key = 'a', value = 2 }]";
    test("wrong", "aggregate = 'm.largest'", &[send, "expect = [1, 4, 4]"])
        .fails(1, &["the grouping", "(1) with (4, 2) gives 5"]);
    test("wrong", "reduce = 'm.halfway'", &[send, "expect = [1, 2.5, 2.25]"])
        .fails(1, &["`m.halfway`"]);
}

#[test]
fn random_numbers_repeat_and_are_not_taken_for_a_global() {
    let dir = folder(&case(
        "wrong",
        "flat_map = 'm.random'",
        &["send = ['a', 'b']", "expect_file = 'out.txt'"],
    ));
    dir.wasmill(&["test", "--update"]).ok();
    assert!(dir.wasmill(&["test"]).ok().stdout.contains("depends on random numbers"));
    assert_eq!(dir.read("out.txt").lines().collect::<std::collections::HashSet<_>>().len(), 2);
}
