//! Evaluates what the tables lack, and enters it.

use super::channel::{Channel, Letter};
use super::tables::MISSING;
use super::{Cell, ChannelId, Class, ClassId, FailureId, LetterId, Local, LocalStep, Rare, Status, System, column};
use crate::eval::{self, Branch, Ending, Heap, Offer, Stimulus, bytes};
use crate::limits::GaveUp;
use crate::model::{BEHAVIOR, Fairness, Hook, STATUS, Value};
use crate::semantics::unhandled;
use itertools::Itertools;
use nonmax::NonMaxU32;
use rayon::prelude::*;
use std::ops::Range;

/// A gap in the tables.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Miss {
    Steps {
        instance: u32,
        local: u32,
        census: u32,
        column: u32,
    },
    Rest {
        channel: ChannelId,
        queue: u32,
        run: u32,
    },
    Send {
        channel: ChannelId,
        queue: u32,
        burst: u32,
    },
    Tick {
        channel: ChannelId,
        queue: u32,
    },
    /// A plain state machine's variable needs a number this large at this position.
    Room {
        variable: u32,
        position: u32,
        value: u64,
    },
}

/// A branch of a local step, as values. The ranges are into `bytes`.
struct Outcome {
    rule: Option<usize>,
    arguments: Vec<Value>,
    ending: Ending,
    bytes: Vec<u8>,
    state: Range<usize>,
    sends: Vec<(usize, usize, Range<usize>)>,
    emits: Vec<(usize, Vec<u8>)>,
    born: Vec<(usize, Range<usize>)>,
    /// The sites that ran.
    sites: Vec<u32>,
}

impl Outcome {
    fn new(rule: Option<usize>, ending: Ending, state: Vec<u8>) -> Outcome {
        Outcome {
            rule,
            arguments: Vec::new(),
            ending,
            state: 0..state.len(),
            bytes: state,
            sends: Vec::new(),
            emits: Vec::new(),
            born: Vec::new(),
            sites: Vec::new(),
        }
    }

    fn of(system: &System, instance: usize, branch: Branch) -> Outcome {
        let model = system.model;
        let mut outcome = Outcome::new(branch.rule, branch.ending, Vec::new());
        outcome.sites.extend(branch.rule.map(|rule| rule as u32).iter().chain(&branch.effects.arms));
        if let Some((rule, frame)) = branch.rule.map(|rule| &model.rules[rule]).zip(branch.frame) {
            outcome.arguments =
                rule.arguments().into_iter().map(|(slot, ty)| branch.heap.value(ty, frame[slot])).collect();
        }
        if outcome.ending != Ending::Done {
            return outcome;
        }
        let effects = branch.effects;
        let number = |(actor, index): (u32, u32)| model.actors[actor as usize].first_instance() + index as usize;
        outcome.bytes.reserve(effects.bytes.len() + 64);
        outcome.bytes.extend(&effects.bytes);
        let stored = branch.after.iter().zip(system.omitted(instance)).filter(|(_, omitted)| !**omitted);
        for (ty, (&value, _)) in system.stored_types(instance).zip(stored) {
            branch.heap.write(ty, value, &mut outcome.bytes);
        }
        outcome.state = effects.bytes.len()..outcome.bytes.len();
        outcome.sends =
            effects.sends.iter().map(|(from, to, message)| (number(*from), number(*to), message.clone())).collect();
        outcome.emits = effects
            .emits
            .iter()
            .map(|(from, message)| (number(*from), effects.bytes[message.clone()].to_vec()))
            .collect();
        outcome.born = effects.spawns.iter().map(|(address, state)| (number(*address), state.clone())).collect();
        outcome
    }
}

/// `None` if the message is deferred.
type Outcomes = Option<Vec<Outcome>>;

