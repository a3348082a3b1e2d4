//! Partial-order reduction: in each state, take only the steps of a small closed set of instances (Valmari's stubborn sets).
//!
//! Whom an instance may still send to is learnt from the steps seen so far. If such a fact grows after a state was
//! reduced by it, the search is stale and starts again. P1 to P17 name the arguments in docs/reductions.md.

use super::control::Controls;
use crate::model::{Delivery, Fairness, FaultKind, FaultLimit, Link};
use crate::observe::{Observer, Source};
use crate::semantics::StepKind;
use crate::system::{Move, Moves, Status, System};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A set of instances.
pub type Set = u128;

pub const MAX_INSTANCES: usize = Set::BITS as usize;

fn set_of(instances: impl IntoIterator<Item = usize>) -> Set {
    instances.into_iter().fold(0, |set, instance| set | 1 << instance)
}

#[inline]
fn members(mut set: Set) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        first
    })
}

/// What an instance in one control state may do, now or later.
#[derive(Default)]
struct Future {
    sends_to: Set,
    spawns: bool,
    /// The control states that lead to this one.
    sources: Vec<usize>,
    is_relied_on: AtomicBool,
}

pub struct Por {
    futures: Vec<Future>,
    /// The probes whose values must not be hidden by a change of order.
    visible: Vec<usize>,
    /// For each step in the tables: whether it may not be taken early.
    is_visible: Vec<bool>,
    watched_inboxes: Set,
    /// The instances that can crash, and those that can also come back.
    mortal: Set,
    revivable: Set,
    /// The instances of each actor that has `at once`.
    rivals: Vec<Set>,
    is_timed: bool,
    pub is_stale: bool,
}

#[derive(Default)]
pub struct Scratch {
    /// For each instance: those that a closed set must have with it,
    needs: Vec<Set>,
    /// those that it may still send to,
    reach: Vec<Set>,
    /// and those that may still send to it.
    senders: Vec<Set>,
}

impl Por {
    pub fn new(system: &System, observer: &Observer, visible: Vec<usize>) -> Por {
        let model = system.model();
        let may = |kind| {
            set_of(
                model
                    .faults
                    .iter()
                    .filter(|fault| fault.kind == kind && fault.is_possible())
                    .flat_map(|fault| model.actors[fault.actor].instances()),
            )
        };
        let read =
            visible.iter().flat_map(|&probe| &observer.probes()[probe].features.list).filter_map(
                |feature| match feature.source {
                    Source::Mail(receiver, _) => Some(receiver),
                    Source::Local(_) => None,
                },
            );
        let watched_inboxes =
            set_of(read.flat_map(|receiver| system.actors().filter(move |&instance| receiver.covers(model, instance))));
        let mortal = may(FaultKind::Crash);
        let revivable = may(FaultKind::Crash) & may(FaultKind::Restart);
        let at_once = model.faults.iter().filter(|fault| matches!(fault.limit, FaultLimit::AtOnce(_)));
        Por {
            rivals: at_once.map(|fault| set_of(model.actors[fault.actor].instances())).collect(),
            is_timed: model.is_timed(),
            futures: Vec::new(),
            visible,
            is_visible: Vec::new(),
            watched_inboxes,
            mortal,
            revivable,
            is_stale: false,
        }
    }

    pub fn start_again(&mut self) {
        self.is_stale = false;
        self.futures.iter_mut().for_each(|future| *future.is_relied_on.get_mut() = false);
    }

    /// Learns from the steps that are new since the last call.
    pub fn learn(&mut self, system: &System, observer: &Observer, controls: &Controls) {
        self.futures.resize_with(controls.len(), Future::default);
        for step in &system.steps()[self.is_visible.len()..] {
            let instance = step.instance();
            if !system.is_actor(instance) {
                self.is_visible.push(true);
                continue;
            }
            let spawns = step.spawns();
            let shows = self.visible.iter().any(|&probe| observer.tells_apart(probe, instance, step.from, step.to));
            // P10: what a property or a monitor can see keeps its order, and so does the numbering of new instances.
            self.is_visible.push(shows || spawns || step.emits());
            // P5: a send to itself races with those of others only in a mailbox.
            let has_mailbox = system.model().link(instance, instance).is_shared();
            let sends_to = set_of(
                system
                    .receivers(step)
                    .filter(|&receiver| receiver != instance || has_mailbox)
                    .flat_map(|receiver| controls.orbits[receiver].clone()),
            );
            let from = controls.of(instance, step.from);
            let to = controls.of(instance, step.to);
            if from != to && !self.futures[to].sources.contains(&from) {
                self.futures[to].sources.push(from);
            }
            self.grow(from, sends_to | self.futures[to].sends_to, spawns || self.futures[to].spawns);
        }
    }

