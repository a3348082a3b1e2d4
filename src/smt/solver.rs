//! The solver, as a child process with a hard deadline.

use crate::limits::Budget;
use itertools::Itertools;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

const MAX_OUTPUT: u64 = 16 << 20;
const VERSION_TIME: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Unsat,
    /// With the values asked for. A bool is 0 or 1.
    Sat(Vec<i128>),
    Unknown(String),
    /// The work was stopped before this question's turn.
    Unasked,
}

#[derive(Clone, Debug)]
pub struct Solver {
    pub path: PathBuf,
    pub brand: Brand,
}

/// What a solver says that it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Brand {
    /// With its version.
    Z3([u32; 3]),
    Cvc5,
    /// It is called as Z3 would be.
    Unknown,
}

impl Solver {
    pub fn at(path: PathBuf) -> Solver {
        let said = run(Command::new(&path).arg("--version"), "", VERSION_TIME, &Budget::default());
        let said = said.map(|(text, _)| text).unwrap_or_default();
        let version = said
            .strip_prefix("Z3 version ")
            .and_then(|rest| rest.split([' ', '.']).map_while(|number| number.trim().parse().ok()).next_array());
        let other = if said.to_lowercase().contains("cvc") { Brand::Cvc5 } else { Brand::Unknown };
        Solver { path, brand: version.map_or(other, Brand::Z3) }
    }

    pub fn is_z3_since(&self, version: [u32; 3]) -> bool {
        matches!(self.brand, Brand::Z3(own) if own >= version)
    }

    pub fn ask(&self, script: &str, limit: Duration, budget: &Budget) -> Answer {
        self.run(script, limit, budget).map_or_else(Answer::Unknown, |(text, succeeded)| parse(&text, succeeded))
    }

    /// What the solver prints, and whether it ends well.
    pub fn run(&self, script: &str, limit: Duration, budget: &Budget) -> Result<(String, bool), String> {
        let mut command = Command::new(&self.path);
        // The solver's own limit ends it even if this process is killed.
        let seconds = limit.as_secs() + 2;
        match self.brand {
            Brand::Cvc5 => command.args(["--lang=smt2", "--full-saturate-quant", &format!("--tlimit={seconds}000")]),
            Brand::Z3(_) | Brand::Unknown => command.args(["-smt2", "-in", &format!("-T:{seconds}")]),
        };
        run(&mut command, script, limit, budget)
    }
}

fn run(command: &mut Command, script: &str, limit: Duration, budget: &Budget) -> Result<(String, bool), String> {
    let mut child = match command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn() {
        Ok(child) => child,
        Err(error) => return Err(format!("the solver did not start: {error}")),
    };
    let input = child.stdin.take();
    let output = child.stdout.take();
    let script = script.to_owned();
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || input.map(|mut input| input.write_all(script.as_bytes())));
    std::thread::spawn(move || {
        let mut text = String::new();
        output.map(|output| output.take(MAX_OUTPUT).read_to_string(&mut text));
        sender.send(text)
    });
    let started = Instant::now();
    let mut text = None::<String>;
    let answer = loop {
        if text.is_none() {
            text = receiver.recv_timeout(Duration::from_millis(20)).ok();
        } else {
            std::thread::sleep(Duration::from_micros(200));
        }
        match (&text, child.try_wait()) {
            (Some(text), Ok(Some(status))) => break Ok((text.clone(), status.success())),
            _ if budget.is_spent() || started.elapsed() > limit => {
                break Err("the solver ran out of time".into());
            }
            _ => {}
        }
    };
    _ = child.kill();
    _ = child.wait();
    answer
}

/// Only a bare `unsat`, from a solver that ends well, proves anything.
fn parse(text: &str, succeeded: bool) -> Answer {
    let spaced = text.replace(['(', ')'], " ");
    let mut words = spaced.split_whitespace();
    match words.next() {
        Some("unsat") if succeeded && text.trim() == "unsat" => return Answer::Unsat,
        Some("unknown" | "timeout") => return Answer::Unknown("the solver gave up".into()),
        Some("sat") => {
            let value = |word: &str| match word {
                "true" | "false" => Some((word == "true").into()),
                _ => word.parse().ok(),
            };
            let mut next = || {
                words.nth(1).map(|word| {
                    if word == "-" { words.next().and_then(value).map(|value: i128| -value) } else { value(word) }
                })
            };
            if let Some(values) = std::iter::from_fn(&mut next).collect() {
                return Answer::Sat(values);
            }
        }
        _ => {}
    }
    Answer::Unknown(format!("the solver failed, and said `{:.80}`", text.trim().escape_debug().to_string()))
}
