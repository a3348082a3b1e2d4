//! The steps of the whole system, symbolically: one instance runs, then the network and the monitors take its effects.

use super::events::{Endings, Stop};
use super::exec::{Effect, Exec};
use super::expr::Validity;
use super::name::Origin;
use super::network::{Change, End};
use super::sym::{Piece, Sym};
use super::term::{FALSE, Sort, TRUE, Term};
use super::world::{Encoded, Mode, Unsupported, Write};
use crate::eval::Builtin;
use crate::model::*;
use crate::source::Span;
use itertools::Itertools;
use std::rc::Rc;

/// A kind of step, for any instance and any values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StepCase {
    /// The making of an initial state.
    Init,
    Action(usize),
    /// A message on a route reaches this rule or, with none, gets past them all.
    Deliver((usize, usize, usize), Option<usize>),
    Drop((usize, usize, usize)),
    Fault(usize),
    /// A timer is due, and this rule is the first that takes it.
    Timeout(usize),
    Tick,
    /// No step: one arbitrary state.
    Stay,
    /// No step, and no state.
    Laws,
    /// A call of this function with any arguments that it accepts.
    Call(usize),
}

/// Every kind of step that can occur for some values of the `open` params.
pub fn steps(model: &Program, open: &Params) -> Vec<StepCase> {
    let mut steps = (0..model.rules.len())
        .filter(|&rule| model.rules[rule].fairness().is_some())
        .map(StepCase::Action)
        .collect_vec();
    for route @ (sender, receiver, tag) in super::network::routes(model) {
        let takes = |&rule: &usize| match &model.rules[rule].trigger {
            Trigger::Message { reaction, pattern, from } => {
                *reaction != Reaction::Defer && pattern.admits(tag, open) && from.is_none_or(|from| from.1 == sender)
            }
            _ => false,
        };
        steps.extend(
            model.actors[receiver]
                .rules
                .clone()
                .filter(takes)
                .map(Some)
                .chain([None])
                .map(|rule| StepCase::Deliver(route, rule)),
        );
        let may_crash = model.faults.iter().any(|fault| fault.kind == FaultKind::Crash && fault.actor == sender);
        steps.extend(
            (!model.reliable[tag] && (model.network.link(sender, receiver).can_lose() || may_crash))
                .then_some(StepCase::Drop(route)),
        );
    }
    steps.extend(model.rules.iter().positions(|rule| rule.timer().is_some()).map(StepCase::Timeout));
    steps.extend(model.is_timed().then_some(StepCase::Tick));
    steps.into_iter().chain((0..model.faults.len()).map(StepCase::Fault)).collect()
}

/// The arguments of `StepCase::Call`.
pub fn parameters(w: &super::world::World, function: usize) -> Vec<Sym> {
    let declared = &w.model.functions[function];
    let name = |at: usize| w.t.name(Origin::Argument { function, at }, format!("argument.{}", declared.body.frame[at]));
    declared.params.iter().enumerate().map(|(at, ty)| w.unknown(name(at), &[], ty)).collect()
}

impl StepCase {
    pub fn describe(self, model: &Program) -> (String, Option<Span>) {
        let actor = |actor: usize| &model.actors[actor].sort.name;
        let message = |(sender, receiver, tag): (usize, usize, usize)| {
            format!("{} from {} to {}", model.message.variants()[tag].name, actor(sender), actor(receiver))
        };
        match self {
            StepCase::Init => ("the initial states".into(), None),
            StepCase::Action(rule) => (format!("the action {}", model.rules[rule].name), Some(model.rules[rule].span)),
            StepCase::Deliver(route, rule) => {
                (format!("the delivery of {}", message(route)), rule.map(|rule| model.rules[rule].span))
            }
            StepCase::Drop(route) => (format!("the loss of {}", message(route)), None),
            StepCase::Fault(fault) => (
                format!("a {:?} of {}", model.faults[fault].kind, actor(model.faults[fault].actor)).to_lowercase(),
                Some(model.faults[fault].span),
            ),
            StepCase::Timeout(rule) => {
                (format!("the timeout of {}", model.rules[rule].name), Some(model.rules[rule].span))
            }
            StepCase::Tick => ("a tick".into(), None),
            StepCase::Stay => ("the properties themselves".into(), None),
            StepCase::Laws => ("the laws".into(), None),
            StepCase::Call(function) => {
                (format!("the function {}", model.functions[function].name), Some(model.functions[function].span))
            }
        }
    }
}

