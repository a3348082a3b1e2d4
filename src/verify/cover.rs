//! `tests`: a few runs that together take every handler, action and branch that can be reached.

use super::{Judgement, Options, PropertyReport, Report, Verdict};
use crate::eval::Builtin;
use crate::load::{Diagnostics, Model};
use crate::model::{Hook, Reaction, Trigger};
use crate::source::Span;
use fixedbitset::FixedBitSet;
use itertools::Itertools;

impl Model {
    /// Finds runs that cover the model's code, to drive an implementation with. Each is a row of kind `test`, with its
    /// trace. The row `coverage` holds if all that can be reached is covered, and what is not has a warning.
    pub fn tests(&self, options: &Options) -> Result<Report, Diagnostics> {
        let model = &self.typed;
        let steps = model.rules.iter().enumerate().filter(|(_, rule)| {
            !model.actors[rule.actor].is_monitor()
                && !matches!(
                    rule.trigger,
                    Trigger::Hook(Hook::Init) | Trigger::Message { reaction: Reaction::Defer, .. }
                )
        });
        let sought: FixedBitSet = steps.flat_map(|(id, rule)| model.sites.under(id, rule, &model.functions)).collect();
        let options =
            Options { properties: vec![Builtin::Runtime.name().into()], keep_going: false, ..options.clone() };
        let mut report = self.search(&options, super::check::Purpose::Cover(&sought))?;
        let found = report.properties.split_off(Builtin::ALL.len());
        let (reached, missed): (Vec<_>, Vec<_>) = sought.ones().zip(found).partition(|(_, row)| row.trace.is_some());

        report.warnings.retain(|warning| !warning.from_search);
        report.warnings.extend(missed.iter().map(|(site, _)| {
            let (span, what) = self.site(*site);
            self.warning(span, format!("no test reaches {what}"))
        }));
        let summary = format!("{} of {} handlers, actions and branches", reached.len(), reached.len() + missed.len());
        let coverage = match (missed.iter().find(|(_, row)| row.verdict == Verdict::Unknown), &report.search) {
            (None, _) if missed.is_empty() => Judgement::because(Verdict::Holds, summary),
            (None, _) => Judgement::because(Verdict::Holds, summary + "; no run reaches the others"),
            (Some(_), Some(search))
                if search.complete && search.cuts > 0 && !missed.iter().any(|(_, row)| row.is_unreplayed) =>
            {
                Judgement::because(Verdict::Bounded, summary + "; no run within the bounds reaches the others")
            }
            (Some((_, row)), _) => Judgement::because(
                Verdict::Unknown,
                format!("{summary}; {}", row.reason.as_deref().unwrap_or_default()),
            ),
        };
        let mut ran = vec![false; model.sites.len()];
        let tests = self.cover(reached.into_iter().map(|(_, row)| row).collect(), &mut ran);
        report.properties.retain(|row| row.verdict == Verdict::Violated || row.is_unreplayed);
        report.properties.splice(0..0, tests.into_iter().chain([coverage.report("coverage", "builtin", None)]));
        report.properties.iter_mut().for_each(|row| row.expected = None);
        Ok(Report { ran: Some(ran), ..report })
    }

    /// Greedy set cover: takes the run that adds the most, until none adds any.
    fn cover(&self, runs: Vec<PropertyReport>, ran: &mut [bool]) -> Vec<PropertyReport> {
        let sites = |row: &PropertyReport| {
            let steps =
                row.trace.iter().flat_map(|trace| &trace.origin).flat_map(|origin| origin.1.steps.iter().flatten());
            steps.flat_map(|step| &step.sites).map(|&site| site as usize).unique().collect_vec()
        };
        let (mut runs, mut chosen) = (runs.into_iter().map(|row| (sites(&row), row)).collect_vec(), Vec::new());
        while let Some(best) = runs.iter().position_min_by_key(|(new, _)| std::cmp::Reverse(new.len())) {
            let (new, row) = runs.remove(best);
            new.iter().for_each(|&site| ran[site] = true);
            runs.retain_mut(|(sites, _)| (sites.retain(|&site| !ran[site]), !sites.is_empty()).1);
            let lines =
                new.iter().map(|&site| self.sources.locate(self.site(site).0).line).sorted().dedup().collect_vec();
            let description =
                format!("covers line{} {}", if lines.len() == 1 { "" } else { "s" }, lines.iter().join(", "));
            chosen.push(PropertyReport {
                name: format!("test_{}", chosen.len() + 1),
                verdict: Verdict::Allowed,
                description: Some(description),
                ..row
            });
        }
        chosen
    }

    /// Where a site is, and what to call it.
    fn site(&self, site: usize) -> (Span, String) {
        match self.typed.sites.arm(site) {
            Some((_, Some(code))) => (code, "this branch".into()),
            Some(((subject, _), None)) => {
                (subject, format!("the branch of `{}` that does nothing", self.sources.quote(subject)))
            }
            None => (self.typed.rules[site].span, format!("`{}`", self.typed.rules[site].name)),
        }
    }
}
