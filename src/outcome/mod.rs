//! Results as data. Their JSON form is the one that `--format json` prints.

mod judgement;
mod trace;

pub use judgement::{Judgement, Reason};
pub use trace::{Envelope, LostSend, Note, Step, Trace, Values};

use crate::load::Loaded;
use crate::model::{
    Constant, Expr, Fault, FaultKind, FaultLimit, Parametric, Params, Partition, PropertyKind, Type, Value,
};
use crate::source::Location;
use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Serialize, Serializer};
use std::fmt;
use std::time::Instant;

/// What was found out about a property.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// True of the whole model, at these params.
    Holds,
    /// Shown by induction, with no bounds.
    Proved,
    /// Some step breaks it, from a state that satisfies the proved invariants but may not be reachable.
    NotInductive,
    /// No violation within the bounds, but some step was cut.
    Bounded,
    /// False.
    Violated,
    /// Not decided; the reason says why.
    Unknown,
    /// Not judged by this command.
    Skipped,
    /// A counterexample that is replayed is no longer one.
    Prevented,
    /// The model can do what a log, a test or a witness says.
    Allowed,
    /// It cannot.
    NotAllowed,
}

impl Verdict {
    /// What the spec expects of a property.
    pub(crate) fn expected(model: &Loaded, property: &str) -> Option<Verdict> {
        let (_, word) = model.expect.iter().rfind(|(name, _)| name.text == property)?;
        serde_json::from_value(word.text.as_str().into()).ok()
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a row of a report is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(try_from = "String", into = "&str")]
pub enum RowKind {
    Declared(PropertyKind),
    Builtin,
    Test,
    Log,
}

impl RowKind {
    fn all() -> impl Iterator<Item = RowKind> {
        PropertyKind::ALL.map(RowKind::Declared).into_iter().chain([RowKind::Builtin, RowKind::Test, RowKind::Log])
    }

    pub fn name(self) -> &'static str {
        match self {
            RowKind::Declared(kind) => kind.keyword(),
            RowKind::Builtin => "builtin",
            RowKind::Test => "test",
            RowKind::Log => "log",
        }
    }
}

impl From<RowKind> for &str {
    fn from(kind: RowKind) -> Self {
        kind.name()
    }
}

impl TryFrom<String> for RowKind {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        RowKind::all().find(|kind| kind.name() == name).ok_or_else(|| {
            format!("there is no kind `{name}`; the kinds are `{}`", RowKind::all().map(RowKind::name).join("`, `"))
        })
    }
}

/// The result of checking one model.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The model's path.
    pub file: String,
    /// The value of each param.
    pub params: IndexMap<String, serde_json::Value>,
    /// The network assumed: its lines, with `; ` between them.
    pub network: String,
    #[serde(skip)]
    pub(crate) links: Vec<String>,
    /// The crashes, restarts and partitions assumed.
    pub faults: Vec<String>,
    /// The model's `assume` declarations.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub assumptions: Vec<String>,
    /// For `check`: the size of the search.
    #[serde(flatten)]
    pub search: Option<Statistics>,
    /// For `prove`: the work of the solver.
    #[serde(flatten)]
    pub proof: Option<Proof>,
    /// For `simulate`: the runs.
    #[serde(flatten)]
    pub sample: Option<Sample>,
    /// For a log: how many steps of each kind its run has that the log has not.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub filled_in: IndexMap<&'static str, usize>,
    /// How long it took.
    pub seconds: f64,
    /// The chosen properties in order, then the four built-in checks.
    pub properties: Vec<PropertyReport>,
    /// Signs that a pass may be vacuous.
    pub warnings: Vec<Warning>,
    #[serde(skip)]
    pub(crate) model: Loaded,
    /// Whether each site ran, if that is known.
    #[serde(skip)]
    pub(crate) ran: Option<Vec<bool>>,
    #[serde(skip)]
    pub(crate) is_strict: bool,
}

/// The runs of a simulation.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Sample {
    /// The same seed gives the same runs.
    pub seed: u64,
    /// How many were made.
    pub runs: u64,
    /// Their steps, in all.
    pub steps: u64,
}

/// The solver's part in a proof.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Proof {
    /// The program that was run.
    pub solver: String,
    /// How many questions it was asked.
    pub queries: u64,
    /// What a short search at small sizes made of the proofs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audit: Option<Audit>,
    /// The questions that it could not answer, and that left something unknown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hard_queries: Vec<HardQuery>,
    /// The `invariant` lines that inference has found and proved, to add to the model.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inferred: Vec<String>,
    /// Likewise, each for the `while` loop at its location.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub loop_invariants: Vec<Note>,
}

