//! `replay`: whether the model, as it now is, still allows a saved trace.

use super::file::{Claims, Contents, Entry, Recording};
use super::log::Log;
use super::retrace::{Retraced, Retracer};
use crate::describe;
use crate::engine::Options;
use crate::eval::Builtin;
use crate::goals::{Plan, select};
use crate::limits::{Budget, StopReason};
use crate::load::{Diagnostics, Loaded, Settings};
use crate::model::{Params, PropertyKind};
use crate::outcome::{Judgement, PropertyReport, Report, RowKind, Trace, Verdict};
use crate::replay::Replayer;
use crate::source::Diagnostic;
use itertools::Itertools;
use std::path::Path;

const DEFAULT_STATES: u64 = 5_000_000;

impl Recording {
    /// As a `max_gap`: any number of steps.
    pub const ANY_GAP: u32 = u32::MAX;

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
    /// network that it was found with, and `settings` go on top. A log leaves out at most `max_gap` steps in a row
    /// that a node could have logged; with `None` it leaves out none.
    pub fn replay(
        &self,
        path: impl AsRef<Path>,
        settings: &Settings,
        options: &Options,
        max_gap: Option<u32>,
    ) -> Result<Vec<Report>, Diagnostics> {
        let entries = match &self.contents {
            Contents::Log(lines) => {
                let max_gap = Some(max_gap.unwrap_or(0)).filter(|&most| most != Recording::ANY_GAP);
                let log = Log { name: &self.name, lines, order: self.order, max_gap };
                return Ok(vec![log.replay(&Loaded::read(path.as_ref(), settings)?, options)?]);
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
                        let stranger = claim.stranger(model);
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