impl Exec<'_, '_> {
    pub fn assume(&mut self, condition: Term) {
        self.stop(Stop::Blocks, self.w.t.not(condition), Span::default());
    }

    fn some_instance(&mut self, hint: &str, actor: usize) -> End {
        let sort = &self.w.model.sorts[actor];
        let instance = if sort.written_size.is_none() {
            self.w.t.int(0)
        } else {
            self.w.t.apply(self.w.t.unique(hint), &[], self.w.sort(sort))
        };
        self.assume(self.w.is_present(&self.state, sort, instance));
        (actor, instance)
    }

    pub fn has_status(&self, instance: End, status: i64) -> Term {
        self.w.t.eq(self.field(instance, STATUS).term(), self.w.t.int(status))
    }

    /// Makes an instance `self`.
    pub fn enter(&mut self, instance: End) {
        self.fields =
            (0..self.w.model.actors[instance.0].fields.len()).map(|field| self.field(instance, field)).collect();
        self.this = instance;
        self.old_fields = self.fields.clone();
        self.became = FALSE;
    }

    /// Writes the fields of `self` that differ from `before` back to the state.
    pub fn leave(&mut self, guard: Term, before: &[Sym]) {
        let t = &self.w.t;
        let (actor, instance) = self.this;
        let fields = std::mem::take(&mut self.fields)
            .into_iter()
            .enumerate()
            .map(|(at, value)| (before.get(at) != Some(&value)).then_some(value))
            .collect();
        let var = if self.scope.contains(&instance) { instance } else { t.var(t.sort(instance)) };
        Rc::make_mut(&mut self.state).writes.push(Write {
            actor,
            var,
            guard: t.and([guard, t.eq(var, instance)]),
            fields,
        });
    }

    /// Runs the initializers of the fields that `is_set`.
    pub fn initialize(&mut self, is_set: impl Fn(&Field) -> bool) -> Encoded<()> {
        let actor = &self.w.model.actors[self.this.0];
        for (field, function) in actor.initializers().filter(|(field, _)| is_set(&actor.fields[*field])) {
            self.fields[field] = self.invoke(function, Vec::new(), actor.fields[field].span, false)?;
        }
        Ok(())
    }

    /// Binds a rule's behavior parameters, and says whether `self` is in that behavior.
    fn applies(&mut self, rule: &Rule) -> Encoded<Term> {
        self.frame.clear();
        let pattern = rule.behavior.as_ref().map_or(Pattern::Wild, |(tag, slots)| {
            Pattern::Variant(*tag, slots.iter().map(|&slot| Pattern::Bind(slot)).collect())
        });
        self.matches(&pattern, &self.fields[BEHAVIOR].clone())
    }

    /// Chooses an action's parameters, and runs it if its guard is true.
    pub fn act(&mut self, action: &Rule) -> Encoded<()> {
        for (pattern, domain) in if let Trigger::Action { params, .. } = &action.trigger { &params[..] } else { &[] } {
            self.choose(domain).and_then(|value| self.matches(pattern, &value)).map(|matches| self.assume(matches))?;
        }
        self.test(&action.guard).map(|guard| self.assume(guard))?;
        self.execute(action)
    }

