//! What `--http` serves.

mod browser;
mod chromium;
mod metrics;
mod rig;
mod server;
