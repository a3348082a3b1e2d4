//! The state store and the one search loop.

mod antichain;
mod cycles;
mod exchange;
mod graph;
mod hasher;
mod novelty;
mod outbox;
mod path;
mod records;
mod search;
mod skip;
mod space;
mod store;
#[cfg(test)]
mod tests;
mod threads;
mod visit;
mod walk;

pub use antichain::CoveringCounts;
pub use exchange::Peers;
pub use graph::Concrete;
pub use novelty::{Discovery, Seen};
pub use search::Search;
pub use space::{Space, sees_order};
pub use visit::{Sighting, Tally};
pub use walk::{Cue, Guide, Record, Walker};
#[cfg(feature = "cluster")]
pub use {exchange::Message, outbox::Part};