    fn time_out(&mut self, chosen: usize) -> Encoded<()> {
        let (t, model) = (&self.w.t, self.w.model);
        let Rule { actor, trigger: Trigger::Timeout(field), .. } = model.rules[chosen] else { return Ok(()) };
        let this = self.some_instance("self", actor);
        self.enter(this);
        let before = self.fields.clone();
        let (is_on, left) = self.timer_parts(&before[field]);
        self.assume(t.and([self.has_status(this, LIVE), is_on, t.eq(left, t.int(0))]));
        for id in (model.actors[actor].rules.start..=chosen).filter(|&id| model.rules[id].timer() == Some(field)) {
            let applies = self.applies(&model.rules[id])?;
            let decides = t.and([applies, self.when(applies, |exec| exec.test(&model.rules[id].guard))?]);
            self.assume(if id == chosen { decides } else { t.not(decides) });
        }
        self.execute(&model.rules[chosen]).and_then(|()| self.finish(&before))
    }

    fn sides(&self, partition: &Partition) -> Sym {
        self.field((partition.keeper, self.w.t.int(0)), Partition::SIDES)
    }

    /// Whether a partition that passes the test lies between two instances.
    fn are_apart(&self, from: End, to: End, test: fn(&Partition) -> bool) -> Term {
        let partition = self.w.model.partition_between(from.0, to.0).filter(|partition| test(partition));
        partition.map_or(FALSE, |partition| self.w.are_apart(&self.sides(partition), from.1, to.1))
    }

    pub fn execute(&mut self, rule: &Rule) -> Encoded<()> {
        self.old_fields = self.fields.clone();
        self.clauses(&rule.body.requires)?;
        self.run_block(&rule.body.block)?;
        self.clauses(&rule.body.ensures)
    }

    fn hook(&mut self, hook: Hook) -> Encoded<()> {
        self.frame.clear();
        self.w.model.hook(self.this.0, hook).map_or(Ok(()), |rule| self.execute(&self.w.model.rules[rule]))
    }

    /// Whether a line would decide what `self` does with a message, if no earlier one has.
    fn decides(&mut self, rule: &Rule, sender: End, message: &Sym) -> Encoded<Term> {
        let (t, Trigger::Message { pattern, from, .. }) = (&self.w.t, &rule.trigger) else { return Ok(FALSE) };
        let fits = t.and([self.applies(rule)?, self.matches(pattern, message)?]);
        if fits == FALSE || from.is_some_and(|from| from.1 != sender.0) {
            return Ok(FALSE);
        }
        self.frame.extend(from.map(|(slot, _)| (slot, Sym::Scalar(sender.1))));
        Ok(t.and([fits, self.when(fits, |exec| exec.test(&rule.guard))?]))
    }

    /// Some message on a route, in a channel: the ends, the message and its position.
    fn pick(&mut self, (sender, receiver, tag): (usize, usize, usize)) -> Encoded<(End, End, Sym, Term)> {
        let w = self.w;
        let t = &self.w.t;
        let ty = &self.w.model.message;
        let from = self.some_instance("sender", sender);
        let to = self.some_instance("self", receiver);
        self.sender = Some(from.1);
        let message = w.build(ty, tag, w.unknown_payload(t.unique("taken"), &[], ty, tag));
        let channel = w.channel(&self.state, from, to)?;
        let position = t.apply(t.unique("position"), &[], Sort::Int);
        let is_there = match &channel {
            Sym::Seq(queue) => t.and([
                t.below(position, queue.len),
                t.at(queue, position).map_or(FALSE, |there| t.equal(&there, &message)),
            ]),
            _ => t.contains(&channel, &message),
        };
        self.is_valid(&message, ty, Validity::Present)
            .map(|is_valid| self.assume(t.and([is_there, is_valid, self.has_status(to, LIVE)])))?;
        Ok((from, to, message, position))
    }

    fn remove(&mut self, guard: Term, (from, to, message, position): (End, End, Sym, Term)) {
        let w = self.w;
        let t = &self.w.t;
        let left = t.and([
            t.apply(t.unique("another"), &[], Sort::Bool),
            if w.model.network.link(from.0, to.0).is_set() { w.is_reliable(&message) } else { TRUE },
        ]);
        Rc::make_mut(&mut self.state).changes.push(Change::Remove { guard, from, to, message, position, left });
    }

