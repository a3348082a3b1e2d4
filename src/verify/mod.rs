//! Picks the engines, replays every counterexample, and gives verdicts as data.

mod check;
mod coverage;
mod describe;
mod outcome;
mod plan;
mod replay;

pub use check::{Options, Reduce};
pub use outcome::*;
