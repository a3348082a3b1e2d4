//! `simulate`: seeded random runs, for models too large to exhaust.

use super::judge::{End, Judge};
use super::plan::Plan;
use super::replay::{Replayed, Replayer};
use super::{Options, Report, Run, Sample, Trace};
use crate::eval::GaveUp;
use crate::explore::{Cue, Finding, Goal, Guide, Record, Role, Tally, Walker};
use crate::limits::Watchdog;
use crate::load::{Diagnostics, Model};
use crate::model::Formula;
use crate::system::{State, some_initial_states};
use itertools::Itertools;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// With more initial states than this, runs start from a sample of them.
pub const MAX_STARTS: usize = 4096;

const DEFAULT_RUNS: u64 = 20_000;
const DEFAULT_STEPS: u32 = 500;

/// Runs are made in rounds of at most this many, and counted in order, so that threads change nothing.
const MAX_ROUND: u64 = 2048;

/// A thread starts on fresh tables once its own are this large.
const MAX_TABLE_BYTES: usize = 96 << 20;

/// Shrinking takes at most this many steps, so that it ends soon and always alike.
const SHRINKING_STEPS: u64 = 3_000_000;

/// Which random runs to make.
#[derive(Clone, Copy, Debug, Default)]
pub struct Simulation {
    /// The same seed gives the same runs, on any number of threads.
    pub seed: u64,
    /// By default 20,000 or, if there is a time limit, as many as fit.
    pub runs: Option<u64>,
}

struct Simulator<'a> {
    model: &'a Model,
    formulas: &'a [(Role, Formula)],
    starts: Vec<State>,
    seed: u64,
    steps: u32,
    watchdog: &'a Watchdog,
}

impl Model {
    /// Tests the safety properties on random runs, each of at most `max_depth` steps (500 by default). A violation is
    /// shrunk and replayed. Finding none is `unknown`.
    pub fn simulate(&self, options: &Options, simulation: Simulation) -> Result<Report, Diagnostics> {
        self.within_limits(options, |watchdog| {
            let mut plan = Plan::new(&self.typed, &options.properties, &vec![None; self.typed.sorts.len()])?;
            plan.drop_temporal("only `check` can judge this", &options.properties)?;
            self.require_work(&plan)?;
            let (mut judge, mut tally) = (Judge::new(self, &plan, watchdog), Tally::default());
            let (mut sample, mut ran) =
                (Sample { seed: simulation.seed, runs: 0, steps: 0 }, vec![false; self.typed.sites.len()]);
            let runs = simulation.runs.unwrap_or(if options.max_time.is_some() { u64::MAX } else { DEFAULT_RUNS });
            let (starts, mut ended) =
                match some_initial_states(&self.typed, &watchdog.stop, MAX_STARTS, simulation.seed) {
                    Ok(starts) => (starts.into_iter().filter_map(|start| tally.admit(start)).collect_vec(), Ok(())),
                    Err(gave_up) => (Vec::new(), Err(gave_up)),
                };
            let steps = options.max_depth.unwrap_or(DEFAULT_STEPS);
            let simulator =
                Simulator { model: self, formulas: &plan.formulas, starts, seed: simulation.seed, steps, watchdog };
            let mut found = tally.findings.iter().map(|(goal, finding)| (*goal, *finding, 0)).collect_vec();
            let is_wanted = |goal| !judge.role(goal).is_premise();
            let stops = |found: &[(Goal, Finding, u64)]| {
                !options.keep_going && found.iter().any(|(goal, ..)| judge.role(*goal) != Role::Reachable)
            };
            let walkers = (0..rayon::current_num_threads()).map(|_| Mutex::new(simulator.walker(false))).collect_vec();
            let mut has_start = false;
            while ended.is_ok() && sample.runs < runs && !stops(&found) && !simulator.starts.is_empty() {
                let size = sample.runs.clamp(16, MAX_ROUND).min(runs - sample.runs);
                for outcome in simulator.round(&walkers, sample.runs..sample.runs + size) {
                    let own = match outcome {
                        Ok(_) if stops(&found) => break,
                        Ok(own) => own,
                        Err(gave_up) => {
                            ended = Err(gave_up);
                            break;
                        }
                    };
                    let new = own
                        .findings
                        .iter()
                        .filter(|(goal, _)| is_wanted(**goal) && !found.iter().any(|known| known.0 == **goal));
                    found.extend(new.map(|(goal, finding)| (*goal, *finding, sample.runs)).collect_vec());
                    (sample.runs, sample.steps) = (sample.runs + 1, sample.steps + own.transitions);
                    has_start |= own.starts > 0;
                    tally.cuts.extend(own.cuts);
                }
                watchdog.control.count_runs(sample.runs);
            }
            if !has_start
                && found.is_empty()
                && ended.is_ok()
                && simulator.starts.len() < MAX_STARTS
                && runs >= 16 * simulator.starts.len() as u64
            {
                return Err(self.no_start(&tally));
            }
            let none = format!(
                "not found in {} random runs; only `check` or `prove` can show that it holds",
                indicatif::HumanCount(sample.runs)
            );
            let end = match ended {
                Err(GaveUp::Stopped) if runs == u64::MAX && sample.runs > 0 => End::Limit(none),
                Err(gave_up) => End::Limit(judge.reason(gave_up)),
                Ok(()) if stops(&found) => End::Violation,
                Ok(()) => End::Limit(none),
            };
            watchdog.wind_down();
            walkers.iter().flat_map(Mutex::lock).for_each(|walker| walker.mark_sites(&mut ran));
            for (goal, finding, run) in found {
                let trace = simulator.trace(goal, finding, run).map_err(|gave_up| judge.reason(gave_up));
                judge.traces.insert(goal, trace);
            }
            let report = self.report(judge.verdicts(&tally, &end), Vec::new(), watchdog.started);
            Ok(Report { sample: Some(sample), ran: Some(ran), ..report })
        })
    }
}

