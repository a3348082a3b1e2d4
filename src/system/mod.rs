//! Actors, network and faults as a transition system whose steps are table look-ups.
//!
//! A global state is a packed vector of ids: one for each instance's local state, and one for each channel's contents.
//! [`System::expand`] only reads the tables, so any number of threads can run it. What it does not find it reports as
//! a [`Miss`], and [`System::fill`] evaluates those, in a fixed order. So ids never depend on the number of threads.

mod channel;
mod covering;
mod expand;
mod fill;
mod ids;
mod initial;
mod inline;
mod layout;
mod moves;
mod state;
mod tables;
#[cfg(test)]
mod tests;
mod view;
mod world;

pub use channel::{Channel, Letter};
pub use covering::CoveringOrder;
pub use fill::Miss;
pub use ids::{ChannelId, ClassId, FailureId, LetterId, StepId};
pub use initial::{initial_states, some_initial_states};
pub use layout::{Layout, Place};
pub use moves::{Move, Moves, Wanted};
pub use tables::Pool;
pub use world::Admission;

use crate::eval::{Failure, Heap, Interpreter, Word};
use crate::limits::Budget;
use crate::model::{Model, Type};
use crate::source::Span;
use indexmap::IndexSet;
use nonmax::NonMaxU32;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::cell::RefCell;
use std::ops::Range;
pub use tables::{Grid, MISSING};

use thread_local::ThreadLocal;

/// The columns of an instance's step table. Those from `LETTERS` on are deliveries.
mod column {
    /// With the timeouts.
    pub const ACTIONS: u32 = 0;
    /// An instance that does not exist yet has no actions, so the two share a column.
    pub const SETUP: u32 = ACTIONS;
    pub const IDLE: u32 = 1;
    pub const CRASH: u32 = 2;
    pub const RESTART: u32 = 3;
    pub const TICK: u32 = 4;
    pub const INIT: u32 = 5;
    pub const LETTERS: u32 = 6;

    #[inline(always)]
    pub fn of(letter: super::LetterId) -> u32 {
        LETTERS + letter.index() as u32
    }
}

/// A cell of a step table.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cell {
    /// It has not been worked out yet.
    Missing,
    NoSteps,
    Deferred,
    /// The index of its first step.
    First(u32),
}

impl Cell {
    const NO_STEPS: u32 = MISSING - 1;
    const DEFERRED: u32 = MISSING - 2;

    #[inline(always)]
    fn unpack(stored: u32) -> Cell {
        match stored {
            ..Cell::DEFERRED => Cell::First(stored),
            Cell::DEFERRED => Cell::Deferred,
            Cell::NO_STEPS => Cell::NoSteps,
            MISSING => Cell::Missing,
        }
    }

