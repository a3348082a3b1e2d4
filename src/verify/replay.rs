//! Replays what a search has found on the unreduced system, with no cached values, before anything is shown.

use super::describe::Run;
use super::outcome::Note;
use crate::eval::{Builtin, Era, Evaluator, Failure, GaveUp, Query};
use crate::explore::{Goal, Role};
use crate::load::Model;
use crate::model::Formula;
use crate::system::{Move, State, Stuck, System, Target, Transition, initial_states};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub struct Replayer<'a> {
    pub model: &'a Model,
    pub system: System<'a>,
    evaluator: Evaluator<'a>,
    pub formulas: &'a [(Role, Formula)],
    queries: Vec<Query>,
}

/// `None` if the unreduced system does not bear it out.
pub type Replayed<T> = Result<Option<T>, GaveUp>;

impl<'a> Replayer<'a> {
    pub fn new(model: &'a Model, formulas: &'a [(Role, Formula)], stop: &Arc<AtomicBool>) -> Self {
        let mut evaluator = Evaluator::new(&model.typed, stop.clone());
        let queries = formulas.iter().map(|(_, formula)| evaluator.compile(formula)).collect();
        Replayer { model, system: System::new(&model.typed, stop.clone()), evaluator, formulas, queries }
    }

    fn load(&mut self, state: &State, before: Option<&State>) {
        self.evaluator.clear();
        state.load(&self.model.typed, &mut self.evaluator, Era::Now);
        before.iter().for_each(|before| before.load(&self.model.typed, &mut self.evaluator, Era::Before));
    }

    /// Which of the formulas from `first` on are true, counted from there.
    pub fn values(&mut self, first: usize, state: &State) -> Result<fixedbitset::FixedBitSet, GaveUp> {
        self.load(state, None);
        let values = self.queries[first..]
            .iter()
            .enumerate()
            .map(|(at, query)| Ok((self.evaluator.holds(query)? == Ok(true)).then_some(at)));
        values.filter_map(Result::transpose).collect()
    }

    fn holds(&mut self, probe: usize, state: &State) -> Result<bool, GaveUp> {
        self.load(state, None);
        Ok(self.evaluator.holds(&self.queries[probe])? == Ok(true))
    }

    /// Why a formula has its value in a state.
    pub fn blame(&mut self, probe: usize, state: &State) -> Result<Note, GaveUp> {
        let value = self.holds(probe, state)?;
        Ok(self.model.blame(&mut self.evaluator, &self.formulas[probe].1, value))
    }

    /// The first bound that a state breaks, with its fault if it has one.
    pub fn broken_bound(&mut self, state: &State) -> Result<Option<(usize, Option<Failure>)>, GaveUp> {
        for bound in 0..self.model.typed.bounds.len() {
            self.load(state, None);
            match self.evaluator.holds(&self.queries[bound])? {
                Ok(true) => {}
                broken => return Ok(Some((bound, broken.err()))),
            }
        }
        Ok(None)
    }

