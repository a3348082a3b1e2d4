//! Partial-order reduction: in each state, take only the steps of a small closed set of instances (Valmari's stubborn sets).
//!
//! Whom an instance may still send to is learnt from the steps seen so far. If such a fact grows after a state was
//! reduced by it, the search is stale and starts again. `docs/reductions.md` says why the conditions suffice.

use super::control::Controls;
use crate::model::{Delivery, FaultKind, Link};
use crate::observe::{Observer, Source};
use crate::system::{Kind, Move, Moves, Status, System};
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
    pub is_stale: bool,
}

#[derive(Default)]
pub struct Scratch {
    needs: Vec<Set>,
    reach: Vec<Set>,
    senders: Vec<Set>,
}

impl Por {
    pub fn new(system: &System, observer: &Observer, visible: Vec<usize>) -> Por {
        let model = system.model;
        let may = |kind| {
            set_of(
                model
                    .faults
                    .iter()
                    .filter(|fault| fault.kind == kind && *fault.most.given() > 0)
                    .flat_map(|fault| model.actors[fault.actor].instances()),
            )
        };
        let read =
            visible.iter().flat_map(|&probe| &observer.probes[probe].features.list).filter_map(|feature| match feature
                .source
            {
                Source::Mail(receiver, _) => Some(receiver),
                Source::Local(_) => None,
            });
        let watched_inboxes =
            set_of(read.flat_map(|receiver| {
                (0..system.first_monitor).filter(move |&instance| receiver.covers(model, instance))
            }));
        let (mortal, revivable) = (may(FaultKind::Crash), may(FaultKind::Crash) & may(FaultKind::Restart));
        Por {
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
        for step in &system.steps[self.is_visible.len()..] {
            let (instance, rare) = (step.instance as usize, step.rare.as_deref());
            if instance >= system.first_monitor {
                self.is_visible.push(true);
                continue;
            }
            let spawns = rare.is_some_and(|rare| !rare.born.is_empty() || rare.cut.is_some());
            let shows = self.visible.iter().any(|&probe| observer.tells_apart(probe, instance, step.from, step.to));
            self.is_visible.push(shows || spawns || rare.is_some_and(|rare| rare.emits.is_some()));
            let receivers = system.sends_of(step).iter().map(|sent| system.channels[sent.0 as usize].receiver);
            let sends_to = set_of(
                receivers
                    .filter(|&receiver| receiver != instance)
                    .flat_map(|receiver| controls.orbits[receiver].clone()),
            );
            let (from, to) = (controls.of(instance, step.from), controls.of(instance, step.to));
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
                (future.sends_to, future.spawns) = (future.sends_to | sends_to, future.spawns | spawns);
                self.is_stale |= *future.is_relied_on.get_mut();
                pending.extend(&future.sources);
            }
        }
    }

    /// Whether a move is sure to stay enabled, and to change something, until its instance moves.
    fn is_firm(system: &System, made: &Move, is_taken: bool) -> bool {
        let step = &system.steps[made.step as usize];
        let consumes = made.kind == Kind::Deliver && {
            let letter = system.instances[made.instance as usize].letters[made.letter as usize];
            system.model.link(letter.sender as usize, made.instance as usize).delivery(letter.reliable)
                != Delivery::Keeps
        };
        is_taken && made.changes && (step.from != step.to || consumes)
    }

