//! A job's status for people: `status`, `ps`, and the summary at the end of `run`.

use wasmill_sandbox::escape_controls;

use crate::status::{Status, StepStatus};

/// Lines the cells up in columns, and leaves out the columns that have only their title.
pub fn table(rows: Vec<Vec<String>>) -> String {
    let rows: Vec<Vec<_>> =
        rows.iter().map(|row| row.iter().map(|cell| escape_controls(cell)).collect()).collect();
    let used =
        |column: &usize| rows.len() == 1 || rows[1..].iter().any(|row| !row[*column].is_empty());
    let width = |column: usize| {
        (column, rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0))
    };
    let columns: Vec<_> = (0..rows[0].len()).filter(used).map(width).collect();
    let line = |row: &Vec<_>| {
        let cells: Vec<_> =
            columns.iter().map(|&(column, width)| format!("{:width$}", row[column])).collect();
        cells.join("  ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

pub fn titles(titles: &[&str]) -> Vec<Vec<String>> {
    vec![titles.iter().map(|title| (*title).to_owned()).collect()]
}

/// `1234567` as `1.2M`.
pub fn short(number: f64) -> String {
    match [(1e9, "G"), (1e6, "M"), (1e3, "k")].into_iter().find(|(unit, _)| number >= *unit) {
        Some((unit, name)) => format!("{:.1}{name}", number / unit),
        None => format!("{number:.0}"),
    }
}

pub fn time(millis: i64) -> String {
    jiff::Timestamp::from_millisecond(millis)
        .map_or_else(|_| millis.to_string(), |time| time.to_string())
}

fn uptime(status: &Status) -> String {
    match status.uptime_seconds as u64 {
        ..60 => format!("{:.1}s", status.uptime_seconds),
        seconds => format!("{}h{:02}m{:02}s", seconds / 3600, seconds / 60 % 60, seconds % 60),
    }
}

fn state(status: &Status) -> String {
    format!("{:?}", status.state).to_lowercase()
}

fn unless_zero(count: u64) -> String {
    if count == 0 { String::new() } else { count.to_string() }
}

fn in_guest(step: &StepStatus) -> String {
    step.module_hash.as_ref().map(|_| format!("{:.2}s", step.guest_seconds)).unwrap_or_default()
}

pub fn jobs(jobs: &[Status]) -> String {
    let mut rows = titles(&["JOB", "STATE", "UPTIME", "READ/S", "ERRORS"]);
    rows.extend(jobs.iter().map(|job| {
        let rate =
            job.steps.iter().filter(|step| step.kind == "source").map(|step| step.rate).sum();
        let errors: u64 = job.steps.iter().map(|step| step.errors).sum();
        vec![job.name.clone(), state(job), uptime(job), short(rate), errors.to_string()]
    }));
    table(rows)
}

pub fn status(status: &Status) -> String {
    let mut rows = titles(&[
        "STEP",
        "RUNS",
        "MODULE",
        "TASKS",
        "RECORDS",
        "RATE/S",
        "ERRORS",
        "LATE",
        "STATE",
        "IN GUEST",
        "BACKPRESSURE",
        "WATERMARK",
    ]);
    let mut notes = Vec::new();
    for step in &status.steps {
        let saved = step
            .state_bytes
            .map(|bytes| format!(" ({}B)", short(bytes as f64)))
            .unwrap_or_default();
        rows.push(vec![
            step.id.clone(),
            step.function.clone(),
            step.module_hash.as_ref().map(|hash| format!("{hash:.12}")).unwrap_or_default(),
            step.parallelism.to_string(),
            step.records.to_string(),
            short(step.rate),
            step.errors.to_string(),
            unless_zero(step.late),
            if step.state_entries == 0 {
                String::new()
            } else {
                format!("{}{saved}", step.state_entries)
            },
            in_guest(step),
            format!("{:.0}%", step.backpressure * 100.0),
            step.watermark.map(time).unwrap_or_default(),
        ]);
        let id = &step.id;
        notes.extend(
            step.watermark_held_by
                .iter()
                .map(|holder| format!("the watermark of `{id}` is held by {holder}")),
        );
        notes.extend(
            step.latency
                .iter()
                .map(|l| format!("latency at `{id}`: p50 {}ms, p99 {}ms", l.p50_ms, l.p99_ms)),
        );
        notes.extend(step.progress.iter().map(|p| {
            format!("`{id}` has read {}% of its files", p.read_bytes * 100 / p.total_bytes)
        }));
    }
    notes.extend(
        status
            .checkpoint
            .iter()
            .map(|checkpoint| format!("checkpoint {} at {}", checkpoint.id, time(checkpoint.time))),
    );
    notes.extend(status.workers.iter().zip(1..).map(|(worker, number)| {
        let subtasks =
            if worker.subtasks.is_empty() { "nothing" } else { &worker.subtasks.join(", ") };
        format!("worker {number} (pid {}) runs {subtasks}", worker.pid)
    }));
    notes.extend(
        (status.restarts > 0).then(|| format!("restarts after a worker died: {}", status.restarts)),
    );
    notes.extend(status.swaps.iter().take(5).map(|swap| {
        let outcome = match (&swap.refused, &swap.fell_back) {
            (Some(why), _) => format!(", refused: {why}"),
            (_, Some(why)) => format!(", rolled back by itself, or it would have failed in {why}"),
            _ if swap.rewound => ", rewound".into(),
            _ => String::new(),
        };
        format!(
            "swap of `{}` at {}: {:.12} to {:.12}{outcome}",
            swap.module,
            time(swap.time),
            swap.from,
            swap.to
        )
    }));
    notes.extend(status.applies.iter().take(5).map(|apply| {
        let outcome =
            apply.refused.as_ref().map(|why| format!(", refused: {why}")).unwrap_or_default();
        format!("apply at {}: {}{outcome}", time(apply.time), apply.changes.join("; "))
    }));
    let errors = status.recent_errors.iter().take(5);
    notes.extend(errors.map(|error| {
        format!("error in `{}` at {}: {}", error.step, time(error.time), error.error)
    }));
    let notes: String = notes.iter().map(|note| format!("\n{}", escape_controls(note))).collect();
    let title =
        format!("{}: {}, up {}", escape_controls(&status.name), state(status), uptime(status));
    format!("{title}\n\n{}{notes}", table(rows)).trim_end().to_owned() + "\n"
}

pub fn summary(status: &Status) -> String {
    let mut rows = titles(&["STEP", "RECORDS", "RATE/S", "ERRORS", "LATE", "IN GUEST"]);
    rows.extend(status.steps.iter().map(|step| {
        let rate = short(step.records as f64 / status.uptime_seconds);
        vec![
            step.id.clone(),
            step.records.to_string(),
            rate,
            unless_zero(step.errors),
            unless_zero(step.late),
            in_guest(step),
        ]
    }));
    format!(
        "{} {} after {}\n{}",
        escape_controls(&status.name),
        state(status),
        uptime(status),
        table(rows)
    )
}
