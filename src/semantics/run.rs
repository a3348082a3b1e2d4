//! Runs.

use super::{Loss, Mail, State, Transition};

#[derive(Clone, Debug)]
pub struct Run {
    /// `None` if it failed before there was a state.
    pub initial: Option<State>,
    /// What `init` blocks have sent in vain.
    pub lost_at_start: Vec<(Mail, Loss)>,
    /// `None` is the step of a state at rest to itself.
    pub steps: Vec<Option<Transition>>,
    pub loop_start: Option<usize>,
}

impl Run {
    pub fn starting(initial: Option<State>) -> Run {
        Run { initial, lost_at_start: Vec::new(), steps: Vec::new(), loop_start: None }
    }

    /// The state at the start, and after each step.
    pub fn states(&self) -> Vec<&State> {
        let mut states = Vec::from_iter(&self.initial);
        for step in &self.steps {
            states.extend(step.as_ref().and_then(Transition::state).or(states.last().copied()));
        }
        states
    }

    /// The last state that it reaches.
    pub fn last(&self) -> Option<&State> {
        self.state_after(self.steps.len())
    }

    pub fn state_after(&self, steps: usize) -> Option<&State> {
        self.steps[..steps].iter().rev().flatten().find_map(Transition::state).or(self.initial.as_ref())
    }
}