    fn deliver(&mut self, route: (usize, usize, usize), chosen: Option<usize>) -> Encoded<()> {
        let w = self.w;
        let t = &self.w.t;
        let model = self.w.model;
        let (from, to, message, mut position) = self.pick(route)?;
        self.assume(t.not(self.are_apart(from, to, |_| true)));
        let rules = model.actors[route.1].rules.clone();
        let link = model.network.link(from.0, to.0);
        if let (Sym::Seq(queue), true) = (w.channel(&self.state, from, to)?, link.keeps_order()) {
            let deferring = model.rules[rules.clone()].iter().filter_map(|rule| match &rule.trigger {
                Trigger::Message { reaction: Reaction::Defer, pattern, .. } => Some(pattern),
                _ => None,
            });
            let tags = (0..model.reliable.len())
                .filter(|&tag| deferring.clone().any(|pattern| pattern.admits(tag, w.open)))
                .collect_vec();
            let ahead = t.seq(position, queue.most, |at| t.at(&queue, at));
            self.assume(if tags.is_empty() {
                t.eq(position, t.int(0))
            } else {
                t.all(&ahead, |other| t.or(tags.iter().map(|&tag| t.eq(other.term(), t.int(tag)))))
            });
            position = if tags.is_empty() { t.int(0) } else { position };
        }
        let stays = match link.delivery(model.reliable[route.2]) {
            Delivery::Keeps => TRUE,
            Delivery::MayRepeat => t.apply(t.unique("stays"), &[], Sort::Bool),
            Delivery::Consumes => FALSE,
        };
        self.enter(to);
        let before = self.fields.clone();
        for id in rules {
            let decides = self.decides(&model.rules[id], from, &message)?;
            self.assume(if Some(id) == chosen { decides } else { t.not(decides) });
            if Some(id) == chosen {
                self.remove(t.not(stays), (from, to, message, position));
                return self.execute(&model.rules[id]).and_then(|()| self.finish(&before));
            }
        }
        self.stop(Stop::Fails(Builtin::Unhandled), TRUE, model.actors[route.1].span);
        Ok(())
    }

    /// How many of an actor's instances are down, and how many its declarations allow to be, if there is a limit.
    pub fn crashes(&mut self, actor: usize) -> Encoded<(Term, Option<Term>)> {
        let w = self.w;
        let t = &self.w.t;
        let down = t.filter(&Sym::Set(w.instances(&self.state, actor)), |instance| {
            self.has_status((actor, instance.term()), CRASHED)
        });
        let declared = w.model.faults.iter().filter(|fault| fault.kind == FaultKind::Crash && fault.actor == actor);
        let quotas: Option<Vec<&Quota>> = declared.map(Fault::quota).collect();
        let allowed: Vec<Term> = quotas.iter().flatten().map(|quota| self.quota(quota)).try_collect()?;
        Ok((t.sum(down.iter().map(|piece| w.card(piece))), quotas.map(|_| t.sum(allowed))))
    }

    pub fn quota(&mut self, quota: &Quota) -> Encoded<Term> {
        self.constant(&quota.written).map(|most| most.term())
    }

    pub fn take(&mut self, step: StepCase) -> Encoded<()> {
        self.take_unassumed(step)?;
        let is_step = !matches!(step, StepCase::Stay | StepCase::Laws | StepCase::Call(_));
        for assumption in self.w.model.assumptions.iter().filter(|_| is_step) {
            // It reads the state, and no instance's fields as they were in the step.
            self.fields.clear();
            self.formula(assumption).map(|holds| self.assume(holds.term()))?;
        }
        Ok(())
    }

