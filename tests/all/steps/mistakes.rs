//! What `check` says of a wrong expression or step, and what becomes of a record that fails.

use super::*;

/// The text that the report's carets are under.
#[track_caller]
fn marked(step: &str, words: &str) -> String {
    let dir = Scratch::default();
    let job = format!(
        "[[step]]\nsource = 'stdin'\n\n[[step]]\nid = 'it'\n{step}\n\n[[step]]\nsink = 'stdout'\n"
    );
    dir.job(&["wordcount"], &job);
    let report = dir.wasmill(&["check", "job.toml"]).fails(2, &[words]).stderr;
    let lines: Vec<_> = report.lines().collect();
    let pair = lines.windows(2).find(|pair| pair[1].contains('^')).expect(&report);
    pair[0].chars().zip(pair[1].chars()).filter(|(_, mark)| *mark == '^').map(|(c, _)| c).collect()
}

#[test]
fn a_mistake_is_shown_at_its_place_in_the_expression() {
    for (step, words, place) in [
        (r#"filter = "a > 1 AND lowr(b) = 'x'""#, "did you mean `lower`?", "lowr"),
        (r#"filter = "\"größe\" > 1 AND""#, "found the end", "\""),
        (r#"filter = "\"größe\" > 1 b""#, "`b` cannot follow here", "b"),
        ("filter = '''\na > 1\n  AND substring(b) = 'x'\n'''", "takes 2 or 3 arguments", "b"),
        (r#"filter = "a + 1""#, "not true or false", "a"),
        (r#"filter = "a || b | c""#, "no operator `|`", "|"),
        (r#"filter = "sum(a) > 1""#, "is an aggregate function", "sum"),
        (r#"filter = "regexp_matches(a, '(x')""#, "unclosed group", "'(x'"),
        (r#"filter = "regexp_matches(a, '\\pL{999}')""#, "more than 1MiB", r"'\\pL{999}'"),
        (r#"select = "a, CAST(b AS money)""#, "no type `money`", "money"),
        (r#"select = "a, b.a""#, "two members are called `a`", "b.a"),
        (r#"select = "a, wordcount.splt(b)""#, "did you mean `split`?", "wordcount.splt"),
        (r#"select = "date_trunc('hours?', a)""#, "not a unit of time", "'hours?'"),
        (r#"aggregate = { n = "count(*)", m = "avg(a) + b" }"#, "outside any aggregate", "b"),
        (r#"aggregate = { p = "percentile(a, 95)" }"#, "from 0 to 1", "95"),
        ("dedupe = '1h'\nkey_by = { expr = 'a & 2' }", "no operator `&`", "&"),
        ("top = 3\norder_by = 'a DESC, 2'", "a constant sorts nothing", "2"),
    ] {
        assert_eq!(marked(step, words), place, "{step}");
    }
}

#[test]
fn a_join_that_cannot_work_is_refused() {
    let other = "{ id = 'other', source = 'file', path = 'job.toml' }";
    for (keys, words) in [
        ("input = 'in'", "a join has two inputs"),
        ("input = ['in', 'in']", "both inputs are `in`"),
        ("input = ['in', 'other'], key_by = [{ field = 'a' }]", "2 inputs, and 1 keys"),
        ("input = ['in', 'other'], key_by = [{ field = 'a' }, { fields = ['a', 'b'] }]", "1 parts"),
        ("input = ['in', 'other'], between = ['0s', '1s']", "its input `other` has none"),
        ("input = ['in', 'other'], between = ['2s', '1s']", "greater time first"),
        ("input = ['in', 'other'], between = ['0s', '1s'], as_of = true", "only one of"),
        ("input = ['in', 'other'], window = { count = 3 }", "no count window"),
    ] {
        let join = format!("{{ id = 'j', join = 'left', {keys} }}");
        job("", &[TIMED, other, &join, PRINT]).wasmill(&["check", "job.toml"]).fails(2, &[words]);
    }
}

#[test]
fn a_record_that_fails_goes_to_errors_or_ends_the_job() {
    let input = lines(&["{'a':6,'b':4}", "{'a':1,'b':0}", "{'a':'x','b':1}", "{'a':'9','b':'3'}"]);
    let select = "{ id = 'ratio', select = 'a / b AS ratio' }";
    job("", &[STDIN, select, PRINT]).run(&input).fails(1, &["division by zero", "stdin:2"]);

    let reasons = "{ input = 'ratio.errors', select = 'error' }";
    let run = job("", &[STDIN, select, PRINT, reasons, PRINT]).run(&input);
    let errors = ["{'error':'division by zero'}", r"{'error':'\'x\' is not a number'}"];
    assert_printed(run, &[&["{'ratio':1.5}", "{'ratio':3}"][..], &errors].concat());
}

#[test]
fn a_number_that_is_another_spelling_of_a_time_is_not_read_as_1970() {
    let year = "{ select = 'year(at) AS year' }";
    for (at, words) in [
        ("20260304", "'%Y%m%d'"),
        ("'2026'", "'%Y'"),
        ("46085", "spreadsheet"),
        ("1772618400", "`to_timestamp`"),
    ] {
        let record = lines(&[&format!("{{'at':{at}}}")]);
        job("", &[STDIN, year, PRINT]).run(&record).fails(1, &[words]);
        let told = job("", &[STDIN, "{ select = 'year(epoch_ms(at)) AS year' }", PRINT]);
        assert_printed(told.run(&record), &["{'year':1970}"]);
    }
    let near_its_own_time = lines(&["{'ts':2000,'at':2026}"]);
    assert_printed(job("", &[TIMED, year, PRINT]).run(&near_its_own_time), &["{'year':1970}"]);
}

#[test]
fn a_private_step_quotes_nothing_that_an_expression_has_made() {
    for step in [
        "select = 'reverse(word)::TIMESTAMP'",
        "aggregate = { n = '1 + max(reverse(word))' }",
        "aggregate = { n = 'sum(reverse(word))' }",
        "filter = 'true', event_time = { expr = 'reverse(word)' }",
    ] {
        let run = |more: &str| {
            job("", &[STDIN, &format!("{{ id = 'it', {step}{more} }}"), PRINT])
                .run(r#"{"word":"secret"}"#)
        };
        run("").fails(1, &["terces"]);
        let said = run(", error_input = false").fails(1, &["[hidden"]).stderr;
        assert!(!said.contains("terces"), "{said}");
    }
}

#[test]
fn too_many_patterns_are_refused() {
    let filter = format!("filter = \"{}\"", ["a LIKE 'x_'"; 257].join(" OR "));
    let dir = job("", &[STDIN, &format!("{{ {filter} }}"), PRINT]);
    dir.wasmill(&["check", "job.toml"]).fails(2, &["up to 256 patterns"]);
}

#[test]
fn submit_refuses_each_new_step_by_name() {
    let source = "{ source = 'socket', address = '127.0.0.1:1', format = 'jsonl' }";
    for (step, what) in [
        ("filter = 'a > 1'", "a `filter` step"),
        ("dedupe = '1h'", "a `dedupe` step"),
        ("aggregate = { n = 'count(*)' }", "an `aggregate` of expressions"),
        ("reduce = 'count', key_by = { expr = 'a' }", "`expr`"),
        ("reduce = 'count', window = { tumbling = '1mo' }", "a `window` in months"),
    ] {
        let dir = job("", &[source, &format!("{{ id = 'it', {step} }}"), PRINT]);
        let submit = dir.wasmill(&["submit", "job.toml", "--flink", "http://127.0.0.1:1"]);
        submit.fails(2, &[&format!("{what} has no equal on Flink")]);
    }
}

#[test]
fn a_quoted_line_shows_no_secret() {
    for keys in [
        "sink = 'postgres', url = 'postgres://ada:hunter2@localhost/shop'",
        "sink = 'postgres', url = 'host=localhost password=hunter2'",
        "sink = 'postgres', ulr = 'postgres://localhost/shop?password=hunter2'",
        "source = 'http', token = 'hunter2'",
        "source = 'kafka', registry = 'https://ada:1/hunter2@localhost'",
        "source = 'http', bearer = 'hunter2'",
        "source = 'kafka', registry = 'ada:hunter2@localhost:8081'",
        "source = 'kafka', registry_user = 'hunter2', registry_pasword = 'hunter2'",
        "source = 'kafka', registry_password = 'hunter2'",
        "lookup = 'http', url = 'https://localhost/{}?key=hunter2'",
        "lookup = 'http', headers = { Authorization = 'Bearer hunter2', X-Key = 'hunter2' }",
        "lookup = 'http', headers.X-Key = 'hunter2'",
    ] {
        let dir = Scratch::with_job(&[], &format!("step = [{{ {keys}, typo = 1 }}]"));
        let stderr = dir.run("").fails(2, &["job.toml:", "***"]).stderr;
        assert!(!stderr.contains("hunter2"), "{stderr}");
    }
}
