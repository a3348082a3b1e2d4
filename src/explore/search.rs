//! Breadth-first search, a batch at a time. Threads expand a batch into parcels, then each fills its own shards.
//! Batches and parcels have fixed sizes and a fixed order, so the result is the same on any number of threads.

use super::skip::tag;
use super::space::{Fate, Role, Space, Worker};
use super::store::{Parcel, StateId, Store};
use super::visit::{Agenda, Finding, Goal, Tally, Visitor};
use crate::eval::GaveUp;
use crate::limits::Watchdog;
use crate::system::{Miss, Moves, State, Target, initial_states};
use fixedbitset::FixedBitSet;
use rayon::prelude::*;
use std::cell::RefCell;
use std::ops::ControlFlow;
use thread_local::ThreadLocal;

const TASK_STATES: usize = 512;
const BATCH_STATES: usize = 64 * TASK_STATES;

/// A task that has made this many words of successors leaves the rest of its states for the next round.
const TASK_WORDS: usize = 1 << 16;

#[derive(Default)]
struct Task {
    parcel: Parcel,
    tally: Tally,
    put_off: Vec<(StateId, u32)>,
    misses: Vec<Miss>,
    key: Vec<u64>,
    gave_up: Option<GaveUp>,
}

pub struct Search<'m, 'w> {
    pub space: Space<'m>,
    pub(super) store: Store,
    pub tally: Tally,
    pub(super) watchdog: &'w Watchdog,
    max_states: u64,
    pub initial: Vec<StateId>,
    /// The level being expanded, its depth, and how much of it is done.
    frontier: Vec<(StateId, u32)>,
    pub depth: u32,
    done: usize,
    agenda: Agenda,
    tasks: Vec<Task>,
    workers: ThreadLocal<RefCell<(Worker<'m>, Moves)>>,
}

impl<'m, 'w> Search<'m, 'w> {
    pub fn new(space: Space<'m>, watchdog: &'w Watchdog, max_states: u64) -> Self {
        Search {
            store: Store::new(&space.system.layout),
            agenda: Agenda::new(&space, &Tally::default()),
            space,
            tally: Tally::default(),
            watchdog,
            max_states,
            initial: Vec::new(),
            frontier: Vec::new(),
            depth: 0,
            done: 0,
            tasks: Vec::new(),
            workers: ThreadLocal::new(),
        }
    }

    pub fn states(&self) -> u64 {
        self.store.len.min(self.max_states)
    }

    pub fn is_done(&self) -> bool {
        self.frontier.is_empty()
    }

    /// Whether no shorter trace than this finding's can turn up.
    pub fn is_shortest(&self, finding: &Finding) -> bool {
        finding.length <= self.depth || self.is_done()
    }

    /// Whether each rule has been seen to run.
    pub fn ran(&mut self) -> Vec<bool> {
        let none = vec![false; self.space.system.model.rules.len()];
        self.workers
            .iter_mut()
            .fold(none, |ran, worker| ran.iter().zip(&worker.get_mut().0.moves.ran).map(|(a, b)| a | b).collect())
    }

    fn insert(&mut self, parcels: &[&Parcel]) -> Result<(), GaveUp> {
        self.store.insert(parcels, tag::merge, self.watchdog)?;
        if self.store.len > self.max_states {
            return Err(GaveUp::TooLarge(None, format!("the limit of {} states was reached", self.max_states)));
        }
        Ok(())
    }