    fn take_unassumed(&mut self, step: StepCase) -> Encoded<()> {
        let w = self.w;
        let t = &self.w.t;
        let model = self.w.model;
        match step {
            StepCase::Init => self.start(),
            StepCase::Stay | StepCase::Laws => Ok(()),
            StepCase::Deliver(route, rule) => self.deliver(route, rule),
            StepCase::Drop(route) => {
                let picked = self.pick(route)?;
                let link = model.network.link(route.0, route.1);
                // How much of a budget is left is not encoded, which adds runs.
                let can_lose = match link.loss_budget() {
                    Some((_, quota)) => t.lt(t.int(0), self.quota(quota)?),
                    None => Term(link.can_lose().into()),
                };
                self.assume(t.or([can_lose, self.has_status(picked.0, CRASHED)]));
                self.remove(TRUE, picked);
                Ok(())
            }
            StepCase::Action(id) => {
                let rule = &model.rules[id];
                let this = self.some_instance("self", model.rules[id].actor);
                self.enter(this);
                let before = self.fields.clone();
                let applies = self.applies(rule)?;
                self.assume(t.and([applies, self.has_status(this, LIVE)]));
                self.act(rule).and_then(|()| self.finish(&before))?;
                // After a heal there are no sides, so this removes nothing.
                if let Some(partition) = model.partition_kept_by(rule.actor).filter(|partition| partition.is_lossy) {
                    let sever =
                        Change::Sever { family: partition.family, sides: self.sides(partition), span: partition.span };
                    Rc::make_mut(&mut self.state).changes.push(sever);
                }
                Ok(())
            }
            StepCase::Timeout(rule) => self.time_out(rule),
            StepCase::Tick => {
                self.timers_allow(t.int(1)).map(|allowed| self.assume(allowed))?;
                self.count_down(t.int(1))
            }
            StepCase::Fault(id) => {
                let fault = &model.faults[id];
                let this = self.some_instance("self", model.faults[id].actor);
                let (down, allowed) = self.crashes(fault.actor)?;
                let is_crash = fault.kind == FaultKind::Crash;
                let has_room = allowed.filter(|_| is_crash).map_or(TRUE, |allowed| t.lt(down, allowed));
                let is_within_limit = match &fault.limit {
                    FaultLimit::InAll(quota) => t.and([has_room, t.lt(t.int(0), self.quota(quota)?)]),
                    FaultLimit::AtOnce(quota) => t.lt(down, self.quota(quota)?),
                    FaultLimit::Unlimited => TRUE,
                };
                let may = if is_crash { self.has_status(this, LIVE) } else { t.not(self.has_status(this, STOPPED)) };
                self.assume(t.and([may, is_within_limit]));
                self.enter(this);
                let before = self.fields.clone();
                if !is_crash {
                    self.fields[STATUS] = Sym::Scalar(t.int(LIVE));
                    self.initialize(|field| field.storage == Storage::Var)?;
                }
                self.hook(if is_crash { Hook::Crash } else { Hook::Restart })?;
                if is_crash {
                    self.fields[STATUS] = Sym::Scalar(t.int(CRASHED));
                    for timer in &model.actors[fault.actor].timers {
                        self.fields[timer.field] = self.timer_off();
                    }
                }
                self.leave(TRUE, &before);
                self.take_effects(Some(this), false)
            }
            StepCase::Call(id) => {
                let function = &model.functions[id];
                let args = parameters(w, id);
                self.frame = args.iter().cloned().enumerate().collect();
                for (arg, ty) in args.iter().zip(&function.params) {
                    self.is_valid(arg, ty, Validity::Typed).map(|is_valid| self.assume(is_valid))?;
                }
                self.clauses(&function.body.requires)?;
                self.stops.iter_mut().for_each(|event| event.stop = Stop::Blocks);
                self.invoke(id, args, function.span, false).map(drop)
            }
        }
    }

    fn finish(&mut self, before: &[Sym]) -> Encoded<()> {
        let this = self.this;
        self.leave(TRUE, before);
        self.take_effects(Some(this), true)
    }

