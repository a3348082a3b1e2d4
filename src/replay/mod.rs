//! Replays what an engine has found on the plain stepper, with no tables and no cached values, before anything is shown.
//!
//! A [`Replay`] grows only by the stepper's own steps, and only this module can make a [`Confirmed`] of one. So no
//! engine can report a counterexample that the language does not bear out.

mod goals;
mod shortcuts;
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
    /// If there is one, every run goes on from its end.
    prefix: Option<&'a Run>,
    budget: Budget,
}

/// `None` if the plain stepper does not bear it out.
pub type Replayed<T> = Result<Option<T>, GaveUp>;

/// A run from an initial state, within the bounds.
pub struct Replay {
    run: Run,
    /// `Some` if it keeps only its last state: the number of steps that have led there.
    forgotten: Option<usize>,
    /// The steps that were taken only in case a later one needs what they send.
    optional: Vec<usize>,
}

/// A run that has been replayed, with the notes on how it shows what it was meant to.
#[derive(Clone)]
pub struct Confirmed {
    /// `None` if the limits leave no room or no time to write it out.
    trace: Option<Trace>,
    steps: usize,
    is_shortest: bool,
}

/// About what a step takes, besides its state, as a transition, in words, and in a report.
const STEP_BYTES: usize = 1500;

/// A trace that is smaller than this is kept whatever the limit, out of the memory that is held back for the report.
const SMALL_TRACE_BYTES: usize = 4 << 20;

impl Replay {
    fn of(run: Run) -> Replay {
        Replay { run, forgotten: None, optional: Vec::new() }
    }

    pub fn last(&self) -> &State {
        self.run.last().expect("a replay starts in a state")
    }

    fn push(&mut self, transition: Transition) {
        match &mut self.forgotten {
            Some(steps) => {
                *steps += 1;
                self.run.initial = transition.state().cloned().or(self.run.initial.take());
            }
            None => self.run.steps.push(Some(transition)),
        }
    }
}

impl Confirmed {
    /// With the engine's word on whether no shorter run shows the same.
    pub fn known_shortest(mut self, is_shortest: bool) -> Confirmed {
        self.is_shortest |= is_shortest;
        self
    }

    pub fn is_shortest(&self) -> bool {
        self.is_shortest
    }

    pub fn steps(&self) -> usize {
        self.steps
    }

    pub fn into_trace(self) -> Option<Trace> {
        self.trace.map(|trace| Trace { shortest: self.is_shortest, ..trace })
    }
}

impl<'a> Replayer<'a> {
    /// The bounds come first among the formulas.
    pub fn new(model: &'a Loaded, formulas: &'a [(Role, Formula)], budget: &Budget) -> Self {
        let mut evaluator = Evaluator::new(&model.typed, budget.clone());
        let queries = formulas.iter().map(|(_, formula)| evaluator.compile(formula)).collect();
        let stepper = Stepper::new(&model.typed, budget.clone());
        Replayer { model, stepper, evaluator, formulas, queries, prefix: None, budget: budget.clone() }
    }

    pub fn after(self, prefix: Option<&'a Run>) -> Self {
        Replayer { prefix, ..self }
    }

    /// The part of a run that is within the bounds and does not fail, taken again step by step, unless it is no run of this model.
    pub fn repeat(&mut self, run: &Run) -> Replayed<Run> {
        let Some(mut replay) = run.initial.as_ref().map_or(Ok(None), |first| self.start_in(first))? else {
            return Ok(None);
        };
        for wanted in run.steps.iter().flatten() {
            if self.target(wanted)?.is_none() {
                break;
            }
            if !self.extend(&mut replay, |step, _| Ok(step.label == wanted.label && step.target == wanted.target))? {
                return Ok(None);
            }
        }
        Ok(Some(replay.run))
    }

    fn confirmed(&self, Replay { run, forgotten, .. }: Replay, notes: Vec<Note>) -> Confirmed {
        let steps = forgotten.unwrap_or(run.steps.len());
        let described =
            forgotten.is_none().then(|| describe::trace_within(&self.budget, self.model, run, false, notes));
        Confirmed { trace: described.and_then(Result::ok), steps, is_shortest: steps == 0 }
    }

    /// For a replay that has just started. If a trace this long would not fit in memory, it will keep no steps.
    pub fn expect_steps(&self, replay: &mut Replay, steps: usize) {
        let State { locals, mail, .. } = replay.last();
        let state: usize =
            locals.iter().chain(mail.iter().map(|mail| &mail.message)).map(|bytes| 64 + bytes.len()).sum();
        let bytes = steps * (STEP_BYTES + state);
        if bytes > SMALL_TRACE_BYTES && !self.budget.has_room_for(bytes as u64) {
            *replay =
                Replay { forgotten: Some(replay.steps()), ..Replay::of(Run::starting(Some(replay.last().clone()))) };
        }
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
        if let Some(origin) = self.prefix.and_then(Run::last) {
            return pick(self, Target::State(origin.clone()));
        }
        let mut found = Ok(None);
        initial_states(&self.model.typed, &self.budget.clone(), |start| {
            found = pick(self, start);
            if let Ok(None) = found { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        found
    }

    /// A run that starts in this state, if it is an initial one. It may be cut.
    pub fn run_from(&mut self, state: &State) -> Replayed<Run> {
        match self.prefix {
            Some(prefix) => Ok((prefix.last() == Some(state)).then(|| prefix.clone())),
            None => self.stepper.start_in(state),
        }
    }

    /// Begins in this state, if it is an initial one and within the bounds.
    pub fn start_in(&mut self, state: &State) -> Replayed<Replay> {
        if self.broken_bound(state)?.is_some() {
            return Ok(None);
        }
        Ok(self.run_from(state)?.map(Replay::of))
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
                replay.push(transition);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Adds the step of a state at rest to itself, if it is at rest.
    pub fn rest(&mut self, replay: &mut Replay) -> Result<bool, GaveUp> {
        let is_at_rest = !self.transitions(replay.last())?.iter().any(Transition::stirs);
        replay.run.steps.extend(is_at_rest.then_some(None));
        Ok(is_at_rest)
    }
}