    fn pack(self) -> u32 {
        match self {
            Cell::First(step) => step,
            Cell::Deferred => Cell::DEFERRED,
            Cell::NoSteps => Cell::NO_STEPS,
            Cell::Missing => MISSING,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub enum Status {
    /// Not set up or spawned yet: local state 0.
    #[default]
    Unborn,
    Live,
    Stopped,
    Crashed,
}

/// What the search needs to know of a local state without decoding it.
#[derive(Clone, Copy, Default)]
pub struct Local {
    /// See [`System::annotate`]. A move says which bits of them it changes.
    pub marks: u64,
    pub status: Status,
    pub behavior: u32,
    /// The marks that its known steps change.
    pub near: u64,
}

struct Instance {
    pool: Pool,
    locals: Vec<Local>,
    /// A [`Cell`] for each local state and column.
    steps: Grid,
    /// For an instance that can spawn: its row in `steps`, by local state and census.
    rows: Option<(Grid, u32)>,
    /// The messages that it has been sent, each as its sender and then its value.
    letter_pool: Pool,
    letters: Vec<Letter>,
    /// A number for each letter that no other instance's letter has.
    letter_numbers: Vec<u32>,
    inbound: Vec<ChannelId>,
    outbound: Vec<ChannelId>,
}

/// One branch of a local step.
#[derive(Clone)]
pub struct LocalStep {
    instance: u32,
    pub from: u32,
    pub to: u32,
    rule: Option<NonMaxU32>,
    /// In `System::paths`.
    path: u32,
    /// The marks of its instance that it changes.
    seen: u64,
    /// For an action or a timeout: which one, with which arguments.
    pub class: Option<ClassId>,
    pub is_fair: bool,
    /// It leaves the local state alone, and does nothing else.
    is_idle: bool,
    /// All that it does is to send messages that stay in their sets.
    only_adds: bool,
    /// The last of those for its cell.
    is_last: bool,
    /// Into `System::sends`.
    sends: Range<u32>,
    rare: Option<Box<Rare>>,
}

impl LocalStep {
    #[inline(always)]
    pub fn instance(&self) -> usize {
        self.instance as usize
    }

    pub fn rule(&self) -> Option<usize> {
        self.rule.map(|rule| rule.get() as usize)
    }

    pub fn emits(&self) -> bool {
        self.rare.as_ref().is_some_and(|rare| rare.emits.is_some())
    }

    /// Whether it spawns, or tries to past the limit.
    pub fn spawns(&self) -> bool {
        self.rare.as_ref().is_some_and(|rare| !rare.born.is_empty() || rare.cut.is_some())
    }

    /// The `spawn` past the limit that cuts it.
    pub fn cut(&self) -> Option<Span> {
        self.rare.as_ref()?.cut
    }
}

/// What few steps do.
#[derive(Clone, Default)]
struct Rare {
    failure: Option<FailureId>,
    cut: Option<Span>,
    emits: Option<u32>,
    /// The spawned instances with their local states, and the census after them.
    born: Vec<(u32, u32)>,
    census: u32,
}

/// An action of one instance with its arguments: what fairness is owed to.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Class {
    instance: usize,
    /// The first of the actor's rules with this action's name.
    rule: usize,
    arguments: Vec<crate::model::Value>,
}

pub struct System<'m> {
    model: &'m Model,
    /// Field `i` is instance `i`. Then come the census, the model's counters, and the channels.
    layout: Layout,
    instances: Vec<Instance>,
    channels: Vec<Channel>,
    letter_count: u32,
    /// For each actor and field: whether it is left out of the states. It then reads as some fixed value.
    omitted: Vec<Vec<bool>>,
    channel_ids: FxHashMap<(Option<usize>, usize), ChannelId>,
    steps: Vec<LocalStep>,
    /// A channel, and a burst for it.
    sends: Vec<(ChannelId, u32)>,
    /// How many of the steps have their `seen`.
    annotated: usize,
    classes: IndexSet<Class, FxBuildHasher>,
    failures: Vec<Failure>,
    /// What single steps emit: emitters and messages.
    emissions: IndexSet<Vec<(usize, Vec<u8>)>, FxBuildHasher>,
    /// The sites that single steps run. Path `i` is site `i` alone, as far as there are sites.
    paths: IndexSet<Vec<u32>, FxBuildHasher>,
    /// How many instances each actor has, for each census so far.
    censuses: IndexSet<Vec<u32>, FxBuildHasher>,
    census_marks: Vec<u64>,
    /// The instances from here on are monitors.
    first_monitor: usize,
    /// The bits of a key that are not monitors'.
    actor_bits: Vec<u64>,
    /// Whether some instance has stopped or crashed in some step.
    has_dead: bool,
    /// Whether some message has had to wait, or some instance has. Until then no state can be deadlocked.
    may_deadlock: bool,
    has_idle: bool,
    world: world::World<'m>,
    first_channel: usize,
    /// For a plain state machine: the fields that hold each variable. See `inline`.
    inline: Option<Vec<Vec<usize>>>,
    budget: Budget,
    interpreters: ThreadLocal<RefCell<Interpreter<'m>>>,
}

impl<'m> System<'m> {
    pub fn new(model: &'m Model, budget: Budget) -> Self {
        let spawns =
            |actor| model.code_of(actor).any(|node| matches!(node.stmt(), Some(crate::model::StmtKind::Spawn { .. })));
        let spawners: Vec<bool> = (0..model.actors.len()).map(spawns).collect();
        let instance = |&actor: &usize| Instance {
            pool: Pool::with_empty(),
            locals: vec![Local::default()],
            steps: Grid::default(),
            rows: spawners[actor].then(Default::default),
            letter_pool: Pool::default(),
            letters: Vec::new(),
            letter_numbers: Vec::new(),
            inbound: Vec::new(),
            outbound: Vec::new(),
        };
        let census =
            model.actors.iter().map(|actor| if actor.is_spawned() { 0 } else { actor.sort.count() as u32 }).collect();
        let first_channel = model.instances.len() + 1 + model.counters().count();
        // A message in a set is never waited for.
        let can_be_stuck = model.reliable.contains(&true) || !model.network.all(crate::model::Link::is_set);
        let mut system = System {
            model,
            layout: Layout::new(first_channel),
            first_channel,
            world: world::World::new(model),
            instances: model.instances.iter().map(instance).collect(),
            channels: Vec::new(),
            letter_count: 0,
            omitted: model.actors.iter().map(|actor| vec![false; actor.fields.len()]).collect(),
            channel_ids: FxHashMap::default(),
            steps: Vec::new(),
            sends: Vec::new(),
            annotated: 0,
            classes: IndexSet::default(),
            failures: Vec::new(),
            emissions: IndexSet::default(),
            paths: (0..model.sites.len() as u32).map(|site| vec![site]).collect(),
            censuses: [census].into_iter().collect(),
            census_marks: vec![0],
            first_monitor: model.instances.partition_point(|&actor| !model.actors[actor].is_monitor()),
            actor_bits: vec![u64::MAX],
            has_dead: false,
            may_deadlock: model.network.any(crate::model::Link::is_bounded)
                || !model.assumptions.is_empty() && can_be_stuck,
            has_idle: model.idle_action().is_some(),
            inline: None,
            budget,
            interpreters: ThreadLocal::new(),
        };
        for (counter, most) in model.counters().enumerate() {
            system.layout.admit(system.counter_field(counter), most as u64);
        }
        system.settle();
        system
    }