    fn set_up(&mut self, instance: End, args: &[Sym]) -> Encoded<()> {
        self.enter(instance);
        self.fields[STATUS] = Sym::Scalar(self.w.t.int(LIVE));
        self.fields[BEHAVIOR + 1..][..args.len()].clone_from_slice(args);
        self.initialize(|_| true).and_then(|()| self.hook(Hook::Init))
    }

    /// Every instance that exists from the start is set up, and runs its `init`.
    fn start(&mut self) -> Encoded<()> {
        let w = self.w;
        let t = &self.w.t;
        let mut endings = Endings::NONE;
        for actor in (0..w.model.actors.len()).filter(|&actor| !w.model.actors[actor].is_spawned()) {
            for instance in w.instances(&self.state, actor) {
                let effects = self.effects.len();
                let (_, own) = self.within(&instance, |exec| {
                    exec.set_up((actor, instance.element.term()), &[]).map(|()| exec.leave(TRUE, &[]))
                })?;
                endings = endings.or(t, own.for_some(t, &instance));
                for (_, span, effect) in &mut self.effects[effects..] {
                    match effect {
                        Effect::Send(_, sent) => {
                            (sent.vars, sent.guard) =
                                ([&instance.vars[..], &sent.vars].concat(), t.and([instance.guard, sent.guard]))
                        }
                        _ if !instance.vars.is_empty() => {
                            return Err(Unsupported(
                                *span,
                                "`emit` or `spawn` in the `init` of a family of unknown size",
                            ));
                        }
                        _ => {}
                    }
                }
            }
        }
        // What one block spawns or emits can fail before another block has had its turn.
        let has_more = self.effects.iter().any(|(.., effect)| !matches!(effect, Effect::Send(..)));
        let is_early = if has_more { t.apply(t.unique("early"), &[], Sort::Bool) } else { TRUE };
        self.end_in_any_order(endings.map(|ends| t.and([is_early, ends])));
        let shares_mailbox = w.model.network.any(|link| link.is_shared() && link.overflows());
        let ordered = self
            .effects
            .iter()
            .filter(|(.., effect)| shares_mailbox || !matches!(effect, Effect::Send(..)))
            .collect_vec();
        if let Some((_, span, _)) =
            ordered.iter().find(|(by, ..)| *by != ordered[0].0 || !t.free(by.1).is_empty()).filter(|_| !w.is_small())
        {
            return Err(Unsupported(*span, "`init` blocks whose order matters"));
        }
        self.take_effects(None, true)?;
        if has_more {
            self.end_in_any_order(endings);
        }
        w.model
            .initially
            .iter()
            .try_for_each(|condition| self.formula(condition).map(|holds| self.assume(holds.term())))
    }

    /// The `init` blocks run in every order, so any one that fails can be the first.
    fn end_in_any_order(&mut self, endings: Endings) {
        let t = &self.w.t;
        let is_first = t.apply(t.unique("first"), &[], Sort::Bool);
        self.stop(Stop::Fails(Builtin::Assertion), t.and([is_first, endings.assertion]), Span::default());
        self.stop(Stop::Fails(Builtin::Runtime), endings.runtime, Span::default());
        self.stop(Stop::Fails(Builtin::Assertion), endings.assertion, Span::default());
        self.stop(Stop::Blocks, endings.blocks, Span::default());
    }

