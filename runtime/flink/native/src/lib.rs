//! The sandbox behind JNI: the native methods of the Java class `wasmill.flink.Native`.
//!
//! No guest code runs on a Java thread, whose stack is too small and whose signals are the JVM's.
//! Each function has a [`Worker`], and the Java thread waits for it.

mod job;
mod modules;
mod worker;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;

use jni::JNIEnv;
use jni::objects::{JByteArray, JClass, JIntArray, JObjectArray, JShortArray};
use jni::sys::{jboolean, jbyteArray, jint, jlong};
use modules::Settings;
use wasmill_abi::Op;
use wasmill_sandbox::Slot;
use worker::Worker;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Runs a native method. An error or a panic becomes a `WasmException`, and the result `nothing`.
fn guard<'a, T>(
    env: &mut JNIEnv<'a>,
    nothing: T,
    method: impl FnOnce(&mut JNIEnv<'a>) -> Result<T>,
) -> T {
    let message = match catch_unwind(AssertUnwindSafe(|| method(env))) {
        Ok(Ok(value)) => return value,
        Ok(Err(error)) => error.to_string(),
        Err(_) => worker::PANICKED.to_owned(),
    };
    // An exception that is pending already, such as an OutOfMemoryError, says more. So does the
    // one that is left if this one cannot be made.
    if !env.exception_check().unwrap_or(true) {
        let _ = env.throw_new("wasmill/flink/WasmException", message);
    }
    nothing
}

fn to_java(env: &JNIEnv<'_>, bytes: &[u8]) -> Result<jbyteArray> {
    Ok(env.byte_array_from_slice(bytes)?.into_raw())
}

fn settings(env: &JNIEnv<'_>, json: &JByteArray<'_>) -> Result<Settings> {
    Ok(serde_json::from_slice(&env.convert_byte_array(json)?)?)
}

/// Keeps this library loaded for good: the process's signal handlers are going to point into it.
#[unsafe(no_mangle)]
extern "system" fn Java_wasmill_flink_Native_pin<'a>(mut env: JNIEnv<'a>, class: JClass<'a>) {
    // The JVM unloads a library with its class loader, which this reference keeps alive.
    guard(&mut env, (), |env| {
        std::mem::forget(env.new_global_ref(class)?);
        Ok(())
    })
}

/// The whole work of a compiling child process.
#[unsafe(no_mangle)]
extern "system" fn Java_wasmill_flink_Native_serveCompile<'a>(
    mut env: JNIEnv<'a>,
    _: JClass<'a>,
) -> jboolean {
    guard(&mut env, 0, |_| Ok(wasmill_sandbox::serve_compile()?.into()))
}

/// Loads a module, and returns its manifest as JSON.
#[unsafe(no_mangle)]
extern "system" fn Java_wasmill_flink_Native_manifest<'a>(
    mut env: JNIEnv<'a>,
    _: JClass<'a>,
    wasm: JByteArray<'a>,
    json: JByteArray<'a>,
) -> jbyteArray {
    guard(&mut env, null_mut(), |env| {
        let lease = modules::load(&settings(env, &json)?, || Ok(env.convert_byte_array(&wasm)?))?;
        to_java(env, &serde_json::to_vec(lease.module.manifest())?)
    })
}

/// Opens a function, and returns a handle that must be closed.
#[unsafe(no_mangle)]
extern "system" fn Java_wasmill_flink_Native_open<'a>(
    mut env: JNIEnv<'a>,
    _: JClass<'a>,
    wasm: JByteArray<'a>,
    json: JByteArray<'a>,
    files: JObjectArray<'a>,
) -> jlong {
    guard(&mut env, 0, |env| {
        let settings = settings(env, &json)?;
        let mut lease = modules::load(&settings, || Ok(env.convert_byte_array(&wasm)?))?;
        for (index, name) in (0..).zip(&settings.files) {
            let file = JByteArray::from(env.get_object_array_element(&files, index)?);
            lease.module = lease.module.with_file(name, env.convert_byte_array(&file)?);
            env.delete_local_ref(file)?;
        }
        Ok(Box::into_raw(Box::new(Worker::start(lease, settings)?)) as jlong)
    })
}

