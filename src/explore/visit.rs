//! All that is done with one state: test it, test its steps, and pass on its successors.

use super::outbox::Outbox;
use super::skip::{self, tag};
use super::space::{MoveStatus, Space, Worker};
use super::store::{StateId, Store};
use crate::eval::Builtin;
use crate::goals::{Goal, Role};
use crate::limits::GaveUp;
use crate::observe::{Group, Truth};
use crate::semantics::{State, Target};
use crate::source::Span;
use crate::system::{Move, Moves};
use fixedbitset::FixedBitSet;
use std::collections::BTreeMap;

/// In an infinite model the cycle condition never gets its turn, so one level in this many puts nothing off.
const FULL_LEVELS: u32 = 256;

/// Where a goal is met.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Sighting {
    /// The steps of the trace.
    pub length: u32,
    /// `None` if it is met on the way to the initial states.
    pub state: Option<StateId>,
    /// It is met by a step from that state, not by the state itself.
    pub by_step: bool,
    /// On a cluster: the process that has that state.
    pub process: u16,
}

impl Sighting {
    pub const START: Sighting = Sighting { length: 0, state: None, by_step: false, process: 0 };
}

/// What has been seen so far.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Tally {
    /// The first of the shortest sightings for each goal.
    pub sightings: BTreeMap<Goal, Sighting>,
    pub transitions: u64,
    /// The starts that were within the bounds.
    pub starts: u64,
    /// The steps cut by each bound or `spawn`, and those that failed.
    pub cuts: BTreeMap<Option<Span>, u64>,
    /// The steps of each rule that waited for room.
    pub blocked: BTreeMap<usize, u64>,
    /// The steps that each assumption has blocked.
    pub assumed_away: BTreeMap<usize, u64>,
    pub rests: bool,
    /// How many moves partial-order reduction has put off, and how many dead messages were deleted.
    pub put_off: u64,
    pub deleted: u64,
    /// A `step` property that is false where nothing changes, and so sees steps that the reductions hide.
    pub sees_stutter: Option<usize>,
}

impl Tally {
    pub fn find(&mut self, goal: Goal, sighting: Sighting) {
        let best = self.sightings.entry(goal).or_insert(sighting);
        if sighting.length < best.length {
            *best = sighting;
        }
    }

    pub fn cut(&mut self, by: Option<Span>) {
        *self.cuts.entry(by).or_default() += 1;
    }

    /// The state that a start gives. If there is none, the failure or cut is noted.
    pub fn admit(&mut self, start: Target) -> Option<State> {
        match start {
            Target::State(state) => return Some(state),
            Target::Cut(span) => self.cut(Some(span)),
            Target::Failure(failure) => {
                self.find(Goal::Builtin(failure.check), Sighting::START);
                self.cut(None);
            }
        }
        None
    }

    /// Tests what must be true of initial states alone.
    pub(super) fn test_start(&mut self, space: &Space, worker: &mut Worker, key: &[u64]) -> Result<(), GaveUp> {
        for probe in (0..space.roles.len()).filter(|&probe| space.roles[probe] == Role::Start) {
            self.judge(probe, Role::Start, space.test(&mut worker.tester, probe, &[key])?, Sighting::START);
        }
        Ok(())
    }

    /// Whether an initial state counts. One that does not is tested here.
    pub(super) fn is_within_bounds(&mut self, space: &Space, worker: &mut Worker, key: &[u64]) -> Result<bool, GaveUp> {
        let MoveStatus::Cut(bound, truth) = space.bound(&mut worker.tester, key)? else {
            self.starts += 1;
            return Ok(true);
        };
        self.judge(bound as usize, Role::Bound, truth, Sighting::START);
        self.cut(Some(space.system.model().bounds[bound as usize].expr.span));
        for probe in (0..space.roles.len()).filter(|&probe| space.roles[probe] == Role::Invariant) {
            self.judge(probe, Role::Invariant, space.test(&mut worker.tester, probe, &[key])?, Sighting::START);
        }
        Ok(false)
    }

    /// Moves all of a later tally into this one.
    pub fn absorb(&mut self, later: &mut Tally) {
        self.transitions += std::mem::take(&mut later.transitions);
        self.rests |= later.rests;
        self.put_off += std::mem::take(&mut later.put_off);
        self.deleted += std::mem::take(&mut later.deleted);
        self.sees_stutter = self.sees_stutter.or(later.sees_stutter);
        while let Some((goal, sighting)) = later.sightings.pop_first() {
            self.find(goal, sighting);
        }
        while let Some((by, count)) = later.cuts.pop_first() {
            *self.cuts.entry(by).or_default() += count;
        }
        while let Some((rule, count)) = later.blocked.pop_first() {
            *self.blocked.entry(rule).or_default() += count;
        }
        while let Some((assumption, count)) = later.assumed_away.pop_first() {
            *self.assumed_away.entry(assumption).or_default() += count;
        }
    }

