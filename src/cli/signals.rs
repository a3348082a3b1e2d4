//! Ctrl-C, SIGTERM and SIGHUP end the work in a report.

use actproof::Control;

/// A second Ctrl-C ends the process. Where a handler cannot be set, so does the first.
pub fn interruptible() -> Control {
    let control = Control::default();
    let interrupter = control.clone();
    _ = ctrlc::set_handler(move || {
        if interrupter.is_interrupted() { std::process::exit(130) } else { interrupter.interrupt() }
    });
    #[cfg(unix)]
    drop(interrupt_on_termination(control.clone()));
    control
}

#[cfg(unix)]
fn interrupt_on_termination(control: Control) -> std::io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGTERM};
    use std::time::{Duration, Instant};

    // `nohup` ignores SIGHUP for us, and a handler would undo that. Only Linux tells, without `unsafe`.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    let hangup = ignored.filter(|mask| mask >> (SIGHUP - 1) & 1 == 0).map(|_| SIGHUP);
    let mut signals = signal_hook::iterator::Signals::new(hangup.into_iter().chain([SIGTERM]))?;
    std::thread::spawn(move || {
        let mut first = None;
        for signal in signals.forever() {
            control.interrupt();
            // `timeout` and Slurm can send one request twice.
            if first.get_or_insert_with(Instant::now).elapsed() > Duration::from_secs(2) {
                std::process::exit(128 + signal);
            }
        }
    });
    Ok(())
}
