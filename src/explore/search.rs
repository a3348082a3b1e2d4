//! Breadth-first search, a batch at a time. Threads expand a batch into outboxes, then each fills its own shards.
//! Batches and outboxes have fixed sizes and a fixed order, so the result is the same on any number of threads.

use super::antichain::CoveringCounts;
use super::exchange::Peers;
use super::outbox::{Outbox, Part};
use super::skip::tag;
use super::space::{Space, Worker};
use super::store::{StateId, Store};
use super::visit::{Agenda, Sighting, Tally, Visitor};
use crate::limits::{Budget, GaveUp};
use crate::reduce::{Gap, Validity};
use crate::semantics::{State, Target};
use crate::system::{Miss, Moves, Wanted, initial_states};

use rayon::prelude::*;
use std::cell::RefCell;
use std::ops::ControlFlow;
use thread_local::ThreadLocal;

const TASK_STATES: usize = 512;
const BATCH_STATES: usize = 64 * TASK_STATES;

/// A task that has made this many words of successors leaves the rest of its states for the next round.
const TASK_WORDS: usize = 1 << 16;

/// A state that is yet to be expanded, with its tag.
type Waiting = (StateId, u32);

/// What some expanding has met, besides successors.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct RoundResult {
    pub tally: Tally,
    misses: Vec<Miss>,
    gaps: Vec<Gap>,
    /// Whether some states wait for another round.
    is_unfinished: bool,
}

impl RoundResult {
    pub fn absorb(&mut self, later: &mut RoundResult) {
        self.tally.absorb(&mut later.tally);
        self.misses.append(&mut later.misses);
        self.gaps.append(&mut later.gaps);
        self.is_unfinished |= std::mem::take(&mut later.is_unfinished);
    }

    fn dedup(&mut self) {
        self.misses.sort_unstable();
        self.misses.dedup();
        self.gaps.sort_unstable();
        self.gaps.dedup();
    }
}

#[derive(Default)]
struct Task {
    outbox: Outbox,
    result: RoundResult,
    put_off: Vec<Waiting>,
    /// On a cluster: the successors for each other process.
    exports: Vec<Vec<u64>>,
    ample: (Vec<StateId>, Vec<u64>),
    gave_up: Option<GaveUp>,
}

pub struct Search<'m, 'w> {
    pub space: Space<'m>,
    pub(super) store: Store,
    pub tally: Tally,
    budget: Budget,
    pub(super) peers: Option<&'w dyn Peers>,
    /// The states that the other processes stored when they last said.
    pub(super) elsewhere: u64,
    /// These two are as of the last batch, over all processes.
    pub covering: CoveringCounts,
    pub is_flooded: bool,
    /// The sizes of the last two levels that were found whole.
    levels: [u64; 2],
    stored_before_level: u64,
    pub max_states: u64,
    /// In order.
    pub(super) initial: Vec<StateId>,
    /// The level being expanded, its depth, and how much of it is done.
    frontier: Vec<Waiting>,
    pub depth: u32,
    done: usize,
    is_done: bool,
    agenda: Agenda,
    /// The moves taken from states that put others off, since the cycle condition was last met.
    ample: Vec<(StateId, StateId)>,
    /// Whether some start was cut or failed.
    pub(super) has_cut_start: bool,
    tasks: Vec<Task>,
    /// Each with room for the moves that sleep, and for the key in hand.
    workers: ThreadLocal<RefCell<(Worker<'m>, Moves, Vec<u64>)>>,
}

impl<'m, 'w> Search<'m, 'w> {
    pub fn new(space: Space<'m>, peers: Option<&'w dyn Peers>, max_states: u64) -> Self {
        let part = peers.map_or(Part::WHOLE, Peers::part);
        let hashed_fields = if space.reducer.covers() { space.system.first_channel_field() } else { usize::MAX };
        Search {
            budget: space.system.budget().clone(),
            store: Store::new(space.system.layout(), part, hashed_fields),
            peers,
            elsewhere: 0,
            covering: CoveringCounts::default(),
            is_flooded: false,
            levels: [0; 2],
            stored_before_level: 0,
            is_done: true,
            agenda: Agenda::new(&space, &Tally::default()),
            space,
            tally: Tally::default(),
            max_states,
            initial: Vec::new(),
            frontier: Vec::new(),
            depth: 0,
            done: 0,
            tasks: Vec::new(),
            ample: Vec::new(),
            has_cut_start: false,
            workers: ThreadLocal::new(),
        }
    }

    pub(super) fn stored(&self) -> u64 {
        self.store.len + self.elsewhere
    }

    pub fn states(&self) -> u64 {
        self.stored().min(self.max_states)
    }

