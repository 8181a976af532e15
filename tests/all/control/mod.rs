//! Swaps, taps, status, savepoints and stops.

mod apply;
mod crashes;
mod fixture;
pub mod in_flight;
mod keys;
mod library;
mod load;
mod probation;
mod refusals;
mod resume;
mod rewind;
pub mod rig;
mod shadow;
mod socket;
mod status;
mod stopping;
mod swaps;
mod taps;
mod terminal;
