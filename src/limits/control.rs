//! Progress and interrupts, for another thread.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

/// A handle on running work, for another thread: it shows progress, and can interrupt.
#[derive(Clone, Debug, Default)]
pub struct Control(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    interrupted: AtomicBool,
    states: AtomicU64,
    depth: AtomicU64,
    memory: AtomicU64,
    queries: AtomicU64,
    runs: AtomicU64,
    helpers: AtomicU64,
    verdicts: Mutex<Vec<(String, String)>>,
    /// Why all work must end, other than by the user's wish.
    aborted: OnceLock<String>,
    /// The other processes of its cluster on this machine, which share its cores and its memory.
    neighbours: AtomicU64,
}

/// How far a search has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// States found.
    pub states: u64,
    /// The level being explored.
    pub depth: u64,
    /// The resident memory of the process, in bytes.
    pub memory: u64,
    /// Queries that the solver has answered.
    pub queries: u64,
    /// Random runs made.
    pub runs: u64,
    /// Helper invariants that inference is trying.
    pub helpers: u64,
}

impl Control {
    /// Ends the work soon, with `unknown` for all that is still open.
    pub fn interrupt(&self) {
        self.0.interrupted.store(true, Relaxed);
    }

    /// Whether [`Control::interrupt`] has been called.
    pub fn is_interrupted(&self) -> bool {
        self.0.interrupted.load(Relaxed)
    }

    /// The latest figures.
    pub fn progress(&self) -> Progress {
        Progress {
            states: self.0.states.load(Relaxed),
            depth: self.0.depth.load(Relaxed),
            memory: self.0.memory.load(Relaxed),
            queries: self.0.queries.load(Relaxed),
            runs: self.0.runs.load(Relaxed),
            helpers: self.0.helpers.load(Relaxed),
        }
    }

    /// The properties that the work in hand has decided so far, in that order, each with its verdict as a report words it.
    pub fn verdicts(&self) -> Vec<(String, String)> {
        self.announced().clone()
    }

    fn announced(&self) -> MutexGuard<'_, Vec<(String, String)>> {
        self.0.verdicts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn announce(&self, property: &str, verdict: impl FnOnce() -> Option<String>) {
        let mut announced = self.announced();
        if !property.is_empty() && announced.iter().all(|(known, _)| known != property) {
            announced.extend(verdict().map(|verdict| (property.into(), verdict)));
        }
    }

    pub(crate) fn forget_verdicts(&self) {
        self.announced().clear();
    }

    /// Only the first reason counts.
    #[cfg(feature = "cluster")]
    pub(crate) fn abort(&self, reason: String) {
        _ = self.0.aborted.set(reason);
    }

    pub(crate) fn aborted(&self) -> Option<String> {
        self.0.aborted.get().cloned()
    }

    #[cfg(feature = "cluster")]
    pub(crate) fn share_machine(&self, neighbours: usize) {
        self.0.neighbours.store(neighbours as u64, Relaxed);
    }

    /// This process's part of something that the machine has.
    pub(crate) fn share(&self, whole: u64) -> u64 {
        whole / (1 + self.0.neighbours.load(Relaxed))
    }

    pub(super) fn note_memory(&self, bytes: u64) {
        self.0.memory.store(bytes, Relaxed);
    }

    pub(crate) fn count_query(&self) {
        self.0.queries.fetch_add(1, Relaxed);
    }

    pub(crate) fn count_runs(&self, runs: u64) {
        self.0.runs.store(runs, Relaxed);
    }

    pub(crate) fn count_helpers(&self, helpers: u64) {
        self.0.helpers.store(helpers, Relaxed);
    }

    pub(crate) fn advance(&self, states: u64, depth: u64) {
        self.0.states.store(states, Relaxed);
        self.0.depth.store(depth, Relaxed);
    }
}