/// The result of testing proofs against the search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Audit {
    /// No run was found that breaks what is proved.
    Passed,
    /// One was, which is a fault in actproof. Nothing is then reported as proved.
    Failed,
}

/// Whether one kind of step keeps one property: a question that the solver did not answer.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HardQuery {
    /// The property's name.
    pub property: String,
    /// The step, as in `the action start`.
    pub step: String,
    /// Its code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    /// What became of the solver.
    pub reason: String,
}

/// The graph that was searched.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Statistics {
    /// Distinct states.
    pub states: u64,
    /// Steps followed.
    pub transitions: u64,
    /// The longest shortest path, in steps.
    pub depth: u32,
    /// False if a limit, an interrupt or the first violation stopped the search.
    pub complete: bool,
    /// Steps that left the bounds, or failed.
    pub cuts: u64,
    /// For each of the report's assumptions: how many steps it has blocked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocked: Vec<u64>,
    /// The reductions used.
    pub reductions: Vec<&'static str>,
    /// The others, each with its reason.
    pub reductions_off: Vec<ReductionOff>,
    /// The limit or interrupt that stopped the search.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped: Option<String>,
    /// After such a stop: the variables and queues with the most distinct values in a sample of the states.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub growth: IndexMap<String, usize>,
    /// Likewise: how many times as large the last whole level was as the one before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level_growth: Option<f64>,
    /// Likewise: the properties that keep reductions off.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub advice: Vec<String>,
}

/// A reduction that was not used.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ReductionOff {
    /// Which one.
    pub name: &'static str,
    /// Why not.
    pub reason: String,
    /// The line to change, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
}

/// One property's verdict.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PropertyReport {
    /// As declared, with `Actor.` before an actor's invariant.
    pub name: String,
    /// Its keyword, or `builtin`.
    pub kind: &'static str,
    /// The verdict.
    pub verdict: Verdict,
    /// The verdict that the spec expects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<Verdict>,
    /// Its `///` comment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Why it has this verdict, where that is not plain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// For a proof: the values of the params, as in `all N >= 1`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holds_for: Option<String>,
    /// The solver's time on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
    /// The counterexample or, for `reachable`, the witness.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<Trace>,
    #[serde(skip)]
    pub(crate) row: RowKind,
    /// The limit that has left it unknown.
    #[serde(skip)]
    pub(crate) limit: Option<crate::limits::StopReason>,
    /// A counterexample was found, but could not be replayed.
    #[serde(skip)]
    pub(crate) is_unreplayed: bool,
}

/// In JSON it is a string that starts with its place.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Warning {
    /// What is wrong.
    pub message: String,
    /// Where.
    pub location: Option<Location>,
    /// Whether the search found it. The others are those of [`crate::Model::warnings`].
    pub from_search: bool,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.location.iter().try_for_each(|location| write!(f, "{location}: "))?;
        f.write_str(&self.message)
    }
}

impl Serialize for Warning {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Report {
    /// A report with only these rows, in which the `open` params stand for any value.
    pub(crate) fn new(model: &Loaded, open: &Params, properties: Vec<PropertyReport>, started: Instant) -> Report {
        let typed = &model.typed;
        let value = |param: &Constant| match (param.value.fixed(open), &param.definition.expr.ty) {
            (None, _) => model.sources.quote(param.definition.expr.span).into(),
            (Some(Value::Int(value)), Type::Bool) => (*value != 0).into(),
            (Some(Value::Int(value)), ty) if ty.is_int() => (*value).into(),
            (Some(value), ty) => value.show(ty).into(),
        };
        let number = |value: &Parametric<usize>, written: &Expr| {
            value.fixed(open).map_or_else(|| model.sources.quote(written.span), usize::to_string)
        };
        let fault = |fault: &Fault| {
            let keyword = if fault.kind == FaultKind::Crash { "crash" } else { "restart" };
            let limit = match &fault.limit {
                FaultLimit::InAll(quota) => format!(" at most {}", number(&quota.most, &quota.written)),
                FaultLimit::AtOnce(quota) => format!(" at most {} at once", number(&quota.most, &quota.written)),
                FaultLimit::Unlimited => String::new(),
            };
            format!("{keyword} {}{limit}", typed.sorts[fault.actor].name)
        };
        let partition = |Partition { family, most, is_lossy, heals, .. }: &Partition| {
            let lossy = if *is_lossy { " lossy" } else { "" };
            let heals = if *heals { " heals" } else { "" };
            format!(
                "partition {} at most {}{lossy}{heals}",
                typed.sorts[*family].name,
                number(&most.most, &most.written)
            )
        };
        let links = typed.network.describe(&typed.sorts, number);
        let warning =
            |(location, message): (_, &str)| Warning { message: message.into(), location, from_search: false };
        let params = typed.params.iter().map(|(param, _)| param).filter(|param| !open.contains(&param.name));
        Report {
            file: model.name.clone(),
            params: params.map(|param| (param.name.clone(), value(param))).collect(),
            network: links.join("; "),
            links,
            faults: typed.faults.iter().map(fault).chain(typed.partitions.iter().map(partition)).collect(),
            assumptions: typed.assumptions.iter().map(|assumption| model.sources.quote(assumption.expr.span)).collect(),
            search: None,
            proof: None,
            sample: None,
            filled_in: IndexMap::new(),
            model: model.clone(),
            ran: None,
            is_strict: false,
            seconds: started.elapsed().as_micros() as f64 / 1e6,
            properties,
            warnings: model.warnings().messages().map(warning).collect(),
        }
    }