    fn grow(&mut self, control: usize, sends_to: Set, spawns: bool) {
        let mut pending = vec![control];
        while let Some(future) = pending.pop().map(|control| &mut self.futures[control]) {
            if sends_to & !future.sends_to != 0 || spawns && !future.spawns {
                future.sends_to |= sends_to;
                future.spawns |= spawns;
                self.is_stale |= *future.is_relied_on.get_mut();
                pending.extend(&future.sources);
            }
        }
    }

    /// The instances with the fewest moves that can stand for all, if that leaves some out.
    pub fn choose(
        &self,
        system: &System,
        controls: &Controls,
        key: &[u64],
        moves: &Moves,
        is_taken: impl Fn(usize) -> bool,
        scratch: &mut Scratch,
    ) -> Option<Set> {
        // The instances that have a move which changes something, and those that may not be in a closed set.
        let mut active: Set = 0;
        let mut visible: Set = 0;
        for made in &moves.list {
            active |= Set::from(!made.is_loop) << made.instance;
            visible |= Set::from(made.step.is_some_and(|step| self.is_visible[step.index()])) << made.instance;
        }
        // P10: what others emit or spawn can enable a blocked branch that does so too, or make it fail.
        let blocked = moves.blocked.iter().copied().chain(moves.assumed_away.iter().filter_map(|blocked| blocked.1));
        for step in blocked.map(|step| &system.steps()[step.index()]) {
            visible |= Set::from(step.emits() || step.spawns()) << step.instance();
        }
        // P17: a tick touches every instance, so the key must be one that time waits for.
        let keyed = with_keys(system, &moves.list, |at| is_taken(at) && (moves.list[at].is_urgent || !self.is_timed))
            & !visible
            & !self.watched_inboxes;
        if keyed == 0 || active.count_ones() < 2 {
            return None;
        }

        let future = |instance| &self.futures[controls.of(instance, system.id(key, instance))];
        scratch.reach.clear();
        scratch.reach.extend(system.actors().map(|instance| future(instance).sends_to));
        let spawners = set_of(system.actors().filter(|&instance| future(instance).spawns));
        self.find_needs(system, key, moves, spawners, scratch);
        // P10: a send to an inbox that a property reads, or a delivery from one, is seen.
        for instance in system.actors() {
            visible |= Set::from((scratch.reach[instance] | 1 << instance) & self.watched_inboxes != 0) << instance;
        }

        let closed = |seed| closure(seed, &scratch.needs, visible).filter(|set| active & !set != 0);
        let size = |set: &Set| moves.list.iter().filter(|made| !made.is_loop && set >> made.instance & 1 == 1).count();
        let best = members(keyed).filter_map(closed).min_by_key(size)?;
        // To read first keeps the threads from fighting over the flags' cache lines.
        for future in system.actors().map(future).filter(|future| !future.is_relied_on.load(Relaxed)) {
            future.is_relied_on.store(true, Relaxed);
        }
        Some(best)
    }

