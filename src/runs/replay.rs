//! `replay`: whether the model, as it now is, still allows a saved trace, or allows a log at all.

use super::claim::{Claim, StepKind};
use super::file::{Claims, Contents, Entry, Recording};
use super::follow::Follower;
use crate::eval::{Builtin, GaveUp};
use crate::explore::{Goal, Role};
use crate::limits::Watchdog;
use crate::load::{Diagnostics, Model, Settings};
use crate::model::PropertyKind;
use crate::source::Diagnostic;
use crate::system::{State, System, Target, Transition};
use crate::verify::{Judgement, Method, Note, Options, Plan, Replayer, Report, RowKind, Run, Verdict};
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
                return Ok(vec![Model::load(path, settings)?.replay_log(&self.name, lines, options, max_gap)?]);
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
        chosen.map(|entry| entry.model(path.as_ref(), settings)?.replay_trace(entry, options)).collect()
    }
}

impl Model {
    fn replayed(&self, name: &str, kind: &'static str, judgement: Judgement, watchdog: &Watchdog) -> Report {
        let mut report = self.report(vec![judgement.report(name, kind, None)], Vec::new(), watchdog.started);
        report.properties[0].expected = None;
        report
    }

    fn replay_log(
        &self,
        name: &str,
        lines: &[(usize, Claim)],
        options: &Options,
        max_gap: Option<u32>,
    ) -> Result<Report, Diagnostics> {
        self.within_limits(options, |watchdog| {
            Plan::new(&self.typed, &["runtime".into()], &[])?;
            let claims = lines.iter().map(|(_, claim)| claim).collect_vec();
            let mut follower = Follower::new(self, System::new(&self.typed, watchdog.stop.clone()), &claims, max_gap);
            let searched = follower.search(options.max_states.unwrap_or(DEFAULT_STATES));
            watchdog.wind_down();
            let mut notes = Vec::new();
            let (verdict, reason) = match lines.get(follower.explained()) {
                None => (Verdict::Allowed, format!("a run explains all {} lines", lines.len())),
                Some((line, claim)) => {
                    notes.push(self.note(
                        format!(
                            "{name}:{line}: this cannot follow, here or on any other run that explains the lines above: {}",
                            claim.headline()
                        ),
                        None,
                    ));
                    notes.extend(self.stranger(claim));
                    notes.extend(follower.near_miss.take().map(|(step, how)| {
                        self.note(format!("the nearest step is \"{step}\", but {}", how.join("; ")), None)
                    }));
                    match searched {
                        Ok(()) => (Verdict::NotAllowed, format!("no run explains line {line}")),
                        Err(gave_up) => (
                            Verdict::Unknown,
                            format!(
                                "line {line} is not explained yet, and {}; --max-gap makes the search smaller",
                                self.reason(gave_up, watchdog)
                            ),
                        ),
                    }
                }
            };
            let trace = follower.run().ok().map(|run| self.trace(run, false, notes));
            Ok(self.replayed(name, "log", Judgement { trace, ..Judgement::because(verdict, reason) }, watchdog))
        })
    }

    /// Says so if a step names what the model does not have.
    fn stranger(&self, claim: &Claim) -> Option<Note> {
        let model = &self.typed;
        let names = || {
            model
                .rules
                .iter()
                .filter(|rule| rule.fairness().is_some())
                .map(|rule| rule.name.as_str())
                .chain(model.message.variants().iter().map(|variant| variant.name.as_str()))
                .chain(["crash", "restart", "rest"])
        };
        let error = match (&claim.actor, &claim.name) {
            (Some(actor), _) if !claim.actors(self).contains(&true) && claim.kind != Some(StepKind::Rest) => {
                Diagnostic::error(None, format!("the model has no actor `{actor}`"))
                    .suggest(actor, (0..model.instances.len()).map(|instance| model.instance_name(instance)))
            }
            (_, Some(name)) if !names().contains(name.as_str()) => {
                Diagnostic::error(None, format!("the model has no action or message `{name}`")).suggest(name, names())
            }
            _ => return None,
        };
        Some(self.note([Some(error.message), error.help].into_iter().flatten().join("; "), None))
    }