/// Makes one call. `sizes` holds the length of `frames` and of `slots`, the number of records and
/// the longest key. It gets the status, the next budget, and whether log lines are waiting.
///
/// # Safety
/// `handle` is open, and no other thread uses it.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_wasmill_flink_Native_call<'a>(
    mut env: JNIEnv<'a>,
    _: JClass<'a>,
    handle: jlong,
    op: jint,
    frames: JByteArray<'a>,
    slots: JShortArray<'a>,
    sizes: JIntArray<'a>,
) -> jbyteArray {
    // SAFETY: the caller's promise.
    let worker = unsafe { &mut *(handle as *mut Worker) };
    guard(&mut env, null_mut(), |env| {
        let mut given = [0; 4];
        env.get_int_array_region(&sizes, 0, &mut given)?;
        let [len, count, records, longest_key] = given.map(usize::try_from);
        let mut bytes = vec![0; len?];
        env.get_byte_array_region(&frames, 0, &mut bytes)?;
        let mut numbers = vec![0; count?];
        env.get_short_array_region(&slots, 0, &mut numbers)?;
        let slot = |number| match number {
            -1 => Slot::RUN,
            ..0 => Slot::PASSIVE,
            _ => Slot::record(number as usize),
        };
        let answer = worker.call(worker::Call {
            op: Op::from_code(op as u32).ok_or("there is no such operation")?,
            frames: bytes.into_iter().map(i8::cast_unsigned).collect(),
            slots: numbers.into_iter().map(slot).collect(),
            records: records?,
            longest_key: longest_key?,
        })?;
        let found = [answer.status as jint, answer.budget as jint, worker.has_logs().into()];
        env.set_int_array_region(&sizes, 0, &found)?;
        to_java(env, &answer.bytes)
    })
}

/// Takes the waiting log lines, as a JSON array of `[level, text]`.
///
/// # Safety
/// `handle` is open, and no other thread uses it.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_wasmill_flink_Native_logs<'a>(
    mut env: JNIEnv<'a>,
    _: JClass<'a>,
    handle: jlong,
) -> jbyteArray {
    // SAFETY: the caller's promise.
    let worker = unsafe { &*(handle as *const Worker) };
    guard(&mut env, null_mut(), |env| to_java(env, &serde_json::to_vec(&worker.logs().take())?))
}

/// Frees a function, and returns its last log lines.
///
/// # Safety
/// `handle` is open, and nothing uses it from now on.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_wasmill_flink_Native_close<'a>(
    mut env: JNIEnv<'a>,
    _: JClass<'a>,
    handle: jlong,
) -> jbyteArray {
    // SAFETY: the caller's promise.
    let worker = unsafe { Box::from_raw(handle as *mut Worker) };
    guard(&mut env, null_mut(), |env| to_java(env, &serde_json::to_vec(&worker.stop().take())?))
}

/// The fault in a checked `ERROR` frame, as JSON.
#[unsafe(no_mangle)]
extern "system" fn Java_wasmill_flink_Native_fault<'a>(
    mut env: JNIEnv<'a>,
    _: JClass<'a>,
    frame: JByteArray<'a>,
) -> jbyteArray {
    guard(&mut env, null_mut(), |env| {
        let frame = env.convert_byte_array(&frame)?;
        let frame = wasmill_abi::Frame::parse(&frame).ok_or("the frame is cut short")?;
        to_java(env, &worker::describe(wasmill_sandbox::Fault::from_guest(frame)))
    })
}

/// `message` without what it quotes of `secret`.
#[unsafe(no_mangle)]
extern "system" fn Java_wasmill_flink_Native_redact<'a>(
    mut env: JNIEnv<'a>,
    _: JClass<'a>,
    message: JByteArray<'a>,
    secret: JByteArray<'a>,
) -> jbyteArray {
    guard(&mut env, null_mut(), |env| {
        let message = String::from_utf8(env.convert_byte_array(&message)?)?;
        let secret = env.convert_byte_array(&secret)?;
        to_java(env, wasmill_sandbox::redact(&message, &secret).as_bytes())
    })
}
