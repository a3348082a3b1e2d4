//! Picks the engines, replays every counterexample, and gives verdicts as data.

mod attempt;
mod check;
mod choice;
mod cluster;
mod cover;
mod coverage;
mod describe;
mod judge;
mod liveness;
mod outcome;
mod plan;
mod replay;
mod simulate;
mod vacuity;

pub use check::{Options, Reduce};
pub use cluster::Cluster;
pub use describe::Run;
pub use judge::Judgement;
pub use outcome::*;
pub use plan::{Method, Plan, select};
pub use replay::Replayer;
pub use simulate::{MAX_STARTS, Simulation};
