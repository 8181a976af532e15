//! What the mailbox and the exchange synchronize with. Their model checks compile the same files
//! against a scheduler that has the standard library's interface, so these are not `parking_lot`'s.

pub use std::sync::atomic::AtomicBool;
pub use std::sync::{Condvar, Mutex, MutexGuard};
