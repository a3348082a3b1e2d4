//! The only code that reads arguments, prints, or exits.

mod args;
mod progress;

use actproof::{Command as Engine, Control, Diagnostics, Options, ProveOptions, Report, Run};
use args::{Checking, Cli, Command, Format, Input, Proving};
use clap::Parser;
use itertools::Itertools;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

const BAD_INPUT: u8 = 2;

pub fn main() -> u8 {
    let control = Control::default();
    let interrupter = control.clone();
    // Without the handler, Ctrl-C just ends the process.
    _ = ctrlc::set_handler(move || {
        if interrupter.is_interrupted() { std::process::exit(130) } else { interrupter.interrupt() }
    });
    let (engine, input, checking, proving) = match Cli::parse().command {
        Command::Check { input, checking } => (Engine::Check, input, checking, Proving::default()),
        Command::Prove { input, proving } => (Engine::Prove, input, Checking::default(), proving),
    };
    Session { engine, input, checking, proving, control }.run_all()
}

fn complain(text: &str) {
    _ = anstream::stderr().write_all(text.as_bytes());
}

/// Prints the text, and returns `code` unless that fails. A reader that has gone away is no failure.
fn print(text: &str, code: u8) -> u8 {
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            complain(&format!("error: cannot write the output: {error}\n"));
            BAD_INPUT
        }
        _ => code,
    }
}

/// A file, or the models and specs in a folder.
fn files(path: &Path) -> Result<Vec<PathBuf>, String> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let is_input = |path: &PathBuf| {
        path.is_file()
            && path
                .extension()
                .is_some_and(|own| ["act", "yaml", "yml"].iter().any(|known| own.eq_ignore_ascii_case(known)))
    };
    let entries = walkdir::WalkDir::new(path).sort_by_file_name().into_iter();
    let shown =
        entries.filter_entry(|entry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.'));
    let found: Vec<PathBuf> = shown
        .map_ok(walkdir::DirEntry::into_path)
        .filter_ok(is_input)
        .try_collect()
        .map_err(|error| format!("error: {error}\n"))?;
    if found.is_empty() {
        Err(format!("error: {} holds no .act, .yaml or .yml file\n", path.display()))
    } else {
        Ok(found)
    }
}

struct Session {
    /// For a run that names none.
    engine: Engine,
    input: Input,
    checking: Checking,
    proving: Proving,
    control: Control,
}

impl Session {
    fn run_all(&self) -> u8 {
        // Each run's title and exit code.
        let mut results: Vec<(String, u8)> = Vec::new();
        let refuse = |path: &Path, text: &str| (complain(text), (path.display().to_string(), BAD_INPUT)).1;
        for path in &self.input.files {
            for file in files(path).unwrap_or_else(|error| (results.push(refuse(path, &error)), Vec::new()).1) {
                let runs = Run::load_all(&file, &self.input.settings(&self.checking.bounds));
                let runs = runs.unwrap_or_else(|errors| (results.push(refuse(&file, &errors.styled())), Vec::new()).1);
                runs.iter().map(|run| run.model.warnings().styled()).dedup().for_each(|warnings| complain(&warnings));
                for run in &runs {
                    results.push(match progress::showing(&self.control, || self.run(run)) {
                        Ok(report) => (
                            title(run, &report),
                            print(&self.render(&report, results.is_empty()), report.exit_code(self.checking.strict)),
                        ),
                        Err(errors) => refuse(&file, &errors.styled()),
                    });
                }
            }
        }
        let worst = results
            .iter()
            .map(|result| result.1)
            .max_by_key(|code| [0, 3, 1, BAD_INPUT].iter().position(|own| own == code))
            .unwrap_or(0);
        if results.len() < 2 || self.input.format == Format::Json {
            return worst;
        }
        let rows = results
            .iter()
            .map(|(title, code)| format!("  {:8} {title}\n", ["ok", "FAILED", "ERROR", "unknown"][usize::from(*code)]))
            .join("");
        print(
            &format!(
                "\n{} of {} runs are ok\n{rows}",
                results.iter().filter(|result| result.1 == 0).count(),
                results.len()
            ),
            worst,
        )
    }

    fn render(&self, report: &Report, is_first: bool) -> String {
        match self.input.format {
            Format::Text => format!("{}{}", if is_first { "" } else { "\n" }, report.styled()),
            Format::Json => serde_json::to_string(report).expect("a report has only string keys") + "\n",
        }
    }

    fn run(&self, run: &Run) -> Result<Report, Diagnostics> {
        let (Session { input, checking, proving, .. }, control) = (self, self.control.clone());
        let (properties, threads, max_time) =
            (input.properties.clone(), input.threads.map(usize::from), input.max_time);
        match run.command.unwrap_or(self.engine) {
            Engine::Check => {
                let &Checking { reduce, keep_going, max_states, max_depth, max_memory, .. } = checking;
                run.model.check(&Options {
                    properties,
                    reduce,
                    threads,
                    keep_going,
                    max_states,
                    max_depth,
                    max_time,
                    max_memory,
                    control,
                })
            }
            Engine::Prove => run.model.prove(&ProveOptions {
                properties,
                for_all: [&run.for_all[..], &proving.for_all].concat(),
                depth: proving.depth.unwrap_or(run.depth),
                max_time,
                threads,
                solver: proving.solver.clone(),
                offline: proving.offline,
                emit_smt: proving.emit_smt.clone(),
                control,
                on_notice: Some(|notice| complain(&format!("{notice}\n"))),
            }),
        }
    }
}

/// A run, as the summary names it.
fn title(run: &Run, report: &Report) -> String {
    let params = report
        .params
        .iter()
        .map(|(name, value)| format!(" {name}={}", value.as_str().map_or(value.to_string(), String::from)))
        .join("");
    let description = run.description.as_ref().map_or(String::new(), |description| format!(": {description}"));
    format!(
        "{} {}{params} ({}){description}",
        if report.proof.is_some() { "prove" } else { "check" },
        report.file,
        report.network
    )
}
