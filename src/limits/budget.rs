//! The one budget that all long work must pass through.
//!
//! A watcher thread raises a flag when time or memory runs out, or on an interrupt. Every loop whose length the model
//! decides calls [`Budget::check`], which only reads that flag.

use super::memory::Gauge;
use super::{Control, GaveUp, StopReason};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(5);

/// The part of the memory limit at which work stops, so that the report still fits.
const MEMORY_MARGIN: f64 = 0.85;

/// How long the work on the report may go on once a limit is reached.
const GRACE: Duration = Duration::from_millis(500);

/// The default is never spent.
#[derive(Clone, Default)]
pub struct Budget(Arc<Shared>);

struct Shared {
    is_spent: AtomicBool,
    control: Control,
    started: Instant,
    max_time: Option<Duration>,
    /// `u64::MAX` until it is known.
    max_memory: AtomicU64,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    /// The first limit that was reached, and when.
    stop: Option<(StopReason, Instant)>,
    is_in_grace: bool,
    is_grace_over: bool,
}

impl Default for Shared {
    fn default() -> Self {
        Shared {
            is_spent: AtomicBool::new(false),
            control: Control::default(),
            started: Instant::now(),
            max_time: None,
            max_memory: AtomicU64::new(u64::MAX),
            ledger: Mutex::default(),
        }
    }
}

impl Budget {
    /// Runs `work` on the pool, under the limits. With no `max_memory`, it is what the machine or the cgroup has free.
    pub fn guard<T: Send>(
        pool: &rayon::ThreadPool,
        control: &Control,
        max_time: Option<Duration>,
        max_memory: Option<u64>,
        work: impl FnOnce(&Budget) -> T + Send,
    ) -> T {
        let max_memory = AtomicU64::new(max_memory.unwrap_or(u64::MAX));
        let budget = Budget(Arc::new(Shared { control: control.clone(), max_time, max_memory, ..Shared::default() }));
        let (working, done) = mpsc::channel();
        // A new thread waits for the pool: one from a pool of the caller's would meanwhile nest that pool's jobs without end.
        let result = std::thread::scope(|scope| {
            let budget = &budget;
            scope.spawn(move || _ = working.send(pool.install(|| work(budget))));
            budget.watch(&done)
        });
        result.expect("work that ends without a result has panicked, and so has the scope")
    }

    fn watch<T>(&self, done: &mpsc::Receiver<T>) -> Option<T> {
        let Shared { control, started, max_time, max_memory, .. } = &*self.0;
        let mut gauge = Gauge::default();
        loop {
            match done.recv_timeout(POLL) {
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                ended => return ended.ok(),
            }
            let used = gauge.used();
            control.note_memory(used);
            if max_memory.load(Relaxed) == u64::MAX {
                max_memory.store(used + control.share(gauge.free()), Relaxed);
            }
            if let Some(failure) = control.aborted() {
                self.stop(StopReason::Other(failure));
            } else if control.is_interrupted() {
                self.stop(StopReason::Interrupted);
            } else if let Some(limit) = max_time.filter(|limit| started.elapsed() >= *limit) {
                self.stop(StopReason::Time(limit));
            }
            _ = self.reserve(0);
            self.update(|ledger| {
                let is_late = ledger.stop.as_ref().is_some_and(|(_, since)| since.elapsed() > GRACE);
                ledger.is_grace_over |= is_late || used > max_memory.load(Relaxed);
            });
        }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.0.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn update<T>(&self, change: impl FnOnce(&mut Ledger) -> T) -> T {
        let mut ledger = self.ledger();
        let result = change(&mut ledger);
        self.0.is_spent.store(ledger.stop.is_some() && (!ledger.is_in_grace || ledger.is_grace_over), Relaxed);
        result
    }

    /// Only the first reason counts.
    pub fn stop(&self, reason: StopReason) {
        self.update(|ledger| _ = ledger.stop.get_or_insert((reason, Instant::now())));
    }

    #[inline(always)]
    pub fn is_spent(&self) -> bool {
        self.0.is_spent.load(Relaxed)
    }

    #[inline(always)]
    pub fn check(&self) -> Result<(), GaveUp> {
        if self.is_spent() { Err(GaveUp::Stopped) } else { Ok(()) }
    }

    pub fn has_room_for(&self, bytes: u64) -> bool {
        let needed = self.0.control.progress().memory.saturating_add(bytes);
        needed as f64 <= self.0.max_memory.load(Relaxed) as f64 * MEMORY_MARGIN
    }

    /// Makes sure that this many more bytes fit, before they are asked for all at once.
    pub fn reserve(&self, bytes: u64) -> Result<(), GaveUp> {
        if self.has_room_for(bytes) {
            return Ok(());
        }
        let limit = self.0.max_memory.load(Relaxed);
        let needed = self.0.control.progress().memory.saturating_add(bytes);
        self.stop(StopReason::Memory(limit));
        if needed <= limit { self.check() } else { Err(GaveUp::Stopped) }
    }

    /// Runs work on the report. It may go on for a moment after a limit, and use the memory that was kept back for it.
    pub fn with_grace<T>(&self, work: impl FnOnce() -> T) -> T {
        let outer = self.update(|ledger| std::mem::replace(&mut ledger.is_in_grace, true));
        let result = work();
        self.update(|ledger| ledger.is_in_grace = outer);
        result
    }

    /// The first limit that was reached, if any was.
    pub fn reason(&self) -> Option<StopReason> {
        self.ledger().stop.as_ref().map(|(reason, _)| reason.clone())
    }

    pub fn control(&self) -> &Control {
        &self.0.control
    }

    pub fn started(&self) -> Instant {
        self.0.started
    }

    /// What is left of the time limit.
    pub fn time_left(&self) -> Option<Duration> {
        self.0.max_time.map(|limit| limit.saturating_sub(self.0.started.elapsed()))
    }
}
