//! The SDK without Wasm: the states of a unit test, and the replies that its runtime makes.

mod calls;
mod either;
mod fold;
mod named;
mod process;
