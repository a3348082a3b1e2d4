//! Every step of a state. The sections named here are those of docs/language.md.

use super::{Assumptions, Breach, Label, Loss, Mail, State, StepKind, Stuck, Target, Transition, unhandled};
use crate::eval::{Branch, Ending, Failure, Heap, Interpreter, Offer, Stimulus};
use crate::limits::{Budget, GaveUp};
use crate::model::{CRASHED, Delivery, Fairness, FaultKind, FaultLimit, Hook, LIVE, Model, Overflow, Type, Value};

pub struct Stepper<'m> {
    pub(super) model: &'m Model,
    interpreter: Interpreter<'m>,
    assumptions: Assumptions<'m>,
    pub(super) budget: Budget,
}

/// One branch of one instance's code, before the rest of the system takes its effects.
pub(super) struct Effect {
    rule: Option<usize>,
    arguments: Vec<Value>,
    sites: Vec<u32>,
    pub ending: Ending,
    pub local: Vec<u8>,
    born: Vec<(usize, Vec<u8>)>,
    sends: Vec<Mail>,
    emits: Vec<(usize, Vec<u8>)>,
}

/// What a step uses up.
#[derive(Clone, Copy)]
pub(super) enum Cost {
    Nothing,
    /// The message at this place in `State::mail`.
    Message(usize),
    /// The same, and one more on a counter.
    Loss(usize, usize),
    /// One of this declaration's crashes or restarts.
    Fault(usize),
}

impl Effect {
    fn bare(ending: Ending) -> Effect {
        Effect {
            rule: None,
            arguments: Vec::new(),
            sites: Vec::new(),
            ending,
            local: Vec::new(),
            born: Vec::new(),
            sends: Vec::new(),
            emits: Vec::new(),
        }
    }

    fn of(model: &Model, instance: usize, branch: Branch) -> Effect {
        let mut effect = Effect { rule: branch.rule, ..Effect::bare(branch.ending) };
        let effects = branch.effects;
        effect.sites.extend(branch.rule.map(|rule| rule as u32).iter().chain(&effects.arms));
        if let Some((rule, frame)) = branch.rule.zip(branch.frame) {
            let arguments = model.rules[rule].arguments().into_iter();
            effect.arguments = arguments.map(|(slot, ty)| branch.heap.value(ty, frame[slot])).collect();
        }
        if effect.ending != Ending::Done {
            return effect;
        }
        for (field, &value) in model.actor_of(instance).fields.iter().zip(branch.after) {
            branch.heap.write(&field.ty, value, &mut effect.local);
        }
        let number = |(actor, index): (u32, u32)| model.actors[actor as usize].first_instance() + index as usize;
        for (address, state) in &effects.spawns {
            effect.born.push((number(*address), effects.bytes[state.clone()].to_vec()));
        }
        for (from, to, message) in &effects.sends {
            let message = effects.bytes[message.clone()].to_vec();
            effect.sends.push(Mail::new(number(*from), number(*to), message));
        }
        effect.sends.sort_by_key(|mail| mail.channel(model));
        for (from, message) in &effects.emits {
            effect.emits.push((number(*from), effects.bytes[message.clone()].to_vec()));
        }
        effect
    }
}

impl<'m> Stepper<'m> {
    pub fn new(model: &'m Model, budget: Budget) -> Self {
        let assumptions = Assumptions::new(model, &budget);
        Stepper { model, interpreter: Interpreter::new(model, budget.clone()), assumptions, budget }
    }

    /// Every step of a state: for each instance its actions, then its mail, then its faults; and last the idle actions and the tick.
    pub fn transitions(&mut self, state: &State) -> Result<Vec<Transition>, GaveUp> {
        let model = self.model;
        let actors = || (0..model.instances.len()).filter(|&instance| !model.actor_of(instance).is_monitor());
        let mut found = self.some_steps(state, &vec![true; model.instances.len()], &|_| true, &|_| true)?;
        let mut waiting = Vec::new();
        // Actors: "only when no delivery and no fair action, anywhere, would change the state".
        if model.idle_action().is_some() && !found.iter().any(Transition::is_busy) {
            for instance in actors().filter(|&instance| state.is_live(model, instance)) {
                self.actions(state, instance, true, &mut waiting)?;
            }
        }
        if model.is_timed() && !found.iter().any(|step| step.is_urgent) {
            waiting.extend(self.tick(state)?);
        }
        found.extend(self.assumed(waiting)?);
        Ok(found)
    }

