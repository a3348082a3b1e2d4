//! The planner: the one place that decides what a search does next, and when it starts again.

use super::choice::Choice;
use super::groups::{self, Advantage};
use super::objections::Objections;
use super::session::End;
use crate::engine::{Options, Task};
use crate::explore::{CoveringCounts, Search, Space, Tally};
use crate::goals::Plan;
use crate::limits::{GaveUp, StopReason};
use crate::model::Link;
use crate::outcome::ReductionOff;
use crate::reduce::{Obstacle, Reduction, Validity};
use crate::source::Diagnostic;
use crate::system::System;
use std::collections::BTreeSet;

/// A first search without reordering learns what the reductions need, and finds shallow faults in infinite models.
const WARM_UP_STATES: u64 = 2_000;

/// When to drop a reduction that has saved nothing, and one that has saved little.
const NOTHING_SAVED_STATES: u64 = 12_000;
const NOTHING_SAVED_DEPTH: u32 = 6;
const LITTLE_SAVED_STATES: u64 = 300_000;

/// Dead messages are judged once the levels grow this slowly, or at this size.
const SLOW_GROWTH: f64 = 1.2;
const DEAD_MESSAGES_STATES: u64 = 200_000;

/// The temporal checks first look at the graph at this size, and again each time that it has grown this much.
const FIRST_LOOK_STATES: u64 = 4_000;
const LOOK_GROWTH: u64 = 64;

/// Unless asked for more, the search for shortest traces may find this many states more than the reduced search.
const SHORTENING_STATES: u64 = 200_000;

/// Covering is given up if a step costs this many comparisons, once there have been so many in all.
const MAX_COMPARISONS_PER_STEP: u64 = 100;
const FREE_COMPARISONS: u64 = 2_000_000;

pub enum Next {
    /// Expand one more batch.
    Advance,
    /// Run the temporal checks on the graph so far.
    Look,
    Restart(Restart),
    Stop(End),
}

#[derive(Debug)]
pub enum Restart {
    /// On the same tables, with reordering: the warm-up is over, or a fact that was relied on has changed.
    Informed,
    /// On fresh tables, with covering in place of partial-order reduction.
    WithCovering,
    /// On fresh tables, since this reduction is unsound here or does not pay.
    Without(Reduction, Obstacle),
    /// Likewise, since it has hidden steps that a lasso needs. It was sound for all else.
    ForLasso(Reduction, Obstacle),
}

pub struct Planner<'a> {
    task: Task<'a>,
    options: &'a Options,
    choice: Choice,
    objections: Objections<'a>,
    advantages: BTreeSet<Advantage>,
    is_warming_up: bool,
    /// The numbers of states at which the reductions are next reviewed, and the graph is next looked at.
    next_review: u64,
    next_look: u64,
}

impl<'a> Planner<'a> {
    pub fn new(task: Task<'a>, options: &'a Options) -> Self {
        let choice = Choice::new(&task, options);
        let objections = Objections::new(&task, &choice);
        let advantages = groups::advantages(&task, &choice);
        Planner { task, options, advantages, choice, objections, is_warming_up: false, next_review: 0, next_look: 0 }
    }

    pub fn advantages(&self) -> &BTreeSet<Advantage> {
        &self.advantages
    }

    fn rule_out(&mut self, reduction: Reduction, obstacle: Obstacle) {
        self.choice.rule_out(reduction, obstacle);
        self.advantages = groups::advantages(&self.task, &self.choice);
    }

    pub fn plan(&self) -> Result<Plan, Diagnostic> {
        Plan::new(&self.task.model.typed, &self.task.properties, &self.choice.symmetry.pinned)
    }

