//! From a path through the reduced graph to a run of the language, and from that to a shortest one.

use super::session::Session;
use crate::engine::{Finding, Findings};
use crate::explore::{Search, Sighting};
use crate::goals::{Goal, Plan};
use crate::limits::{GaveUp, StopReason};
use crate::model::Delivery;
use crate::outcome::Reason;
use crate::replay::{Confirmed, Replay, Replayed, Replayer};
use crate::semantics::{Mail, State, Transition};
use itertools::Itertools;

impl Session<'_> {
    fn known(&self, plan: &Plan, goal: Goal) -> Option<&Finding> {
        self.findings.found.get(&plan.subject(goal)?)
    }

    /// Whether a sighting could give a better trace than the one that its goal has.
    fn is_wanted(&self, plan: &Plan, search: &Search, goal: Goal, sighting: &Sighting) -> bool {
        match self.known(plan, goal) {
            Some(Finding::Shown(known)) => {
                !known.is_shortest() && (search.is_shortest(sighting) || (sighting.length as usize) < known.steps())
            }
            _ => plan.subject(goal).is_some(),
        }
    }

    pub(super) fn has_every_trace(&self, plan: &Plan, search: &Search) -> bool {
        let mut goals = search.tally.sightings.keys().filter(|&&goal| plan.subject(goal).is_some());
        goals.all(|&goal| matches!(self.known(plan, goal), Some(Finding::Shown(_))))
    }

    /// Replays what is new while the search goes on, so that no later limit or restart can take it away.
    pub(super) fn secure_traces(&mut self, plan: &Plan, search: &mut Search) {
        // On a cluster, a path is asked for only once all have left the search.
        if self.engine.options.peers().is_some() {
            return;
        }
        let is_new = |goal| plan.subject(goal).is_some() && self.known(plan, goal).is_none();
        let sightings = search.tally.sightings.iter().map(|(goal, sighting)| (*goal, *sighting));
        let new = sightings.filter(|(goal, sighting)| is_new(*goal) && search.is_settled(sighting)).collect_vec();
        self.trace(plan, search, new, None);
    }

    /// Replays every sighting that could add something. `limit` is what stopped the search.
    pub(super) fn trace_all(&mut self, plan: &Plan, search: &mut Search, limit: Option<&StopReason>) {
        let sightings = search.tally.sightings.iter().map(|(goal, sighting)| (*goal, *sighting));
        let wanted = sightings.filter(|(goal, sighting)| self.is_wanted(plan, search, *goal, sighting)).collect_vec();
        self.trace(plan, search, wanted, limit);
    }

    fn trace(
        &mut self,
        plan: &Plan,
        search: &mut Search,
        sightings: Vec<(Goal, Sighting)>,
        limit: Option<&StopReason>,
    ) {
        if sightings.is_empty() {
            return;
        }
        let mut replayer = self.task.replayer(plan);
        for (goal, sighting) in sightings {
            let Some(subject) = plan.subject(goal) else { continue };
            let finding = match self.task.budget.with_grace(|| confirm(search, &mut replayer, goal, sighting)) {
                // A search that was stopped may have rested on a guess that is now refuted.
                Ok(None) if limit.is_some() => Finding::Undecided(Reason::Unreplayed(limit.cloned())),
                replayed => Finding::of(&self.task, replayed),
            };
            self.findings.add(subject, finding);
        }
    }

    /// The findings, after a search without reordering for the goals whose traces may not be the shortest.
    pub(super) fn shortened(mut self) -> Findings {
        let plan = self.plan.clone();
        let can_go_on = self.findings.stopped.is_none() && self.engine.options.peers().is_none();
        if let Some(reduced) =
            self.search.take().filter(|search| search.leads() && (search.has_reordered() || can_go_on))
        {
            self.shorten(&plan, reduced);
        }
        self.findings
    }

    fn shorten(&mut self, plan: &Plan, reduced: Search) {
        let is_open = |finding: &Finding| match finding {
            Finding::Shown(known) => !known.is_shortest(),
            Finding::Undecided(reason) => matches!(reason, Reason::Unreplayed(_)),
            _ => false,
        };
        let open = self.findings.found.iter().filter(|(_, finding)| is_open(finding));
        let goals = open.filter_map(|(subject, _)| plan.goal(*subject)).collect_vec();
        if goals.is_empty() || self.task.budget.is_spent() {
            return;
        }
        // A search that keeps distances goes on, for what a helper has found before it.
        let goes_on = !reduced.space.reducer.reorders() && !reduced.has_reordered();
        let mut search = self.planner.shortening(reduced, goes_on);
        let settled = |search: &Search, goal: &Goal| {
            search
                .tally
                .sightings
                .get(goal)
                .filter(|sighting| search.is_settled(sighting))
                .map(|sighting| (*goal, *sighting))
        };
        let mut going = goes_on || search.start(self.task.origin()).is_ok();
        while going && !search.is_done() && !goals.iter().all(|goal| settled(&search, goal).is_some()) {
            going = search.advance().is_ok();
        }
        let found = goals.iter().filter_map(|goal| settled(&search, goal)).collect();
        self.trace(plan, &mut search, found, None);
    }
}

