//! Files that are cut short, damaged, or made to exhaust a reader.

use std::fs;

use super::*;

fn with_footer(footer: &[u8]) -> Vec<u8> {
    [b"PAR1", footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat()
}

#[test]
fn each_kind_of_damage_is_named_with_the_file() {
    let code = "
        table = pa.table({'a': ['word'] * 100})
        pq.write_table(table, 'good.parquet', compression='none', write_page_checksum=True)";
    let Some(scratch) = made_by(code) else { return };
    let good = fs::read(scratch.path("good.parquet")).unwrap();
    let spliced = |at: usize, new: &[u8]| [&good[..at], new, &good[at + new.len()..]].concat();
    let word = good.windows(4).position(|it| it == b"word").unwrap();
    // The version, and a schema of 100,000 groups that each have the next for their only child.
    let deep =
        [&b"\x15\x02\x19\xfc\xa0\x8d\x06"[..], &b"\x35\x00\x18\x01a\x15\x02\x00".repeat(100_000)];
    for (bytes, why) in [
        (Vec::new(), "it is empty"),
        (b"a,b\n1,2\n".to_vec(), "not a Parquet file"),
        (good[..good.len() - 1].to_vec(), "cut short"),
        (spliced(good.len() - 4, b"PARE"), "encrypted"),
        (spliced(good.len() - 8, b"\xff\xff\xff\x7f"), "longer than the file"),
        (spliced(word, b"ward"), "does not match its header"),
        // The first page claims to unpack to 2 GB.
        (spliced(7, b"\xfe\xff\xff\xff\x0f"), "larger than its column"),
        (with_footer(&deep.concat()), "levels deep"),
        (with_footer(b"\x15\x02\x19\xfc\xff\xff\xff\xff\x07"), "damaged"),
    ] {
        scratch.write("in.parquet", bytes);
        assert_eq!(read(&scratch, "in.parquet").fails(1, &["in.parquet", why]).stdout, "");
    }
}

#[test]
fn random_damage_gives_json_or_an_error() {
    let Some(scratch) = reading::with_every_type() else { return };
    let good = fs::read(scratch.path("in.parquet")).unwrap();
    let number = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let (mut random, mut failures) = (fastrand::Rng::with_seed(number("WASMILL_SEED", 1)), 0);
    for _ in 0..150 {
        let mut bytes = good.clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len());
            bytes[at] = if random.bool() { random.u8(..) } else { bytes[at] ^ 1 << random.u8(..8) };
        }
        scratch.write("in.parquet", bytes);
        let job = read(&scratch, "in.parquet");
        assert!(!job.stderr.contains("panicked"), "{job:?}");
        let is_json = |line: &&str| serde_json::from_str::<serde::de::IgnoredAny>(line).is_ok();
        assert!(job.lines().iter().all(is_json), "{job:?}");
        if job.stderr.contains("error") {
            job.fails(1, &["in.parquet"]);
            failures += 1;
        } else {
            job.ok();
        }
    }
    assert!(failures > 30);
}
