//! Gathers the declarations of a file and its imports, and applies the settings.

use super::{Diagnostics, Model, Settings};
use crate::source::{self, Diagnostic, FileId, Sources, Span};
use crate::syntax::Text;
use crate::syntax::ast::{self, Decl, DeclKind};
use crate::{typecheck, yaml};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const MAX_IMPORT_DEPTH: usize = 100;

#[derive(Clone, Default)]
pub struct Loader {
    /// What the outermost file says about how to check.
    pub top: yaml::Run,
    pub runs: Vec<yaml::Run>,
    pub sources: Sources,
    errors: Vec<Diagnostic>,
    pub declarations: Vec<Decl>,
    pub overrides: Vec<(ast::Name, ast::Expr)>,
    pub imported: Vec<PathBuf>,
    /// The files being read, outermost first.
    open: Vec<PathBuf>,
    /// For an editor: texts that stand in for files, by their [`identity`], and whether to make the most of broken ones.
    pub unsaved: FxHashMap<PathBuf, Arc<str>>,
    pub salvages: bool,
}

pub fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

/// Without `folder/..`, unless a link makes that another file.
fn tidied(path: PathBuf) -> PathBuf {
    let tidy = path_clean::clean(&path);
    if identity(&tidy) == identity(&path) { tidy } else { path }
}

impl Loader {
    pub fn read(path: &Path) -> Result<Loader, Diagnostics> {
        let (mut loader, text) = (Loader::default(), source::read(path, None)?);
        loader.add(path, &text);
        Ok(loader)
    }

    pub fn add(&mut self, path: &Path, text: &str) {
        let file = self.sources.add(path.display().to_string(), text);
        self.imported.push(identity(path));
        self.open.push(identity(path));
        let spec = match yaml::is_yaml(path) {
            true => yaml::lower(self.sources.text(file), file, &mut self.errors),
            false if self.salvages => yaml::Spec {
                declarations: Text::whole(self.sources.text(file), file).salvage(),
                ..yaml::Spec::default()
            },
            false => yaml::Spec {
                declarations: Text::whole(self.sources.text(file), file).declarations(&mut self.errors),
                ..yaml::Spec::default()
            },
        };
        for decl in spec.declarations {
            match &decl.kind {
                DeclKind::Import(name) => self.import(&tidied(path.with_file_name("").join(name)), decl.span),
                _ => self.declarations.push(decl),
            }
        }
        // A param that the model lacks is a new one if the spec uses it, and otherwise a slip of the pen.
        let words = self.sources.text(file).split(|c: char| !c.is_ascii_alphanumeric() && c != '_').counts();
        let as_keys = |name: &str| {
            spec.runs
                .iter()
                .chain([&spec.top])
                .flat_map(|run| &run.params)
                .filter(|param| param.name.text == name)
                .count()
        };
        for param in &spec.top.params {
            let is_declared = self.declares(&param.name.text);
            if !spec.has_model
                || !is_declared
                    && words.get(param.name.text.as_str()).is_some_and(|&count| count > as_keys(&param.name.text))
            {
                self.declarations.push(Decl {
                    kind: DeclKind::Constant(param.clone()),
                    doc: None,
                    span: param.name.span,
                });
            } else {
                self.overrides.push((param.name.clone(), param.value.clone()));
            }
        }
        self.set_network(spec.top.network.clone());
        (self.top, self.runs) = if self.open.len() == 1 { (spec.top, spec.runs) } else { Default::default() };
        self.open.pop();
    }

    pub fn declares(&self, param: &str) -> bool {
        self.declarations.iter().any(|decl| matches!(&decl.kind, DeclKind::Constant(known) if known.name.text == param))
    }

    fn set_network(&mut self, network: Option<Decl>) {
        self.declarations.retain(|decl| network.is_none() || !matches!(decl.kind, DeclKind::Network(_)));
        self.declarations.extend(network);
    }

    fn import(&mut self, path: &Path, at: Span) {
        if self.open.contains(&identity(path)) {
            let error = Diagnostic::error(at, format!("the imports go round in a cycle, back to {}", path.display()));
            self.errors.push(error.help("remove this import: all declarations see each other anyway"));
        } else if self.open.len() > MAX_IMPORT_DEPTH {
            self.errors.push(Diagnostic::error(at, format!("imports are nested more than {MAX_IMPORT_DEPTH} deep")));
        } else if !self.imported.contains(&identity(path)) {
            match self
                .unsaved
                .get(&identity(path))
                .cloned()
                .map_or_else(|| source::read(path, Some(at)).map(Arc::from), Ok)
            {
                Ok(text) => self.add(path, &text),
                Err(error) => self.errors.push(error),
            }
        }
    }

    /// Adds the text of a setting as a file of its own.
    fn setting(&mut self, name: &str, text: &str) -> (FileId, Span) {
        let file = self.sources.add(name, text);
        (file, Span { file, start: 0, end: self.sources.text(file).len() as u32 })
    }

    fn apply(&mut self, settings: &Settings) {
        for (name, value) in &settings.params {
            let (span, (file, _)) = (self.setting("-p", name).1, self.setting(&format!("-p {name}"), value));
            let value = Text::whole(self.sources.text(file), file).expression(&mut self.errors);
            self.overrides.extend(value.map(|value| (ast::Name { text: name.clone(), span }, value)));
        }
        if let Some(network) = &settings.network {
            let (file, span) = self.setting("--network", network);
            let network = Text::whole(self.sources.text(file), file).network(&mut self.errors);
            self.set_network(network.map(|network| Decl { kind: DeclKind::Network(network), doc: None, span }));
        }
        for bound in &settings.bounds {
            let (file, span) = self.setting("--bound", bound);
            let bound = Text::whole(self.sources.text(file), file).expression(&mut self.errors);
            self.declarations.extend(bound.map(|bound| Decl { kind: DeclKind::Bound(bound), doc: None, span }));
        }
    }

    pub fn finish(mut self, path: &Path, run: &yaml::Run, settings: &Settings) -> Result<Model, Diagnostics> {
        self.overrides.extend(run.params.iter().map(|param| (param.name.clone(), param.value.clone())));
        self.set_network(run.network.clone());
        self.apply(settings);
        let (typed, mut list) = if self.errors.is_empty() {
            typecheck::check(&self.declarations, &self.overrides, &[])
        } else {
            (None, self.errors)
        };
        list.extend((typed.is_some() && self.declarations.is_empty()).then(|| {
            Diagnostic::warning(Span::default(), "the model is empty").help("`actproof new` writes one to start from")
        }));
        let sources = Arc::new(self.sources);
        let Some(typed) = typed else { return Err(Diagnostics { list, sources }) };
        let (name, expect) = (path.display().to_string(), [&self.top.expect[..], &run.expect].concat());
        let network = (settings.network.is_some() || run.network.is_some()).then(|| typed.network.to_string());
        let model = Model {
            name,
            typed: Arc::new(typed),
            sources,
            warnings: list,
            expect,
            declarations: self.declarations.into(),
            overrides: self.overrides,
            changed: Settings { network, ..settings.clone() },
            files: self.imported,
            numbers: Vec::new(),
        };
        model
            .check_names(model.expect.iter().map(|(name, _)| name))
            .map_err(|error| model.diagnostics(vec![error]))
            .map(|()| model)
    }
}
