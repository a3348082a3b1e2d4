//! Actors, network and faults as a transition system whose steps are table look-ups.
//!
//! A global state is a packed vector of ids: one for each instance's local state, and one for each channel's contents.
//! [`System::expand`] only reads the tables, so any number of threads can run it. What it does not find it reports as
//! a [`Miss`], and [`System::fill`] evaluates those, in a fixed order. So ids never depend on the number of threads.

mod channel;
mod expand;
mod fill;
mod initial;
mod inline;
mod layout;
mod state;
mod tables;

pub use channel::{Channel, Letter};
pub use expand::{Kind, Move, Moves, Stuck, Wanted};
pub use fill::Miss;
pub use initial::{initial_states, some_initial_states};
pub use layout::{Layout, Place};
pub use state::{Label, Mail, State, Target, Transition};
pub use tables::{Grid, MISSING, Pool};

use crate::eval::{Failure, Heap, Stepper, Word};
use crate::model::{Model, Type};
use crate::source::Span;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use thread_local::ThreadLocal;

/// The columns of an instance's step table. Those from `LETTERS` on are deliveries.
pub mod column {
    pub const ACTIONS: u32 = 0;
    pub const IDLE: u32 = 1;
    pub const CRASH: u32 = 2;
    pub const RESTART: u32 = 3;
    pub const SETUP: u32 = 4;
    pub const INIT: u32 = 5;
    pub const LETTERS: u32 = 6;
}

/// Cells of a step table that name no step.
pub const NO_STEPS: u32 = tables::MISSING - 1;
pub const DEFERRED: u32 = tables::MISSING - 2;

/// No rule, class or failure.
pub const NONE: u32 = u32::MAX;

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
    /// Set by whoever watches states. A move says which bits of them it changes.
    pub marks: u64,
    pub status: Status,
    pub behavior: u32,
    /// The marks that its known steps change.
    pub near: u64,
}

pub struct Instance {
    pub pool: Pool,
    pub locals: Vec<Local>,
    /// The first step for each local state and column.
    pub steps: Grid,
    /// For an instance that can spawn: its row in `steps`, by local state and census.
    rows: Option<(Grid, u32)>,
    /// The messages that it has been sent, each as its sender and then its value.
    letter_pool: Pool,
    pub letters: Vec<Letter>,
    /// A number for each letter that no other instance's letter has.
    pub letter_numbers: Vec<u32>,
    pub inbound: Vec<u32>,
    pub outbound: Vec<u32>,
}

/// One branch of a local step.
#[derive(Clone)]
pub struct Step {
    pub instance: u32,
    pub from: u32,
    pub to: u32,
    pub rule: u32,
    /// In `System::paths`.
    pub path: u32,
    /// The marks of its instance that it changes. Set by whoever watches states.
    pub seen: u64,
    /// For an action: which one, with which arguments.
    pub class: u32,
    pub is_fair: bool,
    /// It leaves the local state alone, and does nothing else.
    pub is_idle: bool,
    /// The last of those for its cell.
    pub is_last: bool,
    /// Into `System::sends`.
    sends: Range<u32>,
    pub rare: Option<Box<Rare>>,
}

/// What few steps do.
#[derive(Clone, Default)]
pub struct Rare {
    pub failure: Option<u32>,
    pub cut: Option<Span>,
    pub emits: Option<u32>,
    /// The spawned instances with their local states, and the census after them.
    pub born: Vec<(u32, u32)>,
    pub census: u32,
}

/// An action of one instance with its arguments: what fairness is owed to.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Class {
    pub instance: u32,
    /// The first of the actor's rules with this action's name.
    pub rule: u32,
    pub arguments: Vec<crate::model::Value>,
}

pub struct System<'m> {
    pub model: &'m Model,
    /// Field `i` is instance `i`. Then come the census, a counter for each fault declaration, and the channels.
    pub layout: Layout,
    pub instances: Vec<Instance>,
    pub channels: Vec<Channel>,
    letter_count: u32,
    /// For each actor and field: whether it is left out of the states. It then reads as some fixed value.
    omitted: Vec<Vec<bool>>,
    channel_ids: FxHashMap<(Option<usize>, usize), u32>,
    pub steps: Vec<Step>,
    /// A channel, and a parcel for it.
    sends: Vec<(u32, u32)>,
    pub classes: IndexSet<Class, FxBuildHasher>,
    pub failures: Vec<Failure>,
    /// What single steps emit: emitters and messages.
    pub emissions: IndexSet<Vec<(usize, Vec<u8>)>, FxBuildHasher>,
    /// The sites that single steps run. Path `i` is site `i` alone, as far as there are sites.
    pub paths: IndexSet<Vec<u32>, FxBuildHasher>,
    /// How many instances each actor has, for each census so far.
    pub censuses: IndexSet<Vec<u32>, FxBuildHasher>,
    pub census_marks: Vec<u64>,
    /// The instances from here on are monitors.
    pub first_monitor: usize,
    /// The bits of a key that are not monitors'.
    actor_bits: Vec<u64>,
    /// Whether some instance has stopped or crashed in some step.
    has_dead: bool,
    /// Whether some message has had to wait, or some instance has. Until then no state can be deadlocked.
    pub may_deadlock: bool,
    pub has_idle: bool,
    /// For a plain state machine: the fields that hold each variable. See `inline`.
    inline: Option<Vec<Vec<usize>>>,
    pub stop: Arc<AtomicBool>,
    steppers: ThreadLocal<RefCell<Stepper<'m>>>,
}

