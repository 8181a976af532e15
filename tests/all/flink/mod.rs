//! Modules and job files on a real Flink cluster.
