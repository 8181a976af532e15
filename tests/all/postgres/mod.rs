//! Connections to PostgreSQL, and its sink, against a real server.

mod commits;
mod connections;
mod kills;
mod proxy;
mod refusals;
mod rig;
mod settings;
mod source;
mod tables;
mod tls;
mod upserts;
