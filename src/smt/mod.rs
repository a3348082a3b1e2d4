//! The model as SMT terms, and the solver process.

mod card;
mod exec;
mod expr;
mod fold;
mod network;
mod query;
mod script;
mod solver;
mod step;
mod sym;
mod term;
mod world;

pub use query::{Encoding, Goal, Query, Witness};
pub use solver::{Answer, Solver};
pub use step::{Step, steps};
pub use world::{Mode, Unsupported};