    fn replay_trace(&self, entry: &Entry<Claims>, options: &Options) -> Result<Report, Diagnostics> {
        let kind = entry.kind;
        let is_counterexample = entry.verdict == Verdict::Violated;
        let declared = self.typed.properties.iter().find(|property| property.name == entry.name);
        if let (RowKind::Declared(saved), Some(property)) = (kind, declared)
            && saved != property.kind
        {
            let message =
                format!("the trace is of `{} {}`, which is now another kind of property", saved.keyword(), entry.name);
            return Err(self.diagnostics(vec![Diagnostic::error(property.span, message).help("check the model again")]));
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
        let mut report = self.within_limits(&options, |watchdog| {
            let plan = Plan::new(&self.typed, &options.properties, &vec![None; self.typed.sorts.len()])?;
            let replayer = Replayer::new(self, &plan.formulas, &watchdog.stop);
            let mut retracer = Retracer {
                model: self,
                replayer,
                plan: &plan,
                entry,
                budget: options.max_states.unwrap_or(DEFAULT_STATES),
            };
            let mut failed = if is_counterexample { Verdict::Prevented } else { Verdict::NotAllowed };
            let judgement = match retracer.retrace() {
                Ok(Retraced { run, shows: Some(shown), notes }) => {
                    let verdict = if is_counterexample { Verdict::Violated } else { Verdict::Allowed };
                    Judgement::shown(verdict, self.trace(run, false, [shown, notes].concat()))
                }
                Ok(Retraced { run, mut notes, .. }) => {
                    let reason = match entry.trace.steps.get(run.steps.len()) {
                        _ if run.initial.is_none() => "its first state is no longer possible".into(),
                        Some(claim) => {
                            notes.push(
                                self.note(format!("step {} would be: {}", run.steps.len() + 1, claim.headline()), None),
                            );
                            let (stranger, step) = (
                                self.stranger(claim),
                                format!("step {} of {}", run.steps.len() + 1, entry.trace.steps.len()),
                            );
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
                    Judgement { reason: Some(reason), ..Judgement::shown(failed, self.trace(run, false, notes)) }
                }
                Err(gave_up) => Judgement::because(Verdict::Unknown, self.reason(gave_up, watchdog)),
            };
            Ok(self.replayed(&entry.name, kind.name(), judgement, watchdog))
        })?;
        // One run cannot settle a `ctl` property either.
        if needs_check && is_counterexample {
            let checked = self.check(&Options { keep_going: true, max_depth: (!is_ctl).then_some(0), ..options })?;
            let row = &mut report.properties[0];
            let is_law = kind == RowKind::Declared(PropertyKind::Law);
            match checked.property(&entry.name) {
                Some(now)
                    if now.verdict == Verdict::Violated
                        && (!is_bare || now.trace.iter().all(|trace| trace.steps.is_empty()))
                        || now.verdict == Verdict::Unknown && (is_ctl || is_law || now.is_unreplayed) =>
                {
                    *row = crate::PropertyReport { expected: None, ..now.clone() }
                }
                _ => {}
            }
        }
        Ok(report)
    }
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
    model: &'a Model,
    replayer: Replayer<'a>,
    plan: &'a Plan<'a>,
    entry: &'a Entry<Claims>,
    budget: u64,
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
        let (model, saved, mut nearest, mut least) = (self.model, &self.entry.trace, Vec::new(), usize::MAX);
        self.replayer.find_start(|_, start| {
            let Target::State(state) = start else { return Ok(None) };
            let variables = model.all_variables(&state);
            let distance = variables
                .iter()
                .filter(|(name, value)| saved.initial.get(*name).is_some_and(|own| own != *value))
                .count()
                + usize::from(
                    !state.mail.iter().map(|mail| model.envelope(mail).to_string()).eq(saved.in_flight.iter().cloned()),
                );
            if distance < least {
                (nearest, least) = (Vec::new(), distance);
            }
            nearest.extend((distance == least).then_some(state));
            Ok((distance == 0 && variables.keys().all(|name| saved.initial.contains_key(name))).then_some(()))
        })?;
        Ok(if least > 0 && self.is_strict() { Vec::new() } else { nearest })
    }

    /// The likeliest comes last.
    fn choices(&mut self, claim: &Claim, state: &State) -> Result<Vec<Choice>, GaveUp> {
        let (model, transitions, actors) =
            (self.model, self.replayer.system.transitions(state)?, claim.actors(self.model));
        if claim.kind == Some(StepKind::Rest) {
            return Ok(Vec::from_iter(
                (!transitions.iter().any(|step| step.made.stirs())).then_some((None, Vec::new())),
            ));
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
        let (saved, is_whole) = (&self.entry.trace, run.steps.len() == self.entry.trace.steps.len());
        let Some(state) = run.last().cloned() else { return Ok(None) };
        let target =
            run.steps.last().and_then(Option::as_ref).map_or(Target::State(state.clone()), |step| step.target.clone());
        match (self.plan.goal(&self.entry.name), self.plan.items.first()) {
            _ if self.is_strict() => Ok((is_whole && matches!(target, Target::State(_))).then(Vec::new)),
            (Some(goal), _) => {
                let is_witness = matches!(goal, Goal::Probe(probe) if self.plan.formulas[probe].0 == Role::Reachable);
                let by_step = self.replayer.in_target(goal, &target, before)?;
                if by_step.is_some() || !matches!(target, Target::State(_)) || is_witness && !is_whole {
                    Ok(by_step)
                } else {
                    self.replayer.in_state(goal, &state)
                }
            }
            (None, Some((property, Method::Temporal(formula))))
                if is_whole && property.kind == PropertyKind::Ltl && matches!(target, Target::State(_)) =>
            {
                run.loop_start = saved.loop_start.filter(|&start| *run.states()[start] == state);
                let broken = self.replayer.ltl_note(property, formula, self.plan.first_atom, run)?;
                let shown = broken
                    .zip(self.replayer.fairness_notes(run)?)
                    .map(|(note, fairness)| [vec![note], fairness].concat());
                run.loop_start = run.loop_start.filter(|_| shown.is_some());
                Ok(shown)
            }
            _ => Ok(None),
        }
    }

    fn noted(&self, difference: &Option<(usize, String)>) -> Vec<Note> {
        difference
            .iter()
            .map(|(at, how)| self.model.note(format!("step {} is not as it was: {how}", at + 1), None))
            .collect()
    }

    fn retrace(&mut self) -> Result<Retraced, GaveUp> {
        let (saved, mut seen) = (&self.entry.trace, FxHashSet::default());
        let mut best = Retraced { run: Run::starting(None), shows: None, notes: Vec::new() };
        for start in self.starts()? {
            // For each step of the run, and one more: the choices still to try. Also the first difference on the way.
            let (mut run, mut pending, mut difference) =
                (Run::starting(Some(start)), Vec::<Vec<Choice>>::new(), None::<(usize, String)>);
            loop {
                let at = run.steps.len();
                let (before, state) =
                    (at.checked_sub(1).and_then(|at| run.state_after(at)).cloned(), run.last().cloned());
                let entered =
                    saved.loop_start.filter(|&start| start <= at).and_then(|start| run.state_after(start).cloned());
                let is_dead_end =
                    run.steps.last().is_some_and(|step| step.as_ref().is_some_and(|step| step.state().is_none()));
                let is_new = is_dead_end || seen.insert((at, state.clone(), entered, before.clone()));
                if seen.len() as u64 > self.budget {
                    return Err(GaveUp::TooLarge(None, format!("the limit of {} states was reached", self.budget)));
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
        let (model, transitions, actors) =
            (self.model, self.replayer.system.transitions(state).ok()?, claim.actors(self.model));
        let own = transitions
            .iter()
            .filter(
                |step| if claim.kind == Some(StepKind::Rest) { step.made.stirs() } else { actors[step.label.instance] },
            )
            .collect_vec();
        let text = match own.iter().find(|step| claim.allows(step.label.kind) && claim.names(model, &step.label)) {
            Some(step) => format!("that step is possible, but {}", claim.differences(model, state, step).join("; ")),
            None if own.is_empty() => format!("but {} can take no step", claim.actor.as_deref()?),
            None => format!(
                "possible instead: {}",
                own.iter().map(|step| model.labelled(&step.label).headline()).unique().take(MAX_OFFERED).join("; ")
            ),
        };
        Some(model.note(text, None))
    }
}
