//! `replay`: whether the model, as it now is, still allows a saved trace, or allows a log at all.

use super::claim::{Claim, is_instance};
use super::file::{Claims, Contents, Entry, Recording};
use super::follow::Follower;
use super::retrace::{Retraced, Retracer};
use crate::describe;
use crate::engine::Options;
use crate::eval::Builtin;
use crate::goals::{Plan, require_finite, select};
use crate::limits::{Budget, StopReason};
use crate::load::{Diagnostics, Loaded, Settings};
use crate::model::{Params, PropertyKind};
use crate::outcome::{Judgement, Note, PropertyReport, Report, RowKind, Trace, Verdict};
use crate::replay::Replayer;
use crate::semantics::StepKind;
use crate::source::Diagnostic;
use crate::system::System;
use itertools::Itertools;
use std::path::Path;

const DEFAULT_STATES: u64 = 5_000_000;

impl Recording {
    /// What its first trace was found with, and `settings` on top.
    pub fn settings(&self, settings: &Settings) -> Settings {
        match &self.contents {
            Contents::Traces(entries) => entries[0].settings(settings, |_| true),
            Contents::Log(_) => settings.clone(),
        }
    }

    pub(crate) fn run_of(&self, model: &Loaded) -> Result<Trace, Diagnostics> {
        let refusal = |why: String| Diagnostic::error(None, format!("cannot go on from {}: {why}", self.name));
        let Contents::Traces(entries) = &self.contents else {
            return Err(refusal("it is a log".into())
                .help("`actproof replay` with --trace makes a trace file of it")
                .into());
        };
        Options::default().within_limits(model, |budget| {
            let plan = Plan::unreduced(&model.typed, &[])?;
            let replayer = Replayer::new(model, &plan.formulas, budget);
            let mut retracer = Retracer {
                model,
                replayer,
                plan: &plan,
                entry: &entries[0],
                max_states: DEFAULT_STATES,
                only_steps: true,
            };
            match retracer.retrace() {
                Ok(Retraced { run, shows: Some(_), .. }) => Ok(describe::trace(model, run, false, Vec::new())),
                Ok(Retraced { run, .. }) => {
                    Err(refusal(format!("step {} is not possible", run.steps.len() + 1))
                        .help("`actproof replay` says why"))
                }
                Err(gave_up) => Err(refusal(describe::stop_reason(model, gave_up, budget).to_string())),
            }
        })
    }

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
            .filter(|rule| rule.own_fairness().is_some())
            .map(|rule| rule.name.as_str())
            .chain(typed.message.variants().iter().map(|variant| variant.name.as_str()))
            .chain(["crash", "restart", "rest", "tick"])
    };
    let instances = || (0..typed.instances.len()).map(|instance| typed.instance_name(instance));
    let actors = claim
        .actor
        .iter()
        .filter(|name| claim.kind != Some(StepKind::Rest) && *name != describe::TIME)
        .chain(&claim.from);
    let unknown_actor =
        actors.into_iter().find(|name| !(0..typed.instances.len()).any(|own| is_instance(model, name, own)));
    let is_meant = |name: &str| claim.name.as_deref().is_none_or(|own| own == name);
    let rules = typed.rules.iter().filter(|rule| is_meant(&rule.name));
    let parameters = rules.flat_map(|rule| rule.arguments().into_iter().map(|(slot, _)| &rule.body.frame[slot]));
    let fields =
        typed.message.variants().iter().filter(|variant| is_meant(&variant.name)).flat_map(|variant| &variant.names);
    let arguments = parameters.chain(fields).collect_vec();
    let error = match (unknown_actor, &claim.name) {
        (Some(actor), _) => {
            Diagnostic::error(None, format!("the model has no actor `{actor}`")).suggest(actor, instances())
        }
        (_, Some(name)) if !names().contains(name.as_str()) => {
            Diagnostic::error(None, format!("the model has no action or message `{name}`")).suggest(name, names())
        }
        _ => {
            let name = claim.arguments.keys().find(|name| !arguments.contains(name))?;
            Diagnostic::error(None, format!("that step has no argument `{name}`")).suggest(name, arguments)
        }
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
        let replayer = Replayer::new(model, &plan.formulas, budget);
        let mut retracer = Retracer {
            model,
            replayer,
            plan: &plan,
            entry,
            max_states: options.max_states.unwrap_or(DEFAULT_STATES),
            only_steps: false,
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
        let is_cut_short = |now: &PropertyReport| now.limit != Some(StopReason::Depth(0));
        match checked.property(&entry.name) {
            Some(now)
                if now.verdict == Verdict::Violated
                    && (!is_bare || now.trace.iter().all(|trace| trace.steps.is_empty()))
                    || now.verdict == Verdict::Unknown
                        && (is_ctl || now.limit.is_some() && is_cut_short(now) || now.is_unreplayed) =>
            {
                *row = PropertyReport { expected: None, ..now.clone() }
            }
            _ => {}
        }
    }
    Ok(report)
}
