//! A run that is taken one step at a time.

use crate::describe;
use crate::engine::MAX_STARTS;
use crate::eval::{Era, Evaluator, bytes};
use crate::goals::{Plan, Subject, select_safety};
use crate::limits::{Budget, GaveUp};
use crate::load::{Diagnostics, Loaded};
use crate::model::Params;
use crate::model::Style;
use crate::outcome::{Envelope, Judgement, Note, PropertyReport, Report, RowKind, Step, Verdict};
use crate::replay::Replayer;
use crate::semantics::{Run, State, Stepper, Target, Transition};
use crate::source::Diagnostic;
use crate::system::some_initial_states;

use indexmap::IndexMap;
use itertools::Itertools;

/// A run whose steps the caller picks. It ignores bounds.
pub struct ByHand<'m> {
    model: &'m Loaded,
    stepper: Stepper<'m>,
    plan: Plan,
    starts: Vec<State>,
    run: Run,
    enabled: Vec<Transition>,
}

fn refusal(model: &Loaded, gave_up: GaveUp) -> Diagnostics {
    model.diagnostics(vec![match gave_up {
        GaveUp::TooLarge(span, message) => Diagnostic::error(span, message),
        GaveUp::Stopped => Diagnostic::error(None, "interrupted"),
    }])
}

impl<'m> ByHand<'m> {
    /// Begins in the first of the initial states.
    pub(crate) fn new(model: &'m Loaded) -> Result<Self, Diagnostics> {
        let refuse = |error| model.diagnostics(vec![error]);
        let typed = &model.typed;
        let safety = select_safety(typed, &[], "").map_err(refuse)?;
        let plan = Plan::unreduced(typed, &safety).map_err(refuse)?;
        let starts = some_initial_states(typed, &Budget::default(), MAX_STARTS, 0);
        let starts = starts.map_err(|gave_up| refusal(model, gave_up))?;
        let starts = starts.iter().filter_map(Target::state).unique().cloned().collect();
        let stepper = Stepper::new(typed, Budget::default());
        let mut by_hand = ByHand { model, stepper, plan, starts, run: Run::starting(None), enabled: Vec::new() };
        if !by_hand.start(0)? {
            return Err(refuse(
                Diagnostic::error(None, "the model has no initial state").help("`actproof check` says why"),
            ));
        }
        Ok(by_hand)
    }

    fn state(&self) -> &State {
        self.run.last().unwrap_or(&self.starts[0])
    }

    fn look_ahead(&mut self) -> Result<bool, Diagnostics> {
        let has_failed = self.run.steps.iter().flatten().any(|step| step.state().is_none());
        let state = self.state().clone();
        self.enabled = if has_failed {
            Vec::new()
        } else {
            self.stepper.transitions(&state).map_err(|gave_up| refusal(self.model, gave_up))?
        };
        Ok(true)
    }

    /// For each initial state, the variables in which it differs from some other. Past 4,096 they are a sample.
    pub fn starts(&self) -> Vec<IndexMap<String, String>> {
        let mut starts =
            self.starts.iter().map(|state| describe::all_variables(Style::Exact, self.model, state)).collect_vec();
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
        self.enabled_in(Style::Exact)
    }

    /// The same for people: payloads have their names, and a long collection shows only what changes.
    pub fn enabled_readably(&self) -> Vec<Step> {
        self.enabled_in(Style::Readable)
    }

    fn enabled_in(&self, style: Style) -> Vec<Step> {
        self.enabled
            .iter()
            .map(|transition| describe::step(style, self.model, self.state(), Some(transition)))
            .collect()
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
            describe::all_variables(Style::Exact, self.model, self.state()),
            self.state().mail.iter().map(|mail| describe::envelope(Style::Exact, self.model, mail)).collect(),
        )
    }

    /// The safety properties and built-in checks that the last step, or the state now, violates.
    pub fn violations(&self) -> Result<Vec<(String, Vec<Note>)>, Diagnostics> {
        let violated = self.violated().map_err(|gave_up| refusal(self.model, gave_up))?;
        Ok(violated.into_iter().map(|(subject, notes)| (subject.name(&self.model.typed).into(), notes)).collect())
    }

    fn violated(&self) -> Result<Vec<(Subject, Vec<Note>)>, GaveUp> {
        let mut replayer = Replayer::new(self.model, &self.plan.formulas, &Budget::default());
        let last = self.run.steps.last().and_then(Option::as_ref);
        let before = last.and_then(|_| self.run.state_after(self.run.steps.len() - 1));
        let target = last.map_or(Target::State(self.state().clone()), |step| step.target.clone());
        replayer.violations(&self.plan, &target, self.state(), before)
    }

    /// The value now of an expression, which may read all that an invariant can.
    pub fn evaluate(&self, expression: &str) -> Result<String, Diagnostics> {
        let (model, formulas) = self.model.formulas(&[expression])?;
        let formula = &formulas[0];
        let mut evaluator = Evaluator::new(&model.typed, Default::default());
        let mut value = Vec::new();
        let query = evaluator.compile(formula);
        self.state().load(&model.typed, &mut evaluator, Era::Now);
        match evaluator.write(&query, &[], 0, &mut value).map_err(|gave_up| refusal(&model, gave_up))? {
            Ok(()) => Ok(bytes::value(&formula.expr.ty, &value).show(&formula.expr.ty)),
            Err(failure) => Err(model.diagnostics(vec![Diagnostic::error(failure.span, failure.message)])),
        }
    }

    /// The run so far, as the trace of the first property that it violates, or else of a row called `run`.
    pub fn report(&self) -> Result<Report, Diagnostics> {
        let typed = &self.model.typed;
        let first = self.violated().map_err(|gave_up| refusal(self.model, gave_up))?.into_iter().next();
        let shown =
            |verdict, notes| Judgement::shown(verdict, describe::trace(self.model, self.run.clone(), false, notes));
        let row = match first {
            Some((subject, notes)) => {
                PropertyReport { description: None, ..shown(Verdict::Violated, notes).of(typed, subject) }
            }
            None => shown(Verdict::Allowed, Vec::new()).row("run", RowKind::Test),
        };
        Ok(Report::new(self.model, Params::NONE, vec![row], std::time::Instant::now()))
    }
}
