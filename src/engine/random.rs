//! The random engine: seeded runs, for models too large to exhaust.

use super::shrink::shrink;
use super::{Engine, Finding, Findings, Options, Standing, Task, no_start};
use crate::describe;
use crate::explore::{Cue, Guide, Record, Sighting, Tally, Walker};
use crate::goals::{Goal, Plan};
use crate::limits::{GaveUp, StopReason};
use crate::outcome::Sample;
use crate::replay::{Confirmed, Replayed, Replayer};
use crate::semantics::State;
use crate::source::Diagnostic;
use crate::system::some_initial_states;
use itertools::Itertools;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// With more initial states than this, runs start from a sample of them.
pub const MAX_STARTS: usize = 4096;

const DEFAULT_RUNS: u64 = 20_000;
const DEFAULT_STEPS: u32 = 500;

/// Runs are made in rounds of at most this many, and counted in order, so that threads change nothing.
const MAX_ROUND: u64 = 2048;
const MIN_ROUND: u64 = 16;

/// A thread starts on fresh tables once its own are this large.
const MAX_TABLE_BYTES: usize = 96 << 20;

/// Which random runs to make.
#[derive(Clone, Copy, Debug, Default)]
pub struct Simulation {
    /// The same seed gives the same runs, on any number of threads.
    pub seed: u64,
    /// By default 20,000 or, if there is a time limit, as many as fit.
    pub runs: Option<u64>,
}

pub struct Random<'a> {
    pub options: &'a Options,
    pub simulation: Simulation,
}

struct Simulator<'a> {
    task: &'a Task<'a>,
    plan: &'a Plan,
    starts: Vec<State>,
    steps: u32,
    sample: Sample,
    /// The first sighting of each goal, with the number of its run.
    found: BTreeMap<Goal, (Sighting, u64)>,
    /// Only its starts and cuts are kept up.
    tally: Tally,
}

impl Engine for Random<'_> {
    fn search(&self, task: &Task) -> Result<Findings, Diagnostic> {
        let Task { model, budget, .. } = *task;
        let plan = Plan::unreduced(&model.typed, task.properties)?;
        let mut simulator = Simulator {
            task,
            plan: &plan,
            starts: Vec::new(),
            steps: self.options.max_depth.unwrap_or(DEFAULT_STEPS),
            sample: Sample { seed: self.simulation.seed, runs: 0, steps: 0 },
            found: BTreeMap::new(),
            tally: Tally::default(),
        };
        let is_timed = self.simulation.runs.is_none() && self.options.max_time.is_some();
        let runs = self.simulation.runs.unwrap_or(if is_timed { u64::MAX } else { DEFAULT_RUNS });
        let walkers = (0..rayon::current_num_threads()).map(|_| Mutex::new(simulator.walker(false))).collect_vec();
        let ended = simulator.find_starts().and_then(|()| simulator.make_runs(&walkers, runs));

        let starts = simulator.starts.len();
        let has_tried_all = ended.is_ok() && starts < MAX_STARTS && runs >= MIN_ROUND * starts as u64;
        if has_tried_all && simulator.tally.starts == 0 && simulator.found.is_empty() {
            return Err(no_start(model, simulator.tally.cuts.keys().next()));
        }
        let made = StopReason::Runs(simulator.sample.runs);
        let stopped = match ended {
            Err(GaveUp::Stopped) if is_timed && simulator.sample.runs > 0 => Some(made),
            Err(gave_up) => Some(describe::stop_reason(model, gave_up, budget)),
            Ok(()) => (!simulator.has_enough()).then_some(made),
        };
        let mut ran = vec![false; model.typed.sites.len()];
        for walker in walkers.iter().flat_map(Mutex::lock) {
            walker.mark_sites(&mut ran);
        }
        let mut found = BTreeMap::new();
        for (&goal, &(sighting, run)) in &simulator.found {
            let finding = Finding::of(task, simulator.confirm(goal, sighting, run));
            found.extend(plan.subject(goal).map(|subject| (subject, finding)));
        }
        Ok(Findings { found, stopped, ran, sample: Some(simulator.sample), ..Findings::default() })
    }
}

