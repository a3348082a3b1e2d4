//! How to search.

use crate::limits::{Budget, Control, thread_pool};
use crate::load::{Diagnostics, Loaded};
use crate::source::Diagnostic;
use std::time::Duration;

/// Which reductions a search may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Reduce {
    /// Every one that is sound for the model.
    #[default]
    Auto,
    /// None: counts are the language's own.
    None,
    /// Partial-order reduction only.
    Por,
    /// Symmetry reduction only.
    Symmetry,
    /// Covering and eager sends only.
    Covering,
}

/// How to check a model.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The declared properties to judge; all, if this is empty. The built-in checks always run.
    pub properties: Vec<String>,
    /// The reductions to use.
    pub reduce: Reduce,
    /// By default, one for each core.
    pub threads: Option<usize>,
    /// Decide everything, and do not stop at the first violation.
    pub keep_going: bool,
    /// For `check`: spare no effort to find the shortest traces.
    pub shortest: bool,
    /// For `check`: the seed of the random runs that go with a long search.
    pub seed: u64,
    /// Start where this trace ends. It must be one of the same model, as from [`crate::Model::follow`].
    pub from: Option<crate::outcome::Trace>,
    /// Stop on meeting one state more than this.
    pub max_states: Option<u64>,
    /// Stop once the states this many steps from the start have been tested.
    pub max_depth: Option<u32>,
    /// Stop after this long.
    pub max_time: Option<Duration>,
    /// Stop before the process uses this many bytes. By default, what the machine or its cgroup has free.
    pub max_memory: Option<u64>,
    /// For progress and interrupts.
    pub control: Control,
    /// For `check`: the processes to share the search with, which must all make the same call with the cluster's `control`.
    #[cfg(feature = "cluster")]
    pub cluster: Option<crate::cluster::Cluster>,
}

impl Options {
    pub(crate) fn peers(&self) -> Option<&dyn crate::explore::Peers> {
        #[cfg(feature = "cluster")]
        return self.cluster.as_ref().map(crate::cluster::Cluster::peers);
        #[cfg(not(feature = "cluster"))]
        None
    }

    /// Runs `work` on the threads, and under the limits on time and memory, that the options ask for.
    pub(crate) fn within_limits<T: Send>(
        &self,
        model: &Loaded,
        work: impl FnOnce(&Budget) -> Result<T, Diagnostic> + Send,
    ) -> Result<T, Diagnostics> {
        // The processes on one machine share its cores.
        let cores = std::thread::available_parallelism().map_or(1, usize::from) as u64;
        let threads = self.threads.or(self.peers().map(|_| self.control.share(cores).max(1) as usize));
        let guarded = |pool| Budget::guard(&pool, &self.control, self.max_time, self.max_memory, work);
        thread_pool(threads).and_then(guarded).map_err(|error| model.diagnostics(vec![error]))
    }
}
