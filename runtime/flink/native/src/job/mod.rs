//! The native methods of the Java class `wasmill.flink.job.Host`: the engine's own code for keys,
//! times, numbers and formats, so that a submitted job gives the results of `wasmill run`.

use std::ptr::null_mut;

use jni::JNIEnv;
use jni::objects::{JByteArray, JClass, JObject};
use jni::sys::{jboolean, jbyteArray, jint, jlong};
use wasmill_abi::{Parts, ValueType};
use wasmill_connectors::foreign::{RowReader, check_value};
use wasmill_connectors::{Encoding, Format};
use wasmill_engine::foreign::Extractor;

use crate::{Result, guard, to_java};

/// In the order of Java's `ValueType`.
const TYPES: [ValueType; 5] =
    [ValueType::Text, ValueType::Json, ValueType::I64, ValueType::F64, ValueType::Bytes];

/// What a handle points to.
enum Host {
    Extractor(Box<Extractor>),
    Rows(Box<RowReader>),
}

impl Host {
    fn into_handle(self) -> jlong {
        Box::into_raw(Box::new(self)) as jlong
    }

    fn rows(&mut self) -> Result<&mut RowReader> {
        let Host::Rows(rows) = self else { return Err("the handle reads no rows".into()) };
        Ok(rows)
    }
}

fn nullable(env: &JNIEnv<'_>, bytes: &JByteArray<'_>) -> Result<Option<Vec<u8>>> {
    Ok((!bytes.is_null()).then(|| env.convert_byte_array(bytes)).transpose()?)
}

/// Flink's spelling of no timestamp is the least number.
fn timestamp(time: jlong) -> Option<i64> {
    (time != i64::MIN).then_some(time)
}

fn format(is_json: jboolean) -> Format {
    if is_json == 0 { Format::Text } else { Format::Jsonl }
}

/// Returns the handle of an extractor, whose spec is JSON.
#[unsafe(no_mangle)]
extern "system" fn Java_wasmill_flink_job_Host_openExtractor<'a>(
    mut env: JNIEnv<'a>,
    _: JClass<'a>,
    spec: JByteArray<'a>,
) -> jlong {
    guard(&mut env, 0, |env| {
        let extractor = Extractor::new(serde_json::from_slice(&env.convert_byte_array(&spec)?)?)?;
        Ok(Host::Extractor(Box::new(extractor)).into_handle())
    })
}

/// Returns the handle of a reader of rows.
#[unsafe(no_mangle)]
extern "system" fn Java_wasmill_flink_job_Host_openRows<'a>(
    mut env: JNIEnv<'a>,
    _: JClass<'a>,
    is_json: jboolean,
    max_record: jint,
) -> jlong {
    guard(&mut env, 0, |_| {
        let rows = RowReader::new(format(is_json), max_record.try_into()?);
        Ok(Host::Rows(Box::new(rows)).into_handle())
    })
}

/// What an extractor finds in a record. The exception says why the record fails.
///
/// # Safety
/// `handle` is open, and no other thread uses it.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_wasmill_flink_job_Host_find<'a>(
    mut env: JNIEnv<'a>,
    _: JObject<'a>,
    handle: jlong,
    value: JByteArray<'a>,
    time: jlong,
) -> jbyteArray {
    // SAFETY: the caller's promise.
    let host = unsafe { &mut *(handle as *mut Host) };
    guard(&mut env, null_mut(), |env| {
        let Host::Extractor(extractor) = host else {
            return Err("the handle is no extractor".into());
        };
        to_java(env, &extractor.find(nullable(env, &value)?.as_deref(), timestamp(time))?)
    })
}

/// Gives a reader more input, or with null the end.
///
/// # Safety
/// `handle` is open, and no other thread uses it.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_wasmill_flink_job_Host_push<'a>(
    mut env: JNIEnv<'a>,
    _: JObject<'a>,
    handle: jlong,
    bytes: JByteArray<'a>,
    pauses: jboolean,
) {
    // SAFETY: the caller's promise.
    let host = unsafe { &mut *(handle as *mut Host) };
    guard(&mut env, (), |env| {
        match nullable(env, &bytes)? {
            Some(bytes) => host.rows()?.push(bytes, pauses != 0),
            None => host.rows()?.end(),
        }
        Ok(())
    })
}

/// A reader's next rows.
///
/// # Safety
/// `handle` is open, and no other thread uses it.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_wasmill_flink_job_Host_rows<'a>(
    mut env: JNIEnv<'a>,
    _: JObject<'a>,
    handle: jlong,
) -> jbyteArray {
    // SAFETY: the caller's promise.
    let host = unsafe { &mut *(handle as *mut Host) };
    guard(&mut env, null_mut(), |env| to_java(env, &host.rows()?.rows()?))
}

/// # Safety
/// `handle` is open, and nothing uses it from now on.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_wasmill_flink_job_Host_free(
    _: JNIEnv<'_>,
    _: JClass<'_>,
    handle: jlong,
) {
    // SAFETY: the caller's promise.
    drop(unsafe { Box::from_raw(handle as *mut Host) });
}

/// Throws, saying why, unless a value from Kafka is text or JSON.
#[unsafe(no_mangle)]
extern "system" fn Java_wasmill_flink_job_Host_check<'a>(
    mut env: JNIEnv<'a>,
    _: JClass<'a>,
    is_json: jboolean,
    value: JByteArray<'a>,
) {
    guard(&mut env, (), |env| Ok(check_value(format(is_json), &env.convert_byte_array(&value)?)?))
}

/// A record's line, with its end.
#[unsafe(no_mangle)]
extern "system" fn Java_wasmill_flink_job_Host_line<'a>(
    mut env: JNIEnv<'a>,
    _: JClass<'a>,
    is_json: jboolean,
    envelope: jboolean,
    value_type: jint,
    key: JByteArray<'a>,
    value: JByteArray<'a>,
    attributes: JByteArray<'a>,
    time: jlong,
) -> jbyteArray {
    guard(&mut env, null_mut(), |env| {
        let value_type = TYPES.get(value_type as usize).ok_or("there is no such type")?;
        let (key, value) = (nullable(env, &key)?, nullable(env, &value)?);
        let (key, value, time) = (key.as_deref(), value.as_deref(), timestamp(time));
        let attrs = &nullable(env, &attributes)?.unwrap_or_default();
        let (mut frame, mut line) = (Vec::new(), Vec::new());
        Parts { key, value, time, attrs, ..Parts::record(&[]) }.write(&mut frame);
        let encoding = Encoding { format: format(is_json), envelope: envelope != 0 };
        encoding.encode(&frame, *value_type, &mut line);
        to_java(env, &line)
    })
}
