//! A run that is taken one step at a time.

use crate::eval::{Era, Evaluator, GaveUp, bytes};
use crate::explore::{Goal, Role};
use crate::load::{Diagnostics, Model};

use crate::source::Diagnostic;

use crate::system::{State, System, Target, Transition, some_initial_states};
use crate::verify::{Envelope, Judgement, MAX_STARTS, Note, Plan, Replayer, Report, Run, Step, Verdict};
use indexmap::IndexMap;
use itertools::Itertools;
use std::sync::Arc;

/// A run whose steps the caller picks. It ignores bounds.
pub struct ByHand<'m> {
    model: &'m Model,
    system: System<'m>,
    plan: Plan<'m>,
    starts: Vec<State>,
    run: Run,
    enabled: Vec<Transition>,
}

impl Model {
    /// Begins a run, in the first of the initial states.
    pub fn by_hand(&self) -> Result<ByHand<'_>, Diagnostics> {
        let refuse = |error| self.diagnostics(vec![error]);
        let mut plan = Plan::new(&self.typed, &[], &vec![None; self.typed.sorts.len()]).map_err(refuse)?;
        plan.drop_temporal("", &[]).map_err(refuse)?;
        let starts = some_initial_states(&self.typed, &Arc::default(), MAX_STARTS, 0)
            .map_err(|gave_up| self.refusal(gave_up))?;
        let starts = starts
            .into_iter()
            .filter_map(|start| if let Target::State(state) = start { Some(state) } else { None })
            .unique()
            .collect();
        let system = System::new(&self.typed, Arc::default());
        let mut by_hand = ByHand { model: self, system, plan, starts, run: Run::starting(None), enabled: Vec::new() };
        match by_hand.start(0)? {
            true => Ok(by_hand),
            false => {
                Err(refuse(Diagnostic::error(None, "the model has no initial state").help("`actproof check` says why")))
            }
        }
    }

    pub(crate) fn refusal(&self, gave_up: GaveUp) -> Diagnostics {
        self.diagnostics(vec![match gave_up {
            GaveUp::TooLarge(span, message) => Diagnostic::error(span, message),
            GaveUp::Stopped => Diagnostic::error(None, "interrupted"),
        }])
    }
}

