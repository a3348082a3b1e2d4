//! Runs, states and failures in the model's own words.

mod change;
mod data;
mod refinement;

pub use refinement::misfit;

use crate::eval::{Builtin, Evaluator, Failure, bytes};
use crate::limits::{Budget, GaveUp, StopReason};
use crate::load::Loaded;
use crate::model::{Actor, BEHAVIOR, Formula, LIVE, STATUS, Style, Type, Value};
use crate::outcome::{Envelope, LostSend, Note, Step, Trace, Values, Warning};
use crate::semantics::{Label, Loss, Mail, Run, State, StepKind, Transition};
use crate::source::Span;
use indexmap::IndexMap;
use std::sync::Arc;

/// Who takes a tick.
pub const TIME: &str = "time";

/// Code that is longer than this is not quoted.
const MAX_QUOTED: usize = 200;

pub fn note(model: &Loaded, text: impl Into<String>, span: impl Into<Option<Span>>) -> Note {
    Note { text: text.into(), location: span.into().map(|span| model.sources.locate(span)), ..Note::default() }
}

pub fn warning(model: &Loaded, span: Span, message: String) -> Warning {
    Warning { message, location: Some(model.sources.locate(span)), from_search: true }
}

pub fn stop_reason(model: &Loaded, gave_up: GaveUp, budget: &Budget) -> StopReason {
    match gave_up {
        GaveUp::Stopped => budget.reason().unwrap_or(StopReason::Interrupted),
        GaveUp::TooLarge(None, message) => StopReason::Other(message),
        GaveUp::TooLarge(Some(span), message) => {
            StopReason::Other(format!("{}: {message}", model.sources.locate(span)))
        }
    }
}

/// Where a site is, and what to call it.
pub fn site(model: &Loaded, site: usize) -> (Span, String) {
    match model.typed.sites.arm(site) {
        Some((_, Some(code))) => (code, "this branch".into()),
        Some(((subject, _), None)) => {
            (subject, format!("the branch of `{}` that does nothing", model.sources.quote(subject)))
        }
        None => (model.typed.rules[site].span, format!("`{}`", model.typed.rules[site].name)),
    }
}

pub fn failure_note(model: &Loaded, failure: &Failure) -> Note {
    let quoted = model.sources.quote(failure.span);
    let text = match failure.check == Builtin::Unhandled || quoted.len() > MAX_QUOTED {
        true => failure.message.clone(),
        false => format!("{}: `{quoted}`", failure.message),
    };
    Note { cause: Some(failure.cause), ..note(model, text, failure.span) }
}

/// Why a formula is `value` in the state that the evaluator holds.
pub fn blame(model: &Loaded, evaluator: &mut Evaluator, formula: &Formula, value: bool) -> Note {
    let blame = crate::source::with_stack(|| evaluator.explain(formula, value));
    let reads = blame.reads.into_iter().map(|(span, is_behavior, value)| {
        (model.sources.quote(span) + if is_behavior { ".behavior" } else { "" }, value)
    });
    let values = blame.names.into_iter().chain(reads).filter(|(name, value)| name != value).collect();
    let text = format!("`{}` is {}", model.sources.quote(blame.part), blame.is_true);
    Note { values, ..note(model, text, blame.part) }
}

pub fn message_text(style: Style, model: &Loaded, message: &[u8]) -> String {
    bytes::value(&model.typed.message, message).written(&model.typed.message, style)
}

pub fn envelope(style: Style, model: &Loaded, mail: &Mail) -> Envelope {
    Envelope {
        message: message_text(style, model, &mail.message),
        from: model.typed.instance_name(mail.sender),
        to: model.typed.instance_name(mail.receiver),
    }
}

fn lost_sends(style: Style, model: &Loaded, lost: &[(Mail, Loss)]) -> Vec<LostSend> {
    lost.iter().map(|(mail, loss)| LostSend { envelope: envelope(style, model, mail), loss: *loss }).collect()
}

