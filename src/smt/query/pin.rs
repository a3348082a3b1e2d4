//! Queries that ask whether the encoding admits one real step. They are for the conformance test.

use super::{Address, Encoding, Goal, Snapshot};
use crate::eval::Builtin;
use crate::model::{Expr, ExprKind, PropertyKind, SortKind, Type, Value};
use crate::smt::exec::Exec;
use crate::smt::step::StepCase;
use crate::smt::term::{Sort, Term};
use crate::smt::world::{Encoded, Mode, State};
use itertools::Itertools;
use std::rc::Rc;

/// A state, and each property's value or fault there.
pub struct Observed {
    pub state: Snapshot,
    pub properties: Vec<(usize, Result<bool, Builtin>)>,
}

/// What the evaluator has done.
pub struct RealStep {
    pub params: Vec<(String, Value)>,
    /// Of each sort.
    pub sizes: Vec<usize>,
    pub step: StepCase,
    /// `None` for the making of an initial state.
    pub before: Option<Observed>,
    pub after: Result<Observed, Builtin>,
    pub changes: bool,
}

impl Encoding<'_> {
    /// A script that is unsatisfiable if the encoding rules the step out.
    pub fn admits(&mut self, real: &RealStep, thorough: bool) -> Encoded<String> {
        let goal = real.after.as_ref().map_or_else(|&check| Goal::Builtin(check), |_| Goal::Impossible);
        let (mut facts, broken) = self.obligation(real.step, goal, &[], &[])?;
        facts.push(broken);
        facts.extend(self.pinned_params(real)?);
        let taken = self.take(real.step)?;
        if let Some(before) = &real.before {
            facts.extend(self.pinned(&self.before.clone(), before)?);
        }
        if let Ok(after) = &real.after {
            facts.extend(taken.events.iter().map(|event| self.w.t.not(event.condition)));
            facts.extend(self.pinned(&taken.after, after)?);
            facts.extend(real.changes.then(|| self.changes(real.step, &taken.after)));
            for (id, was) in real.before.iter().flat_map(|before| &before.properties) {
                let is_same = after.properties.contains(&(*id, *was));
                let is_left_alone = self.leaves_alone(real.step, &self.w.model.properties[*id].formula)?;
                facts.push(Term((is_same || !is_left_alone).into()));
            }
        }
        let sorts = self.w.model.sorts.iter().map(|sort| sort.name.clone()).collect_vec();
        Ok(self.w.t.script(&sorts, &self.with_facts(facts, thorough), &[]))
    }

    /// The params' values, and that a family or an opaque type has no other members than the real ones.
    fn pinned_params(&self, real: &RealStep) -> Encoded<Vec<Term>> {
        let w = &self.w;
        let t = &self.w.t;
        let mut exec = Exec::new(w, Rc::default());
        let mut facts = Vec::new();
        for ((param, _), (_, value)) in w.model.params.iter().zip(&real.params) {
            let Expr { ty, span, .. } = &param.definition.expr;
            let symbol = exec.expr(&Expr::new(ExprKind::Constant(param.clone()), Vec::new(), ty.clone(), *span))?;
            facts.push(t.equal(&symbol, &w.literal(value, ty)));
        }
        for (sort, &size) in w.model.sorts.iter().zip(&real.sizes) {
            if size > 0 && sort.kind != SortKind::Spawned && w.sort(sort) != Sort::Int {
                let member = t.var(w.sort(sort));
                let is_real = t.or((0..size).map(|index| t.eq(member, w.instance(sort, t.int(index)))));
                facts.push(t.quantify(&[member], is_real));
            }
        }
        Ok(facts)
    }

    fn pinned(&mut self, state: &Rc<State>, observed: &Observed) -> Encoded<Vec<Term>> {
        let mut facts = self.pinned_state(state, &observed.state)?;
        for &(id, real) in &observed.properties {
            let property = &self.w.model.properties[id];
            let kind = if property.kind == PropertyKind::Law { PropertyKind::Reachable } else { property.kind };
            let state = if property.kind == PropertyKind::Law { &Rc::default() } else { state };
            let Ok(reading) = self.read(&property.formula, kind, state) else { continue };
            let t = &self.w.t;
            facts.extend(reading.definitions);
            facts.extend(real.ok().map(|value| t.eq(reading.value, Term(value.into()))));
            facts.extend(reading.endings.faults().map(|(check, fails)| t.eq(fails, Term((real == Err(check)).into()))));
        }
        Ok(facts)
    }

    fn pinned_state(&self, state: &Rc<State>, real: &Snapshot) -> Encoded<Vec<Term>> {
        let w = &self.w;
        let t = &self.w.t;
        let exec = Exec::new(w, state.clone());
        let end = |(actor, index): Address| (actor, w.instance(&w.model.sorts[actor], t.int(index)));
        let mut facts = Vec::new();
        for (actor, &count) in state.census.iter().enumerate() {
            facts.push(t.eq(count, t.int(real.locals.iter().filter(|(address, _)| address.0 == actor).count())));
        }
        for (address, values) in &real.locals {
            for (at, (field, value)) in w.model.actors[address.0].fields.iter().zip(values).enumerate() {
                facts.push(t.equal(&exec.field(end(*address), at), &w.literal(value, &field.ty)));
            }
        }
        let collection = if w.mode == Mode::Sets { Type::set } else { Type::seq }(w.model.message.clone());
        let addresses = || real.locals.iter().map(|(address, _)| *address);
        for (from, to) in addresses().cartesian_product(addresses()) {
            let queue = real.mail.iter().filter(|mail| (mail.0, mail.1) == (from, to)).map(|mail| mail.2.clone());
            let queue = w.literal(&Value::List(queue.collect()), &collection);
            facts.push(t.equal(&w.channel(state, end(from), end(to))?, &queue));
        }
        Ok(facts)
    }
}