impl<'a> Simulator<'a> {
    fn walker(&self, for_scripts: bool) -> Walker<'a> {
        Walker::new(&self.task.model.typed, &self.plan.formulas, for_scripts, self.task.budget)
    }

    fn find_starts(&mut self) -> Result<(), GaveUp> {
        let starts = some_initial_states(&self.task.model.typed, self.task.budget, MAX_STARTS, self.sample.seed)?;
        let mut tally = Tally::default();
        self.starts = starts.into_iter().filter_map(|start| tally.admit(start)).collect();
        tally.starts = 0;
        self.absorb(tally);
        Ok(())
    }

    fn has_enough(&self) -> bool {
        let is_met = |subject| self.plan.goal(subject).is_some_and(|goal| self.found.contains_key(&goal));
        (self.task.is_enough)(&|subject| if is_met(subject) { Standing::Met } else { Standing::Open })
    }

    fn absorb(&mut self, own: Tally) {
        for (goal, sighting) in own.sightings {
            if self.plan.subject(goal).is_some() {
                self.found.entry(goal).or_insert((sighting, self.sample.runs));
            }
        }
        self.tally.starts += own.starts;
        self.tally.cuts.extend(own.cuts);
    }

    fn make_runs(&mut self, walkers: &[Mutex<Walker<'a>>], runs: u64) -> Result<(), GaveUp> {
        while self.sample.runs < runs && !self.starts.is_empty() && !self.has_enough() {
            let made = self.sample.runs;
            let size = made.clamp(MIN_ROUND, MAX_ROUND).min(runs - made);
            for outcome in self.round(walkers, made..made + size) {
                let own = outcome?;
                let has_sightings = !own.sightings.is_empty();
                self.sample.steps += own.transitions;
                self.absorb(own);
                self.sample.runs += 1;
                if has_sightings && self.has_enough() {
                    break;
                }
            }
            self.task.budget.control().count_runs(self.sample.runs);
        }
        Ok(())
    }

    /// Where a run starts, and how it goes on.
    fn run(&self, number: u64) -> (&State, Guide<'static>) {
        let mut rng = fastrand::Rng::with_seed(fastrand::Rng::with_seed(self.sample.seed).u64(..) ^ number);
        let start = &self.starts[rng.usize(..self.starts.len())];
        (start, Guide::Chance { seed: rng.u64(..), steps: self.steps })
    }

    /// What each of these runs meets, in order.
    fn round(&self, walkers: &[Mutex<Walker<'a>>], numbers: Range<u64>) -> Vec<Result<Tally, GaveUp>> {
        let next = AtomicU64::new(numbers.start);
        let shares = rayon::broadcast(|thread| {
            let Ok(mut walker) = walkers[thread.index()].lock() else { return Vec::new() };
            let run = |number| {
                if number % 16 == 0 && walker.size() > MAX_TABLE_BYTES {
                    walker.forget();
                }
                let (start, guide) = self.run(number);
                let mut tally = Tally::default();
                (number, walker.run(start, &guide, &mut tally, None).map(|()| tally))
            };
            let own = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            own.take_while(|number| numbers.contains(number)).map(run).collect()
        });
        shares.into_iter().kmerge_by(|a, b| a.0 < b.0).map(|(_, outcome)| outcome).collect()
    }

    /// Makes a run again, shrinks it for as long as the budget lasts, and replays it.
    fn confirm(&self, goal: Goal, sighting: Sighting, number: u64) -> Replayed<Confirmed> {
        let budget = self.task.budget;
        let mut replayer = Replayer::new(self.task.model, &self.plan.formulas, budget);
        if sighting.state.is_none() {
            return budget.with_grace(|| replayer.at_start(goal));
        }
        let mut walker = self.walker(true);
        let (start, guide) = self.run(number);
        let mut record = Record::of_cues();
        budget.with_grace(|| walker.run(start, &guide, &mut Tally::default(), Some(&mut record)))?;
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
    walker.run(start, &Guide::Script(cues, goal), &mut tally, Some(&mut record))?;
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
