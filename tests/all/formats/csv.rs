//! CSV's dialects, headers and broken rows.

use serde_json::json;
use wasmill_tests::Scratch;

use super::*;

const RECORDS: [&str; 2] = [
    r#"{"shop":"Köln","id":"007","n":"1"}"#,
    r#"{"shop":"Bern","id":"12345678901234567890","n":""}"#,
];

/// A file of [`RECORDS`] under `top`, with `between` for commas and `end` for line ends.
fn table(top: &str, between: &str, end: &str) -> String {
    top.to_owned()
        + &"shop,id,n\nKöln,007,1\nBern,12345678901234567890,\n"
            .replace(',', between)
            .replace('\n', end)
}

#[test]
fn dialects_need_no_setting() {
    let header_again = table("", ",", "\n").replace("Bern", "\u{feff}\"SHOP\",id,n\nBern");
    for text in [
        table("", ";", "\n"),
        table("", "\t", "\n"),
        table("", "|", "\n"),
        table("", " , ", " \n"),
        table("\"", "\", \"", "\"\n\"").trim_end_matches('"').to_owned(),
        table("", ";", ";\n"),
        table("", ",", ",\n").replacen("n,\n", "n\n", 1),
        table("\n \n", ";", "\n\n;;\n  \n"),
        table("sep=;\r\n", ";", "\r\n"),
        table("\"sep=^\"\n", "^", "\n"),
        header_again,
    ] {
        let run = read("in.csv", "", &text).ok();
        assert_eq!((run.lines(), &*run.stderr), (RECORDS.to_vec(), ""), "{text}");
    }
    assert_eq!(read("in.TSV", "", table("", "\t", "\n")).ok().lines(), RECORDS);
    assert_eq!(read("in.csv", "", "shop;id\n").ok().stdout, "");
}

#[test]
fn a_title_above_the_header_is_skipped_with_a_warning() {
    for (top, line) in [
        ("Sales\n", 2),
        ("Sales, March 2026\n\n", 3),
        ("Sales;;\n;;\n", 3),
        ("Account;4711\nExported;2026-03-04\nBy;Jo\n\n", 5),
        ("sep=;\n\"The \"best\" sales\n", 3),
    ] {
        let text = table(top, ";", "\n");
        let setting = format!("header = {line}");
        assert_eq!(
            read("in.csv", "", &text).ok().says(&["in.csv", &setting]).lines(),
            RECORDS,
            "{top}"
        );
        for keys in [&setting, "columns = ['shop', 'id']"] {
            let run = read("in.csv", keys, &text).ok();
            assert_eq!((run.lines(), &*run.stderr), (RECORDS.to_vec(), ""), "{top}");
        }
    }
}

#[test]
fn what_is_ambiguous_names_the_setting_that_settles_it() {
    for (text, words, keys, record) in [
        ("a,b;c\nx,y;z\n", "set `delimiter`", "delimiter = ';'", json!({ "a,b": "x,y", "c": "z" })),
        (
            "x,12.5\n",
            "`header = 0` and `columns`",
            "header = 0, columns = ['a', 'b']",
            json!({ "a": "x", "b": "12.5" }),
        ),
        ("a,2026\nx,1\n", "`header = 1`", "header = 1", json!({ "a": "x", "2026": "1" })),
        ("Sales,\na,2026\nx,1\n", "`header`", "header = 2", json!({ "a": "x", "2026": "1" })),
        ("Sales\na;2026\nx;1\n", "check `header`", "header = 2", json!({ "a": "x", "2026": "1" })),
        ("n\n12,5\n", "`delimiter`", "delimiter = ';'", json!({ "n": "12,5" })),
    ] {
        assert_eq!(read("in.csv", "", text).fails(1, &["in.csv", words]).stdout, "", "{text}");
        assert_eq!(read("in.csv", keys, text).ok().json(), [record], "{text}");
    }
    read("in.csv", "columns = ['x']", "a,b\n1,2\n").fails(1, &["`columns`", "`header = 0`"]);
    read("in.csv", "header = 9", "a,b\n1,2\n").fails(1, &["no header on line 9"]);
}

#[test]
fn quoted_cells_keep_their_text() {
    let text = "a,b\n\" x,;\t\"\"y\"\" \",\"one\n\ntwo\"\n5\" \\ nails,\u{1b}\n";
    for end in ["\n", "\r\n", "\r"] {
        let records = [
            json!({ "a": " x,;\t\"y\" ", "b": format!("one{end}{end}two") }),
            json!({ "a": "5\" \\ nails", "b": "\u{1b}" }),
        ];
        assert_eq!(read("in.csv", "", text.replace('\n', end)).ok().json(), records);
    }
    let unquoted = read("in.tsv", "", "a\tb\n\"Hi\" she said\t\"1\nx\t2\n").ok().json();
    assert_eq!(
        unquoted,
        [json!({ "a": "\"Hi\" she said", "b": "\"1" }), json!({ "a": "x", "b": "2" })]
    );
}

