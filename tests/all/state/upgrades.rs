//! Named states under another function or module.

use wasmill_tests::wasm;

use super::*;

fn keyed(function: &str) -> String {
    format!("{{ id = 'kept', key_by = {{ field = 'user' }}, {function} }}")
}

#[test]
fn a_swap_migrates_them_also_from_the_disk() {
    let top = every(NEVER) + "state.memory = '256KiB'";
    let dir = folder(&top, &[FOLLOW, &keyed("aggregate = 'equal-a.tally'"), PRINT]);
    let users: Vec<_> = (0..3000).map(|n| format!("user-{n}")).collect();
    let round = |amount| events(&users.iter().map(|user| (&**user, amount, 0)).collect::<Vec<_>>());
    let all_are =
        |output: String, total| assert_eq!(output.matches(&format!("\t{total}\n")).count(), 3000);

    let mut running = dir.spawn(RUN);
    all_are(process(&dir, &mut running, &round(1)), 1);
    await_control(&dir);
    dir.wasmill(&["swap", "job", "equal-a", wasm("equal-b").to_str().unwrap()]).ok();
    all_are(process(&dir, &mut running, &round(2)), 3);
    dir.wasmill(&["rollback", "job", "equal-a"]).ok();
    all_are(process(&dir, &mut running, &round(4)), 7);
    stop(running);
    all_are(run_on(&dir, &["-p", "2"], &round(1)), 8);
}

#[test]
fn one_that_the_function_has_lost_or_changed_is_refused_by_name() {
    let dir = folder(&every(NEVER), &[FOLLOW, &keyed("process = 'history.append'"), PRINT]);
    run_on(&dir, &[], &visits([1]));
    for (function, why) in
        [("history.distinct", "no longer has"), ("conform-rust.store", "now a list of i64")]
    {
        write(&dir, &every(NEVER), &[FOLLOW, &keyed(&format!("process = '{function}'")), PRINT]);
        dir.wasmill(RUN).fails(1, &["`items`, a list of text", why, "--drop-state kept"]);
    }
}