impl<'a> Simulator<'a> {
    fn walker(&self, for_scripts: bool) -> Walker<'a> {
        Walker::new(&self.model.typed, self.formulas, for_scripts, &self.watchdog.stop)
    }

    /// Where a run starts, and how it goes on.
    fn run(&self, number: u64) -> (&State, Guide<'static>) {
        let mut rng = fastrand::Rng::with_seed(fastrand::Rng::with_seed(self.seed).u64(..) ^ number);
        (&self.starts[rng.usize(..self.starts.len())], Guide::Chance { seed: rng.u64(..), steps: self.steps })
    }

    fn round(
        &self,
        walkers: &[Mutex<Walker<'a>>],
        numbers: std::ops::Range<u64>,
    ) -> impl Iterator<Item = Result<Tally, GaveUp>> + use<> {
        let next = AtomicU64::new(numbers.start);
        let shares = rayon::broadcast(|thread| {
            let Ok(mut walker) = walkers[thread.index()].lock() else { return Vec::new() };
            let run = |number| {
                if number % 16 == 0 && walker.size() > MAX_TABLE_BYTES {
                    walker.forget();
                }
                let ((start, guide), mut tally) = (self.run(number), Tally::default());
                (number, walker.run(start, &guide, &mut tally, None).map(|()| tally))
            };
            std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
                .take_while(|number| numbers.contains(number))
                .map(run)
                .collect()
        });
        shares.into_iter().kmerge_by(|a, b| a.0 < b.0).map(|(_, outcome)| outcome)
    }

    /// Makes a run again, shrinks it, and replays it.
    fn trace(&self, goal: Goal, finding: Finding, number: u64) -> Replayed<Trace> {
        let mut replayer = Replayer::new(self.model, self.formulas, &self.watchdog.stop);
        if finding.state.is_none() {
            return Ok(replayer.at_start(goal)?.map(|(run, notes)| self.model.trace(run, true, notes)));
        }
        let (mut walker, (start, guide), mut record) =
            (self.walker(true), self.run(number), Record { cues: Some(Vec::new()), states: None });
        walker.run(start, &guide, &mut Tally::default(), Some(&mut record))?;
        let cues = shrink(&mut walker, start, goal, record.cues.unwrap_or_default())?;
        let (mut tally, mut record) = (Tally::default(), Record { cues: None, states: Some(Vec::new()) });
        walker.run(start, &Guide::Script(&cues, goal), &mut tally, Some(&mut record))?;
        let (Some(finding), mut run) = (tally.findings.get(&goal), Run::starting(Some(start.clone()))) else {
            return Ok(None);
        };
        for next in record.states.iter().flatten() {
            if !replayer.extend(&mut run, |_, state| Ok(state == next))? {
                return Ok(None);
            }
        }
        let is_shortest = finding.length == 0;
        Ok(replayer.finish(goal, finding.by_step, &mut run)?.map(|notes| self.model.trace(run, is_shortest, notes)))
    }
}

/// Delta debugging: leaves out ever smaller stretches of steps, for as long as the goal is still met.
fn shrink(walker: &mut Walker, start: &State, goal: Goal, mut cues: Vec<Cue>) -> Result<Vec<Cue>, GaveUp> {
    let mut work = 0;
    let mut attempt = |script: &[Cue]| {
        let (mut tally, mut record) = (Tally::default(), Record { cues: Some(Vec::new()), states: None });
        if work < SHRINKING_STEPS {
            walker.run(start, &Guide::Script(script, goal), &mut tally, Some(&mut record))?;
        }
        work += 1 + tally.transitions;
        Ok(record.cues.filter(|_| tally.findings.contains_key(&goal)))
    };
    cues = attempt(&cues)?.unwrap_or(cues);
    loop {
        let before = cues.len();
        for size in std::iter::successors(Some(before.div_ceil(2)), |&size| (size > 1).then_some(size.div_ceil(2))) {
            let mut at = 0;
            while at < cues.len() {
                match attempt(&[&cues[..at], &cues[(at + size).min(cues.len())..]].concat())? {
                    Some(shorter) => cues = shorter,
                    None => at += size,
                }
            }
        }
        // Two steps that undo each other can only go together.
        for [a, b] in (0..cues.len().min(100)).array_combinations().filter(|_| cues.len() == before).collect_vec() {
            let rest = cues.iter().enumerate().filter(|(at, _)| ![a, b].contains(at)).map(|(_, cue)| *cue);
            cues = attempt(&rest.collect_vec())?.unwrap_or(cues);
        }
        if cues.len() == before {
            return Ok(cues);
        }
    }
}
