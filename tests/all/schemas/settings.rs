//! Mistakes that `check` finds, with no broker and no registry.

use wasmill::{Environment, Format, Sink, Source};
use wasmill_tests::{Finished, Scratch};

const TWO: &str = "syntax = 'proto3'; package shop; message Order { Item item = 1; }
    message Item {} message Refund {}";

fn check(keys: &str) -> Finished {
    let keys = keys.replace("URL", "'http://127.0.0.1:1'").replace(", ", "\n");
    let source = format!("[[step]]\nsource = 'kafka'\nbrokers = 'b'\ntopic = 't'\n{keys}");
    let dir = Scratch::with_job(&[], &format!("{source}\n[[step]]\nsink = 'stdout'\n"));
    dir.write("two.proto", TWO);
    dir.write("one.proto", "syntax = 'proto3'; message Item {} message Order { Item item = 1; }");
    dir.write("bad.proto", "syntax = 'proto3';\nmessage M { Nothing n = 1; }");
    dir.write("lost.proto", "import 'a/b.proto';");
    dir.write("deep.proto", format!("option (a) = {};", "{a ".repeat(100_000)));
    dir.write(
        "bad.avsc",
        r#"{"type": "record", "name": "R", "fields": [{"name": "a", "type": "B"}]}"#,
    );
    dir.wasmill(&["check", "job.toml"])
}

#[test]
fn a_mistake_is_named_with_its_place() {
    for (keys, words) in [
        ("format = 'avro'", "needs `registry = \"URL\"` or `schema = \"FILE\"`"),
        ("registry = URL", "`registry` needs `format"),
        ("format = 'jsonl', schema = 'two.proto'", "`schema` needs `format"),
        ("format = 'avro', registry = '127.0.0.1:8081'", "must be one URL"),
        ("format = 'avro', registry = URL, message = 'M'", "is for Protobuf"),
        ("format = 'avro', registry = URL, bare = true", "no `registry`"),
        ("format = 'avro', registry = URL, registry_ca = 'two.proto'", "no certificate"),
        ("format = 'avro', schema = 'bad.avsc', registry_user = 'u'", "needs `registry`"),
        ("format = 'avro', schema = 'none.avsc'", "cannot read none.avsc"),
        ("format = 'avro', schema = 'two.proto'", "no Avro schema: it is not JSON"),
        ("format = 'avro', schema = 'bad.avsc'", "no Avro schema"),
        ("format = 'protobuf', schema = 'bad.proto'", "bad.proto:2:"),
        ("format = 'protobuf', schema = 'lost.proto'", "imports a/b.proto"),
        ("format = 'protobuf', schema = 'deep.proto'", "nested too deep"),
        ("format = 'protobuf', schema = 'two.proto'", "one of `shop.Order`, `shop.Refund`"),
        ("format = 'protobuf', schema = 'two.proto', message = 'Odor'", "no message `Odor`"),
    ] {
        check(keys).fails(2, &[words, "job.toml:"]);
    }
    check("format = 'protobuf', schema = 'two.proto', message = 'Refund'").ok();
    check("format = 'protobuf', schema = 'one.proto'").ok();
    check("format = 'avro', registry = URL").ok();
}

#[test]
fn only_kafka_has_these_formats() {
    for (source, sink) in [(Format::Avro, Format::Text), (Format::Text, Format::Protobuf)] {
        let env = Environment::new("job");
        env.add_source(Source::stdin().format(source)).add_sink(Sink::stdout().format(sink));
        assert!(env.execute().unwrap_err().to_string().contains("are for Kafka"));
    }
}
