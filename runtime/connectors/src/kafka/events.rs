//! A client's queue of events, through librdkafka's own interface.
//!
//! The `rdkafka` crate's polling does not serve: it drops the offset from a partition's end and the
//! partition from an error, panics on a header name that is not UTF-8, and cannot wake a task when
//! records have been delivered.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::Once;
use std::task::Waker;
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::ClientContext;
use rdkafka::bindings::*;
use rdkafka::client::Client;
use rdkafka::error::{IsError, RDKafkaErrorCode};
use wasmill_abi::attr::Header;

/// Keeps OpenSSL from tearing itself down at exit, under client threads that still use it.
pub fn prepare_tls() {
    const NO_ATEXIT: u64 = 0x0008_0000;
    static PREPARED: Once = Once::new();
    unsafe extern "C" {
        fn OPENSSL_init_crypto(options: u64, settings: *const c_void) -> c_int;
    }
    // SAFETY: it takes flags and optional settings, and may be called at any time.
    PREPARED.call_once(|| _ = unsafe { OPENSSL_init_crypto(NO_ATEXIT, ptr::null()) });
}

pub struct Events {
    queue: *mut rd_kafka_queue_t,
    /// Boxed, since librdkafka has its address.
    waker: Box<Mutex<Waker>>,
}

// SAFETY: librdkafka's queues have their own locks, and may be used from any thread.
unsafe impl Send for Events {}
// SAFETY: as above.
unsafe impl Sync for Events {}

impl Events {
    /// The queue of a consumer that has a group, or of a producer.
    ///
    /// # Safety
    /// It must be dropped before `client`.
    pub unsafe fn of(client: &Client<impl ClientContext>) -> Self {
        unsafe extern "C" fn wake(_: *mut rd_kafka_t, waker: *mut c_void) {
            // SAFETY: this is the box below, which outlives the callback.
            unsafe { &*waker.cast::<Mutex<Waker>>() }.lock().wake_by_ref();
        }
        let waker = Box::new(Mutex::new(Waker::noop().clone()));
        // SAFETY: the client is alive, and every client has a main queue.
        unsafe {
            let queue = NonNull::new(rd_kafka_queue_get_consumer(client.native_ptr()));
            let queue =
                queue.map_or_else(|| rd_kafka_queue_get_main(client.native_ptr()), NonNull::as_ptr);
            let opaque = ptr::from_ref(&*waker).cast_mut().cast();
            rd_kafka_queue_cb_event_enable(queue, Some(wake), opaque);
            Events { queue, waker }
        }
    }

    /// From now on, wakes the task whenever the queue stops being empty.
    pub fn notify(&self, waker: &Waker) {
        self.waker.lock().clone_from(waker);
    }

    pub fn wake(&self) {
        self.waker.lock().wake_by_ref();
    }

    /// How many events wait. It may count some that the client will deal with itself.
    pub fn queued(&self) -> usize {
        // SAFETY: the queue is alive.
        unsafe { rd_kafka_queue_length(self.queue) }
    }

    #[inline]
    pub fn next(&self, wait: Duration) -> Option<Event<'_>> {
        // SAFETY: the queue is alive. The event is ours to destroy.
        let event = unsafe { rd_kafka_queue_poll(self.queue, wait.as_millis() as c_int) };
        NonNull::new(event).map(|event| Event(event, PhantomData))
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        // SAFETY: the callback runs under the queue's lock, so none is running after the first call.
        unsafe {
            rd_kafka_queue_cb_event_enable(self.queue, None, ptr::null_mut());
            rd_kafka_queue_destroy(self.queue);
        }
    }
}

pub struct Event<'a>(NonNull<rd_kafka_event_t>, PhantomData<&'a Events>);

pub enum Happened<'a> {
    Fetched(Record<'a>),
    /// So many records have reached the broker.
    Delivered(usize),
    Undelivered(RDKafkaErrorCode),
    Trouble(Trouble),
    Logged(String),
    Other,
}

pub struct Trouble {
    pub code: RDKafkaErrorCode,
    pub reason: String,
    /// Whether the client is of no further use.
    pub is_fatal: bool,
    /// The partition and the offset that it is about.
    pub at: Option<(i32, i64)>,
}

