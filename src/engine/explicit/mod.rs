//! The explicit engine: a breadth-first search of every state, under the reductions that the planner allows.

mod choice;
mod diagnosis;
mod liveness;
mod objections;
mod planner;
mod traces;

use super::{Engine, Exhausted, Finding, Findings, Options, Standing, Task, no_start};
use crate::describe;
use crate::explore::Search;
use crate::goals::{Goal, Plan, Subject};
use crate::limits::{GaveUp, StopReason};
use crate::outcome::{Reason, Statistics};
use crate::source::Diagnostic;
use planner::{Next, Planner, Restart};

pub struct Explicit<'a> {
    pub options: &'a Options,
    /// Whether to say, after a limit, what was growing.
    pub diagnoses: bool,
}

/// How one search ended.
enum End {
    Complete,
    /// The task has enough.
    Enough,
    Limit(StopReason),
}

/// Why a search did not come to an [`End`].
enum Interruption {
    GaveUp(GaveUp),
    Restart(Restart),
    BadInput(Diagnostic),
}

impl From<GaveUp> for Interruption {
    fn from(gave_up: GaveUp) -> Self {
        Interruption::GaveUp(gave_up)
    }
}

/// All the searches for one task. What one has shown stands, whatever becomes of the next.
struct Session<'a> {
    task: &'a Task<'a>,
    engine: &'a Explicit<'a>,
    planner: Planner<'a>,
    findings: Findings,
}

impl Engine for Explicit<'_> {
    fn search(&self, task: &Task) -> Result<Findings, Diagnostic> {
        let planner = Planner::new(task, self.options);
        let mut session = Session { task, engine: self, planner, findings: Findings::default() };
        if self.options.peers().is_some() {
            let temporal = task.properties.iter().filter(|&&id| task.model.typed.properties[id].kind.is_temporal());
            let off = |&id| (Subject::Property(id), Finding::Undecided(Reason::OffOnCluster));
            session.findings.found.extend(temporal.map(off));
        }
        while !session.search_on_fresh_tables()? {}
        Ok(session.findings)
    }
}