#[test]
fn empty_and_repeated_names_lose_no_cell() {
    let run = read("in.csv", "", ",a,a,b\nw,x,y,z\n").ok().says(&["two columns are called \"a\""]);
    assert_eq!(run.lines(), [r#"{"column_1":"w","a":"x","a_3":"y","b":"z"}"#]);
    let run = read("in.csv", "", "a,b,\nx,y,z\n").ok();
    assert_eq!(run.lines(), [r#"{"a":"x","b":"y","column_3":"z"}"#]);
}

#[test]
fn a_row_that_cannot_be_read_fails_alone_with_its_line() {
    let text =
        "a,b\n1,\"x\ny\"\nx,y,z\n12,50,\n2,\"open\n3,z\n4,\"p\nq\"\n\"a\"b,c\n5,\"open\n6,z\n";
    for end in ["\n", "\r\n", "\r"] {
        let (records, failures) = sift("in.csv", "", text.replace('\n', end));
        let line_end = end.escape_default();
        let expected = [
            format!(r#"{{"a":"1","b":"x{line_end}y"}}"#),
            r#"{"a":"3","b":"z"}"#.into(),
            format!(r#"{{"a":"4","b":"p{line_end}q"}}"#),
            r#"{"a":"6","b":"z"}"#.into(),
        ];
        assert_eq!(records, expected);
        let long = "the row has 3 cells, and the header on line 1 has 2";
        assert_failures(
            &failures,
            &[(4, long), (5, "3 cells"), (6, "quote"), (10, "quote"), (11, "quote")],
        );
    }
}

#[test]
fn an_unclosed_quote_that_hides_more_than_max_record_fails_the_job() {
    let job =
        printing("source = 'stdin', format = 'csv'", "{ input = 'in.errors', sink = 'discard' }");
    let input = "a,b\n1,2\n3,\"x\n".to_owned() + &"5,6\n".repeat(100);
    Scratch::with_job(&[], &format!("max_record = 100\n{job}"))
        .run(input)
        .fails(1, &["a quote on line 3 is not closed"]);
}

#[test]
fn columns_gives_every_file_of_a_folder_one_spelling() {
    let job = printing("source = 'file', path = 'in', columns = ['shop_name', 'n']", "");
    let scratch = Scratch::with_job(&[], &job);
    scratch.write("in/1.csv", "shop_name,n\na,1\nn,shop_name\n2,b\n");
    scratch.write("in/2.tsv", marked_utf16("N\t Shop Name \r\n3\tc\r\n"));
    scratch.write("in/3.csv.gz", gzip("Sales\nSHOP_NAME;n\nd;4\n"));
    let expected = [("a", "1"), ("b", "2"), ("c", "3"), ("d", "4")]
        .map(|(shop, n)| json!({ "shop_name": shop, "n": n }));
    assert_eq!(scratch.run("").ok().json(), expected);
}

#[test]
fn a_draw_goes_to_the_likelier_delimiter() {
    let records = read("in.csv", "", "shop;date;amount, EUR\nA;2026-03-04;1,50\n").ok().json();
    assert_eq!(records, [json!({ "shop": "A", "date": "2026-03-04", "amount, EUR": "1,50" })]);
    assert_eq!(read("in.csv", "", "a;b, EUR\nx;1,50\n").ok().json()[0]["a"], "x");
    assert_eq!(read("in.csv", "", "a;b;c,d\nw;x;y,z\n").ok().json()[0]["a"], "w");
}

#[test]
fn end_marks_and_a_second_sep_line_are_skipped() {
    for text in [
        "a;b\nx;1\ny;2\n\u{1a}",
        "a;b\nx;1\ny;2\u{1a}",
        "sep=;\na;b\nx;1\nsep=;\na;b\ny;2\n\n\n\n\n\n",
        "sep=;\na;b\nx;1\n\u{1a}sep=;\na;b\ny;2\n\u{1a}\n",
    ] {
        let records = [r#"{"a":"x","b":"1"}"#, r#"{"a":"y","b":"2"}"#];
        assert_eq!(read("in.csv", "", text).ok().lines(), records, "{text:?}");
    }
}
