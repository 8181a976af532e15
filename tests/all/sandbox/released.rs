//! A stored module of each released ABI version.

use wasmill_tests::{Scratch, repo};

use super::{divert, errors};

#[test]
fn a_module_of_version_1_runs_every_kind_of_function_that_it_has() {
    let steps = "modules.m.path = 'm.wasm'\n\
         [[step]]\nsource = 'stdin'\n\
         [[step]]\nid = 'length'\nflat_map = 'm.length'\n\
         [[step]]\nid = 'add'\nkey_by = { constant = 'sum' }\nreduce = 'm.add'\n\
         [[step]]\nid = 'tally'\nkey_by = { constant = 'tally' }\nprocess = 'm.tally'\n\
         [[step]]\ninput = ['add', 'tally']\nsink = 'stdout'\n";
    let scratch = Scratch::with_job(&[], &(steps.to_owned() + &divert("length")));
    scratch.write("m.wasm", wat::parse_file(repo("tests/data/abi/v1.wat")).unwrap());

    let job = scratch.run("one\n\nthree\n").ok();
    assert_eq!(job.sorted(), ["sum\t3", "sum\t8", "tally\t11"]);
    assert_eq!(errors(&scratch)[0]["error"], "is empty");
}