    /// Stores the initial states.
    pub fn start(&mut self) -> Result<(), GaveUp> {
        let (mut worker, mut parcel, mut failed) = (self.space.worker(false), Parcel::default(), Ok(()));
        let walked = initial_states(self.space.system.model, &self.watchdog.stop, |start| {
            failed = self.start_from(start, &mut worker, &mut parcel);
            if failed.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        self.store.take_new(&mut self.frontier);
        self.initial = self.frontier.iter().map(|(id, _)| *id).collect();
        walked.and(failed)
    }

    fn start_from(&mut self, start: Target, worker: &mut Worker, parcel: &mut Parcel) -> Result<(), GaveUp> {
        let place = Finding { length: 0, state: None, by_step: false };
        let key = match start {
            Target::State(state) => self.encode(&state)?,
            Target::Cut(span) => return Ok(self.tally.cut(Some(span))),
            Target::Failure(failure) => {
                self.tally.find(Goal::Builtin(failure.check), place);
                return Ok(self.tally.cut(None));
            }
        };
        if let Fate::Cut(bound, truth) = self.space.bound(&mut worker.tester, &key)? {
            self.tally.judge(bound, Role::Bound, truth, place);
            self.tally.cut(Some(self.space.system.model.bounds[bound].expr.span));
            for probe in (0..self.space.roles.len()).filter(|&probe| self.space.roles[probe] == Role::Invariant) {
                self.tally.judge(probe, Role::Invariant, self.space.test(&mut worker.tester, probe, &[&key])?, place);
            }
            return Ok(());
        }
        parcel.clear();
        parcel.push(self.store.hasher.hash(&key), 0, tag::NONE, &key);
        self.watchdog.control.advance(self.store.len, 0);
        self.insert(&[parcel])
    }

    pub(super) fn encode(&mut self, state: &State) -> Result<Vec<u64>, GaveUp> {
        let key = self.space.encode(state);
        self.store.adopt(&self.space.system.layout);
        key
    }

    pub(super) fn fill(&mut self, misses: &mut Vec<Miss>) -> Result<(), GaveUp> {
        let filled = self.space.fill(misses);
        self.store.adopt(&self.space.system.layout);
        filled
    }

    /// Expands one batch. Returns whether that finished a level.
    pub fn advance(&mut self) -> Result<bool, GaveUp> {
        let room = (self.max_states - self.store.len).clamp(1, BATCH_STATES as u64) as usize;
        let (frontier, end) = (std::mem::take(&mut self.frontier), self.done + room);
        let expanded = self.expand(&frontier[self.done..end.min(frontier.len())]);
        (self.frontier, self.done) = (frontier, end);
        self.watchdog.control.advance(self.store.len, self.depth.into());
        expanded?;
        if self.done < self.frontier.len() {
            return Ok(false);
        }
        self.frontier.clear();
        self.store.take_new(&mut self.frontier);
        (self.done, self.depth) = (0, self.depth + u32::from(!self.is_done()));
        Ok(true)
    }

    fn expand(&mut self, batch: &[(StateId, u32)]) -> Result<(), GaveUp> {
        let mut tasks = std::mem::take(&mut self.tasks);
        let mut left = self.round(batch, &mut tasks);
        while let Some(states) = left.as_ref().ok().filter(|states| !states.is_empty()) {
            left = self.round(states, &mut tasks);
        }
        self.tasks = tasks;
        left.map(drop)
    }

    /// Expands the states that the tables suffice for, fills the tables, and returns the others.
    fn round(&mut self, states: &[(StateId, u32)], tasks: &mut Vec<Task>) -> Result<Vec<(StateId, u32)>, GaveUp> {
        if self.watchdog.is_raised() {
            return Err(GaveUp::Stopped);
        }
        let size = (states.len() / 16).clamp(64, TASK_STATES);
        let count = states.len().div_ceil(size);
        tasks.resize_with(tasks.len().max(count), Task::default);
        let (space, store, agenda, depth, workers, tasks) =
            (&self.space, &self.store, &self.agenda, self.depth, &self.workers, &mut tasks[..count]);
        let run = |(task, states): (&mut Task, &[(StateId, u32)])| {
            let scratch = workers.get_or(|| RefCell::new((space.worker(false), space.worker(false).moves)));
            let (worker, sleepers) = &mut *scratch.borrow_mut();
            let mut visitor = Visitor { space, store, agenda, depth, worker, sleepers, tally: &mut task.tally };
            task.parcel.clear();
            for &(id, tag) in states {
                store.read(id, &mut task.key);
                let has_room = task.parcel.len * task.key.len() + visitor.worker.moves.misses.len() < TASK_WORDS
                    && task.gave_up.is_none();
                match if has_room { visitor.visit(id, &task.key, tag, &mut task.parcel) } else { Ok(false) } {
                    Ok(true) => {}
                    Ok(false) => task.put_off.push((id, tag)),
                    Err(gave_up) => task.gave_up = Some(gave_up),
                }
            }
            task.misses.append(&mut worker.moves.misses);
            task.misses.sort_unstable();
            task.misses.dedup();
        };
        let (mut left, mut misses, mut gave_up, known) = (Vec::new(), Vec::new(), None, self.tally.findings.len());
        match tasks {
            [only] => run((only, states)),
            _ => tasks.par_iter_mut().zip(states.par_chunks(size)).with_max_len(1).for_each(run),
        }
        for task in tasks.iter_mut() {
            self.tally.absorb(&mut task.tally);
            left.append(&mut task.put_off);
            misses.append(&mut task.misses);
            gave_up = gave_up.or(task.gave_up.take());
        }
        if self.tally.findings.len() > known {
            self.agenda = Agenda::new(&self.space, &self.tally);
        }
        match &*tasks {
            [only] => self.insert(&[&only.parcel])?,
            _ => self.insert(&tasks.iter().map(|task| &task.parcel).collect::<Vec<_>>())?,
        }
        if !misses.is_empty() {
            self.fill(&mut misses)?;
        }
        gave_up.map_or(Ok(left), Err)
    }

    /// Finds all the moves of a stored state, filling the tables as needed.
    pub(super) fn expand_fully(&mut self, id: StateId, worker: &mut Worker) -> Result<(), GaveUp> {
        while !self.space.expand(worker, &self.store.key(id), tag::NONE)? {
            self.fill(&mut worker.moves.misses)?;
        }
        Ok(())
    }

    pub fn state(&self, id: StateId) -> State {
        self.space.system.decode(&self.store.key(id))
    }

    /// Up to `count` states, spread over all that were found.
    pub fn sample(&self, count: usize) -> impl Iterator<Item = State> {
        let limit = self.store.id_limit();
        (0..limit)
            .step_by(limit / count.max(1) | 1)
            .map(|id| id as StateId)
            .filter(|&id| self.store.contains(id))
            .map(|id| self.state(id))
    }

    /// The states on the way to one, from an initial state on.
    pub fn path_to(&mut self, end: StateId) -> Result<Vec<StateId>, GaveUp> {
        self.fill(&mut Vec::new())?;
        let initial: FixedBitSet = self.initial.iter().map(|&id| id as usize).collect();
        let (mut path, mut worker, mut last) = (vec![end], self.space.worker(false), end);
        while !initial.contains(last as usize) {
            for parent in self.store.possible_parents(last) {
                self.expand_fully(parent, &mut worker)?;
                let key = self.store.key(last);
                if (0..worker.fates.len()).any(|at| worker.fates[at] != Fate::DeadEnd && worker.moves.target(at) == key)
                {
                    path.push(parent);
                    break;
                }
            }
            let parent = path[path.len() - 1];
            assert_ne!(parent, last, "every stored state has a parent");
            last = parent;
        }
        path.reverse();
        Ok(path)
    }
}
