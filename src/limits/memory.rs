//! How much memory this process uses, and how much more it could have.

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

#[derive(Default)]
pub struct Gauge(System);

impl Gauge {
    /// The resident memory, in bytes.
    pub fn used(&mut self) -> u64 {
        let own = sysinfo::get_current_pid().ok();
        let memory = ProcessRefreshKind::nothing().with_memory().without_tasks();
        self.0.refresh_processes_specifics(ProcessesToUpdate::Some(own.as_slice()), false, memory);
        own.and_then(|own| self.0.process(own)).map_or(0, sysinfo::Process::memory)
    }

    /// What the machine or the cgroup has free.
    pub fn free(&mut self) -> u64 {
        self.0.refresh_memory();
        let in_group = self.0.cgroup_limits().map_or(u64::MAX, |group| group.total_memory.saturating_sub(group.rss));
        self.0.available_memory().min(in_group)
    }
}
