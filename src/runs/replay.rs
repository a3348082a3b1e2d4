//! `replay`: whether the model, as it now is, still allows a saved trace, or allows a log at all.

use super::claim::Claim;
use super::file::{Claims, Contents, Entry, Recording};
use super::follow::Follower;
use crate::describe;
use crate::engine::Options;
use crate::eval::Builtin;
use crate::goals::{Plan, Subject, require_finite, select};
use crate::limits::{Budget, GaveUp};
use crate::load::{Diagnostics, Loaded, Settings};
use crate::model::{Params, PropertyKind};
use crate::outcome::{Judgement, Note, Report, RowKind, Verdict};
use crate::replay::Replayer;
use crate::semantics::{Run, State, StepKind, Target, Transition};
use crate::source::Diagnostic;
use crate::system::System;
use itertools::Itertools;
use rustc_hash::FxHashSet;
use std::path::Path;

const DEFAULT_STATES: u64 = 5_000_000;

/// How many other steps a note offers.
const MAX_OFFERED: usize = 8;

impl Recording {
    /// Replays it against the model at `path`, and gives a report for each trace. A trace brings the params and the
    /// network that it was found with, and `settings` go on top. In a log, at most `max_gap` steps in a row are left out.
    pub fn replay(
        &self,
        path: impl AsRef<Path>,
        settings: &Settings,
        options: &Options,
        max_gap: Option<u32>,
    ) -> Result<Vec<Report>, Diagnostics> {
        let entries = match &self.contents {
            Contents::Log(lines) => {
                return Ok(vec![replay_log(
                    &Loaded::read(path.as_ref(), settings)?,
                    &self.name,
                    lines,
                    options,
                    max_gap,
                )?]);
            }
            Contents::Traces(entries) => entries,
        };
        let names = || entries.iter().map(|entry| &entry.name);
        if let Some(name) = options.properties.iter().find(|name| !names().contains(name)) {
            return Err(Diagnostic::error(None, format!("{} has no trace called `{name}`", self.name))
                .suggest(name, names())
                .into());
        }
        let chosen =
            entries.iter().filter(|entry| options.properties.is_empty() || options.properties.contains(&entry.name));
        chosen.map(|entry| replay_trace(&entry.model(path.as_ref(), settings)?, entry, options)).collect()
    }
}

fn replayed(model: &Loaded, name: &str, kind: RowKind, judgement: Judgement, budget: &Budget) -> Report {
    Report::new(model, Params::NONE, vec![judgement.row(name, kind)], budget.started())
}

fn replay_log(
    model: &Loaded,
    name: &str,
    lines: &[(usize, Claim)],
    options: &Options,
    max_gap: Option<u32>,
) -> Result<Report, Diagnostics> {
    options.within_limits(model, |budget| {
        require_finite(&model.typed)?;
        let claims = lines.iter().map(|(_, claim)| claim).collect_vec();
        let mut follower = Follower::new(model, System::new(&model.typed, budget.clone()), &claims, max_gap);
        let searched = follower.search(options.max_states.unwrap_or(DEFAULT_STATES));

        let mut notes = Vec::new();
        let (verdict, reason) = match lines.get(follower.explained()) {
            None => (Verdict::Allowed, format!("a run explains all {} lines", lines.len())),
            Some((line, claim)) => {
                notes.push(describe::note(
                    model,
                    format!(
                        "{name}:{line}: this cannot follow, here or on any other run that explains the lines above: {}",
                        claim.headline()
                    ),
                    None,
                ));
                notes.extend(stranger(model, claim));
                notes.extend(follower.near_miss.take().map(|(step, how)| {
                    describe::note(model, format!("the nearest step is \"{step}\", but {}", how.join("; ")), None)
                }));
                match searched {
                    Ok(()) => (Verdict::NotAllowed, format!("no run explains line {line}")),
                    Err(gave_up) => (
                        Verdict::Unknown,
                        format!(
                            "line {line} is not explained yet, and {}; --max-gap makes the search smaller",
                            describe::stop_reason(model, gave_up, budget)
                        ),
                    ),
                }
            }
        };
        let judgement = match budget.with_grace(|| describe::trace_within(budget, model, follower.run()?, false, notes))
        {
            Ok(trace) => Judgement { trace: Some(trace), ..Judgement::because(verdict, reason) },
            Err(gave_up) if verdict == Verdict::Allowed => {
                Judgement::unknown(describe::stop_reason(model, gave_up, budget))
            }
            Err(_) => Judgement::because(verdict, reason),
        };
        Ok(replayed(model, name, RowKind::Log, judgement, budget))
    })
}

