//! The file sink that rolls, on disk and on S3, and a sink's `errors`.

mod changes;
mod formats;
mod kills;
mod paths;
mod resume;
mod s3;

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use wasmill_tests::{Running, Scratch};

use crate::checkpoints::rig::RUN;

const CHECKPOINTS: &str = "checkpoint = { dir = 'state', every = '5ms' }";
const BY_SHOP: &str = "path = 'out/{shop}/part-{n}.jsonl'";

/// The text of each file, by its name.
pub type Files = BTreeMap<String, String>;

/// Writes a job from standard input to the sink `out`, which has `keys`. It echoes its input, so
/// that a test knows what it has read.
fn write_job(dir: &Scratch, top: &str, keys: &str) {
    let steps = format!(
        "{{ id = 'in', source = 'stdin', format = 'jsonl' }}, {{ sink = 'stdout' }},
         {{ id = 'out', sink = 'file', envelope = false, {keys} }}"
    );
    dir.job(&[], &format!("{top}\nstep = [{steps}]"));
}

fn job(top: &str, keys: &str) -> Scratch {
    let dir = Scratch::default();
    write_job(&dir, top, keys);
    dir
}

/// Starts a job of [`write_job`], and returns once it has read the [`orders`] with these ids.
#[track_caller]
fn feed(dir: &Scratch, ids: Range<usize>) -> Running {
    let mut running = dir.spawn(RUN);
    running.send(orders(ids.clone()));
    running.wait_for(|echo| echo.lines().count() == ids.len());
    running
}

/// Orders from three shops.
fn orders(ids: Range<usize>) -> String {
    ids.map(|id| format!("{{\"id\":{id},\"shop\":\"s{}\"}}\n", id % 3)).collect()
}

/// It panics if compressed `bytes` are not whole.
fn unpack(name: &str, bytes: &[u8]) -> String {
    let mut text = String::new();
    match name.rsplit('.').next() {
        Some("gz") => flate2::read::GzDecoder::new(bytes).read_to_string(&mut text),
        Some("zst") => zstd::Decoder::new(bytes).unwrap().read_to_string(&mut text),
        _ => { bytes }.read_to_string(&mut text),
    }
    .expect(name);
    text
}

/// All that is below `out`, whether hidden or not.
pub fn files(dir: &Scratch) -> Files {
    fn add(root: &Path, folder: &Path, files: &mut Files) {
        for path in fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()) {
            let name = path.strip_prefix(root).unwrap().to_str().unwrap();
            if path.is_dir() {
                add(root, &path, files);
            } else if !name.ends_with(".tmp") || cfg!(target_os = "linux") {
                files.insert(name.to_owned(), unpack(name, &fs::read(&path).unwrap()));
            }
        }
    }
    let mut files = Files::new();
    add(&dir.path("out"), &dir.path("out"), &mut files);
    files
}

/// The ids of the orders in `files`, in order.
fn ids(files: &Files) -> Vec<usize> {
    let id = |line: &str| {
        let order: serde_json::Value = serde_json::from_str(line).expect(line);
        order["id"].as_u64().unwrap() as usize
    };
    let mut ids: Vec<_> = files.values().flat_map(|text| text.lines()).map(id).collect();
    ids.sort_unstable();
    ids
}

#[track_caller]
fn assert_each_once(files: &Files, expected: Range<usize>) {
    let found = ids(files);
    let difference = found.iter().zip(expected.clone()).find(|(a, b)| *a != b);
    assert_eq!((difference, found.len()), (None, expected.len()));
}
