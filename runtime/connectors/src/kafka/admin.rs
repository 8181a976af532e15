//! Asks a broker for a topic's id, size and settings. Every call waits for its answer.
//!
//! The `rdkafka` crate cannot ask for an id, and drops the error of a topic whose settings are denied.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_int};
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::ClientContext;
use rdkafka::bindings::*;
use rdkafka::client::Client;
use rdkafka::error::{IsError, RDKafkaErrorCode as Code};

use super::client::{PROPAGATION, Topic, code, now_millis};
use super::events::text;

/// How long the first broker gets to answer, before another is asked.
const FIRST_TIMEOUT: Duration = Duration::from_secs(2);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// A topic as it is now.
pub struct Description {
    /// A topic that is made anew under its name gets another. Brokers before 2.8 give none.
    pub id: Option<String>,
    pub partitions: i32,
}

impl Description {
    /// Whether this is known to be another topic than the one with `id`.
    pub fn replaces(&self, id: Option<&str>) -> bool {
        self.id.as_deref().zip(id).is_some_and(|(is, was)| is != was)
    }
}

/// It keeps to one broker while that answers, so that no answer is older than the one before.
pub struct Admin {
    topic: Arc<Topic>,
    broker: Option<i32>,
}

impl Admin {
    pub fn new(topic: &Arc<Topic>) -> Self {
        Admin { topic: topic.clone(), broker: None }
    }

    pub fn describe(&mut self, client: &Client<impl ClientContext>) -> Result<Description, Code> {
        self.ask(client, describe)
    }

    /// All of the topic's settings, with those that it has from the broker.
    pub fn config(
        &mut self,
        client: &Client<impl ClientContext>,
    ) -> Result<BTreeMap<String, String>, Code> {
        self.ask(client, config)
    }

    fn ask<T>(
        &mut self,
        client: &Client<impl ClientContext>,
        question: impl Fn(&Request<'_>) -> Result<T, Code>,
    ) -> Result<T, Code> {
        let (start, patience) = (Instant::now(), self.topic.request_timeout());
        let mut timeout = FIRST_TIMEOUT;
        let mut missing_since = None;
        loop {
            timeout = timeout.min(patience.saturating_sub(start.elapsed()).max(RETRY_PAUSE));
            let answer = self.broker(client, timeout).and_then(|broker| {
                question(&Request::new(client, self.topic.name(), broker, timeout)?)
            });
            let Err(code) = answer else { return answer };
            self.broker = None;
            match code {
                Code::TopicAuthorizationFailed | Code::UnsupportedFeature => return Err(code),
                Code::UnknownTopicOrPartition => {
                    if missing_since.get_or_insert_with(Instant::now).elapsed() > PROPAGATION {
                        return Err(code);
                    }
                }
                _ if start.elapsed() >= patience => return Err(code),
                _ => timeout *= 2,
            }
            std::thread::sleep(RETRY_PAUSE);
        }
    }

    /// The leader of any partition, since the job has to reach those anyway.
    fn broker(
        &mut self,
        client: &Client<impl ClientContext>,
        timeout: Duration,
    ) -> Result<i32, Code> {
        if let Some(broker) = self.broker {
            return Ok(broker);
        }
        let metadata = client.fetch_metadata(Some(self.topic.name()), timeout);
        let metadata = metadata.map_err(|error| code(&error))?;
        let topic = metadata.topics().first().ok_or(Code::UnknownTopicOrPartition)?;
        if let Some(error) = topic.error() {
            return Err(error.into());
        }
        let leaders = topic.partitions().iter().map(|partition| partition.leader());
        let leaders: Vec<_> = leaders.filter(|leader| *leader >= 0).collect();
        let any = (now_millis() as usize).checked_rem(leaders.len());
        Ok(*self.broker.insert(leaders[any.ok_or(Code::LeaderNotAvailable)?]))
    }
}

/// One question to one broker, with the queue that its answer comes to.
struct Request<'a> {
    client: &'a rd_kafka_t,
    topic: CString,
    options: *mut rd_kafka_AdminOptions_t,
    queue: *mut rd_kafka_queue_t,
}

