//! Findings that code can compute, with no model.

pub mod credentials;
