//! How a state or a step shows a goal.

use super::{Confirmed, Replay, Replayed, Replayer};
use crate::describe;
use crate::eval::Builtin;
use crate::goals::{Goal, Plan, Role, Subject};
use crate::limits::GaveUp;
use crate::model::{BEHAVIOR, ExprKind, Style};
use crate::outcome::Note;
use crate::semantics::{Run, State, Stuck, Target, Transition};

impl Replayer<'_> {
    /// Shows the goal at the end of a replay: in its last state or, `by_step`, in one step more. If it cannot, the
    /// replay comes back.
    pub fn finish(
        &mut self,
        goal: Goal,
        by_step: bool,
        mut replay: Replay,
    ) -> Result<Result<Confirmed, Replay>, GaveUp> {
        let state = replay.last().clone();
        let shown = match by_step {
            true => self.last_step(goal, &state)?.map(|(step, notes)| (Some(step), notes)),
            false => self.in_state(goal, &state)?.map(|notes| (None, notes)),
        };
        let Some((last, notes)) = shown else { return Ok(Err(replay)) };
        if !replay.optional.is_empty()
            && let Some(pruned) = self.pruned(&replay, last.as_ref())?
            && let Ok(confirmed) = self.finish(goal, by_step, pruned)?
        {
            return Ok(Ok(confirmed));
        }
        if let Some(step) = last {
            replay.push(step);
        }
        Ok(Ok(self.confirmed(replay, notes)))
    }

    /// The first step from a state that shows the goal, and how.
    pub fn last_step(&mut self, goal: Goal, state: &State) -> Replayed<(Transition, Vec<Note>)> {
        for transition in self.transitions(state)? {
            let shown = match (goal, transition.state()) {
                (Goal::Site(site), Some(after)) if transition.sites.contains(&site) => {
                    Some(Vec::from_iter(self.broken_bound(after)?.map(|(bound, _)| self.cut_note(bound))))
                }
                (Goal::Site(_), _) => None,
                _ => self.in_target(goal, &transition.target, Some(state))?,
            };
            if let Some(notes) = shown {
                return Ok(Some((transition, notes)));
            }
        }
        Ok(None)
    }

    /// Shows a goal that is met before any state is counted.
    pub fn at_start(&mut self, goal: Goal) -> Replayed<Confirmed> {
        self.find_start(|replayer, start| {
            let Some(notes) = replayer.in_target(goal, &start, None)? else { return Ok(None) };
            let run = match start.state() {
                Some(state) => replayer.run_from(state)?,
                None => Some(Run::starting(None)),
            };
            Ok(run.map(|run| replayer.confirmed(Replay::of(run), notes)))
        })
    }

    /// How a counted state shows the goal.
    pub fn in_state(&mut self, goal: Goal, state: &State) -> Replayed<Vec<Note>> {
        if goal == Goal::Builtin(Builtin::Deadlock) {
            let steps = self.transitions(state)?;
            return Ok(self.stepper.deadlock(state, &steps).map(|stuck| vec![self.deadlock_note(state, stuck)]));
        }
        self.load(state, None);
        if let Some(notes) = self.shown_by(goal, &[Role::Invariant, Role::Reachable, Role::Atom])? {
            return Ok(Some(notes));
        }
        let Some(notes) = self.shown_by(goal, &[Role::Quiescent])? else { return Ok(None) };
        let is_at_rest = !self.transitions(state)?.iter().any(Transition::stirs);
        let rest =
            describe::note(self.model, "the run is at rest: no delivery or fair action would change anything", None);
        Ok(is_at_rest.then(|| [vec![rest], notes].concat()))
    }

    /// How the end of a step, or of the way to an initial state, shows the goal.
    pub fn in_target(&mut self, goal: Goal, target: &Target, before: Option<&State>) -> Replayed<Vec<Note>> {
        let state = match target {
            Target::State(state) => state,
            Target::Failure(failure) if goal == Goal::Builtin(failure.check) => {
                return Ok(Some(vec![describe::failure_note(self.model, failure)]));
            }
            Target::Failure(_) | Target::Cut(_) => return Ok(None),
        };
        let cut = match self.broken_bound(state)? {
            Some((_, Some(failure))) if goal == Goal::Builtin(failure.check) => {
                return Ok(Some(vec![describe::failure_note(self.model, &failure)]));
            }
            broken => broken.map(|(bound, _)| bound),
        };
        // A state that is cut is never visited, so its invariants are tested here.
        let mut roles = Vec::from_iter(cut.map(|_| Role::Invariant));
        roles.extend(before.filter(|before| *before != state).map(|_| Role::Step));
        roles.extend(before.is_none().then_some(Role::Start));
        self.load(state, before);
        let shown = self.shown_by(goal, &roles)?;
        Ok(shown.map(|notes| notes.into_iter().chain(cut.map(|bound| self.cut_note(bound))).collect()))
    }

    /// The safety properties and built-in checks that a run violates by its last step, from `before`, or in its last state.
    pub fn violations(
        &mut self,
        plan: &Plan,
        target: &Target,
        last: &State,
        before: Option<&State>,
    ) -> Result<Vec<(Subject, Vec<Note>)>, GaveUp> {
        let model = self.model;
        let is_checked = |check: &Builtin| *check != Builtin::Deadlock || !model.typed.allow_deadlock;
        let builtins = Builtin::ALL.into_iter().filter(is_checked).map(Subject::Builtin);
        let mut found = Vec::new();
        for subject in plan.items.iter().map(|(id, _)| Subject::Property(*id)).chain(builtins) {
            let Some(goal) = plan.goal(subject).filter(|&goal| !plan.is_witness(goal)) else { continue };
            let mut shown = self.in_target(goal, target, before)?;
            if shown.is_none() {
                shown = self.in_state(goal, last)?;
            }
            found.extend(shown.map(|notes| (subject, notes)));
        }
        Ok(found)
    }

    /// A quick test for all of those at once, but for what only a state that stalls can show.
    pub fn is_bad(&mut self, state: &State, before: Option<&State>) -> Result<bool, GaveUp> {
        let formulas = self.formulas;
        let has_steps = formulas.iter().any(|(role, _)| *role == Role::Step);
        self.load(state, before.filter(|_| has_steps));
        let mut is_cut = false;
        for (probe, (role, _)) in formulas.iter().enumerate() {
            let (applies, must_hold) = match role {
                Role::Bound | Role::Reachable => (!is_cut, false),
                Role::Invariant => (true, true),
                Role::Step => (before.is_some_and(|before| before != state), true),
                Role::Start => (before.is_none(), true),
                _ => (false, false),
            };
            match applies.then(|| self.evaluator.holds(&self.queries[probe])).transpose()? {
                Some(Err(_)) => return Ok(true),
                Some(Ok(false)) if must_hold => return Ok(true),
                Some(Ok(false)) => is_cut |= *role == Role::Bound,
                Some(Ok(true)) | None => {}
            }
        }
        Ok(false)
    }

    /// Whether a state is deadlocked, or at rest where a `quiescent` property fails. A step from it can rule that out.
    pub fn stalls_badly(&mut self, state: &State, step: Option<&Transition>) -> Result<bool, GaveUp> {
        let progresses = step.is_some_and(|step| step.changes && step.label.kind.is_progress());
        if !progresses
            && !self.model.typed.allow_deadlock
            && self.in_state(Goal::Builtin(Builtin::Deadlock), state)?.is_some()
        {
            return Ok(true);
        }
        let formulas = self.formulas.iter().enumerate().filter(|_| !step.is_some_and(Transition::stirs));
        for (probe, _) in formulas.filter(|(_, (role, _))| *role == Role::Quiescent) {
            self.load(state, None);
            if self.evaluator.holds(&self.queries[probe])? != Ok(true) {
                return Ok(!self.transitions(state)?.iter().any(Transition::stirs));
            }
        }
        Ok(false)
    }

    /// How the formulas with these roles show the goal in the state that is loaded.
    fn shown_by(&mut self, goal: Goal, roles: &[Role]) -> Replayed<Vec<Note>> {
        for (probe, (role, formula)) in self.formulas.iter().enumerate() {
            let is_own = goal == role.goal(probe);
            if !roles.contains(role) || !is_own && !matches!(goal, Goal::Builtin(_)) {
                continue;
            }
            let is_sought = *role == Role::Reachable;
            match self.evaluator.holds(&self.queries[probe])? {
                Ok(value) if is_own && value == is_sought => {
                    return Ok(Some(match formula.expr.kind {
                        ExprKind::Refines(spec) => {
                            describe::misfit(self.model, &mut self.evaluator, &self.queries[probe], spec)?
                        }
                        _ => vec![describe::blame(self.model, &mut self.evaluator, formula, value)],
                    }));
                }
                Err(failure) if goal == Goal::Builtin(failure.check) || is_own && !is_sought => {
                    return Ok(Some(vec![describe::failure_note(self.model, &failure)]));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn cut_note(&self, bound: usize) -> Note {
        let span = self.model.typed.bounds[bound].expr.span;
        let text = format!(
            "the last state breaks the bound `{}`, so it is tested but not explored",
            self.model.sources.quote(span)
        );
        describe::note(self.model, text, span)
    }

    fn deadlock_note(&self, state: &State, stuck: Stuck) -> Note {
        let typed = &self.model.typed;
        match stuck {
            Stuck::Waiting(instance) => {
                let actor = typed.actor_of(instance);
                let behavior = state.behavior(typed, instance);
                let name = &actor.fields[BEHAVIOR].ty.variants()[behavior].name;
                let text = format!(
                    "nothing more can happen, and {} is still waiting in {name}",
                    typed.instance_name(instance)
                );
                describe::note(self.model, text, actor.behaviors[behavior].span)
            }
            Stuck::Undelivered(mail) => {
                let text = format!(
                    "nothing more can happen, and {} cannot be delivered",
                    describe::envelope(Style::Readable, self.model, &mail)
                );
                describe::note(self.model, text, None)
            }
        }
    }
}
