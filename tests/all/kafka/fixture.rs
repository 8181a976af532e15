//! A stored checkpoint of a source and a sink. Later releases must restore it, so never write it again.

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};
use wasmill_tests::broker::Broker;
use wasmill_tests::{Running, wait_until};

use super::rig::*;
use super::topics::*;
use crate::checkpoints::rig::fixture;

/// What the checkpoint's sink has: its id, and the marks without and with its staged records.
const TRANSACTIONAL_ID: &str = "wasmill-0298cdad620cb64b47f4ff95cb8e928f";
const BEFORE: &str = "f6b403aad2492e0a1157da933228f3be-2";
const AFTER: &str = "7c5884c30a66495d82b8d375f41ab43c-2";
const STAGED: &[u8] = &[0, 2, 5, 7];
/// The records between the source's offsets and its bound.
const UNREAD: &[u8] = &[4, 6, 8, 9, 10, 11];

fn record(partition: i32, n: u8) -> Record {
    Record {
        partition,
        key: Some(vec![n]),
        value: (!n.is_multiple_of(3)).then(|| vec![0xff, n]),
        time: Some(1000 + i64::from(n)),
        headers: vec![("n".into(), Some(vec![n])), ("null".into(), None)],
    }
}

/// The checkpoint's bound lies after the first 12 of these.
fn input(count: u8) -> Vec<Record> {
    (0..count).map(|n| record((n % 2).into(), n)).collect()
}

/// Leaves the brokers as the sink's last transaction did.
fn set_mark(broker: &Broker, mark: &str) {
    let consumer: BaseConsumer = broker.client(&[("group.id", TRANSACTIONAL_ID)]).create().unwrap();
    let mut list = TopicPartitionList::new();
    list.add_partition_offset("fixture-out", 0, Offset::Offset(0)).unwrap();
    list.elements()[0].set_metadata(mark);
    wait_until("the group has a coordinator", || consumer.commit(&list, CommitMode::Sync).is_ok());
}

#[test]
fn version_1_sends_what_the_topic_lacks_and_reads_on_to_its_bound() {
    let broker = or_skip!(shared());
    broker.named_topic("fixture-in", 2, &[]);
    broker.named_topic("fixture-out", 1, &[]);
    write(broker, "fixture-in", &input(16));
    let mut seen = 0;
    for (mark, parallelism, due) in [(BEFORE, "3", STAGED), (AFTER, "1", &[])] {
        set_mark(broker, mark);
        let dir = fixture("v1-kafka", &[]);
        let mut job = dir.command(&[RUN, &["-p", parallelism]].concat());
        job.env("BROKERS", &broker.address);
        Running::spawn(job).finish().ok().says(&["resuming"]);

        let mut output = read(broker, "fixture-out").split_off(seen);
        seen += output.len();
        let mut expected: Vec<_> = due.iter().chain(UNREAD).map(|n| record(0, *n)).collect();
        output.sort_by_key(|record| record.time);
        expected.sort_by_key(|record| record.time);
        assert_eq!(output, expected, "with the mark {mark}");
    }
}
