//! End-to-end tests, one file a topic.

mod basics;
mod checkpoints;
mod sandbox;
mod time;
