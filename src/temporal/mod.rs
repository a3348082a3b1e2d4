//! LTL and CTL over an explored graph, with one shared treatment of fairness.

mod automaton;
mod ctl;
mod fair;
mod formula;
mod graph;
mod ltl;
mod scc;
#[cfg(test)]
mod tests;
mod word;

pub use ctl::{CtlVerdict, Refutation, check_ctl, has_fair_run};
pub use formula::{Formula, Grounder, needs_witness};
pub use graph::{Cover, Edge, FairnessLabel, Graph, InnerArc, Node, Path, SINK};
pub use ltl::check_ltl;
pub use word::value_on;
