//! Replays what an engine has found on the plain stepper, with no tables and no cached values, before anything is shown.
//!
//! A [`Replay`] grows only by the stepper's own steps, and only this module can make a [`Confirmed`] of one. So no
//! engine can report a counterexample that the language does not bear out.

mod goals;
mod temporal;

use crate::describe;
use crate::eval::{Era, Evaluator, Failure, Query};
use crate::goals::Role;
use crate::limits::{Budget, GaveUp};
use crate::load::Loaded;
use crate::model::Formula;
use crate::outcome::{Note, Trace};
use crate::semantics::{Run, State, Stepper, Target, Transition};
use crate::system::initial_states;
use fixedbitset::FixedBitSet;
use std::ops::ControlFlow;

pub struct Replayer<'a> {
    model: &'a Loaded,
    stepper: Stepper<'a>,
    evaluator: Evaluator<'a>,
    formulas: &'a [(Role, Formula)],
    queries: Vec<Query>,
    budget: Budget,
}

/// `None` if the plain stepper does not bear it out.
pub type Replayed<T> = Result<Option<T>, GaveUp>;

/// A run from an initial state, within the bounds.
pub struct Replay(Run);

/// A run that has been replayed, with the notes on how it shows what it was meant to.
pub struct Confirmed(Trace);

impl Replay {
    pub fn last(&self) -> &State {
        self.0.last().expect("a replay starts in a state")
    }
}

impl Confirmed {
    /// With the engine's word on whether no shorter run shows the same.
    pub fn known_shortest(mut self, is_shortest: bool) -> Confirmed {
        self.0.shortest |= is_shortest;
        self
    }

    pub fn is_shortest(&self) -> bool {
        self.0.shortest
    }

    pub fn steps(&self) -> usize {
        self.0.steps.len()
    }

    pub fn into_trace(self) -> Trace {
        self.0
    }
}

impl<'a> Replayer<'a> {
    /// The bounds come first among the formulas.
    pub fn new(model: &'a Loaded, formulas: &'a [(Role, Formula)], budget: &Budget) -> Self {
        let mut evaluator = Evaluator::new(&model.typed, budget.clone());
        let queries = formulas.iter().map(|(_, formula)| evaluator.compile(formula)).collect();
        let stepper = Stepper::new(&model.typed, budget.clone());
        Replayer { model, stepper, evaluator, formulas, queries, budget: budget.clone() }
    }

    fn confirmed(&self, run: Run, notes: Vec<Note>) -> Result<Confirmed, GaveUp> {
        let is_shortest = run.steps.is_empty();
        describe::trace_within(&self.budget, self.model, run, is_shortest, notes).map(Confirmed)
    }

    pub fn transitions(&mut self, state: &State) -> Result<Vec<Transition>, GaveUp> {
        self.stepper.transitions(state)
    }

    fn load(&mut self, state: &State, before: Option<&State>) {
        self.evaluator.clear();
        state.load(&self.model.typed, &mut self.evaluator, Era::Now);
        if let Some(before) = before {
            before.load(&self.model.typed, &mut self.evaluator, Era::Before);
        }
    }

    /// Which of the formulas from `first` on are true, counted from there.
    pub fn values(&mut self, first: usize, state: &State) -> Result<FixedBitSet, GaveUp> {
        self.load(state, None);
        let mut values = FixedBitSet::with_capacity(self.queries.len() - first);
        for (at, query) in self.queries[first..].iter().enumerate() {
            values.set(at, self.evaluator.holds(query)? == Ok(true));
        }
        Ok(values)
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

    /// The first start, failure or cut that `pick` makes something of. The tables propose them, as they are quicker.
    pub fn find_start<T>(&mut self, mut pick: impl FnMut(&mut Self, Target) -> Replayed<T>) -> Replayed<T> {
        let mut found = Ok(None);
        initial_states(&self.model.typed, &self.budget.clone(), |start| {
            found = pick(self, start);
            if let Ok(None) = found { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        found
    }

    /// A run that starts in this state, if it is an initial one. It may be cut.
    pub fn run_from(&mut self, state: &State) -> Replayed<Run> {
        self.stepper.start_in(state)
    }

    /// Begins in this state, if it is an initial one and within the bounds.
    pub fn start_in(&mut self, state: &State) -> Replayed<Replay> {
        if self.broken_bound(state)?.is_some() {
            return Ok(None);
        }
        Ok(self.run_from(state)?.map(Replay))
    }

    /// Begins in the first initial state that `fits`.
    pub fn start_where(&mut self, mut fits: impl FnMut(&State) -> Result<bool, GaveUp>) -> Replayed<Replay> {
        self.find_start(|replayer, start| match start {
            Target::State(state) if replayer.broken_bound(&state)?.is_none() && fits(&state)? => {
                replayer.start_in(&state)
            }
            _ => Ok(None),
        })
    }

    /// Adds the first step that is not cut and that `fits`, if there is one.
    pub fn extend(
        &mut self,
        replay: &mut Replay,
        mut fits: impl FnMut(&Transition, &State) -> Result<bool, GaveUp>,
    ) -> Result<bool, GaveUp> {
        for transition in self.transitions(replay.last())? {
            if let Some(state) = self.target(&transition)?
                && fits(&transition, state)?
            {
                replay.0.steps.push(Some(transition));
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Adds the step of a state at rest to itself, if it is at rest.
    pub fn rest(&mut self, replay: &mut Replay) -> Result<bool, GaveUp> {
        let is_at_rest = !self.transitions(replay.last())?.iter().any(Transition::stirs);
        replay.0.steps.extend(is_at_rest.then_some(None));
        Ok(is_at_rest)
    }
}
