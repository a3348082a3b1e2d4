//! What a file asks for: its runs, and the verdicts that it expects.

use super::Model;
use crate::eval::Builtin;
use crate::load::{Diagnostics, Loaded, Loader, Settings};
use crate::model::Expr;
use crate::source::{Diagnostic, Span};
use crate::yaml::{self, MAX_RUNS, RunSpec};
use itertools::Itertools;
use std::path::Path;
use std::time::Duration;

/// Which engine a run is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Command {
    /// [`Model::check`]
    Check,
    /// [`Model::prove`]
    Prove,
    /// [`Model::simulate`]
    Simulate,
}

/// One of a spec's `runs`. A file with none has one.
#[derive(Debug)]
#[non_exhaustive]
pub struct Run {
    /// With the run's params, network and expected verdicts.
    pub model: Model,
    /// The run's `description`.
    pub description: Option<String>,
    /// `None` leaves it to the caller.
    pub command: Option<Command>,
    /// For `prove`: the params that stand for any value.
    pub for_all: Vec<String>,
    /// For `prove`: how far to search for real traces.
    pub depth: u32,
    /// The properties to judge; all, if this is empty.
    pub properties: Vec<String>,
    /// The run's `max_time`.
    pub max_time: Option<Duration>,
    /// The run's `max_states`.
    pub max_states: Option<u64>,
    /// Whether its report is to be judged [strictly](crate::Report::strictly).
    pub strict: bool,
    /// The seed of its random runs.
    pub seed: u64,
    /// Where its `for_all` is written: in the run, or at the top for all.
    for_all_at: Option<Span>,
}

impl Run {
    /// Reads a model or a spec. The settings go on top of each run's own.
    pub fn load_all(path: impl AsRef<Path>, settings: &Settings) -> Result<Vec<Run>, Diagnostics> {
        Run::all(&Loader::read(path.as_ref())?, path.as_ref(), settings)
    }

    pub(crate) fn all(loader: &Loader, path: &Path, settings: &Settings) -> Result<Vec<Run>, Diagnostics> {
        let (runs, settings): (Vec<RunSpec>, Vec<Settings>) = swept(loader, path, settings)?.into_iter().unzip();
        let run = |(own, settings): (&RunSpec, &Settings)| {
            let own = own.clone();
            let top = &loader.top;
            let model = loader.clone().finish(path, &own, settings)?;
            let command = own.command.as_ref().or(top.command.as_ref()).map(|word| match word.text.as_str() {
                "prove" => Command::Prove,
                "simulate" => Command::Simulate,
                _ => Command::Check,
            });
            let for_all = own.for_all.or(top.for_all.clone()).unwrap_or_default();
            let chosen = own.properties.or(top.properties.clone()).unwrap_or_default();
            model.require_properties(&chosen)?;
            let properties = chosen.into_iter().map(|name| name.text).collect();
            Ok(Run {
                model: Model(model),
                properties,
                description: own.name,
                command,
                for_all_at: for_all.first().map(|name| name.span),
                for_all: for_all.into_iter().map(|name| name.text).collect(),
                depth: own.depth.or(top.depth).unwrap_or(0),
                max_time: own.max_time.or(top.max_time),
                max_states: own.max_states.or(top.max_states),
                strict: own.strict.or(top.strict).unwrap_or(false),
                seed: own.seed.or(top.seed).unwrap_or(0),
            })
        };
        let mut all: Vec<Run> = runs.iter().zip(&settings).map(run).collect::<Result<_, Diagnostics>>()?;
        for at in 0..runs.len() {
            for (name, _) in all[at].model.0.expect.clone() {
                // What is expected at the top can be left to another run, unless either expects something else.
                let inherits = |run: usize| runs[run].expect.iter().all(|(own, _)| own.text != name.text);
                let mut others =
                    all.iter().enumerate().filter(|&(other, _)| other != at && inherits(at) && inherits(other));
                if !all[at].covers(&name.text) && !others.clone().any(|(_, other)| other.covers(&name.text)) {
                    let error = Diagnostic::error(
                        name.span,
                        format!("`{}` is expected, but left out of `properties`", name.text),
                    );
                    return Err(all[at].model.0.diagnostics(vec![error.help("add it there, or remove it here")]));
                }
                // A run with no command of its own is not excused in turn, so one of the two judges it or fails.
                let answers_for_it = |other: &Run| match other.command {
                    Some(command) => can_judge(&other.model.0, command, &name.text),
                    None => all[at].command.is_some(),
                };
                if others.any(|(_, other)| other.covers(&name.text) && answers_for_it(other)) {
                    all[at].model.0.judged_elsewhere.push(name.text);
                }
            }
        }

        Ok(all)
    }

    /// Whether its report has a row for this property.
    fn covers(&self, property: &str) -> bool {
        let is_declared = self.model.0.typed.properties.iter().any(|declared| declared.name == property);
        !is_declared || self.properties.is_empty() || self.properties.iter().any(|chosen| chosen == property)
    }

