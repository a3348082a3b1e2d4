//! Evaluates formulas on packed states, and seldom twice.
//!
//! Each id of each field gets a *view* for each formula: a small number for the values of that formula's features.
//! A formula's value is cached on the views of a state, and a step that changes no view need not test it at all.

mod features;
mod locality;

pub use features::{Features, Source};
pub use locality::is_per_instance;

use crate::eval::{Builtin, Era, Evaluator, Query, Word, bytes};
use crate::limits::GaveUp;
use crate::model::Formula;
use crate::system::{Pool, System};
use features::Who;
use std::hash::BuildHasher;

/// The value of a condition in one state.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Truth {
    False,
    True,
    /// It counts as false, and violates a built-in check.
    Fault(Builtin),
}

/// The parts of a field's marks. Each holds a number that differs whenever some view in its group does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Group {
    /// What is tested in every state.
    States,
    /// With the assumptions: what is tested in the target of each move.
    Bounds,
}

impl Group {
    pub const fn bits(self) -> u64 {
        (u32::MAX as u64) << (32 * self as u32)
    }
}

#[derive(Clone, Copy)]
enum Field {
    Instance(usize),
    Channel(usize),
    Census,
}

/// One formula's views of one field.
struct Watch {
    field: usize,
    what: Field,
    features: Vec<usize>,
    views: Vec<u32>,
    distinct: Pool,
}

pub struct Probe {
    pub formula: Formula,
    pub features: Features,
    /// Whether one of its features has faulted.
    pub has_faulted: bool,
    group: Option<Group>,
    queries: Vec<Option<Query>>,
    watches: Vec<Watch>,
    /// Changes whenever views are packed in another way.
    version: u32,
}

/// A probe, and one of its watches.
type WatchId = (usize, usize);

pub struct Observer<'m> {
    probes: Vec<Probe>,
    evaluator: Evaluator<'m>,
    /// For each field: the probe and watch of those that look at it, and each group's distinct combinations of views.
    watchers: Vec<(Vec<WatchId>, [Pool; 2])>,
    channels_seen: usize,
}

impl<'m> Observer<'m> {
    pub fn new(system: &System<'m>, formulas: impl IntoIterator<Item = (Formula, Option<Group>)>) -> Self {
        let mut evaluator = Evaluator::new(system.model(), system.budget().clone());
        let probe = |(formula, group): (Formula, _)| {
            let features = Features::of(system.model(), &formula);
            let queries = features
                .list
                .iter()
                .map(|feature| feature.formula.as_ref().map(|formula| evaluator.compile(formula)))
                .collect();
            Probe { formula, features, has_faulted: false, group, queries, watches: Vec::new(), version: 0 }
        };
        let probes = formulas.into_iter().map(probe).collect();
        let mut observer = Observer { probes, evaluator, watchers: Vec::new(), channels_seen: 0 };
        if !system.is_inline() {
            (0..system.model().instances.len())
                .for_each(|instance| observer.watch(system, instance, Field::Instance(instance)));
            observer.watch(system, system.census_field(), Field::Census);
        }
        observer
    }

    fn watch(&mut self, system: &System, field: usize, what: Field) {
        let model = system.model();
        self.watchers.resize_with(self.watchers.len().max(field + 1), Default::default);
        for (id, probe) in self.probes.iter_mut().enumerate() {
            let reads = |source: Source| match (source, what) {
                (Source::Local(subject), Field::Instance(instance)) => subject.covers(model, instance),
                (Source::Mail(receiver, sender), Field::Channel(channel)) => {
                    let channel = &system.channels()[channel];
                    receiver.covers(model, channel.receiver)
                        && sender.zip(channel.sender).is_none_or(|(sender, own)| sender.covers(model, own))
                }
                _ => false,
            };
            let features: Vec<usize> =
                (0..probe.features.list.len()).filter(|&at| reads(probe.features.list[at].source)).collect();
            if !features.is_empty() || matches!(what, Field::Census) && probe.features.census {
                self.watchers[field].0.push((id, probe.watches.len()));
                probe.watches.push(Watch { field, what, features, views: Vec::new(), distinct: Pool::default() });
            }
        }
    }

