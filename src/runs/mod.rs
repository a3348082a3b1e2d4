//! Runs that come from outside a search: saved traces, logs of an implementation, and steps taken by hand.

mod by_hand;
mod claim;
mod file;
mod follow;
mod log;
mod replay;
mod retrace;
mod unlogged;

pub use by_hand::ByHand;
pub use file::Recording;
pub use log::LogOrder;
