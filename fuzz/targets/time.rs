//! Times by a pattern, and without one. The input is the pattern, a newline and the text.

#![no_main]

use jiff::tz::TimeZone;
use wasmill_fuzz::time::TimeFormat;

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((pattern, text)) = input.split_once('\n') else { return };
    let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").ok();
    let by = |pattern: Option<&str>| {
        let format =
            TimeFormat { unit: None, pattern: pattern.map(str::to_owned), zone: zone.clone() };
        format.parse(text.as_bytes())
    };
    let _ = by(Some(pattern));
    // A suggested pattern must not take a zone's name for a literal.
    if let Err(why) = by(None)
        && let Some(suggested) = why.split("format = \"").nth(1)
    {
        assert!(!suggested.contains("UTC") && !suggested.contains("CET"), "{why}");
    }
});
