//! The sandbox behind JNI.
