//! Random runs, some from the start and some from states in which something new was seen.
//!
//! Runs are planned a round at a time and counted in order, so threads change nothing.

use super::shrink::shrink;
use super::{Finding, Task};
use crate::explore::{Cue, Discovery, Guide, Record, Seen, Sighting, Tally, Walker};
use crate::goals::{Goal, Plan, Subject};
use crate::limits::GaveUp;
use crate::replay::{Confirmed, Replayed, Replayer};
use crate::semantics::{State, Target};
use crate::system::some_initial_states;
use fastrand::Rng;
use itertools::Itertools;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// With more initial states than this, runs start from a sample of them.
pub const MAX_STARTS: usize = 4096;
pub const DEFAULT_STEPS: u32 = 500;

pub const MIN_ROUND: u64 = 16;
const MAX_ROUND: u64 = 512;

/// The first runs are all from the start, and after them one in this many.
const FIRST_RUNS: u64 = 64;
const FROM_START: u64 = 16;

/// The lengths of runs from a state in which something was new.
const SHORT_RUNS: [u32; 2] = [12, 30];

/// These keep memory from growing with the runs. A thread starts on fresh tables once its own are too large.
const MAX_TABLE_BYTES: usize = 96 << 20;
const MAX_SEEN: usize = 3_500_000;
const MAX_SEEDS: usize = 10_000;

/// A state, and the random run that has led there.
struct Waypoint {
    state: State,
    /// `None` for a start.
    way: Option<Leg>,
    /// In all.
    steps: u32,
}

/// A random run, or the first steps of one.
#[derive(Clone)]
struct Leg {
    from: Arc<Waypoint>,
    seed: u64,
    steps: u32,
}

impl Leg {
    /// No one way of picking steps finds every bug, so the seed's low bits choose among them.
    fn walk(&self, walker: &mut Walker, tally: &mut Tally, record: &mut Record) -> Result<(), GaveUp> {
        walker.run(
            &self.from.state,
            &Guide::Chance {
                seed: self.seed,
                steps: self.steps,
                among_all: self.seed & 3 != 0,
                by_rule: self.seed & 4 != 0,
            },
            tally,
            record,
        )
    }
}

/// A run that is to be made, from a start or from the end of a leg.
struct Planned {
    after: Leg,
    seed: u64,
}

struct Made {
    leg: Leg,
    tally: Tally,
    discoveries: Vec<Discovery>,
    ended: Result<(), GaveUp>,
}

/// The legs that end in something new, of one class.
#[derive(Default)]
struct Seeds {
    unused: Vec<Leg>,
    used: Vec<Leg>,
}

fn keep(legs: &mut Vec<Leg>, leg: Leg, rng: &mut Rng) {
    if legs.len() == MAX_SEEDS {
        legs.swap_remove(rng.usize(..legs.len()));
    }
    legs.push(leg);
}

impl Seeds {
    fn is_empty(&self) -> bool {
        self.unused.is_empty() && self.used.is_empty()
    }

    fn pick(&mut self, rng: &mut Rng) -> Option<Leg> {
        if self.unused.is_empty() {
            return rng.choice(&self.used).cloned();
        }
        let leg = self.unused.swap_remove(rng.usize(..self.unused.len()));
        keep(&mut self.used, leg.clone(), rng);
        Some(leg)
    }
}

pub struct Hunter<'a> {
    task: &'a Task<'a>,
    plan: &'a Plan,
    max_steps: u32,
    rng: Rng,
    starts: Vec<Arc<Waypoint>>,
    walkers: Vec<Mutex<Walker<'a>>>,
    seen: Seen,
    seeds: [Seeds; Discovery::CLASSES],
    pub runs: u64,
    /// Its starts, cuts and transitions.
    pub tally: Tally,
    pub found: BTreeMap<Subject, Finding>,
}

impl<'a> Hunter<'a> {
    pub fn new(task: &'a Task<'a>, plan: &'a Plan, seed: u64, max_steps: u32) -> Self {
        let walker = |_| Mutex::new(Walker::new(&task.model.typed, &plan.formulas, false, task.budget));
        Hunter {
            task,
            plan,
            max_steps,
            rng: Rng::with_seed(seed),
            starts: Vec::new(),
            walkers: (0..rayon::current_num_threads()).map(walker).collect(),
            seen: Seen::default(),
            seeds: Default::default(),
            runs: 0,
            tally: Tally::default(),
            found: BTreeMap::new(),
        }
    }