/// An instance's variables and their values, its behavior, and `alive` if it is not. Nothing if it does not exist.
pub fn variables(style: Style, model: &Loaded, state: &State, instance: usize) -> IndexMap<String, String> {
    let is_live = state.is_live(&model.typed, instance);
    let shown = values(model, state, instance).skip(usize::from(is_live));
    shown.map(|(name, ty, value)| (name.into(), value.written(ty, style))).collect()
}

/// `alive`, the behavior if the actor has any, and the variables.
pub fn values<'m>(
    model: &'m Loaded,
    state: &State,
    instance: usize,
) -> impl Iterator<Item = (&'m str, &'m Type, Value)> + use<'m> {
    let mut values = state.fields(&model.typed, instance).unwrap_or_default();
    shown_fields(model.typed.actor_of(instance)).filter_map(move |(at, name, ty)| {
        let value = std::mem::replace(values.get_mut(at)?, Value::Int(0));
        Some((name, ty, if at == STATUS { Value::Int((value == Value::Int(LIVE)).into()) } else { value }))
    })
}

/// The same fields, each with its number.
pub fn shown_fields(actor: &Actor) -> impl Iterator<Item = (usize, &str, &Type)> {
    actor.fields.iter().enumerate().filter_map(|(at, field)| match at {
        STATUS => Some((at, "alive", &Type::Bool)),
        BEHAVIOR if actor.behaviors.is_empty() => None,
        BEHAVIOR if actor.fields.iter().any(|field| field.name == "behavior") => Some((at, "is", &field.ty)),
        BEHAVIOR => Some((at, "behavior", &field.ty)),
        _ => Some((at, field.name.as_str(), &field.ty)),
    })
}

fn qualified(model: &Loaded, instance: usize, name: &str) -> String {
    match model.typed.actor_of(instance).unnamed {
        true => name.into(),
        false => format!("{}.{name}", model.typed.instance_name(instance)),
    }
}

pub fn all_variables(style: Style, model: &Loaded, state: &State) -> IndexMap<String, String> {
    let of = |instance| {
        let own = variables(style, model, state, instance).into_iter();
        own.map(move |(name, value)| (qualified(model, instance, &name), value))
    };
    (0..state.locals.len()).flat_map(of).collect()
}

/// Who does what, for people.
pub fn headline(model: &Loaded, label: &Label) -> String {
    labelled(Style::Readable, model, label).headline()
}

/// Who does what, with no effects.
pub fn labelled(style: Style, model: &Loaded, label: &Label) -> Step {
    let typed = &model.typed;
    let rule = label.rule.map(|rule| &typed.rules[rule]);
    let name = match (&label.mail, rule) {
        (Some(mail), _) => typed.message.variants()[mail.value(typed).tag()].name.clone(),
        (None, Some(rule)) => rule.name.clone(),
        (None, None) => label.kind.name().into(),
    };
    let parameters = rule
        .into_iter()
        .flat_map(|rule| rule.arguments().into_iter().map(|(slot, ty)| (rule.body.frame[slot].clone(), ty)));
    let envelope = label.mail.as_ref().map(|mail| envelope(style, model, mail));
    Step {
        actor: if label.kind == StepKind::Tick { TIME.into() } else { typed.instance_name(label.instance) },
        kind: label.kind.name(),
        step_kind: label.kind,
        name,
        arguments: parameters
            .zip(&label.arguments)
            .map(|((name, ty), value)| (name, value.written(ty, style)))
            .collect(),
        message: envelope.as_ref().map(|envelope| envelope.message.clone()),
        from: envelope.map(|envelope| envelope.from),
        location: rule.map(|rule| model.sources.locate(rule.span)),
        ..Step::default()
    }
}

/// The instances whose variables a step changes, its own first.
pub fn changed_instances<'s>(before: &'s State, transition: &'s Transition) -> impl Iterator<Item = usize> + 's {
    let after = transition.state().unwrap_or(before);
    let own = transition.label.instance;
    let others = (0..before.locals.len()).filter(move |&instance| instance != own);
    std::iter::once(own).chain(others).filter(|&instance| before.locals[instance] != after.locals[instance])
}

