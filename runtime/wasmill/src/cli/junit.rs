//! Test results as JUnit XML.

use std::path::Path;

use crate::cases::Verdict;

pub fn report(suites: &[(&Path, Vec<Verdict>)]) -> String {
    let all: Vec<_> = suites.iter().flat_map(|(_, verdicts)| verdicts).collect();
    let mut xml =
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {}>\n", totals(&all));
    for (file, verdicts) in suites {
        let file = escape(&file.display().to_string());
        xml += &format!(
            "  <testsuite name=\"{file}\" {}>\n",
            totals(&verdicts.iter().collect::<Vec<_>>())
        );
        for Verdict { name, line, took, failure, invalid, .. } in verdicts {
            let (name, took) = (escape(name), took.as_secs_f64());
            xml += &format!(
                "    <testcase name=\"{name}\" classname=\"{file}\" file=\"{file}\" line=\"{line}\" time=\"{took:.3}\">"
            );
            if let Some((title, text)) = failure {
                let (tag, title) = (if *invalid { "error" } else { "failure" }, escape(title));
                xml += &format!("<{tag} message=\"{title}\">{}</{tag}>", escape(text));
            }
            xml += "</testcase>\n";
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}

fn totals(verdicts: &[&Verdict]) -> String {
    let errors = verdicts.iter().filter(|verdict| verdict.invalid).count();
    let failures = verdicts.iter().filter(|verdict| verdict.failure.is_some()).count() - errors;
    let took = verdicts.iter().fold(0.0, |sum, verdict| sum + verdict.took.as_secs_f64());
    format!(
        "tests=\"{}\" failures=\"{failures}\" errors=\"{errors}\" time=\"{took:.3}\"",
        verdicts.len()
    )
}

/// XML has no way to say most control characters, so they are spelled out.
fn escape(text: &str) -> String {
    let escape = |c: char| match c {
        '&' => "&amp;".into(),
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '"' => "&quot;".into(),
        '\n' | '\t' => c.to_string(),
        '\0'..' ' | '\u{fffe}' | '\u{ffff}' => c.escape_unicode().to_string(),
        c => c.to_string(),
    };
    text.chars().map(escape).collect()
}
