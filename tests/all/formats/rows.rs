//! Rows of CSV that are short, that are no data, or whose quotes mislead.

use serde_json::json;

use super::*;

/// Ordinary rows, so many that what follows them is read on the quick path and beyond the sample.
fn padding(row: &str) -> String {
    row.repeat(300_000 / row.len())
}

fn column(run: Finished, name: &str) -> Vec<String> {
    run.ok().json().iter().map(|row| row[name].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_cells_that_a_short_row_lacks_are_empty() {
    let records = [
        json!({ "shop": "A", "n": "1,5", "note": "" }),
        json!({ "shop": "New York", "n": "", "note": "" }),
        json!({ "shop": "C", "n": "2", "note": "" }),
        json!({ "shop": "D", "n": "3", "note": "x" }),
    ];
    for delimiter in [";", "\t", "|"] {
        let text = "shop;n;note\nA;1,5\nNew York\nC;2\nD;3;x\n".replace(';', delimiter);
        assert_eq!(read("in.csv", "", text).ok().json(), records);
    }
    let headless = read("in.csv", "header = 0, columns = ['a', 'b', 'c']", "1,2\n");
    assert_eq!(headless.ok().json(), [json!({ "a": "1", "b": "2", "c": "" })]);
}

#[test]
fn a_short_row_that_may_be_cut_off_or_a_note_needs_a_setting() {
    for end in ["B,1", "Source: the shops\n", "(1 row)\n", "\nConfidential\n", "# made, today\n"] {
        let text = format!("shop,n,note\nA,1,x\n{end}");
        read("in.csv", "", &text).fails(1, &["in.csv:", "`skip_notes = false`"]);
        assert_eq!(read("in.csv", "skip_notes = false", &text).ok().lines().len(), 2);
        if end.ends_with('\n') {
            assert_eq!(column(read("in.csv", "skip_notes = true", &text), "shop"), ["A"]);
        }
    }
    assert_eq!(column(read("in.csv", "", "shop,n,note\nA,1\nB,2"), "n"), ["1", "2"]);
    let commented = "shop,n\nA,1\n# a remark\n#\n#2,3\n# of x,4\n";
    assert_eq!(column(read("in.csv", "", commented), "shop"), ["A", "#2", "# of x"]);
    read("in.csv", "skip_notes = true", "shop,n\nA,1\nB,2\nC;3\n").fails(1, &["`delimiter`"]);
}

#[test]
fn a_note_may_be_quoted_or_padded_as_spreadsheets_save_it() {
    for note in [
        "\"Source: the shops\"",
        "Source: the shops,,",
        ",,\nConfidential,,",
        "* estimated,,",
        "\nOpening balance,12.50",
    ] {
        let text = format!("shop,n,note\nA,1,x\n{note}\n{}", ",,\n".repeat(9));
        read("in.csv", "", &text).fails(1, &["`skip_notes = true`"]);
        assert_eq!(column(read("in.csv", "skip_notes = true", &text), "shop"), ["A"]);
    }
    let missing = "shop,n\nError: no shop,\nA,1\n# remark,\n\"Smith, Jo and Al\",\n";
    assert_eq!(column(read("in.csv", "", missing), "n"), ["", "1", ""]);
    read("in.csv", "skip_notes = true", "shop,n\nA,1\n\"B,2\"\n").fails(1, &["`quote`"]);
}

#[test]
fn totals_are_known_by_their_sum_or_by_lacking_a_label() {
    let few = "shop,day,n\nA,mon,10\nB,mon,20\nA,tue,5.5\n";
    let many = "shop,day,n\n".to_owned() + &"A,mon,1\n".repeat(99);
    for (table, totals) in
        [(few, ",3,35.5"), (few, "All shops,,35.50"), (few, "Total,2 days,35.5"), (&many, ",7,99")]
    {
        let text = format!("{table}{totals}\n{}", "\n".repeat(9));
        read("in.csv", "", &text).fails(1, &["`skip_totals = true`"]);
        let rows = read("in.csv", "skip_totals = true", &text).ok().lines().len();
        assert_eq!(rows, table.lines().count() - 1, "{text}");
    }
    for text in ["k,n\na,1\nb,2\n,3\n", "k,n\na,1\nb,2\nc,4\n,8\n", "k,n\na,1\nb,2\nc,3\nd,6\n"] {
        let rows = read("in.csv", "", text).ok().lines().len();
        assert_eq!(rows, text.lines().count() - 1, "{text}");
    }
}

#[test]
fn a_row_of_totals_is_not_added_in() {
    for totals in [
        "Total,,3\n",
        "Total,,3",
        "\nTOTAL:,2,\"1,003.50\"\n\nSource: the shops\n",
        ",Grand total,3\n",
        "\"Summe\",,3\n",
        "Итого,,3\n",
        ",,3\n",
        "Subtotal,2,3\nB,1,1\n",
        "A Total,,3\nB,1,1\n",
        "Subtotal,,3\nB,1,1\nB,1,1\n",
    ] {
        let text = format!("shop,day,n\nA,1,1\nA,2,2\n{totals}");
        let run = read("in.csv", "", &text).fails(1, &["`skip_totals = true`"]);
        assert_eq!(run.lines().len(), 2, "{text}");
        let shops = column(read("in.csv", "skip_totals = true, skip_notes = true", &text), "shop");
        assert!(shops.iter().all(|shop| shop == "A" || shop == "B"), "{text}");
    }
    read("in.csv", "", "shop,n\nA,1\nB,2\nC,4\nTotal,7\nCount,3\n")
        .fails(1, &["in.csv:5", "totals"]);
    read("in.csv", "", "shop,n\nTotal,3\nA,1\nB,2\n").fails(1, &["in.csv:2", "totals"]);
    let rows = padding("a long name of a shop,1\n");
    read("in.csv", "", format!("shop,n\n{rows}Total,9\n{}", "\n".repeat(99))).fails(1, &["totals"]);
}

#[test]
fn a_shop_may_be_called_total() {
    for text in
        ["shop,n\nA,1\nTotal,2\nB,3\n", "shop,day,n\nA,mon,1\nB,mon,1\nTotal,2026-03-04,2\n"]
    {
        assert_eq!(read("in.csv", "", text).ok().lines().len(), 3, "{text}");
    }
    let last = read("in.csv", "skip_totals = false", "shop,n\nA,1\nTotal,2\n");
    assert_eq!(column(last, "shop"), ["A", "Total"]);
}

#[test]
fn lone_quotes_do_not_swallow_rows() {
    for (text, notes) in [
        ("shop,note,n\nA,\",1\nB,\",2\n", &["\"", "\""][..]),
        ("shop,note,n\nA,\"late,1\nB,x,2\nC,12\",3\n", &["\"late", "x", "12\""]),
        ("shop\tnote\tn\nA\t\"so, late\t1\nB\t12\"\t2\n", &["\"so, late", "12\""]),
        ("shop\tnote\tn\nA\t\"so\t1\nB\tx\nC\t2\"\t2\n", &["\"so", "x", "2\""]),
        ("shop\tnote\tn\n\"A\t12\"\t1\n", &["12\""]),
    ] {
        read("in.csv", "", text).fails(1, &["in.csv:2", "`quote = false`"]);
        assert_eq!(column(read("in.csv", "quote = false", text), "note"), notes);
        assert_eq!(read("in.csv", "quote = '\"'", text).ok().lines().len(), 1);
    }
    let address = read("in.csv", "", "name,address\nAl,\"1 High St\nLeeds, UK\"\n");
    assert_eq!(column(address, "address"), ["1 High St\nLeeds, UK"]);
}

#[test]
fn the_quote_and_the_escape_can_be_set() {
    let single = read("in.csv", "quote = \"'\"", "'a','b'\n'x, ''y''',\"z\"\n");
    assert_eq!(single.ok().json(), [json!({ "a": "x, 'y'", "b": "\"z\"" })]);

    let text = "a,b\n\"say \\\"hi\\\"\",x\\,y\n\"C:\\\\\",\\N\none\\\r\ntwo,\\t\\d\n";
    read("in.csv", "", text).fails(1, &["in.csv:2", "`escape = '\\'`"]);
    let records = [
        json!({ "a": "say \"hi\"", "b": "x,y" }),
        json!({ "a": "C:\\", "b": "" }),
        json!({ "a": "one\r\ntwo", "b": "\t\\d" }),
    ];
    assert_eq!(read("in.csv", "escape = '\\'", text).ok().json(), records);
}
