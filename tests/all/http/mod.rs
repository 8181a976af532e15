//! The HTTP source.

mod bodies;
mod changes;
mod example;
mod kills;
mod limits;
mod log;
mod refusals;
pub mod rig;
