//! Which line of CSV is the header.

use serde_json::json;

use super::*;

#[track_caller]
fn assert_shops(run: Finished, text: &str) {
    let records = run.json();
    assert_eq!(
        records.iter().map(|row| &row["shop"]).collect::<Vec<_>>(),
        ["A", "B"],
        "{text:.999}"
    );
}

#[test]
fn a_full_first_line_is_the_header() {
    for (text, first) in [
        ("shop,code\nA,none yet\nB,2\nC,3\n", json!({ "shop": "A", "code": "none yet" })),
        ("shop, code\nA,x\nB,2\nC,3\n", json!({ "shop": "A", "code": "x" })),
        ("shop,code\n\nA,x\nB,2\nC,3\n", json!({ "shop": "A", "code": "x" })),
        ("shop,R2,note\nA,x\nB,2\nC,3\n", json!({ "shop": "A", "R2": "x", "note": "" })),
        (",code\nA,x\nB,2\nC,3\n", json!({ "column_1": "A", "code": "x" })),
        ("#,shop\n#1,A\n#2,B\n#3,C\n", json!({ "#": "#1", "shop": "A" })),
        ("#shop,town\nA,x\nB,y\nC,z\n", json!({ "#shop": "A", "town": "x" })),
        ("# of items,shop\n1,A\n2,B\n3,C\n", json!({ "# of items": "1", "shop": "A" })),
        ("Shop:,Code:\nA,x\nB,2\nC,3\n", json!({ "Shop:": "A", "Code:": "x" })),
    ] {
        let run = read("in.csv", "", text).ok();
        assert_eq!((run.lines().len(), &run.json()[0], &*run.stderr), (3, &first, ""), "{text}");
    }
}

#[test]
fn a_row_of_data_is_not_taken_for_the_header() {
    for text in [
        "shop,town\nA,x,y\nB,x,1\nC,x,2\n",
        "name\nSmith, Jo\nDoe, Al\nRoe, Bo\n",
        "# shop,town\nA,x\nB,y\n",
        "# shop,code\nA,x\nB,1\nC,2\n",
        "Shop:,Code\nA,x\nB,1\nC,2\n",
        "name\nann,SW1A\nbob,10115\ncy,75001\n",
        "name,\nann,SW1A\nbob,10115\ncy,75001\n",
        "A,£6.40\nB,£1.00\n",
        "#a\n#b\n#c\n",
    ] {
        assert_eq!(read("in.csv", "", text).fails(1, &["`header"]).stdout, "", "{text}");
    }
}

#[test]
fn a_table_is_not_taken_for_the_title_of_a_wider_one() {
    let text = "shop,n\nA,1\nB,2\n\nshop,day,n\nA,mon,3\nB,mon,4\n";
    read("in.csv", "", text).fails(1, &["in.csv:5", "the header on line 1"]);
}

#[test]
fn comments_above_the_header_may_be_of_any_length() {
    let block = |mark: &str, lines: usize| -> String {
        let endings = ["", ", and more", "; a \"quote", " | x,\"y", ""];
        (0..lines).map(|n| format!("{mark} remark {n}{}\n", endings[n % 5])).collect()
    };
    for top in [
        block("#", 1),
        block("#", 2),
        block("#", 102),
        block("%", 64) + "\n",
        block("//", 30_000),
        block("--", 62),
        block(";", 62),
        "#Made on: Monday, 4 May\n".repeat(60),
        "#Station=A,1\n#Height=5,m,2\n\n".into(),
        "#\n##a=b,c\n#plain\n# x,y\n".into(),
    ] {
        for delimiter in [",", ";"] {
            let text = top.clone() + &"shop,n\nA,1\nB,2\n".replace(',', delimiter);
            let header = format!("header = {}", top.lines().count() + 1);
            for keys in ["", &header, "columns = ['shop']"] {
                let run = read("in.csv", keys, &text).ok();
                assert_eq!(run.stderr, "");
                assert_shops(run, &text);
            }
        }
    }
    let numbered = read("in.csv", "", block("#", 50) + "shop,n\nA,1,2\nB,1\n");
    numbered.fails(1, &["in.csv:52", "the header on line 51"]);
    assert_eq!(
        read("in.csv", "", "# made today\n# x,y\n1,2\n").ok().json(),
        [json!({ "# x": "1", "y": "2" })]
    );
}

#[test]
fn a_title_may_have_the_delimiter_in_it() {
    let (narrow, wide) =
        ("shop,amount\nA,1\nB,2\n", "shop,date,amount\nA,2026-03-04,1\nB,2026-03-04,2\n");
    for (text, line) in [
        (format!("Sales report, March 2026\n\n{narrow}"), 3),
        (format!("Sales report, March 2026\n{wide}"), 2),
        (format!("Report:,Sales\nRegion:,North\n{wide}"), 3),
        (format!("Report:,Sales\nRegion:,North\n{narrow}"), 3),
        ("Our shops, March\n\nshop,town\nA,x\nB,y\n".into(), 3),
        (format!("Account,DE12\nBalance,\"1,000.00\"\nFrom,1.3.2026\n\n{wide}"), 5),
        (format!("# Station\n#Name: A, north\n#Height,15\n{narrow}"), 4),
        ("\"# a remark, padded\",,\n".repeat(60) + wide, 61),
        ("A remark\nAnother one, with a comma\nA third\n".repeat(20) + narrow, 61),
    ] {
        assert_shops(read("in.csv", "", &text).ok().says(&[&format!("header = {line}")]), &text);
    }
    for title in ["Sales report, March 2026", "Sales, by shop, March"] {
        let text = format!("{title}\n{narrow}");
        read("in.csv", "", &text).fails(1, &["line 1 may be the header or a title"]);
        assert_shops(read("in.csv", "header = 2", &text).ok(), &text);
    }
}

#[test]
fn the_names_in_another_order_may_be_a_record() {
    let text = "home,away\nx,y\naway,home\np,q\n";
    read("in.csv", "", text).fails(1, &["line 3", "another order", "`skip_notes"]);
    assert_eq!(read("in.csv", "skip_notes = false", text).ok().lines().len(), 3);
    let joined = [json!({ "home": "x", "away": "y" }), json!({ "home": "q", "away": "p" })];
    assert_eq!(read("in.csv", "skip_notes = true", text).ok().json(), joined);
}