/// Says so if a step names what the model does not have.
fn stranger(model: &Loaded, claim: &Claim) -> Option<Note> {
    let typed = &model.typed;
    let names = || {
        typed
            .rules
            .iter()
            .filter(|rule| rule.fairness().is_some())
            .map(|rule| rule.name.as_str())
            .chain(typed.message.variants().iter().map(|variant| variant.name.as_str()))
            .chain(["crash", "restart", "rest"])
    };
    let error = match (&claim.actor, &claim.name) {
        (Some(actor), _) if !claim.actors(model).contains(&true) && claim.kind != Some(StepKind::Rest) => {
            Diagnostic::error(None, format!("the model has no actor `{actor}`"))
                .suggest(actor, (0..typed.instances.len()).map(|instance| typed.instance_name(instance)))
        }
        (_, Some(name)) if !names().contains(name.as_str()) => {
            Diagnostic::error(None, format!("the model has no action or message `{name}`")).suggest(name, names())
        }
        _ => return None,
    };
    Some(describe::note(model, [Some(error.message), error.help].into_iter().flatten().join("; "), None))
}

fn replay_trace(model: &Loaded, entry: &Entry<Claims>, options: &Options) -> Result<Report, Diagnostics> {
    let kind = entry.kind;
    let is_counterexample = entry.verdict == Verdict::Violated;
    let declared = model.typed.properties.iter().find(|property| property.name == entry.name);
    if let (RowKind::Declared(saved), Some(property)) = (kind, declared)
        && saved != property.kind
    {
        let message =
            format!("the trace is of `{} {}`, which is now another kind of property", saved.keyword(), entry.name);
        return Err(model.diagnostics(vec![Diagnostic::error(property.span, message).help("check the model again")]));
    }
    let is_ctl = kind == RowKind::Declared(PropertyKind::Ctl);
    let properties = match kind {
        // Any property can be the one that faults.
        RowKind::Builtin => Vec::new(),
        RowKind::Test | RowKind::Log => vec![Builtin::Runtime.name().into()],
        RowKind::Declared(_) => vec![entry.name.clone()],
    };
    let options = Options { properties, ..options.clone() };
    // No run shows a false law, nor a failure on the way to the first state.
    let is_bare = entry.trace.steps.is_empty() && entry.trace.initial.is_empty();
    let mut needs_check = is_bare;
    let mut report = options.within_limits(model, |budget| {
        let plan = Plan::unreduced(&model.typed, &select(&model.typed, &options.properties)?)?;
        let replayer = Replayer::new(model, &plan.formulas, &budget);
        let mut retracer = Retracer {
            model: model,
            replayer,
            plan: &plan,
            entry,
            max_states: options.max_states.unwrap_or(DEFAULT_STATES),
        };
        let mut failed = if is_counterexample { Verdict::Prevented } else { Verdict::NotAllowed };
        let judgement = match retracer.retrace() {
            Ok(Retraced { run, shows: Some(shown), notes }) => {
                let verdict = if is_counterexample { Verdict::Violated } else { Verdict::Allowed };
                Judgement::shown(verdict, describe::trace(model, run, false, [shown, notes].concat()))
            }
            Ok(Retraced { run, mut notes, .. }) => {
                let reason = match entry.trace.steps.get(run.steps.len()) {
                    _ if run.initial.is_none() => "its first state is no longer possible".into(),
                    Some(claim) => {
                        notes.push(describe::note(
                            model,
                            format!("step {} would be: {}", run.steps.len() + 1, claim.headline()),
                            None,
                        ));
                        let stranger = stranger(model, claim);
                        let step = format!("step {} of {}", run.steps.len() + 1, entry.trace.steps.len());
                        // A new name is no fix.
                        let why = if stranger.is_some() {
                            failed = Verdict::Unknown;
                            "names what the model does not have"
                        } else {
                            "is no longer possible"
                        };
                        notes.extend(stranger.or_else(|| retracer.instead(claim, run.last()?)));
                        format!("{step} {why}")
                    }
                    None => {
                        needs_check |= is_ctl;
                        format!(
                            "all its steps are possible, but they no longer {} it",
                            if is_counterexample { "break" } else { "reach" }
                        )
                    }
                };
                Judgement {
                    reason: Some(reason.into()),
                    ..Judgement::shown(failed, describe::trace(model, run, false, notes))
                }
            }
            Err(gave_up) => Judgement::because(Verdict::Unknown, describe::stop_reason(model, gave_up, budget)),
        };
        Ok(replayed(model, &entry.name, kind, judgement, budget))
    })?;
    // One run cannot settle a `ctl` property either.
    if needs_check && is_counterexample {
        let checked =
            crate::verify::check(model, &Options { keep_going: true, max_depth: (!is_ctl).then_some(0), ..options })?;
        let row = &mut report.properties[0];
        let is_law = kind == RowKind::Declared(PropertyKind::Law);
        match checked.property(&entry.name) {
            Some(now)
                if now.verdict == Verdict::Violated
                    && (!is_bare || now.trace.iter().all(|trace| trace.steps.is_empty()))
                    || now.verdict == Verdict::Unknown && (is_ctl || is_law || now.is_unreplayed) =>
            {
                *row = crate::outcome::PropertyReport { expected: None, ..now.clone() }
            }
            _ => {}
        }
    }
    Ok(report)
}