    /// Whether it has met more states than it may.
    pub fn is_full(&self) -> bool {
        self.stored() > self.max_states
    }

    /// Frees the states, and keeps the tables.
    pub fn into_space(self) -> Space<'m> {
        self.space
    }

    /// A state without the variables that the search leaves out.
    pub fn project(&mut self, state: &State) -> Result<State, GaveUp> {
        if !(0..state.locals.len()).any(|instance| self.space.system.omitted(instance).contains(&true)) {
            return Ok(state.clone());
        }
        let key = self.space.system.encode(state);
        self.fill(&mut Vec::new(), &mut Vec::new()).map(|()| self.space.system.decode(&key))
    }

    pub fn is_done(&self) -> bool {
        self.is_done
    }

    /// Whether this search has no reason to look for a shorter trace than this sighting's.
    pub fn is_settled(&self, sighting: &Sighting) -> bool {
        sighting.length <= self.depth || self.is_done() || self.has_reordered()
    }

    /// Whether no run at all meets that goal in fewer steps.
    pub fn is_shortest(&self, sighting: &Sighting) -> bool {
        sighting.state.is_none() || self.is_settled(sighting) && !self.has_reordered()
    }

    /// Whether each site has been seen to run.
    pub fn ran(&mut self) -> Vec<bool> {
        let mut ran = vec![false; self.space.system.model().sites.len()];
        self.workers.iter_mut().for_each(|worker| self.space.system.mark_sites(&worker.get_mut().0.moves, &mut ran));
        ran
    }

    fn insert(&mut self, outboxes: &[&Outbox]) -> Result<(), GaveUp> {
        let order = self.space.reducer.covers().then(|| self.space.system.covering_order());
        self.store.insert(outboxes, order.as_ref(), &self.budget).and_then(|()| self.within_limit())
    }

    pub(super) fn within_limit(&self) -> Result<(), GaveUp> {
        if self.is_full() {
            return Err(GaveUp::too_many_states(self.max_states));
        }
        Ok(())
    }

