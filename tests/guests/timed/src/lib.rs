//! Functions with state, timers and windows.
