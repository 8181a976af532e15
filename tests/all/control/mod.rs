//! Swaps, taps, status, savepoints and stops.

mod crashes;
mod fixture;
pub mod in_flight;
mod keys;
mod library;
mod load;
mod refusals;
mod resume;
pub mod rig;
mod socket;
mod status;
mod stopping;
mod swaps;
mod taps;
mod terminal;