    /// Says how many there are.
    pub fn find_starts(&mut self) -> Result<usize, GaveUp> {
        let starts = match self.task.origin() {
            Some(state) => vec![Target::State(state.clone())],
            None => some_initial_states(&self.task.model.typed, self.task.budget, MAX_STARTS, self.rng.u64(..))?,
        };
        let states = starts.into_iter().filter_map(|start| self.tally.admit(start));
        self.starts = states.map(|state| Arc::new(Waypoint { state, way: None, steps: 0 })).collect();
        if let (None, Ok(walker)) = (self.task.origin(), self.walkers[0].get_mut()) {
            self.starts.iter().try_for_each(|start| walker.test_start(&start.state, &mut self.tally))?;
        }
        for goal in std::mem::take(&mut self.tally.sightings).into_keys() {
            let finding = Finding::of(self.task, self.task.replayer(self.plan).at_start(goal));
            self.found.extend(self.plan.subject(goal).map(|subject| (subject, finding)));
        }
        Ok(self.starts.len())
    }

    pub fn mark_sites(&self, ran: &mut [bool]) {
        for walker in self.walkers.iter().flat_map(Mutex::lock) {
            walker.mark_sites(ran);
        }
    }

    fn start(&mut self) -> Leg {
        Leg { from: self.starts[self.rng.usize(..self.starts.len())].clone(), seed: 0, steps: 0 }
    }

    /// Every state of one more run from a start, if that is within the bounds.
    pub fn states_of_a_run(&mut self) -> Result<Vec<State>, GaveUp> {
        let leg = Leg { seed: self.rng.u64(..), steps: self.max_steps, ..self.start() };
        let mut tally = Tally::default();
        let mut record = Record::of_states();
        let Ok(walker) = self.walkers[0].get_mut() else { return Ok(Vec::new()) };
        leg.walk(walker, &mut tally, &mut record)?;
        let start = (tally.starts > 0).then(|| leg.from.state.clone());
        Ok(start.into_iter().chain(record.states.unwrap_or_default()).collect())
    }

    fn plan_run(&mut self, number: u64) -> Planned {
        let classes = self.seeds.iter().positions(|seeds| !seeds.is_empty()).collect_vec();
        let class = self.rng.choice(classes).unwrap_or(0);
        let is_from_start = number < FIRST_RUNS || number.is_multiple_of(FROM_START);
        let seed = if is_from_start { None } else { self.seeds[class].pick(&mut self.rng) };
        Planned { after: seed.unwrap_or_else(|| self.start()), seed: self.rng.u64(..) }
    }

    fn make_run(&self, walker: &mut Walker, Planned { after, seed }: &Planned) -> Made {
        let mut leg = Leg { from: after.from.clone(), seed: *seed, steps: self.max_steps };
        let mut tally = Tally::default();
        let mut record = Record::of_discoveries(&self.seen);
        let mut ended = Ok(());
        if after.steps > 0 {
            ended = after.walk(walker, &mut Tally::default(), &mut Record::default());
            let steps = after.from.steps + after.steps;
            leg.from = Arc::new(Waypoint { state: walker.state(), way: Some(after.clone()), steps });
            leg.steps = SHORT_RUNS[usize::from(seed & 8 != 0)].min(self.max_steps - steps);
        }
        ended = ended.and_then(|()| leg.walk(walker, &mut tally, &mut record));
        Made { leg, tally, discoveries: record.discoveries, ended }
    }

