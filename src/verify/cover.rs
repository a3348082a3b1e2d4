//! `tests`: a few runs that together take every handler, action and branch that can be reached.

use super::{Inquiry, Patience};
use crate::describe;
use crate::engine::{Explicit, Options};
use crate::eval::Builtin;
use crate::goals::Subject;
use crate::load::{Diagnostics, Loaded};
use crate::model::{Hook, Model, Reaction, Rule, Trigger};
use crate::outcome::{Judgement, PropertyReport, Report, RowKind, Statistics, Verdict};
use fixedbitset::FixedBitSet;
use itertools::Itertools;
use std::cmp::Reverse;

pub fn tests(model: &Loaded, options: &Options) -> Result<Report, Diagnostics> {
    let sought = sites_of_steps(&model.typed);
    let options = Options { properties: vec![Builtin::Runtime.name().into()], keep_going: false, ..options.clone() };
    let mut report = options.within_limits(model, |budget| {
        let mut inquiry = Inquiry::new(model, &options, Patience::UntilCovered)?;
        inquiry.require_work()?;
        inquiry.subjects.extend(sought.ones().map(|site| Subject::Site(site as u32)));
        inquiry.run(&Explicit { options: &options, diagnoses: true }, budget)
    })?;
    let rows = report.properties.split_off(Builtin::ALL.len());
    let (reached, missed): (Vec<_>, Vec<_>) = sought.ones().zip(rows).partition(|(_, row)| row.trace.is_some());

    report.warnings.retain(|warning| !warning.from_search);
    for (site, _) in &missed {
        let (span, what) = describe::site(model, *site);
        report.warnings.push(describe::warning(model, span, format!("no test reaches {what}")));
    }
    let missed = missed.into_iter().map(|(_, row)| row).collect_vec();
    let coverage = coverage(reached.len(), &missed, report.search.as_ref()).row("coverage", RowKind::Builtin);
    let mut ran = vec![false; model.typed.sites.len()];
    let tests = cover(model, reached.into_iter().map(|(_, row)| row), &mut ran);
    report.properties.retain(|row| row.verdict == Verdict::Violated || row.is_unreplayed);
    report.properties.splice(0..0, tests.into_iter().chain([coverage]));
    for row in &mut report.properties {
        row.expected = None;
    }
    Ok(Report { ran: Some(ran), ..report })
}

fn sites_of_steps(model: &Model) -> FixedBitSet {
    let is_step = |rule: &Rule| {
        rule.is_written
            && !model.actors[rule.actor].is_monitor()
            && !matches!(rule.trigger, Trigger::Hook(Hook::Init) | Trigger::Message { reaction: Reaction::Defer, .. })
    };
    let steps = model.rules.iter().enumerate().filter(|(_, rule)| is_step(rule));
    steps.flat_map(|(id, rule)| model.sites.under(id, rule, &model.functions)).collect()
}

fn coverage(reached: usize, missed: &[PropertyReport], search: Option<&Statistics>) -> Judgement {
    let summary = format!("{reached} of {} handlers, actions and branches", reached + missed.len());
    let is_only_cut =
        search.is_some_and(|search| search.complete && search.cuts > 0) && !missed.iter().any(|row| row.is_unreplayed);
    match missed.iter().find(|row| row.verdict == Verdict::Unknown) {
        None if missed.is_empty() => Judgement::because(Verdict::Holds, summary),
        None => Judgement::because(Verdict::Holds, summary + "; no run reaches the others"),
        Some(_) if is_only_cut => {
            Judgement::because(Verdict::Bounded, summary + "; no run within the bounds reaches the others")
        }
        Some(row) => Judgement::unknown(format!("{summary}; {}", row.reason.as_deref().unwrap_or_default())),
    }
}

/// Greedy set cover: takes the run that adds the most, until none adds any.
fn cover(model: &Loaded, runs: impl Iterator<Item = PropertyReport>, ran: &mut [bool]) -> Vec<PropertyReport> {
    let sites = |row: &PropertyReport| {
        let runs = row.trace.iter().flat_map(|trace| &trace.origin);
        let steps = runs.flat_map(|origin| origin.1.steps.iter().flatten());
        steps.flat_map(|step| &step.sites).map(|&site| site as usize).unique().collect_vec()
    };
    let mut runs = runs.map(|row| (sites(&row), row)).collect_vec();
    let mut chosen = Vec::new();
    while let Some(best) = runs.iter().position_min_by_key(|(new, _)| Reverse(new.len())) {
        let (new, row) = runs.remove(best);
        for &site in &new {
            ran[site] = true;
        }
        for (sites, _) in &mut runs {
            sites.retain(|&site| !ran[site]);
        }
        runs.retain(|(sites, _)| !sites.is_empty());
        let lines = new
            .iter()
            .map(|&site| model.sources.locate(describe::site(model, site).0).line)
            .sorted()
            .dedup()
            .collect_vec();
        let plural = if lines.len() == 1 { "" } else { "s" };
        chosen.push(PropertyReport {
            name: format!("test_{}", chosen.len() + 1),
            verdict: Verdict::Allowed,
            description: Some(format!("covers line{plural} {}", lines.iter().join(", "))),
            ..row
        });
    }
    chosen
}
