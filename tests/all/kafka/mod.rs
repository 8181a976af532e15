//! Kafka sources and sinks, against a real broker.

/// The value of an `Option`, or else the test is skipped.
macro_rules! or_skip {
    ($broker:expr) => {
        match $broker {
            Some(broker) => broker,
            None => return,
        }
    };
}

mod apply;
mod catch_up;
mod exactly_once;
mod fetching;
mod fixture;
mod group;
mod in_flight;
mod java;
mod kills;
mod limits;
mod offsets;
mod records;
pub mod rig;
mod schemas;
mod security;
mod settings;
mod staging;
mod time;
pub mod topics;
mod workers;
