//! How much memory this process uses, and how much more it could have.

use std::path::Path;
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

    /// What the machine has free, or any cgroup that this process is in, if that is less.
    pub fn free(&mut self) -> u64 {
        self.0.refresh_memory();
        let memberships = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        self.0.available_memory().min(free_in_groups(Path::new("/sys/fs/cgroup"), &memberships).unwrap_or(u64::MAX))
    }
}

/// The limit of a Slurm job or a systemd unit is on some group between the process's own and the root. sysinfo reads
/// only the root before 0.39, which needs a newer Rust than we do.
fn free_in_groups(mount: &Path, memberships: &str) -> Option<u64> {
    let of_line = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, limit, used) = match controllers {
            "" => (mount.to_owned(), "memory.max", "anon "),
            _ if controllers.split(',').any(|name| name == "memory") => {
                (mount.join("memory"), "memory.limit_in_bytes", "total_rss ")
            }
            _ => return None,
        };
        let free = |group: &Path| {
            let read = |file| std::fs::read_to_string(root.join(group).join(file)).ok();
            let limit: u64 = read(limit)?.trim().parse().ok()?;
            let used = read("memory.stat")?.lines().find_map(|line| line.strip_prefix(used)?.parse().ok());
            Some(limit.saturating_sub(used.unwrap_or(0)))
        };
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(free).min()
    };
    memberships.lines().filter_map(of_line).min()
}

#[test]
fn the_tightest_group_above_the_process_counts() {
    let mount = tempfile::tempdir().unwrap();
    let group = |path: &str, file: &str, limit: &str, stat: &str| {
        let folder = mount.path().join(path);
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join(file), limit).unwrap();
        std::fs::write(folder.join("memory.stat"), stat).unwrap();
    };
    group("job", "memory.max", "1000\n", "anon 300\nfile 500\n");
    group("job/step", "memory.max", "max\n", "anon 100\n");
    group("memory", "memory.limit_in_bytes", "9000\n", "total_rss 0\n");
    group("memory/job", "memory.limit_in_bytes", "500\n", "rss 1\ntotal_rss 100\n");
    let free = |memberships| free_in_groups(mount.path(), memberships);
    assert_eq!(free("0::/job/step\n"), Some(700));
    assert_eq!(free("4:memory:/job\n1:cpu:/\n0::/\n"), Some(400));
    assert_eq!(free("4:memory:/not/mounted/here\n"), Some(9000));
    assert_eq!(free("0::/\n"), None);
}
