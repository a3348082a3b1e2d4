//! What a search is to look for: the chosen properties, as formulas to watch.

mod plan;
mod vacuity;

pub use plan::{Plan, require_finite, select, select_safety};
pub use vacuity::{Premise, PremiseKind};

use crate::eval::Builtin;
use crate::model::Model;

/// What a search does with a formula.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Role {
    Bound,
    Assumption,
    Invariant,
    Reachable,
    Quiescent,
    Step,
    /// True of every initial state. It belongs to the `Step` before it, as the other half of a `refines`.
    Start,
    /// Part of a temporal formula. The search only looks for its faults.
    Atom,
    /// What part of a property needs in order to say anything: the search notes whether it is ever true in a state,
    Premise,
    /// across a step,
    StepPremise,
    /// or at rest.
    RestPremise,
}

impl Role {
    /// What a probe with this role shows when it goes wrong.
    pub fn goal(self, probe: usize) -> Goal {
        Goal::Probe(probe - usize::from(self == Role::Start))
    }

    pub fn is_premise(self) -> bool {
        matches!(self, Role::Premise | Role::StepPremise | Role::RestPremise)
    }
}

/// Something that one state or one step can show.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, serde::Serialize, serde::Deserialize)]
pub enum Goal {
    /// One of a plan's formulas is false or, if it should be reached, true.
    Probe(usize),
    Builtin(Builtin),
    /// A step runs this site, and does not fail.
    Site(u32),
}

/// What a row of a report is about. Unlike a [`Goal`], it means the same in every plan.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Subject {
    Property(usize),
    Builtin(Builtin),
    Site(u32),
}

impl Subject {
    /// The declared property or the built-in check of this name.
    pub fn named(model: &Model, name: &str) -> Option<Subject> {
        let declared = (0..model.properties.len()).map(Subject::Property);
        declared.chain(Builtin::ALL.map(Subject::Builtin)).find(|subject| subject.name(model) == name)
    }

    /// A site has none.
    pub fn name(self, model: &Model) -> &str {
        match self {
            Subject::Property(id) => &model.properties[id].name,
            Subject::Builtin(check) => check.name(),
            Subject::Site(_) => "",
        }
    }
}