fn confirm(search: &mut Search, replayer: &mut Replayer, goal: Goal, sighting: Sighting) -> Replayed<Confirmed> {
    let Some(end) = sighting.state else { return replayer.at_start(goal) };
    let is_shortest = search.is_shortest(&sighting);
    let Some(path) = search.path_to(end, sighting)? else { return Ok(None) };
    let mut worker = search.space.worker(false);
    let model = search.space.system.model();
    let covers = search.space.reducer.covers();
    let sends_eagerly = search.space.reducer.sends_eagerly();
    // Whether a state of the language is stored as the one at a position of the path.
    let mut is_at = |state: &State, position: usize| {
        let key = search.key_for(state, &mut worker)?;
        Ok(key == search.space.system.layout().pack(&path[position]))
    };
    let Some(mut replay) = replayer.start_where(|state| is_at(state, 0))? else { return Ok(None) };
    replayer.expect_steps(&mut replay, path.len());
    let mut position = 0;
    loop {
        if sends_eagerly {
            replayer.send_eagerly(&mut replay, |state| is_at(state, position))?;
        }
        let is_last = position + 1 == path.len();
        if is_last {
            match replayer.finish(goal, sighting.by_step, replay)? {
                Ok(confirmed) => return Ok(Some(confirmed.known_shortest(is_shortest))),
                Err(unfinished) => replay = unfinished,
            }
        } else if replayer.extend(&mut replay, |_, state| is_at(state, position + 1))? {
            position += 1;
            continue;
        }
        // What is sent eagerly would only come back.
        let counts = |mail: &Mail| !sends_eagerly || mail.delivery(model) != Delivery::Keeps;
        if use_up_dead_message(replayer, &mut replay, counts, |state| is_at(state, position))? {
            continue;
        }
        // The next step may be a delivery from behind messages that are lost.
        let is_ready = |replayer: &mut Replayer, state: &State| {
            if is_last {
                return Ok(replayer.last_step(goal, state)?.is_some());
            }
            let steps = replayer.transitions(state)?;
            let fits = steps.iter().filter_map(Transition::state).map(|next| is_at(next, position + 1));
            fits.process_results(|mut fits| fits.any(|is_it| is_it))
        };
        if !covers || !replayer.lose_until(&mut replay, is_ready)? {
            return Ok(None);
        }
    }
}

/// Adds a step that takes out a message which the search had deleted, and so stays at the `same` stored state.
fn use_up_dead_message(
    replayer: &mut Replayer,
    replay: &mut Replay,
    counts: impl Fn(&Mail) -> bool,
    mut same: impl FnMut(&State) -> Result<bool, GaveUp>,
) -> Result<bool, GaveUp> {
    let in_flight = |state: &State| state.mail.iter().filter(|mail| counts(mail)).count();
    let before = in_flight(replay.last());
    replayer.extend(replay, |_, state| Ok(in_flight(state) < before && same(state)?))
}
