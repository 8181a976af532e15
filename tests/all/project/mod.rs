//! `wasmill new` and `wasmill build`.
