//! Progress: one line that changes on a terminal, and now and then a plain line in a log.

use actproof::{Control, Progress};
use indicatif::{HumanBytes, HumanCount, ProgressBar};
use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

fn describe(now: Progress, elapsed: Duration) -> String {
    let rate = HumanCount((now.states as f64 / elapsed.as_secs_f64()) as u64);
    match now.queries {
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
    }
}

/// Runs `work`, and shows how far it is.
pub fn showing<T>(control: &Control, work: impl FnOnce() -> T) -> T {
    let (working, done) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let line = std::io::stderr().is_terminal().then(ProgressBar::new_spinner);
            let started = Instant::now();
            let pause = Duration::from_millis(if line.is_some() { 200 } else { 60_000 });
            while done.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let text = describe(control.progress(), started.elapsed());
                match &line {
                    Some(line) => {
                        line.set_message(text);
                        line.tick();
                    }
                    None => super::output::complain(&(text + "\n")),
                }
            }
            line.iter().for_each(ProgressBar::finish_and_clear);
        });
        let result = work();
        drop(working);
        result
    })
}
