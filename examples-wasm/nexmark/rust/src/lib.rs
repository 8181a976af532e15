//! The parts of the Nexmark queries that built-in steps cannot state.

mod count_char;
mod highest;
mod leading_bid;
mod seller_average;