    /// The steps of some instances, but for idle actions: with only the deliveries of some messages, and the drops at some places.
    pub fn some_steps(
        &mut self,
        state: &State,
        instances: &[bool],
        delivers: &dyn Fn(&Mail) -> bool,
        drops: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<Transition>, GaveUp> {
        let model = self.model;
        let mut found = Vec::new();
        for instance in (0..instances.len()).filter(|&own| instances[own] && !model.actor_of(own).is_monitor()) {
            if state.is_live(model, instance) {
                self.actions(state, instance, false, &mut found)?;
            }
            let mut start = state.mail.partition_point(|mail| mail.receiver < instance);
            while let Some(first) = state.mail.get(start).filter(|mail| mail.receiver == instance) {
                let queue = state.queue_for(model, first);
                self.deliveries(state, start, queue, delivers, &mut found)?;
                self.drops(state, start, queue, drops, &mut found)?;
                start += queue.len();
            }
            self.faults(state, instance, &mut found)?;
        }
        self.assumed(found)
    }

    /// Assumptions: a step into a state that breaks one is not enabled, and fails if that one faults.
    fn assumed(&mut self, steps: Vec<Transition>) -> Result<Vec<Transition>, GaveUp> {
        let mut kept = Vec::new();
        for step in steps {
            match step.state().map_or(Ok(None), |state| self.assumptions.breach(state))? {
                None => kept.push(step),
                Some(Breach::False(_)) => {}
                Some(Breach::Fault(failure)) => {
                    kept.push(Transition { target: Target::Failure(failure), changes: true, ..step })
                }
            }
        }
        Ok(kept)
    }

    /// Time: one off each running timer, and one onto each age below its limit, if that changes something.
    fn tick(&mut self, state: &State) -> Result<Option<Transition>, GaveUp> {
        let model = self.model;
        let mut next = state.clone();
        let is_timed =
            |&instance: &usize| !model.actor_of(instance).timers.is_empty() && state.is_live(model, instance);
        for instance in (0..model.instances.len()).filter(is_timed) {
            for effect in self.run(state, instance, Stimulus::Tick)?.1 {
                next.locals[instance] = effect.local;
            }
        }
        for mail in &mut next.mail {
            mail.age = model.link(mail.sender, mail.receiver).older(mail.age);
        }
        Ok((next != *state).then(|| Transition {
            label: Label { kind: StepKind::Tick, instance: 0, rule: None, arguments: Vec::new(), mail: None },
            is_fair: true,
            changes: true,
            is_urgent: false,
            sites: Vec::new(),
            sends: Vec::new(),
            lost: Vec::new(),
            emits: Vec::new(),
            target: Target::State(next),
        }))
    }

    /// Properties: what is left waiting, if a state with these steps is deadlocked.
    pub fn deadlock(&self, state: &State, steps: &[Transition]) -> Option<Stuck> {
        let model = self.model;
        if steps.iter().any(|step| step.changes && step.label.kind.is_progress()) {
            return None;
        }
        let waits = |&instance: &usize| {
            let behavior = model.actor_of(instance).behaviors.get(state.behavior(model, instance));
            state.is_live(model, instance) && behavior.is_some_and(|behavior| behavior.waiting)
        };
        let is_delivered = |mail: &Mail| {
            steps.iter().any(|step| {
                step.label.kind == StepKind::Deliver && step.label.mail.as_ref().is_some_and(|own| own.is_like(mail))
            })
        };
        let is_stuck = |mail: &&Mail| mail.delivery(model) != Delivery::Keeps && !is_delivered(mail);
        let waiting = (0..model.instances.len()).find(waits).map(Stuck::Waiting);
        waiting.or_else(|| state.mail.iter().find(is_stuck).cloned().map(Stuck::Undelivered))
    }

    /// Where the first message that is not deferred is, of those that share a queue with `fellow`.
    pub fn head(&mut self, state: &State, fellow: &Mail) -> Result<Option<usize>, GaveUp> {
        let model = self.model;
        for (at, mail) in state.mail.iter().enumerate().filter(|(_, mail)| mail.channel(model) == fellow.channel(model))
        {
            let stimulus = Stimulus::Message { sender: mail.sender, bytes: &mail.message };
            if state.parting(model, mail).is_none() && self.run(state, mail.receiver, stimulus)?.0 != Offer::Deferred {
                return Ok(Some(at));
            }
        }
        Ok(None)
    }

    /// Runs one instance's code.
    pub(super) fn run(
        &mut self,
        state: &State,
        instance: usize,
        stimulus: Stimulus,
    ) -> Result<(Offer, Vec<Effect>), GaveUp> {
        self.poll()?;
        let model = self.model;
        let mut effects = Vec::new();
        let mut local = &state.locals[instance][..];
        let field = |heap: &mut Heap, _, ty: &Type| heap.read(ty, &mut local);
        let report = |branch: Branch| effects.push(Effect::of(model, instance, branch));
        let census = if model.actors.iter().any(|actor| actor.is_spawned()) { state.census(model) } else { Vec::new() };
        let offer = self.interpreter.run(instance, field, &census, stimulus, report)?;
        Ok((offer, effects))
    }

    fn poll(&self) -> Result<(), GaveUp> {
        if self.budget.is_spent() { Err(GaveUp::Stopped) } else { Ok(()) }
    }

    fn actions(
        &mut self,
        state: &State,
        instance: usize,
        idle: bool,
        found: &mut Vec<Transition>,
    ) -> Result<(), GaveUp> {
        let mut splits = rustc_hash::FxHashSet::default();
        for effect in self.run(state, instance, Stimulus::Actions { idle })?.1 {
            let kind = effect.rule.map_or(StepKind::Action, |rule| StepKind::of_rule(self.model, rule));
            // The keeper chooses each split twice, once by each side.
            if kind != StepKind::Split || splits.insert(effect.local.clone()) {
                found.extend(self.apply(state, (kind, instance, None), &effect, Cost::Nothing)?);
            }
        }
        Ok(())
    }

    /// Network: a queue offers its first message that is not deferred, and a bag any. `start` is its place in the mail.
    fn deliveries(
        &mut self,
        state: &State,
        start: usize,
        queue: &[Mail],
        is_wanted: &dyn Fn(&Mail) -> bool,
        found: &mut Vec<Transition>,
    ) -> Result<(), GaveUp> {
        let model = self.model;
        let keeps_order = model.link(queue[0].sender, queue[0].receiver).keeps_order();
        for (at, mail) in distinct(model, queue).filter(|(_, mail)| state.parting(model, mail).is_none()) {
            let is_wanted = is_wanted(mail);
            if !is_wanted && !keeps_order {
                continue;
            }
            let stimulus = Stimulus::Message { sender: mail.sender, bytes: &mail.message };
            let effects = match self.run(state, mail.receiver, stimulus)? {
                (Offer::Deferred, _) => continue,
                _ if !is_wanted => break,
                (Offer::Taken, effects) => effects,
                (Offer::Unmatched, _) => {
                    let failure = unhandled(model, mail.receiver, state.behavior(model, mail.receiver), &mail.message);
                    vec![Effect::bare(Ending::Failed(Box::new(failure)))]
                }
            };
            let used = (StepKind::Deliver, Cost::Message(start + at));
            let ways = match mail.delivery(model) {
                Delivery::Consumes => vec![used],
                Delivery::Keeps => vec![(StepKind::Deliver, Cost::Nothing)],
                Delivery::MayRepeat => vec![used, (StepKind::Duplicate, Cost::Nothing)],
            };
            for (kind, cost) in ways {
                for effect in &effects {
                    found.extend(self.apply(state, (kind, mail.receiver, Some(mail)), effect, cost)?);
                }
            }
            if keeps_order {
                break;
            }
        }
        Ok(())
    }

    /// Network: a lossy link may drop any message. Faults: so may a crashed sender's bag, and its queue its last one.
    fn drops(
        &mut self,
        state: &State,
        start: usize,
        queue: &[Mail],
        is_wanted: &dyn Fn(usize) -> bool,
        found: &mut Vec<Transition>,
    ) -> Result<(), GaveUp> {
        let model = self.model;
        for (at, mail) in distinct(model, queue).filter(|(at, mail)| is_wanted(start + at) && !mail.is_reliable(model))
        {
            let link = model.link(mail.sender, mail.receiver);
            let is_last =
                || queue[at + 1..].iter().all(|later| later.sender != mail.sender || later.is_reliable(model));
            let is_orphan = || state.status(model, mail.sender) == Some(CRASHED) && (!link.keeps_order() || is_last());
            let cost = match model.loss_counter(link) {
                _ if link.loses_freely() || is_orphan() => Cost::Message(start + at),
                Some((counter, most)) if state.counters[counter] < most => Cost::Loss(start + at, counter),
                _ => continue,
            };
            let nothing = Effect { local: state.locals[mail.receiver].clone(), ..Effect::bare(Ending::Done) };
            found.extend(self.apply(state, (StepKind::Drop, mail.receiver, Some(mail)), &nothing, cost)?);
        }
        Ok(())
    }

    fn faults(&mut self, state: &State, instance: usize, found: &mut Vec<Transition>) -> Result<(), GaveUp> {
        let model = self.model;
        for (id, fault) in model.faults.iter().enumerate() {
            let (kind, hook, statuses) = match fault.kind {
                FaultKind::Crash => (StepKind::Crash, Hook::Crash, &[LIVE][..]),
                FaultKind::Restart => (StepKind::Restart, Hook::Restart, &[LIVE, CRASHED][..]),
            };
            let is_down = |&other: &usize| state.status(model, other) == Some(CRASHED);
            let is_due = fault.actor == model.instances[instance]
                && match &fault.limit {
                    FaultLimit::InAll(quota) => state.counters[id] < *quota.most.given() as u64,
                    FaultLimit::AtOnce(quota) => {
                        model.actor_of(instance).instances().filter(is_down).count() < *quota.most.given()
                    }
                    FaultLimit::Unlimited => true,
                };
            if is_due && state.status(model, instance).is_some_and(|status| statuses.contains(&status)) {
                for effect in self.run(state, instance, Stimulus::Hook(hook))?.1 {
                    found.extend(self.apply(state, (kind, instance, None), &effect, Cost::Fault(id))?);
                }
            }
        }
        Ok(())
    }

    /// The step that a branch makes, unless a full queue holds it up.
    pub(super) fn apply(
        &mut self,
        state: &State,
        (kind, instance, mail): (StepKind, usize, Option<&Mail>),
        effect: &Effect,
        cost: Cost,
    ) -> Result<Option<Transition>, GaveUp> {
        self.poll()?;
        let model = self.model;
        let mut lost = Vec::new();
        let target = match &effect.ending {
            Ending::Failed(failure) => Target::Failure((**failure).clone()),
            Ending::Cut(span) => Target::Cut(*span),
            Ending::Done => {
                let mut next = after_code(model, state, instance, effect, cost);
                if kind == StepKind::Split {
                    next.mail = next.mail.iter().filter(|mail| !next.severs(model, mail)).cloned().collect();
                }
                let may_wait = !matches!(cost, Cost::Fault(_));
                match self.watch(&mut next, &effect.emits)? {
                    Some(failure) => Target::Failure(failure),
                    None if post(model, &mut next, &effect.sends, may_wait, &mut lost) => Target::State(next),
                    None => return Ok(None),
                }
            }
        };
        let differs = |next: &State| {
            let moved = |instance: usize| {
                !model.actor_of(instance).is_monitor() && next.locals[instance] != state.locals[instance]
            };
            (0..next.locals.len()).any(moved) || next.mail != state.mail || next.counters != state.counters
        };
        let fairness = effect.rule.and_then(|rule| model.rules[rule].own_fairness());
        let is_overdue = mail.is_some_and(|mail| model.link(mail.sender, mail.receiver).is_overdue(mail.age));
        Ok(Some(Transition {
            label: Label {
                kind,
                instance,
                rule: effect.rule,
                arguments: effect.arguments.clone(),
                mail: mail.map(Mail::ageless),
            },
            is_fair: kind == StepKind::Deliver || fairness.is_some_and(|fairness| fairness != Fairness::Plain),
            changes: target.state().is_none_or(differs),
            is_urgent: kind == StepKind::Timeout || kind == StepKind::Deliver && is_overdue,
            sites: effect.sites.clone(),
            sends: effect.sends.clone(),
            lost,
            emits: effect.emits.clone(),
            target,
        }))
    }

    /// Actors: each monitor handles each emit, in order, and skips what no handler matches.
    fn watch(&mut self, state: &mut State, emits: &[(usize, Vec<u8>)]) -> Result<Option<Failure>, GaveUp> {
        let model = self.model;
        for monitor in model.actors.iter().filter(|actor| actor.is_monitor()).flat_map(|actor| actor.instances()) {
            for (sender, bytes) in emits {
                match self.run(state, monitor, Stimulus::Message { sender: *sender, bytes })?.1.pop() {
                    Some(Effect { ending: Ending::Failed(failure), .. }) => return Ok(Some(*failure)),
                    Some(effect) => state.locals[monitor] = effect.local,
                    None => {}
                }
            }
        }
        Ok(None)
    }
}

/// The last of each row of equal messages, with its place. To take any of them out has the same result.
/// Of those in a bag that differ only in age, only the oldest can be taken out.
fn distinct<'q>(model: &Model, queue: &'q [Mail]) -> impl Iterator<Item = (usize, &'q Mail)> {
    let link = model.link(queue[0].sender, queue[0].receiver);
    let has_ages = !link.keeps_order() && link.is_timed();
    let is_oldest =
        move |mail: &Mail| !has_ages || !queue.iter().any(|other| other.age > mail.age && other.is_like(mail));
    queue.iter().enumerate().filter(move |&(at, mail)| queue.get(at + 1) != Some(mail) && is_oldest(mail))
}

