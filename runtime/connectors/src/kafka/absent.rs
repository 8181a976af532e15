//! A build without the `kafka` feature. A job's check refuses Kafka steps before any is opened.

use wasmill_engine::connector::OpenContext;
use wasmill_engine::{Error, Result};

pub(super) use self::{open as open_sink, open as open_source};
use super::Kafka;
use crate::Format;

pub(super) fn accepts(_name: &str, _value: &str) -> Result<(), String> {
    Ok(())
}

pub(super) fn open<T>(_: &Kafka, _: Format, cx: &OpenContext<'_>) -> Result<T> {
    Err(Error::Invalid(format!("step `{}`: this Wasmill was built without Kafka", cx.step)))
}