    pub fn probes(&self) -> &[Probe] {
        &self.probes
    }

    /// Gives views to the ids that are new since the last call, and adds each one's field, id and marks to `marks`.
    pub fn update(&mut self, system: &System, marks: &mut Vec<(usize, u32, u64)>) -> Result<(), GaveUp> {
        for channel in self.channels_seen..system.channels().len() {
            self.watch(system, system.channels()[channel].field, Field::Channel(channel));
        }
        self.channels_seen = system.channels().len();
        for field in 0..self.watchers.len() {
            let Some(&(probe, watch)) = self.watchers[field].0.first() else { continue };
            let Watch { what, ref views, .. } = self.probes[probe].watches[watch];
            for id in views.len() as u32..system.id_count(field) as u32 {
                system.budget().check()?;
                marks.push((field, id, self.look(system, field, what, id)?));
            }
        }
        Ok(())
    }

    /// Works out every probe's view of one id, and returns its marks.
    fn look(&mut self, system: &System, field: usize, what: Field, id: u32) -> Result<u64, GaveUp> {
        let model = system.model();
        let (watchers, groups) = &mut self.watchers[field];
        self.evaluator.clear();
        load(system, &mut self.evaluator, Era::Now, what, id);
        let ends = match what {
            Field::Instance(instance) => [instance; 2],
            Field::Channel(channel) => {
                [system.channels()[channel].receiver, system.channels()[channel].sender.unwrap_or_default()]
            }
            Field::Census => [0; 2],
        };
        let mut joint = [Vec::new(), Vec::new()];
        let mut view = Vec::new();
        let mut views = Vec::with_capacity(watchers.len());
        for &(probe, watch) in watchers.iter() {
            let probe = &mut self.probes[probe];
            let watch = &mut probe.watches[watch];
            view.clear();
            if watch.features.is_empty() || watch.features.iter().any(|&feature| probe.queries[feature].is_none()) {
                bytes::put(&mut view, id.into());
            }
            for (query, source) in watch
                .features
                .iter()
                .filter_map(|&at| Some((probe.queries[at].as_ref()?, probe.features.list[at].source)))
            {
                let subjects = || source.subjects().zip(ends);
                let given = subjects().filter_map(|(subject, end)| {
                    if let Who::Var(slot) = subject.who { Some((slot, model.index_of(end) as Word)) } else { None }
                });
                let this = subjects().find(|(subject, _)| subject.who == Who::This).map_or(ends[0], |(_, end)| end);
                view.push(0);
                if let Err(failure) = self.evaluator.write(query, &given.collect::<Vec<_>>(), this, &mut view)? {
                    view.pop();
                    view.push(1 + failure.check as u8);
                    probe.has_faulted |= id != 0;
                }
            }
            let (view, is_new) = watch.distinct.intern(&view);
            probe.version += u32::from(is_new && view.is_power_of_two());
            views.push(view);
            probe.group.iter().for_each(|&group| bytes::put(&mut joint[group as usize], view.into()));
        }
        // All get their views or, if the budget runs out on the way, none do.
        for (&(probe, watch), view) in watchers.iter().zip(views) {
            self.probes[probe].watches[watch].views.push(view);
        }
        Ok(u64::from(groups[0].intern(&joint[0]).0) | u64::from(groups[1].intern(&joint[1]).0) << 32)
    }

    /// Whether a probe can tell two ids of a field apart.
    pub fn tells_apart(&self, probe: usize, field: usize, a: u32, b: u32) -> bool {
        let watch =
            self.watchers.get(field).and_then(|(watchers, _)| watchers.iter().find(|watcher| watcher.0 == probe));
        watch.is_some_and(|&(_, watch)| {
            self.probes[probe].watches[watch].views[a as usize] != self.probes[probe].watches[watch].views[b as usize]
        })
    }
}

