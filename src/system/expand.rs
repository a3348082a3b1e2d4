//! The successors of a packed state, from the tables alone.

use super::channel::{Channel, Sent};
use super::{Admission, Cell, ChannelId, Local, LocalStep, Miss, Move, Moves, Rare, Status, StepId, System, column};
use crate::limits::GaveUp;
use crate::model::{Delivery, FaultKind, FaultLimit};
use crate::semantics::StepKind;

/// What a step uses up, besides changing its instance.
#[derive(Clone, Copy)]
enum Cost<'a> {
    Nothing,
    /// A channel goes from these contents to those.
    Message(&'a Channel, u32, u32),
    /// The counter in this field goes up.
    Fault(usize),
}

impl System<'_> {
    /// Every move of a state. Any assumptions are tested the slow way.
    pub fn expand(&self, key: &[u64], out: &mut Moves) -> Result<(), GaveUp> {
        self.expand_assuming(key, out, &mut |_, target| self.admit_plainly(target))
    }

    /// The same, where `admit` says what the assumptions make of a move and its target.
    #[inline]
    pub fn expand_assuming(
        &self,
        key: &[u64],
        out: &mut Moves,
        admit: &mut impl FnMut(&Move, &[u64]) -> Result<Admission, GaveUp>,
    ) -> Result<(), GaveUp> {
        out.clear(&self.layout);
        if self.world.has_say {
            return self.expand_in_world(key, out, admit);
        }
        if let Some(variables) = &self.inline {
            return self.expand_inline(variables, key, out);
        }
        let misses = out.misses.len();
        (0..self.first_monitor).for_each(|instance| self.expand_instance(key, instance, out));
        if self.has_idle && out.misses.len() == misses && !out.list.iter().any(Move::stirs) {
            self.expand_idle(key, out);
        }
        Ok(())
    }

    pub(super) fn expand_idle(&self, key: &[u64], out: &mut Moves) {
        for instance in self.actors().filter(|&instance| self.local(key, instance).status == Status::Live) {
            self.expand_column(key, instance, column::IDLE, out);
        }
    }

    /// Appends one instance's moves, but for idle actions. See [`System::is_separable`].
    #[inline]
    pub fn expand_instance(&self, key: &[u64], instance: usize, out: &mut Moves) {
        let tables = &self.instances[instance];
        let local = self.id(key, instance);
        let status = tables.locals[local as usize].status;
        if status == Status::Live {
            let first = self.cell(key, instance, local, column::ACTIONS, &mut out.misses);
            self.apply_all(key, first, Move::new(StepKind::Action, instance, None), Cost::Nothing, out);
            for &channel in &tables.inbound {
                self.expand_channel(key, channel, out);
            }
        }
        if !self.model.faults.is_empty() {
            self.expand_faults(key, instance, status, out);
        }
    }

    /// Appends the moves for one column that uses nothing up.
    pub(super) fn expand_column(&self, key: &[u64], instance: usize, column: u32, out: &mut Moves) {
        let first = self.cell(key, instance, self.id(key, instance), column, &mut out.misses);
        self.apply_all(key, first, Move::new(StepKind::Action, instance, None), Cost::Nothing, out);
    }

    fn expand_faults(&self, key: &[u64], instance: usize, status: Status, out: &mut Moves) {
        for (at, fault) in self.model.faults.iter().enumerate() {
            let (kind, column, applies) = match fault.kind {
                FaultKind::Crash => (StepKind::Crash, column::CRASH, status == Status::Live),
                FaultKind::Restart => {
                    (StepKind::Restart, column::RESTART, matches!(status, Status::Live | Status::Crashed))
                }
            };
            if !applies || fault.actor != self.model.instances[instance] {
                continue;
            }
            let field = self.counter_field(at);
            let is_down = |&other: &usize| self.local(key, other).status == Status::Crashed;
            let down = || self.model.actors[fault.actor].instances().filter(is_down).count();
            let cost = match &fault.limit {
                FaultLimit::InAll(quota) if self.layout.places[field].get(key) < *quota.most.given() as u64 => {
                    Cost::Fault(field)
                }
                FaultLimit::AtOnce(quota) if down() < *quota.most.given() => Cost::Nothing,
                FaultLimit::Unlimited => Cost::Nothing,
                FaultLimit::InAll(_) | FaultLimit::AtOnce(_) => continue,
            };
            let first = self.cell(key, instance, self.id(key, instance), column, &mut out.misses);
            self.apply_all(key, first, Move::new(kind, instance, None), cost, out);
        }
    }

    /// Appends the deliveries and drops of one channel.
    #[inline(always)]
    pub fn expand_channel(&self, key: &[u64], id: ChannelId, out: &mut Moves) {
        let channel = &self.channels[id.index()];
        let queue = self.id(key, channel.field);
        if queue != 0 {
            self.expand_queue(key, id, channel, queue, out);
        }
    }

    fn expand_queue(&self, key: &[u64], id: ChannelId, channel: &Channel, queue: u32, out: &mut Moves) {
        let link = &*channel.link;
        let receiver = channel.receiver;
        let runs = channel.runs(queue);
        let local = self.id(key, receiver);

        for (at, run) in runs.iter().enumerate() {
            let mut is_urgent = false;
            if self.world.has_say {
                if channel.has_elder(runs, at) || self.are_apart(key, run.letter.sender(), receiver) {
                    continue;
                }
                is_urgent = link.is_overdue(run.letter.age);
            }
            let first = self.cell(key, receiver, local, column::of(run.letter.id), &mut out.misses);
            if first == Cell::Deferred {
                continue;
            }
            let delivery = link.delivery(run.letter.reliable);
            if delivery != Delivery::Keeps
                && first != Cell::NoSteps
                && let Some(rest) = channel.rest(id, queue, at, &mut out.misses)
            {
                self.apply_all(
                    key,
                    first,
                    Move { is_urgent, ..Move::new(StepKind::Deliver, receiver, Some(run.letter.id)) },
                    Cost::Message(channel, queue, rest),
                    out,
                );
            }
            if delivery != Delivery::Consumes {
                let kind = if delivery == Delivery::MayRepeat { StepKind::Duplicate } else { StepKind::Deliver };
                self.apply_all(key, first, Move::new(kind, receiver, Some(run.letter.id)), Cost::Nothing, out);
            }
            if link.keeps_order() {
                break;
            }
        }
        if out.wanted.drops && (link.can_lose() || self.has_dead) {
            self.expand_drops(key, id, channel, queue, out);
        }
    }

    #[inline(always)]
    fn expand_drops(&self, key: &[u64], id: ChannelId, channel: &Channel, queue: u32, out: &mut Moves) {
        let runs = channel.runs(queue);
        let budget = self.model.loss_counter(&channel.link);
        let budget = budget.map(|(counter, most)| (self.layout.places[self.counter_field(counter)], most));
        for (at, run) in
            runs.iter().enumerate().filter(|&(at, run)| !run.letter.reliable && !channel.has_elder(runs, at))
        {
            let is_orphan = || run.orphan_drops && self.local(key, run.letter.sender()).status == Status::Crashed;
            let counter = match budget {
                _ if channel.link.loses_freely() || is_orphan() => None,
                Some((counter, most)) if counter.get(key) < most => Some(counter),
                _ => continue,
            };
            let Some(rest) = channel.rest(id, queue, at, &mut out.misses) else { continue };
            let next = Moves::draft(&mut out.keys, out.list.len(), key);
            let seen = self.set_queue(next, channel, queue, rest);
            counter.into_iter().for_each(|counter| counter.set(next, counter.get(key) + 1));
            out.list.push(Move { seen, ..Move::new(StepKind::Drop, channel.receiver, Some(run.letter.id)) });
        }
    }

    /// A cell of an instance's step table.
    #[inline(always)]
    pub(super) fn cell(&self, key: &[u64], instance: usize, local: u32, column: u32, misses: &mut Vec<Miss>) -> Cell {
        let tables = &self.instances[instance];
        let (row, census) = match &tables.rows {
            None => (local, 0),
            Some((rows, _)) => (rows.get(local, self.id(key, self.census_field())), self.id(key, self.census_field())),
        };
        let first = Cell::unpack(tables.steps.get(row, column));
        if first == Cell::Missing {
            misses.push(Miss::Steps { instance: instance as u32, local, census, column });
        }
        first
    }

    #[inline(always)]
    fn apply_all(&self, key: &[u64], first: Cell, blank: Move, cost: Cost, out: &mut Moves) {
        let Cell::First(first) = first else { return };
        for (step, id) in self.steps[first as usize..].iter().zip(first as usize..) {
            let is_loop = step.is_idle && matches!(cost, Cost::Nothing);
            if is_loop && !out.wanted.loops
                || self.apply(key, step, Move { step: Some(StepId::new(id)), ..blank }, cost, out)
            {
                if out.ran.len() <= step.path as usize {
                    out.ran.resize(self.paths.len(), false);
                }
                out.ran[step.path as usize] = true;
            }
            if step.is_last {
                return;
            }
        }
    }

    #[inline(always)]
    pub(super) fn set_queue(&self, key: &mut [u64], channel: &Channel, before: u32, after: u32) -> u64 {
        self.layout.places[channel.field].set(key, after);
        channel.queues[before as usize].marks ^ channel.queues[after as usize].marks
    }

    #[inline(always)]
    pub(super) fn set_local(&self, key: &mut [u64], instance: usize, after: u32) -> (u64, &Local) {
        let before = self.local(key, instance).marks;
        let local = &self.instances[instance].locals[after as usize];
        self.layout.places[instance].set(key, after);
        (before ^ local.marks, local)
    }

    /// Appends the move that a step makes here, and says whether the step can be taken.
    #[inline(always)]
    fn apply(&self, key: &[u64], step: &LocalStep, mut made: Move, cost: Cost, out: &mut Moves) -> bool {
        let next = Moves::draft(&mut out.keys, out.list.len(), key);
        made.is_fair |= step.is_fair;
        made.seen = step.seen;
        self.layout.places[step.instance as usize].set(next, step.to);
        match cost {
            Cost::Nothing => {}
            Cost::Message(channel, before, after) => made.seen |= self.set_queue(next, channel, before, after),
            Cost::Fault(field) => self.layout.places[field].set(next, self.layout.places[field].get(key) + 1),
        }
        if let Some(rare) = &step.rare
            && !self.apply_rare(next, step, rare, &mut made, &mut out.misses)
        {
            return false;
        }
        if made.is_dead_end {
            out.list.push(made);
            return true;
        }
        let mut complete = true;
        let mut full = false;
        for &(id, burst) in self.sends_of(step) {
            let channel = &self.channels[id.index()];
            if self.has_dead && self.local(next, channel.receiver).status != Status::Live {
                continue;
            }
            let is_severed = self.world.has_say && self.severs(key, step.instance(), channel.receiver);
            let burst = if is_severed { channel.severed(burst) } else { burst };
            let queue = self.id(next, channel.field);
            match channel.after_send(queue, burst) {
                Sent::Missing => {
                    out.misses.push(Miss::Send { channel: id, queue, burst });
                    complete = false;
                }
                Sent::Waits => full = true,
                Sent::Gives(after) => {
                    made.seen |= self.set_queue(next, channel, queue, after);
                    made.sends_down |= channel.receiver < step.instance as usize && after != queue;
                }
            }
        }
        if full {
            out.blocked.extend(made.step);
        }
        // The bits that differ: anywhere, and outside the monitors.
        let mut anywhere = 0;
        let mut in_actors = 0;
        for ((before, after), actor_bits) in key.iter().zip(&*next).zip(&self.actor_bits) {
            anywhere |= before ^ after;
            in_actors |= (before ^ after) & actor_bits;
        }
        made.is_loop = anywhere == 0;
        made.changes = in_actors != 0;
        if complete && !full && (out.wanted.loops || !made.is_loop) {
            out.list.push(made);
        }
        complete && !full
    }

    /// Spawns, stops and emits. Returns false on a miss.
    fn apply_rare(
        &self,
        next: &mut [u64],
        step: &LocalStep,
        rare: &Rare,
        made: &mut Move,
        misses: &mut Vec<Miss>,
    ) -> bool {
        let mut failure = rare.failure;
        made.is_coupled = true;
        for &(instance, local) in rare.born.iter().chain([&(step.instance, step.to)]) {
            let (seen, local) = self.set_local(next, instance as usize, local);
            made.seen |= seen;
            for &channel in self.instances[instance as usize].inbound.iter().filter(|_| local.status != Status::Live) {
                let channel = &self.channels[channel.index()];
                made.seen |= self.set_queue(next, channel, self.id(next, channel.field), 0);
            }
        }
        if !rare.born.is_empty() {
            made.seen |= self.census_marks[self.id(next, self.census_field()) as usize]
                ^ self.census_marks[rare.census as usize];
            self.layout.places[self.census_field()].set(next, rare.census);
        }
        for (monitor, emits) in
            (self.first_monitor..self.instances.len()).filter_map(|monitor| Some((monitor, rare.emits?)))
        {
            let local = self.id(next, monitor);
            let column = column::LETTERS + emits;
            let Some(watched) = self.steps.get(self.instances[monitor].steps.get(local, column) as usize) else {
                misses.push(Miss::Steps { instance: monitor as u32, local, census: 0, column });
                return false;
            };
            failure = failure.or(watched.rare.as_ref().and_then(|rare| rare.failure));
            made.seen |= self.set_local(next, monitor, watched.to).0;
        }
        made.is_dead_end = failure.is_some() || rare.cut.is_some();
        made.failure = failure;
        made.fails = failure.map(|failure| self.failures[failure.index()].check);
        true
    }

    /// For a state in which no delivery or action changes anything, with all its moves: whether something is left waiting.
    pub fn is_stuck(&self, key: &[u64], moves: &[Move]) -> bool {
        let waits = |instance: usize| {
            let local = self.local(key, instance);
            local.status == Status::Live
                && self
                    .model
                    .actor_of(instance)
                    .behaviors
                    .get(local.behavior as usize)
                    .is_some_and(|behavior| behavior.waiting)
        };
        let holds_up = |channel: &Channel| {
            let is_delivered = |letter| {
                let mut deliveries = moves.iter().filter(|made| made.kind == StepKind::Deliver);
                deliveries.any(|made| made.instance() == channel.receiver && made.letter == Some(letter))
            };
            let mut letters = channel.runs(self.id(key, channel.field)).iter().map(|run| run.letter);
            letters.any(|letter| channel.link.delivery(letter.reliable) != Delivery::Keeps && !is_delivered(letter.id))
        };
        self.actors().any(waits) || self.channels.iter().any(holds_up)
    }
}
