//! The gap that a swap leaves in a busy job's output.

use std::io::Write;
use std::time::Duration;

use anyhow::Result;

use crate::gaps::BusyJob;
use crate::rig::{Rig, Target, row};

const JOB: &str = r#"parallelism = 2
    modules.words.path = "${WASM}/wordcount.wasm"
    step = [
        { source = "stdin", rate = 20000 },
        { flat_map = "words.split" },
        { id = "count", reduce = "words.add" },
        { sink = "stdout" },
    ]"#;

pub fn rows(rig: &Rig) -> Result<()> {
    let module = std::fs::read(rig.module("wordcount"))?;
    let text: String =
        (0..10_000).map(|line| format!("a{line} b{line} c d e f g h i j\n")).collect();
    let job =
        BusyJob::start(
            rig,
            "swapped",
            JOB,
            move |mut stdin| {
                while stdin.write_all(text.as_bytes()).is_ok() {}
            },
        )?;
    std::thread::sleep(Duration::from_secs(1));

    let swap = ["swap", "swapped", "words", "next.wasm"];
    let (mut calm, mut cached, mut compiling) = (Vec::new(), Vec::new(), Vec::new());
    std::fs::write(rig.path("next.wasm"), &module)?;
    for _ in 0..300 {
        calm.push(job.gap_during(&["status", "swapped"])?);
        cached.push(job.gap_during(&swap)?);
    }
    for variant in 0..10 {
        std::fs::write(rig.path("next.wasm"), enlarged(&module, variant)?)?;
        compiling.push(job.gap_during(&swap)?);
    }
    job.stop()?;

    let p99 = |gaps: &mut Vec<f64>| {
        gaps.sort_by(f64::total_cmp);
        gaps[(gaps.len() * 99).div_ceil(100) - 1]
    };
    let beside = format!("20 ms; during `status`: {:.1} ms", p99(&mut calm));
    for (what, gaps) in [
        ("300 swaps of a cached module, p99", &mut cached),
        ("10 swaps that compile 3 MB of code, worst", &mut compiling),
    ] {
        let gap = p99(gaps);
        row(
            &format!("longest gap in output: {what}"),
            format!("{gap:.1} ms"),
            &beside,
            gap / 20.0,
            Target::AtMost(1.0),
        );
    }
    Ok(())
}

/// `module` with 3 MB of further functions, which differ by `variant` so that no cache has them.
fn enlarged(module: &[u8], variant: u8) -> Result<Vec<u8>> {
    use wasmparser::{Parser, Payload};
    const ADDED: usize = 3000;
    let leb = |n: usize| {
        [0, 7, 14, 21, 28]
            .map(|shift| (n >> shift) as u8 & 0x7f | if shift < 28 { 0x80 } else { 0 })
    };
    // No locals, and then many times: store the word at 8 to the address `variant`.
    let body =
        [&[0][..], &[0x41, variant, 0x41, 8, 0x28, 2, 0, 0x36, 2, 0].repeat(100), &[0x0b]].concat();
    let (mut out, mut new_type) = (module[..8].to_vec(), 0);
    for payload in Parser::new(0).parse_all(module) {
        let payload = payload?;
        let Some((id, range)) = payload.as_section() else { continue };
        let (count, more, entries) = match &payload {
            Payload::TypeSection(types) => {
                new_type = types.count() as usize;
                (types.count(), 1, vec![0x60, 0, 0])
            }
            Payload::FunctionSection(functions) => {
                (functions.count(), ADDED, leb(new_type).repeat(ADDED))
            }
            Payload::CodeSectionStart { count, .. } => {
                (*count, ADDED, [&leb(body.len())[..], &body].concat().repeat(ADDED))
            }
            _ => (0, 0, Vec::new()),
        };
        let mut content = module[range].to_vec();
        if more > 0 {
            let count_len = content.iter().take_while(|byte| **byte >= 0x80).count() + 1;
            content = [&leb(count as usize + more)[..], &content[count_len..], &entries].concat();
        }
        out.extend([&[id][..], &leb(content.len()), &content].concat());
    }
    Ok(out)
}
