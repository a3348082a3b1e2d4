//! The successors of a packed state, from the tables alone.

use super::channel::{Channel, FULL};
use super::tables::MISSING;
use super::{DEFERRED, Local, Miss, NO_STEPS, NONE, Rare, Status, Step, System, column};
use crate::eval::{Builtin, GaveUp};
use crate::model::{Delivery, FaultKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Action,
    Deliver,
    /// A queue's message is delivered and left in place.
    Duplicate,
    Drop,
    Crash,
    Restart,
    /// Part of making an initial state.
    Start,
}

impl Kind {
    pub const NAMES: [&str; 7] = ["action", "deliver", "duplicate", "drop", "crash", "restart", "init"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

/// One step from a global state.
#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub kind: Kind,
    /// Who takes it. A drop belongs to the receiver.
    pub instance: u32,
    /// In `System::steps`, or `NONE`.
    pub step: u32,
    /// The letter that is delivered or dropped.
    pub letter: u32,
    pub is_fair: bool,
    /// Whether it changes more than monitors. A failing step counts as a change.
    pub changes: bool,
    /// Whether it changes nothing at all.
    pub is_loop: bool,
    /// It fails or spawns past the limit, and so leads to no state.
    pub is_dead_end: bool,
    pub fails: Option<Builtin>,
    /// In `System::failures`, or `NONE`.
    pub failure: u32,
    /// It touches more than its instance and the ends of its channels.
    pub is_coupled: bool,
    /// It sends to an instance with a lower number.
    pub sends_down: bool,
    /// The bits that differ in the marks of some field that it changes.
    pub seen: u64,
}

impl Move {
    #[inline(always)]
    pub(super) fn new(kind: Kind, instance: usize, letter: u32) -> Move {
        Move {
            kind,
            instance: instance as u32,
            step: NONE,
            letter,
            is_fair: kind == Kind::Deliver,
            changes: true,
            is_loop: false,
            is_dead_end: false,
            fails: None,
            failure: NONE,
            is_coupled: false,
            sends_down: false,
            seen: 0,
        }
    }

    /// Whether it keeps its state from being at rest.
    #[inline]
    pub fn stirs(&self) -> bool {
        self.is_fair && self.changes
    }

    /// Whether it keeps its state from being deadlocked.
    #[inline]
    pub fn progresses(&self) -> bool {
        self.changes && matches!(self.kind, Kind::Action | Kind::Deliver)
    }
}

/// Which moves the caller has a use for.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub loops: bool,
    pub drops: bool,
}

impl Wanted {
    pub const ALL: Wanted = Wanted { loops: true, drops: true };
}

/// The moves of one state. They are all there only if no miss was added.
pub struct Moves {
    pub wanted: Wanted,
    pub list: Vec<Move>,
    /// A target for each move, then room for more.
    pub keys: Vec<u64>,
    pub words: usize,
    /// The instance and step of each branch that capacity holds up.
    pub blocked: Vec<(u32, u32)>,
    /// These two gather over many states.
    pub misses: Vec<Miss>,
    /// Which of `System::paths` have run.
    pub ran: Vec<bool>,
}

impl Moves {
    pub fn new(system: &System, wanted: Wanted) -> Moves {
        let ran = vec![false; system.paths.len()];
        Moves { wanted, list: Vec::new(), keys: Vec::new(), words: 1, blocked: Vec::new(), misses: Vec::new(), ran }
    }

    #[inline]
    pub fn clear(&mut self, words: usize) {
        self.list.clear();
        self.blocked.clear();
        self.words = words;
    }

    #[inline(always)]
    pub fn target(&self, at: usize) -> &[u64] {
        &self.keys[at * self.words..][..self.words]
    }

    pub fn retain(&mut self, keep: impl Fn(&Move) -> bool) {
        let mut kept = 0;
        for at in 0..self.list.len() {
            if keep(&self.list[at]) {
                self.list[kept] = self.list[at];
                self.keys.copy_within(at * self.words..(at + 1) * self.words, kept * self.words);
                kept += 1;
            }
        }
        self.list.truncate(kept);
    }

    /// A copy of `key`, which becomes the target of the next move to be pushed.
    #[inline(always)]
    pub(super) fn draft<'k>(keys: &'k mut Vec<u64>, moves: usize, key: &[u64]) -> &'k mut [u64] {
        let at = moves * key.len();
        if keys.len() < at + key.len() {
            keys.resize(2 * (at + key.len()), 0);
        }
        let draft = &mut keys[at..at + key.len()];
        // A call to `memcpy` would cost more than the rest of the move.
        match (&mut *draft, key) {
            ([a], [x]) => *a = *x,
            ([a, b], [x, y]) => (*a, *b) = (*x, *y),
            (draft, _) => draft.copy_from_slice(key),
        }
        draft
    }
}

/// What a step uses up, besides changing its instance.
#[derive(Clone, Copy)]
enum Cost<'a> {
    Nothing,
    /// A channel goes from these contents to those.
    Message(&'a Channel, u32, u32),
    /// A fault counter goes up.
    Fault(usize),
}

