//! The state store and the one search loop.

mod cycles;
mod exchange;
mod graph;
mod hasher;
mod parcel;
mod path;
mod records;
mod search;
mod skip;
mod space;
mod store;
mod visit;
mod walk;

pub use exchange::{Message, Peers};
pub use graph::Concrete;
pub use search::Search;
pub use space::{Role, Space};
pub use visit::{Finding, Goal, Tally};
pub use walk::{Cue, Guide, Record, Walker};
