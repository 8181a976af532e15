//! Fetches that fail, and batches that are damaged.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use rdkafka::mocking::MockCluster;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};

use super::rig::*;
use super::topics::*;

#[test]
fn a_fetch_is_tried_again_unless_its_error_lasts() {
    use RDKafkaRespErr::*;
    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("t", 1, 1).unwrap();
    let keys = format!("brokers = '{}', topic = 't'", cluster.bootstrap_servers());
    let lines: String = (0..10).map(|n| format!("{n}\n")).collect();
    job(OFF, &["{ source = 'stdin' }", &format!("{{ sink = 'kafka', {keys} }}")]).run(lines).ok();
    let reading =
        |more| job(OFF, &[&format!("{{ source = 'kafka', {keys}, {BOUNDED}, {more} }}"), PRINT]);
    let dir = reading("properties.fetch.error.backoff.ms = 10");

    let passing = [RD_KAFKA_RESP_ERR_UNKNOWN, RD_KAFKA_RESP_ERR_INCONSISTENT_TOPIC_ID];
    cluster.request_errors(RDKafkaApiKey::Fetch, &passing);
    assert_prints(&dir.wasmill(RUN).says(&["fetched again"]), 0..10);
    cluster.request_errors(RDKafkaApiKey::Fetch, &[RD_KAFKA_RESP_ERR_INVALID_MSG]);
    dir.wasmill(RUN).fails(1, &["partition 0, offset 0"]);
}

#[test]
fn a_batch_that_is_damaged_on_the_broker_fails_the_job() {
    let broker = or_skip!(shared());
    let from = broker.topic_with(1, &[("compression.type", "uncompressed")]);
    for value in [1, 222_222, 3] {
        write(broker, &from, &numbers([value], 1));
    }
    let segment = broker.first_segment(&from, 0);
    let at = fs::read(&segment).unwrap().windows(6).position(|bytes| bytes == b"222222").unwrap();
    File::options().write(true).open(segment).unwrap().write_all_at(b"9", at as u64).unwrap();
    let run = job(OFF, &[&source(broker, &from, BOUNDED), PRINT]).wasmill(RUN);
    assert_eq!(run.fails(1, &["partition 0, offset 1", "CRC32C"]).stdout, "1\n");
}
