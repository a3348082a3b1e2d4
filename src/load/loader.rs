//! Gathers the declarations of a file and its imports, and applies the settings.

use super::{Diagnostics, Loaded, Settings, parts};
use crate::source::{self, Diagnostic, FileId, Sources, Span};
use crate::syntax::Text;
use crate::syntax::ast::{self, Decl, DeclKind};
use crate::{typecheck, yaml};
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const MAX_IMPORT_DEPTH: usize = 100;

#[derive(Clone, Default)]
pub struct Loader {
    /// What the outermost file says about how to check.
    pub top: yaml::RunSpec,
    pub runs: Vec<yaml::RunSpec>,
    pub sources: Sources,
    errors: Vec<Diagnostic>,
    pub declarations: Vec<Decl>,
    pub overrides: Vec<(ast::Name, ast::Expr)>,
    imported: Vec<PathBuf>,
    /// The files of the specs that it refines.
    of_specs: Vec<PathBuf>,
    /// The params that a spec gives and its model lacks.
    added: Vec<String>,
    literals: Vec<ast::Constant>,
    /// The text of each file that has been read.
    read: IndexMap<PathBuf, FileId>,
    /// The files being read, outermost first.
    open: Vec<PathBuf>,
    /// For an editor: texts that stand in for files, by their [`identity`], and whether to make the most of broken ones.
    pub unsaved: FxHashMap<PathBuf, Arc<str>>,
    pub salvages: bool,
    /// Whether it is reading what a `refines` names.
    is_in_spec: bool,
}

pub fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

/// Without `folder/..`, unless a link makes that another file.
fn tidied(path: PathBuf) -> PathBuf {
    let tidy = path_clean::clean(&path);
    if identity(&tidy) == identity(&path) { tidy } else { path }
}

/// The lines replace those with the same `from` and `to`.
fn set_network(declarations: &mut Vec<Decl>, lines: Vec<Decl>) {
    fn ends(decl: &Decl) -> Option<[Option<&str>; 2]> {
        if let DeclKind::Network(line) = &decl.kind { Some(line.ends()) } else { None }
    }
    declarations.retain(|decl| !lines.iter().any(|line| ends(line) == ends(decl)));
    declarations.extend(lines);
}

fn bounds_of(run: &yaml::RunSpec) -> impl Iterator<Item = Decl> {
    run.bounds.iter().map(|bound| Decl { kind: DeclKind::Bound(bound.clone()), doc: None, span: bound.span })
}

fn has_name(declarations: &[Decl], name: &str) -> bool {
    declarations.iter().any(|decl| match &decl.kind {
        kind if kind.name().is_some_and(|own| own.text == name) => true,
        DeclKind::Enum(_, variants) => variants.iter().any(|variant| variant.name.text == name),
        DeclKind::Actor(actor) => has_name(&actor.members, name),
        _ => false,
    })
}

impl Loader {
    pub fn read(path: &Path) -> Result<Loader, Diagnostics> {
        let mut loader = Loader::default();
        let text = source::read(path, None)?;
        loader.add(path, &text);
        Ok(loader)
    }

    pub fn add(&mut self, path: &Path, text: &str) {
        let name = path.display().to_string();
        // A model and its spec may both import a file. Its declarations are the same in both if their spans are.
        let file = *self.read.entry(identity(path)).or_insert_with(|| self.sources.add(name, text));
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
        for mut decl in spec.declarations {
            match &mut decl.kind {
                DeclKind::Import(name) => {
                    self.import(path, name, decl.span);
                    continue;
                }
                // A spec's own properties are ignored.
                DeclKind::Refines(_) if self.is_in_spec => continue,
                DeclKind::Refines(refinement) => refinement.spec = self.spec(path, &refinement.path),
                _ => {}
            }
            self.declarations.push(decl);
        }
        for param in &spec.top.params {
            if !spec.has_model || !self.declares(&param.name.text) {
                self.added.extend(spec.has_model.then(|| param.name.text.clone()));
                self.declarations.push(Decl {
                    kind: DeclKind::Constant(param.clone()),
                    doc: None,
                    span: param.name.span,
                });
            } else {
                self.set(param);
            }
        }
        set_network(&mut self.declarations, spec.top.network.clone());
        (self.top, self.runs) = if self.open.len() == 1 { (spec.top, spec.runs) } else { Default::default() };
        self.literals.extend(spec.literals);
        self.open.pop();
        if self.open.is_empty() && self.errors.is_empty() {
            for literal in std::mem::take(&mut self.literals).into_iter().unique_by(|own| own.name.text.clone()) {
                if !has_name(&self.declarations, &literal.name.text) {
                    let span = literal.name.span;
                    self.declarations.push(Decl { kind: DeclKind::Constant(literal), doc: None, span });
                }
            }
            self.withdraw_unused_params();
        }
    }