fn load(system: &System, evaluator: &mut Evaluator, era: Era, what: Field, id: u32) {
    match what {
        Field::Instance(_) if id == 0 => {}
        Field::Instance(instance) => evaluator.load_instance(era, instance, system.reader(instance, id)),
        Field::Channel(channel) => {
            let channel = &system.channels()[channel];
            for letter in channel.letters(id) {
                evaluator.load_message(
                    era,
                    letter.sender(),
                    channel.receiver,
                    system.message(channel.receiver, letter.id),
                );
            }
        }
        Field::Census => evaluator.load_census(era, system.census(id)),
    }
}

/// A direct-mapped cache: each entry is the packed views, then the value.
#[derive(Default)]
struct Cache {
    version: u32,
    entries: Vec<u64>,
    slots: usize,
    misses: usize,
}

const MAX_CACHE_WORDS: usize = 1 << 19;
const TRUTHS: [Truth; 4] =
    [Truth::False, Truth::True, Truth::Fault(Builtin::Assertion), Truth::Fault(Builtin::Runtime)];

/// One thread's means to test probes.
pub struct Tester<'m> {
    evaluator: Evaluator<'m>,
    queries: Vec<Query>,
    caches: Vec<Cache>,
    views: Vec<u64>,
}

impl<'m> Tester<'m> {
    pub fn new(system: &System<'m>, observer: &Observer) -> Self {
        let mut evaluator = Evaluator::new(system.model(), system.budget().clone());
        let queries = observer.probes.iter().map(|probe| evaluator.compile(&probe.formula)).collect();
        Tester {
            evaluator,
            queries,
            caches: observer.probes.iter().map(|_| Cache::default()).collect(),
            views: Vec::new(),
        }
    }

    /// A probe's value in a state or, given the state before too, across a step.
    pub fn test(&mut self, system: &System, observer: &Observer, id: usize, keys: &[&[u64]]) -> Result<Truth, GaveUp> {
        let probe = &observer.probes[id];
        if system.is_inline() {
            return self.evaluate(system, probe, id, keys);
        }
        let mut word = 0;
        let mut used = 0;
        self.views.clear();
        for key in keys {
            for watch in &probe.watches {
                let bits = usize::BITS - (watch.distinct.len() - 1).leading_zeros();
                if used + bits > u64::BITS {
                    self.views.push(std::mem::take(&mut word));
                    used = 0;
                }
                word = word << bits | u64::from(watch.views[system.id(key, watch.field) as usize]);
                used += bits;
            }
        }
        self.views.push(word);
        let cache = &mut self.caches[id];
        let stride = self.views.len() + 1;
        let crowded = cache.misses > cache.slots && cache.entries.len() < MAX_CACHE_WORDS;
        if cache.version != probe.version || cache.slots == 0 || crowded {
            let slots = if crowded { 4 * cache.slots } else { cache.slots.max(16) };
            *cache = Cache { version: probe.version, entries: vec![0; slots * stride], slots, misses: 0 };
        }
        let at = (rustc_hash::FxBuildHasher.hash_one(&self.views) as usize & (cache.slots - 1)) * stride;
        let entry = &cache.entries[at..at + stride];
        if entry[stride - 1] != 0 && entry.iter().zip(&self.views).all(|(a, b)| a == b) {
            return Ok(TRUTHS[entry[stride - 1] as usize - 1]);
        }
        let truth = self.evaluate(system, probe, id, keys)?;
        self.views.push(TRUTHS.iter().position(|known| *known == truth).map_or(0, |code| code as u64 + 1));
        self.caches[id].entries[at..at + stride].copy_from_slice(&self.views);
        self.caches[id].misses += 1;
        Ok(truth)
    }

    fn evaluate(&mut self, system: &System, probe: &Probe, id: usize, keys: &[&[u64]]) -> Result<Truth, GaveUp> {
        self.evaluator.clear();
        for (key, era) in keys.iter().zip([Era::Now, Era::Before]) {
            if system.is_inline() {
                self.evaluator.load_instance(era, 0, system.inline_reader(key));
            }
            probe
                .watches
                .iter()
                .for_each(|watch| load(system, &mut self.evaluator, era, watch.what, system.id(key, watch.field)));
        }
        Ok(match self.evaluator.holds(&self.queries[id])? {
            Ok(true) => Truth::True,
            Ok(false) => Truth::False,
            Err(failure) => Truth::Fault(failure.check),
        })
    }
}