/// The state once a branch has run, but before the monitors and the network take its effects.
fn after_code(model: &Model, state: &State, instance: usize, effect: &Effect, cost: Cost) -> State {
    let mut next = state.clone();
    match cost {
        Cost::Nothing => {}
        Cost::Message(at) => _ = next.mail.remove(at),
        Cost::Loss(at, counter) => {
            next.mail.remove(at);
            next.counters[counter] += 1;
        }
        Cost::Fault(id) => next.counters[id] += u64::from(model.faults[id].is_counted()),
    }
    next.locals[instance].clone_from(&effect.local);
    for (born, local) in &effect.born {
        next.locals[*born].clone_from(local);
    }
    if !next.is_live(model, instance) {
        next.mail.retain(|mail| mail.receiver != instance);
    }
    next
}

/// Network: the sends join their channels one by one. Says whether they can, or must wait for room.
fn post(model: &Model, state: &mut State, sends: &[Mail], may_wait: bool, lost: &mut Vec<(Mail, Loss)>) -> bool {
    let mut joining = Vec::new();
    for burst in sends.chunk_by(|a, b| a.channel(model) == b.channel(model)) {
        let before = state.queue_for(model, &burst[0]);
        let link = model.link(burst[0].sender, burst[0].receiver);
        let mut added: Vec<Mail> = Vec::new();
        for mail in burst {
            let there = || before.iter().chain(&added);
            let load = || there().filter(|other| !other.is_reliable(model)).count();
            let full =
                link.capacity().filter(|(capacity, _)| !mail.is_reliable(model) && load() >= *capacity.most.given());
            match full.map(|(_, overflow)| overflow) {
                _ if !state.is_live(model, mail.receiver) => lost.push((mail.clone(), Loss::DeadReceiver)),
                _ if state.severs(model, mail) => lost.push((mail.clone(), Loss::Partition)),
                _ if mail.delivery(model) == Delivery::Keeps && there().any(|other| other == mail) => {}
                Some(Overflow::Loses) => lost.push((mail.clone(), Loss::FullQueue)),
                Some(Overflow::Waits) if may_wait => return false,
                Some(Overflow::Waits) | None => added.push(mail.clone()),
            }
        }
        joining.append(&mut added);
    }
    if !joining.is_empty() {
        state.mail.append(&mut joining);
        state.sort_mail(model);
    }
    true
}
