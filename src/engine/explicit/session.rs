//! All the searches for one task, a batch at a time. What one has shown stands, whatever becomes of the next.

use super::planner::{Next, Planner, Restart};
use super::{Explicit, diagnosis, groups};
use crate::describe;
use crate::engine::{Exhausted, Finding, Findings, Standing, Task, liveness, no_start};
use crate::explore::Search;
use crate::goals::{Goal, Plan, Subject};
use crate::limits::{GaveUp, StopReason};
use crate::outcome::{Reason, Statistics};
use crate::source::Diagnostic;
use std::collections::BTreeMap;
use std::sync::Arc;

const MISSED: &str = "a reduction has hidden a run that was found without it; this is a fault in actproof";

/// How one search ended.
pub enum End {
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

pub struct Session<'a> {
    pub task: Task<'a>,
    pub engine: &'a Explicit<'a>,
    pub planner: Planner<'a>,
    pub findings: Findings,
    pub plan: Arc<Plan>,
    /// `None` only within a step.
    pub search: Option<Search<'a, 'a>>,
    phase: Phase,
    /// What the searches that were given up have shown. Any search that sees everything must meet it again.
    shown_earlier: Vec<Subject>,
    /// The work of the searches that were given up.
    earlier_work: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Fresh,
    Started,
    Ended,
}

impl<'a> Session<'a> {
    pub fn new(task: Task<'a>, engine: &'a Explicit<'a>) -> Result<Self, Diagnostic> {
        let mut planner = Planner::new(task.clone(), engine.options);
        let plan = Arc::new(planner.plan()?);
        let search = Some(Search::new(planner.space(&plan), engine.options.peers(), planner.max_states()));
        Ok(Session {
            task,
            engine,
            planner,
            findings: Findings::default(),
            plan,
            search,
            phase: Phase::Fresh,
            shown_earlier: Vec::new(),
            earlier_work: 0,
        })
    }

    pub fn work(&self) -> u64 {
        self.earlier_work + self.search.as_ref().map_or(0, Search::work)
    }

    /// Whether it has met every state, so that little is left to do.
    pub fn is_done(&self) -> bool {
        self.phase != Phase::Fresh && self.search.as_ref().is_some_and(Search::is_done)
    }

    pub fn has_ended(&self) -> bool {
        self.phase == Phase::Ended
    }

    /// Whether it still has some reduction that the other has not.
    pub fn has_advantage_over(&self, other: &Session) -> bool {
        let [own, others] = [&self.planner, &other.planner].map(Planner::advantages);
        !own.is_subset(others)
    }

    /// What holds whatever becomes of the search in hand.
    pub fn into_lasting_findings(mut self) -> BTreeMap<Subject, Finding> {
        if let Some(mut search) = self.search.take() {
            self.give_up(&mut search);
        }
        self.findings.found
    }

    fn give_up(&mut self, search: &mut Search) {
        let plan = self.plan.clone();
        self.secure_traces(&plan, search);
        // What did not replay may have rested on what is now refuted.
        self.findings
            .found
            .retain(|&subject, finding| plan.goal(subject).is_none() || matches!(finding, Finding::Shown(_)));
        self.earlier_work += search.work();
        self.shown_earlier = self.findings.found.keys().copied().collect();
    }

    /// Does the next thing, and says whether that was the last. It stops as soon as it can if there `is_enough`.
    pub fn step(&mut self, is_enough: bool) -> Result<bool, Diagnostic> {
        let Some(mut search) = self.search.take() else { return Ok(true) };
        let plan = self.plan.clone();
        let known = self.findings.found.len();
        let end = match self.explore(&plan, &mut search, is_enough) {
            Ok(end) => end,
            Err(Interruption::BadInput(error)) => return Err(error),
            Err(Interruption::GaveUp(gave_up)) => Some(End::Limit(self.stop_reason(gave_up))),
            Err(Interruption::Restart(restart)) => {
                self.give_up(&mut search);
                let kept = self.planner.restart(restart, search);
                if kept.is_none() {
                    self.plan = Arc::new(self.planner.plan()?);
                }
                let space = kept.unwrap_or_else(|| self.planner.space(&self.plan));
                search = Search::new(space, self.engine.options.peers(), self.planner.max_states());
                self.phase = Phase::Fresh;
                None
            }
        };
        if let Some(end) = end {
            self.conclude(&plan, &mut search, end);
            self.phase = Phase::Ended;
        } else if self.findings.found.len() > known {
            self.task.announce(&self.findings.found);
        }
        self.search = Some(search);
        Ok(self.has_ended())
    }

    fn stop_reason(&self, gave_up: GaveUp) -> StopReason {
        describe::stop_reason(self.task.model, gave_up, self.task.budget)
    }

    fn start(&mut self, search: &mut Search) -> Result<(), Interruption> {
        self.phase = Phase::Started;
        if let Err(gave_up) = search.start(self.task.origin()) {
            return Err(self.planner.after_failure(search).map_or(gave_up.into(), Interruption::Restart));
        }
        let has_failed = search.tally.sightings.keys().any(|goal| matches!(goal, Goal::Builtin(_)));
        if search.tally.starts == 0 && !has_failed {
            return Err(Interruption::BadInput(no_start(self.task.model, search.tally.cuts.keys().next())));
        }
        Ok(())
    }