/// The values of an instance that differ after a step.
pub fn changed_values<'m>(
    model: &'m Loaded,
    before: &State,
    after: &State,
    instance: usize,
) -> impl Iterator<Item = (&'m str, &'m Type, Value)> + use<'m> {
    let mut old = values(model, before, instance);
    values(model, after, instance).filter(move |new| old.next().is_none_or(|old| old.2 != new.2))
}

/// A step names its own instance's variables alone.
fn name_in_step(model: &Loaded, label: &Label, instance: usize, field: &str) -> String {
    if instance == label.instance && label.kind != StepKind::Tick {
        field.into()
    } else {
        qualified(model, instance, field)
    }
}

/// `None` is rest.
pub fn step(style: Style, model: &Loaded, before: &State, transition: Option<&Transition>) -> Step {
    let Some(transition) = transition else {
        return Step { kind: StepKind::Rest.name(), name: StepKind::Rest.name().into(), ..Step::default() };
    };
    let mut step = labelled(style, model, &transition.label);
    let after = transition.state().unwrap_or(before);
    for instance in changed_instances(before, transition) {
        for (field, ty, value) in changed_values(model, before, after, instance) {
            let name = name_in_step(model, &transition.label, instance, field);
            let old = (style == Style::Readable).then(|| values(model, before, instance).find(|old| old.0 == field));
            let text = match old.flatten() {
                Some((_, _, old)) => change::in_terms_of(&name, &old, &value, ty),
                None => value.written(ty, style),
            };
            step.changes.insert(name, text);
        }
    }
    step.sends = transition.sends.iter().map(|mail| envelope(style, model, mail)).collect();
    step.lost = lost_sends(style, model, &transition.lost);
    step.emits = transition.emits.iter().map(|(_, message)| message_text(style, model, message)).collect();
    step
}

/// A trace of a run's first state alone.
pub fn start(style: Style, model: &Loaded, run: &Run) -> Trace {
    let Some(first) = &run.initial else { return Trace::default() };
    Trace {
        initial: all_variables(style, model, first),
        in_flight: first.mail.iter().map(|mail| envelope(style, model, mail)).collect(),
        lost: lost_sends(style, model, &run.lost_at_start),
        ..Trace::default()
    }
}

/// One of a trace's steps, for people.
pub fn readable_step(trace: &Trace, at: usize) -> Step {
    let retold = trace
        .origin
        .as_deref()
        .and_then(|(model, run)| Some(step(Style::Readable, model, run.state_after(at)?, run.steps.get(at)?.as_ref())));
    retold.unwrap_or_else(|| trace.steps[at].clone())
}

/// For a run that is known to be short.
pub fn trace(model: &Loaded, run: Run, shortest: bool, explanation: Vec<Note>) -> Trace {
    trace_within(&Budget::default(), model, run, shortest, explanation).expect("the default budget is never spent")
}

pub fn trace_within(
    budget: &Budget,
    model: &Loaded,
    run: Run,
    shortest: bool,
    explanation: Vec<Note>,
) -> Result<Trace, GaveUp> {
    let mut trace = Trace { shortest, loop_start: run.loop_start, explanation, ..start(Style::Exact, model, &run) };
    let Some(first) = &run.initial else { return Ok(trace) };
    trace.values = Values::of(data::start(model, first));
    for (before, transition) in run.states().into_iter().zip(&run.steps) {
        budget.check()?;
        let values = transition.as_ref().map(|transition| Values::of(data::step(model, before, transition)));
        trace.steps.push(Step {
            values: values.unwrap_or_default(),
            ..step(Style::Exact, model, before, transition.as_ref())
        });
    }
    Ok(Trace { origin: Some(Arc::new((model.clone(), run))), ..trace })
}
