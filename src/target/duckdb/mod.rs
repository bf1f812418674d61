//! What all targets share.

pub mod scan;
