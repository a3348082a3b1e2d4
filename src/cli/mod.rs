//! The only code that reads arguments, prints, or exits.

mod args;
mod cluster;
mod files;
mod fmt;
mod interactive;
mod new;
mod output;
mod progress;
mod session;
mod signals;

use actproof::{Model, Options, Recording};
use args::{Checking, Cli, Command, Graphing, Proving, Replaying};
use clap::Parser;
use output::{BAD_INPUT, Printer, complain, print};
use session::{Engine, Session};
use signals::interruptible;

/// An exit code, or the text of an error in the input or the call.
type Exit = Result<u8, String>;

pub fn main() -> u8 {
    let Cli { command, verbose } = Cli::parse();
    if verbose {
        let log = tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG).with_writer(std::io::stderr);
        log.with_timer(tracing_subscriber::fmt::time::uptime()).with_target(false).init();
    }
    run(command).unwrap_or_else(refuse)
}

fn refuse(error: String) -> u8 {
    complain(&error);
    BAD_INPUT
}

fn run(command: Command) -> Exit {
    let (engine, input, checking, proving) = match command {
        Command::Check { input, checking, shortest, seed, spreading } => {
            return cluster::run(
                Session { shortest, seed, ..Session::new(Engine::Check, input, checking, Proving::default())? },
                spreading,
            );
        }
        Command::Prove { input, proving } => (Engine::Prove, input, Checking::default(), proving),
        Command::Simulate { input, checking, simulating } if simulating.interactive => {
            return interactive::run(&input, &checking);
        }
        Command::Simulate { input, checking, simulating } => {
            let session = Session::new(Engine::Simulate(simulating.runs), input, checking, Proving::default())?;
            return Session { seed: simulating.seed, ..session }.run_all();
        }
        Command::Tests { input, checking } => (Engine::Tests, input, checking, Proving::default()),
        Command::Replay(replaying) => return replay(&replaying),
        Command::Graph(graphing) => return graph(&graphing),
        Command::New { protocol, file } => return new::write(protocol, file),
        Command::Fmt { files, check } => return Ok(fmt::run(&files, check)),
        Command::Lsp { .. } => {
            return actproof::language_server()
                .map(|is_orderly| u8::from(!is_orderly))
                .map_err(|error| format!("error: {error}\n"));
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut <Cli as clap::CommandFactory>::command(), "actproof", &mut script);
            return Ok(print(&String::from_utf8_lossy(&script), 0));
        }
    };
    Session::new(engine, input, checking, proving)?.run_all()
}

fn replay(Replaying { model, recordings, max_gap, order, max_states, setup, output }: &Replaying) -> Exit {
    let mut printer = Printer::new(output, recordings.iter().chain([model]).map(|path| &**path))?;
    let options = Options { max_states: *max_states, ..setup.options(&interruptible()) };
    let first = Recording::load(&recordings[0]);
    let all =
        first.and_then(|first| recordings[1..].iter().try_fold(first, |all, path| all.and(Recording::load(path)?)));
    let reports =
        all.and_then(|all| all.in_order(*order).replay(model, &setup.settings(&[]), &options, Some(*max_gap)));
    for report in reports.map_err(|errors| errors.styled())? {
        printer.add(&format!("{}: {}", report.properties[0].name, report.properties[0].verdict), report);
    }
    Ok(printer.finish())
}

fn graph(Graphing { model, kind, bounds, max_states, setup }: &Graphing) -> Exit {
    let options = Options { max_states: *max_states, ..setup.options(&interruptible()) };
    let dot = Model::load(model, &setup.settings(bounds)).and_then(|model| model.graph(*kind, &options));
    Ok(print(&dot.map_err(|errors| errors.styled())?, 0))
}
