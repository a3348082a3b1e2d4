//! A spec that a model refines: which tuples of its variables are initial states, and which follow which.

use super::heap::Heap;
use super::machine::Failure;
use super::query::{Era, Evaluator, Query};
use super::step::{Branch, Ending, Interpreter, Stimulus};
use crate::limits::{Budget, GaveUp};
use crate::model::{BEHAVIOR, Hook, LIVE, Model, STATUS, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// Past this many remembered successors, all are forgotten.
const MAX_REMEMBERED: usize = 1 << 16;

/// A state is the tuple of the spec's variables.
pub struct Spec<'m> {
    model: &'m Model,
    interpreter: Interpreter<'m>,
    evaluator: Evaluator<'m>,
    /// `initially`, then the assumptions.
    conditions: Vec<Query>,
    starts: Option<FxHashSet<Value>>,
    successors: FxHashMap<Value, FxHashSet<Value>>,
    remembered: usize,
}

/// Where a branch of the spec leads, in place of the state that it was to reach.
pub enum Misfit {
    Gives(Value),
    /// That state, which the spec's `initially` or `assume` rules out.
    RuledOut(Value),
    Fails(Failure),
    Stops,
}

/// The word for one of a state's fields.
fn field(state: &Value) -> impl FnMut(&mut Heap, usize, &Type) -> super::Word {
    move |heap, at, _| match at {
        STATUS => LIVE,
        BEHAVIOR => 0,
        _ => state.items().get(at - BEHAVIOR - 1).map_or(0, |value| heap.load(value)),
    }
}

impl<'m> Spec<'m> {
    pub(super) fn new(model: &'m Model, budget: &Budget) -> Self {
        let mut evaluator = Evaluator::new(model, budget.clone());
        let conditions = model.initially.iter().chain(&model.assumptions).map(|own| evaluator.compile(own)).collect();
        let interpreter = Interpreter::new(model, budget.clone());
        Spec {
            model,
            interpreter,
            evaluator,
            conditions,
            starts: None,
            successors: FxHashMap::default(),
            remembered: 0,
        }
    }

    /// Whether `now` is an initial state or, given the state before, the same or a step further.
    pub fn allows(&mut self, now: &Value, before: Option<&Value>) -> Result<bool, GaveUp> {
        let reached = |branches: Vec<(Option<usize>, Misfit)>| -> FxHashSet<Value> {
            let state = |(_, branch)| if let Misfit::Gives(state) = branch { Some(state) } else { None };
            branches.into_iter().filter_map(state).collect()
        };
        let Some(before) = before else {
            if self.starts.is_none() {
                self.starts = Some(reached(self.branches(None)?));
            }
            return Ok(self.starts.as_ref().is_some_and(|starts| starts.contains(now)));
        };
        if before == now {
            return Ok(true);
        }
        if !self.successors.contains_key(before) {
            let successors = reached(self.branches(Some(before))?);
            if self.remembered > MAX_REMEMBERED {
                self.successors.clear();
                self.remembered = 0;
            }
            self.remembered += 1 + successors.len();
            self.successors.insert(before.clone(), successors);
        }
        Ok(self.successors[before].contains(now))
    }

    /// Every branch from a state, each with its action; or every way to start.
    pub fn branches(&mut self, before: Option<&Value>) -> Result<Vec<(Option<usize>, Misfit)>, GaveUp> {
        let mut found = Vec::new();
        match before {
            Some(before) if !self.is_in_range(before) => {}
            Some(before) => {
                for idle in [false, true] {
                    found.extend(self.run(before, Stimulus::Actions { idle })?);
                }
            }
            None => {
                for (_, set_up) in self.run(&Value::List(Vec::new()), Stimulus::Setup)? {
                    match set_up {
                        Misfit::Gives(state) => found.extend(self.run(&state, Stimulus::Hook(Hook::Init))?),
                        other => found.push((None, other)),
                    }
                }
            }
        }
        let first_condition = before.map_or(0, |_| self.model.initially.len());
        for (_, branch) in &mut found {
            if let Misfit::Gives(state) = branch
                && !self.satisfies(first_condition, state)?
            {
                *branch = Misfit::RuledOut(state.clone());
            }
        }
        Ok(found)
    }

    fn types(&self) -> impl Iterator<Item = &'m Type> + use<'m> {
        self.model.actors[0].fields[BEHAVIOR + 1..].iter().map(|field| &field.ty)
    }

    fn is_in_range(&self, state: &Value) -> bool {
        let mut heap = Heap::default();
        state.items().iter().zip(self.types()).all(|(value, ty)| {
            let word = heap.load(value);
            heap.out_of_range(ty, word).is_none()
        })
    }

    fn run(&mut self, state: &Value, stimulus: Stimulus) -> Result<Vec<(Option<usize>, Misfit)>, GaveUp> {
        let mut found = Vec::new();
        let types: Vec<&Type> = self.types().collect();
        let report = |branch: Branch| {
            let values = branch.after[BEHAVIOR + 1..].iter().zip(&types).map(|(&word, ty)| branch.heap.value(ty, word));
            let end = match branch.ending {
                Ending::Failed(failure) => Misfit::Fails(*failure),
                Ending::Done if branch.after[STATUS] == LIVE => Misfit::Gives(Value::Variant(0, values.collect())),
                Ending::Done | Ending::Cut(_) => Misfit::Stops,
            };
            found.push((branch.rule, end));
        };
        self.interpreter.run(0, field(state), &[], stimulus, report)?;
        Ok(found)
    }

    fn satisfies(&mut self, first_condition: usize, state: &Value) -> Result<bool, GaveUp> {
        self.evaluator.clear();
        self.evaluator.load_instance(Era::Now, 0, field(state));
        for condition in &self.conditions[first_condition..] {
            if self.evaluator.holds_of(condition, 0)? != Ok(true) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