impl<'a> Request<'a> {
    fn new(
        client: &'a Client<impl ClientContext>,
        topic: &str,
        broker: i32,
        timeout: Duration,
    ) -> Result<Self, Code> {
        let topic = CString::new(topic).map_err(|_| Code::InvalidTopic)?;
        let client = client.native_ptr();
        let mut why: [c_char; 256] = [0; 256];
        // SAFETY: the client is alive for `'a`, and `why` has the length that is given.
        unsafe {
            let options =
                rd_kafka_AdminOptions_new(client, rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_ANY);
            let request =
                Request { client: &*client, topic, options, queue: rd_kafka_queue_new(client) };
            let (millis, len, why) = (timeout.as_millis() as c_int, why.len(), why.as_mut_ptr());
            check(rd_kafka_AdminOptions_set_request_timeout(options, millis, why, len))?;
            check(rd_kafka_AdminOptions_set_broker(options, broker, why, len))?;
            Ok(request)
        }
    }

    fn client(&self) -> *mut rd_kafka_t {
        ptr::from_ref(self.client).cast_mut()
    }

    /// Waits for the answer to what was sent, and lends it to `read`.
    fn answer<T>(
        &self,
        read: impl FnOnce(*mut rd_kafka_event_t) -> Result<T, Code>,
    ) -> Result<T, Code> {
        // SAFETY: the queue is alive, and gets an event at the request's timeout if not before.
        unsafe {
            let event = NonNull::new(rd_kafka_queue_poll(self.queue, -1));
            let event = event.ok_or(Code::OperationTimedOut)?.as_ptr();
            let answer = check(rd_kafka_event_error(event)).and_then(|()| read(event));
            rd_kafka_event_destroy(event);
            answer
        }
    }
}

impl Drop for Request<'_> {
    fn drop(&mut self) {
        // SAFETY: both are ours, and a request that was sent has its own copy of the options.
        unsafe {
            rd_kafka_AdminOptions_destroy(self.options);
            rd_kafka_queue_destroy(self.queue);
        }
    }
}

fn check(error: rd_kafka_resp_err_t) -> Result<(), Code> {
    if error.is_error() { Err(error.into()) } else { Ok(()) }
}

/// The array that `get` returns, along with its length.
///
/// # Safety
/// The array must be null or that long, and stay as it is for `'a`.
unsafe fn array<'a, T>(get: impl FnOnce(&mut usize) -> *mut *const T) -> &'a [*const T] {
    let mut len = 0;
    let start = get(&mut len);
    // SAFETY: by the caller's word.
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, len) } }
}

fn describe(request: &Request<'_>) -> Result<Description, Code> {
    // SAFETY: the call copies the name. What the event lends is copied before the event goes.
    unsafe {
        let names = rd_kafka_TopicCollection_of_topic_names(&mut request.topic.as_ptr(), 1);
        rd_kafka_DescribeTopics(request.client(), names, request.options, request.queue);
        rd_kafka_TopicCollection_destroy(names);
        request.answer(|event| {
            let result = rd_kafka_event_DescribeTopics_result(event);
            let topics = array(|len| rd_kafka_DescribeTopics_result_topics(result, len));
            let topic = *topics.first().ok_or(Code::BadMessage)?;
            check(rd_kafka_error_code(rd_kafka_TopicDescription_error(topic)))?;
            let partitions = array(|len| rd_kafka_TopicDescription_partitions(topic, len));
            let id = rd_kafka_TopicDescription_topic_id(topic);
            let bits =
                rd_kafka_Uuid_most_significant_bits(id) | rd_kafka_Uuid_least_significant_bits(id);
            // As Kafka's own tools show it.
            let id = text(rd_kafka_Uuid_base64str(id)).replace('+', "-").replace('/', "_");
            Ok(Description { id: (bits != 0).then_some(id), partitions: partitions.len() as i32 })
        })
    }
}

fn config(request: &Request<'_>) -> Result<BTreeMap<String, String>, Code> {
    // SAFETY: a topic's name is not empty, so the resource is made, and the call copies it. What
    // the event lends is copied before the event goes.
    unsafe {
        let kind = rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC;
        let mut topic = rd_kafka_ConfigResource_new(kind, request.topic.as_ptr());
        rd_kafka_DescribeConfigs(request.client(), &mut topic, 1, request.options, request.queue);
        rd_kafka_ConfigResource_destroy(topic);
        request.answer(|event| {
            let result = rd_kafka_event_DescribeConfigs_result(event);
            let topics = array(|len| rd_kafka_DescribeConfigs_result_resources(result, len));
            let topic = *topics.first().ok_or(Code::BadMessage)?;
            check(rd_kafka_ConfigResource_error(topic))?;
            let mut config = BTreeMap::new();
            for &entry in array(|len| rd_kafka_ConfigResource_configs(topic, len)) {
                let name = text(rd_kafka_ConfigEntry_name(entry));
                config.insert(name, text(rd_kafka_ConfigEntry_value(entry)));
            }
            Ok(config)
        })
    }
}
