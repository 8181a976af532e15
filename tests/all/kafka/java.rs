//! Kafka's own Java tools, on both sides of a job.

use wasmill_tests::Running;
use wasmill_tests::broker::{Broker, java};

use super::rig::*;
use super::topics::*;

fn tool(broker: &Broker, class: &str, topic: &str, args: &str) -> Running {
    let mut java = java(&format!("org.apache.kafka.tools.{class}"));
    java.args(["--bootstrap-server", &broker.address, "--topic", topic]).args(args.split(' '));
    Running::spawn(java)
}

#[test]
fn java_reads_the_output_and_puts_each_key_in_the_same_partition() {
    let broker = or_skip!(shared());
    let (from, to) = (broker.topic(7), broker.topic(7));
    let key = |n: usize| if n == 0 { String::new() } else { format!("{}{n}", "é".repeat(n % 5)) };
    let keys = "--property parse.key=true --property parse.headers=true --compression-codec lz4";
    let mut producer = tool(broker, "ConsoleProducer", &from, keys);
    producer.send((0..200).map(|n| format!("trace:t{n}\t{}\t{n}\n", key(n))).collect::<String>());
    producer.finish().ok();
    // Java's consumer must not show this.
    Transaction::open(broker, &to, &numbers(-7..0, 1)).abort();
    let steps = [
        &*source(broker, &from, BOUNDED),
        "{ flat_map = 'conform-rust.forward' }",
        &sink(broker, &to, ""),
    ];
    run_at(&job(ON, &steps), 2).finish().ok();

    let shown = ["partition", "headers", "key"].map(|part| format!("--property print.{part}=true"));
    let args = format!(
        "--from-beginning --isolation-level read_committed --max-messages 200 {}",
        shown.join(" ")
    );
    let output = tool(broker, "consumer.ConsoleConsumer", &to, &args).finish().ok();
    let line = |record: &Record| {
        let (partition, n) = (record.partition, record.text());
        format!("Partition:{partition}\ttrace:t{n}\t{}\t{n}", key(n.parse().unwrap()))
    };
    let mut expected: Vec<_> = read(broker, &from).iter().map(line).collect();
    expected.sort();
    assert_eq!(expected.len(), 200);
    assert_eq!(output.sorted(), expected);
}
