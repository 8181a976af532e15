//! Input and checkpoints on SeaweedFS, on loopback, beside the same jobs on local files.

#[allow(dead_code, reason = "the tests use the rest of it")]
#[path = "../../tests/src/s3.rs"]
mod server;

use anyhow::{Result, ensure};

use crate::kafka::broker;
use crate::rig::{Rig, Runs, Target, compare, skip};

const ROWS: usize = 4_000_000;

pub fn rows(rig: &Rig) -> Result<()> {
    let s3 = match server::S3::shared() {
        Ok(server) => server.prefix(),
        Err(why) => return skip("the rows for S3", &why),
    };
    let rows = rig.shrunk(ROWS);
    rig.lines("orders.jsonl", rows, |n| format!(r#"{{"id":{n},"user":"u{}"}}"#, n % 100_000))?;
    s3.put("orders.jsonl", rig.read("orders.jsonl")?);
    let job = |name: &str, input: &str, top: &str| -> Result<_> {
        let toml = format!(
            r#"{top}
            step = [
                {{ id = "in", source = "file", path = "{input}" }},
                {{ id = "n", key_by = {{ field = "user" }}, reduce = "count", window = {{ tumbling = "10000d" }} }},
                {{ sink = "stdout" }},
            ]"#
        );
        std::fs::write(rig.path(name), toml)?;
        let mut command = rig.wasmill(&["run", name, "--fresh"]);
        command.env_remove("AWS_ENDPOINT_URL_S3").env_remove("AWS_SESSION_TOKEN");
        command.envs(s3.server.variables()).env("WASMILL_LOG", "error");
        Ok(command)
    };
    let saving = |dir: &str| format!(r#"checkpoint = {{ dir = "{dir}", every = "200ms" }}"#);
    let [file, object, local, remote] = rig.race([
        job("file.toml", "orders.jsonl", "")?,
        job("object.toml", &s3.url("orders.jsonl"), "")?,
        job("local.toml", "orders.jsonl", &saving("state"))?,
        job("remote.toml", "orders.jsonl", &saving(&s3.url("state")))?,
    ])?;
    for output in ["out0", "out1", "out2", "out3"] {
        ensure!(rig.read(output)?.lines().count() == rows.min(100_000), "{output} lacks keys");
    }
    let rate = |runs: &Runs| runs.of(|usage| rows as f64 / usage.wall / 1e6);
    let what = "a count by key over an object: records a second";
    compare(what, rate(&object), "a local file", rate(&file), "million", Target::None);
    let what = "five checkpoints a second to S3, 100,000 keys: records a second";
    compare(what, rate(&remote), "a local folder", rate(&local), "million", Target::None);
    Ok(())
}
