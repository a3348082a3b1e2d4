//! The moves of a model with time, partitions or assumptions. Here whether one move is enabled can depend on all the others.

use super::{Cell, ChannelId, Miss, Move, Moves, Status, System, column};
use crate::eval::{Builtin, Failure, bytes};
use crate::limits::GaveUp;
use crate::model::{Model, Partition};
use crate::semantics::{Assumptions, Breach, State, StepKind};
use fixedbitset::FixedBitSet;
use std::cell::{RefCell, RefMut};
use thread_local::ThreadLocal;

/// What the assumptions make of a move's target.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Admission {
    Allowed,
    /// By this one.
    Blocked(usize),
    Fails(Builtin),
}

type Admit<'a> = &'a mut dyn FnMut(&Move, &[u64]) -> Result<Admission, GaveUp>;

pub(super) struct World<'m> {
    model: &'m Model,
    /// Whether the model has any of these.
    pub has_say: bool,
    is_timed: bool,
    /// The instances that have timers.
    timed: Vec<usize>,
    /// For each rule: the kind of step that it makes, if it is an action or a timeout.
    kinds: Vec<StepKind>,
    /// For each actor that can be split.
    sides: Vec<Option<Sides>>,
    assumptions: ThreadLocal<RefCell<Assumptions<'m>>>,
}

struct Sides {
    /// The instance that keeps them.
    keeper: usize,
    is_lossy: bool,
    /// For each of its local states: the instances on one side.
    by_local: Vec<FixedBitSet>,
}

impl<'m> World<'m> {
    pub fn new(model: &'m Model) -> Self {
        let sides = |actor| {
            model.partition_between(actor, actor).map(|partition| Sides {
                keeper: model.actors[partition.keeper].first_instance(),
                is_lossy: partition.is_lossy,
                by_local: vec![FixedBitSet::new()],
            })
        };
        World {
            model,
            has_say: model.is_timed() || !model.partitions.is_empty() || !model.assumptions.is_empty(),
            is_timed: model.is_timed(),
            timed: (0..model.instances.len()).filter(|&instance| !model.actor_of(instance).timers.is_empty()).collect(),
            kinds: (0..model.rules.len()).map(|rule| StepKind::of_rule(model, rule)).collect(),
            sides: (0..model.actors.len()).map(sides).collect(),
            assumptions: ThreadLocal::new(),
        }
    }

    /// Is told of each new local state, in order.
    pub fn note_local(&mut self, instance: usize, state: &[u8]) {
        let Some(partition) = self.model.partition_kept_by(self.model.instances[instance]) else { return };
        let fields = bytes::values(self.model.actor_of(instance).fields.iter().map(|field| &field.ty), state);
        let first = self.model.actors[partition.family].first_instance();
        let side = Partition::one_side(&fields[Partition::SIDES]).map(|index| first + index).collect();
        if let Some(sides) = &mut self.sides[partition.family] {
            sides.by_local.push(side);
        }
    }
}

impl<'m> System<'m> {
    /// The sides that two instances are on, if they are not on one.
    #[inline]
    fn parting(&self, key: &[u64], a: usize, b: usize) -> Option<&Sides> {
        let actor = self.model.instances[a];
        let sides = self.world.sides[actor].as_ref().filter(|_| self.model.instances[b] == actor)?;
        let side = &sides.by_local[self.id(key, sides.keeper) as usize];
        (side.contains(a) != side.contains(b)).then_some(sides)
    }

    #[inline]
    pub(super) fn are_apart(&self, key: &[u64], a: usize, b: usize) -> bool {
        self.parting(key, a, b).is_some()
    }

    /// Whether a `lossy` partition lies between them.
    #[inline]
    pub(super) fn severs(&self, key: &[u64], a: usize, b: usize) -> bool {
        self.parting(key, a, b).is_some_and(|sides| sides.is_lossy)
    }

    pub(super) fn expand_in_world(&self, key: &[u64], out: &mut Moves, admit: Admit) -> Result<(), GaveUp> {
        // A move that changes nothing can still keep time from passing.
        let wants_loops = std::mem::replace(&mut out.wanted.loops, true);
        // Code has not run if an assumption blocks its step.
        let ran = (!self.model.assumptions.is_empty()).then(|| std::mem::take(&mut out.ran));
        let expanded = self.expand_in_turn(key, out, admit);
        if let Some(mut ran) = ran {
            ran.resize(self.paths.len(), false);
            out.list.iter().filter_map(|made| self.step_of(made)).for_each(|step| ran[step.path as usize] = true);
            out.ran = ran;
        }
        out.wanted.loops = wants_loops;
        if !wants_loops && out.list.iter().any(|made| made.is_loop) {
            out.retain(|made| !made.is_loop);
        }
        expanded
    }