    /// Refuses a spec's runs if, with this command for those that name none, some `for_all` would count for nothing.
    pub fn suit(runs: &[Run], command: Command) -> Result<(), Diagnostics> {
        let proves = |run: &&Run| run.command.unwrap_or(command) == Command::Prove;
        let honoured = runs.iter().filter(proves).map(|run| run.for_all_at).collect_vec();
        match runs.iter().find(|run| run.for_all_at.is_some() && !honoured.contains(&run.for_all_at)) {
            Some(run) => {
                let error =
                    Diagnostic::error(run.for_all_at, "only `prove` can honour `for_all`, and no run here is a proof");
                Err(run.model.0.diagnostics(vec![error.help("add `command: prove`, or use `actproof prove`")]))
            }
            None => Ok(()),
        }
    }
}

/// The file's runs, each once for every combination of the values in its `matrix` and of the ranges in the settings.
fn swept(loader: &Loader, path: &Path, settings: &Settings) -> Result<Vec<(RunSpec, Settings)>, Diagnostics> {
    let written = if loader.runs.is_empty() { vec![RunSpec::default()] } else { loader.runs.clone() };
    let most = MAX_RUNS.max(written.len());
    let with_matrix = |run: &RunSpec| {
        let is_given = |name: &str| settings.params.iter().any(|(own, _)| own == name);
        let inherited =
            loader.top.matrix.iter().filter(|axis| run.params.iter().all(|own| own.name.text != axis[0].name.text));
        let axes = run.matrix.iter().chain(inherited).unique_by(|axis| &axis[0].name.text);
        let axes = axes.filter(|axis| !is_given(&axis[0].name.text)).cloned().collect_vec();
        let with = |params: Vec<_>| RunSpec { params: [run.params.clone(), params].concat(), ..run.clone() };
        yaml::combinations(&axes).into_iter().map(with).collect_vec()
    };
    let runs = written.iter().flat_map(with_matrix).take(most + 1).collect_vec();

    // To a param that is a set, a range is one value.
    let is_swept = |name: &str| {
        let plain = loader.clone().finish(path, &runs[0], &Settings::default());
        let param = plain.ok().and_then(|model| model.typed.params.iter().find(|own| own.0.name == name).cloned());
        param.is_none_or(|(param, _)| param.definition.expr.ty.is_int())
    };
    let axis = |(name, value): &(String, String)| match yaml::range(value).filter(|_| is_swept(name)) {
        Some(numbers) if numbers.is_empty() => {
            Err(Diagnostic::error(None, format!("the range in -p {name}={value} is empty")))
        }
        Some(numbers) => Ok(numbers.iter().map(|number| (name.clone(), number.to_string())).collect()),
        None => Ok(vec![(name.clone(), value.clone())]),
    };
    let axes: Vec<Vec<_>> = settings.params.iter().map(axis).try_collect()?;
    let settings = yaml::combinations(&axes).into_iter().map(|params| Settings { params, ..settings.clone() });
    let all = runs.iter().cloned().cartesian_product(settings.collect_vec()).take(most + 1).collect_vec();
    if all.len() > most {
        let error = Diagnostic::error(None, format!("{} would have more than {MAX_RUNS} runs", path.display()));
        return Err(error.help("sweep fewer values").into());
    }
    Ok(all)
}

/// Whether a command gives a property any other verdict than `skipped`.
fn can_judge(model: &Loaded, command: Command, property: &str) -> bool {
    match (model.typed.properties.iter().find(|declared| declared.name == property), command) {
        (_, Command::Simulate) => false,
        (Some(declared), Command::Check) => !declared.formula.expr.contains(&Expr::is_infinite),
        (Some(declared), Command::Prove) => crate::prove::is_provable(declared.kind),
        (None, _) if property != Builtin::Deadlock.name() => true,
        (None, _) => command == Command::Check && !model.typed.allow_deadlock,
    }
}

/// Whether a file says what to run or what to expect, so that it is more than a part for others to import.
pub fn is_spec(path: &Path) -> bool {
    Loader::read(path).is_ok_and(|Loader { top, runs, .. }| {
        let says_how =
            top.command.is_some() || top.properties.is_some() || top.for_all.is_some() || !top.matrix.is_empty();
        says_how || !runs.is_empty() || !top.expect.is_empty()
    })
}

/// Whether a path is named like a model or a spec.
pub fn is_model(path: &Path) -> bool {
    crate::yaml::is_yaml(path) || path.extension().is_some_and(|own| own.eq_ignore_ascii_case("act"))
}

/// The models and specs under a folder, in order. What is hidden is passed over.
pub fn models_in(folder: &Path) -> impl Iterator<Item = std::io::Result<std::path::PathBuf>> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter();
    let shown =
        entries.filter_entry(|entry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.'));
    shown.map(|entry| Ok(entry?.into_path())).filter_ok(|path| is_model(path) && path.is_file())
}
