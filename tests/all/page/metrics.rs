//! `/metrics`.

use std::collections::BTreeMap;

use wasmill_tests::repo;

use super::rig::Served;

/// The job's name holds quotes, a backslash and a line break.
const JOB: &str = r#"job_name="<b>shop</b> \"a\\b\"\nc""#;

/// Checks the format, and returns each sample by its name and labels, the job's left out.
fn scrape(served: &Served) -> BTreeMap<String, f64> {
    let manual = std::fs::read_to_string(repo("docs/reference/monitoring.md")).unwrap();
    let text = served.get("/metrics").body;
    assert!(text.starts_with("# HELP ") && text.ends_with('\n'));
    let mut samples = BTreeMap::new();
    for family in text.split("# HELP ").skip(1) {
        let mut lines = family.lines();
        let (name, _help) = lines.next().unwrap().split_once(' ').unwrap();
        let kind = lines.next().unwrap().strip_prefix(&format!("# TYPE {name} ")).expect(family);
        assert!(manual.contains(&format!("| `{name}` | {kind} |")), "{name} is not documented");
        for line in lines {
            let rest = line.strip_prefix(&format!("{name}{{{JOB}")).expect(line);
            let (labels, value) = rest.rsplit_once("} ").expect(line);
            let series = format!("{}{labels}", name.strip_prefix("wasmill_").expect(name));
            assert_eq!(samples.insert(series, value.parse().expect(line)), None, "{line}");
        }
    }
    samples
}

#[test]
fn metrics_are_well_formed_and_give_the_jobs_figures() {
    let samples = scrape(&Served::branches());
    let of = |name: &str, step: &str| samples.get(&format!("{name},step=\"{step}\"")).copied();
    for (name, step, value) in [
        ("records_total", "lines", Some(5.0)),
        ("records_total", "out", Some(6.0)),
        ("errors_total", "parse", Some(1.0)),
        ("errors_total", "total", Some(0.0)),
        ("late_records_total", "total", Some(1.0)),
        ("subtasks", "total", Some(2.0)),
        ("state_entries", "visits", Some(2.0)),
        ("watermark_seconds", "total", Some(60.0)),
        ("watermark_seconds", "lines", None),
        ("latency_markers_total", "parse", None),
    ] {
        assert_eq!(of(name, step), value, "{name} of {step}");
    }
    assert!(of("guest_seconds_total", "parse") > Some(0.0));
    assert!(of("state_bytes", "total") > Some(0.0));
    let latency = |q| samples[&format!("latency_seconds,step=\"out\",quantile=\"{q}\"")];
    assert!(latency("0.5") <= latency("0.99") && latency("1") <= samples["uptime_seconds"]);
    assert!(samples["checkpoint_id"] >= 1.0);
    assert!((1e9..1e10).contains(&samples["checkpoint_timestamp_seconds"]));
}

#[test]
fn a_stalled_job_shows_backpressure_and_unread_input() {
    let text = Served::stalled().get("/metrics").body;
    let of = |name: &str, step: &str| {
        let series = format!("wasmill_{name}{{job_name=\"job\",step=\"{step}\"}} ");
        let value = text.lines().find_map(|line| line.strip_prefix(&series));
        value.expect(&text).parse::<f64>().unwrap()
    };
    assert!(of("backpressure_ratio", "lines") > 0.99);
    assert_eq!(of("backpressure_ratio", "nap"), 0.0);
    assert_eq!(of("source_size_bytes", "lines"), 6e6);
    assert!(of("source_read_bytes", "lines") < 6e6);
}

#[test]
fn a_swap_changes_the_hash_and_keeps_the_counts() {
    let served = Served::branches();
    let series = |hash: &str| format!("module_info,module=\"counter-v1\",hash=\"{hash}\"");
    let old = series(&served.counter_hash());
    assert_eq!(scrape(&served)[&old], 1.0);
    assert_eq!(served.swap_counter("counter-v2"), Some(0));
    let samples = scrape(&served);
    assert_eq!((samples.get(&old), samples[&series(&served.counter_hash())]), (None, 1.0));
    assert_eq!(samples["records_total,step=\"visits\""], 4.0);
}
