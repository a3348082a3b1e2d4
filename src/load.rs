//! Reads a model from files or text, with its imports and the user's settings.

use crate::model;
use crate::source::{self, Diagnostic, FileId, Location, Sources, Span};
use crate::syntax::Text;
use crate::syntax::ast::{self, Decl, DeclKind};
use crate::typecheck;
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

impl std::error::Error for Diagnostics {}

/// A model that has been parsed and type-checked.
#[derive(Debug)]
pub struct Model {
    pub(crate) name: String,
    pub(crate) typed: model::Model,
    pub(crate) sources: Arc<Sources>,
    warnings: Vec<Diagnostic>,
    declarations: Vec<Decl>,
    overrides: Vec<(ast::Name, ast::Expr)>,
}

impl Model {
    /// Reads a `.act` file.
    pub fn load(path: impl AsRef<Path>, settings: &Settings) -> Result<Model, Diagnostics> {
        let path = path.as_ref();
        let text =
            source::read(path, None).map_err(|error| Diagnostics { list: vec![error], sources: Arc::default() })?;
        Model::parse(path, &text, settings)
    }

    /// Reads a model from text. `path` names it in messages, and its imports are relative to that.
    pub fn parse(path: impl AsRef<Path>, text: &str, settings: &Settings) -> Result<Model, Diagnostics> {
        let mut loader = Loader::default();
        loader.add(path.as_ref(), text);
        loader.apply(settings);
        loader.finish(path.as_ref())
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
        let typed = typecheck::check(&declarations, &overrides, numbers).0?;
        Some(Model {
            name: self.name.clone(),
            typed,
            sources: self.sources.clone(),
            warnings: Vec::new(),
            declarations,
            overrides,
        })
    }

    pub(crate) fn diagnostics(&self, list: Vec<Diagnostic>) -> Diagnostics {
        Diagnostics { list, sources: self.sources.clone() }
    }
}

#[derive(Default)]
struct Loader {
    sources: Sources,
    errors: Vec<Diagnostic>,
    declarations: Vec<Decl>,
    overrides: Vec<(ast::Name, ast::Expr)>,
    imported: Vec<PathBuf>,
    /// The files being read, outermost first.
    open: Vec<PathBuf>,
}

fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

impl Loader {
    fn add(&mut self, path: &Path, text: &str) {
        let file = self.sources.add(path.display().to_string(), text);
        self.imported.push(identity(path));
        self.open.push(identity(path));
        for decl in Text::whole(self.sources.text(file), file).declarations(&mut self.errors) {
            match &decl.kind {
                DeclKind::Import(name) => self.import(&path.with_file_name("").join(name), decl.span),
                _ => self.declarations.push(decl),
            }
        }
        self.open.pop();
    }

    fn import(&mut self, path: &Path, at: Span) {
        if self.open.contains(&identity(path)) {
            let error = Diagnostic::error(at, format!("the imports go round in a cycle, back to {}", path.display()));
            self.errors.push(error.help("remove this import: all declarations see each other anyway"));
        } else if self.open.len() > MAX_IMPORT_DEPTH {
            self.errors.push(Diagnostic::error(at, format!("imports are nested more than {MAX_IMPORT_DEPTH} deep")));
        } else if !self.imported.contains(&identity(path)) {
            match source::read(path, Some(at)) {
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
            self.declarations.retain(|decl| !matches!(decl.kind, DeclKind::Network(_)));
            self.declarations.extend(network.map(|network| Decl { kind: DeclKind::Network(network), doc: None, span }));
        }
        for bound in &settings.bounds {
            let (file, span) = self.setting("--bound", bound);
            let bound = Text::whole(self.sources.text(file), file).expression(&mut self.errors);
            self.declarations.extend(bound.map(|bound| Decl { kind: DeclKind::Bound(bound), doc: None, span }));
        }
    }

    fn finish(self, path: &Path) -> Result<Model, Diagnostics> {
        let (typed, list) = if self.errors.is_empty() {
            typecheck::check(&self.declarations, &self.overrides, &[])
        } else {
            (None, self.errors)
        };
        let sources = Arc::new(self.sources);
        match typed {
            Some(typed) => Ok(Model {
                name: path.display().to_string(),
                typed,
                sources,
                warnings: list,
                declarations: self.declarations,
                overrides: self.overrides,
            }),
            None => Err(Diagnostics { list, sources }),
        }
    }
}