impl Event<'_> {
    /// What it says. A record can be taken only once.
    #[inline]
    pub fn read(&mut self) -> Happened<'_> {
        let event = self.0.as_ptr();
        // SAFETY: the event is alive, each call suits its type, and what it lends lives as it does.
        unsafe {
            let error = rd_kafka_event_error(event);
            match rd_kafka_event_type(event) {
                RD_KAFKA_EVENT_FETCH if !error.is_error() => {
                    let message = rd_kafka_event_message_next(event).as_ref();
                    message.map_or(Happened::Other, |message| Happened::Fetched(Record(message)))
                }
                RD_KAFKA_EVENT_DR if error.is_error() => Happened::Undelivered(error.into()),
                RD_KAFKA_EVENT_DR => Happened::Delivered(rd_kafka_event_message_count(event)),
                RD_KAFKA_EVENT_ERROR | RD_KAFKA_EVENT_FETCH => {
                    let place = NonNull::new(rd_kafka_event_topic_partition(event));
                    let at = place.map(|place| (place.as_ref().partition, place.as_ref().offset));
                    place.inspect(|place| rd_kafka_topic_partition_destroy(place.as_ptr()));
                    let reason = text(rd_kafka_event_error_string(event));
                    let is_fatal = rd_kafka_event_error_is_fatal(event) != 0;
                    Happened::Trouble(Trouble { code: error.into(), reason, is_fatal, at })
                }
                RD_KAFKA_EVENT_LOG => {
                    let (mut facility, mut line, mut level) = (ptr::null(), ptr::null(), 0);
                    rd_kafka_event_log(event, &mut facility, &mut line, &mut level);
                    Happened::Logged(text(line))
                }
                _ => Happened::Other,
            }
        }
    }
}

impl Drop for Event<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: nothing that was borrowed from it is left.
        unsafe { rd_kafka_event_destroy(self.0.as_ptr()) }
    }
}

/// # Safety
/// `text` must be null or a C string.
pub unsafe fn text(text: *const c_char) -> String {
    // SAFETY: by the caller's word.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    text.unwrap_or_default().to_string_lossy().into_owned()
}

/// # Safety
/// `start` must be null, or have `len` bytes that stay as they are for `'a`.
#[inline]
unsafe fn bytes<'a>(start: *const c_void, len: usize) -> Option<&'a [u8]> {
    // SAFETY: by the caller's word.
    (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start.cast(), len) })
}

pub struct Record<'a>(&'a rd_kafka_message_t);

impl<'a> Record<'a> {
    /// Its partition and offset.
    #[inline]
    pub fn place(&self) -> (i32, i64) {
        (self.0.partition, self.0.offset)
    }

    #[inline]
    pub fn key_and_value(&self) -> [Option<&'a [u8]>; 2] {
        // SAFETY: the message owns both.
        unsafe { [bytes(self.0.key, self.0.key_len), bytes(self.0.payload, self.0.len)] }
    }

    #[inline]
    pub fn time(&self) -> Option<i64> {
        // SAFETY: the message is alive, and the timestamp's kind need not be asked for.
        Some(unsafe { rd_kafka_message_timestamp(self.0, ptr::null_mut()) }).filter(|t| *t != -1)
    }

    /// Gives each header to `each`. Returns whether they could be parsed.
    #[inline]
    pub fn headers(&self, mut each: impl FnMut(Header<'_>)) -> bool {
        let (mut all, mut name, mut value, mut len) =
            (ptr::null_mut(), ptr::null(), ptr::null(), 0);
        // SAFETY: the message owns its headers, and the pointers are read only after a success.
        unsafe {
            let parsed = rd_kafka_message_headers(self.0, &mut all);
            if parsed.is_error() {
                return parsed == rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR__NOENT;
            }
            for index in 0.. {
                if rd_kafka_header_get_all(all, index, &mut name, &mut value, &mut len).is_error() {
                    break;
                }
                each(Header { name: CStr::from_ptr(name).to_bytes(), value: bytes(value, len) });
            }
        }
        true
    }
}