    /// A param that the model lacks is a new one if the spec cannot do without it. Otherwise it is a slip of the pen:
    /// it is left as a setting, which the type checker then refuses.
    fn withdraw_unused_params(&mut self) {
        let plain = [yaml::RunSpec::default()];
        let runs = if self.runs.is_empty() { &plain[..] } else { &self.runs };
        for name in std::mem::take(&mut self.added) {
            let is_it = |decl: &Decl| matches!(&decl.kind, DeclKind::Constant(param) if param.name.text == name);
            let (own, others): (Vec<Decl>, Vec<Decl>) = self.declarations.iter().cloned().partition(is_it);
            let does_without = |run: &yaml::RunSpec| {
                let given = run.params.iter().map(|param| (param.name.clone(), param.value.clone()));
                let overrides = self.overrides.iter().cloned().chain(given).filter(|(own, _)| own.text != name);
                let mut declarations = others.clone();
                set_network(&mut declarations, run.network.clone());
                declarations.extend(bounds_of(run));
                let (_, found) = typecheck::check(&declarations, &overrides.collect_vec(), &[]);
                !found.iter().any(|diagnostic| diagnostic.is_error)
            };
            if let (true, [Decl { kind: DeclKind::Constant(param), .. }]) = (runs.iter().all(does_without), &own[..]) {
                self.overrides.push((param.name.clone(), param.value.clone()));
                self.declarations = others;
                // One error is enough, and it would hide whether the others are used.
                return;
            }
        }
    }

    /// Gives a declared param another value.
    fn set(&mut self, param: &ast::Constant) {
        if let Some(condition) = &param.condition {
            let error = Diagnostic::error(condition.span, "a `where` can stand only where a param is declared");
            self.errors.push(error.help("move it to the model, and give only the value here"));
        }
        self.overrides.push((param.name.clone(), param.value.clone()));
    }

    pub fn declares(&self, param: &str) -> bool {
        self.declarations.iter().any(|decl| matches!(&decl.kind, DeclKind::Constant(known) if known.name.text == param))
    }

    /// The declarations of the spec that a `refines` names.
    fn spec(&mut self, importer: &Path, name: &ast::Name) -> Vec<Decl> {
        let mut inner = Loader {
            sources: std::mem::take(&mut self.sources),
            read: std::mem::take(&mut self.read),
            unsaved: self.unsaved.clone(),
            salvages: self.salvages,
            is_in_spec: true,
            ..Loader::default()
        };
        inner.import(importer, &name.text, name.span);
        self.sources = inner.sources;
        self.read = inner.read;
        self.errors.extend(inner.errors);
        self.of_specs.extend(inner.imported);
        for (name, value) in inner.overrides {
            let mut constants = inner.declarations.iter_mut().filter_map(|decl| match &mut decl.kind {
                DeclKind::Constant(constant) => Some(constant),
                _ => None,
            });
            match constants.find(|constant| constant.is_param && constant.name.text == name.text) {
                Some(param) => param.value = value,
                None => self
                    .errors
                    .push(Diagnostic::error(name.span, format!("the spec has no param called `{}`", name.text))),
            }
        }
        // Only its states and steps count.
        inner.declarations.retain(|decl| !matches!(decl.kind, DeclKind::Bound(_) | DeclKind::Property(..)));
        inner.declarations
    }

    /// Every file that has been read, or looked for.
    pub fn files(&self) -> Vec<PathBuf> {
        self.imported.iter().chain(&self.of_specs).unique().cloned().collect()
    }

    fn import(&mut self, importer: &Path, name: &str, at: Span) {
        let path = &tidied(importer.with_file_name("").join(name));
        if let Some((path, text)) = parts::find(name).filter(|_| !path.exists()) {
            if !self.imported.contains(&path) {
                self.add(&path, text);
            }
            return;
        }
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
                Err(error) => {
                    // An editor watches for it to appear.
                    self.imported.push(identity(path));
                    self.errors.push(error);
                }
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
            let span = self.setting("-p", name).1;
            let (file, _) = self.setting(&format!("-p {name}"), value);
            let value = Text::whole(self.sources.text(file), file).expression(&mut self.errors);
            self.overrides.extend(value.map(|value| (ast::Name { text: name.clone(), span }, value)));
        }
        if let Some(network) = &settings.network {
            let (file, _) = self.setting("--network", network);
            for line in Text::whole(self.sources.text(file), file).networks(&mut self.errors) {
                set_network(&mut self.declarations, vec![line]);
            }
        }
        for bound in &settings.bounds {
            let (file, span) = self.setting("--bound", bound);
            let bound = Text::whole(self.sources.text(file), file).expression(&mut self.errors);
            self.declarations.extend(bound.map(|bound| Decl { kind: DeclKind::Bound(bound), doc: None, span }));
        }
    }

    pub fn finish(mut self, path: &Path, run: &yaml::RunSpec, settings: &Settings) -> Result<Loaded, Diagnostics> {
        for param in &run.params {
            self.set(param);
        }
        set_network(&mut self.declarations, run.network.clone());
        self.declarations.extend(bounds_of(run));
        self.apply(settings);
        let files = self.files();
        let (typed, list) = if self.errors.is_empty() {
            typecheck::check(&self.declarations, &self.overrides, &[])
        } else {
            (None, self.errors)
        };

        let sources = Arc::new(self.sources);
        let Some(typed) = typed else { return Err(Diagnostics { list, sources }) };
        let name = path.display().to_string();
        let expect = [&self.top.expect[..], &run.expect].concat();
        let network = (settings.network.is_some() || !run.network.is_empty())
            .then(|| typed.network.describe(&typed.sorts, |most, _| most.given().to_string()).join("; "));
        let model = Loaded {
            name,
            typed: Arc::new(typed),
            sources,
            warnings: list,
            expect,
            judged_elsewhere: Vec::new(),
            declarations: self.declarations.into(),
            overrides: self.overrides,
            changed: Settings { network, ..settings.clone() },
            files,
            numbers: Vec::new(),
        };
        model.require_properties(model.expect.iter().map(|(name, _)| name))?;
        Ok(model)
    }
}