    fn counter_field(&self, counter: usize) -> usize {
        self.instances.len() + 1 + counter
    }

    /// Gives *marks* to some fields' new ids: bits of the caller's, of which each move then says which it changes.
    pub fn annotate(&mut self, marks: impl IntoIterator<Item = (usize, u32, u64)>) {
        for (field, id, marks) in marks {
            match field.checked_sub(self.first_channel) {
                Some(channel) => self.channels[channel].queues[id as usize].marks = marks,
                None if field == self.census_field() => self.census_marks[id as usize] = marks,
                None => self.instances[field].locals[id as usize].marks = marks,
            }
        }
        for step in &mut self.steps[self.annotated..] {
            let locals = &mut self.instances[step.instance()].locals;
            step.seen = locals[step.from as usize].marks ^ locals[step.to as usize].marks;
            locals[step.from as usize].near |= step.seen;
        }
        self.annotated = self.steps.len();
    }

    /// Marks the sites that these moves have run, and those of the monitors, whose steps are worked out only when taken.
    pub fn mark_sites(&self, moves: &Moves, ran: &mut [bool]) {
        let watched = self
            .steps
            .iter()
            .filter(|step| step.instance as usize >= self.first_monitor)
            .map(|step| step.path as usize);
        let paths = (0..moves.ran.len()).filter(|&path| moves.ran[path]).chain(watched);
        paths.flat_map(|path| &self.paths[path]).for_each(|&site| ran[site as usize] = true);
    }

    fn read(&self, instance: usize, mut bytes: &[u8]) -> impl FnMut(&mut Heap, usize, &Type) -> Word {
        let omitted = self.omitted(instance);
        move |heap, field, ty| if omitted[field] { heap.decode(ty, &mut || 0) } else { heap.read(ty, &mut bytes) }
    }

    /// Leaves fields out. This must come before any state is made.
    pub fn omit(&mut self, omitted: Vec<Vec<bool>>) {
        self.omitted = omitted;
    }

    /// The channels that a step sends on, each with its burst.
    #[inline(always)]
    fn sends_of(&self, step: &LocalStep) -> &[(ChannelId, u32)] {
        &self.sends[step.sends.start as usize..step.sends.end as usize]
    }

    fn with_interpreter<T>(&self, work: impl FnOnce(&mut Interpreter<'m>) -> T) -> T {
        work(
            &mut self
                .interpreters
                .get_or(|| RefCell::new(Interpreter::new(self.model, self.budget.clone())))
                .borrow_mut(),
        )
    }

    /// About how much memory the tables take.
    pub fn size(&self) -> usize {
        let instances = self
            .instances
            .iter()
            .map(|tables| tables.pool.size() + tables.letter_pool.size() + 64 * tables.locals.len());
        instances.chain(self.channels.iter().map(Channel::size)).sum::<usize>() + 128 * self.steps.len()
    }

    /// The same for two systems whose keys mean the same.
    pub fn digest(&self) -> u64 {
        let instances = self.instances.iter().flat_map(|tables| [tables.pool.digest, tables.letter_pool.digest]);
        let parts = instances
            .chain(self.channels.iter().map(Channel::digest))
            .chain([self.steps.len() as u64, self.layout.version.into()]);
        parts.fold(0, |sum, part| std::hash::BuildHasher::hash_one(&FxBuildHasher, (sum, part)))
    }

    /// Makes room in the keys for every id handed out so far.
    pub fn settle(&mut self) {
        if self.layout.settle() {
            self.actor_bits = vec![u64::MAX; self.layout.words];
            self.layout.places[self.first_monitor..self.instances.len()]
                .iter()
                .for_each(|place| place.set(&mut self.actor_bits, 0u32));
        }
    }
}
