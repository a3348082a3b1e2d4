//! The commands that take files and folders, and report on each run in them.

use super::args::{Checking, Format, Input, Output, Proving};
use super::files::shown;
use super::output::{Printer, complain};
use super::{Exit, progress};
use actproof::{Command, Control, Diagnostics, Options, ProveOptions, Recording, Report, Run, Simulation};
use itertools::Itertools;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy)]
pub enum Engine {
    Check,
    Prove,
    /// With the number of runs.
    Simulate(Option<u64>),
    Tests,
}

pub struct Session {
    pub engine: Engine,
    pub input: Input,
    pub checking: Checking,
    pub proving: Proving,
    /// The files that options name.
    pub other_inputs: Vec<PathBuf>,
    pub from: Option<Recording>,
    pub shortest: bool,
    pub seed: Option<u64>,
    pub control: Control,
    pub cluster: Option<actproof::Cluster>,
}

/// A file, or the models and specs in a folder.
pub fn files(path: &Path) -> Result<Vec<PathBuf>, String> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let found: Vec<PathBuf> = actproof::models_in(path).try_collect().map_err(|error| format!("error: {error}\n"))?;
    if found.is_empty() {
        Err(format!("error: {} holds no .act, .yaml or .yml file\n", shown(path)))
    } else {
        Ok(found)
    }
}

impl Session {
    pub fn new(engine: Engine, input: Input, checking: Checking, proving: Proving) -> Result<Session, String> {
        let from = checking.from.as_ref().map(Recording::load).transpose().map_err(|errors| errors.styled())?;
        let other_inputs = Vec::from_iter(checking.from.clone());
        let control = super::signals::interruptible();
        Ok(Session {
            engine,
            input,
            checking,
            proving,
            other_inputs,
            from,
            shortest: false,
            seed: None,
            control,
            cluster: None,
        })
    }

    pub fn run_all(&self) -> Exit {
        // The other processes of a cluster only take part in its searches.
        let leads = self.cluster.as_ref().is_none_or(actproof::Cluster::leads);
        let nothing = Output::default();
        let mut printer = Printer::new(
            if leads { &self.input.output } else { &nothing },
            self.input.files.iter().chain(&self.other_inputs).map(PathBuf::as_path),
        )?;
        for path in &self.input.files {
            let found = files(path).inspect_err(|error| printer.refuse(path, error)).unwrap_or_default();
            let loaded = found.into_iter().map(|file| (self.load(&file), file)).collect_vec();
            printer.protect(loaded.iter().flat_map(|(runs, _)| runs).flatten().flat_map(|run| run.model.files()))?;
            let imported: HashSet<PathBuf> = loaded
                .iter()
                .flat_map(|(runs, _)| runs)
                .flatten()
                .flat_map(|run| run.model.files().skip(1))
                .map(PathBuf::from)
                .collect();
            // A part that others import need not be a model by itself.
            let is_part = |file: &Path| {
                file.canonicalize().is_ok_and(|file| imported.contains(&file)) && !actproof::is_spec(file)
            };
            let is_model = |runs: &Vec<Run>| runs.iter().any(|run| !run.model.is_inert());
            for (runs, file) in
                loaded.into_iter().filter(|(runs, file)| runs.as_ref().is_ok_and(is_model) || !is_part(file))
            {
                let runs = runs.inspect_err(|errors| printer.refuse(&file, &errors.styled())).unwrap_or_default();
                if !leads {
                    runs.iter()
                        .filter(|run| matches!(self.engine(run), Engine::Check))
                        .for_each(|run| _ = self.run(run));
                    continue;
                }
                runs.iter().map(|run| run.model.warnings().styled()).dedup().for_each(|warnings| complain(&warnings));
                for run in &runs {
                    match progress::showing(
                        &self.control,
                        self.input.output.format == Format::Text
                            && !self.input.output.quiet
                            && !matches!(self.engine(run), Engine::Prove),
                        || self.run(run),
                    ) {
                        Ok(report) => {
                            let is_strict = self.checking.strict || self.proving.strict || run.strict;
                            printer.add(&self.title(run, &report), if is_strict { report.strictly() } else { report });
                        }
                        Err(errors) => printer.refuse(&file, &errors.styled()),
                    }
                }
            }
        }
        Ok(printer.finish())
    }

    fn load(&self, file: &Path) -> Result<Vec<Run>, Diagnostics> {
        let settings = self.input.setup.settings(&self.checking.bounds);
        let settings = self.from.as_ref().map_or(settings.clone(), |from| from.settings(&settings));
        let runs = Run::load_all(file, &settings)?;
        let command = if matches!(self.engine, Engine::Prove) { Command::Prove } else { Command::Check };
        Run::suit(&runs, command).map(|()| runs)
    }

    /// Under `check` and `prove`, a run may name its own command.
    fn engine(&self, run: &Run) -> Engine {
        match (self.engine, run.command) {
            (Engine::Check, Some(Command::Prove)) => Engine::Prove,
            (Engine::Prove, Some(Command::Check)) => Engine::Check,
            (Engine::Check | Engine::Prove, Some(Command::Simulate)) => Engine::Simulate(None),
            (engine, _) => engine,
        }
    }

    fn run(&self, run: &Run) -> Result<Report, Diagnostics> {
        let Checking { reduce, keep_going, max_states, max_depth, max_memory, .. } = self.checking;
        let mut options = Options {
            reduce,
            keep_going,
            max_states: max_states.or(run.max_states),
            max_time: self.input.setup.max_time.or(run.max_time),
            max_depth,
            max_memory,
            shortest: self.shortest,
            seed: self.seed.unwrap_or(run.seed),
            from: self.from.as_ref().map(|from| run.model.follow(from)).transpose()?,
            cluster: self.cluster.clone(),
            ..self.input.setup.options(&self.control)
        };
        if options.properties.is_empty() {
            options.properties.clone_from(&run.properties);
        }
        let proving = &self.proving;
        match self.engine(run) {
            Engine::Check => run.model.check(&options),
            Engine::Simulate(runs) => {
                let simulation = Simulation { seed: options.seed, runs };
                run.model.simulate(&Options { cluster: None, ..options }, simulation)
            }
            Engine::Tests => run.model.tests(&options),
            Engine::Prove => run.model.prove(&ProveOptions {
                properties: options.properties,
                for_all: [&run.for_all[..], &proving.for_all].concat(),
                depth: proving.depth.unwrap_or(run.depth),
                infer: proving.infer,
                max_time: options.max_time,
                threads: options.threads,
                solver: proving.solver.clone(),
                offline: proving.offline,
                emit_smt: proving.emit_smt.clone(),
                control: options.control,
                on_notice: Some(|notice| complain(&format!("{notice}\n"))),
            }),
        }
    }

    /// A run, as the summary names it.
    fn title(&self, run: &Run, report: &Report) -> String {
        let command = match self.engine(run) {
            Engine::Check => "check",
            Engine::Prove => "prove",
            Engine::Simulate(_) => "simulate",
            Engine::Tests => "tests",
        };
        let description = run.description.as_ref().map_or(String::new(), |description| format!(": {description}"));
        format!("{command} {}{} ({}){description}", report.file, report.assignments(" "), report.network)
    }
}
