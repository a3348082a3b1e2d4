//! The model as SMT terms, and the solver process.

#![forbid(clippy::disallowed_methods)]

mod card;
mod events;
mod exec;
mod expr;
mod fold;
mod horn;
mod install;
mod name;
mod network;
mod query;
mod refines;
mod script;
mod solver;
mod step;
mod supplied;
mod sym;
mod term;
mod time;
mod world;

pub use horn::{definition, one_side};
pub use network::routes;
pub use query::{Address, Encoding, Goal, Query, Snapshot, Witness};
#[cfg(test)]
pub use query::{Observed, RealStep};
pub use solver::{Answer, Brand, Solver};
pub use step::{StepCase, steps};
pub use world::{Mode, Unsupported};
