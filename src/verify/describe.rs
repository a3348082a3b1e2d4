//! Runs, states and failures in the model's own words.

use super::outcome::{Envelope, Note, Step, Trace};
use crate::eval::{Evaluator, Failure, GaveUp, bytes};
use crate::limits::Watchdog;
use crate::load::Model;
use crate::model::{BEHAVIOR, Formula, LIVE, STATUS, Type, Value};
use crate::source::Span;
use crate::system::{Label, Mail, State, Transition};
use indexmap::IndexMap;
use std::sync::Arc;

/// A run of the unreduced system.
#[derive(Clone, Debug)]
pub struct Run {
    /// `None` if it failed before there was a state.
    pub initial: Option<State>,
    /// `None` is the step of a state at rest to itself.
    pub steps: Vec<Option<Transition>>,
    pub loop_start: Option<usize>,
}

impl Run {
    pub fn starting(initial: Option<State>) -> Run {
        Run { initial, steps: Vec::new(), loop_start: None }
    }

    /// The state at the start, and after each step.
    pub fn states(&self) -> Vec<&State> {
        let mut states = Vec::from_iter(&self.initial);
        self.steps
            .iter()
            .for_each(|step| states.extend(step.as_ref().and_then(Transition::state).or(states.last().copied())));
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

impl Model {
    pub(crate) fn note(&self, text: impl Into<String>, span: impl Into<Option<Span>>) -> Note {
        Note { text: text.into(), location: span.into().map(|span| self.sources.locate(span)), ..Note::default() }
    }

    pub(crate) fn reason(&self, gave_up: GaveUp, watchdog: &Watchdog) -> String {
        match gave_up {
            GaveUp::Stopped => watchdog.reason().unwrap_or_default(),
            GaveUp::TooLarge(None, message) => message,
            GaveUp::TooLarge(Some(span), message) => format!("{}: {message}", self.sources.locate(span)),
        }
    }

    pub(crate) fn failure_note(&self, failure: &Failure) -> Note {
        let quoted = self.sources.quote(failure.span);
        let code = if failure.check == crate::eval::Builtin::Unhandled || quoted.len() > 200 {
            String::new()
        } else {
            format!(": `{quoted}`")
        };
        Note { cause: Some(failure.cause), ..self.note(format!("{}{code}", failure.message), failure.span) }
    }

    /// Why a formula is `value` in the state that the evaluator holds.
    pub(crate) fn blame(&self, evaluator: &mut Evaluator, formula: &Formula, value: bool) -> Note {
        let blame = crate::source::with_stack(|| evaluator.explain(formula, value));
        let reads = blame.reads.into_iter().map(|(span, is_behavior, value)| {
            (self.sources.quote(span) + if is_behavior { ".behavior" } else { "" }, value)
        });
        let values = blame.names.into_iter().chain(reads).filter(|(name, value)| name != value).collect();
        Note { values, ..self.note(format!("`{}` is {}", self.sources.quote(blame.part), blame.is_true), blame.part) }
    }

    pub(crate) fn message_text(&self, message: &[u8]) -> String {
        bytes::value(&self.typed.message, message).show(&self.typed.message)
    }

    pub(crate) fn envelope(&self, mail: &Mail) -> Envelope {
        Envelope {
            message: self.message_text(&mail.message),
            from: self.typed.instance_name(mail.sender),
            to: self.typed.instance_name(mail.receiver),
        }
    }

    /// An instance's variables and their values, its behavior, and `alive` if it is not. Nothing if it does not exist.
    pub(crate) fn variables(&self, state: &State, instance: usize) -> IndexMap<String, String> {
        let shown = self.values(state, instance).filter(|(name, _, value)| *name != "alive" || *value == Value::Int(0));
        shown.map(|(name, ty, value)| (name.into(), value.show(ty))).collect()
    }

    /// `alive`, the behavior if the actor has any, and the variables.
    pub(crate) fn values(
        &self,
        state: &State,
        instance: usize,
    ) -> impl Iterator<Item = (&str, &Type, Value)> + use<'_> {
        let actor = self.typed.actor_of(instance);
        let values = state.fields(&self.typed, instance).unwrap_or_default();
        actor.fields.iter().zip(values).enumerate().filter_map(|(at, (field, value))| match at {
            STATUS => Some(("alive", &Type::Bool, Value::Int((value == Value::Int(LIVE)).into()))),
            BEHAVIOR if actor.behaviors.is_empty() => None,
            BEHAVIOR if actor.fields.iter().any(|field| field.name == "behavior") => Some(("is", &field.ty, value)),
            BEHAVIOR => Some(("behavior", &field.ty, value)),
            _ => Some((field.name.as_str(), &field.ty, value)),
        })
    }

    pub(crate) fn qualified(&self, instance: usize, name: &str) -> String {
        if self.typed.actor_of(instance).unnamed {
            name.into()
        } else {
            format!("{}.{name}", self.typed.instance_name(instance))
        }
    }

    pub(crate) fn all_variables(&self, state: &State) -> IndexMap<String, String> {
        let of = |instance| {
            self.variables(state, instance)
                .into_iter()
                .map(move |(name, value)| (self.qualified(instance, &name), value))
        };
        (0..state.locals.len()).flat_map(of).collect()
    }

    /// Who does what, with no effects.
    pub(crate) fn labelled(&self, label: &Label) -> Step {
        let (model, rule) = (&self.typed, label.rule.map(|rule| &self.typed.rules[rule]));
        let kind = label.kind.name();
        let name = match (&label.mail, rule) {
            (Some(mail), _) => model.message.variants()[bytes::value(&model.message, &mail.message).tag()].name.clone(),
            (None, Some(rule)) => rule.name.clone(),
            (None, None) => kind.into(),
        };
        let arguments = rule
            .into_iter()
            .flat_map(|rule| rule.arguments().into_iter().map(|(slot, ty)| (rule.body.frame[slot].clone(), ty)));
        let envelope = label.mail.as_ref().map(|mail| self.envelope(mail));
        Step {
            actor: model.instance_name(label.instance),
            kind,
            name,
            arguments: arguments.zip(&label.arguments).map(|((name, ty), value)| (name, value.show(ty))).collect(),
            message: envelope.as_ref().map(|envelope| envelope.message.clone()),
            from: envelope.map(|envelope| envelope.from),
            location: rule.map(|rule| self.sources.locate(rule.span)),
            ..Step::default()
        }
    }

    /// `None` is rest.
    pub(crate) fn step(&self, before: &State, transition: Option<&Transition>) -> Step {
        let Some(transition) = transition else { return Step { kind: "rest", name: "rest".into(), ..Step::default() } };
        let (mut step, after, own) =
            (self.labelled(&transition.label), transition.state().unwrap_or(before), transition.label.instance);
        let others = (0..before.locals.len()).filter(|&instance| instance != own);
        for instance in
            std::iter::once(own).chain(others).filter(|&instance| before.locals[instance] != after.locals[instance])
        {
            let (old, mut new) = (self.variables(before, instance), self.variables(after, instance));
            if (before.locals[instance].is_empty() || old.contains_key("alive")) && !new.contains_key("alive") {
                new.shift_insert(0, "alive".into(), "true".into());
            }
            let changed = new.into_iter().filter(|(name, value)| old.get(name) != Some(value));
            step.changes
                .extend(changed.map(|(name, value)| {
                    (if instance == own { name } else { self.qualified(instance, &name) }, value)
                }));
        }
        step.sends = transition.sends.iter().map(|mail| self.envelope(mail)).collect();
        step.emits = transition.emits.iter().map(|(_, message)| self.message_text(message)).collect();
        step
    }

    pub(crate) fn trace(&self, run: Run, shortest: bool, explanation: Vec<Note>) -> Trace {
        let mut trace = Trace { shortest, loop_start: run.loop_start, explanation, ..Trace::default() };
        let Some(first) = &run.initial else { return trace };
        (trace.initial, trace.in_flight) =
            (self.all_variables(first), first.mail.iter().map(|mail| self.envelope(mail)).collect());
        trace.steps = run
            .states()
            .into_iter()
            .zip(&run.steps)
            .map(|(before, transition)| self.step(before, transition.as_ref()))
            .collect();
        Trace { origin: Some(Arc::new((self.clone(), run))), ..trace }
    }
}