impl<'m> System<'m> {
    pub fn new(model: &'m Model, stop: Arc<AtomicBool>) -> Self {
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
        let mut system = System {
            model,
            layout: Layout::new(model.instances.len() + 1 + model.faults.len()),
            instances: model.instances.iter().map(instance).collect(),
            channels: Vec::new(),
            letter_count: 0,
            omitted: model.actors.iter().map(|actor| vec![false; actor.fields.len()]).collect(),
            channel_ids: FxHashMap::default(),
            steps: Vec::new(),
            sends: Vec::new(),
            classes: IndexSet::default(),
            failures: Vec::new(),
            emissions: IndexSet::default(),
            paths: (0..model.sites.len() as u32).map(|site| vec![site]).collect(),
            censuses: [census].into_iter().collect(),
            census_marks: vec![0],
            first_monitor: model.instances.partition_point(|&actor| !model.actors[actor].is_monitor()),
            actor_bits: vec![u64::MAX],
            has_dead: false,
            may_deadlock: model.network.any(crate::model::Link::is_bounded),
            has_idle: model.idle_action().is_some(),
            inline: None,
            stop,
            steppers: ThreadLocal::new(),
        };
        for (at, fault) in model.faults.iter().enumerate() {
            system.layout.admit(system.fault_field(at), *fault.most.given() as u64);
        }
        system.settle();
        system
    }

    pub fn census_field(&self) -> usize {
        self.instances.len()
    }

    pub fn fault_field(&self, fault: usize) -> usize {
        self.instances.len() + 1 + fault
    }

    #[inline(always)]
    pub fn id(&self, key: &[u64], field: usize) -> u32 {
        self.layout.places[field].id(key)
    }

    #[inline(always)]
    pub fn local(&self, key: &[u64], instance: usize) -> &Local {
        &self.instances[instance].locals[self.id(key, instance) as usize]
    }

    /// The value of a message that an instance has been sent.
    pub fn message(&self, receiver: usize, letter: u32) -> &[u8] {
        let mut bytes = self.instances[receiver].letter_pool.get(letter);
        crate::eval::bytes::take(&mut bytes);
        bytes
    }

    /// A letter's sender and value, which are the same in every system.
    pub fn letter_bytes(&self, receiver: usize, letter: u32) -> &[u8] {
        self.instances[receiver].letter_pool.get(letter)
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

    /// Gives the fields of a local state in turn.
    pub fn reader(&self, instance: usize, local: u32) -> impl FnMut(&mut Heap, usize, &Type) -> Word {
        self.read(instance, self.instances[instance].pool.get(local))
    }

    fn read(&self, instance: usize, mut bytes: &[u8]) -> impl FnMut(&mut Heap, usize, &Type) -> Word {
        let omitted = self.omitted(instance);
        move |heap, field, ty| if omitted[field] { heap.decode(ty, &mut || 0) } else { heap.read(ty, &mut bytes) }
    }

    /// Leaves fields out. This must come before any state is made.
    pub fn omit(&mut self, omitted: Vec<Vec<bool>>) {
        self.omitted = omitted;
    }

    pub fn omitted(&self, instance: usize) -> &[bool] {
        &self.omitted[self.model.instances[instance]]
    }

    /// The types of the fields that a local state has.
    pub fn stored_types(&self, instance: usize) -> impl Iterator<Item = &'m Type> + Clone {
        self.model
            .actor_of(instance)
            .fields
            .iter()
            .zip(self.omitted(instance))
            .filter(|(_, omitted)| !**omitted)
            .map(|(field, _)| &field.ty)
    }

    /// The channel whose contents a field holds, if it is one.
    pub fn channel_in(&self, field: usize) -> Option<&Channel> {
        self.channels.get(field.checked_sub(self.fault_field(self.model.faults.len()))?)
    }

    /// The channels that a step sends on, each with its parcel.
    #[inline(always)]
    pub fn sends_of(&self, step: &Step) -> &[(u32, u32)] {
        &self.sends[step.sends.start as usize..step.sends.end as usize]
    }

    fn with_stepper<T>(&self, work: impl FnOnce(&mut Stepper<'m>) -> T) -> T {
        work(&mut self.steppers.get_or(|| RefCell::new(Stepper::new(self.model, self.stop.clone()))).borrow_mut())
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
