//! The random engine: seeded runs, for models too large to exhaust.

use super::hunt::{DEFAULT_STEPS, Hunter, MAX_STARTS, MIN_ROUND};
use super::{Engine, Finding, Findings, Options, Standing, Task, liveness, no_start};
use crate::describe;
use crate::explore::{Search, Space};
use crate::goals::{Plan, Subject};
use crate::limits::{GaveUp, StopReason};
use crate::outcome::Sample;
use crate::reduce::Symmetry;
use crate::source::Diagnostic;
use crate::system::System;
use std::collections::BTreeMap;

const DEFAULT_RUNS: u64 = 20_000;

/// After each round, fair lassos are looked for among the states of this many runs.
const LASSO_RUNS: usize = 4;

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

fn has_enough(task: &Task, found: &BTreeMap<Subject, Finding>) -> bool {
    (task.is_enough)(&|subject| found.get(&subject).map_or(Standing::Open, Finding::standing))
}

impl Engine for Random<'_> {
    fn search(&self, task: &Task) -> Result<Findings, Diagnostic> {
        let Task { model, budget, .. } = *task;
        let plan = Plan::unreduced(&model.typed, &task.properties)?;
        let mut hunter =
            Hunter::new(task, &plan, self.simulation.seed, self.options.max_depth.unwrap_or(DEFAULT_STEPS));
        let is_timed = self.simulation.runs.is_none() && self.options.max_time.is_some();
        let runs = self.simulation.runs.unwrap_or(if is_timed { u64::MAX } else { DEFAULT_RUNS });
        let ended = hunter.find_starts().and_then(|starts| {
            while hunter.runs < runs && starts > 0 && !has_enough(task, &hunter.found) {
                hunter.round(runs - hunter.runs, |found| has_enough(task, found))?;
                look_for_lassos(task, &plan, &mut hunter)?;
                budget.control().count_runs(hunter.runs);
                task.announce(&hunter.found);
            }
            Ok(starts)
        });

        let has_tried_all =
            ended.as_ref().is_ok_and(|&starts| starts < MAX_STARTS && runs >= MIN_ROUND * starts as u64);
        if has_tried_all && hunter.tally.starts == 0 && hunter.found.is_empty() {
            return Err(no_start(model, hunter.tally.cuts.keys().next()));
        }
        let stopped = match ended {
            Err(GaveUp::Stopped) if is_timed && hunter.runs > 0 => Some(StopReason::Runs(hunter.runs)),
            Err(gave_up) => Some(describe::stop_reason(model, gave_up, budget)),
            Ok(_) => (!has_enough(task, &hunter.found)).then_some(StopReason::Runs(hunter.runs)),
        };
        let mut ran = vec![false; model.typed.sites.len()];
        hunter.mark_sites(&mut ran);
        let sample = Sample { seed: self.simulation.seed, runs: hunter.runs, steps: hunter.tally.transitions };
        Ok(Findings { found: hunter.found, stopped, ran, sample: Some(sample), ..Findings::default() })
    }
}

/// Runs the temporal checks on the states of a few runs, with every step between them.
fn look_for_lassos(task: &Task, plan: &Plan, hunter: &mut Hunter) -> Result<(), GaveUp> {
    let is_open = |hunter: &Hunter, id| !hunter.found.contains_key(&Subject::Property(id));
    if !plan.temporal().any(|(id, _)| is_open(hunter, id)) || has_enough(task, &hunter.found) {
        return Ok(());
    }
    let mut states = hunter.states_of_a_run()?;
    let Some(start) = states.first().cloned() else { return Ok(()) };
    for _ in 1..LASSO_RUNS {
        let more = hunter.states_of_a_run()?;
        states.extend(more.iter().filter(|_| more[0] == start).cloned());
    }
    let model = &*task.model.typed;
    let system = System::new(model, task.budget.clone());
    let space = Space::new(system, &plan.formulas, true, Default::default(), &Symmetry::none(model), |_| false);
    let mut search = Search::new(space, None, u64::MAX);
    search.start(Some(&start))?;
    search.add_states(&states)?;
    let mut found = Vec::new();
    let ended = liveness::decide(task, plan, &mut search, u64::MAX, |id| is_open(hunter, id), &mut found);
    hunter.found.extend(found.into_iter().map(|(id, finding)| (Subject::Property(id), finding)));
    ended
}
