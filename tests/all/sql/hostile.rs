//! No expression, however deep, long or garbled, makes the binary crash or hang.

use std::time::{Duration, Instant};

use fastrand::Rng;
use wasmill_tests::{Scratch, wait_until};

use super::grammar::Grammar;
use super::{pick, quoted, seeded};

/// Each takes milliseconds. This leaves room for a loaded machine, and none for exponential time.
const TIMEOUT: Duration = Duration::from_secs(10);

const RECORDS: &str = r#"{"ts":1709251200000,"millis":-9223372036854775808,"stamp":"9999-12-31T23:59:59Z","i":9223372036854775807,"j":-9223372036854775808,"Unit Count":0,"n":-1,"x":1e308,"y":1e-400,"p":true,"q":null,"s":"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaé","t":"(","numeral":"","o":{"a":[1]}}
{"ts":1709251200001,"millis":1709251200000,"stamp":"2024-03-01","i":7,"j":-2,"n":3,"x":2.5,"y":0.001,"p":false,"s":"a,b","t":"%","numeral":"12"}
"#;

/// Each is put around its `#` again and again.
const NESTINGS: [&str; 44] = [
    "(#)",
    "- #",
    "NOT #",
    "# + 1",
    "1 * (#)",
    "# || s",
    "# AND p",
    "p OR (#)",
    "# = p",
    "# IS NULL",
    "#::VARCHAR",
    "#.a",
    "#[1]",
    "o[#]",
    "[#]",
    "{'a': #}",
    "abs(#)",
    "coalesce(#, 0)",
    "(#, 1)",
    "CAST(# AS BIGINT)",
    "TRY_CAST(# AS DOUBLE)",
    "CAST(i AS STRUCT(a #))",
    "CASE WHEN p THEN # END",
    "CASE WHEN # THEN p END",
    "CASE # WHEN 1 THEN 2 END",
    "if(p, #, 0)",
    "i IN (#)",
    "# IN (p)",
    "# BETWEEN p AND p",
    "p BETWEEN (#) AND p",
    "s LIKE #",
    "# AT TIME ZONE 'UTC'",
    "INTERVAL #",
    "position(# IN s)",
    "position(#)",
    "substring(# FROM 1)",
    "trim(#)",
    "extract(year FROM #)",
    "ceil(#)",
    "(SELECT #)",
    "v -> #",
    "count(*) FILTER (WHERE #)",
    "repeat(#, 9)",
    "replace(#, 'a', 'aaaaaaaa')",
];
/// Just within the limit on brackets, just within that on operators, and far beyond both.
const DEPTHS: [usize; 3] = [47, 126, 5000];

/// For `@`, each of these is tried.
const NUMBERS: [&str; 7] = [
    "9223372036854775807",
    "-9223372036854775808",
    "99999999999999999999999999999999999999",
    "-0.00000000000000000000000000000000000001",
    "1e308",
    "1e999999999999",
    "2147483648",
];
const WITH_NUMBERS: [&str; 24] = [
    "@ + @",
    "@ * @",
    "j / @",
    "@ // -1",
    "@ % -1",
    "abs(@)",
    "round(x, @)",
    "round(@, -38)",
    "power(@, @)",
    "@::DECIMAL(38, 37)",
    "repeat(s, @)",
    "repeat('', @)",
    "lpad(s, @, 'é')",
    "substring(s, @, @)",
    "left(s, @) || right(s, @)",
    "split_part(s, '', @)",
    "o.a[@]",
    "regexp_extract(s, 'a', @)",
    "to_timestamp(@)",
    "year(@)",
    "date_trunc('week', @)",
    "date_diff('millisecond', @, millis)",
    "ts + INTERVAL '@' YEAR",
    "record_time() + @",
];

const STRAY_TOKENS: [&str; 20] = [
    "(", ")", "[", "]", ",", ".", "*", "'", "\"", "--", "/*", "\n", "é", "\u{0}", "NOT", "NULL",
    "AS", "CASE", "INTERVAL", "::",
];

/// Runs a step with `keys`, and asserts that the job ends soon with results or with a message.
fn survives(keys: &str) -> bool {
    let job = format!(
        "max_record = '1MiB'
         step = [
           {{ source = 'file', path = 'records.jsonl', event_time = {{ field = 'ts' }} }},
           {{ id = 'tried', {} }},
           {{ input = ['tried', 'tried.errors'], sink = 'discard' }},
         ]",
        keys.replace("${", "$${")
    );
    let scratch = Scratch::with_job(&[], &job);
    scratch.write("records.jsonl", RECORDS);
    let (mut running, start) = (scratch.spawn(&["run", "job.toml"]), Instant::now());
    wait_until("the job ends", || {
        assert!(start.elapsed() < TIMEOUT, "{keys:.300} does not end");
        running.has_ended()
    });
    let ended = running.finish();
    let has_message = matches!(ended.code, Some(1 | 2)) && ended.stderr.contains("error: ");
    assert!(
        (ended.code == Some(0) || has_message) && !ended.stderr.contains("panicked"),
        "{keys:.300}\nended with {:?}:\n{:.1000}",
        ended.code,
        ended.stderr
    );
    ended.code == Some(0)
}

