//! The engines, and the one interface between them and the verdicts.
//!
//! An engine takes a [`Task`] and returns [`Findings`]. It gives no verdicts: `verify` makes those from the findings alone.

mod explicit;
mod hunt;
mod liveness;
mod options;
mod random;
mod shrink;

pub use explicit::Explicit;
pub use hunt::MAX_STARTS;
pub use options::{Options, Reduce};
pub use random::{Random, Simulation};

use crate::describe;
use crate::goals::{Plan, Premise, Subject};
use crate::limits::{Budget, StopReason};
use crate::load::Loaded;
use crate::outcome::{Reason, Sample, Statistics, Warning};
use crate::replay::{Confirmed, Replayed, Replayer};
use crate::semantics::{Run, State};
use crate::source::Diagnostic;
use fixedbitset::FixedBitSet;
use std::collections::BTreeMap;

pub trait Engine {
    /// It fails only if the model is wrong, as one with no initial state is.
    fn search(&self, task: &Task) -> Result<Findings, Diagnostic>;
}

#[derive(Clone)]
pub struct Task<'a> {
    pub model: &'a Loaded,
    /// None is a law. The built-in checks are looked for too.
    pub properties: Vec<usize>,
    pub finds_deadlocks: bool,
    /// A replayed run whose last state is the only start.
    pub prefix: Option<&'a Run>,
    /// Told of each finding that is final, perhaps more than once, while the work goes on.
    pub on_finding: &'a (dyn Fn(Subject, &Finding) + Sync),
    /// The sites to find a run for.
    pub sites: &'a FixedBitSet,
    pub budget: &'a Budget,
    pub is_enough: &'a IsEnough<'a>,
}

/// Whether the engine may stop, given how far it is with each subject.
pub type IsEnough<'a> = dyn Fn(&dyn Fn(Subject) -> Standing) -> bool + Sync + 'a;

impl<'a> Task<'a> {
    fn origin(&self) -> Option<&'a State> {
        self.prefix.and_then(Run::last)
    }

    fn replayer<'p>(&self, plan: &'p Plan) -> Replayer<'p>
    where
        'a: 'p,
    {
        Replayer::new(self.model, &plan.formulas, self.budget).after(self.prefix)
    }

    fn announce(&self, found: &BTreeMap<Subject, Finding>) {
        for (subject, finding) in found.iter().filter(|(_, finding)| !matches!(finding, Finding::Undecided(_))) {
            (self.on_finding)(*subject, finding);
        }
    }
}

/// How far an engine is with one subject.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Open,
    /// It is done with it, without a counterexample or a witness.
    Closed,
    /// It has one.
    Met,
}

#[derive(Default)]
pub struct Findings {
    /// Of a subject that is not here, nothing was found.
    pub found: BTreeMap<Subject, Finding>,
    /// `Some` if every reachable state and step was tested.
    pub exhausted: Option<Exhausted>,
    /// The premises that are never met, each with its property.
    pub vacuous: Vec<(usize, Premise)>,
    /// What stopped it, unless it ran to its end or the task had enough.
    pub stopped: Option<StopReason>,
    /// Whether each site was seen to run.
    pub ran: Vec<bool>,
    /// What the work shows about the model itself.
    pub warnings: Vec<Warning>,
    pub statistics: Option<Statistics>,
    pub sample: Option<Sample>,
}

impl Findings {
    /// Keeps the better of this finding and the one that its subject has.
    fn add(&mut self, subject: Subject, finding: Finding) {
        let is_better = match (self.found.get(&subject), &finding) {
            (Some(Finding::Shown(old)), Finding::Shown(new)) => new.is_shortest() || new.steps() < old.steps(),
            (Some(Finding::Shown(_)), _)
            | (Some(Finding::Holds | Finding::NotRefuted { .. }), Finding::Undecided(_)) => false,
            _ => true,
        };
        if is_better {
            self.found.insert(subject, finding);
        }
    }

    /// Takes over what a search for part of a task has found. Says whether that settles all its properties.
    fn absorb(&mut self, mut other: Findings, part: &Task) -> bool {
        let mut is_settled = true;
        for &id in &part.properties {
            let absent = other.exhausted.filter(|_| !part.model.typed.properties[id].kind.is_temporal());
            match other.found.remove(&Subject::Property(id)).or(absent.map(Finding::Absent)) {
                Some(Finding::Undecided(_)) | None => is_settled = false,
                Some(finding) => self.add(Subject::Property(id), finding),
            }
        }
        // What is left is about the built-in checks. Only a search that has seen everything has met all faults of the formulas.
        for (subject, finding) in other.found {
            match finding {
                Finding::Shown(_) => self.add(subject, finding),
                _ => is_settled = false,
            }
        }
        self.vacuous.extend(other.vacuous);
        is_settled && other.exhausted.is_some()
    }
}

/// What a search that has seen everything can say.
#[derive(Clone, Copy)]
pub struct Exhausted {
    pub has_cuts: bool,
    pub has_rest: bool,
}

#[derive(Clone)]
pub enum Finding {
    /// No reachable state or step meets it.
    Absent(Exhausted),
    /// A counterexample or, for `reachable` and for a site, a witness.
    Shown(Box<Confirmed>),
    /// For `ltl` and `ctl`: it is true, whatever lies past any cuts.
    Holds,
    /// For `ltl` and `ctl`: nothing within the bounds refutes it.
    NotRefuted {
        has_fair_run: bool,
    },
    Undecided(Reason),
}

impl Finding {
    fn standing(&self) -> Standing {
        if let Finding::Shown(_) = self { Standing::Met } else { Standing::Closed }
    }

    fn of(task: &Task, replayed: Replayed<Confirmed>) -> Finding {
        match replayed {
            Ok(Some(confirmed)) => Finding::Shown(Box::new(confirmed)),
            Ok(None) => Finding::Undecided(Reason::Unreplayed(None)),
            Err(gave_up) => {
                Finding::Undecided(Reason::Unreplayed(Some(describe::stop_reason(task.model, gave_up, task.budget))))
            }
        }
    }
}

/// The error for a model with no initial state that counts. `cut` is where one was cut.
fn no_start(model: &Loaded, cut: Option<&Option<crate::source::Span>>) -> Diagnostic {
    match cut {
        Some(&span) => Diagnostic::error(span, "no initial state is within the bounds")
            .help("loosen this, or change the initial values"),
        None => {
            let span =
                model.typed.initially.first().or(model.typed.assumptions.first()).map(|condition| condition.expr.span);
            Diagnostic::error(span, "the model has no initial state")
                .help("look at `initially`, at any `any` over an empty set, and at `assume` and sends past the capacity in `init`")
        }
    }
}
