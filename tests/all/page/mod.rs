//! What `--http` serves.
