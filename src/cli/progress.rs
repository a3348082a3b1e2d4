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

const TICK: Duration = Duration::from_millis(200);
const LOG_INTERVAL: Duration = Duration::from_secs(60);

/// Work that ends sooner than this shows its verdicts only in its report.
const LONG_WORK: Duration = Duration::from_secs(2);

/// Runs `work`, and shows how far it is and, if asked, each verdict as it is reached.
pub fn showing<T>(control: &Control, shows_verdicts: bool, work: impl FnOnce() -> T) -> T {
    let (working, done) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let line = std::io::stderr().is_terminal().then(ProgressBar::new_spinner);
            let started = Instant::now();
            let mut logged = started;
            let mut shown = 0;
            while done.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                if shows_verdicts && started.elapsed() > LONG_WORK {
                    for (property, verdict) in control.verdicts().into_iter().skip(shown) {
                        let say = || super::output::complain(&format!("so far: {property} {verdict}\n"));
                        line.as_ref().map_or_else(say, |line| line.suspend(say));
                        shown += 1;
                    }
                }
                let text = describe(control.progress(), started.elapsed());
                match &line {
                    Some(line) => {
                        line.set_message(text);
                        line.tick();
                    }
                    None if logged.elapsed() < LOG_INTERVAL => {}
                    None => {
                        logged = Instant::now();
                        super::output::complain(&(text + "\n"));
                    }
                }
            }
            line.iter().for_each(ProgressBar::finish_and_clear);
        });
        let result = work();
        drop(working);
        result
    })
}
