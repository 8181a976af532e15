//! Event time, windows and stateful functions.
