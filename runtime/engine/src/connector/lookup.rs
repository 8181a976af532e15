//! Lookups.

use std::sync::Arc;

use super::Check;
use crate::Result;
use crate::operator::LookupClient;

/// A server that a step asks about each record.
pub trait Lookup: Send + Sync {
    /// Finds what mistakes it can without connecting.
    fn check(&self) -> Check {
        Ok(())
    }

    /// The client that all subtasks of `step` share. It fails if the server cannot be used.
    fn open(&self, step: &str) -> Result<Arc<dyn LookupClient>>;
}
