//! What a rule can ask about a match beyond its shape. Each analysis is written once, for every language.

pub mod awaits;
pub mod flow;
pub mod growth;
pub mod injection;
pub mod loops;
pub mod measures;
pub mod routes;
pub mod secrecy;
pub mod strings;
pub mod variables;

use super::syntax::Node;

/// A match that an analysis bears out.
pub struct Verdict<'t> {
    /// Where to report it.
    pub at: Node<'t>,
    /// Otherwise it is a lead for the model.
    pub certain: bool,
    /// Verdicts about one thing, such as one loop, are reported once.
    pub about: Node<'t>,
}

impl<'t> Verdict<'t> {
    pub fn on(at: Node<'t>, certain: bool) -> Self {
        Self { at, certain, about: at }
    }
}
