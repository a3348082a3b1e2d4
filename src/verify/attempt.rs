//! One try at a check, with one choice of reductions.

use super::Options;
use super::check::Purpose;
use super::choice::Choice;
use super::cluster::Cluster;
use super::judge::{End, Judge, Judgement};
use super::outcome::{Report, Statistics, Verdict};
use super::plan::{Method, Plan};
use crate::eval::GaveUp;
use crate::explore::{Goal, Search, Space};
use crate::limits::Watchdog;
use crate::load::Model;
use crate::reduce::{Reason, Reduction, Validity};
use crate::source::Diagnostic;
use crate::system::System;
use itertools::Itertools;

/// A first search without reordering learns what the reductions need, and finds shallow faults in infinite models.
const WARM_UP_STATES: u64 = 2_000;

/// When to drop a reduction that has saved nothing, and one that has saved little.
const NOTHING_SAVED_STATES: u64 = 12_000;
const LITTLE_SAVED_STATES: u64 = 300_000;

/// The temporal checks first look at the graph at this size, and again each time that it has grown this much.
const FIRST_LOOK_STATES: u64 = 4_000;
const LOOK_GROWTH: u64 = 64;

/// The search for shortest traces may find this many states more than a few times the reduced search.
const SHORTENING_STATES: u64 = 3_000_000;

pub enum Abandoned {
    BadInput(Diagnostic),
    Unsuitable(Reduction, Reason),
}

/// Why a search did not come to an [`End`].
enum Interruption {
    GaveUp(GaveUp),
    Abandoned(Abandoned),
    /// It has run as long as it was meant to, or on facts that turned out wrong.
    StartAgain,
}

impl From<GaveUp> for Interruption {
    fn from(gave_up: GaveUp) -> Self {
        Interruption::GaveUp(gave_up)
    }
}

fn unsuitable(reduction: Reduction, reason: Reason) -> Interruption {
    Interruption::Abandoned(Abandoned::Unsuitable(reduction, reason))
}

pub struct Attempt<'a, 'm> {
    model: &'a Model,
    options: &'a Options,
    plan: &'a Plan<'a>,
    choice: &'a mut Choice<'m>,
    watchdog: &'a Watchdog,
    judge: Judge<'a>,
}

impl<'a, 'm> Attempt<'a, 'm> {
    pub fn new(
        model: &'a Model,
        options: &'a Options,
        plan: &'a Plan<'a>,
        choice: &'a mut Choice<'m>,
        watchdog: &'a Watchdog,
    ) -> Self {
        let mut judge = Judge::new(model, plan, watchdog);
        for item in plan
            .items
            .iter()
            .positions(|(_, method)| options.cluster.is_some() && matches!(method, Method::Temporal(_)))
        {
            judge.decided.insert(
                item,
                Judgement::because(
                    Verdict::Unknown,
                    "`ltl` and `ctl` are off on a cluster, since they need the whole graph",
                ),
            );
        }
        Attempt { model, options, plan, choice, watchdog, judge }
    }

