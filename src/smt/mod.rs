//! The model as SMT terms, and the solver process.

mod card;
mod exec;
mod expr;
mod fold;
mod horn;
mod network;
mod query;
mod script;
mod solver;
mod step;
mod supplied;
mod sym;
mod term;
mod world;

pub use horn::{definition, one_side};
pub use network::routes;
pub use query::{Encoding, Goal, Query, Witness};
pub use solver::{Answer, Solver};
pub use step::{Step, steps};
pub use world::{Mode, Unsupported};
