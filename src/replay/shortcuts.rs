//! Writes out the steps that covering and eager sends take for granted.

use super::{Replay, Replayed, Replayer};
use crate::limits::GaveUp;
use crate::model::Delivery;
use crate::semantics::{Mail, Run, State, StepKind, Transition};
use rustc_hash::FxHashSet;

impl Replayer<'_> {
    /// Adds every step that only adds to sets and that `is_eager`, until there is none.
    pub fn send_eagerly(
        &mut self,
        replay: &mut Replay,
        mut is_eager: impl FnMut(&State) -> Result<bool, GaveUp>,
    ) -> Result<(), GaveUp> {
        let model = &*self.model.typed;
        loop {
            let before = replay.last().clone();
            let fits = |step: &Transition, state: &State| {
                let is_kept = step.sends.iter().all(|mail| mail.delivery(model) == Delivery::Keeps);
                Ok(is_kept && state.mail.len() > before.mail.len() && is_eager(state)?)
            };
            if !self.extend(replay, fits)? {
                return Ok(());
            }
            if replay.forgotten.is_none() && replay.last().locals == before.locals {
                replay.optional.push(replay.run.steps.len() - 1);
            }
        }
    }

    /// The same run without those of its eager sends that neither a later step nor the `last` one needs.
    pub(super) fn pruned(&mut self, replay: &Replay, last: Option<&Transition>) -> Replayed<Replay> {
        let mut needed: FxHashSet<&Mail> = last.iter().flat_map(|step| &step.label.mail).collect();
        let mut kept = Vec::new();
        for (at, step) in replay.run.steps.iter().enumerate().rev() {
            let Some(step) = step else { return Ok(None) };
            let sent = step.sends.iter().filter(|mail| step.lost.iter().all(|(lost, _)| lost != *mail));
            let supplied = sent.filter(|mail| needed.remove(mail)).count();
            if supplied > 0 || replay.optional.binary_search(&at).is_err() {
                needed.extend(&step.label.mail);
                kept.push(step);
            }
        }
        let start =
            Run { lost_at_start: replay.run.lost_at_start.clone(), ..Run::starting(replay.run.initial.clone()) };
        let mut pruned = Replay::of(start);
        for wanted in kept.into_iter().rev() {
            let is_same = |step: &Transition, state: &State| {
                let has_same_effects =
                    step.sends == wanted.sends && wanted.state().is_some_and(|old| old.locals == state.locals);
                Ok(step.label == wanted.label && has_same_effects)
            };
            if !self.extend(&mut pruned, is_same)? {
                return Ok(None);
            }
        }
        Ok(Some(pruned))
    }

    /// Takes messages off the head of one queue, with as little effect as can be, until the state `is_ready`. Says whether that can be done.
    pub fn lose_until(
        &mut self,
        replay: &mut Replay,
        mut is_ready: impl FnMut(&mut Self, &State) -> Result<bool, GaveUp>,
    ) -> Result<bool, GaveUp> {
        let start = replay.last().clone();
        for queue in start.queues(&self.model.typed) {
            let mut losses: Vec<Transition> = Vec::new();
            let mut state = start.clone();
            while let Some(head) = self.stepper.head(&state, &queue[0])? {
                let Some((loss, after)) = self.quietest_removal(&state, head)? else { break };
                losses.push(loss);
                state = after;
                if is_ready(self, &state)? {
                    losses.into_iter().for_each(|loss| replay.push(loss));
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// A step that takes out one message and sends none, with its target. A dead message that cannot be lost must be
    /// delivered, and that may change variables which the search leaves out.
    fn quietest_removal(&mut self, state: &State, position: usize) -> Replayed<(Transition, State)> {
        let mut left = state.mail.clone();
        left.remove(position);
        let rank = |step: &Transition| {
            let after = step.state().filter(|after| after.mail == left)?;
            Some((step.label.kind == StepKind::Drop, after.locals == state.locals))
        };
        let steps = self.transitions(state)?.into_iter().filter(|step| rank(step).is_some());
        let Some(step) = steps.max_by_key(rank) else { return Ok(None) };
        let after = self.target(&step)?.cloned();
        Ok(after.map(|after| (step, after)))
    }
}
