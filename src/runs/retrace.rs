//! Looks for the run of a model that a saved trace stands for, now that the model may have changed.

use super::claim::Claim;
use super::file::{Claims, Entry};
use crate::describe;
use crate::goals::{Plan, Subject};
use crate::limits::GaveUp;
use crate::load::Loaded;
use crate::model::PropertyKind;
use crate::model::Style;
use crate::outcome::{Note, Verdict};
use crate::replay::Replayer;
use crate::semantics::{Run, State, StepKind, Target, Transition};
use itertools::Itertools;
use rustc_hash::FxHashSet;

/// How many other steps a note offers.
const MAX_OFFERED: usize = 8;

/// The run that gets furthest.
pub struct Retraced {
    pub run: Run,
    /// How it shows what the trace showed, if it does.
    pub shows: Option<Vec<Note>>,
    /// Where it first differs from the trace.
    pub notes: Vec<Note>,
}

/// Depth-first search through the steps that have the trace's labels, those most like its own first.
pub struct Retracer<'a> {
    pub model: &'a Loaded,
    pub replayer: Replayer<'a>,
    pub plan: &'a Plan,
    pub entry: &'a Entry<Claims>,
    pub max_states: u64,
    /// It is enough to take all the steps, whatever they show.
    pub only_steps: bool,
}

/// A step, or rest, with how it differs from the saved one.
type Choice = (Option<Transition>, Vec<String>);