impl Session<'_> {
    /// Says whether that was the last search.
    fn search_on_fresh_tables(&mut self) -> Result<bool, Diagnostic> {
        let plan = self.planner.plan()?;
        let mut space = self.planner.space(&plan);
        loop {
            let mut search = Search::new(space, self.engine.options.peers(), self.planner.max_states());
            let end = match self.explore(&plan, &mut search) {
                Ok(end) => end,
                Err(Interruption::BadInput(error)) => return Err(error),
                Err(Interruption::GaveUp(gave_up)) => End::Limit(self.stop_reason(gave_up)),
                Err(Interruption::Restart(restart)) => {
                    self.secure_traces(&plan, &mut search);
                    // What did not replay may have rested on what is now refuted.
                    self.findings.found.retain(|&subject, finding| {
                        plan.goal(subject).is_none() || matches!(finding, Finding::Shown(_))
                    });
                    let Some(kept) = self.planner.restart(restart, search) else { return Ok(false) };
                    space = kept;
                    continue;
                }
            };
            self.conclude(&plan, search, end);
            return Ok(true);
        }
    }

    fn stop_reason(&self, gave_up: GaveUp) -> StopReason {
        describe::stop_reason(self.task.model, gave_up, self.task.budget)
    }

    fn explore(&mut self, plan: &Plan, search: &mut Search) -> Result<End, Interruption> {
        if let Err(gave_up) = search.start() {
            return Err(self.planner.after_failure(search).map_or(gave_up.into(), Interruption::Restart));
        }
        let has_failed = search.tally.sightings.keys().any(|goal| matches!(goal, Goal::Builtin(_)));
        if search.tally.starts == 0 && !has_failed {
            return Err(Interruption::BadInput(no_start(self.task.model, search.tally.cuts.keys().next())));
        }
        loop {
            let is_enough = (self.task.is_enough)(&|subject| self.standing(plan, search, subject));
            match self.planner.next(search, is_enough)? {
                Next::Advance => self.advance(plan, search)?,
                Next::Look => self.look(plan, search)?,
                Next::Restart(restart) => return Err(Interruption::Restart(restart)),
                Next::Stop(End::Complete) => return self.complete(plan, search),
                Next::Stop(end) => return Ok(end),
            }
        }
    }

    fn advance(&mut self, plan: &Plan, search: &mut Search) -> Result<(), Interruption> {
        self.secure_traces(plan, search);
        let Err(gave_up) = search.advance() else { return Ok(()) };
        if let Some(restart) = self.planner.after_failure(search) {
            return Err(Interruption::Restart(restart));
        }
        if search.is_full() {
            self.look(plan, search)?;
        }
        Err(gave_up.into())
    }

    /// Every state has been tested. That settles the safety properties, whatever becomes of the temporal ones.
    fn complete(&mut self, plan: &Plan, search: &mut Search) -> Result<End, Interruption> {
        let is_unmet = |probe| !search.tally.sightings.contains_key(&Goal::Probe(probe));
        let vacuous = plan.premises.iter().filter(|(_, probe, _)| is_unmet(*probe));
        let exhausted = Exhausted {
            has_cuts: !search.tally.cuts.is_empty(),
            has_rest: search.tally.rests,
            vacuous: vacuous.map(|&(property, _, premise)| (property, premise)).collect(),
        };
        self.secure_traces(plan, search);
        let looked = self.look(plan, search);
        let is_valid = match looked {
            Err(Interruption::Restart(Restart::ForLasso(..))) => self.has_every_trace(plan, search),
            Err(Interruption::Restart(_)) => false,
            _ => true,
        };
        self.findings.exhausted = is_valid.then_some(exhausted);
        match looked {
            Err(Interruption::GaveUp(gave_up)) => self.findings.stopped = Some(self.stop_reason(gave_up)),
            looked => looked?,
        }
        Ok(End::Complete)
    }

    /// Runs the temporal checks that are still open on the graph so far.
    fn look(&mut self, plan: &Plan, search: &mut Search) -> Result<(), Interruption> {
        let max_states = self.engine.options.max_states.unwrap_or(u64::MAX);
        let is_open = |id| !self.findings.found.contains_key(&Subject::Property(id));
        let mut found = Vec::new();
        let ended = liveness::decide(self.task, plan, search, max_states, is_open, &mut found);
        let is_unreplayed = |finding: &Finding| matches!(finding, Finding::Undecided(Reason::Unreplayed(None)));
        let restart = self.planner.after_look(search, found.iter().find(|own| is_unreplayed(&own.1)).map(|own| own.0));
        match restart {
            None => {}
            Some(Restart::ForLasso(..)) => found.retain(|own| !is_unreplayed(&own.1)),
            // The graph was not the model's.
            Some(_) => found.clear(),
        }
        self.findings.found.extend(found.into_iter().map(|(id, finding)| (Subject::Property(id), finding)));
        restart.map_or(ended.map_err(Interruption::GaveUp), |restart| Err(Interruption::Restart(restart)))
    }

    fn standing(&self, plan: &Plan, search: &Search, subject: Subject) -> Standing {
        let is_sighted = |goal| search.tally.sightings.get(&goal).is_some_and(|sighting| search.is_settled(sighting));
        match (plan.goal(subject), self.findings.found.get(&subject)) {
            (Some(goal), _) if is_sighted(goal) => Standing::Met,
            (None, Some(Finding::Shown(_))) => Standing::Met,
            (None, Some(_)) => Standing::Closed,
            _ => Standing::Open,
        }
    }

    /// Makes the findings of the last search.
    fn conclude(&mut self, plan: &Plan, mut search: Search, end: End) {
        let Task { model, budget, .. } = *self.task;
        let mut ran = search.ran();
        let own_limit = if let End::Limit(reason) = &end { Some(reason.clone()) } else { None };
        let mut limit = search.leave(own_limit, &mut ran);
        if !search.leads() {
            limit.get_or_insert(StopReason::Other("process 0 has the verdicts".into()));
        }
        let is_complete = matches!(end, End::Complete) && limit.is_none();
        if self.engine.options.peers().is_some() && !is_complete {
            self.findings.exhausted = None;
        }
        budget.with_grace(|| {
            if search.leads() {
                self.trace_all(plan, &mut search, limit.as_ref());
            }
            search.serve();
        });
        self.findings.stopped = limit.clone().or(self.findings.stopped.take());

        let (reductions, reductions_off) = self.planner.account();
        let is_diagnosed = limit.is_some() && search.leads() && self.engine.diagnoses;
        self.findings.statistics = Some(Statistics {
            states: search.states(),
            transitions: search.tally.transitions,
            depth: search.depth,
            complete: is_complete,
            cuts: search.tally.cuts.values().sum(),
            reductions,
            reductions_off,
            stopped: self.findings.stopped.as_ref().map(StopReason::to_string),
            growth: if is_diagnosed {
                budget.with_grace(|| diagnosis::growth(model, &search))
            } else {
                Default::default()
            },
        });
        self.findings.warnings = diagnosis::cut_warnings(model, &search);
        if is_complete {
            self.findings.warnings.extend(diagnosis::unused_warnings(model, &search, &ran));
        }
        self.findings.ran = ran;
        if limit.is_none() {
            self.shorten(plan, search);
        }
    }
}
