//! The manual says what the code does.

mod commands;
mod defaults;
mod links;
