//! Makes and changes topics.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use rdkafka::admin::{
    AdminClient, AdminOptions, AlterConfig, NewPartitions, NewTopic, ResourceSpecifier,
    TopicReplication,
};
use rdkafka::client::DefaultClientContext;
use rdkafka::{Offset, TopicPartitionList};

use super::{Broker, PATIENCE};

fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(output) => return output,
            Poll::Pending => std::thread::sleep(Duration::from_millis(2)),
        }
    }
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(PATIENCE)).operation_timeout(Some(PATIENCE))
}

impl Broker {
    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.client(&[]).create().unwrap()
    }

    /// Makes a topic, and returns its name.
    pub fn topic(&self, partitions: i32) -> String {
        self.topic_with(partitions, &[])
    }

    /// The same, with the topic's own settings.
    pub fn topic_with(&self, partitions: i32, config: &[(&str, &str)]) -> String {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let name = format!("topic{}", MADE.fetch_add(1, Ordering::Relaxed));
        self.named_topic(&name, partitions, config);
        name
    }

    /// The same, under a name that no other test uses. It keeps records of any age, unless `config`
    /// has a `retention.ms`.
    pub fn named_topic(&self, name: &str, partitions: i32, config: &[(&str, &str)]) {
        let admin = self.admin();
        let topic = NewTopic::new(name, partitions, TopicReplication::Fixed(1));
        let config = BTreeMap::from_iter([("retention.ms", "-1")].iter().chain(config).copied());
        let topic = NewTopic { config: config.into_iter().collect(), ..topic };
        block_on(admin.create_topics([&topic], &options())).unwrap().remove(0).unwrap();
        await_leader(&admin, name, partitions - 1);
    }

    /// Gives a topic so many partitions in all.
    pub fn grow(&self, topic: &str, partitions: i32) {
        let (more, admin) = (NewPartitions::new(topic, partitions as usize), self.admin());
        block_on(admin.create_partitions([&more], &options())).unwrap().remove(0).unwrap();
        await_leader(&admin, topic, partitions - 1);
    }

    /// Replaces all of a topic's own settings.
    pub fn configure(&self, topic: &str, config: &[(&str, &str)]) {
        let (admin, specifier) = (self.admin(), ResourceSpecifier::Topic(topic));
        let change = AlterConfig { specifier, entries: config.iter().copied().collect() };
        block_on(admin.alter_configs([&change], &options())).unwrap().remove(0).unwrap();
        let is_applied = || {
            let found = block_on(admin.describe_configs([&specifier], &options()));
            let found = found.unwrap().remove(0).unwrap();
            let value = |name| found.get(name).and_then(|entry| entry.value.as_deref());
            config.iter().all(|(name, wanted)| value(name) == Some(wanted))
        };
        while !is_applied() {
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Removes a partition's records before `offset`, as retention does.
    pub fn trim(&self, topic: &str, partition: i32, offset: i64) {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(topic, partition, Offset::Offset(offset)).unwrap();
        let trimmed = block_on(self.admin().delete_records(&list, &options())).unwrap();
        trimmed.elements()[0].error().unwrap();
    }

    /// Removes a topic.
    pub fn delete(&self, topic: &str) {
        block_on(self.admin().delete_topics(&[topic], &options())).unwrap().remove(0).unwrap();
    }

    /// Removes a group's offsets, as their expiry does.
    pub fn forget(&self, group: &str) {
        block_on(self.admin().delete_groups(&[group], &options())).unwrap().remove(0).unwrap();
    }
}

fn await_leader(admin: &AdminClient<DefaultClientContext>, topic: &str, partition: i32) {
    let (client, start, wait) = (admin.inner(), Instant::now(), Duration::from_secs(5));
    let is_known = |metadata: rdkafka::metadata::Metadata| {
        metadata.topics()[0].partitions().len() > partition as usize
    };
    while !(client.fetch_metadata(Some(topic), wait).is_ok_and(is_known)
        && client.fetch_watermarks(topic, partition, wait).is_ok())
    {
        assert!(start.elapsed() < PATIENCE, "topic {topic} never got a leader");
        std::thread::sleep(Duration::from_millis(10));
    }
}
