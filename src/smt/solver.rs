//! The solver, as a child process with a hard deadline.

use crate::limits::Budget;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

const Z3_VERSION: &str = "5.5.0.0";
const MAX_OUTPUT: u64 = 16 << 20;
const HOW_TO_GET: &str =
    "install Z3 (`pip install z3-solver`, or your system's `z3` package), or name a solver with --solver";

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
pub struct Solver(pub PathBuf);

impl Solver {
    /// The one that is named, else our own copy of Z3, else the one on PATH, else a newly installed copy.
    pub fn find(named: Option<&Path>, may_install: bool, say: &dyn Fn(&str)) -> Result<Solver, String> {
        if let Some(named) = named {
            return which::which(named)
                .map(Solver)
                .map_err(|_| format!("the solver {} is not a program that can be run", named.display()));
        }
        let home = dirs::cache_dir().map(|cache| cache.join("actproof").join(format!("z3-{Z3_VERSION}")));
        let own = || which::which_in("z3", home.as_ref().map(|home| home.join("bin")), ".").ok();
        if let Some(found) = own().or(which::which("z3").ok()) {
            return Ok(Solver(found));
        }
        let home = home.as_ref().filter(|_| may_install).ok_or(format!("there is no solver: {HOW_TO_GET}"))?;
        say(&format!("installing z3-solver {Z3_VERSION} with pip, into {}", home.display()));
        // Another process may have done it meanwhile.
        let installed = install(home);
        own().map(Solver).ok_or_else(|| {
            format!(
                "Z3 could not be installed ({}): {HOW_TO_GET}",
                installed.err().map_or("no program in it".into(), |error| error.to_string())
            )
        })
    }

    pub fn ask(&self, script: &str, limit: Duration, budget: &Budget) -> Answer {
        self.run(script, limit, budget).map_or_else(Answer::Unknown, |(text, succeeded)| parse(&text, succeeded))
    }

    /// What the solver prints, and whether it ends well.
    pub fn run(&self, script: &str, limit: Duration, budget: &Budget) -> Result<(String, bool), String> {
        let mut command = Command::new(&self.0);
        // The solver's own limit ends it even if this process is killed.
        let seconds = limit.as_secs() + 2;
        match self.0.file_name().is_some_and(|name| name.to_string_lossy().contains("cvc")) {
            true => command.args(["--lang=smt2", "--full-saturate-quant", &format!("--tlimit={seconds}000")]),
            false => command.args(["-smt2", "-in", &format!("-T:{seconds}")]),
        };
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
}

fn install(home: &Path) -> std::io::Result<()> {
    let parent = home.parent().unwrap_or(home);
    std::fs::create_dir_all(parent)?;
    let folder = tempfile::tempdir_in(parent)?;
    let python =
        which::which("python3").or(which::which("python")).map_err(|_| std::io::Error::other("there is no python3"))?;
    let pip = [
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--only-binary=:all:",
        &format!("z3-solver=={Z3_VERSION}"),
        "--target",
    ];
    let output = Command::new(python).args(pip).arg(folder.path()).stdin(Stdio::null()).output()?;
    if !output.status.success() {
        return Err(std::io::Error::other(
            String::from_utf8_lossy(&output.stderr).lines().last().unwrap_or("pip failed").to_owned(),
        ));
    }
    std::fs::rename(folder.path(), home)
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
