//! CSV output.

use wasmill_tests::Scratch;

/// A job that takes JSON Lines from standard input through `steps` to a sink with the keys `sink`.
fn job(steps: &str, sink: &str) -> Scratch {
    let source = "source = 'stdin', format = 'jsonl'";
    Scratch::with_job(&[], &format!("step = [{{ {source} }}, {steps} {{ {sink} }}]"))
}

fn printed(keys: &str, input: &str) -> String {
    job("", &format!("sink = 'stdout', format = 'csv', {keys}")).run(input).ok().stdout
}

#[test]
fn a_window_has_its_key_its_bounds_and_its_value() {
    let steps = "{ id = 'n', key_by = { field = 'k' }, reduce = 'sum', field = 'v', window = { tumbling = '1d', zone = 'Europe/Berlin' } },";
    for (keys, row) in [
        ("zone = 'UTC'", "Köln,2026-03-03 23:00:00,2026-03-04 23:00:00,-1.50"),
        ("", "Köln,2026-03-04 00:00:00,2026-03-05 00:00:00,-1.50"),
    ] {
        let scratch = job(steps, &format!("sink = 'file', path = 'out.csv', {keys}"));
        let timed =
            scratch.read("job.toml").replace("'jsonl'", "'jsonl', event_time = { field = 'ts' }");
        scratch.write("job.toml", timed);
        scratch.run(r#"{"k":"Köln","v":-1.50,"ts":"2026-03-04T10:00:00Z"}"#).ok();
        assert_eq!(
            scratch.read("out.csv"),
            format!("\u{feff}key,window_start,window_end,value\n{row}\n")
        );
    }
}

#[test]
fn an_object_gives_a_column_for_each_field() {
    let input = r#"{"a":"x,\"y\"\nz","b":[1,2],"c":true}
        {"C":null,"a":" pad"}"#;
    assert_eq!(printed("", input), "a,b,c\n\"x,\"\"y\"\"\nz\",\"[1,2]\",true\n\" pad\",,\n");
    assert_eq!(printed("bom = true", "1\n\"\"\n"), "\u{feff}value\n1\n\"\"\n");
}

#[test]
fn text_that_looks_like_a_formula_stays_text() {
    let cells = ["=1+1", "+49 30", "-2+3", "@x", "\\t=1", "＝1", "-5", "-1.5e3", "-1.234,5", "a=b"];
    let input: String = cells.iter().map(|cell| format!("{{\"=n\":\"{cell}\"}}\n")).collect();
    let expected =
        "'=n\n'=1+1\n'+49 30\n'-2+3\n'@x\n\"'\t=1\"\n'＝1\n-5\n-1.5e3\n\"-1.234,5\"\na=b\n";
    assert_eq!(printed("", &input), expected);
    let keyed = job(
        "{ id = 'n', key_by = { field = 'k' }, reduce = 'count' },",
        "sink = 'stdout', format = 'csv'",
    );
    assert_eq!(keyed.run(r#"{"k":"=A1"}"#).ok().stdout, "key,value\n'=A1,1\n");
}

#[test]
fn decimal_commas_come_with_semicolons() {
    let input = r#"{"a":-1.5,"b":"2.50","c":"v1.5","d":"x;y"}"#;
    assert_eq!(printed("decimal = ','", input), "a;b;c;d\n-1,5;2,50;v1.5;\"x;y\"\n");
    assert_eq!(
        printed("decimal = ',', delimiter = ','", input),
        "a,b,c,d\n\"-1,5\",\"2,50\",v1.5,\"x;y\"\n"
    );
}

#[test]
fn a_field_with_no_column_is_never_dropped_in_silence() {
    let input = "{\"a\":1}\n{\"a\":2,\"b\":3,\"c\":4}\n";
    job("", "sink = 'stdout', format = 'csv'").run(input).fails(1, &["the field `b`", "`columns`"]);
    let chosen = job("", "sink = 'stdout', format = 'csv', columns = ['b', 'a']");
    assert_eq!(chosen.run(input).ok().stdout, "b,a\n,1\n3,2\n");
    assert_eq!(chosen.run("").ok().stdout, "b,a\n");
}

#[test]
fn a_column_that_no_record_has_is_an_error() {
    let csv = |keys| format!("sink = 'stdout', format = 'csv', {keys}");
    let count = "{ id = 'n', key_by = { field = 'u' }, reduce = 'count' },";
    let run = job(count, &csv("columns = ['key', 'total']")).run(r#"{"u":"a"}"#);
    assert_eq!(run.fails(1, &["`total` of `columns`", "`key`, `value`"]).stdout, "key,total\n");

    let rows = |count| "{\"a\":1}\n".repeat(count);
    for sink in
        [csv("columns = ['a', 'b']"), "sink = 'file', path = 'o.csv', columns = ['a', 'b']".into()]
    {
        job("", &sink).run(rows(2)).fails(1, &["`b` of `columns`", "`optional`"]);
        job("", &sink).run(rows(999) + "{\"B\":null}\n" + &rows(5)).ok();
        job("", &sink).run(rows(1000) + "{\"b\":2}\n").fails(1, &["`b` of `columns`"]);
    }
    assert_eq!(printed("columns = ['a', 'b'], optional = ['b']", &rows(1)), "a,b\n1,\n");
}

#[test]
fn output_for_programs_has_no_mark_and_no_apostrophe() {
    let scratch = job("", "sink = 'file', path = 'out.csv', spreadsheet = false");
    scratch.run(r#"{"@a":"+49 30","b":"=1"}"#).ok();
    assert_eq!(scratch.read("out.csv"), "@a,b\n+49 30,=1\n");
}

#[test]
fn append_goes_on_under_the_files_own_header() {
    let scratch = job("", "sink = 'file', path = 'out.tsv', mode = 'append'");
    scratch.run(r#"{"a":1,"-b":2}"#).ok();
    scratch.run(r#"{"-b":4,"a":3}"#).ok();
    assert_eq!(scratch.read("out.tsv"), "\u{feff}a\t'-b\n1\t2\n3\t4\n");

    let scratch = job("", "sink = 'file', path = 'out.csv', mode = 'append'");
    scratch.write("out.csv", "B;A\r\n1;2");
    scratch.run(r#"{"a":4,"b":3}"#).ok();
    scratch.run(r#"{"c":5}"#).fails(1, &["out.csv", "the field `c`"]);
    assert_eq!(scratch.read("out.csv"), "B;A\r\n1;2\n3;4\n");
    scratch.write("out.csv", super::marked_utf16("a\n"));
    scratch.run(r#"{"a":1}"#).fails(1, &["out.csv", "only to UTF-8 CSV"]);
}

#[test]
fn wrong_settings_are_refused_before_the_job_starts() {
    for (sink, words) in [
        ("sink = 'file', path = 'out.csv.xz'", "does not write `.xz`"),
        ("sink = 'file', path = 'out.csv', zone = 'Mars'", "no time zone `Mars`"),
        ("sink = 'stdout', bom = true", "`bom` is for CSV"),
    ] {
        job("", sink).run("").fails(2, &[words]);
    }
}

#[test]
fn text_spells_out_whatever_some_reader_takes_for_a_line_end() {
    let text = Scratch::with_job(&[], "step = [{ source = 'stdin' }, { sink = 'stdout' }]");
    let run = text.run("é\u{2028}\u{2029}\u{85}\u{b}\u{c}\u{1c}\u{1d}\u{1e}Å\t—\n").ok();
    assert_eq!(run.stdout, "é\\u2028\\u2029\\u0085\\u000b\\u000c\\u001c\\u001d\\u001eÅ\t—\n");
    let json = job("", "sink = 'stdout', format = 'text'").run("{\"a\":\"\u{2028}\"}\n").ok();
    assert_eq!(json.stdout, "{\"a\":\"\\u2028\"}\n");
}