    /// The state that a step leads to, unless it is cut.
    pub fn target<'t>(&mut self, transition: &'t Transition) -> Replayed<&'t State> {
        let Some(state) = transition.state() else { return Ok(None) };
        Ok(self.broken_bound(state)?.is_none().then_some(state))
    }

    /// The first start, failure or cut on the way to the initial states that `pick` makes something of.
    pub fn find_start<T>(&mut self, mut pick: impl FnMut(&mut Self, Target) -> Replayed<T>) -> Replayed<T> {
        let mut found = Ok(None);
        initial_states(&self.model.typed, &self.system.stop.clone(), |start| {
            found = pick(self, start);
            if let Ok(None) = found { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        found
    }

    /// A run through states that are, to `same`, those at the positions `0..length` of some path.
    pub fn follow(
        &mut self,
        length: usize,
        same: &mut impl FnMut(&State, usize) -> Result<bool, GaveUp>,
    ) -> Replayed<Run> {
        let first = self.find_start(|replayer, start| {
            let Target::State(state) = start else { return Ok(None) };
            Ok((replayer.broken_bound(&state)?.is_none() && same(&state, 0)?).then_some(state))
        })?;
        let (mut run, mut position) = (Run::starting(first), 0);
        while position + 1 < length {
            if self.extend(&mut run, |_, state| same(state, position + 1))? {
                position += 1;
            } else if !self.clear_one(&mut run, |state| same(state, position))? {
                return Ok(None);
            }
        }
        Ok(Some(run).filter(|run| run.initial.is_some()))
    }

    /// Adds a step that uses up a dead message, which the search had deleted: to `same`, it changes nothing.
    pub fn clear_one(
        &mut self,
        run: &mut Run,
        mut same: impl FnMut(&State) -> Result<bool, GaveUp>,
    ) -> Result<bool, GaveUp> {
        let in_flight = run.last().map_or(0, |state| state.mail.len());
        self.extend(run, |_, state| Ok(state.mail.len() < in_flight && same(state)?))
    }

    /// Adds the first step that is not cut and that `fits`, if there is one.
    pub fn extend(
        &mut self,
        run: &mut Run,
        mut fits: impl FnMut(&Transition, &State) -> Result<bool, GaveUp>,
    ) -> Result<bool, GaveUp> {
        let Some(last) = run.last() else { return Ok(false) };
        for transition in self.system.transitions(last)? {
            if let Some(state) = self.target(&transition)?
                && fits(&transition, state)?
            {
                run.steps.push(Some(transition));
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// How the formulas with these roles show the goal in the state that is loaded.
    fn shown_by(&mut self, goal: Goal, roles: &[Role]) -> Replayed<Vec<Note>> {
        let concerns = |probe: usize| {
            roles.contains(&self.formulas[probe].0) && (goal == Goal::Probe(probe) || matches!(goal, Goal::Builtin(_)))
        };
        for probe in (0..self.formulas.len()).filter(|&probe| concerns(probe)).collect::<Vec<_>>() {
            let (role, formula) = &self.formulas[probe];
            match (self.evaluator.holds(&self.queries[probe])?, goal) {
                (Ok(value), Goal::Probe(_)) if value == (*role == Role::Reachable) => {
                    return Ok(Some(vec![self.model.blame(&mut self.evaluator, formula, value)]));
                }
                (Err(failure), _)
                    if goal == Goal::Builtin(failure.check)
                        || goal == Goal::Probe(probe) && *role != Role::Reachable =>
                {
                    return Ok(Some(vec![self.model.failure_note(&failure)]));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// How a counted state shows the goal.
    pub fn in_state(&mut self, goal: Goal, state: &State) -> Replayed<Vec<Note>> {
        let moves: Vec<Move> = self.system.transitions(state)?.iter().map(|transition| transition.made).collect();
        if goal == Goal::Builtin(Builtin::Deadlock) {
            let key = self.system.encode(state);
            let stuck = self.system.stuck(&key, &moves).filter(|_| !moves.iter().any(Move::progresses));
            return Ok(stuck.map(|stuck| vec![self.deadlock_note(&key, stuck)]));
        }
        self.load(state, None);
        if let Some(notes) = self.shown_by(goal, &[Role::Invariant, Role::Reachable, Role::Atom])? {
            return Ok(Some(notes));
        }
        let at_rest = self.shown_by(goal, &[Role::Quiescent])?.filter(|_| !moves.iter().any(Move::stirs));
        Ok(at_rest.map(|notes| {
            [vec![self.model.note("the run is at rest: no delivery or fair action would change anything", None)], notes]
                .concat()
        }))
    }

    fn deadlock_note(&self, key: &[u64], stuck: Stuck) -> Note {
        let (model, typed) = (self.model, &self.model.typed);
        match stuck {
            Stuck::Waiting(instance) => {
                let (actor, behavior) = (typed.actor_of(instance), self.system.local(key, instance).behavior as usize);
                let (who, name) =
                    (typed.instance_name(instance), &actor.fields[crate::model::BEHAVIOR].ty.variants()[behavior].name);
                model.note(
                    format!("nothing more can happen, and {who} is still waiting in {name}"),
                    actor.behaviors[behavior].span,
                )
            }
            Stuck::Undelivered(receiver, letter) => model.note(
                format!(
                    "nothing more can happen, and {} cannot be delivered",
                    model.envelope(&self.system.mail(receiver, letter))
                ),
                None,
            ),
        }
    }

    /// How the end of a step, or of the way to an initial state, shows the goal.
    pub fn in_target(&mut self, goal: Goal, target: &Target, before: Option<&State>) -> Replayed<Vec<Note>> {
        let state = match target {
            Target::State(state) => state,
            Target::Failure(failure) => {
                return Ok((goal == Goal::Builtin(failure.check)).then(|| vec![self.model.failure_note(failure)]));
            }
            Target::Cut(_) => return Ok(None),
        };
        let mut roles = Vec::new();
        match self.broken_bound(state)? {
            Some((_, Some(failure))) if goal == Goal::Builtin(failure.check) => {
                return Ok(Some(vec![self.model.failure_note(&failure)]));
            }
            Some(_) => roles.push(Role::Invariant),
            None => {}
        }
        roles.extend(before.filter(|before| *before != state).map(|_| Role::Step));
        self.load(state, before);
        self.shown_by(goal, &roles)
    }

    /// Shows the goal at the end of a run: in its last state or, `by_step`, in a step that is then added.
    pub fn finish(&mut self, goal: Goal, by_step: bool, run: &mut Run) -> Replayed<Vec<Note>> {
        let Some(state) = run.last().cloned() else { return Ok(None) };
        if !by_step {
            return self.in_state(goal, &state);
        }
        for transition in self.system.transitions(&state)? {
            let shown = match goal {
                Goal::Site(site) => transition.state().filter(|_| transition.sites.contains(&site)).map(|_| Vec::new()),
                _ => self.in_target(goal, &transition.target, Some(&state))?,
            };
            if let Some(notes) = shown {
                run.steps.push(Some(transition));
                return Ok(Some(notes));
            }
        }
        Ok(None)
    }

    /// Shows a goal that is met before any state is counted.
    pub fn at_start(&mut self, goal: Goal) -> Replayed<(Run, Vec<Note>)> {
        self.find_start(|replayer, start| {
            let notes = replayer.in_target(goal, &start, None)?;
            Ok(notes
                .map(|notes| (Run::starting(if let Target::State(state) = start { Some(state) } else { None }), notes)))
        })
    }
}
