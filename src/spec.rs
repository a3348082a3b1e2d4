//! What a file asks for: its runs, and the verdicts that it expects.

use crate::load::{Diagnostics, Loader, Model, Settings};
use crate::source::Diagnostic;
use crate::syntax::ast::Name;
use crate::verify::Verdict;
use itertools::Itertools;
use std::path::Path;

/// Which engine a run is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    /// [`Model::check`]
    Check,
    /// [`Model::prove`]
    Prove,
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
}

impl Run {
    /// Reads a model or a spec. The settings go on top of each run's own.
    pub fn load_all(path: impl AsRef<Path>, settings: &Settings) -> Result<Vec<Run>, Diagnostics> {
        Run::all(&Loader::read(path.as_ref())?, path.as_ref(), settings)
    }

    pub(crate) fn all(loader: &Loader, path: &Path, settings: &Settings) -> Result<Vec<Run>, Diagnostics> {
        let runs = if loader.runs.is_empty() { vec![Default::default()] } else { loader.runs.clone() };
        let run = |own: crate::yaml::Run| {
            let (top, model) = (&loader.top, loader.clone().finish(path, &own, settings)?);
            let command = own
                .command
                .as_ref()
                .or(top.command.as_ref())
                .map(|word| if word.text == "prove" { Command::Prove } else { Command::Check });
            let for_all = own.for_all.or(top.for_all.clone()).into_iter().flatten().map(|name| name.text).collect();
            let chosen = own.properties.or(top.properties.clone()).unwrap_or_default();
            model.check_names(&chosen).map_err(|error| model.diagnostics(vec![error]))?;
            let properties = chosen.into_iter().map(|name| name.text).collect();
            Ok(Run {
                model,
                properties,
                description: own.name,
                command,
                for_all,
                depth: own.depth.or(top.depth).unwrap_or(0),
            })
        };
        runs.into_iter().map(run).collect()
    }
}

impl Model {
    /// The verdict that the spec expects of a property.
    pub(crate) fn expected(&self, property: &str) -> Option<Verdict> {
        let (_, word) = self.expect.iter().rfind(|(name, _)| name.text == property)?;
        serde_json::from_value(word.text.as_str().into()).ok()
    }

    /// Refuses the name of a property that the model does not have.
    pub(crate) fn check_names<'a>(&self, names: impl IntoIterator<Item = &'a Name>) -> Result<(), Diagnostic> {
        names.into_iter().try_for_each(|name| {
            crate::verify::select(&self.typed, std::slice::from_ref(&name.text))
                .map(drop)
                .map_err(|error| Diagnostic { span: Some(name.span), ..error })
        })
    }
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