    /// Records what a formula's value means, given its role.
    #[inline]
    pub fn judge(&mut self, probe: usize, role: Role, truth: Truth, place: Sighting) {
        if let (Truth::Fault(check), false) = (truth, role.is_premise()) {
            self.find(Goal::Builtin(check), place);
        }
        let is_met = match role {
            Role::Bound | Role::Assumption | Role::Atom => false,
            Role::Reachable | Role::Premise | Role::StepPremise | Role::RestPremise => truth == Truth::True,
            Role::Invariant | Role::Quiescent | Role::Step | Role::Start => truth != Truth::True,
        };
        if is_met {
            self.find(role.goal(probe), place);
        }
    }
}

/// The probes to test, by when.
#[derive(Default)]
pub struct Agenda {
    pub(super) in_states: Vec<usize>,
    in_cut_states: Vec<usize>,
    pub(super) at_rest: Vec<usize>,
    pub(super) on_steps: Vec<usize>,
    pub(super) deadlock: bool,
    /// The sites that still want a step.
    sites: FixedBitSet,
}

impl Agenda {
    pub fn new(space: &Space, tally: &Tally) -> Agenda {
        let is_open =
            |probe: usize| !space.roles[probe].is_premise() || !tally.sightings.contains_key(&Goal::Probe(probe));
        let with = |roles: &[Role]| {
            (0..space.roles.len()).filter(|&probe| roles.contains(&space.roles[probe]) && is_open(probe)).collect()
        };
        Agenda {
            in_states: with(&[Role::Invariant, Role::Reachable, Role::Atom, Role::Premise]),
            in_cut_states: with(&[Role::Invariant]),
            at_rest: with(&[Role::Quiescent, Role::RestPremise]),
            on_steps: with(&[Role::Step, Role::StepPremise]),
            sites: space
                .sought
                .ones()
                .filter(|&site| !tally.sightings.contains_key(&Goal::Site(site as u32)))
                .collect(),
            deadlock: space.finds_deadlocks && !tally.sightings.contains_key(&Goal::Builtin(Builtin::Deadlock)),
        }
    }
}

pub struct Visitor<'a, 'm> {
    pub space: &'a Space<'m>,
    pub store: &'a Store,
    pub agenda: &'a Agenda,
    pub depth: u32,
    pub worker: &'a mut Worker<'m>,
    /// For the moves that a tag let sleep, where they matter after all.
    pub sleepers: &'a mut Moves,
    pub tally: &'a mut Tally,
    /// The moves taken from states that put others off: their sources, and their targets end to end.
    pub ample: &'a mut (Vec<StateId>, Vec<u64>),
}

impl Visitor<'_, '_> {
    #[inline]
    fn test(&mut self, probes: &[usize], keys: &[&[u64]], place: Sighting) -> Result<(), GaveUp> {
        for &probe in probes {
            self.tally.judge(
                probe,
                self.space.roles[probe],
                self.space.test(&mut self.worker.tester, probe, keys)?,
                place,
            );
        }
        Ok(())
    }

    /// Returns false, having done nothing, if the tables must be filled first.
    #[inline]
    pub fn visit(&mut self, id: StateId, key: &[u64], tag: u32, next: &mut Outbox) -> Result<bool, GaveUp> {
        let space = self.space;
        let agenda = self.agenda;
        let may_put_off = tag & tag::AGAIN == 0 && self.depth % FULL_LEVELS != FULL_LEVELS - 1;
        if !space.expand(self.worker, key, tag)? || !space.reduce(self.worker, key, may_put_off) {
            return Ok(false);
        }
        let here = Sighting { length: self.depth, state: Some(id), ..Sighting::START };
        let Some(is_at_rest) = self.stands_still(key, tag, !agenda.at_rest.is_empty(), Move::stirs) else {
            return Ok(false);
        };
        let Some(is_still) =
            self.stands_still(key, tag, agenda.deadlock && space.system.may_deadlock(), Move::progresses)
        else {
            return Ok(false);
        };
        if is_still {
            self.sleepers.wanted.loops = true;
            space.moves(&mut self.worker.tester, key, self.sleepers)?;
            self.sleepers.wanted.loops = false;
            if self.sleepers_missed() {
                return Ok(false);
            }
            if space.system.is_stuck(key, &self.sleepers.list) {
                self.tally.find(Goal::Builtin(Builtin::Deadlock), here);
            }
        }
        if is_at_rest {
            self.tally.rests = true;
            self.test(&agenda.at_rest, &[key], here)?;
        }
        if tag & tag::SAME_VIEW == 0 {
            self.test(&agenda.in_states, &[key], here)?;
        }
        let worker = &*self.worker;
        let hasher = &self.store.hasher;
        let hint = self.store.part.hint(id);
        let sum = if key.len() > 2 { hasher.sum(key) } else { 0 };
        let mut all_taken = true;
        for (at, (made, status)) in
            worker.moves.list.iter().zip(&worker.statuses).enumerate().filter(|(_, (made, _))| !made.is_loop)
        {
            if *status == MoveStatus::Taken {
                next.push(
                    hasher.hash_near(worker.stored(at), key, sum),
                    hint,
                    skip::tag_of(made, space.skips),
                    worker.stored(at),
                );
                self.tally.transitions += 1;
                if worker.put_off > 0 {
                    self.ample.0.push(id);
                    self.ample.1.extend(worker.stored(at));
                }
            } else {
                all_taken = false;
            }
        }
        self.tally.put_off += worker.put_off;
        self.tally.deleted += worker.deleted;
        let has_more_to_test = !all_taken
            || !agenda.on_steps.is_empty()
            || !worker.moves.blocked.is_empty()
            || !worker.moves.assumed_away.is_empty()
            || !agenda.sites.is_empty();
        if has_more_to_test && tag & tag::AGAIN == 0 {
            agenda.test_steps(
                space,
                self.worker,
                self.tally,
                key,
                Sighting { length: self.depth + 1, by_step: true, ..here },
            )?;
        }
        Ok(true)
    }

