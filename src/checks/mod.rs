//! Findings that code can compute, with no model.

mod analysis;
pub mod credentials;
mod introduced;
mod names;
mod one_file;
mod removal;
mod rulebook;
pub mod rules;
pub mod scripts;
pub mod suppression;
mod syntax;

pub use rulebook::{Checked, Remark, Rulebook};
pub use syntax::parses_as_well;

/// Whether rules would parse this file, and so want all of it.
pub fn has_syntax(path: &str) -> bool {
    syntax::Language::of(path).is_some()
}