impl Retracer<'_> {
    /// Whether the effects must be the same too. A test is about nothing else.
    fn is_strict(&self) -> bool {
        !matches!(self.entry.verdict, Verdict::Violated | Verdict::Holds)
    }

    /// The initial states that differ least from the saved one. Variables that have come or gone do not count.
    fn starts(&mut self) -> Result<Vec<State>, GaveUp> {
        let model = self.model;
        let saved = &self.entry.trace;
        let mut nearest = Vec::new();
        let mut least = usize::MAX;
        self.replayer.find_start(|_, start| {
            let Target::State(state) = start else { return Ok(None) };
            let variables = describe::all_variables(Style::Exact, model, &state);
            let distance = variables
                .iter()
                .filter(|(name, value)| saved.initial.get(*name).is_some_and(|own| own != *value))
                .count()
                + usize::from(
                    !state
                        .mail
                        .iter()
                        .map(|mail| describe::envelope(Style::Exact, model, mail).to_string())
                        .eq(saved.in_flight.iter().cloned()),
                );
            if distance < least {
                nearest = Vec::new();
                least = distance;
            }
            nearest.extend((distance == least).then_some(state));
            Ok((distance == 0 && variables.keys().all(|name| saved.initial.contains_key(name))).then_some(()))
        })?;
        Ok(if least > 0 && self.is_strict() { Vec::new() } else { nearest })
    }

    /// Where the effects must be the same, a change that was not saved is a difference too, unless its variable is new.
    fn differences(&self, claim: &Claim, state: &State, step: &Transition) -> Vec<String> {
        let initial = &self.entry.trace.initial;
        let own = self.model.typed.instance_name(step.label.instance);
        let was_saved = |name: &String| initial.contains_key(name) || initial.contains_key(&format!("{own}.{name}"));
        let unlisted =
            claim.unlisted(self.model, state, step).into_iter().filter(|(name, _)| self.is_strict() && was_saved(name));
        let more = unlisted.map(|(name, value)| format!("it also sets `{name}` to {value}"));
        claim.differences(self.model, state, step).into_iter().chain(more).collect()
    }

    /// The likeliest comes last.
    fn choices(&mut self, claim: &Claim, state: &State) -> Result<Vec<Choice>, GaveUp> {
        let model = self.model;
        let transitions = self.replayer.transitions(state)?;
        let actors = claim.actors(self.model);
        if claim.kind == Some(StepKind::Rest) {
            return Ok(Vec::from_iter((!transitions.iter().any(|step| step.stirs())).then_some((None, Vec::new()))));
        }
        let named = transitions.into_iter().filter(|step| {
            actors[step.label.instance] && claim.allows(step.label.kind) && claim.names(model, &step.label)
        });
        let compared = named.map(|step| {
            let is_other_kind = claim.kind.is_some_and(|kind| kind != step.label.kind);
            let distance = claim.unlisted(model, state, &step).len() + usize::from(is_other_kind);
            (self.differences(claim, state, &step), distance, step)
        });
        let ranked = compared
            .filter(|(differences, ..)| differences.is_empty() || !self.is_strict())
            .sorted_by_key(|(differences, unlisted, _)| differences.len() + unlisted);
        Ok(ranked.rev().map(|(differences, _, step)| (Some(step), differences)).collect())
    }

    /// How the run, as far as it goes, shows what the trace showed.
    fn shows(&mut self, run: &mut Run, before: Option<&State>) -> Result<Option<Vec<Note>>, GaveUp> {
        let saved = &self.entry.trace;
        let is_whole = run.steps.len() == self.entry.trace.steps.len();
        let Some(state) = run.last().cloned() else { return Ok(None) };
        let target =
            run.steps.last().and_then(Option::as_ref).map_or(Target::State(state.clone()), |step| step.target.clone());
        let typed = &self.model.typed;
        let goal = Subject::named(typed, &self.entry.name).and_then(|subject| self.plan.goal(subject));
        match (goal, self.plan.temporal().next().map(|(id, formula)| (&typed.properties[id], formula))) {
            _ if self.only_steps => Ok(is_whole.then(Vec::new)),
            _ if self.is_strict() => Ok((is_whole && matches!(target, Target::State(_))).then(Vec::new)),
            (Some(goal), _) => {
                let is_witness = self.plan.is_witness(goal);
                let by_step = self.replayer.in_target(goal, &target, before)?;
                if by_step.is_some() || !matches!(target, Target::State(_)) || is_witness && !is_whole {
                    Ok(by_step)
                } else {
                    self.replayer.in_state(goal, &state)
                }
            }
            (None, Some((property, formula)))
                if is_whole && property.kind == PropertyKind::Ltl && matches!(target, Target::State(_)) =>
            {
                run.loop_start = saved.loop_start.filter(|&start| *run.states()[start] == state);
                let shown = self.replayer.ltl_notes(property, formula, self.plan.first_atom, run)?;
                run.loop_start = run.loop_start.filter(|_| shown.is_some());
                Ok(shown)
            }
            _ => Ok(None),
        }
    }

    fn noted(&self, difference: &Option<(usize, String)>) -> Vec<Note> {
        difference
            .iter()
            .map(|(at, how)| describe::note(self.model, format!("step {} is not as it was: {how}", at + 1), None))
            .collect()
    }

    pub fn retrace(&mut self) -> Result<Retraced, GaveUp> {
        let saved = &self.entry.trace;
        let mut seen = FxHashSet::default();
        // A temporal formula's value depends on the whole way to a state, so its atoms' histories are numbered.
        let mut histories = indexmap::IndexSet::new();
        let mut best = Retraced { run: Run::starting(None), shows: None, notes: Vec::new() };
        for start in self.starts()? {
            // For each step of the run, and one more: the choices still to try. Also the first difference on the way.
            let mut run = Run::starting(Some(start));
            let mut pending = Vec::<Vec<Choice>>::new();
            let mut history: Vec<usize> = Vec::new();
            let mut difference = None::<(usize, String)>;
            loop {
                let at = run.steps.len();
                let before = at.checked_sub(1).and_then(|at| run.state_after(at)).cloned();
                let state = run.last().cloned();
                let entered =
                    saved.loop_start.filter(|&start| start <= at).and_then(|start| run.state_after(start).cloned());
                let is_dead_end =
                    run.steps.last().is_some_and(|step| step.as_ref().is_some_and(|step| step.state().is_none()));
                history.truncate(at);
                let atoms =
                    state.as_ref().map(|state| self.replayer.values(self.plan.first_atom, state)).transpose()?;
                history.push(histories.insert_full((history.last().copied(), atoms)).0);
                let is_new = is_dead_end || seen.insert((history[at], state.clone(), entered, before.clone()));
                if seen.len() as u64 > self.max_states {
                    return Err(GaveUp::too_many_states(self.max_states));
                } else if is_new && let Some(notes) = self.shows(&mut run, before.as_ref())? {
                    return Ok(Retraced { run, shows: Some(notes), notes: self.noted(&difference) });
                }
                let next = saved.steps.get(at).zip(state).filter(|_| is_new && !is_dead_end);
                pending.push(next.map_or(Ok(Vec::new()), |(claim, state)| self.choices(claim, &state))?);
                if pending[at].is_empty() && (best.run.initial.is_none() || at > best.run.steps.len()) {
                    best = Retraced { run: run.clone(), shows: None, notes: self.noted(&difference) };
                }
                while pending.pop_if(|choices| choices.is_empty()).is_some() {}
                let Some((step, differences)) = pending.last_mut().and_then(Vec::pop) else { break };
                run.steps.truncate(pending.len() - 1);
                difference = difference
                    .filter(|(at, _)| *at < run.steps.len())
                    .or((!differences.is_empty()).then(|| (run.steps.len(), differences.join("; "))));
                run.steps.push(step);
            }
        }
        Ok(best)
    }

    /// What can happen in place of a step.
    pub fn instead(&mut self, claim: &Claim, state: &State) -> Option<Note> {
        let model = self.model;
        let transitions = self.replayer.transitions(state).ok()?;
        let actors = claim.actors(self.model);
        let own = transitions
            .iter()
            .filter(|step| if claim.kind == Some(StepKind::Rest) { step.stirs() } else { actors[step.label.instance] })
            .collect_vec();
        let text = match own.iter().find(|step| claim.allows(step.label.kind) && claim.names(model, &step.label)) {
            Some(step) => format!("that step is possible, but {}", self.differences(claim, state, step).join("; ")),
            None if own.is_empty() => format!("but {} can take no step", claim.actor.as_deref()?),
            None => format!(
                "possible instead: {}",
                own.iter().map(|step| describe::headline(model, &step.label)).unique().take(MAX_OFFERED).join("; ")
            ),
        };
        Some(describe::note(model, text, None))
    }
}