/// The run that gets furthest.
struct Retraced {
    run: Run,
    /// How it shows what the trace showed, if it does.
    shows: Option<Vec<Note>>,
    /// Where it first differs from the trace.
    notes: Vec<Note>,
}

/// Depth-first search through the steps that have the trace's labels, those most like its own first.
struct Retracer<'a> {
    model: &'a Loaded,
    replayer: Replayer<'a>,
    plan: &'a Plan,
    entry: &'a Entry<Claims>,
    max_states: u64,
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
            let variables = describe::all_variables(model, &state);
            let distance = variables
                .iter()
                .filter(|(name, value)| saved.initial.get(*name).is_some_and(|own| own != *value))
                .count()
                + usize::from(
                    !state
                        .mail
                        .iter()
                        .map(|mail| describe::envelope(model, mail).to_string())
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
        let named =
            named.map(|step| (claim.differences(model, state, &step), claim.unlisted(model, state, &step), step));
        let ranked = named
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

    fn retrace(&mut self) -> Result<Retraced, GaveUp> {
        let saved = &self.entry.trace;
        let mut seen = FxHashSet::default();
        let mut best = Retraced { run: Run::starting(None), shows: None, notes: Vec::new() };
        for start in self.starts()? {
            // For each step of the run, and one more: the choices still to try. Also the first difference on the way.
            let mut run = Run::starting(Some(start));
            let mut pending = Vec::<Vec<Choice>>::new();
            let mut difference = None::<(usize, String)>;
            loop {
                let at = run.steps.len();
                let before = at.checked_sub(1).and_then(|at| run.state_after(at)).cloned();
                let state = run.last().cloned();
                let entered =
                    saved.loop_start.filter(|&start| start <= at).and_then(|start| run.state_after(start).cloned());
                let is_dead_end =
                    run.steps.last().is_some_and(|step| step.as_ref().is_some_and(|step| step.state().is_none()));
                let is_new = is_dead_end || seen.insert((at, state.clone(), entered, before.clone()));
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
    fn instead(&mut self, claim: &Claim, state: &State) -> Option<Note> {
        let model = self.model;
        let transitions = self.replayer.transitions(state).ok()?;
        let actors = claim.actors(self.model);
        let own = transitions
            .iter()
            .filter(|step| if claim.kind == Some(StepKind::Rest) { step.stirs() } else { actors[step.label.instance] })
            .collect_vec();
        let text = match own.iter().find(|step| claim.allows(step.label.kind) && claim.names(model, &step.label)) {
            Some(step) => format!("that step is possible, but {}", claim.differences(model, state, step).join("; ")),
            None if own.is_empty() => format!("but {} can take no step", claim.actor.as_deref()?),
            None => format!(
                "possible instead: {}",
                own.iter()
                    .map(|step| describe::labelled(model, &step.label).headline())
                    .unique()
                    .take(MAX_OFFERED)
                    .join("; ")
            ),
        };
        Some(describe::note(model, text, None))
    }
}