    /// Makes up to `most` more runs, and stops early once the findings are `enough`.
    pub fn round(&mut self, most: u64, is_enough: impl Fn(&BTreeMap<Subject, Finding>) -> bool) -> Result<(), GaveUp> {
        let numbers = self.runs..self.runs + self.runs.clamp(MIN_ROUND, MAX_ROUND).min(most);
        let planned = numbers.map(|number| self.plan_run(number)).collect_vec();
        let next = AtomicUsize::new(0);
        let shares = rayon::broadcast(|thread| {
            let Ok(mut walker) = self.walkers[thread.index()].lock() else { return Vec::new() };
            let mut made = Vec::new();
            loop {
                let at = next.fetch_add(1, Relaxed);
                let Some(run) = planned.get(at) else { return made };
                if at.is_multiple_of(16) && walker.size() > MAX_TABLE_BYTES {
                    walker.forget();
                }
                made.push((at, self.make_run(&mut walker, run)));
            }
        });
        for (_, made) in shares.into_iter().kmerge_by(|a, b| a.0 < b.0) {
            let known = self.found.len();
            self.absorb(made)?;
            if self.found.len() > known && is_enough(&self.found) {
                break;
            }
        }
        Ok(())
    }

    fn absorb(&mut self, Made { leg, tally, discoveries, ended }: Made) -> Result<(), GaveUp> {
        for (&goal, &sighting) in &tally.sightings {
            let Some(subject) = self.plan.subject(goal).filter(|subject| !self.found.contains_key(subject)) else {
                continue;
            };
            self.found.insert(subject, Finding::of(self.task, self.confirm(goal, sighting, &leg)));
        }
        ended?;
        self.runs += 1;
        self.tally.starts += tally.starts;
        self.tally.transitions += tally.transitions;
        self.tally.cuts.extend(tally.cuts);
        if self.seen.len() > MAX_SEEN {
            self.seen.clear();
        }
        let new = discoveries.into_iter().filter(|discovery| self.seen.insert(discovery.hash));
        for (class, steps) in new.map(|discovery| (discovery.class, discovery.steps)).dedup() {
            if leg.from.steps + steps < self.max_steps {
                keep(&mut self.seeds[class].unused, Leg { steps, ..leg.clone() }, &mut self.rng);
            }
        }
        Ok(())
    }

    /// Makes a run again from its start, shrinks it for as long as the budget lasts, and replays it.
    fn confirm(&self, goal: Goal, sighting: Sighting, last: &Leg) -> Replayed<Confirmed> {
        let budget = self.task.budget;
        let mut replayer = self.task.replayer(self.plan);
        if sighting.state.is_none() {
            return budget.with_grace(|| replayer.at_start(goal));
        }
        let last = Leg { steps: sighting.length - u32::from(sighting.by_step), ..last.clone() };
        let legs = std::iter::successors(Some(&last), |leg| leg.from.way.as_ref()).collect_vec();
        let start = &legs[legs.len() - 1].from.state;
        let mut walker = Walker::new(&self.task.model.typed, &self.plan.formulas, true, budget);
        let mut record = Record::of_cues();
        budget.with_grace(|| {
            legs.iter().rev().try_for_each(|leg| leg.walk(&mut walker, &mut Tally::default(), &mut record))
        })?;
        let cues = record.cues.unwrap_or_default();
        let mut replay =
            |walker: &mut Walker, cues: &[Cue]| budget.with_grace(|| retrace(walker, &mut replayer, start, goal, cues));
        // The whole run is replayed first, since shrinking may use up the time.
        let whole = replay(&mut walker, &cues)?;
        let shorter = shrink(&mut walker, start, goal, cues);
        Ok(replay(&mut walker, &shorter).ok().flatten().or(whole))
    }
}

fn retrace(
    walker: &mut Walker,
    replayer: &mut Replayer,
    start: &State,
    goal: Goal,
    cues: &[Cue],
) -> Replayed<Confirmed> {
    let mut tally = Tally::default();
    let mut record = Record::of_states();
    walker.run(start, &Guide::Script(cues, goal), &mut tally, &mut record)?;
    let Some(sighting) = tally.sightings.get(&goal) else { return Ok(None) };
    let Some(mut replay) = replayer.start_in(start)? else { return Ok(None) };
    replayer.expect_steps(&mut replay, cues.len());
    for next in record.states.iter().flatten() {
        if !replayer.extend(&mut replay, |_, state| Ok(state == next))? {
            return Ok(None);
        }
    }
    Ok(replayer.finish(goal, sighting.by_step, replay)?.ok())
}
