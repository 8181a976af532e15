//! What `submit` refuses, and clusters that cannot take a job.

use wasmill_tests::flink::Cluster;

use super::rig::*;

const FILE: &str = "{ source = 'file', path = 'in.jsonl' }";
const PRINT: &str = "{ sink = 'stdout' }";

/// An address that nothing listens on.
fn vacant() -> String {
    listen().1
}

#[test]
fn what_has_no_equal_is_refused_by_name_and_line_before_any_connection() {
    let (listener, address) = listen();
    let kafka =
        |more: &str| format!("{{ source = 'kafka', brokers = '{address}', topic = 't'{more} }}");
    let count = |id: &str, window: &str| {
        format!("{{ id = '{id}', reduce = 'count', window = {{ {window} }} }}")
    };
    let refused = |top: &str, steps: &[&str], line: usize, what: &str| {
        let dir = job(top, steps);
        ["in.jsonl", "in.csv", "in.parquet"].iter().for_each(|name| dir.write(name, "1\n"));
        let said = [what, "has no equal on Flink", &format!("job.toml:{line}:"), "help: "];
        let refusal = submit(&dir, &address, &[]).finish().fails(2, &said);
        assert!(refusal.stdout.is_empty() && !refusal.stderr.contains("hunter2"), "{refusal:?}");
    };
    for (source, what) in [
        ("{ source = 'stdin' }", "`source = \"stdin\"`"),
        ("{ source = 'http', listen = 0 }", "`source = \"http\"`"),
        ("{ source = 'socket', listen = 0 }", "`listen`"),
        (
            &format!("{{ source = 'socket', address = '{address}', reconnect = true }}"),
            "`reconnect`",
        ),
        ("{ source = 'file', path = 'in.jsonl', follow = true }", "`follow`"),
        ("{ source = 'file', path = 'in.jsonl', encoding = 'gbk' }", "`encoding`"),
        ("{ source = 'file', path = 'in.jsonl', format = 'csv' }", "`format = \"csv\"`"),
        ("{ source = 'file', path = '*.csv' }", "`format` of this `path`"),
        ("{ source = 'file', path = 'in.parquet' }", "\"parquet\""),
        ("{ source = 'file', path = 'in.csv', format = 'parquet' }", "`format = \"parquet\"`"),
        (&kafka(", format = 'avro', registry = 'http://127.0.0.1:1'"), "`format = \"avro\"`"),
        (&kafka(", format = 'protobuf', schema = 'in.proto'"), "`format = \"protobuf\"`"),
        (&kafka(", properties = { sasl.password = 'hunter2', debug = 'all' }"), "property `debug`"),
    ] {
        refused("", &[source, PRINT], 3, what);
    }
    for (step, what) in [
        ("{ sink = 'file', path = 'out', mode = 'overwrite' }", "`mode = \"overwrite\"`"),
        ("{ sink = 'file', path = 'out.csv' }", "`format` of this `path`"),
        ("{ sink = 'file', path = 'out.parquet' }", "\"parquet\""),
        ("{ sink = 'file', path = 'out', types = { a = 'DATE' } }", "`types`"),
        ("{ sink = 'stdout', bom = true }", "`bom`"),
        (&count("n", "tumbling = '1d', zone = 'Europe/Paris'"), "`zone`"),
        (&count("n", "count = 4000000000"), "`count`"),
    ] {
        refused("", &[FILE, step, PRINT], 4, what);
    }
    let local = "{ source = 'file', path = 'in.jsonl', event_time = { field = 't', zone = 'Asia/Kolkata' } }";
    refused("", &[local, &count("n", "tumbling = '1h'"), PRINT], 4, "`zone` Asia/Kolkata");
    refused("replay = { keep = 1 }", &[FILE, PRINT], 1, "`replay`");
    refused("checkpoint = { dir = 'state', every = '5ms' }", &[FILE, PRINT], 1, "`every`");
    refused("", &[&kafka(""), "{ sink = 'file', path = 'out' }"], 4, "no checkpoints");
    let windows = [count("a", "tumbling = '1s'"), count("b", "tumbling = '1s', time = 'event'")];
    refused("", &[FILE, &windows[0], &windows[1], PRINT], 5, "`window`");
    let union = [
        "{ id = 'old', source = 'file', path = 'in.jsonl', event_time = { field = 'ts' } }",
        &kafka(", id = 'new', format = 'jsonl', event_time = { field = 'ts', idle = '1s' }"),
        "{ id = 'n', input = ['old', 'new'], key_by = { constant = 'k' }, reduce = 'count', window = { tumbling = '1s' } }",
        PRINT,
    ];
    refused("", &union, 4, "`idle` in a union");
    let socket = |id: &str, more: &str| {
        format!(
            "{{ id = '{id}', source = 'socket', address = '{address}', format = 'jsonl', \
             event_time = {{ field = 'ts'{more} }} }}"
        )
    };
    let sockets = [socket("old", ""), socket("new", ", idle = '1s'")];
    refused("", &[&sockets[0], &sockets[1], union[2], PRINT], 4, "`idle` in a union");
    refused(
        "",
        &[&kafka(", group = 'g', start = 'committed'"), PRINT],
        3,
        "`start` from the group",
    );
    for (every, more) in [("15m", ""), ("8s", ", properties.transaction.timeout.ms = 10000")] {
        let top = format!("checkpoint = {{ dir = 'state', every = '{every}' }}");
        let dir = job(&top, &[&kafka(""), &kafka(more).replace("source", "id = 'out', sink")]);
        let said = ["`every` is too long", "`transaction.timeout.ms`", "job.toml:4:"];
        submit(&dir, &address, &[]).finish().fails(2, &said);
    }
    for key in ["start", "until"] {
        let dir = job("", &[&kafka(&format!(", {key} = '2999-01-01'")), PRINT]);
        let said = format!("`{key}` is in the future");
        submit(&dir, &address, &[]).finish().fails(2, &[&said, "job.toml:3:"]);
    }

    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

#[test]
fn the_path_of_a_sink_may_be_a_folder() {
    for path in ["old", "new/"] {
        let dir = job("", &[FILE, &format!("{{ sink = 'file', path = '{path}' }}")]);
        dir.write("in.jsonl", "1\n");
        std::fs::create_dir(dir.path("old")).unwrap();
        submit(&dir, &vacant(), &[]).finish().fails(1, &["no answer from Flink"]);
    }
}

#[test]
fn a_wrong_address_is_named() {
    let dir = job("", &[FILE, PRINT]);
    dir.write("in.jsonl", "1\n");
    let address = vacant();
    let said = format!("no answer from Flink at http://{address}");
    submit(&dir, &address, &[]).finish().fails(1, &[&said]);
    submit(&dir, "", &[]).finish().fails(2, &["HOST:PORT"]);
    let login = submit(&dir, &format!("https://ada:hunter2@{address}"), &[]).finish();
    assert!(!login.fails(2, &["plain HTTP"]).stderr.contains("hunter2"));
}

#[test]
fn a_cluster_that_lacks_a_jar_says_what_to_put_where() {
    let source = format!("{{ source = 'kafka', brokers = '{}', topic = 't' }}", vacant());
    let dir = job("", &[&source, PRINT]);
    for (lacks, jar) in [("wasmill", "wasmill-flink.jar"), ("kafka", "flink-connector-kafka-5.0.0")]
    {
        let Some(cluster) = available(Cluster::start(0, |jar| !jar.contains(lacks))) else {
            return;
        };
        run_on(&cluster, &dir).fails(1, &[jar, "Flink's lib/", "every TaskManager", "0 are free"]);
        assert_eq!(cluster.get("/jars")["files"], serde_json::json!([]));
    }
}
