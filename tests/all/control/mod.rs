//! Swaps, taps, status, savepoints and stops.
