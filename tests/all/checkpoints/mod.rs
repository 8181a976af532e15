//! Checkpoints, restores and crashes.