    /// First the moves that wait for nothing, and then those that wait for them.
    fn expand_in_turn(&self, key: &[u64], out: &mut Moves, admit: Admit) -> Result<(), GaveUp> {
        let misses = out.misses.len();
        self.actors().for_each(|instance| self.expand_instance(key, instance, out));
        self.tell_kinds_apart(out);
        if out.misses.len() > misses {
            return Ok(());
        }
        self.assume_from(0, out, admit)?;

        let first_waiting = out.list.len();
        let may_tick = self.world.is_timed && !out.list.iter().any(|made| made.is_urgent);
        if self.has_idle && !out.list.iter().any(Move::is_busy) {
            self.expand_idle(key, out);
        }
        if may_tick {
            self.tick(key, out);
        }
        if out.misses.len() > misses { Ok(()) } else { self.assume_from(first_waiting, out, admit) }
    }

    /// The tables have timeouts, splits and heals among the actions.
    fn tell_kinds_apart(&self, out: &mut Moves) {
        for (at, made) in out.list.iter_mut().enumerate().filter(|(_, made)| made.kind == StepKind::Action) {
            let Some(rule) = self.step_of(made).and_then(|step| step.rule()) else { continue };
            made.kind = self.world.kinds[rule];
            made.is_urgent = made.kind == StepKind::Timeout;
            if made.kind == StepKind::Split && !made.is_dead_end {
                made.seen |= self.sever(&mut out.keys[at * out.words..][..out.words], &mut out.misses);
            }
        }
    }

    /// Removes what a `lossy` partition has just come between. Gives the marks that this changes.
    fn sever(&self, key: &mut [u64], misses: &mut Vec<Miss>) -> u64 {
        let mut seen = 0;
        for (id, channel) in self.channels.iter().enumerate() {
            let before = self.id(key, channel.field);
            let mut queue = before;
            let is_lost = |run: &super::channel::Copies| {
                !run.letter.reliable && self.severs(key, run.letter.sender(), channel.receiver)
            };
            while let Some(rest) = (channel.runs(queue).iter().position(is_lost))
                .and_then(|run| channel.rest(ChannelId::new(id), queue, run, misses))
            {
                queue = rest;
            }
            seen |= self.set_queue(key, channel, before, queue);
        }
        seen
    }

    fn tick(&self, key: &[u64], out: &mut Moves) {
        let next = Moves::draft(&mut out.keys, out.list.len(), key);
        let mut seen = 0;
        for &instance in self.world.timed.iter().filter(|&&instance| self.local(key, instance).status == Status::Live) {
            if let Cell::First(step) = self.cell(key, instance, self.id(key, instance), column::TICK, &mut out.misses) {
                seen |= self.set_local(next, instance, self.steps[step as usize].to).0;
            }
        }
        for (id, channel) in self.channels.iter().enumerate() {
            let queue = self.id(key, channel.field);
            if queue != 0 && channel.link.is_timed() {
                match channel.after_tick(queue) {
                    Some(after) => seen |= self.set_queue(next, channel, queue, after),
                    None => out.misses.push(Miss::Tick { channel: ChannelId::new(id), queue }),
                }
            }
        }
        if next != key {
            out.list.push(Move { is_fair: true, is_coupled: true, seen, ..Move::new(StepKind::Tick, 0, None) });
        }
    }

    /// Of the moves from `first` on: takes out those that an assumption blocks, and fails those that it faults in.
    pub fn assume_from(&self, first: usize, out: &mut Moves, admit: Admit) -> Result<(), GaveUp> {
        if self.model.assumptions.is_empty() {
            return Ok(());
        }
        let mut kept = first;
        for at in first..out.list.len() {
            let mut made = out.list[at];
            match if made.is_dead_end { Admission::Allowed } else { admit(&made, out.target(at))? } {
                Admission::Allowed => {}
                Admission::Fails(check) => made = Move { is_dead_end: true, changes: true, fails: Some(check), ..made },
                Admission::Blocked(assumption) => {
                    out.assumed_away.push((assumption, made.step));
                    continue;
                }
            }
            out.list[kept] = made;
            out.keys.copy_within(at * out.words..(at + 1) * out.words, kept * out.words);
            kept += 1;
        }
        out.list.truncate(kept);
        Ok(())
    }

    fn assumptions(&self) -> RefMut<'_, Assumptions<'m>> {
        self.world.assumptions.get_or(|| RefCell::new(Assumptions::new(self.model, &self.budget))).borrow_mut()
    }

    pub(super) fn admit_plainly(&self, target: &[u64]) -> Result<Admission, GaveUp> {
        Ok(match self.assumptions().breach(&self.decode(target))? {
            None => Admission::Allowed,
            Some(Breach::False(assumption)) => Admission::Blocked(assumption),
            Some(Breach::Fault(failure)) => Admission::Fails(failure.check),
        })
    }

    pub(super) fn fault_of_assumption(&self, state: &State) -> Option<Failure> {
        if let Breach::Fault(failure) = self.assumptions().breach(state).ok()?? { Some(failure) } else { None }
    }
}
