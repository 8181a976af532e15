//! What `--http` serves.

mod access;
mod browser;
mod chromium;
mod metrics;
mod rig;
mod server;
