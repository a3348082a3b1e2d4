//! The state store and the one search loop.

mod search;
mod skip;
mod space;
mod store;
mod visit;

pub use search::Search;
pub use space::{Role, Space};
pub use store::StateId;
pub use visit::{Finding, Goal, Tally};