    pub fn run(mut self, purpose: Purpose) -> Result<Report, Abandoned> {
        let mut system = System::new(&self.model.typed, self.watchdog.stop.clone());
        if self.choice.uses(Reduction::Cone) {
            system.omit(self.choice.omitted.clone());
        }
        let mut space = Space::new(
            system,
            &self.plan.formulas,
            self.plan.is_temporal(),
            self.plan.sought.clone(),
            &self.choice.symmetry,
            |reduction| self.choice.uses(reduction),
        );
        let (mut is_warming_up, max_states) =
            (space.reducer.can_reorder(), self.options.max_states.unwrap_or(u64::MAX));
        let (mut search, mut end) = loop {
            let mut search = Search::new(
                space,
                self.watchdog,
                self.options.cluster.as_ref().map(Cluster::peers),
                max_states.min(if is_warming_up { 4 * WARM_UP_STATES } else { u64::MAX }),
            );
            match self.explore(&mut search, is_warming_up) {
                Ok(end) => break (search, end),
                Err(Interruption::GaveUp(gave_up)) => break (search, End::Limit(self.judge.reason(gave_up))),
                Err(Interruption::Abandoned(abandoned)) => return Err(abandoned),
                Err(Interruption::StartAgain) => space = search.into_space(),
            }
            is_warming_up = false;
            space.set_reordering(true);
            space.reducer.por.iter_mut().for_each(|por| por.start_again());
        };
        for reduction in [Reduction::Por, Reduction::DeadMessages].into_iter().filter(|_| is_warming_up) {
            self.choice.rule_out(reduction, Reason::plain("the search ended before it was needed"));
        }
        let mut ran = search.ran();
        end = search.leave(end.limit(), &mut ran).map_or(end, End::Limit);
        self.watchdog.wind_down();
        if search.leads() {
            self.judge.traces(&mut search);
        } else {
            end = End::Limit(end.limit().unwrap_or("process 0 has the verdicts".into()));
        }
        search.serve();
        let (reductions, reductions_off) = self.choice.report(&self.model.sources);
        let statistics = Statistics {
            states: search.states(),
            transitions: search.tally.transitions,
            depth: search.depth,
            complete: matches!(end, End::Complete),
            cuts: search.tally.cuts.values().sum(),
            reductions,
            reductions_off,
            stopped: end.limit(),
            growth: if matches!(end, End::Limit(_)) && search.leads() && !matches!(purpose, Purpose::Glance) {
                self.model.growth(&search)
            } else {
                Default::default()
            },
        };
        let mut warnings = self.model.cut_warnings(&search);
        if statistics.complete {
            warnings.extend(self.model.unused_warnings(&search, &ran));
        }
        let tally = search.tally.clone();
        if search.has_reordered() && !matches!(end, End::Limit(_)) {
            self.shorten(search);
        }
        let properties = self.judge.verdicts(&tally, &end);
        if statistics.complete {
            warnings.extend(super::vacuity::warnings(self.model, &self.plan.premises, &tally, &properties));
        }
        Ok(Report {
            search: Some(statistics),
            ran: Some(ran),
            ..self.model.report(properties, warnings, self.watchdog.started)
        })
    }

    fn explore(&mut self, search: &mut Search, is_warming_up: bool) -> Result<End, Interruption> {
        // A warm-up that runs out of room has done its job.
        let ended = |search: &Search, gave_up| {
            if is_warming_up && search.is_full() { Interruption::StartAgain } else { Interruption::GaveUp(gave_up) }
        };
        search.start().map_err(|gave_up| ended(search, gave_up))?;
        if search.tally.starts == 0 && !search.tally.findings.keys().any(|goal| matches!(goal, Goal::Builtin(_))) {
            return Err(Interruption::Abandoned(Abandoned::BadInput(self.model.no_start(&search.tally))));
        }
        let (mut next_review, mut next_look) = (WARM_UP_STATES, FIRST_LOOK_STATES);
        loop {
            if let Some((reduction, reason)) = self.choice.objection(search) {
                return Err(unsuitable(reduction, reason));
            }
            let stops = !self.options.keep_going && self.judge.has_violation(search);
            if is_warming_up && !stops && (search.is_done() || search.states() >= next_review) {
                return Err(Interruption::StartAgain);
            }
            if search.space.reducer.reorders && (stops || search.is_done() || search.states() >= next_review) {
                next_review = 2 * search.states();
                self.review(search, stops)?;
            }
            if search.is_done() {
                return self.look(search, true).map(|()| End::Complete);
            }
            if stops {
                return Ok(End::Violation);
            }
            if let Some(limit) = self.options.max_depth.filter(|limit| search.depth > *limit) {
                return Ok(End::Limit(format!("the limit of {limit} steps was reached")));
            }
            if search.states() >= next_look && !is_warming_up {
                next_look = LOOK_GROWTH * search.states();
                self.look(search, false)?;
            } else if let Err(gave_up) = search.advance() {
                if search.is_full() && !is_warming_up {
                    self.look(search, false)?;
                }
                return Err(ended(search, gave_up));
            }
        }
    }

