//! Which properties to judge, and the formulas that the search must watch for them.

use super::vacuity::{self, Premise};
use crate::eval::Builtin;
use crate::explore::{Goal, Role};
use crate::model::{Expr, Formula, Model, Property, PropertyKind};
use crate::source::Diagnostic;
use crate::temporal::{self, Grounder};

pub enum Method {
    /// By the search, which looks for a state or step where this probe goes wrong.
    Probe(usize),
    Law,
    /// On the explored graph. The formula's atoms are the probes from `Plan::first_atom` on.
    Temporal(temporal::Formula),
    Skip(&'static str),
}

pub struct Plan<'m> {
    pub items: Vec<(&'m Property, Method)>,
    /// The bounds come first.
    pub formulas: Vec<(Role, Formula)>,
    pub first_atom: usize,
    /// An item, a probe, and the part of the item that says nothing unless that probe is ever true.
    pub premises: Vec<(usize, usize, Premise)>,
    /// The sites to find a run for. Once each has one, the search may stop.
    pub sought: fixedbitset::FixedBitSet,
}

/// The declared properties among `names`, or all of them if there are none.
pub fn select<'m>(model: &'m Model, names: &[String]) -> Result<Vec<&'m Property>, Diagnostic> {
    let known =
        || model.properties.iter().map(|property| property.name.as_str()).chain(Builtin::ALL.map(Builtin::name));
    if let Some(name) = names.iter().find(|name| !known().any(|own| own == *name)) {
        return Err(
            Diagnostic::error(None, format!("the model has no property called `{name}`")).suggest(name, known())
        );
    }
    Ok(model.properties.iter().filter(|property| names.is_empty() || names.contains(&property.name)).collect())
}

impl<'m> Plan<'m> {
    /// `pinned` says, for each symmetric sort, how many of its values stand for all.
    pub fn new(model: &'m Model, names: &[String], pinned: &[Option<usize>]) -> Result<Self, Diagnostic> {
        if let Some(any) = model.code().filter_map(|node| node.expr()).find(|e| e.is_infinite()) {
            return Err(Diagnostic::error(any.span, "`check` cannot try infinitely many values")
                .help("choose from a range, or use `prove`"));
        }
        if model.allow_deadlock && names.iter().any(|name| name == "deadlock") {
            return Err(Diagnostic::error(None, "`deadlock` cannot be checked: the model says `allow deadlock`"));
        }
        let formulas = model.bounds.iter().map(|bound| (Role::Bound, bound.clone())).collect();
        let mut plan =
            Plan { items: Vec::new(), formulas, first_atom: 0, premises: Vec::new(), sought: Default::default() };
        let mut grounder = Grounder::new(model, pinned);
        for property in select(model, names)? {
            let formula = &property.formula;
            let method = match property.kind {
                PropertyKind::Invariant => Method::Probe(plan.watch(Role::Invariant, formula.clone())),
                PropertyKind::Step => Method::Probe(plan.watch(Role::Step, formula.clone())),
                PropertyKind::Quiescent => Method::Probe(plan.watch(Role::Quiescent, formula.clone())),
                PropertyKind::Reachable => Method::Probe(plan.watch(Role::Reachable, formula.clone())),
                PropertyKind::Law if formula.expr.contains(&Expr::is_infinite) => {
                    Method::Skip("it ranges over an infinite type; `prove` can judge it")
                }
                PropertyKind::Law => Method::Law,
                PropertyKind::Ltl | PropertyKind::Ctl => Method::Temporal(grounder.ground(formula)?),
            };
            if let (Method::Skip(why), false) = (&method, names.is_empty()) {
                return Err(Diagnostic::error(
                    property.span,
                    format!("`check` cannot judge `{}`: {why}", property.name),
                ));
            }
            let role = match property.kind {
                PropertyKind::Invariant | PropertyKind::Ltl | PropertyKind::Ctl => Some(Role::Premise),
                PropertyKind::Step => Some(Role::StepPremise),
                PropertyKind::Quiescent => Some(Role::RestPremise),
                PropertyKind::Reachable | PropertyKind::Law => None,
            };
            if let Some(role) = role {
                for (premise, condition) in vacuity::premises(&formula.expr) {
                    let probe = plan.watch(role, formula.with(condition));
                    plan.premises.push((plan.items.len(), probe, premise));
                }
            }
            plan.items.push((property, method));
        }
        plan.first_atom = plan.formulas.len();
        plan.formulas.extend(grounder.atoms.into_values().map(|atom| (Role::Atom, atom)));
        Ok(plan)
    }

    /// The property or built-in check of this name, if a state or a step can show its verdict.
    pub fn goal(&self, name: &str) -> Option<Goal> {
        let declared = self.items.iter().find_map(|(property, method)| match method {
            Method::Probe(probe) if property.name == name => Some(Goal::Probe(*probe)),
            _ => None,
        });
        declared.or(Builtin::ALL.into_iter().find(|check| check.name() == name).map(Goal::Builtin))
    }

    /// Skips `ltl` and `ctl`, or refuses them if they are among the `names` asked for.
    pub fn drop_temporal(&mut self, why: &'static str, names: &[String]) -> Result<(), Diagnostic> {
        for (property, method) in self.items.iter_mut().filter(|(_, method)| matches!(method, Method::Temporal(_))) {
            if !names.is_empty() {
                return Err(Diagnostic::error(
                    property.span,
                    format!("`{}` cannot be judged here: {why}", property.name),
                ));
            }
            *method = Method::Skip(why);
        }
        self.formulas.truncate(self.first_atom);
        Ok(())
    }

    pub fn is_temporal(&self) -> bool {
        self.items.iter().any(|(_, method)| matches!(method, Method::Temporal(_)))
    }

    fn watch(&mut self, role: Role, formula: Formula) -> usize {
        self.formulas.push((role, formula));
        self.formulas.len() - 1
    }
}
