//! Time, symbolically. Ages are not encoded: a tick waits only for timeouts, which adds runs. To use `within`, a proof
//! looks at a step and a whole delay after it together. See "Time" in docs/proving.md.

use super::exec::Exec;
use super::name::Origin;
use super::network::{Change, End};
use super::sym::Sym;
use super::term::{FALSE, Sort, TRUE, Term};
use super::world::{Encoded, State};
use crate::model::*;
use itertools::Itertools;
use std::cell::RefCell;

/// One channel on a `within` line, for any ends, whose oldest message is sure to be delivered once it is overdue.
struct Prompt<'m> {
    vars: Vec<Term>,
    /// That it is so, for these params and ends.
    guard: Term,
    from: End,
    to: End,
    deadline: &'m Quota,
}

impl<'m> Exec<'_, 'm> {
    pub fn timer_off(&self) -> Sym {
        self.w.build(&Timer::ty(), Timer::OFF, Vec::new())
    }

    /// Whether a timer is on, and then how many ticks it has left.
    pub fn timer_parts(&self, timer: &Sym) -> (Term, Term) {
        let t = &self.w.t;
        let left = timer.payload(Timer::LEFT).and_then(|payload| payload.first()).map_or(t.int(0), Sym::term);
        (t.eq(timer.term(), t.int(Timer::LEFT)), left)
    }

    /// A condition on the params under which each of these rules, once it is chosen, has some branch that is enabled.
    fn never_blocks(&mut self, rules: impl Iterator<Item = &'m Rule>) -> Encoded<Term> {
        let model = self.w.model;
        let is_constant = |e: &Expr| {
            e.free_variables().is_empty()
                && !model
                    .exprs_under(e)
                    .any(|part| part.reads_state() || matches!(part.kind, ExprKind::Any | ExprKind::This))
        };
        let conditions = RefCell::new(Vec::new());
        let is_filled = |domain: &Expr| match domain.kind {
            ExprKind::Collection => !domain.args.is_empty(),
            _ => {
                is_constant(domain) && {
                    conditions.borrow_mut().push(domain.clone());
                    true
                }
            }
        };
        let can_be_held_up =
            !model.assumptions.is_empty() || model.network.any(|link| link.is_bounded() && !link.overflows());
        if can_be_held_up || model.can_block(rules.flat_map(Rule::nodes), is_filled) {
            return Ok(FALSE);
        }
        let t = &self.w.t;
        let has_elements = |domain: &Expr| {
            let elements = self.constant(domain)?;
            Ok(match domain.kind {
                // The solver is better at this than at finding an element.
                ExprKind::Op(op @ (Op::Range | Op::RangeInclusive)) => {
                    let [low, high] = [self.constant(&domain.args[0])?.term(), self.constant(&domain.args[1])?.term()];
                    if op == Op::Range { t.lt(low, high) } else { t.le(low, high) }
                }
                _ => t.any(&elements, |_| TRUE),
            })
        };
        let filled: Encoded<Vec<Term>> = conditions.into_inner().iter().map(has_elements).collect();
        Ok(filled.map_or(FALSE, |filled| t.and(filled)))
    }

    /// That no timer which time waits for would come due in fewer than this many ticks.
    pub fn timers_allow(&mut self, ticks: Term) -> Encoded<Term> {
        let (w, t) = (self.w, &self.w.t);
        let mut allowed = Vec::new();
        for (id, actor) in w.model.actors.iter().enumerate() {
            for timer in actor.timers.iter().filter(|timer| timer.rings) {
                let rules = w.model.rules[actor.rules.clone()].iter().filter(|rule| rule.timer() == Some(timer.field));
                let is_urgent = self.never_blocks(rules)?;
                for instance in w.instances(&self.state, id) {
                    let this = (id, instance.element.term());
                    let (is_on, left) = self.timer_parts(&self.field(this, timer.field));
                    let guard = t.and([is_urgent, instance.guard, is_on, self.has_status(this, LIVE)]);
                    allowed.push(t.forall(&instance.vars, guard, t.le(ticks, left)));
                }
            }
        }
        Ok(t.and(allowed))
    }

    /// Takes this many ticks off every timer.
    pub fn count_down(&mut self, ticks: Term) -> Encoded<()> {
        let (w, t) = (self.w, &self.w.t);
        for (id, actor) in w.model.actors.iter().enumerate().filter(|(_, actor)| !actor.timers.is_empty()) {
            for instance in w.instances(&self.state, id) {
                let ((), _) = self.within(&instance, |exec| {
                    exec.enter((id, instance.element.term()));
                    let before = exec.fields.clone();
                    for timer in &actor.timers {
                        let (is_on, left) = exec.timer_parts(&before[timer.field]);
                        let is_running = t.lt(ticks, left);
                        let left = t.ite(is_running, t.arith("-", left, ticks), t.int(0));
                        let on = w.build(&Timer::ty(), Timer::LEFT, vec![Sym::Scalar(left)]);
                        let stays_on = t.and([is_on, if timer.rings { TRUE } else { is_running }]);
                        exec.fields[timer.field] = t.merge(stays_on, &on, &exec.timer_off());
                    }
                    exec.leave(TRUE, &before);
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    fn prompt_channels(&mut self) -> Encoded<Vec<Prompt<'m>>> {
        let (w, t) = (self.w, &self.w.t);
        let model = w.model;
        let mut found = Vec::new();
        for (sender, receiver) in w.routes.iter().map(|route| (route.0, route.1)).dedup() {
            let handlers =
                || model.rules[model.actors[receiver].rules.clone()].iter().filter(|rule| rule.reaction().is_some());
            let defers = |rule: &Rule| match &rule.trigger {
                Trigger::Message { reaction: Reaction::Defer, pattern, .. } => {
                    w.tags(sender, receiver).any(|tag| pattern.admits(tag, w.open))
                }
                _ => false,
            };
            let can_wait = handlers().any(defers) || model.partition_between(sender, receiver).is_some();
            let Some(deadline) = model.network.link(sender, receiver).deadline().filter(|_| !can_wait) else {
                continue;
            };
            let is_urgent = self.never_blocks(handlers())?;
            for (from, to) in
                w.instances(&self.state, sender).into_iter().cartesian_product(w.instances(&self.state, receiver))
            {
                found.push(Prompt {
                    vars: [&from.vars[..], &to.vars].concat(),
                    guard: t.and([is_urgent, from.guard, to.guard]),
                    from: (sender, from.element.term()),
                    to: (receiver, to.element.term()),
                    deadline,
                });
            }
        }
        Ok(found)
    }

    /// In the state before the step: in how many ticks the channel's oldest message will be overdue.
    fn slack(&self, Prompt { from, to, .. }: &Prompt) -> Term {
        let t = &self.w.t;
        t.apply(t.name(Origin::Slack { sender: from.0, receiver: to.0 }, "slack"), &[from.1, to.1], Sort::Int)
    }

    fn has_mail(&self, state: &State, prompt: &Prompt) -> Encoded<Term> {
        Ok(self.w.t.any(&self.w.channel(state, prompt.from, prompt.to)?, |_| TRUE))
    }

    /// In the state before a step: that no timeout and no overdue message holds time up for this many ticks.
    pub fn can_wait(&mut self, ticks: Term) -> Encoded<Term> {
        let t = &self.w.t;
        let mut allowed = vec![self.timers_allow(ticks)?];
        for prompt in self.prompt_channels()? {
            let guard = t.and([prompt.guard, self.has_mail(&self.state, &prompt)?]);
            allowed.push(t.forall(&prompt.vars, guard, t.le(ticks, self.slack(&prompt))));
        }
        Ok(t.and(allowed))
    }

    /// What follows if the same is true after a step from `before`.
    pub fn has_waited(&mut self, ticks: Term, before: Option<&State>) -> Encoded<Term> {
        let t = &self.w.t;
        let mut facts = vec![t.le(t.int(0), ticks), self.timers_allow(ticks)?];
        for prompt in self.prompt_channels()? {
            let is = |end: &End, own: End| if end.0 == own.0 { t.eq(end.1, own.1) } else { FALSE };
            let takes_from_it = self.state.changes.iter().map(|change| match change {
                Change::Remove { guard, from, to, .. } => t.and([*guard, is(from, prompt.from), is(to, prompt.to)]),
                Change::Clear { guard, to } => t.and([*guard, is(to, prompt.to)]),
                Change::Send { .. } | Change::Sever { .. } => FALSE,
            });
            let had_mail = before.map_or(Ok(FALSE), |before| self.has_mail(before, &prompt))?;
            let keeps_oldest = t.and([had_mail, t.not(t.or(takes_from_it))]);
            let deadline = self.quota(prompt.deadline)?;
            let limits = t.and([t.le(ticks, deadline), t.implies(keeps_oldest, t.le(ticks, self.slack(&prompt)))]);
            facts.push(t.forall(&prompt.vars, t.and([prompt.guard, self.has_mail(&self.state, &prompt)?]), limits));
        }
        Ok(t.and(facts))
    }
}
