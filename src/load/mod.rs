//! Reads a model from files or text, with its imports and the user's settings.

mod diagnostics;
mod draft;
mod format;
mod loader;
mod parts;

pub use diagnostics::Diagnostics;
pub use format::{format, format_file};
pub use loader::Loader;
#[cfg(feature = "lsp")]
pub use loader::identity;

use crate::eval::Builtin;
use crate::model;
use crate::source::{Diagnostic, Sources, Span};
use crate::syntax::ast::{self, Decl, DeclKind};
use crate::yaml;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Changes to a model as it is written. Each text is in the modelling language.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Names of params, each with a constant expression.
    pub params: Vec<(String, String)>,
    /// Lines of the network with `;` between them, as in `unordered lossy; fifo to Client`. Each in turn replaces the
    /// model's line with the same `from` and `to`, or adds one.
    pub network: Option<String>,
    /// Added to the model's bounds.
    pub bounds: Vec<String>,
}

/// A model that has been parsed and type-checked.
#[derive(Clone, Debug)]
pub struct Loaded {
    pub(crate) name: String,
    pub(crate) typed: Arc<model::Model>,
    pub(crate) sources: Arc<Sources>,
    warnings: Vec<Diagnostic>,
    /// Properties, each with the verdict that a spec expects. The last for a name counts.
    pub(crate) expect: Vec<(ast::Name, ast::Name)>,
    /// Those of them that another of the spec's runs must judge, so that this one may skip them.
    pub(crate) judged_elsewhere: Vec<String>,
    declarations: Arc<[Decl]>,
    overrides: Vec<(ast::Name, ast::Expr)>,
    /// What a run or the caller has put in place of the file's own network, and added to its bounds.
    changed: Settings,
    files: Vec<PathBuf>,
    /// All that `any int` can give, if that is limited.
    numbers: Vec<i64>,
}

impl Loaded {
    /// Reads a model, or a spec without its `runs`.
    pub fn read(path: &Path, settings: &Settings) -> Result<Loaded, Diagnostics> {
        let loader = Loader::read(path)?;
        let mut swept = loader.top.matrix.iter().map(|axis| &axis[0].name);
        let open = swept.find(|name| settings.params.iter().all(|(given, _)| *given != name.text)).cloned();
        let model = loader.finish(path, &yaml::RunSpec::default(), settings)?;
        let Some(name) = open else { return Ok(model) };
        let error =
            Diagnostic::error(name.span, format!("`{}` has several values, and this takes one model", name.text));
        Err(model.diagnostics(vec![error.help(format!("choose one, with -p {}=…", name.text))]))
    }

    /// The same, from text. `path` names it in messages and says which kind it is, and its imports are relative to that.
    pub fn parse(path: impl AsRef<Path>, text: &str, settings: &Settings) -> Result<Loaded, Diagnostics> {
        let mut loader = Loader::default();
        loader.add(path.as_ref(), text);
        loader.finish(path.as_ref(), &yaml::RunSpec::default(), settings)
    }

    /// The files that it was read from.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(PathBuf::as_path)
    }

    /// What looks wrong before any search.
    pub fn warnings(&self) -> Diagnostics {
        self.diagnostics(self.warnings.clone())
    }

    /// The model with no bounds, with other values for some params, and with `numbers` as all that `any int` can give.
    pub(crate) fn variant(&self, params: &[(String, model::Value)], numbers: &[i64]) -> Option<Loaded> {
        let mut draft = self.draft();
        draft.declarations.retain(|decl| !matches!(decl.kind, DeclKind::Bound(_)));
        for (name, value) in params {
            let (param, _) = self.typed.params.iter().find(|(param, _)| param.name == *name)?;
            // Not every value can be written, but a param that depends on no other keeps its own anyway.
            let is_derived =
                self.typed.params.iter().any(|(other, _)| other.name != *name && param.value.depends_on(&other.name));
            if value != param.value.given() || is_derived {
                let written = draft.expression(&value.show(&param.definition.expr.ty))?;
                draft.overrides.push((ast::Name { text: name.clone(), span: written.span }, written));
            }
        }
        draft.numbers = numbers.into();
        Some(Loaded { warnings: Vec::new(), expect: Vec::new(), ..draft.finish().ok()? })
    }

    /// The settings that make this model of its file.
    pub(crate) fn settings(&self) -> Settings {
        let set = self
            .typed
            .params
            .iter()
            .filter(|(param, _)| self.overrides.iter().any(|(name, _)| name.text == param.name));
        let params = set.map(|(param, _)| (param.name.clone(), param.value.given().show(&param.definition.expr.ty)));
        Settings { params: params.collect(), ..self.changed.clone() }
    }

    pub(crate) fn diagnostics(&self, list: Vec<Diagnostic>) -> Diagnostics {
        Diagnostics { list, sources: self.sources.clone() }
    }

    pub fn require_properties<'a>(&self, names: impl IntoIterator<Item = &'a ast::Name>) -> Result<(), Diagnostics> {
        let require = |name: &ast::Name| require_property(&self.typed, &name.text, Some(name.span));
        names.into_iter().try_for_each(require).map_err(|error| self.diagnostics(vec![error]))
    }
}

/// Refuses a name that is neither a declared property's nor a built-in check's.
pub fn require_property(model: &model::Model, name: &str, span: Option<Span>) -> Result<(), Diagnostic> {
    let declared = model.properties.iter().map(|property| property.name.as_str());
    let known = declared.chain(Builtin::ALL.map(Builtin::name));
    if known.clone().any(|own| own == name) {
        return Ok(());
    }
    Err(Diagnostic::error(span, format!("the model has no property called `{name}`")).suggest(name, known))
}
