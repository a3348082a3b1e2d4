//! The facts that follow from types and declarations, which no user has to write.

use super::exec::Exec;
use super::expr::Validity;
use super::sym::Sym;
use super::term::{TRUE, Term};
use super::world::{Encoded, State};
use crate::model::*;
use itertools::Itertools;

impl Exec<'_, '_> {
    /// Defines the fields that follow from declarations, and gives what else is true of every reachable state.
    pub(super) fn supplied_facts(&mut self) -> Encoded<Vec<Term>> {
        let w = self.w;
        let t = &self.w.t;
        let model = self.w.model;
        let mut facts = Vec::new();
        let reads_only_lets = |nodes: Vec<Node>| {
            reachable(&model.functions, nodes).filter_map(Node::expr).all(|e| match e.kind {
                ExprKind::State(field) => model.actors[e.args[0].actor()].fields[field].storage == Storage::Let,
                _ => !e.reads_state(),
            })
        };

        for (id, actor) in model.actors.iter().enumerate() {
            let stops = model.code_of(id).any(|node| matches!(node.stmt(), Some(StmtKind::Stop)));
            let crashes = model.faults.iter().any(|fault| fault.kind == FaultKind::Crash && fault.actor == id);
            let is_fixed = |field: &Field| {
                field.storage == Storage::Let
                    && field
                        .initializer
                        .is_some_and(|function| reads_only_lets(model.functions[function].nodes().collect()))
            };
            let count = self.state.census[id];
            facts.extend([t.le(t.int(0), count), if w.is_small() { t.le(count, w.size(id)) } else { TRUE }]);
            for instance in w.instances(&self.state, id) {
                let this = (id, instance.element.term());
                let (_, endings) = self.within(&instance, |exec| {
                    exec.enter(this);
                    let before = exec.fields.clone();
                    if !stops && !crashes {
                        exec.fields[STATUS] = Sym::Scalar(t.int(LIVE));
                    }
                    exec.initialize(is_fixed).map(|()| exec.leave(TRUE, &before))
                })?;
                let mut own = vec![
                    t.not(endings.any(t)),
                    t.or([(LIVE, true), (STOPPED, stops), (CRASHED, crashes)]
                        .map(|(status, can)| t.and([Term(can.into()), self.has_status(this, status)]))),
                ];
                for (field, declared) in actor.fields.iter().enumerate() {
                    own.push(self.is_valid(&self.field(this, field), &declared.ty, Validity::Present)?);
                }
                for timer in &actor.timers {
                    let (is_on, left) = self.timer_parts(&self.field(this, timer.field));
                    let can_be_on =
                        t.and([self.has_status(this, LIVE), if timer.rings { TRUE } else { t.lt(t.int(0), left) }]);
                    own.push(t.implies(is_on, can_be_on));
                }
                facts.push(t.forall(&instance.vars, instance.guard, t.and(own)));
            }
            if crashes && let (down, Some(allowed)) = self.crashes(id)? {
                facts.push(t.le(down, allowed));
            }
        }
        for (sender, receiver) in w.routes.iter().map(|route| (route.0, route.1)).dedup() {
            let everywhere = State { census: Vec::new(), ..State::default() };
            for (from, to) in
                w.instances(&everywhere, sender).into_iter().cartesian_product(w.instances(&everywhere, receiver))
            {
                let ends = ((sender, from.element.term()), (receiver, to.element.term()));
                let channel = w.channel(&self.state, ends.0, ends.1)?;
                let exist =
                    [ends.0, ends.1].map(|(actor, instance)| w.is_present(&self.state, &model.sorts[actor], instance));
                let is_sent = |message: &Sym| {
                    t.and([
                        t.or(w.tags(sender, receiver).map(|tag| t.eq(message.term(), t.int(tag)))),
                        exist[0],
                        exist[1],
                        self.has_status(ends.1, LIVE),
                    ])
                };
                let mut own = vec![
                    t.all(&channel, is_sent),
                    self.is_valid(&channel, &Type::seq(model.message.clone()), Validity::Present)?,
                ];
                if model.network.link(sender, receiver).is_set() && w.is_small() {
                    let pairs = t.pieces(&channel).into_iter().array_combinations();
                    own.extend(pairs.map(|[a, b]| {
                        t.implies(t.and([b.guard, t.equal(&a.element, &b.element)]), w.is_reliable(&a.element))
                    }));
                }
                facts.push(t.forall(&[&from.vars[..], &to.vars].concat(), t.and([from.guard, to.guard]), t.and(own)));
            }
        }
        for condition in &model.initially {
            let mut parts = vec![&condition.expr];
            while let Some(part) = parts.pop() {
                if reads_only_lets(vec![Node::Expr(part)]) && part.free_variables().is_empty() {
                    facts.push(self.formula(&condition.with(part.clone()))?.term());
                } else if part.is_op(Op::And) {
                    parts.extend(&part.args);
                }
            }
        }
        for assumption in &model.assumptions {
            // What cannot be said in this mode is just not assumed.
            let mut exec = Exec::new(w, self.state.clone());
            if let Ok(holds) = exec.formula(assumption) {
                facts.extend([holds.term(), exec.so_far()]);
                facts.append(&mut exec.definitions);
            }
        }
        Ok([facts, vec![self.so_far()], std::mem::take(&mut self.definitions)].concat())
    }
}