    /// With what the spec expects of each row.
    pub(crate) fn with_expectations(mut self) -> Report {
        for row in &mut self.properties {
            let is_excused = row.verdict == Verdict::Skipped && self.model.judged_elsewhere.contains(&row.name);
            row.expected = Verdict::expected(&self.model, &row.name).filter(|_| !is_excused);
        }
        // To expect that a simulation finds nothing of one property is to expect the same of the rest.
        let finds_nothing = |row: &PropertyReport| row.verdict == Verdict::Unknown && row.is_as_expected();
        if self.sample.is_some() && self.properties.iter().any(finds_nothing) {
            for row in self.properties.iter_mut().filter(|row| row.verdict == Verdict::Unknown) {
                row.expected.get_or_insert(Verdict::Unknown);
            }
        }
        self
    }

    /// The same report, in which `bounded` and a declared property that is `skipped` count as not decided.
    pub fn strictly(self) -> Report {
        Report { is_strict: true, ..self }
    }

    /// The same report, with traces only where they show why its exit code is not 0.
    pub fn with_surprises_only(mut self) -> Report {
        for row in self.properties.iter_mut().filter(|row| row.exit_code(self.is_strict) == 0) {
            row.trace = None;
        }
        self
    }

    /// The files that the model was read from.
    pub fn files(&self) -> impl Iterator<Item = &std::path::Path> {
        self.model.files()
    }

    /// The report on the property of this name.
    pub fn property(&self, name: &str) -> Option<&PropertyReport> {
        self.properties.iter().find(|property| property.name == name)
    }

    /// The command's exit code: 1 if something is violated, not inductive or not as the spec expects; else 3 if
    /// something is unknown, or expected and skipped (or, if `strict`, bounded or declared and skipped); else 0.
    pub fn exit_code(&self, strict: bool) -> u8 {
        let codes = self.properties.iter().map(|property| property.exit_code(strict || self.is_strict));
        codes.max_by_key(|&code| (code == 1, code)).unwrap_or(0)
    }
}

impl PropertyReport {
    pub(crate) fn exit_code(&self, strict: bool) -> u8 {
        match (self.verdict, self.expected) {
            _ if self.is_as_expected() => 0,
            (Verdict::Unknown, _) | (Verdict::Skipped, Some(_)) => 3,
            (Verdict::Violated | Verdict::NotInductive | Verdict::NotAllowed, _) | (_, Some(_)) => 1,
            (Verdict::Bounded, None) if strict => 3,
            (Verdict::Skipped, None) if strict && matches!(self.row, RowKind::Declared(_)) => 3,
            (Verdict::Holds | Verdict::Proved | Verdict::Bounded | Verdict::Skipped, None) => 0,
            (Verdict::Prevented | Verdict::Allowed, None) => 0,
        }
    }

    /// The kind of property, unless this is a built-in check, a test or a log.
    pub fn property_kind(&self) -> Option<PropertyKind> {
        if let RowKind::Declared(kind) = self.row { Some(kind) } else { None }
    }

    /// Whether the spec expects a verdict, and this is it. A proof meets `holds` and `bounded` too.
    pub fn is_as_expected(&self) -> bool {
        match (self.verdict, self.expected) {
            _ if self.is_unreplayed => false,
            (Verdict::Proved, Some(Verdict::Holds | Verdict::Bounded)) => true,
            (verdict, expected) => Some(verdict) == expected,
        }
    }
}
