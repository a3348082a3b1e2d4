//! The progress line. It shows only on a terminal.

use actproof::Control;
use indicatif::{HumanBytes, HumanCount, ProgressBar};
use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

/// Runs `work`, and shows how far it is.
pub fn showing<T>(control: &Control, work: impl FnOnce() -> T) -> T {
    if !std::io::stderr().is_terminal() {
        return work();
    }
    let (working, done) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let (line, started) = (ProgressBar::new_spinner(), Instant::now());
            while done.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout) {
                let now = control.progress();
                let rate = HumanCount((now.states as f64 / started.elapsed().as_secs_f64()) as u64);
                line.set_message(match now.queries {
                    0 if now.runs > 0 => format!("{} runs", HumanCount(now.runs)),
                    0 => format!(
                        "{} states, {rate} a second, depth {}, {}",
                        HumanCount(now.states),
                        now.depth,
                        HumanBytes(now.memory)
                    ),
                    queries if now.helpers > 0 => {
                        format!("{} queries answered, {} helper invariants on trial", HumanCount(queries), now.helpers)
                    }
                    queries => format!("{} queries answered", HumanCount(queries)),
                });
                line.tick();
            }
            line.finish_and_clear();
        });
        let result = work();
        drop(working);
        result
    })
}
