//! The released interface of the `wasmill` crate. A change that would break a user's program stops
//! this file from compiling, so add to it and never edit it.
#![allow(clippy::type_complexity, reason = "the signatures are what is under test")]

use std::error;
use std::ops::Range;
use std::time::Duration;

use serde_json::Value as Json;
use wasmill::*;

type Outcome<T = ()> = Result<T, Error>;
type Stream = DataStream<'static>;
type Keyed = KeyedStream<'static>;
type Text = &'static str;

/// Asserts that the items on each right side have the type on its left.
macro_rules! promised {
    ($($type:ty = $($item:expr),+;)+) => { $($(const _: $type = $item;)+)+ };
}

// The builder.
promised! {
    fn(&str) -> Environment = Environment::new;
    fn(&Environment, usize) = Environment::set_parallelism, Environment::set_max_record;
    fn(&Environment, Duration) = Environment::set_buffer_timeout, Environment::enable_latency_markers;
    fn(&Environment, Text, Duration) = Environment::enable_checkpoints;
    fn(&Environment, Text, usize) = Environment::enable_replays;
    fn(&Environment, &str, Module) = Environment::add_module;
    fn(&'static Environment, Source) -> Stream = Environment::add_source;
    fn(&'static Environment, &str) -> Stream = Environment::socket_text_stream;
    fn(&Environment) -> Outcome<Job> = Environment::build;
    fn(&Environment) -> Outcome = Environment::execute;

    fn(&Stream, &str) -> Stream = Stream::flat_map, Stream::side_output;
    fn(&Stream, KeyBy) -> Keyed = Stream::key_by;
    fn(&Stream, Sink) -> Stream = Stream::add_sink;
    fn(&Stream) -> Stream = Stream::print, Stream::clone;
    fn(&Stream, &Stream) -> Stream = Stream::union;
    fn(&Stream, Partitioner) -> Stream = Stream::partition;
    fn(Stream, &str) -> Stream = Stream::id;
    fn(Stream, usize) -> Stream = Stream::parallelism;
    fn(Stream, &str, Json) -> Stream = Stream::config;
    fn(Stream, EventTime) -> Stream = Stream::event_time;
    fn(Stream) -> Stream = Stream::start_new_chain, Stream::disable_combining, Stream::hide_error_input;
    fn(&Keyed, Window) -> Keyed = Keyed::window;
    fn(&Keyed, &str) -> Stream = Keyed::reduce, Keyed::aggregate, Keyed::process;
    fn(&Keyed, Builtin, Option<&str>) -> Stream = Keyed::builtin;
    fn(&Keyed) -> Stream = Keyed::sum, Keyed::count;

    fn(Text) -> Outcome<Module> = Module::load;
    fn(Text, Limits) -> Outcome<Module> = Module::load_with_limits;
    fn(Module, &str, Vec<u8>) -> Module = Module::with_file;
    fn() -> Limits = Limits::default;
    usize = Limits::MAX_STACK;
    fn(Limits) -> [usize; 3] = |l| [l.memory, l.stack, l.max_size], |l| [l.max_output, l.max_state, l.max_timers];
    fn(Limits) -> [Duration; 3] = |l| [l.timeout, l.open_timeout, l.compile_timeout];
    fn(Limits) -> u32 = |l| l.log_rate;
}

// A step's settings.
promised! {
    KeyBy = KeyBy::Key;
    fn(String) -> KeyBy = KeyBy::Field, KeyBy::Function, KeyBy::Constant;
    fn(Vec<String>) -> KeyBy = KeyBy::Fields;
    Builtin = Builtin::Sum, Builtin::Min, Builtin::Max, Builtin::Count;
    Partitioner = Partitioner::Forward, Partitioner::Rebalance, Partitioner::Rescale;
    Partitioner = Partitioner::Broadcast, Partitioner::Global, Partitioner::Hash;
    fn(Duration) -> Window = Window::tumbling, Window::session;
    fn(Duration, Duration) -> Window = Window::sliding;
    fn(u32) -> Window = Window::count;
    fn(Window, i64) -> Window = Window::offset_millis;
    fn(Window, Duration) -> Window = Window::lateness;
    fn(Window, &str) -> Window = Window::zone;
    fn(Window) -> Window = Window::event_time, Window::processing_time;
    fn() -> EventTime = EventTime::default;
    fn(EventTime, &str) -> EventTime = EventTime::field, EventTime::format, EventTime::zone;
    fn(EventTime, TimeUnit) -> EventTime = EventTime::unit;
    fn(EventTime, Duration) -> EventTime = EventTime::out_of_order, EventTime::idle, EventTime::max_ahead;
    TimeUnit = TimeUnit::Seconds, TimeUnit::Milliseconds, TimeUnit::Microseconds, TimeUnit::Nanoseconds;
}

// Sources and sinks.
promised! {
    fn(&str) -> Source = Source::socket, Source::reconnecting, Source::listen, Source::file, Source::follow;
    fn() -> Source = Source::stdin;
    fn(Kafka) -> Source = Source::kafka;
    fn(Source, Format) -> Source = Source::format;
    fn(Source, &str) -> Source = Source::encoding;
    fn(Source, char) -> Source = Source::delimiter, Source::decimal;
    fn(Source, u64) -> Source = Source::header;
    fn(Source, Vec<Text>) -> Source = Source::columns;
    fn(Source, f64) -> Source = Source::rate;
    fn() -> Sink = Sink::stdout, Sink::discard;
    fn(&str, FileMode) -> Sink = Sink::file;
    fn(Kafka) -> Sink = Sink::kafka;
    fn(Sink, Format) -> Sink = Sink::format;
    fn(Sink, bool) -> Sink = Sink::envelope, Sink::bom;
    fn(Sink, char) -> Sink = Sink::delimiter, Sink::decimal;
    fn(Sink, Vec<Text>) -> Sink = Sink::columns;
    fn(Sink, &str) -> Sink = Sink::zone;
    Format = Format::Text, Format::Jsonl, Format::Csv, Format::Bytes;
    FileMode = FileMode::Create, FileMode::Overwrite, FileMode::Append;

    fn(&str, &str) -> Kafka = Kafka::new;
    fn(Kafka, &str) -> Kafka = Kafka::group;
    fn(Kafka, KafkaOffset) -> Kafka = Kafka::start, Kafka::until;
    fn(Kafka, Delivery) -> Kafka = Kafka::delivery;
    fn(Kafka, &str, &str) -> Kafka = Kafka::property;
    KafkaOffset = KafkaOffset::Earliest, KafkaOffset::Latest, KafkaOffset::Committed, KafkaOffset::Time(0_i64);
    Delivery = Delivery::ExactlyOnce, Delivery::AtLeastOnce;
}

// Running a job. `page::server` holds the fields of its status to the manual.
promised! {
    fn(Text) -> Outcome<Job> = Job::from_file;
    fn(Job, Start) -> Outcome<JobHandle> = Job::start;
    Start = Start::Resume, Start::Fresh;
    fn(std::path::PathBuf) -> Start = Start::Restore;
    fn(&JobHandle) -> JobControl = JobHandle::control;
    fn(JobHandle) -> Outcome = JobHandle::wait;
    fn(&JobControl) = JobControl::stop, JobControl::drain, JobControl::cancel;
    fn(&JobControl) -> status::Status = JobControl::status;
    fn(&JobControl, Text) -> Outcome = JobControl::savepoint, JobControl::rollback;
    fn(&JobControl, Swap) -> Outcome = JobControl::swap;
    fn(&str, Text) -> Swap = Swap::new;
    fn(Swap, &str, &str, Json) -> Swap = Swap::config;
    fn(Swap, &str, Text) -> Swap = Swap::file;
    fn(&Error) -> ErrorKind = Error::kind;
    ErrorKind = ErrorKind::Invalid, ErrorKind::Refused, ErrorKind::Failed, ErrorKind::Cancelled;

    fn(Error) -> Box<dyn error::Error + Send + Sync> = From::from;
    fn((Job, JobHandle)) -> Box<dyn Send> = |it| Box::new(it);
    fn((JobControl, Module, Source, Sink, Swap)) -> Box<dyn Send + Sync> = |it| Box::new(it.clone());
}

// The harness.
promised! {
    fn(&[(&str, Module)], ValueType, fn(DataStream<'_>) -> DataStream<'_>) -> Outcome<Harness> = Harness::new;
    fn(Text, &[&str]) -> Outcome<Harness> = Harness::from_job_file;
    fn(&mut Harness, Record) -> Outcome = Harness::process_element;
    fn(&mut Harness, Option<&str>, Vec<Record>) -> Outcome = Harness::process_batch;
    fn(&mut Harness, i64) -> Outcome = Harness::process_watermark, Harness::set_processing_time;
    fn(&mut Harness) -> Outcome = Harness::end_input;
    fn(&mut Harness) -> Snapshot = Harness::snapshot;
    fn(&mut Harness, &Snapshot) -> Outcome = Harness::restore;
    fn(&mut Harness, &str, &Module) -> Outcome = Harness::swap;
    fn(&mut Harness) -> Outcome<Vec<Record>> = Harness::take_output;
    fn(&mut Harness, &str) -> Outcome<Vec<Record>> = Harness::take_side_output;
    fn(&mut Harness) -> Vec<Json> = Harness::take_errors;
    fn(&mut Harness) -> Vec<String> = Harness::take_log;
    fn(&mut Harness) -> Option<i64> = Harness::watermark;
    fn(&mut Harness, Option<&str>) -> Outcome<Vec<Record>> = Harness::state;
    fn(&mut Harness, Option<&str>) -> Outcome<Vec<Timer>> = Harness::timers;

    fn(Value) -> Record = Record::new;
    fn(Text, Value) -> Record = Record::keyed;
    fn(Record, i64) -> Record = Record::at;
    fn(Record, Range<i64>) -> Record = Record::in_window;
    fn(Record) -> (Option<Vec<u8>>, Value, Option<i64>) = |r| (r.key, r.value, r.time);
    fn(Record) -> (Option<Range<i64>>, u32) = |r| (r.window, r.firing);
    fn(Record) -> Vec<(Vec<u8>, Option<Vec<u8>>)> = |r| r.headers;
    fn(Timer) -> (Vec<u8>, i64, bool, Vec<u8>) = |t| (t.key, t.time, t.in_event_time, t.tag);
    Value = Value::Null;
    fn(String) -> Value = Value::Text, Value::from;
    fn(Json) -> Value = Value::Json, Value::from;
    fn(i64) -> Value = Value::I64, Value::from;
    fn(f64) -> Value = Value::F64, Value::from;
    fn(Vec<u8>) -> Value = Value::Bytes, Value::from;
    ValueType = ValueType::Text, ValueType::Json, ValueType::I64, ValueType::F64, ValueType::Bytes;
}