    /// Runs the temporal checks that are still open on the graph so far.
    fn look(&mut self, search: &mut Search, is_complete: bool) -> Result<(), Interruption> {
        match self.judge.temporal(search, is_complete)? {
            Some(span) if search.tally.deleted > 0 && self.choice.uses(Reduction::DeadMessages) => Err(unsuitable(
                Reduction::DeadMessages,
                Reason::at(span, "a fair run that breaks this must deliver them"),
            )),
            Some(span) if self.choice.uses(Reduction::Cone) => Err(unsuitable(
                Reduction::Cone,
                Reason::at(span, "the loop that breaks this does not close with all the variables"),
            )),
            // Looking has taken steps that the search had not.
            _ => self.choice.objection(search).map_or(Ok(()), |(reduction, reason)| Err(unsuitable(reduction, reason))),
        }
    }

    /// Makes sure that the facts which the search has relied on still stand, and that its reductions pay.
    fn review(&mut self, search: &mut Search, stops: bool) -> Result<(), Interruption> {
        match search.validate()? {
            Validity::Valid
                if search.space.reducer.por.as_ref().is_none_or(|por| !por.is_stale) || stops && !search.is_done() => {}
            Validity::TooCostly => {
                return Err(unsuitable(
                    Reduction::DeadMessages,
                    Reason::plain("showing that messages stay dead costs more than it saves"),
                ));
            }
            _ => return Err(Interruption::StartAgain),
        }
        let (states, tally) = (search.states(), &search.tally);
        let savings = [(Reduction::Por, tally.put_off, 10), (Reduction::DeadMessages, tally.deleted, 100)]
            .map(|(reduction, saved, share)| (reduction, saved, saved * share < tally.transitions));
        for (reduction, saved, is_little) in
            savings.into_iter().filter(|_| !stops && !search.is_done()).collect::<Vec<_>>()
        {
            let has_had_time = states >= LITTLE_SAVED_STATES || states >= NOTHING_SAVED_STATES && search.depth >= 6;
            if saved == 0 && has_had_time {
                self.choice.rule_out(reduction, Reason::plain("it saves nothing in this model"));
                search.space.reducer.remove(reduction);
                search.space.set_reordering(true);
            } else if is_little && states >= LITTLE_SAVED_STATES {
                return Err(unsuitable(
                    reduction,
                    Reason::plain("it saves too little in this model to pay for itself"),
                ));
            }
        }
        Ok(())
    }

    /// Searches again without reordering, for the shortest traces.
    fn shorten(&mut self, reduced: Search) {
        let budget = 4 * reduced.states() + SHORTENING_STATES;
        let mut space = reduced.into_space();
        [Reduction::Por, Reduction::DeadMessages].into_iter().for_each(|reduction| space.reducer.remove(reduction));
        space.set_reordering(false);
        let (mut search, goals) = (Search::new(space, self.watchdog, None, budget), self.judge.traced_goals());
        let is_found =
            |search: &Search, goal| search.tally.findings.get(goal).is_some_and(|finding| search.is_settled(finding));
        let mut going = !goals.is_empty() && search.start().is_ok();
        while going && !search.is_done() && !goals.iter().all(|goal| is_found(&search, goal)) {
            going = search.advance().is_ok();
        }
        self.watchdog.wind_down();
        let found: Vec<Goal> = goals.iter().filter(|goal| is_found(&search, goal)).copied().collect();
        search.tally.findings.retain(|goal, _| found.contains(goal));
        self.judge.traces(&mut search);
    }
}
