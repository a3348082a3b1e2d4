//! The engines, and the one interface between them and the verdicts.
//!
//! An engine takes a [`Task`] and returns [`Findings`]. It gives no verdicts: `verify` makes those from the findings alone.

mod explicit;
mod options;
mod random;
mod shrink;

pub use explicit::Explicit;
pub use options::{Options, Reduce};
pub use random::{MAX_STARTS, Random, Simulation};

use crate::describe;
use crate::goals::{Premise, Subject};
use crate::limits::{Budget, StopReason};
use crate::load::Loaded;
use crate::outcome::{Reason, Sample, Statistics, Warning};
use crate::replay::{Confirmed, Replayed};
use crate::source::Diagnostic;
use fixedbitset::FixedBitSet;
use std::collections::BTreeMap;

pub trait Engine {
    /// It fails only if the model is wrong, as one with no initial state is.
    fn search(&self, task: &Task) -> Result<Findings, Diagnostic>;
}

pub struct Task<'a> {
    pub model: &'a Loaded,
    /// None is a law. The built-in checks are always looked for too.
    pub properties: &'a [usize],
    /// The sites to find a run for.
    pub sites: &'a FixedBitSet,
    pub budget: &'a Budget,
    /// Whether the engine may stop, given how far it is with each subject.
    pub is_enough: &'a (dyn Fn(&dyn Fn(Subject) -> Standing) -> bool + Sync),
}

/// How far an engine is with one subject.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Open,
    /// It has a counterexample or a witness.
    Met,
    /// It is done with it, without one.
    Closed,
}

#[derive(Default)]
pub struct Findings {
    /// Of a subject that is not here, nothing was found.
    pub found: BTreeMap<Subject, Finding>,
    /// `Some` if every reachable state and step was tested.
    pub exhausted: Option<Exhausted>,
    /// What stopped it, unless it ran to its end or the task had enough.
    pub stopped: Option<StopReason>,
    /// Whether each site was seen to run.
    pub ran: Vec<bool>,
    /// What the work shows about the model itself.
    pub warnings: Vec<Warning>,
    pub statistics: Option<Statistics>,
    pub sample: Option<Sample>,
}

/// What a search that has seen everything can say.
pub struct Exhausted {
    pub has_cuts: bool,
    pub has_rest: bool,
    /// The premises that are never met, each with its property.
    pub vacuous: Vec<(usize, Premise)>,
}

pub enum Finding {
    /// A counterexample or, for `reachable` and for a site, a witness.
    Shown(Confirmed),
    /// For `ltl` and `ctl`: it is true, whatever lies past any cuts.
    Holds,
    /// For `ltl` and `ctl`: nothing within the bounds refutes it.
    NotRefuted {
        has_fair_run: bool,
    },
    Undecided(Reason),
}

impl Finding {
    fn of(task: &Task, replayed: Replayed<Confirmed>) -> Finding {
        match replayed {
            Ok(Some(confirmed)) => Finding::Shown(confirmed),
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
            let span = model.typed.initially.first().map(|condition| condition.expr.span);
            Diagnostic::error(span, "the model has no initial state")
                .help("look at `initially`, at any `any` over an empty set, and at `assume` and sends past the capacity in `init`")
        }
    }
}