    fn sleepers_missed(&mut self) -> bool {
        let missed = !self.sleepers.misses.is_empty();
        self.worker.moves.misses.append(&mut self.sleepers.misses);
        missed
    }

    /// If `asked`: whether no move at all, sleeping ones included, `counts`. `None` on a miss.
    #[inline]
    fn stands_still(&mut self, key: &[u64], tag: u32, asked: bool, counts: impl Fn(&Move) -> bool) -> Option<bool> {
        if !asked || self.worker.moves.list.iter().any(&counts) {
            return Some(false);
        }
        for instance in 0..tag::instance(tag) {
            self.sleepers.clear(self.space.system.layout());
            self.space.system.expand_instance(key, instance, self.sleepers);
            if self.sleepers_missed() {
                return None;
            }
            if self.sleepers.list.iter().any(&counts) {
                return Some(false);
            }
        }
        Some(true)
    }
}

impl Agenda {
    /// Tests the worker's moves from `key`, and the states that they are cut at.
    pub(super) fn test_steps(
        &self,
        space: &Space,
        worker: &mut Worker,
        tally: &mut Tally,
        key: &[u64],
        place: Sighting,
    ) -> Result<(), GaveUp> {
        let Worker { moves, statuses, tester, .. } = worker;
        for &probe in self.on_steps.iter().filter(|_| space.hides_steps) {
            let truth = space.test(tester, probe, &[key, key])?;
            if space.roles[probe].is_premise() {
                // It may be true of a step that is hidden.
                tally.judge(probe, space.roles[probe], truth, place);
            } else if truth != Truth::True {
                tally.sees_stutter.get_or_insert(probe);
            }
        }
        for rule in moves.blocked.iter().filter_map(|step| space.system.steps()[step.index()].rule()) {
            *tally.blocked.entry(rule).or_default() += 1;
        }
        for &(assumption, _) in &moves.assumed_away {
            *tally.assumed_away.entry(assumption).or_default() += 1;
        }
        for (at, (made, &status)) in moves.list.iter().zip(statuses.iter()).enumerate() {
            let target = moves.target(at);
            if !self.sites.is_empty()
                && status != MoveStatus::DeadEnd
                && let Some(step) = space.system.step_of(made)
            {
                let sites = space.system.sites(step).iter().filter(|&&site| self.sites.contains(site as usize));
                sites.for_each(|&site| tally.find(Goal::Site(site), place));
            }
            match (status, made.fails) {
                (MoveStatus::DeadEnd, Some(check)) => {
                    tally.find(Goal::Builtin(check), place);
                    tally.cut(None);
                }
                (MoveStatus::DeadEnd, None) => tally.cut(space.system.step_of(made).and_then(|step| step.cut())),
                (MoveStatus::Cut(bound, truth), _) => {
                    tally.judge(bound as usize, Role::Bound, truth, place);
                    tally.cut(Some(space.system.model().bounds[bound as usize].expr.span));
                    for &probe in self.in_cut_states.iter().filter(|_| made.seen & Group::States.bits() != 0) {
                        tally.judge(probe, Role::Invariant, space.test(tester, probe, &[target])?, place);
                    }
                }
                _ => {}
            }
            for &probe in self.on_steps.iter().filter(|_| status != MoveStatus::DeadEnd && !made.is_loop) {
                tally.judge(probe, space.roles[probe], space.test(tester, probe, &[target, key])?, place);
            }
        }
        Ok(())
    }
}