    /// The instances that have a key: a fair step with only firm branches.
    fn with_keys(system: &System, moves: &[Move], is_taken: impl Fn(usize) -> bool) -> Set {
        let class = |made: &Move| (made.instance, made.kind, made.letter, system.steps[made.step as usize].class);
        let is_due = |made: &Move| {
            made.is_fair
                && system
                    .model
                    .rules
                    .get(system.steps[made.step as usize].rule as usize)
                    .is_none_or(|rule| rule.fairness() != Some(crate::model::Fairness::Idle))
        };
        let mut found = 0;
        for made in moves.iter().filter(|made| made.stirs()) {
            let mut branches = moves
                .iter()
                .enumerate()
                .filter(|(_, other)| other.instance == made.instance && other.is_fair && class(other) == class(made));
            if found & 1 << made.instance == 0
                && is_due(made)
                && branches.all(|(at, branch)| Self::is_firm(system, branch, is_taken(at)))
            {
                found |= 1 << made.instance;
            }
        }
        found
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
        let (network, count, Scratch { needs, reach, senders }) =
            (&system.model.network, system.first_monitor, scratch);
        let (mut active, mut visible) = (0 as Set, 0 as Set);
        for made in &moves.list {
            active |= Set::from(!made.is_loop) << made.instance;
            visible |= Set::from(self.is_visible.get(made.step as usize) == Some(&true)) << made.instance;
        }
        let keyed = Self::with_keys(system, &moves.list, is_taken) & !visible & !self.watched_inboxes;
        if keyed == 0 || active.count_ones() < 2 {
            return None;
        }
        let future = |instance| &self.futures[controls.of(instance, system.id(key, instance))];
        let spawners = set_of((0..count).filter(|&instance| future(instance).spawns));
        reach.clear();
        reach.extend((0..count).map(|instance| future(instance).sends_to));
        senders.clear();
        senders.resize(count, 0);
        (0..count).for_each(|sender| members(reach[sender]).for_each(|receiver| senders[receiver] |= 1 << sender));
        senders.clone_into(needs);
        // What is sent behind a queue's next message makes no difference yet.
        for made in moves.list.iter().filter(|made| made.kind == Kind::Deliver) {
            let receiver = made.instance as usize;
            let sender = system.instances[receiver].letters[made.letter as usize].sender;
            let link = system.model.link(sender as usize, receiver);
            if link.keeps_order() && !link.overflows() {
                needs[receiver] &= if network.all(Link::is_shared) { 0 } else { !(1 << sender) };
            }
        }
        for &(instance, _) in &moves.blocked {
            needs[instance as usize] |= reach[instance as usize];
        }
        for instance in 0..count {
            let races_receivers = network.any(|link| link.overflows() || link.drops_race_sends());
            needs[instance] |= spawners | reach[instance] & if races_receivers { Set::MAX } else { self.revivable };
            if network.any(Link::is_shared) {
                needs[instance] |=
                    members(reach[instance] | Set::from(self.sends_to_self(system, moves, instance)) << instance)
                        .fold(0, |set, receiver| set | senders[receiver]);
            }
            visible |= Set::from((reach[instance] | 1 << instance) & self.watched_inboxes != 0) << instance;
        }
        // A sender's crash lets its messages be lost, and its restart ends that.
        for channel in system.channels.iter().filter(|_| self.mortal != 0) {
            for sender in channel.runs(system.id(key, channel.field)).iter().map(|run| run.letter.sender as usize) {
                needs[channel.receiver] |= self.mortal & 1 << sender;
                needs[sender] |= Set::from(system.local(key, sender).status == Status::Crashed) << channel.receiver;
            }
        }
        let closure = |seed: usize| {
            let (mut set, mut new) = (0 as Set, (1 as Set) << seed);
            while new != 0 && new & visible == 0 {
                set |= new;
                new = members(new).fold(0, |needed, member| needed | needs[member]) & !set;
            }
            (new == 0 && active & !set != 0).then_some(set)
        };
        let size = |set: &Set| moves.list.iter().filter(|made| !made.is_loop && set >> made.instance & 1 == 1).count();
        let best = members(keyed).filter_map(closure).min_by_key(size)?;
        (0..count)
            .map(future)
            .filter(|future| !future.is_relied_on.load(Relaxed))
            .for_each(|future| future.is_relied_on.store(true, Relaxed));
        Some(best)
    }

    fn sends_to_self(&self, system: &System, moves: &Moves, instance: usize) -> bool {
        let own = moves
            .list
            .iter()
            .map(|made| (made.instance, made.step))
            .chain(moves.blocked.iter().copied())
            .filter(|(own, _)| *own as usize == instance);
        let mut sends =
            own.filter_map(|(_, step)| system.steps.get(step as usize)).flat_map(|step| system.sends_of(step));
        sends.any(|sent| system.channels[sent.0 as usize].receiver == instance)
    }
}
