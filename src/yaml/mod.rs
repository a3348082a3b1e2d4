//! YAML specs, lowered to the same syntax tree as `.act` files.

mod read;
mod sweep;
mod system;
mod tree;

use crate::source::{Diagnostic, FileId};
use crate::syntax::ast::{Constant, Decl, DeclKind, Expr, ExprKind, Name};
use read::Reader;
use std::time::Duration;
use tree::Node;

pub use sweep::{MAX_RUNS, combinations, range};

/// What the top level of a spec, or one of its `runs`, says about how to check.
#[derive(Clone, Default)]
pub struct RunSpec {
    pub name: Option<String>,
    pub params: Vec<Constant>,
    pub network: Vec<Decl>,
    /// Properties, each with its verdict.
    pub expect: Vec<(Name, Name)>,
    pub command: Option<Name>,
    pub for_all: Option<Vec<Name>>,
    pub depth: Option<u32>,
    pub properties: Option<Vec<Name>>,
    /// A run's own. Those at the top are declarations.
    pub bounds: Vec<Expr>,
    pub max_time: Option<Duration>,
    pub max_states: Option<u64>,
    pub strict: Option<bool>,
    pub seed: Option<u64>,
    /// For each param that is swept, its values.
    pub matrix: Vec<Vec<Constant>>,
}

#[derive(Default)]
pub struct Spec {
    /// The `model`, as an import, comes first.
    pub declarations: Vec<Decl>,
    pub has_model: bool,
    /// What YAML's `True`, `False` and `Null` mean, for a model that has no such names of its own.
    pub literals: Vec<Constant>,
    pub top: RunSpec,
    pub runs: Vec<RunSpec>,
}

/// Whether a path is named like a spec.
pub fn is_yaml(path: &std::path::Path) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case("yaml") || own.eq_ignore_ascii_case("yml"))
}

/// A time as a spec or an option gives it. A plain number is seconds.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.or_else(|| humantime::parse_duration(text).ok()).ok_or("write a time such as 500ms, 90s, 10m or 2h")
}

pub fn lower(text: &str, file: FileId, errors: &mut Vec<Diagnostic>) -> Spec {
    let mut spec = Spec::default();
    let Ok(root) = tree::parse(text, file).map_err(|error| errors.push(error)) else { return spec };
    root.visit_values(&mut |node| spec.literals.extend(literal(node)));
    let mut reader = Reader { source: text, errors };
    for (key, value) in reader.entries(&root) {
        match key.word() {
            "model" => {
                spec.has_model = true;
                spec.declarations.splice(
                    ..0,
                    reader.name(value).map(|path| Decl {
                        kind: DeclKind::Import(path.text),
                        doc: None,
                        span: value.span,
                    }),
                );
            }
            "runs" => {
                for node in reader.items(value) {
                    let mut run = RunSpec::default();
                    for (key, value) in reader.entries(node) {
                        match key.word() {
                            "description" => run.name = reader.name(value).map(|name| name.text),
                            "bounds" => run.bounds = reader.expressions(value),
                            _ if reader.setting(key, value, &mut run) => {}
                            _ => reader.unknown(key, "run"),
                        }
                    }
                    spec.runs.push(run);
                }
            }
            _ if reader.setting(key, value, &mut spec.top) || reader.top_level(key, value, &mut spec.declarations) => {}
            _ => reader.unknown(key, "spec"),
        }
    }
    spec
}

/// YAML's other spellings of `true` and `false`.
const FLAGS: [&str; 4] = ["True", "TRUE", "False", "FALSE"];

fn literal(node: &Node) -> Option<Constant> {
    let kind = match node.word() {
        word if FLAGS.contains(&word) => ExprKind::Bool(word.eq_ignore_ascii_case("true")),
        word if node.is_null() && !word.is_empty() => ExprKind::Name("None".into()),
        _ => return None,
    };
    let name = Name { text: node.word().into(), span: node.span };
    Some(Constant { is_param: false, name, ty: None, value: Expr { kind, span: node.span }, condition: None })
}

impl Reader<'_> {
    /// Reads an entry about how to check, if it is one.
    fn setting(&mut self, key: &Node, value: &Node, run: &mut RunSpec) -> bool {
        match key.word() {
            "params" => run.params = self.constants(value, true),
            "network" => {
                let lines =
                    self.items(value).filter_map(|line| self.parse(line, |text, errors| Some(text.networks(errors))));
                run.network = lines.flatten().collect();
                if run.network.is_empty() && value.is_null() {
                    self.error(
                        value,
                        "a value is missing here",
                        Some("write `network: fifo`, or a list of such lines"),
                    );
                }
            }
            "expect" => {
                let verdicts = ["holds", "violated", "bounded", "unknown", "skipped", "proved", "not-inductive"];
                run.expect = self
                    .entries(value)
                    .filter_map(|(property, verdict)| self.name(property).zip(self.one_of(verdict, &verdicts)))
                    .collect();
            }
            "command" => run.command = self.one_of(value, &["check", "prove", "simulate"]),
            "for_all" => run.for_all = Some(self.names(value).filter_map(|param| self.name(param)).collect()),
            "properties" => run.properties = Some(self.items(value).filter_map(|name| self.name(name)).collect()),
            "depth" => run.depth = self.number(value, "expected a number of steps"),
            "max_states" => run.max_states = self.number(value, "expected a number of states"),
            "seed" => run.seed = self.number(value, "expected a whole number, from 0"),
            "max_time" => {
                run.max_time =
                    duration(value.word()).map_err(|fix| self.error(value, "expected a time", Some(fix))).ok()
            }
            "strict" => run.strict = Some(self.flag(value)),
            "matrix" => run.matrix = self.entries(value).filter_map(|(name, values)| self.axis(name, values)).collect(),
            _ => return false,
        }
        true
    }
}