fn select(expression: &str) -> bool {
    survives(&format!("select = {}", quoted(expression)))
}

#[test]
fn deep_nesting() {
    let mut accepted = 0;
    for nesting in NESTINGS {
        let (before, after) = nesting.split_once('#').unwrap();
        for depth in DEPTHS {
            // The longest text is refused unread.
            let depth = depth.min(60_000 / nesting.len());
            accepted += usize::from(select(&(before.repeat(depth) + "s" + &after.repeat(depth))));
        }
        // A parser that tries several readings of each level fails them all, in exponential time.
        select(&(before.repeat(DEPTHS[0]) + "s +" + &after.repeat(DEPTHS[0])));
    }
    assert!(accepted > NESTINGS.len() / 2, "only {accepted} were run");
}

#[test]
fn long_lists_and_patterns() {
    let list = |item: &str, count: usize| vec![item; count].join(",");
    let names = Vec::from_iter((0..9000).map(|index| format!("c{index}"))).join(",");
    let regex =
        |pattern: &str| format!("regexp_replace(repeat(s, 100), '{pattern}', '\\0\\0', 'g')");
    let accepted = [
        format!("i IN ({})", list("1", 9000)),
        format!("concat({})", list("s", 9000)),
        format!("CASE {} END", "WHEN q THEN 1 ".repeat(4000)),
        format!("'{}'", "é".repeat(30_000)),
        format!("repeat(s, 100) LIKE '{}b'", "%a".repeat(500)),
        regex("(a*)*b"),
        regex("(a|aa)+$"),
        regex(""),
        "regexp_matches(s, repeat(t, 100000))".into(),
        "strftime(ts, repeat('%255Y', 100000))".into(),
        "trim(repeat(s, 10000), repeat('b', 500000))".into(),
    ];
    for expression in accepted {
        assert!(select(&expression), "{expression:.100}");
    }
    let refused = [
        names,
        "9".repeat(60_000),
        "s".repeat(70_000),
        list("1", 15_000),
        format!("s LIKE '{}'", "_".repeat(5000)),
        regex("((a{1000}){1000}){1000}"),
        regex(&"(".repeat(2000)),
        regex(&"\\pL{99}".repeat(500)),
        "/*".repeat(30_000),
        // A message spells out these trees, which are as deep as they are long.
        format!("i::INT{}", "[]".repeat(9000)),
        format!("i::{}INT{}", "ARRAY<".repeat(6000), ">".repeat(6000)),
        format!("i::TABLE(a INT DEFAULT 1{})", "+1".repeat(9900)),
        format!("ts + INTERVAL (1{}) DAY", "+1".repeat(9900)),
        format!("(SELECT 1{})", " UNION SELECT 1".repeat(4000)),
    ];
    for expression in refused {
        assert!(!select(&expression), "{expression:.100}");
    }
}

#[test]
fn huge_numbers() {
    let expressions = WITH_NUMBERS.map(|it| NUMBERS.map(|number| it.replace('@', number))).concat();
    let accepted = expressions.iter().filter(|expression| select(expression)).count();
    assert!(accepted > expressions.len() / 2, "only {accepted} were run");
}

#[test]
fn mutations() {
    const COUNT: usize = 300;
    let (grammar, rng, mut accepted) = (Grammar::load(), &mut seeded("mutations"), 0);
    for _ in 0..COUNT {
        let symbol = pick(rng, &["int", "long", "decimal", "float", "text", "bool", "time"]);
        let mut expression = grammar.generate(rng, symbol, 3).ours;
        for _ in 0..rng.u8(1..=2) {
            expression = mutate(rng, &expression);
        }
        let key = "key_by = { constant = 'all' }";
        let keys = match rng.u8(..6) {
            0 => format!("filter = {}", quoted(&expression)),
            1 => format!("{key}, aggregate = {{ a = {} }}", quoted(&format!("sum({expression})"))),
            2 => format!("{key}, top = 1, order_by = {}", quoted(&expression)),
            3 => format!("key_by = {{ expr = {} }}, dedupe = '1h'", quoted(&expression)),
            _ => format!("select = {}", quoted(&expression)),
        };
        accepted += usize::from(survives(&keys));
    }
    assert!(accepted > COUNT / 10, "only {accepted} were run");
}

fn mutate(rng: &mut Rng, expression: &str) -> String {
    let mut pieces =
        Vec::from_iter(expression.split_inclusive([' ', '(', ')', ',']).map(String::from));
    pieces.push(String::new());
    let (at, other) = (rng.usize(..pieces.len()), rng.usize(..pieces.len()));
    match rng.u8(..7) {
        0 => pieces[at].clear(),
        1 => pieces.swap(at, other),
        2 => pieces[at] += pick(rng, &STRAY_TOKENS),
        3 => pieces[at] = pieces[at.min(other)..at.max(other)].concat().repeat(pick(rng, &DEPTHS)),
        4 => return expression.replacen(|c: char| c.is_ascii_digit(), pick(rng, &NUMBERS), 1),
        _ => return pick(rng, &NESTINGS).replace('#', expression),
    }
    pieces.concat().chars().take(20_000).collect()
}
