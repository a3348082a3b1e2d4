//! Limits on time and memory, interrupts, and progress.

mod budget;
mod control;
mod memory;

pub use budget::Budget;
pub use control::{Control, Progress};

use crate::source::Span;
use indicatif::{HumanBytes, HumanCount};
use std::time::Duration;

/// The work cannot go on, and what it has not decided stays unknown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GaveUp {
    /// The budget is spent, and says why.
    Stopped,
    TooLarge(Option<Span>, String),
}

impl GaveUp {
    pub fn too_many_states(limit: u64) -> GaveUp {
        GaveUp::TooLarge(None, format!("the limit of {limit} states was reached"))
    }
}

/// Why work ended before it was done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StopReason {
    Interrupted,
    Time(Duration),
    Memory(u64),
    Depth(u32),
    /// A simulation has made all its runs, or all that fit in its time.
    Runs(u64),
    /// A limit of the tool, or a failure of the cluster, in words.
    Other(String),
}

impl std::fmt::Display for StopReason {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            StopReason::Interrupted => write!(f, "interrupted"),
            StopReason::Time(limit) => {
                write!(f, "the time limit of {} was reached", humantime::format_duration(*limit))
            }
            StopReason::Memory(limit) => write!(f, "the memory limit of {} was reached", HumanBytes(*limit)),
            StopReason::Depth(limit) => write!(f, "the limit of {limit} steps was reached"),
            StopReason::Runs(runs) => {
                write!(
                    f,
                    "not found in {} random runs; only `check` or `prove` can show that it holds",
                    HumanCount(*runs)
                )
            }
            StopReason::Other(words) => f.write_str(words),
        }
    }
}

/// Threads with room for the deepest expressions. By default there is one for each core.
pub fn thread_pool(threads: Option<usize>) -> Result<rayon::ThreadPool, crate::source::Diagnostic> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0)).stack_size(64 << 20).build();
    pool.map_err(|error| crate::source::Diagnostic::error(None, format!("cannot start the threads: {error}")))
}
