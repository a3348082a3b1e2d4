//! Limits on time and memory, interrupts, and progress.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::{Duration, Instant};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate};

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

    /// Only the first reason counts.
    pub(crate) fn abort(&self, reason: String) {
        _ = self.0.aborted.set(reason);
    }

    pub(crate) fn aborted(&self) -> Option<String> {
        self.0.aborted.get().cloned()
    }

    pub(crate) fn share_machine(&self, neighbours: usize) {
        self.0.neighbours.store(neighbours as u64, Relaxed);
    }

    /// This process's part of something that the machine has.
    pub(crate) fn share(&self, whole: u64) -> u64 {
        whole / (1 + self.0.neighbours.load(Relaxed))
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

/// Threads with room for the deepest expressions. By default there is one for each core.
pub fn thread_pool(threads: Option<usize>) -> Result<rayon::ThreadPool, crate::source::Diagnostic> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0)).stack_size(64 << 20).build();
    pool.map_err(|error| crate::source::Diagnostic::error(None, format!("cannot start the threads: {error}")))
}

const POLL: Duration = Duration::from_millis(5);

/// The part of the memory limit at which work stops, so that the report still fits.
const MEMORY_MARGIN: f64 = 0.85;

/// Raises a flag, once, when a limit is reached.
pub struct Watchdog {
    pub stop: Arc<AtomicBool>,
    pub control: Control,
    pub started: Instant,
    reason: Mutex<Option<String>>,
    max_memory: AtomicU64,
}

impl Watchdog {
    /// Runs `work` on the pool, under the limits. With no `max_memory`, it is what the machine or the cgroup has free.
    pub fn guard<T: Send>(
        pool: &rayon::ThreadPool,
        control: &Control,
        max_time: Option<Duration>,
        max_memory: Option<u64>,
        work: impl FnOnce(&Watchdog) -> T + Send,
    ) -> T {
        let max_memory = AtomicU64::new(max_memory.unwrap_or(u64::MAX));
        let watchdog = Watchdog {
            stop: Arc::default(),
            control: control.clone(),
            started: Instant::now(),
            reason: Mutex::default(),
            max_memory,
        };
        let (working, done) = mpsc::channel();
        // A new thread waits for the pool: one from a pool of the caller's would meanwhile nest that pool's jobs without end.
        let result = std::thread::scope(|scope| {
            let watchdog = &watchdog;
            scope.spawn(move || _ = working.send(pool.install(|| work(watchdog))));
            watchdog.watch(max_time, &done)
        });
        result.expect("work that ends without a result has panicked, and so has the scope")
    }

    fn watch<T>(&self, max_time: Option<Duration>, done: &mpsc::Receiver<T>) -> Option<T> {
        let mut system = sysinfo::System::new();
        loop {
            match done.recv_timeout(POLL) {
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                ended => return ended.ok(),
            }
            let own = sysinfo::get_current_pid().ok();
            system.refresh_processes_specifics(
                ProcessesToUpdate::Some(own.as_slice()),
                false,
                ProcessRefreshKind::nothing().with_memory().without_tasks(),
            );
            let memory = own.and_then(|own| system.process(own)).map_or(0, sysinfo::Process::memory);
            self.control.0.memory.store(memory, Relaxed);
            if self.max_memory.load(Relaxed) == u64::MAX {
                system.refresh_memory();
                let in_group =
                    system.cgroup_limits().map_or(u64::MAX, |group| group.total_memory.saturating_sub(group.rss));
                self.max_memory.store(memory + self.control.share(system.available_memory().min(in_group)), Relaxed);
            }
            if let Some(reason) = self.control.aborted().or(self.control.is_interrupted().then(|| "interrupted".into()))
            {
                self.raise(reason);
            } else if let Some(limit) = max_time.filter(|limit| self.started.elapsed() >= *limit) {
                self.raise(format!("the time limit of {} was reached", humantime::format_duration(limit)));
            }
            self.has_room(0);
        }
    }

    /// Only the first call counts, so that the flag can be lowered to build the report.
    pub fn raise(&self, reason: String) {
        if let Ok(mut first) = self.reason.lock()
            && first.is_none()
        {
            *first = Some(reason);
            self.stop.store(true, Relaxed);
        }
    }

    /// Whether this many more bytes fit. If not, the flag is raised.
    pub fn has_room(&self, bytes: u64) -> bool {
        let limit = self.max_memory.load(Relaxed);
        let fits = (self.control.progress().memory + bytes) as f64 <= limit as f64 * MEMORY_MARGIN;
        if !fits {
            self.raise(format!("the memory limit of {} was reached", indicatif::HumanBytes(limit)));
        }
        fits
    }

    pub fn is_raised(&self) -> bool {
        self.stop.load(Relaxed)
    }

    /// Why the flag was raised, if it ever was.
    pub fn reason(&self) -> Option<String> {
        self.reason.lock().ok()?.clone()
    }

    /// Lowers the flag, for the short work that follows a search that was stopped.
    pub fn wind_down(&self) {
        self.stop.store(false, Relaxed);
    }
}
