//! Reads a model from files or text, with its imports and the user's settings.

use crate::model;
use crate::source::{self, Diagnostic, FileId, Location, Sources, Span};
use crate::syntax::Text;
use crate::syntax::ast::{self, Decl, DeclKind};
use crate::{typecheck, yaml};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Errors past this many are only counted.
const MAX_SHOWN: usize = 30;

const MAX_IMPORT_DEPTH: usize = 100;

/// Changes to a model as it is written. Each text is in the modelling language.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Names of params, each with a constant expression.
    pub params: Vec<(String, String)>,
    /// Replaces the model's network, as in `unordered lossy`.
    pub network: Option<String>,
    /// Added to the model's bounds.
    pub bounds: Vec<String>,
}

/// Errors or warnings about the input. `Display` shows each with its source line.
#[derive(Clone, Debug)]
pub struct Diagnostics {
    pub(crate) list: Vec<Diagnostic>,
    pub(crate) sources: Arc<Sources>,
}

impl Diagnostics {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// The place, if there is one, and the text of each.
    pub fn messages(&self) -> impl Iterator<Item = (Option<Location>, &str)> {
        self.list
            .iter()
            .map(|diagnostic| (diagnostic.span.map(|span| self.sources.locate(span)), diagnostic.message.as_str()))
    }

    /// The same text as `Display`, in ANSI colours.
    pub fn styled(&self) -> String {
        let mut text: String =
            self.list.iter().take(MAX_SHOWN).map(|diagnostic| self.sources.render(diagnostic) + "\n").collect();
        if self.list.len() > MAX_SHOWN {
            text += &format!("and {} more\n", self.list.len() - MAX_SHOWN);
        }
        text
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", anstream::adapter::strip_str(&self.styled()))
    }
}

impl From<Diagnostic> for Diagnostics {
    /// For one that has no place.
    fn from(diagnostic: Diagnostic) -> Self {
        Diagnostics { list: vec![diagnostic], sources: Arc::default() }
    }
}

impl std::error::Error for Diagnostics {}

/// A model that has been parsed and type-checked.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) name: String,
    pub(crate) typed: Arc<model::Model>,
    pub(crate) sources: Arc<Sources>,
    warnings: Vec<Diagnostic>,
    /// Properties, each with the verdict that a spec expects. The last for a name counts.
    pub(crate) expect: Vec<(ast::Name, ast::Name)>,
    declarations: Arc<[Decl]>,
    overrides: Vec<(ast::Name, ast::Expr)>,
    /// What a run or the caller has put in place of the file's own network, and added to its bounds.
    changed: Settings,
    files: Vec<PathBuf>,
    /// All that `any int` can give, if that is limited.
    numbers: Vec<i64>,
}

impl Model {
    /// Reads a model (`.act`), or a spec (`.yaml`, `.yml`) without its `runs`: see [`crate::Run`] for those.
    pub fn load(path: impl AsRef<Path>, settings: &Settings) -> Result<Model, Diagnostics> {
        Loader::read(path.as_ref())?.finish(path.as_ref(), &yaml::Run::default(), settings)
    }

    /// The same, from text. `path` names it in messages and says which kind it is, and its imports are relative to that.
    pub fn parse(path: impl AsRef<Path>, text: &str, settings: &Settings) -> Result<Model, Diagnostics> {
        let mut loader = Loader::default();
        loader.add(path.as_ref(), text);
        loader.finish(path.as_ref(), &yaml::Run::default(), settings)
    }

