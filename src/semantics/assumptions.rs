//! The model's `assume` declarations, tested on states by value.

use super::State;
use crate::eval::{Era, Evaluator, Failure, Query};
use crate::limits::{Budget, GaveUp};
use crate::model::Model;

pub struct Assumptions<'m> {
    model: &'m Model,
    evaluator: Evaluator<'m>,
    queries: Vec<Query>,
}

/// How a state breaks an assumption.
pub enum Breach {
    /// With its number.
    False(usize),
    Fault(Failure),
}

impl<'m> Assumptions<'m> {
    pub fn new(model: &'m Model, budget: &Budget) -> Self {
        let mut evaluator = Evaluator::new(model, budget.clone());
        let queries = model.assumptions.iter().map(|assumption| evaluator.compile(assumption)).collect();
        Assumptions { model, evaluator, queries }
    }

    /// The first that is false or faults decides.
    pub fn breach(&mut self, state: &State) -> Result<Option<Breach>, GaveUp> {
        if self.queries.is_empty() {
            return Ok(None);
        }
        self.evaluator.clear();
        state.load(self.model, &mut self.evaluator, Era::Now);
        for (id, query) in self.queries.iter().enumerate() {
            match self.evaluator.holds(query)? {
                Ok(true) => {}
                Ok(false) => return Ok(Some(Breach::False(id))),
                Err(failure) => return Ok(Some(Breach::Fault(failure))),
            }
        }
        Ok(None)
    }
}
