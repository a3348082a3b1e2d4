//! Picks the engines, replays every counterexample, and gives verdicts as data.

mod attempt;
mod check;
mod choice;
mod coverage;
mod describe;
mod judge;
mod liveness;
mod outcome;
mod plan;
mod replay;

pub use check::{Options, Reduce};
pub use describe::Run;
pub use judge::Judgement;
pub use outcome::*;
pub use plan::select;
pub use replay::Replayer;