    fn explore(&mut self, plan: &Plan, search: &mut Search, is_enough: bool) -> Result<Option<End>, Interruption> {
        if self.phase == Phase::Fresh {
            return self.start(search).map(|()| None);
        }
        // What has been replayed stands whatever the search has relied on, so there is nothing to review.
        if is_enough && !search.is_done() && self.has_every_trace(plan, search) {
            return Ok(Some(End::Enough));
        }
        match self.planner.next(search, is_enough)? {
            Next::Advance => self.advance(plan, search).map(|()| None),
            Next::Look => self.look(plan, search).map(|()| None),
            Next::Restart(restart) => Err(Interruption::Restart(restart)),
            Next::Stop(End::Complete) => self.complete(plan, search).map(Some),
            Next::Stop(end) => Ok(Some(end)),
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
        let mut known = self.shown_earlier.iter().filter_map(|&subject| plan.goal(subject));
        if known.any(|goal| !search.tally.sightings.contains_key(&goal)) {
            return Ok(End::Limit(StopReason::Other(MISSED.into())));
        }
        let is_unmet = |probe| !search.tally.sightings.contains_key(&Goal::Probe(probe));
        let vacuous = plan.premises.iter().filter(|(_, probe, _)| is_unmet(*probe));
        let vacuous = vacuous.map(|&(property, _, premise)| (property, premise)).collect();
        let exhausted = Exhausted { has_cuts: !search.tally.cuts.is_empty(), has_rest: search.tally.rests };
        self.secure_traces(plan, search);
        if plan.temporal().next().is_some() {
            self.announce_safety(plan, search, exhausted);
        }
        let looked = self.look(plan, search);
        let is_valid = match looked {
            Err(Interruption::Restart(Restart::ForLasso(..))) => self.has_every_trace(plan, search),
            Err(Interruption::Restart(_)) => false,
            _ => true,
        };
        self.findings.exhausted = is_valid.then_some(exhausted);
        self.findings.vacuous = if is_valid { vacuous } else { Vec::new() };
        match looked {
            Err(Interruption::GaveUp(gave_up)) => self.findings.stopped = Some(self.stop_reason(gave_up)),
            looked => looked?,
        }
        Ok(End::Complete)
    }

    /// The temporal checks may take long. They take the steps that were put off, which could still refute a reduction.
    fn announce_safety(&self, plan: &Plan, search: &Search, exhausted: Exhausted) {
        let subjects = self.task.properties.iter().map(|&id| Subject::Property(id));
        let unmet = subjects
            .filter(|&subject| plan.goal(subject).is_some_and(|goal| !search.tally.sightings.contains_key(&goal)));
        if search.tally.put_off == 0 {
            self.task.announce(&unmet.map(|subject| (subject, Finding::Absent(exhausted))).collect());
        }
    }

    /// Runs the temporal checks that are still open on the graph so far.
    fn look(&mut self, plan: &Plan, search: &mut Search) -> Result<(), Interruption> {
        let max_states = self.engine.options.max_states.unwrap_or(u64::MAX);
        let is_open = |id| !self.findings.found.contains_key(&Subject::Property(id));
        let mut found = Vec::new();
        let ended = liveness::decide(&self.task, plan, search, max_states, is_open, &mut found);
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

    pub fn standing(&self, subject: Subject) -> Standing {
        let is_sighted =
            |goal, search: &Search| search.tally.sightings.get(&goal).is_some_and(|own| search.is_settled(own));
        match (self.plan.goal(subject).zip(self.search.as_ref()), self.findings.found.get(&subject)) {
            (Some((goal, search)), _) if is_sighted(goal, search) => Standing::Met,
            (Some(_), Some(Finding::Undecided(_))) | (_, None) => Standing::Open,
            (_, Some(finding)) => finding.standing(),
        }
    }

    /// Makes the findings of the last search.
    fn conclude(&mut self, plan: &Plan, search: &mut Search, end: End) {
        let Task { model, budget, .. } = self.task;
        tracing::debug!(states = search.states(), covering = ?search.covering, "the search ends");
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
                self.trace_all(plan, search, limit.as_ref());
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
            blocked: diagnosis::assumed_away(model, search),
            reductions,
            reductions_off,
            stopped: self.findings.stopped.as_ref().map(StopReason::to_string),
            level_growth: search.level_growth().filter(|_| is_diagnosed),
            advice: if is_diagnosed { groups::advice(&self.task, self.engine.options) } else { Vec::new() },
            growth: if is_diagnosed {
                budget.with_grace(|| diagnosis::growth(model, search))
            } else {
                Default::default()
            },
        });
        self.findings.warnings = diagnosis::cut_warnings(model, search);
        if is_complete && self.task.origin().is_none() {
            self.findings.warnings.extend(diagnosis::unused_warnings(model, search, &ran));
        }
        self.findings.ran = ran;
    }
}
