//! Whether a formula is a conjunction of conditions on single instances, so that no order of steps can hide it.

use super::features::{Source, Subject, Who, single_source};
use crate::model::{Expr, ExprKind, Failing, FoldKind, Model, Node, Op, Params, Slot};
use itertools::Itertools;
use rustc_hash::FxHashMap;

pub fn is_per_instance(model: &Model, e: &Expr) -> bool {
    Locality { model, failing: Failing::new(model, Params::NONE), origins: FxHashMap::default() }.splits(e)
}

struct Locality<'m> {
    model: &'m Model,
    failing: Failing<'m>,
    /// The names that earlier conjuncts have bound from an instance's state, each with that instance.
    origins: FxHashMap<Slot, Subject>,
}

impl Locality<'_> {
    fn splits(&mut self, e: &Expr) -> bool {
        if self.is_local(e) {
            return true;
        }
        match &e.kind {
            ExprKind::Op(Op::And) => e.args.iter().all(|conjunct| self.splits(conjunct)),
            ExprKind::Fold(FoldKind::Forall, patterns) => {
                let (domains, _, heads) = e.fold_parts(patterns.len());
                let is_constant = |domain| self.is_stateless(domain) && self.subjects_behind(domain).is_empty();
                domains.iter().all(is_constant) && self.splits(&heads[0])
            }
            _ => false,
        }
    }

    /// Whether a conjunct depends on at most one instance, by what it reads and by the names that it uses.
    fn is_local(&mut self, e: &Expr) -> bool {
        let mut subjects = self.subjects_behind(e);
        match single_source(self.model, e) {
            Some(Source::Local(subject)) if self.is_always_there(subject) => subjects.push(subject),
            _ if self.is_stateless(e) => {}
            _ => return false,
        }
        if !subjects.iter().all_equal() {
            return false;
        }
        if let Some(&subject) = subjects.first() {
            e.walk(&mut |part| self.origins.extend(part.bindings().iter().map(|binding| (binding.0, subject))));
        }
        true
    }

    /// The instances that the names in an expression come from.
    fn subjects_behind(&self, e: &Expr) -> Vec<Subject> {
        e.free_variables().iter().filter_map(|slot| self.origins.get(slot)).copied().collect()
    }

    /// Whether a conjunct is reached depends on the others. So a fault in it depends on the order of steps, and the
    /// search notices that only in what reads an instance that is there.
    fn is_stateless(&self, e: &Expr) -> bool {
        !self.model.exprs_under(e).any(Expr::reads_state) && !self.failing.can_fail([Node::Expr(e)])
    }

    fn is_always_there(&self, subject: Subject) -> bool {
        let actor = &self.model.actors[subject.actor];
        !actor.is_spawned() && !matches!(subject.who, Who::Exactly(index) if index >= actor.sort.count())
    }
}
