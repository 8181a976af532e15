//! A job spread over worker processes.
