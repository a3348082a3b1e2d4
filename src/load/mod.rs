//! Reads a model from files or text, with its imports and the user's settings.

mod diagnostics;
mod draft;
mod format;
mod loader;

pub use diagnostics::Diagnostics;
pub use format::{format, format_file};
pub use loader::{Loader, identity};

use crate::model;
use crate::source::{Diagnostic, Sources};
use crate::syntax::ast::{self, Decl, DeclKind};
use crate::{typecheck, yaml};
use std::path::{Path, PathBuf};
use std::sync::Arc;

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

    pub(crate) fn diagnostics(&self, list: Vec<Diagnostic>) -> Diagnostics {
        Diagnostics { list, sources: self.sources.clone() }
    }
}
