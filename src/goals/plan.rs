//! Which properties to judge, and the formulas that a search must watch for them.

use super::vacuity::{self, Premise};
use super::{Goal, Role, Subject};
use crate::load::require_property;
use crate::model::{Formula, Model, PropertyKind};
use crate::source::Diagnostic;
use crate::temporal::{self, Grounder};

pub enum Method {
    /// By looking for a state or a step where this probe goes wrong.
    Probe(usize),
    /// On the explored graph. The formula's atoms are the probes from `Plan::first_atom` on.
    Temporal(temporal::Formula),
}

pub struct Plan {
    /// Each property, but for laws, which need no search.
    pub items: Vec<(usize, Method)>,
    /// The probes. The bounds come first.
    pub formulas: Vec<(Role, Formula)>,
    pub first_atom: usize,
    /// A property, a probe, and the part of the property that says nothing unless that probe is ever true.
    pub premises: Vec<(usize, usize, Premise)>,
}

/// The declared properties among `names`, or all of them if there are none.
pub fn select(model: &Model, names: &[String]) -> Result<Vec<usize>, Diagnostic> {
    for name in names {
        require_property(model, name, None)?;
    }
    let is_chosen = |&id: &usize| names.is_empty() || names.contains(&model.properties[id].name);
    Ok((0..model.properties.len()).filter(is_chosen).collect())
}

/// The same without `ltl` and `ctl`. To name one of those is an error, which says `why`.
pub fn select_safety(model: &Model, names: &[String], why: &str) -> Result<Vec<usize>, Diagnostic> {
    let (temporal, safety): (Vec<usize>, _) =
        select(model, names)?.into_iter().partition(|&id| model.properties[id].kind.is_temporal());
    match temporal.first().map(|&id| &model.properties[id]) {
        Some(property) if !names.is_empty() => {
            Err(Diagnostic::error(property.span, format!("`{}` cannot be judged here: {why}", property.name)))
        }
        _ => Ok(safety),
    }
}

/// Refuses a model whose steps cannot be listed.
pub fn require_finite(model: &Model) -> Result<(), Diagnostic> {
    let code = model.code().chain(model.specs.iter().flat_map(|spec| spec.code()));
    match code.filter_map(|node| node.expr()).find(|e| e.is_infinite()) {
        Some(any) => Err(Diagnostic::error(any.span, "`check` cannot try infinitely many values")
            .help("choose from a range, or use `prove`")),
        None => Ok(()),
    }
}

impl Plan {
    /// A plan that makes no use of symmetry.
    pub fn unreduced(model: &Model, properties: &[usize]) -> Result<Self, Diagnostic> {
        Plan::new(model, properties, &vec![None; model.sorts.len()])
    }

    /// `pinned` says, for each symmetric sort, how many of its values stand for all.
    pub fn new(model: &Model, properties: &[usize], pinned: &[Option<usize>]) -> Result<Self, Diagnostic> {
        require_finite(model)?;
        let formulas = model.bounds.iter().map(|bound| (Role::Bound, bound.clone())).collect();
        let mut plan = Plan { items: Vec::new(), formulas, first_atom: 0, premises: Vec::new() };
        let mut grounder = Grounder::new(model, pinned);
        for &id in properties {
            let formula = &model.properties[id].formula;
            let mut probe = |role| Method::Probe(plan.watch(role, formula.clone()));
            let (method, premise_role) = match model.properties[id].kind {
                PropertyKind::Invariant => (probe(Role::Invariant), Some(Role::Premise)),
                PropertyKind::Step => (probe(Role::Step), Some(Role::StepPremise)),
                PropertyKind::Quiescent => (probe(Role::Quiescent), Some(Role::RestPremise)),
                PropertyKind::Reachable => (probe(Role::Reachable), None),
                PropertyKind::Ltl | PropertyKind::Ctl => {
                    (Method::Temporal(grounder.ground(formula)?), Some(Role::Premise))
                }
                PropertyKind::Refines => (probe(Role::Step), None),
                PropertyKind::Law => continue,
            };
            if let Some((_, start)) = model.properties[id].refinement() {
                plan.watch(Role::Start, start);
            }
            plan.items.push((id, method));
            let Some(role) = premise_role else { continue };
            for (premise, condition) in vacuity::premises(&formula.expr) {
                let probe = plan.watch(role, formula.with(condition));
                plan.premises.push((id, probe, premise));
            }
        }
        plan.first_atom = plan.formulas.len();
        plan.formulas.extend(grounder.atoms.into_values().map(|atom| (Role::Atom, atom)));
        Ok(plan)
    }

    /// What shows a subject's verdict, if one state or step can.
    pub fn goal(&self, subject: Subject) -> Option<Goal> {
        match subject {
            Subject::Builtin(check) => Some(Goal::Builtin(check)),
            Subject::Site(site) => Some(Goal::Site(site)),
            Subject::Property(id) => match self.items.iter().find(|item| item.0 == id)? {
                (_, Method::Probe(probe)) => Some(Goal::Probe(*probe)),
                (_, Method::Temporal(_)) => None,
            },
        }
    }

    /// The reverse. A premise has none.
    pub fn subject(&self, goal: Goal) -> Option<Subject> {
        match goal {
            Goal::Builtin(check) => Some(Subject::Builtin(check)),
            Goal::Site(site) => Some(Subject::Site(site)),
            Goal::Probe(probe) => {
                let item = self.items.iter().find(|item| matches!(item.1, Method::Probe(own) if own == probe))?;
                Some(Subject::Property(item.0))
            }
        }
    }

    /// Whether a run that meets the goal is a witness, and no counterexample.
    pub fn is_witness(&self, goal: Goal) -> bool {
        match goal {
            Goal::Probe(probe) => self.formulas[probe].0 == Role::Reachable,
            Goal::Builtin(_) => false,
            Goal::Site(_) => true,
        }
    }

    /// Each `ltl` and `ctl` property.
    pub fn temporal(&self) -> impl Iterator<Item = (usize, &temporal::Formula)> {
        self.items.iter().filter_map(|(id, method)| match method {
            Method::Temporal(formula) => Some((*id, formula)),
            Method::Probe(_) => None,
        })
    }

    fn watch(&mut self, role: Role, formula: Formula) -> usize {
        self.formulas.push((role, formula));
        self.formulas.len() - 1
    }
}
