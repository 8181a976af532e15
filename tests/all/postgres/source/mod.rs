//! Change capture.

mod example;
mod joins;
mod kills;
mod records;
mod recovery;
mod rig;
mod setup;
mod slots;
