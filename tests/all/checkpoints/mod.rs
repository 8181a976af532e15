//! Checkpoints, restores and crashes.

mod barriers;
mod changes;
mod commit;
mod damage;
mod fixture;
mod format;
mod full_disk;
mod inputs;
mod keys;
mod kills;
mod outputs;
mod resume;
pub mod rig;
mod rotation;
pub mod shim;
mod staging;
mod stopping;
