//! Runs one handler, action or property on values.

pub mod bytes;
mod call;
mod collections;
mod compile;
mod explain;
mod fold;
mod heap;
mod machine;
mod ops;
mod query;
mod spec;
mod step;
mod stmt;

pub use heap::{Heap, Word, low as tag};
pub use machine::{Builtin, Cause, Failure};
pub use query::{Era, Evaluator, Query, constant};
pub use spec::Misfit;
pub use step::{Branch, Ending, Interpreter, Offer, Stimulus};
