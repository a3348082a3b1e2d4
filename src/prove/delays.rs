//! Invariants that hold only because messages arrive in time.

use super::{Failure, Prover, QUICK};
use crate::model::{Link, PropertyKind};
use crate::smt::{Encoding, Goal, StepCase};
use itertools::Itertools;

impl Prover<'_> {
    /// The largest set of the other invariants that stay true, together, through every delay that can follow a step.
    /// A tick is the start of such a delay, so it needs no query.
    pub(super) fn proved_over_delays(&mut self, steps: &[StepCase], proved: &[usize]) -> Vec<usize> {
        let model = &self.model.typed;
        let is_open = |id: &usize| !proved.contains(id) && !self.is_refuted(Goal::Property(*id));
        let mut candidates = model.properties_of(PropertyKind::Invariant).filter(is_open).collect_vec();
        let has_timers = model.actors.iter().any(|actor| !actor.timers.is_empty());
        if candidates.is_empty() || !has_timers || !model.network.any(Link::is_timed) {
            return Vec::new();
        }
        let trusted = self.trusted.clone();
        let Ok(mut encodings) = Encoding::all(model, self.open, &trusted, self.budget) else { return Vec::new() };
        let steps = [StepCase::Init].iter().chain(steps).filter(|step| **step != StepCase::Tick);
        loop {
            encodings.iter_mut().for_each(|encoding| encoding.look_through_delays(&candidates));
            let jobs = steps.clone().cartesian_product(&candidates);
            let jobs = jobs.map(|(&step, &id)| ((step, Goal::Property(id)), Failure::Untried)).collect();
            let left = self.attempt_all(&mut encodings, jobs, &[proved, &candidates].concat(), QUICK, false);
            if left.is_empty() {
                return candidates;
            }
            candidates.retain(|&id| !left.iter().any(|((_, goal), _)| *goal == Goal::Property(id)));
        }
    }
}