impl System<'_> {
    /// Fills in the misses, and leaves none. Keys made before this may be out of date after it.
    pub fn fill(&mut self, misses: &mut Vec<Miss>) -> Result<(), GaveUp> {
        misses.sort_unstable();
        misses.dedup();
        let filled = self.fill_sorted(misses);
        misses.clear();
        self.settle();
        filled
    }

    fn fill_sorted(&mut self, misses: &[Miss]) -> Result<(), GaveUp> {
        for batch in misses.chunks(4096) {
            let outcomes: Vec<_> = if batch.len() < 32 {
                batch.iter().map(|miss| self.evaluate(miss)).collect()
            } else {
                batch.par_iter().with_min_len(16).map(|miss| self.evaluate(miss)).collect()
            };
            for (miss, outcomes) in batch.iter().zip(outcomes) {
                // Entering can take much memory too.
                self.budget.check()?;
                self.enter(miss, outcomes?);
            }
        }
        Ok(())
    }

    fn evaluate(&self, miss: &Miss) -> Result<Outcomes, GaveUp> {
        if self.budget.is_spent() {
            return Err(GaveUp::Stopped);
        }
        let &Miss::Steps { instance, local, census, column } = miss else { return Ok(None) };
        let instance = instance as usize;
        let stimulus = match column {
            column::SETUP if local == 0 => Stimulus::Setup,
            column::ACTIONS | column::IDLE => Stimulus::Actions { idle: column == column::IDLE },
            column::CRASH => Stimulus::Hook(Hook::Crash),
            column::RESTART => Stimulus::Hook(Hook::Restart),
            column::TICK => Stimulus::Tick,
            column::INIT => Stimulus::Hook(Hook::Init),
            _ if instance >= self.first_monitor => {
                return self.watch(instance, local, column - column::LETTERS).map(|only| Some(vec![only]));
            }
            _ => {
                let letter = self.instances[instance].letters[(column - column::LETTERS) as usize];
                Stimulus::Message { sender: letter.sender as usize, bytes: self.message(instance, letter.id) }
            }
        };
        let mut outcomes = Vec::new();
        let census = &self.censuses[census as usize];
        let report = |branch: Branch| outcomes.push(Outcome::of(self, instance, branch));
        let offer =
            self.with_interpreter(|code| code.run(instance, self.reader(instance, local), census, stimulus, report))?;
        match (offer, stimulus) {
            (Offer::Deferred, _) => return Ok(None),
            (Offer::Unmatched, Stimulus::Message { bytes, .. }) => {
                let failure =
                    unhandled(self.model, instance, self.locals(instance)[local as usize].behavior as usize, bytes);
                outcomes.push(Outcome::new(None, Ending::Failed(Box::new(failure)), Vec::new()));
            }
            // A keeper chooses each split twice, once by each side.
            _ if self.model.partition_kept_by(self.model.instances[instance]).is_some() => {
                outcomes = outcomes.into_iter().unique_by(|outcome| outcome.bytes.clone()).collect();
            }
            _ => {}
        }
        Ok(Some(outcomes))
    }

    /// Whether delivering a letter in a local state would only use it up. The tables are left as they are.
    pub fn does_nothing(&self, instance: usize, local: u32, letter: LetterId) -> Result<bool, GaveUp> {
        let outcomes = self
            .evaluate(&Miss::Steps { instance: instance as u32, local, census: 0, column: column::of(letter) })?
            .unwrap_or_default();
        let is_nothing = |outcome: &Outcome| {
            let is_same = outcome.bytes[outcome.state.clone()] == *self.instances[instance].pool.get(local);
            outcome.ending == Ending::Done
                && is_same
                && outcome.sends.is_empty()
                && outcome.emits.is_empty()
                && outcome.born.is_empty()
        };
        Ok(!outcomes.is_empty() && outcomes.iter().all(is_nothing))
    }

    /// Runs a monitor on all that one step emits.
    fn watch(&self, monitor: usize, local: u32, emits: u32) -> Result<Outcome, GaveUp> {
        let mut outcome = Outcome::new(None, Ending::Done, self.instances[monitor].pool.get(local).to_vec());
        for (sender, bytes) in &self.emissions[emits as usize] {
            let state = outcome.bytes[outcome.state.clone()].to_vec();
            let stimulus = Stimulus::Message { sender: *sender, bytes };
            let report = |branch: Branch| {
                let earlier = std::mem::replace(&mut outcome, Outcome::of(self, monitor, branch));
                outcome.sites.extend(earlier.sites);
            };
            self.with_interpreter(|interpreter| {
                interpreter.run(monitor, self.read(monitor, &state), &[], stimulus, report)
            })?;
            if outcome.ending != Ending::Done {
                break;
            }
        }
        Ok(outcome)
    }

    fn enter(&mut self, miss: &Miss, outcomes: Outcomes) {
        match *miss {
            Miss::Steps { instance, local, census, column } => {
                self.enter_steps(instance as usize, local, census, column, outcomes)
            }
            Miss::Rest { channel, queue, run } => {
                self.change_channel(channel, |channel, _| channel.fill_rest(queue, run))
            }
            Miss::Send { channel, queue, burst } => {
                self.change_channel(channel, |channel, letters| channel.fill_send(queue, burst, letters))
            }
            Miss::Tick { channel, queue } => self.change_channel(channel, |channel, _| channel.fill_tick(queue)),
            Miss::Room { variable, position, value } => self.make_room(variable as usize, position as usize, value),
        }
    }

    /// Runs something that may give a channel new contents.
    pub(super) fn change_channel<T>(
        &mut self,
        channel: ChannelId,
        change: impl FnOnce(&mut Channel, &[Letter]) -> T,
    ) -> T {
        let channel = &mut self.channels[channel.index()];
        let changed = change(channel, &self.instances[channel.receiver].letters);
        self.layout.admit(channel.field, channel.queues.len() as u64 - 1);
        changed
    }

    fn enter_steps(&mut self, instance: usize, local: u32, census: u32, column: u32, outcomes: Outcomes) {
        let first = match &outcomes {
            None => Cell::Deferred,
            Some(outcomes) if outcomes.is_empty() => Cell::NoSteps,
            Some(_) => Cell::First(self.steps.len() as u32),
        };
        self.may_deadlock |= column >= column::LETTERS && !matches!(first, Cell::First(_));
        debug_assert!(!self.may_deadlock || self.model.facts.can_wait, "the model's facts say that nothing can wait");
        for outcome in outcomes.into_iter().flatten() {
            let step = self.step(instance, local, census, column, outcome);
            self.steps.push(step);
        }
        if let Some(last) = self.steps.last_mut() {
            last.is_last = true;
        }
        let tables = &mut self.instances[instance];
        let row = tables.rows.as_mut().map_or(local, |(rows, count)| {
            if rows.get(local, census) == MISSING {
                rows.set(local, census, *count);
                *count += 1;
            }
            rows.get(local, census)
        });
        tables.steps.set(row, column, first.pack());
    }

    fn step(&mut self, instance: usize, from: u32, census: u32, column: u32, outcome: Outcome) -> LocalStep {
        let model = self.model;
        let mut rare = Rare::default();
        let path = self.paths.insert_full(outcome.sites).0 as u32;
        let to = match outcome.ending {
            Ending::Done => self.intern_local(instance, &outcome.bytes[outcome.state]),
            Ending::Cut(span) => {
                rare.cut = Some(span);
                from
            }
            Ending::Failed(failure) => {
                rare.failure = Some(FailureId::new(self.failures.len()));
                self.failures.push(*failure);
                from
            }
        };
        if !outcome.born.is_empty() {
            let mut counts = self.censuses[census as usize].clone();
            for (born, state) in outcome.born {
                counts[model.instances[born]] += 1;
                rare.born.push((born as u32, self.intern_whole(born, &outcome.bytes[state])));
            }
            rare.census = self.intern_census(counts);
        }
        if !outcome.emits.is_empty() {
            rare.emits = Some(self.emissions.insert_full(outcome.emits).0 as u32);
        }
        let start = self.sends.len() as u32;
        let letters = outcome
            .sends
            .into_iter()
            .map(|(from, to, message)| (self.channel(from, to), self.letter(from, to, &outcome.bytes[message]).id));
        let mut letters: Vec<(ChannelId, LetterId)> = letters.collect();
        letters.sort_by_key(|&(channel, _)| (self.channels[channel.index()].receiver, channel));
        for burst in letters.chunk_by(|a, b| a.0 == b.0) {
            let may_wait = column != column::CRASH && column != column::RESTART;
            let sent = self.burst(burst, may_wait);
            self.sends.push(sent);
        }
        let fairness = outcome.rule.and_then(|rule| model.rules[rule].own_fairness());
        let class = outcome.rule.filter(|_| fairness.is_some()).map(|rule| {
            let class = Class { instance, rule: model.first_namesake(rule), arguments: outcome.arguments };
            ClassId::new(self.classes.insert_full(class).0)
        });
        let ends_life = self.instances[instance].locals[to as usize].status != Status::Live;
        let is_rare = ends_life
            || column == column::RESTART
            || rare.failure.is_some()
            || rare.cut.is_some()
            || rare.emits.is_some()
            || !rare.born.is_empty();
        let is_kept = |&(channel, letter): &(ChannelId, LetterId)| {
            let channel = &self.channels[channel.index()];
            super::covering::is_kept(channel, self.letters(channel.receiver)[letter.index()].reliable)
        };
        LocalStep {
            instance: instance as u32,
            from,
            to,
            rule: outcome.rule.and_then(|rule| NonMaxU32::new(rule as u32)),
            path,
            seen: u64::MAX,
            class,
            is_fair: fairness.is_some_and(|fairness| fairness != Fairness::Plain),
            is_idle: from == to && letters.is_empty() && !is_rare,
            // E2: a message that is counted could be sent again for ever.
            only_adds: from == to && !letters.is_empty() && !is_rare && letters.iter().all(is_kept),
            is_last: false,
            sends: start..self.sends.len() as u32,
            rare: is_rare.then(|| Box::new(rare)),
        }
    }

    /// Enters what one step sends on one channel.
    fn burst(&mut self, letters: &[(ChannelId, LetterId)], may_wait: bool) -> (ChannelId, u32) {
        let id = letters[0].0;
        let channel = &mut self.channels[id.index()];
        let letters = letters.iter().map(|sent| sent.1);
        let burst = channel.burst(may_wait, letters.clone());
        if !self.model.partitions.is_empty() {
            let (actors, receiver) = (&self.model.instances, channel.receiver);
            let known = &self.instances[receiver].letters;
            let passes = |letter: Letter| letter.reliable || actors[letter.sender()] != actors[receiver];
            let left = channel.burst(may_wait, letters.filter(|id| passes(known[id.index()])));
            channel.set_severed(burst, left);
        }
        (id, burst)
    }

    pub fn intern_local(&mut self, instance: usize, state: &[u8]) -> u32 {
        let (id, is_new) = self.instances[instance].pool.intern(state);
        if is_new {
            let actor = self.model.actor_of(instance);
            let mut heap = Heap::default();
            let mut rest = state;
            let [status, behavior] =
                [STATUS, BEHAVIOR].map(|field| eval::tag(heap.read(&actor.fields[field].ty, &mut rest)));
            let status = [Status::Live, Status::Stopped, Status::Crashed][status];
            self.has_dead |= status != Status::Live;
            self.may_deadlock |= actor.behaviors.get(behavior).is_some_and(|behavior| behavior.waiting);
            self.instances[instance].locals.push(Local { status, behavior: behavior as u32, ..Local::default() });
            self.layout.admit(instance, id.into());
            self.world.note_local(instance, state);
        }
        id
    }

    pub(super) fn intern_census(&mut self, counts: Vec<u32>) -> u32 {
        let id = self.censuses.insert_full(counts).0;
        self.census_marks.resize(self.censuses.len(), 0);
        self.layout.admit(self.census_field(), id as u64);
        id as u32
    }

    fn channel_key(&self, sender: usize, receiver: usize) -> (Option<usize>, usize) {
        (Some(sender).filter(|_| !self.model.link(sender, receiver).is_shared()), receiver)
    }

    pub(super) fn find_channel(&self, sender: usize, receiver: usize) -> Option<ChannelId> {
        self.channel_ids.get(&self.channel_key(sender, receiver)).copied()
    }

    /// The channel between two instances. It gets a field only once it is used.
    pub(super) fn channel(&mut self, sender: usize, receiver: usize) -> ChannelId {
        self.find_channel(sender, receiver).unwrap_or_else(|| {
            let id = ChannelId::new(self.channels.len());
            let key = self.channel_key(sender, receiver);
            self.channels.push(Channel::new(
                self.layout.add_field(),
                key.0,
                receiver,
                self.model.link(sender, receiver).clone(),
            ));
            self.channel_ids.insert(key, id);
            let inbound = &mut self.instances[receiver].inbound;
            inbound.insert(inbound.partition_point(|&other| self.channels[other.index()].sender < key.0), id);
            self.instances[sender].outbound.push(id);
            id
        })
    }

    fn letter_key(sender: usize, message: &[u8]) -> Vec<u8> {
        let mut key = Vec::with_capacity(message.len() + 2);
        bytes::put(&mut key, sender as u64);
        key.extend(message);
        key
    }

    pub(super) fn find_letter(&self, sender: usize, receiver: usize, message: &[u8]) -> Option<Letter> {
        let tables = &self.instances[receiver];
        tables.letter_pool.find(&Self::letter_key(sender, message)).map(|id| tables.letters[id as usize])
    }

    pub fn letter(&mut self, sender: usize, receiver: usize, message: &[u8]) -> Letter {
        let tables = &mut self.instances[receiver];
        let (id, is_new) = tables.letter_pool.intern(&Self::letter_key(sender, message));
        if is_new {
            let reliable = self.model.reliable[bytes::value(&self.model.message, message).tag()];
            tables.letters.push(Letter { id: LetterId::new(id as usize), sender: sender as u32, reliable, age: 0 });
            tables.letter_numbers.push(self.letter_count);
            self.letter_count += 1;
        }
        tables.letters[id as usize]
    }
}
