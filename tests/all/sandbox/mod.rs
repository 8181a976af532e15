//! Limits, lies and fault isolation.