    /// Sets up what was spawned, runs the monitors, and then lets the network take the sends.
    fn take_effects(&mut self, actor: Option<End>, may_wait: bool) -> Encoded<()> {
        let w = self.w;
        let t = &self.w.t;
        let mut next = 0;
        while let Some((_, span, effect)) = self.effects.get(next) {
            if let (&Effect::Spawn(guard, born, ref args), span) = (effect, *span) {
                let args = args.clone();
                if next > 64 {
                    return Err(Unsupported(span, "`init` blocks that keep spawning"));
                }
                self.when(guard, |exec| exec.set_up(born, &args))?;
                self.leave(guard, &[]);
            }
            next += 1;
        }
        if let Some(to) = actor.filter(|&this| self.has_status(this, LIVE) != TRUE) {
            let guard = t.not(self.has_status(to, LIVE));
            Rc::make_mut(&mut self.state).changes.push(Change::Clear { guard, to });
        }
        let effects = std::mem::take(&mut self.effects);
        for (id, monitor) in w.model.actors.iter().enumerate().filter(|(_, actor)| actor.is_monitor()) {
            for (by, _, effect) in &effects {
                let Effect::Emit(guard, message) = effect else { continue };
                self.enter((id, t.int(0)));
                let before = self.fields.clone();
                let mut left = *guard;
                for rule in &w.model.rules[monitor.rules.clone()] {
                    let decides = self.when(left, |exec| exec.decides(rule, *by, message))?;
                    if decides != FALSE {
                        self.when(t.and([left, decides]), |exec| exec.execute(rule))?;
                    }
                    left = t.and([left, t.not(decides)]);
                }
                self.leave(TRUE, &before);
            }
        }
        effects.into_iter().try_for_each(|(by, span, effect)| {
            if let Effect::Send(to, piece) = effect { self.send((by.0, to), piece, span, may_wait) } else { Ok(()) }
        })
    }

    fn send(&mut self, actors: (usize, usize), mut piece: Piece, span: Span, may_wait: bool) -> Encoded<()> {
        let w = self.w;
        let t = &self.w.t;
        let link = w.model.network.link(actors.0, actors.1);
        let from = (actors.0, piece.element.part(0).term());
        let to = (actors.1, piece.element.part(1).term());
        let message = piece.element.part(2);
        let is_counted = t.not(w.is_reliable(message));
        let is_severed = t.and([is_counted, self.are_apart(from, to, |partition| partition.is_lossy)]);
        piece.guard = t.and([piece.guard, self.has_status(to, LIVE), t.not(is_severed)]);
        let is_new = match link.is_set() {
            true => t.not(t.and([is_counted, t.contains(&w.channel(&self.state, from, to)?, message)])),
            false => TRUE,
        };
        // A set that is only looked into is the same whether a message is sent again or not.
        if w.mode != Mode::Sets || link.is_bounded() {
            piece.guard = t.and([piece.guard, is_new]);
        }
        let is_outside =
            |route: &(usize, usize, usize)| route.1 == to.0 && !w.model.network.link(route.0, route.1).is_shared();
        if link.is_shared() && w.routes.iter().any(is_outside) {
            // The load of a mailbox that is not the whole inbox is not encoded, so any send may find it full.
            let is_full = if link.overflows() { t.apply(t.unique("full"), &piece.vars, Sort::Bool) } else { FALSE };
            piece.guard = t.and([piece.guard, t.not(t.and([is_counted, is_full]))]);
        } else if let Some((capacity, overflow)) = link.capacity().filter(|_| is_counted != FALSE) {
            let load = w.count_mail(&self.state, Some(from).filter(|_| !link.is_shared()), to, &|other| {
                t.not(w.is_reliable(other))
            })?;
            let is_full = t.and([is_counted, t.le(self.quota(capacity)?, load)]);
            if !t
                .narrow(piece.clone(), t.and([t.eq(from.1, t.var(t.sort(from.1))), t.eq(to.1, t.var(t.sort(to.1)))]))
                .vars
                .is_empty()
            {
                return Err(Unsupported(span, "how many of these messages fit"));
            } else if overflow == Overflow::Loses {
                piece.guard = t.and([piece.guard, t.not(is_full)]);
            } else if may_wait {
                self.stop(Stop::Blocks, t.exists(&piece.vars, t.and([piece.guard, is_full])), span);
            }
        }
        Rc::make_mut(&mut self.state).changes.push(Change::Send { actors, piece, is_new, span });
        Ok(())
    }
}