    /// Works out, for each instance, those that must be in any closed set that it is in.
    fn find_needs(&self, system: &System, key: &[u64], moves: &Moves, spawners: Set, scratch: &mut Scratch) {
        let network = &system.model().network;
        let Scratch { needs, reach, senders } = scratch;
        senders.clear();
        senders.resize(reach.len(), 0);
        for sender in system.actors() {
            for receiver in members(reach[sender]) {
                senders[receiver] |= 1 << sender;
            }
        }

        // P1: a new message is a new step. But what is sent behind a queue's next message makes no difference yet,
        // unless (P3) it may find no room and be lost.
        senders.clone_into(needs);
        for made in moves.list.iter().filter(|made| made.kind == StepKind::Deliver) {
            let Some(letter) = system.letter_of(made) else { continue };
            let link = system.model().link(letter.sender(), made.instance());
            if link.keeps_order() && !link.overflows() {
                needs[made.instance()] &= if network.all(Link::is_shared) { 0 } else { !(1 << letter.sender()) };
            }
        }

        // P2: a delivery by a receiver would enable a branch that waits for room.
        for step in &moves.blocked {
            let instance = system.steps()[step.index()].instance();
            needs[instance] |= reach[instance];
        }

        // P3: the order of a send and its receiver's steps decides what is lost. P4: or, if the receiver can crash
        // and restart, whether the message vanishes.
        let racing =
            if network.any(|link| link.overflows() || link.drops_race_sends()) { Set::MAX } else { self.revivable };
        for instance in system.actors() {
            needs[instance] |= reach[instance] & racing;
            // P7: a new instance may send to anyone.
            needs[instance] |= spawners;
            // P5: all who send to one mailbox race for its queue.
            if network.any(Link::is_shared) {
                let receivers = reach[instance] | Set::from(sends_to_itself(system, moves, instance)) << instance;
                needs[instance] |= members(receivers).fold(0, |rivals, receiver| rivals | senders[receiver]);
            }
        }

        // P16: one's restart lets another crash.
        for &rivals in &self.rivals {
            members(rivals).for_each(|instance| needs[instance] |= rivals);
        }

        // P6: a sender's crash lets its messages be lost, and its restart ends that.
        for channel in system.channels().iter().filter(|_| self.mortal != 0) {
            for sender in channel.runs(system.id(key, channel.field)).iter().map(|run| run.letter.sender()) {
                needs[channel.receiver] |= self.mortal & 1 << sender;
                needs[sender] |= Set::from(system.local(key, sender).status == Status::Crashed) << channel.receiver;
            }
        }
    }
}

/// An instance and all that it needs, unless one of those is `barred`.
#[inline]
fn closure(seed: usize, needs: &[Set], barred: Set) -> Option<Set> {
    let mut set: Set = 0;
    let mut new: Set = 1 << seed;
    while new != 0 {
        if new & barred != 0 {
            return None;
        }
        set |= new;
        new = members(new).fold(0, |needed, member| needed | needs[member]) & !set;
    }
    Some(set)
}

/// P9: the instances that have a *key*, which is a fair step that is not idle, and all of whose branches are firm.
fn with_keys(system: &System, moves: &[Move], is_taken: impl Fn(usize) -> bool) -> Set {
    let class = |made: &Move| (made.instance, made.kind, made.letter, system.step_of(made).and_then(|step| step.class));
    let is_idle = |made: &Move| {
        let rule = system.step_of(made).and_then(|step| step.rule());
        rule.is_some_and(|rule| system.model().rules[rule].fairness() == Some(Fairness::Idle))
    };
    let mut found = 0;
    for made in moves.iter().filter(|made| made.stirs()) {
        let is_branch = |other: &Move| other.instance == made.instance && other.is_fair && class(other) == class(made);
        let mut branches = moves.iter().enumerate().filter(|(_, other)| is_branch(other));
        let is_new = found & 1 << made.instance == 0;
        if is_new && !is_idle(made) && branches.all(|(at, branch)| is_taken(at) && is_firm(system, branch)) {
            found |= 1 << made.instance;
        }
    }
    found
}

/// Whether a move is sure to stay enabled, and to change something, until its instance moves.
fn is_firm(system: &System, made: &Move) -> bool {
    let consumes = system.letter_of(made).is_some_and(|letter| {
        let link = system.model().link(letter.sender(), made.instance());
        made.kind == StepKind::Deliver && link.delivery(letter.reliable) != Delivery::Keeps
    });
    made.changes && (consumes || system.step_of(made).is_some_and(|step| step.from != step.to))
}

/// Whether one of an instance's branches does so now, or would if there were room.
fn sends_to_itself(system: &System, moves: &Moves, instance: usize) -> bool {
    let steps = moves.list.iter().filter_map(|made| made.step).chain(moves.blocked.iter().copied());
    let mut own = steps.map(|step| &system.steps()[step.index()]).filter(|step| step.instance() == instance);
    own.any(|step| system.sends_to_itself(step))
}
