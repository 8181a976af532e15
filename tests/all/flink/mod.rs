//! Modules and job files on a real Flink cluster.

mod connectors;
mod faults;
mod refusals;
mod released;
mod restores;
mod results;
mod rig;
