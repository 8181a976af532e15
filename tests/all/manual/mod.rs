//! The manual says what the code does.

pub mod commands;
mod defaults;
mod links;