    /// The files that it was read from.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(PathBuf::as_path)
    }

    /// What looks wrong before any search.
    pub fn warnings(&self) -> Diagnostics {
        self.diagnostics(self.warnings.clone())
    }

    /// The model with no bounds, with other values for some scalar params, and with `numbers` as all that `any int` can give.
    pub(crate) fn variant(&self, params: &[(String, model::Value)], numbers: &[i64]) -> Option<Model> {
        let declarations: Vec<Decl> =
            self.declarations.iter().filter(|decl| !matches!(decl.kind, DeclKind::Bound(_))).cloned().collect();
        let changed = params.iter().filter_map(|(name, value)| {
            let declared = &self
                .typed
                .params
                .iter()
                .find(|(param, _)| param.name == *name && param.value != *value)?
                .0
                .definition
                .expr;
            let kind = if declared.ty.is_int() {
                ast::ExprKind::Int(value.as_int()?)
            } else {
                ast::ExprKind::Bool(value.as_int()? != 0)
            };
            Some((ast::Name { text: name.clone(), span: declared.span }, ast::Expr { kind, span: declared.span }))
        });
        let overrides: Vec<_> = self.overrides.iter().cloned().chain(changed).collect();
        let typed = Arc::new(typecheck::check(&declarations, &overrides, numbers).0?);
        Some(Model {
            typed,
            warnings: Vec::new(),
            expect: Vec::new(),
            declarations: declarations.into(),
            overrides,
            numbers: numbers.into(),
            ..self.clone()
        })
    }

    /// The settings that make this model of its file.
    pub(crate) fn settings(&self) -> Settings {
        let set = self
            .typed
            .params
            .iter()
            .filter(|(param, _)| self.overrides.iter().any(|(name, _)| name.text == param.name));
        let params = set.map(|(param, _)| (param.name.clone(), param.value.show(&param.definition.expr.ty)));
        Settings { params: params.collect(), ..self.changed.clone() }
    }

    /// A copy to make changes to.
    pub(crate) fn draft(&self) -> Draft<'_> {
        Draft {
            model: self,
            sources: Sources::clone(&self.sources),
            errors: Vec::new(),
            declarations: self.declarations.to_vec(),
        }
    }

    /// Type-checks expressions of any type, which may read all that an invariant can. They belong to the model that is returned.
    pub(crate) fn formulas<S: AsRef<str>>(&self, texts: &[S]) -> Result<(Model, Vec<model::Formula>), Diagnostics> {
        let mut draft = self.draft();
        for (at, text) in texts.iter().enumerate() {
            // As the invariant `[e] == []` it is checked in the right scope, whatever its type.
            let Some(e) = draft.expression(text.as_ref()) else { continue };
            let (span, name) = (e.span, ast::Name { text: format!("({at})"), span: e.span });
            let list = |items| Box::new(ast::Expr { kind: ast::ExprKind::Seq(items), span });
            let test =
                ast::Expr { kind: ast::ExprKind::Binary(ast::BinaryOp::Eq, list(vec![e]), list(Vec::new())), span };
            draft.declarations.push(Decl {
                kind: DeclKind::Property(ast::PropertyKind::Invariant, name, test),
                doc: None,
                span,
            });
        }
        let model = draft.finish()?;
        let added = model
            .typed
            .properties
            .iter()
            .filter(|property| property.name.starts_with('('))
            .map(|property| &property.formula);
        let formulas = added.map(|test| test.with(test.expr.args[0].args[0].clone())).collect();
        Ok((model, formulas))
    }

    pub(crate) fn diagnostics(&self, list: Vec<Diagnostic>) -> Diagnostics {
        Diagnostics { list, sources: self.sources.clone() }
    }
}

/// A model that is being changed.
pub struct Draft<'m> {
    model: &'m Model,
    sources: Sources,
    errors: Vec<Diagnostic>,
    pub declarations: Vec<Decl>,
}

impl Draft<'_> {
    pub fn expression(&mut self, text: &str) -> Option<ast::Expr> {
        let file = self.sources.add("expression", text);
        Text::whole(self.sources.text(file), file).expression(&mut self.errors)
    }

    pub fn declare(&mut self, name: &str, text: &str) {
        let file = self.sources.add(name, text);
        self.declarations.extend(Text::whole(self.sources.text(file), file).declarations(&mut self.errors));
    }

    pub fn finish(self) -> Result<Model, Diagnostics> {
        let Draft { model, sources, errors, declarations } = self;
        let (typed, list) = if errors.is_empty() {
            typecheck::check(&declarations, &model.overrides, &model.numbers)
        } else {
            (None, errors)
        };
        match (typed.map(Arc::new), Arc::new(sources)) {
            (Some(typed), sources) => Ok(Model { typed, sources, declarations: declarations.into(), ..model.clone() }),
            (None, sources) => {
                Err(Diagnostics { list: list.into_iter().filter(|found| found.is_error).collect(), sources })
            }
        }
    }
}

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
        let (typed, list) = if self.errors.is_empty() {
            typecheck::check(&self.declarations, &self.overrides, &[])
        } else {
            (None, self.errors)
        };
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

/// The text of a `.act` file in the one layout, with the same comments and the same meaning. `name` names it in messages.
/// It keeps its byte-order mark and its kind of line end.
pub fn format(name: &str, text: &str) -> Result<String, Diagnostics> {
    let mut sources = Sources::default();
    let file = sources.add(name, text);
    let formatted = Text::whole(sources.text(file), file)
        .formatted()
        .map_err(|list| Diagnostics { list, sources: Arc::new(sources) })?;
    let start = &text[..text.len() - text.trim_start_matches('\u{feff}').len()];
    Ok(start.to_owned() + &formatted.replace('\n', if text.contains("\r\n") { "\r\n" } else { "\n" }))
}

/// The same for a file: its text as it is, and as it should be.
pub fn format_file(path: impl AsRef<Path>) -> Result<(String, String), Diagnostics> {
    let text = source::read(path.as_ref(), None)?;
    format(&path.as_ref().display().to_string(), &text).map(|formatted| (text, formatted))
}