    /// Stores the initial states. On a cluster, each process finds them all, and keeps its own.
    pub fn start(&mut self, origin: Option<&State>) -> Result<(), GaveUp> {
        let mut worker = self.space.worker(false);
        let mut outbox = Outbox::default();
        let mut failed = Ok(());
        let (model, budget) = (self.space.system.model(), self.budget.clone());
        let mut found = |start| {
            failed = self.start_from(start, origin.is_none(), &mut worker, &mut outbox);
            if failed.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let walked = match origin {
            Some(state) => Ok(_ = found(Target::State(state.clone()))),
            None => initial_states(model, &budget, found),
        };
        self.store.take_new(&mut self.frontier);
        self.initial = self.frontier.iter().map(|(id, _)| *id).collect();
        self.initial.sort_unstable();
        self.is_done = self.frontier.is_empty();
        self.has_cut_start = !self.tally.cuts.is_empty();
        walked.and(failed)?;
        self.is_done = !self.anyone(!self.is_done)?;
        Ok(())
    }

    /// Stores states that are known to be reachable, and within the bounds, without expanding them.
    pub fn add_states(&mut self, states: &[State]) -> Result<(), GaveUp> {
        let mut worker = self.space.worker(false);
        let mut outbox = Outbox::default();
        states
            .iter()
            .try_for_each(|state| self.start_from(Target::State(state.clone()), false, &mut worker, &mut outbox))
    }

    /// About how much work it has been, in steps.
    pub fn work(&self) -> u64 {
        self.tally.transitions + self.tally.put_off
    }

    /// How many times as large the last whole level was as the one before.
    pub fn level_growth(&self) -> Option<f64> {
        (self.levels[0] > 0).then(|| self.levels[1] as f64 / self.levels[0] as f64)
    }

    fn start_from(
        &mut self,
        start: Target,
        is_initial: bool,
        worker: &mut Worker,
        outbox: &mut Outbox,
    ) -> Result<(), GaveUp> {
        let Some(state) = self.tally.admit(start) else { return Ok(()) };
        let key = self.key_for(&state, worker)?;
        if is_initial {
            self.tally.test_start(&self.space, worker, &key)?;
        }
        if !self.tally.is_within_bounds(&self.space, worker, &key)? {
            return Ok(());
        }
        outbox.clear();
        self.tally.deleted += worker.deleted;
        let hash = self.store.hasher.hash(&key);
        if self.store.part.owner(hash) == self.store.part.process {
            outbox.push(hash, 0, tag::NONE, &key);
        }
        self.budget.control().advance(self.store.len, 0);
        self.insert(&[outbox])
    }

    /// The key under which a concrete state is, or would be, stored.
    pub fn key_for(&mut self, state: &State, worker: &mut Worker) -> Result<Vec<u64>, GaveUp> {
        loop {
            let mut key = self.space.system.encode(state);
            self.catch_up(worker)?;
            worker.deleted = self
                .space
                .reducer
                .normalize(&self.space.system, &mut key, None, &mut worker.moves.misses, &mut worker.scratch)
                .into();
            if worker.moves.misses.is_empty() && worker.scratch.gaps.is_empty() {
                return Ok(key);
            }
            self.catch_up(worker)?;
        }
    }

    /// Fills the gaps in the tables. Keys made before this may be out of date after it.
    pub(super) fn fill(&mut self, misses: &mut Vec<Miss>, gaps: &mut Vec<Gap>) -> Result<(), GaveUp> {
        let filled = self.space.fill(misses, gaps);
        self.store.adopt(self.space.system.layout());
        filled.and_then(|()| self.budget.check())
    }

    pub(super) fn catch_up(&mut self, worker: &mut Worker) -> Result<(), GaveUp> {
        self.fill(&mut worker.moves.misses, &mut worker.scratch.gaps)
    }

    /// Follows up the guesses about dead messages, for no more than a few times the work of the search.
    pub fn validate(&mut self) -> Result<Validity, GaveUp> {
        let most = 500_000 + 10 * self.stored();
        let validity = self.space.reducer.validate(&mut self.space.system, most);
        self.fill(&mut Vec::new(), &mut Vec::new()).and(validity)
    }

    /// Whether a reduction may have made some trace longer.
    pub fn has_reordered(&self) -> bool {
        self.tally.put_off + self.tally.deleted > 0 || self.space.reducer.covers()
    }

    /// Expands one batch. Returns whether that finished a level.
    pub fn advance(&mut self) -> Result<bool, GaveUp> {
        let room = (self.max_states - self.stored()).clamp(1, BATCH_STATES as u64) as usize;
        let end = (self.done + room).min(self.frontier.len());
        let frontier = std::mem::take(&mut self.frontier);
        let expanded = self.expand(&frontier[self.done..end]);
        self.frontier = frontier;
        self.done = end;
        self.budget.control().advance(self.stored(), self.depth.into());
        expanded?;
        if self.anyone(self.done < self.frontier.len())? {
            return Ok(false);
        }
        self.frontier.clear();
        self.store.take_new(&mut self.frontier);
        if self.frontier.is_empty() {
            let closing = super::cycles::breakers(std::mem::take(&mut self.ample));
            self.frontier.extend(closing.into_iter().map(|id| (id, tag::AGAIN | tag::SAME_VIEW)));
        }
        self.is_done = !self.anyone(!self.frontier.is_empty())?;
        self.levels = [self.levels[1], self.stored() - self.stored_before_level];
        self.stored_before_level = self.stored();
        self.done = 0;
        self.depth += u32::from(!self.is_done);
        Ok(true)
    }

    fn expand(&mut self, batch: &[Waiting]) -> Result<(), GaveUp> {
        let mut tasks = std::mem::take(&mut self.tasks);
        let mut left = self.round(batch, &mut tasks);
        while let Ok(Some(states)) = &left {
            left = self.round(states, &mut tasks);
        }
        self.tasks = tasks;
        left.map(drop)
    }

    /// Expands the states that the tables suffice for, fills the tables, and returns the others if another round is due.
    fn round(&mut self, states: &[Waiting], tasks: &mut Vec<Task>) -> Result<Option<Vec<Waiting>>, GaveUp> {
        self.budget.check()?;
        self.store.assert_current(self.space.system.layout());
        let tasks = self.visit_all(states, tasks);
        let mut result = RoundResult::default();
        let mut left = Vec::new();
        let mut gave_up = None;
        for task in tasks.iter_mut() {
            result.absorb(&mut task.result);
            left.append(&mut task.put_off);
            gave_up = gave_up.or(task.gave_up.take());
        }
        if let Some(peers) = self.peers {
            result = self.share(peers, result, tasks)?;
        }
        self.record(&mut result.tally);
        self.store_successors(tasks)?;
        if !result.misses.is_empty() || !result.gaps.is_empty() {
            self.fill(&mut result.misses, &mut result.gaps)?;
        }
        gave_up.map_or(Ok(result.is_unfinished.then_some(left)), Err)
    }

    /// Shares the states out among tasks, runs those in parallel, and gives the ones that were used.
    fn visit_all<'t>(&self, states: &[Waiting], tasks: &'t mut Vec<Task>) -> &'t mut [Task] {
        let size = (states.len() / 16).clamp(64, TASK_STATES);
        let count = states.len().div_ceil(size).max(1);
        tasks.resize_with(tasks.len().max(count), Task::default);
        let tasks = &mut tasks[..count];
        match tasks {
            [only] => self.visit(only, states),
            _ => {
                let shares = tasks.par_iter_mut().zip(states.par_chunks(size));
                shares.with_max_len(1).for_each(|(task, states)| self.visit(task, states));
            }
        }
        tasks
    }

    fn visit(&self, task: &mut Task, states: &[Waiting]) {
        let Search { space, store, agenda, depth, .. } = self;
        let scratch = self.workers.get_or(|| {
            let sleepers = Moves::new(&space.system, Wanted { loops: false, drops: false });
            RefCell::new((space.worker(space.reducer.reorders()), sleepers, Vec::new()))
        });
        let (worker, sleepers, key) = &mut *scratch.borrow_mut();
        let tally = &mut task.result.tally;
        let mut visitor =
            Visitor { space, store, agenda, depth: *depth, worker, sleepers, tally, ample: &mut task.ample };
        task.outbox.clear();
        let covers = space.reducer.covers();
        for &(id, tag) in states.iter().filter(|(id, _)| !covers || !store.is_covered(*id)) {
            store.read(id, key);
            let used =
                task.outbox.len * key.len() + visitor.worker.moves.misses.len() + visitor.worker.scratch.gaps.len();
            let has_room = used < TASK_WORDS && task.gave_up.is_none() && !self.budget.is_spent();
            match if has_room { visitor.visit(id, key, tag, &mut task.outbox) } else { Ok(false) } {
                Ok(true) => {}
                Ok(false) => task.put_off.push((id, tag)),
                Err(gave_up) => task.gave_up = Some(gave_up),
            }
        }
        task.result.misses.append(&mut worker.moves.misses);
        task.result.gaps.append(&mut worker.scratch.gaps);
        task.result.dedup();
        task.result.is_unfinished = !task.put_off.is_empty();
        if store.part.count > 1 {
            task.exports.resize(store.part.count, Vec::new());
            task.outbox.export(store.part, space.system.layout().words, &mut task.exports);
        }
    }

    /// On a cluster: trades the tasks' successors for those that belong here. Gives what all processes have met.
    fn share(&self, peers: &dyn Peers, mut own: RoundResult, tasks: &mut [Task]) -> Result<RoundResult, GaveUp> {
        own.dedup();
        let exports = tasks.iter_mut().map(|task| std::mem::take(&mut task.exports)).collect();
        let (all, imports) = self.trade(peers, own, exports)?;
        let share = imports.len().div_ceil(tasks.len()).max(1);
        tasks.par_iter_mut().zip(imports.par_chunks(share)).for_each(|(task, lists)| {
            for list in lists {
                task.outbox.import(list, self.space.system.layout().words, &self.store.hasher);
            }
        });
        Ok(all)
    }

    fn record(&mut self, tally: &mut Tally) {
        let known = self.tally.sightings.len();
        self.tally.absorb(tally);
        if self.tally.sightings.len() > known {
            self.agenda = Agenda::new(&self.space, &self.tally);
        }
    }

    /// It also keeps the edges from reduced states, for the cycle condition (P11 in docs/reductions.md).
    fn store_successors(&mut self, tasks: &mut [Task]) -> Result<(), GaveUp> {
        match &*tasks {
            [only] => self.insert(&[&only.outbox])?,
            _ => self.insert(&tasks.iter().map(|task| &task.outbox).collect::<Vec<_>>())?,
        }
        for (sources, targets) in tasks.iter_mut().map(|task| &mut task.ample).filter(|ample| !ample.0.is_empty()) {
            let mut sources = sources.drain(..);
            self.store.find_all(targets, |target| self.ample.extend(sources.next().zip(target)));
            targets.clear();
        }
        Ok(())
    }

    /// Finds all the moves of a state, filling the tables as needed.
    pub(super) fn expand_fully(&mut self, fields: &[u64], worker: &mut Worker) -> Result<(), GaveUp> {
        while !self.space.expand_all(worker, &self.space.system.layout().pack(fields))? {
            self.catch_up(worker)?;
        }
        Ok(())
    }

    pub(super) fn fields(&self, id: StateId) -> Vec<u64> {
        self.space.system.layout().unpack(&self.store.key(id))
    }

    pub fn state(&self, id: StateId) -> State {
        self.space.system.decode(&self.store.key(id))
    }

    /// Up to `count` states, spread over all that were found.
    pub fn sample(&self, count: usize) -> impl Iterator<Item = State> {
        let limit = self.store.id_limit();
        (0..limit)
            .step_by((limit / count.max(1)) | 1)
            .map(|id| id as StateId)
            .filter(|&id| self.store.contains(id))
            .map(|id| self.state(id))
    }
}
