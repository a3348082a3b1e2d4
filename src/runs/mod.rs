//! Runs that come from outside a search: saved traces, logs of an implementation, and steps taken by hand.

mod by_hand;
mod claim;
mod file;
mod follow;
mod replay;
mod retrace;

pub use by_hand::ByHand;
pub use file::Recording;
