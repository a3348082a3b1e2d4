//! The only code that reads arguments, prints, or exits.

mod args;
mod progress;

use actproof::{Control, Diagnostics, Model, Options, ProveOptions, Report};
use args::{Check, Cli, Command, Format, Input, Prove};
use clap::Parser;
use std::io::{ErrorKind, Write};
use std::path::Path;

const BAD_INPUT: u8 = 2;

pub fn main() -> u8 {
    let control = Control::default();
    let interrupter = control.clone();
    // Without the handler, Ctrl-C just ends the process.
    _ = ctrlc::set_handler(move || {
        if interrupter.is_interrupted() { std::process::exit(130) } else { interrupter.interrupt() }
    });
    match Cli::parse().command {
        Command::Check(check) => each_file(&check.input, |file| run_check(&check, file, &control)),
        Command::Prove(prove) => each_file(&prove.input, |file| run_prove(&prove, file, &control)),
    }
}

fn each_file(input: &Input, run: impl Fn(&Path) -> Result<u8, Diagnostics>) -> u8 {
    worst(input.files.iter().map(|file| run(file).unwrap_or_else(|errors| refuse(&errors))))
}

fn worst(codes: impl Iterator<Item = u8>) -> u8 {
    codes.max_by_key(|code| [0, 3, 1, BAD_INPUT].iter().position(|own| own == code)).unwrap_or(0)
}

fn complain(text: &str) {
    _ = anstream::stderr().write_all(text.as_bytes());
}

fn refuse(errors: &Diagnostics) -> u8 {
    complain(&errors.styled());
    BAD_INPUT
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

fn render(report: &Report, format: Format) -> String {
    match format {
        Format::Text => report.styled(),
        Format::Json => serde_json::to_string(report).expect("a report has only string keys") + "\n",
    }
}

fn run_check(check: &Check, file: &Path, control: &Control) -> Result<u8, Diagnostics> {
    let model = Model::load(file, &check.input.settings(&check.bounds))?;
    complain(&model.warnings().styled());
    let options = Options {
        properties: check.input.properties.clone(),
        reduce: check.reduce,
        threads: check.input.threads.map(usize::from),
        keep_going: check.keep_going,
        max_states: check.max_states,
        max_depth: check.max_depth,
        max_time: check.input.max_time,
        max_memory: check.max_memory,
        control: control.clone(),
    };
    let report = progress::showing(control, || model.check(&options))?;
    Ok(print(&render(&report, check.input.format), report.exit_code(check.strict)))
}

fn run_prove(prove: &Prove, file: &Path, control: &Control) -> Result<u8, Diagnostics> {
    let model = Model::load(file, &prove.input.settings(&[]))?;
    complain(&model.warnings().styled());
    let options = ProveOptions {
        properties: prove.input.properties.clone(),
        for_all: prove.for_all.clone(),
        depth: prove.depth,
        max_time: prove.input.max_time,
        threads: prove.input.threads.map(usize::from),
        solver: prove.solver.clone(),
        offline: prove.offline,
        emit_smt: prove.emit_smt.clone(),
        control: control.clone(),
        on_notice: Some(|notice| complain(&format!("{notice}\n"))),
    };
    let report = progress::showing(control, || model.prove(&options))?;
    Ok(print(&render(&report, prove.input.format), report.exit_code(false)))
}