    /// Fresh tables, under the reductions that are left.
    pub fn space(&mut self, plan: &Plan) -> Space<'a> {
        let mut system = System::new(&self.task.model.typed, self.task.budget.clone());
        if self.choice.uses(Reduction::Cone) {
            system.omit(self.choice.omitted.clone());
        }
        let is_temporal = plan.temporal().next().is_some();
        let uses = |reduction| self.choice.uses(reduction);
        let mut space =
            Space::new(system, &plan.formulas, is_temporal, self.task.sites.clone(), &self.choice.symmetry, uses);
        space.finds_deadlocks &= self.task.finds_deadlocks;
        self.objections.forget_steps();
        self.begin(space.reducer.can_reorder());
        space
    }

    fn begin(&mut self, is_warming_up: bool) {
        tracing::debug!(reductions = ?self.choice.in_use(), is_warming_up, "a search starts");
        self.is_warming_up = is_warming_up;
        self.next_review = WARM_UP_STATES;
        self.next_look = FIRST_LOOK_STATES;
    }

    /// For the search that is about to start.
    pub fn max_states(&self) -> u64 {
        // The processes of a cluster would not all come to a limit at once.
        let own = if self.is_warming_up && self.options.peers().is_none() { 4 * WARM_UP_STATES } else { u64::MAX };
        own.min(self.options.max_states.unwrap_or(u64::MAX))
    }

    /// Gives the space for the next search, unless that needs fresh tables.
    pub fn restart<'m>(&mut self, restart: Restart, search: Search<'m, '_>) -> Option<Space<'m>> {
        tracing::debug!(states = search.states(), ?restart, "the search is given up");
        match restart {
            Restart::Informed => {
                let mut space = search.into_space();
                space.set_reordering(true);
                space.reducer.start_again();
                self.begin(false);
                Some(space)
            }
            Restart::Without(reduction, obstacle) | Restart::ForLasso(reduction, obstacle) => {
                self.rule_out(reduction, obstacle);
                None
            }
            Restart::WithCovering => {
                self.choice.prefer_covering();
                self.advantages = groups::advantages(&self.task, &self.choice);
                None
            }
        }
    }

    /// What to do between two batches.
    pub fn next(&mut self, search: &mut Search, is_enough: bool) -> Result<Next, GaveUp> {
        if let Some(restart) = self.objection(search) {
            return Ok(Next::Restart(restart));
        }
        if let Some(obstacle) = self.objections.to_covering(search).filter(|_| self.choice.allows(Reduction::Covering))
        {
            self.rule_out(Reduction::Covering, obstacle);
        }
        let is_due = search.is_done() || search.states() >= self.next_review;
        if self.is_warming_up && is_due && !is_enough {
            return Ok(Next::Restart(Restart::Informed));
        }
        if search.space.reducer.reorders() && (is_due || is_enough) {
            self.next_review = search.states() + search.states() / 3;
            if let Some(restart) = self.review(search, is_enough)? {
                return Ok(Next::Restart(restart));
            }
        }
        Ok(match self.options.max_depth {
            _ if search.is_done() => Next::Stop(End::Complete),
            _ if is_enough => Next::Stop(End::Enough),
            Some(limit) if search.depth > limit => Next::Stop(End::Limit(StopReason::Depth(limit))),
            _ if search.states() >= self.next_look && !self.is_warming_up => {
                self.next_look = LOOK_GROWTH * search.states();
                Next::Look
            }
            _ => Next::Advance,
        })
    }

    /// When a search has given up. A warm-up that runs out of room has done its job.
    pub fn after_failure(&self, search: &Search) -> Option<Restart> {
        (self.is_warming_up && search.is_full() && self.options.peers().is_none()).then_some(Restart::Informed)
    }

    /// After the temporal checks, of which one may have a counterexample that did not replay.
    pub fn after_look(&mut self, search: &Search, unreplayed: Option<usize>) -> Option<Restart> {
        // Looking has taken steps that the search had not.
        self.objection(search).or_else(|| {
            let span = self.task.model.typed.properties[unreplayed?].span;
            let (reduction, why) = if search.tally.deleted > 0 && self.choice.uses(Reduction::DeadMessages) {
                (Reduction::DeadMessages, "a fair run that breaks this must deliver them")
            } else {
                (Reduction::Cone, "the loop that breaks this does not close with all the variables")
            };
            self.choice.uses(reduction).then(|| Restart::ForLasso(reduction, Obstacle::at(span, why)))
        })
    }

    fn objection(&mut self, search: &Search) -> Option<Restart> {
        let CoveringCounts { comparisons, lost, .. } = search.covering;
        let is_costly =
            lost > 0 || comparisons > FREE_COMPARISONS + MAX_COMPARISONS_PER_STEP * search.tally.transitions;
        let costly = is_costly.then(|| {
            (
                Reduction::Covering,
                Obstacle::plain("too many states differ only in what is in flight, and cover no other"),
            )
        });
        costly
            .or_else(|| self.objections.find(&self.choice, search))
            .map(|(reduction, obstacle)| Restart::Without(reduction, obstacle))
    }

    /// Makes sure that the facts which the search has relied on still stand, and that its reductions pay.
    fn review(&mut self, search: &mut Search, is_enough: bool) -> Result<Option<Restart>, GaveUp> {
        // A violation stands on its replay, so only a search that claims to be complete needs the facts on senders.
        let may_be_stale = is_enough && !search.is_done();
        match search.validate()? {
            Validity::Valid if may_be_stale || !search.space.reducer.is_stale() => {}
            Validity::Valid | Validity::Refuted => return Ok(Some(Restart::Informed)),
            Validity::TooCostly => {
                let obstacle = Obstacle::plain("showing that messages stay dead costs more than it saves");
                return Ok(Some(Restart::Without(Reduction::DeadMessages, obstacle)));
            }
        }
        Ok(if is_enough || search.is_done() { None } else { self.drop_what_does_not_pay(search) })
    }

    fn drop_what_does_not_pay(&mut self, search: &mut Search) -> Option<Restart> {
        let states = search.states();
        let Tally { transitions, put_off, deleted, .. } = search.tally;
        let has_had_time =
            states >= LITTLE_SAVED_STATES || states >= NOTHING_SAVED_STATES && search.depth >= NOTHING_SAVED_DEPTH;
        let network = &self.task.model.typed.network;
        if self.choice.uses(Reduction::Por) && self.choice.allows(Reduction::Covering) {
            // Covering gains most on sets. A late change of mind wastes more work, so it needs a better reason.
            let price = match network.any(Link::is_set) {
                _ if states > 2 * NOTHING_SAVED_STATES => 10,
                true => 1,
                false => 4,
            };
            return (put_off * price < transitions).then_some(Restart::WithCovering);
        }
        let has_covered =
            search.covering.covered > 0 || self.choice.uses(Reduction::EagerSends) || network.any(Link::can_lose);
        if self.choice.uses(Reduction::Covering) && !has_covered && has_had_time {
            return Some(Restart::Without(Reduction::Covering, Obstacle::plain("it saves nothing in this model")));
        }
        // Each with what it has saved, and the steps that each saving may cost. Messages often die only late in a run,
        // and to look for them costs little.
        let is_late = search.level_growth().is_some_and(|growth| growth < SLOW_GROWTH);
        for (reduction, saved, price) in [(Reduction::Por, put_off, 10), (Reduction::DeadMessages, deleted, 100)] {
            if !self.choice.uses(reduction)
                || reduction == Reduction::DeadMessages && !is_late && states < DEAD_MESSAGES_STATES
            {
                continue;
            }
            if saved == 0 && has_had_time {
                // It has changed nothing, so the search can go on without it.
                self.rule_out(reduction, Obstacle::plain("it saves nothing in this model"));
                search.space.reducer.remove(reduction);
                search.space.set_reordering(true);
            } else if saved * price < transitions
                && states >= LITTLE_SAVED_STATES
                && !self.choice.uses(Reduction::Symmetry)
            {
                // Beside canonical forms it would cost little, and less than to start again.
                let obstacle = Obstacle::plain("it saves too little in this model to pay for itself");
                return Some(Restart::Without(reduction, obstacle));
            }
        }
        None
    }

    /// A search without reordering, which finds the shortest traces.
    pub fn shortening<'m, 'p>(&self, mut reduced: Search<'m, 'p>, goes_on: bool) -> Search<'m, 'p> {
        let own = if self.options.shortest {
            u64::MAX
        } else {
            reduced.states().min(4 * SHORTENING_STATES) + SHORTENING_STATES
        };
        let max_states = self.options.max_states.unwrap_or(u64::MAX);
        if goes_on {
            let own = if self.options.shortest { u64::MAX } else { reduced.states() + SHORTENING_STATES };
            reduced.max_states = max_states.min(own);
            return reduced;
        }
        let max_states = max_states.min(own);
        tracing::debug!(max_states, "a search for shorter traces starts");
        let mut space = reduced.into_space();
        for reduction in Reduction::REORDERING {
            space.reducer.remove(reduction);
        }
        space.set_reordering(false);
        Search::new(space, None, max_states)
    }

    /// For the report: the names of the reductions that the last search used, and the reasons against the others.
    pub fn account(&mut self) -> (Vec<&'static str>, Vec<ReductionOff>) {
        for reduction in Reduction::REORDERING.into_iter().filter(|_| self.is_warming_up) {
            self.choice.rule_out(reduction, Obstacle::plain("the search ended before it was needed"));
        }
        (self.choice.in_use(), self.choice.not_in_use(self.task.model))
    }
}
