//! Functions that go wrong, or lean on a limit.
