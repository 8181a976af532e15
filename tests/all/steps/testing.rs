//! The new steps in test cases and in the builder.

use std::time::Duration;

use wasmill::{Environment, EventTime, FileMode, Format, Join, KeyBy, Sink, Source, Window};

use super::*;

#[test]
fn cases_run_joins_statistics_and_expressions() {
    let dir = Scratch::default();
    let cases = r#"
        [[case]]
        name = "an order with no payment"
        step = { join = "left", input = ["orders", "payments"], key_by = [{ field = "id" }, { field = "order" }], between = ["0s", "15m"] }
        script = [
          { send = [{ value = { id = 1 }, time = 0 }, { value = { id = 2 }, time = 0 }], input = "orders" },
          { restart = true },
          { send = { value = { order = 1 }, time = "1m" }, input = "payments" },
          { expect = { key = "1", value = { orders = { id = 1 }, payments = { order = 1 } } } },
          { watermark = "15m" },
          { expect = { value = '{"orders":{"id":2},"payments":null}', time = 0 } },
          { send = { value = { order = 2 }, time = "2m" }, input = "payments" },
          { expect = { value = { order = 2 } }, output = "late" },
        ]

        [[case]]
        name = "a record waits for its version"
        step = { join = "inner", input = ["a", "b"], key_by = { field = "k" }, as_of = true }
        script = [
          { send = { value = { k = 1 }, time = 5 }, input = "a" },
          { send = [{ value = { k = 1, v = 1 }, time = 5 }, { value = { k = 1, v = 2 }, time = 6 }], input = "b" },
          { expect = [] },
          { watermark = 5 },
          { expect = { value = { a = { k = 1 }, b = { k = 1, v = 1 } } } },
        ]

        [[case]]
        name = "statistics"
        step = [{ filter = "v > 0" }, { aggregate = { n = "count(DISTINCT v)", half = "sum(1 / (v - 3))" } }]
        script = [
          { send = [{ value = { v = 1 } }, { value = { v = 0 } }, { value = { v = 3 } }] },
          { expect_error = "division by zero" },
          { restart = true },
          { send = { value = { v = 1 } } },
          { expect = [{ value = { n = 1, half = -0.5 } }, { value = { n = 1, half = -1 } }] },
          { expect_state = { key = "", value = "[1,-1]" } },
        ]

        [[case]]
        name = "duplicates by the clock"
        step = { dedupe = "1h" }
        script = [
          { send = [{ key = "a", value = 1 }, { key = "a", value = 2 }] },
          { clock = "59m" },
          { send = { key = "a", value = 3 } },
          { clock = "1h" },
          { send = { key = "a", value = 4 } },
          { expect = [1, 4] },
        ]
    "#;
    dir.write("steps.test.toml", cases);
    let run = dir.wasmill(&["test"]).ok();
    assert!(run.stdout.contains("4 passed"), "{}", run.stdout);
}

#[test]
fn the_builder_has_every_step() {
    let dir = Scratch::default();
    dir.write("sales.csv", "id,shop,qty,day\n1,a,2,2026-01-31\n1,a,2,2026-01-31\n2,b,5,2026-01-02\n3,a,0,2026-02-01\n4,a,1,2026-02-28\n");
    dir.write("shops.csv", "shop,name\na,Alpha\nb,Beta\n");
    let env = Environment::new("sales");
    let field = |name: &str| KeyBy::Field(name.into());
    let source = |id: &str| {
        env.add_source(Source::file(dir.path(&format!("{id}.csv")).to_str().unwrap())).id(id)
    };
    let sales = source("sales").event_time(EventTime::default().expr("day || ' 12:00'"));
    let once =
        sales.filter("qty > 0").key_by(field("id")).dedupe(Duration::from_secs(60)).id("once");
    once.key_by(field("shop"))
        .join(&source("shops").key_by(field("shop")), Join::inner().as_of())
        .select("shops.name, once.qty")
        .key_by(KeyBy::Expr("upper(name) AS name".into()))
        .window(Window::months(1, 1))
        .statistics(&[("sold", "sum(qty)")])
        .key_by(KeyBy::Constant("all".into()))
        .window(Window::months(1, 1))
        .top(1, "sold DESC")
        .add_sink(
            Sink::file(dir.path("out.jsonl").to_str().unwrap(), FileMode::Create)
                .format(Format::Jsonl)
                .envelope(false),
        );
    env.execute().unwrap();
    let best = ["{'name':'BETA','sold':5,'rank':1}", "{'name':'ALPHA','sold':1,'rank':1}"];
    assert_eq!(dir.read("out.jsonl"), lines(&best));

    sales.filter("qty >> 0").print();
    assert!(env.build().err().unwrap().to_string().contains("at character 5 of `qty >> 0`"));
}