impl ByHand<'_> {
    fn state(&self) -> &State {
        self.run.last().unwrap_or(&self.starts[0])
    }

    fn look_ahead(&mut self) -> Result<bool, Diagnostics> {
        let (has_failed, state) =
            (self.run.steps.iter().flatten().any(|step| step.state().is_none()), self.state().clone());
        self.enabled = if has_failed {
            Vec::new()
        } else {
            self.system.transitions(&state).map_err(|gave_up| self.model.refusal(gave_up))?
        };
        Ok(true)
    }

    /// For each initial state, the variables in which it differs from some other. Past 4,096 they are a sample.
    pub fn starts(&self) -> Vec<IndexMap<String, String>> {
        let mut starts = self.starts.iter().map(|state| self.model.all_variables(state)).collect_vec();
        let common = starts[0]
            .clone()
            .into_iter()
            .filter(|(name, value)| starts.iter().all(|other| other.get(name) == Some(value)))
            .collect_vec();
        starts.iter_mut().for_each(|start| start.retain(|name, _| !common.iter().any(|(own, _)| own == name)));
        starts
    }

    /// Begins again, in one of the initial states. Says whether there is such a one.
    pub fn start(&mut self, which: usize) -> Result<bool, Diagnostics> {
        let Some(start) = self.starts.get(which) else { return Ok(false) };
        self.run = Run::starting(Some(start.clone()));
        self.look_ahead()
    }

    /// The steps that can be taken now, with their effects.
    pub fn enabled(&self) -> Vec<Step> {
        self.enabled.iter().map(|transition| self.model.step(self.state(), Some(transition))).collect()
    }

    /// Takes one of them. Says whether there is such a one.
    pub fn take(&mut self, which: usize) -> Result<bool, Diagnostics> {
        let Some(step) = self.enabled.get(which) else { return Ok(false) };
        self.run.steps.push(Some(step.clone()));
        self.look_ahead()
    }

    /// Takes back the last step. Says whether there was one.
    pub fn undo(&mut self) -> Result<bool, Diagnostics> {
        if self.run.steps.pop().is_some() { self.look_ahead() } else { Ok(false) }
    }

    /// Every variable, and the messages in flight.
    pub fn now(&self) -> (IndexMap<String, String>, Vec<Envelope>) {
        (
            self.model.all_variables(self.state()),
            self.state().mail.iter().map(|mail| self.model.envelope(mail)).collect(),
        )
    }

    /// The safety properties and built-in checks that the last step, or the state now, violates.
    pub fn violations(&self) -> Result<Vec<(String, Vec<Note>)>, Diagnostics> {
        let mut replayer = Replayer::new(self.model, &self.plan.formulas, &Arc::default());
        let last = self
            .run
            .steps
            .last()
            .and_then(Option::as_ref)
            .zip(self.run.state_after(self.run.steps.len().saturating_sub(1)));
        let builtins = crate::eval::Builtin::ALL
            .map(|check| check.name())
            .into_iter()
            .filter(|name| *name != "deadlock" || !self.model.typed.allow_deadlock);
        let names = self.plan.items.iter().map(|(property, _)| property.name.as_str()).chain(builtins);
        let goals = names.filter_map(|name| Some((name, self.plan.goal(name)?)));
        let mut found = Vec::new();
        for (name, goal) in goals
            .filter(|(_, goal)| !matches!(goal, Goal::Probe(probe) if self.plan.formulas[*probe].0 == Role::Reachable))
        {
            let by_step = last.map_or(Ok(None), |(step, before)| replayer.in_target(goal, &step.target, Some(before)));
            let shown = by_step.transpose().or_else(|| replayer.in_state(goal, self.state()).transpose()).transpose();
            found.extend(shown.map_err(|gave_up| self.model.refusal(gave_up))?.map(|notes| (name.into(), notes)));
        }
        Ok(found)
    }

    /// The value now of an expression, which may read all that an invariant can.
    pub fn evaluate(&self, expression: &str) -> Result<String, Diagnostics> {
        let (model, formulas) = self.model.formulas(&[expression])?;
        let formula = &formulas[0];
        let (mut evaluator, mut value) = (Evaluator::new(&model.typed, Arc::default()), Vec::new());
        let query = evaluator.compile(formula);
        self.state().load(&model.typed, &mut evaluator, Era::Now);
        match evaluator.write(&query, &[], 0, &mut value).map_err(|gave_up| model.refusal(gave_up))? {
            Ok(()) => Ok(bytes::value(&formula.expr.ty, &value).show(&formula.expr.ty)),
            Err(failure) => Err(model.diagnostics(vec![Diagnostic::error(failure.span, failure.message)])),
        }
    }

    /// The run so far, as the trace of the first property that it violates, or else of a row called `run`.
    pub fn report(&self) -> Result<Report, Diagnostics> {
        let (name, verdict, notes) = self
            .violations()?
            .into_iter()
            .next()
            .map_or(("run".into(), Verdict::Allowed, Vec::new()), |(name, notes)| (name, Verdict::Violated, notes));
        let declared =
            self.plan.items.iter().find(|(property, _)| property.name == name && verdict == Verdict::Violated);
        let kind = declared.map_or(if verdict == Verdict::Allowed { "test" } else { "builtin" }, |(property, _)| {
            property.kind.keyword()
        });
        let row = Judgement::shown(verdict, self.model.trace(self.run.clone(), false, notes)).report(&name, kind, None);
        Ok(self.model.report(vec![row], Vec::new(), std::time::Instant::now()))
    }
}