impl System<'_> {
    /// Every move of a state.
    #[inline]
    pub fn expand(&self, key: &[u64], out: &mut Moves) -> Result<(), GaveUp> {
        out.clear(key.len());
        if let Some(variables) = &self.inline {
            return self.expand_inline(variables, key, out);
        }
        let misses = out.misses.len();
        (0..self.first_monitor).for_each(|instance| self.expand_instance(key, instance, out));
        if self.has_idle && out.misses.len() == misses && !out.list.iter().any(Move::stirs) {
            for instance in (0..self.first_monitor).filter(|&instance| self.local(key, instance).status == Status::Live)
            {
                self.expand_column(key, instance, column::IDLE, out);
            }
        }
        Ok(())
    }

    /// Appends one instance's moves, but for idle actions.
    #[inline]
    pub fn expand_instance(&self, key: &[u64], instance: usize, out: &mut Moves) {
        let (tables, local) = (&self.instances[instance], self.id(key, instance));
        let status = tables.locals[local as usize].status;
        if status == Status::Live {
            let first = self.cell(key, instance, local, column::ACTIONS, out);
            self.apply_all(key, first, Move::new(Kind::Action, instance, NONE), Cost::Nothing, out);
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
        let first = self.cell(key, instance, self.id(key, instance), column, out);
        let kind = if column == column::IDLE { Kind::Action } else { Kind::Start };
        self.apply_all(key, first, Move::new(kind, instance, NONE), Cost::Nothing, out);
    }

    fn expand_faults(&self, key: &[u64], instance: usize, status: Status, out: &mut Moves) {
        for (at, fault) in self.model.faults.iter().enumerate() {
            let (kind, column, applies) = match fault.kind {
                FaultKind::Crash => (Kind::Crash, column::CRASH, status == Status::Live),
                FaultKind::Restart => {
                    (Kind::Restart, column::RESTART, matches!(status, Status::Live | Status::Crashed))
                }
            };
            let field = self.fault_field(at);
            if applies
                && fault.actor == self.model.instances[instance]
                && self.layout.places[field].get(key) < *fault.most.given() as u64
            {
                let first = self.cell(key, instance, self.id(key, instance), column, out);
                self.apply_all(key, first, Move::new(kind, instance, NONE), Cost::Fault(field), out);
            }
        }
    }

    /// Appends the deliveries and drops of one channel.
    #[inline(always)]
    pub fn expand_channel(&self, key: &[u64], id: u32, out: &mut Moves) {
        let channel = &self.channels[id as usize];
        let queue = self.id(key, channel.field);
        if queue != 0 {
            self.expand_queue(key, id, channel, queue, out);
        }
    }

    fn expand_queue(&self, key: &[u64], id: u32, channel: &Channel, queue: u32, out: &mut Moves) {
        let link = &*channel.link;
        let receiver = channel.receiver;
        let runs = channel.runs(queue);
        let local = self.id(key, receiver);

        for (at, run) in runs.iter().enumerate() {
            let first = self.cell(key, receiver, local, column::LETTERS + run.letter.id, out);
            if first == DEFERRED {
                continue;
            }
            let delivery = link.delivery(run.letter.reliable);
            if delivery != Delivery::Keeps
                && first != NO_STEPS
                && let Some(rest) = channel.rest(id, queue, at, &mut out.misses)
            {
                self.apply_all(
                    key,
                    first,
                    Move::new(Kind::Deliver, receiver, run.letter.id),
                    Cost::Message(channel, queue, rest),
                    out,
                );
            }
            if delivery != Delivery::Consumes {
                let kind = if delivery == Delivery::MayRepeat { Kind::Duplicate } else { Kind::Deliver };
                self.apply_all(key, first, Move::new(kind, receiver, run.letter.id), Cost::Nothing, out);
            }
            if link.keeps_order() {
                break;
            }
        }
        if !out.wanted.drops || !link.can_lose() && !self.has_dead {
            return;
        }
        for (at, run) in runs.iter().enumerate() {
            let is_orphan =
                || run.orphan_drops && self.local(key, run.letter.sender as usize).status == Status::Crashed;
            if !run.letter.reliable
                && (link.can_lose() || is_orphan())
                && let Some(rest) = channel.rest(id, queue, at, &mut out.misses)
            {
                let seen = self.set_queue(Moves::draft(&mut out.keys, out.list.len(), key), channel, queue, rest);
                out.list.push(Move { seen, ..Move::new(Kind::Drop, receiver, run.letter.id) });
            }
        }
    }

    /// A cell of an instance's step table.
    #[inline(always)]
    fn cell(&self, key: &[u64], instance: usize, local: u32, column: u32, out: &mut Moves) -> u32 {
        let tables = &self.instances[instance];
        let (row, census) = match &tables.rows {
            None => (local, 0),
            Some((rows, _)) => (rows.get(local, self.id(key, self.census_field())), self.id(key, self.census_field())),
        };
        let first = tables.steps.get(row, column);
        if first == MISSING {
            out.misses.push(Miss::Steps { instance: instance as u32, local, census, column });
        }
        first
    }

    #[inline(always)]
    fn apply_all(&self, key: &[u64], first: u32, blank: Move, cost: Cost, out: &mut Moves) {
        if first >= DEFERRED {
            return;
        }
        for (step, id) in self.steps[first as usize..].iter().zip(first..) {
            let is_loop = step.is_idle && matches!(cost, Cost::Nothing);
            if is_loop && !out.wanted.loops || self.apply(key, step, Move { step: id, ..blank }, cost, out) {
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
    fn set_queue(&self, key: &mut [u64], channel: &Channel, before: u32, after: u32) -> u64 {
        self.layout.places[channel.field].set(key, after);
        channel.queues[before as usize].marks ^ channel.queues[after as usize].marks
    }

    #[inline(always)]
    fn set_local(&self, key: &mut [u64], instance: usize, after: u32) -> (u64, &Local) {
        let (before, local) = (self.local(key, instance).marks, &self.instances[instance].locals[after as usize]);
        self.layout.places[instance].set(key, after);
        (before ^ local.marks, local)
    }

    /// Appends the move that a step makes here, and says whether the step can be taken.
    #[inline(always)]
    fn apply(&self, key: &[u64], step: &Step, mut made: Move, cost: Cost, out: &mut Moves) -> bool {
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
        let (mut complete, mut full) = (true, false);
        for &(id, parcel) in self.sends_of(step) {
            let channel = &self.channels[id as usize];
            if self.has_dead && self.local(next, channel.receiver).status != Status::Live {
                continue;
            }
            let queue = self.id(next, channel.field);
            match channel.after_send.get(queue, parcel) {
                MISSING => {
                    out.misses.push(Miss::Send { channel: id, queue, parcel });
                    complete = false;
                }
                FULL => full = true,
                after => {
                    made.seen |= self.set_queue(next, channel, queue, after);
                    made.sends_down |= channel.receiver < step.instance as usize && after != queue;
                }
            }
        }
        if full {
            out.blocked.push((step.instance, made.step));
        }
        let (mut any, mut actors) = (0, 0);
        for ((a, b), bits) in key.iter().zip(&*next).zip(&self.actor_bits) {
            (any, actors) = (any | a ^ b, actors | (a ^ b) & bits);
        }
        (made.is_loop, made.changes) = (any == 0, actors != 0);
        if complete && !full && (out.wanted.loops || !made.is_loop) {
            out.list.push(made);
        }
        complete && !full
    }

    /// Spawns, stops and emits. Returns false on a miss.
    fn apply_rare(&self, next: &mut [u64], step: &Step, rare: &Rare, made: &mut Move, misses: &mut Vec<Miss>) -> bool {
        let mut failure = rare.failure;
        made.is_coupled = true;
        for &(instance, local) in rare.born.iter().chain([&(step.instance, step.to)]) {
            let (seen, local) = self.set_local(next, instance as usize, local);
            made.seen |= seen;
            for &channel in self.instances[instance as usize].inbound.iter().filter(|_| local.status != Status::Live) {
                let channel = &self.channels[channel as usize];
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
            let (local, column) = (self.id(next, monitor), column::LETTERS + emits);
            let Some(watched) = self.steps.get(self.instances[monitor].steps.get(local, column) as usize) else {
                misses.push(Miss::Steps { instance: monitor as u32, local, census: 0, column });
                return false;
            };
            failure = failure.or(watched.rare.as_ref().and_then(|rare| rare.failure));
            made.seen |= self.set_local(next, monitor, watched.to).0;
        }
        made.is_dead_end = failure.is_some() || rare.cut.is_some();
        (made.failure, made.fails) =
            (failure.unwrap_or(NONE), failure.map(|failure| self.failures[failure as usize].check));
        true
    }

    /// For a state in which no delivery or action changes anything, with all its moves: what is left waiting.
    pub fn stuck(&self, key: &[u64], moves: &[Move]) -> Option<Stuck> {
        let waits = |&instance: &usize| {
            let local = self.local(key, instance);
            local.status == Status::Live
                && self
                    .model
                    .actor_of(instance)
                    .behaviors
                    .get(local.behavior as usize)
                    .is_some_and(|behavior| behavior.waiting)
        };
        let in_flight = self.channels.iter().flat_map(|channel| {
            let letters = channel.runs(self.id(key, channel.field)).iter().map(|run| run.letter);
            let due = letters.filter(|letter| channel.link.delivery(letter.reliable) != Delivery::Keeps);
            due.map(|letter| (channel.receiver, letter))
        });
        let delivered = |receiver, letter| {
            moves
                .iter()
                .any(|made| made.kind == Kind::Deliver && (made.instance as usize, made.letter) == (receiver, letter))
        };
        let mut left = in_flight.filter(|(receiver, letter)| !delivered(*receiver, letter.id));
        (0..self.first_monitor)
            .find(waits)
            .map(Stuck::Waiting)
            .or_else(|| left.next().map(|(receiver, letter)| Stuck::Undelivered(receiver, letter.id)))
    }
}

pub enum Stuck {
    Waiting(usize),
    /// A receiver, and its letter.
    Undelivered(usize, u32),
}
