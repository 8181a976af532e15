//! How long `wasmill test` takes.

use anyhow::{Result, ensure};

use crate::rig::{Rig, Target, row};

const CASES: usize = 100;

pub fn rows(rig: &Rig) -> Result<()> {
    let case = |n| {
        format!(
            r#"[[case]]
            name = "case {n}"
            step = [{{ flat_map = "words.split" }}, {{ reduce = "words.add", window = {{ tumbling = "5s" }} }}]
            script = [
              {{ send = {{ value = "to be {n}", time = 1000 }} }},
              {{ restart = true }},
              {{ send = {{ value = "to be", time = 2000 }} }},
              {{ watermark = 4999 }},
              {{ expect = [{{ key = "to", value = 2 }}, {{ key = "be", value = 2 }}, 1], any_order = true }},
            ]
            "#
        )
    };
    let module = "modules.words.path = \"${WASM}/wordcount.wasm\"\n".to_owned();
    std::fs::write(rig.path("many.test.toml"), module + &(0..CASES).map(case).collect::<String>())?;
    ensure!(rig.wasmill(&["test"]).output()?.status.success(), "a case failed");
    let [runs] = rig.race([rig.wasmill(&["test"])])?;
    ensure!(rig.read("out0")?.contains(&format!("{CASES} passed")), "some cases did not run");
    let took = runs.of(|usage| usage.wall * 1e3);
    let what = "100 cases of two steps and a restart, on a cached Rust module";
    row(what, took.show("ms"), "one second", took.median / 1e3, Target::AtMost(1.0));
    Ok(())
}
