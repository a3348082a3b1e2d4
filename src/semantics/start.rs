//! The initial states: variables are set up, the `init` blocks run like steps in every order, and `initially` and `assume` filter.

use super::stepper::{Cost, Stepper};
use super::{Loss, Mail, Run, State, StepKind, Target};
use crate::eval::{Ending, Era, Evaluator, Stimulus};
use crate::limits::GaveUp;
use crate::model::{Hook, Link, Model};
use rustc_hash::FxHashSet;
use std::ops::ControlFlow;
use std::rc::Rc;

/// A state on the way to an initial one.
struct Partial {
    state: State,
    /// The instances that are yet to choose their variables and run their `init`.
    pending: Vec<usize>,
    lost: Vec<(Mail, Loss)>,
}

/// Whether only one order of the `init` blocks need be tried.
fn commutes(model: &Model) -> bool {
    !model.network.any(|link| link.is_shared() || Link::is_bounded(link))
        && !model.actors.iter().any(|actor| actor.is_monitor() || actor.is_spawned())
}

/// Whether the `init` blocks that are left could still turn the mail of `now` into that of `goal`.
fn can_become(model: &Model, now: &State, goal: &State) -> bool {
    let fits = |queue: &[Mail]| {
        let wanted = goal.queue_for(model, &queue[0]);
        let is_queue = model.link(queue[0].sender, queue[0].receiver).keeps_order();
        if is_queue { wanted.starts_with(queue) } else { queue.len() <= wanted.len() }
    };
    now.queues(model).all(|queue| fits(queue) || !goal.is_live(model, queue[0].receiver))
}

impl Stepper<'_> {
    /// A run that starts in this state, if it is an initial one.
    pub fn start_in(&mut self, state: &State) -> Result<Option<Run>, GaveUp> {
        let mut run = None;
        self.starts(Some(state), |start, lost| {
            if start.state() != Some(state) {
                return ControlFlow::Continue(());
            }
            run = Some(Run { lost_at_start: lost.to_vec(), ..Run::starting(Some(state.clone())) });
            ControlFlow::Break(())
        })?;
        Ok(run)
    }

    /// Gives each initial state with what is lost on the way, and each failure or cut. With a `goal`, it leaves out
    /// some of those that are not that state.
    pub fn starts(
        &mut self,
        goal: Option<&State>,
        mut found: impl FnMut(Target, &[(Mail, Loss)]) -> ControlFlow<()>,
    ) -> Result<(), GaveUp> {
        let model = self.model;
        // No block changes another instance's variables, but for a monitor's.
        let is_wanted = |instance: usize, local: &[u8]| {
            model.actor_of(instance).is_monitor() || goal.is_none_or(|goal| goal.locals[instance] == local)
        };
        let blank = State::blank(model);
        let mut first = Partial { state: blank.clone(), pending: Vec::new(), lost: Vec::new() };
        let mut choices = vec![Vec::new(); model.instances.len()];
        let mut is_possible = true;
        for instance in (0..model.instances.len()).filter(|&instance| !model.actor_of(instance).is_spawned()) {
            let has_init = model.hook(model.instances[instance], Hook::Init).is_some();
            for effect in self.run(&blank, instance, Stimulus::Setup)?.1 {
                match effect.ending {
                    Ending::Done if has_init || is_wanted(instance, &effect.local) => {
                        choices[instance].push(effect.local)
                    }
                    Ending::Failed(failure) if found(Target::Failure((*failure).clone()), &[]).is_break() => {
                        return Ok(());
                    }
                    _ => {}
                }
            }
            // Until its turn comes, others need only see that it is alive.
            first.state.locals[instance] = choices[instance].first().cloned().unwrap_or_default();
            first.pending.extend((has_init || choices[instance].len() > 1).then_some(instance));
            is_possible &= !choices[instance].is_empty();
        }

        let mut evaluator = Evaluator::new(model, self.budget.clone());
        let conditions: Vec<_> =
            model.initially.iter().chain(&model.assumptions).map(|condition| evaluator.compile(condition)).collect();
        let mut seen = FxHashSet::default();
        // Each with the place, among its pending instances, of the one to try next.
        let mut open = Vec::from_iter(is_possible.then(|| (Rc::new(first), 0)));
        while let Some((partial, place)) = open.pop() {
            let Some(&instance) = partial.pending.get(place) else {
                evaluator.clear();
                partial.state.load(model, &mut evaluator, Era::Now);
                let broken =
                    conditions.iter().map(|condition| evaluator.holds(condition)).find(|holds| *holds != Ok(Ok(true)));
                let start = match broken.transpose()? {
                    None => Target::State(partial.state.clone()),
                    Some(Err(failure)) => Target::Failure(failure),
                    Some(Ok(_)) => continue,
                };
                if found(start, &partial.lost).is_break() {
                    return Ok(());
                }
                continue;
            };
            let known = open.len();
            let mut before = partial.state.clone();
            for choice in &choices[instance] {
                before.locals[instance].clone_from(choice);
                for effect in self.run(&before, instance, Stimulus::Hook(Hook::Init))?.1 {
                    if effect.ending == Ending::Done && !is_wanted(instance, &effect.local) {
                        continue;
                    }
                    let Some(step) = self.apply(&before, (StepKind::Action, instance, None), &effect, Cost::Nothing)?
                    else {
                        continue;
                    };
                    let Target::State(state) = step.target else {
                        if found(step.target, &[]).is_break() {
                            return Ok(());
                        }
                        continue;
                    };
                    let pending: Vec<usize> =
                        partial.pending.iter().copied().filter(|&other| other != instance).collect();
                    let is_new = commutes(model) || seen.insert((state.clone(), pending.clone()));
                    if is_new && goal.is_none_or(|goal| can_become(model, &state, goal)) {
                        let lost = [&partial.lost[..], &step.lost].concat();
                        open.push((Rc::new(Partial { state, pending, lost }), 0));
                    }
                }
            }
            // Even where the order makes no difference to the states, a block that gives none must not hide a failure.
            let is_dead_end = open.len() == known && goal.is_none();
            if (!commutes(model) || is_dead_end) && place + 1 < partial.pending.len() {
                open.insert(known, (partial, place + 1));
            }
        }
        Ok(())
    }
}
