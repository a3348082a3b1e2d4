//! `check`, `simulate` and `tests`: sets an engine its task, and makes the verdicts from what it finds.

mod cover;
mod judge;
mod vacuity;

pub use cover::tests;

use crate::engine::{Engine, Explicit, Finding, Options, Random, Simulation, Standing, Task};
use crate::eval::Builtin;
use crate::goals::{self, Subject};
use crate::limits::Budget;
use crate::load::{Diagnostics, Loaded};
use crate::model::{Expr, Params, PropertyKind};
use crate::outcome::{Judgement, Reason, Report, Verdict};
use crate::replay::Replayer;
use crate::semantics::Run;
use crate::source::Diagnostic;
use fixedbitset::FixedBitSet;
use itertools::Itertools;
use std::collections::BTreeMap;

/// When an engine may stop before it has seen everything.
#[derive(Clone, Copy)]
enum Patience {
    /// Never.
    KeepGoing,
    /// At a violation that the spec does not expect. After one that it does: when all else is settled too, or
    /// expected to stay `unknown`.
    UntilSurprise,
    /// At any violation.
    UntilViolation,
    /// When each site has a run.
    UntilCovered,
}

/// What one call is to judge.
struct Inquiry<'a> {
    model: &'a Loaded,
    /// The rows of the report, in order.
    subjects: Vec<Subject>,
    /// Those that need no engine.
    decided: BTreeMap<Subject, Judgement>,
    patience: Patience,
    /// The run to go on from.
    from: Option<&'a Run>,
}

/// Explores every interleaving, and judges the properties.
pub fn check(model: &Loaded, options: &Options) -> Result<Report, Diagnostics> {
    #[cfg(feature = "cluster")]
    if let Some(cluster) = &options.cluster {
        let Options { properties, reduce, keep_going, max_states, max_depth, from, .. } = options;
        let from = from.as_ref().and_then(|trace| trace.origin.as_ref()?.1.last());
        cluster.confirm(model, &format!("{:?}", (properties, reduce, keep_going, max_states, max_depth, from)));
    }
    options.within_limits(model, |budget| {
        let inquiry = Inquiry::new(model, options, Patience::UntilSurprise)?;
        inquiry.require_work()?;
        inquiry.run(&Explicit { options, diagnoses: true }, budget)
    })
}

/// A check whose verdicts are all that is wanted of it.
pub fn glance(model: &Loaded, options: &Options) -> Result<Report, Diagnostics> {
    options.within_limits(model, |budget| {
        Inquiry::new(model, options, Patience::UntilSurprise)?.run(&Explicit { options, diagnoses: false }, budget)
    })
}

/// Tests the safety properties on random runs.
pub fn simulate(model: &Loaded, options: &Options, simulation: Simulation) -> Result<Report, Diagnostics> {
    options.within_limits(model, |budget| {
        let mut inquiry = Inquiry::new(model, options, Patience::UntilViolation)?;
        inquiry.skip(options, |kind| kind == PropertyKind::Ctl, Reason::ForCheck)?;
        inquiry.require_work()?;
        inquiry.run(&Random { options, simulation }, budget)
    })
}

/// Refuses a model in which nothing can happen. It is for a command that has no property to judge.
pub fn require_steps(model: &Loaded) -> Result<(), Diagnostic> {
    if model.typed.facts.is_active {
        return Ok(());
    }
    let message =
        format!("{} has nothing to run or judge: no action, no `init` and no property for this command", model.name);
    Err(Diagnostic::error(None, message).help("add one; `actproof new` writes a model to start from"))
}

impl<'a> Inquiry<'a> {
    fn new(model: &'a Loaded, options: &'a Options, patience: Patience) -> Result<Self, Diagnostic> {
        let typed = &model.typed;
        let properties = goals::select(typed, &options.properties)?;
        goals::require_finite(typed)?;
        let mut decided = BTreeMap::new();
        if typed.allow_deadlock {
            if options.properties.iter().any(|name| name == Builtin::Deadlock.name()) {
                return Err(Diagnostic::error(
                    None,
                    format!("`deadlock` cannot be checked: {}", Reason::DeadlockAllowed),
                ));
            }
            decided.insert(
                Subject::Builtin(Builtin::Deadlock),
                Judgement::because(Verdict::Skipped, Reason::DeadlockAllowed),
            );
        }
        for &id in properties.iter().filter(|&&id| typed.properties[id].formula.expr.contains(&Expr::is_infinite)) {
            let property = &typed.properties[id];
            if !options.properties.is_empty() {
                let message = format!("`check` cannot judge `{}`: {}", property.name, Reason::ForProve);
                return Err(Diagnostic::error(property.span, message));
            }
            decided.insert(Subject::Property(id), Judgement::because(Verdict::Skipped, Reason::ForProve));
        }
        let subjects =
            properties.into_iter().map(Subject::Property).chain(Builtin::ALL.map(Subject::Builtin)).collect();
        let patience = if options.keep_going { Patience::KeepGoing } else { patience };
        let from = options.from.as_ref().map(|trace| {
            trace
                .origin
                .as_ref()
                .map(|origin| &origin.1)
                .ok_or(Diagnostic::error(None, "the trace has no state to go on from"))
        });
        let mut inquiry = Inquiry { model, subjects, decided, patience, from: from.transpose()? };
        if inquiry.from.is_some() {
            inquiry.skip(options, PropertyKind::is_temporal, Reason::OnlyFromStart)?;
        }
        Ok(inquiry)
    }

    /// Leaves out the properties of some kinds. To name one of them is an error.
    fn skip(
        &mut self,
        options: &Options,
        is_skipped: impl Fn(PropertyKind) -> bool,
        reason: Reason,
    ) -> Result<(), Diagnostic> {
        for id in self.open_properties().into_iter().filter(|&id| is_skipped(self.model.typed.properties[id].kind)) {
            let property = &self.model.typed.properties[id];
            if !options.properties.is_empty() {
                return Err(Diagnostic::error(
                    property.span,
                    format!("`{}` cannot be judged here: {reason}", property.name),
                ));
            }
            self.decided.insert(Subject::Property(id), Judgement::because(Verdict::Skipped, reason.clone()));
        }
        Ok(())
    }

    fn prefix(&self, budget: &Budget) -> Result<Option<Run>, Diagnostic> {
        let Some(run) = self.from else { return Ok(None) };
        let plan = goals::Plan::unreduced(&self.model.typed, &[])?;
        match Replayer::new(self.model, &plan.formulas, budget).repeat(run) {
            Ok(Some(run)) => Ok(Some(run)),
            Ok(None) => {
                Err(Diagnostic::error(None, "the trace to go on from is no run of this model within its bounds"))
            }
            Err(gave_up) => {
                Err(Diagnostic::error(None, crate::describe::stop_reason(self.model, gave_up, budget).to_string()))
            }
        }
    }

    /// The declared properties that are still to be judged.
    fn open_properties(&self) -> Vec<usize> {
        let open = self.subjects.iter().filter(|subject| !self.decided.contains_key(subject));
        open.filter_map(|subject| if let Subject::Property(id) = subject { Some(*id) } else { None }).collect()
    }

    fn require_work(&self) -> Result<(), Diagnostic> {
        if self.open_properties().is_empty() { require_steps(self.model) } else { Ok(()) }
    }

    fn run(mut self, engine: &dyn Engine, budget: &Budget) -> Result<Report, Diagnostic> {
        let model = self.model;
        let (laws, properties): (Vec<usize>, Vec<usize>) =
            self.open_properties().into_iter().partition(|&id| model.typed.properties[id].kind == PropertyKind::Law);
        for id in laws {
            self.decided.extend(judge::law(model, id, budget));
        }
        // A law that was given up might have faulted.
        let untried = self.decided.values().find(|law| law.verdict == Verdict::Unknown).cloned();
        let site = |subject: &Subject| if let Subject::Site(site) = subject { Some(*site as usize) } else { None };
        let sites: FixedBitSet = self.subjects.iter().filter_map(site).collect();
        let is_enough = |standing: &dyn Fn(Subject) -> Standing| self.is_enough(standing);
        let prefix = self.prefix(budget)?;
        let is_from_start = prefix.is_none();
        let on_finding = |subject: Subject, finding: &Finding| {
            budget.control().announce(subject.name(&model.typed), || {
                Some(judge::of(&model.typed, subject, finding.clone(), is_from_start)?.verdict.to_string())
            });
        };
        budget.control().forget_verdicts();
        let mut findings = engine.search(&Task {
            model,
            properties,
            finds_deadlocks: true,
            prefix: prefix.as_ref(),
            on_finding: &on_finding,
            sites: &sites,
            budget,
            is_enough: &is_enough,
        })?;
        findings.vacuous.retain(|_| is_from_start);

        let mut judgement = |subject: &Subject| {
            let own = self
                .decided
                .remove(subject)
                .unwrap_or_else(|| judge::verdict(&model.typed, *subject, &mut findings, is_from_start));
            let can_fault = matches!(subject, Subject::Builtin(Builtin::Assertion | Builtin::Runtime));
            untried
                .clone()
                .filter(|_| can_fault && matches!(own.verdict, Verdict::Holds | Verdict::Bounded))
                .unwrap_or(own)
        };
        let judgements = self.subjects.iter().map(|subject| (*subject, judgement(subject))).collect_vec();
        let vacuous = vacuity::warnings(model, &findings, &judgements);
        let row = |(subject, judgement): (Subject, Judgement)| judgement.of(&model.typed, subject);
        let mut report = Report::new(model, Params::NONE, judgements.into_iter().map(row).collect(), budget.started());
        report.warnings.extend(findings.warnings.into_iter().chain(vacuous));
        report.search = findings.statistics;
        report.sample = findings.sample;
        report.ran = Some(findings.ran);
        // From a trace, no other run judges what this one skips.
        report.model.judged_elsewhere.retain(|_| is_from_start);
        let mut report = report.with_expectations();
        // What a spec expects is not the `unknown` of an interrupt.
        if budget.control().is_interrupted() {
            for row in &mut report.properties {
                row.expected.take_if(|expected| *expected == Verdict::Unknown);
            }
        }
        Ok(report)
    }

    fn is_enough(&self, standing: &dyn Fn(Subject) -> Standing) -> bool {
        let is_refuted =
            |subject| standing(subject) == Standing::Met && !judge::is_witnessed(&self.model.typed, subject);
        match self.patience {
            Patience::KeepGoing => false,
            Patience::UntilViolation => self.subjects.iter().copied().any(is_refuted),
            Patience::UntilCovered => {
                let mut sites = self.subjects.iter().filter(|subject| matches!(subject, Subject::Site(_))).peekable();
                sites.peek().is_some() && sites.all(|site| standing(*site) == Standing::Met)
            }
            Patience::UntilSurprise => {
                let is_violated = |subject: &Subject| match self.decided.get(subject) {
                    Some(decided) => decided.verdict == Verdict::Violated,
                    None => is_refuted(*subject),
                };
                let (violated, others): (Vec<Subject>, Vec<Subject>) =
                    self.subjects.iter().copied().partition(is_violated);
                let is_awaited = |&subject: &Subject| {
                    let is_open = !self.decided.contains_key(&subject) && standing(subject) == Standing::Open;
                    is_open && self.expected(subject) != Some(Verdict::Unknown)
                };
                violated.iter().any(|&subject| self.expected(subject) != Some(Verdict::Violated))
                    || !violated.is_empty() && !others.iter().any(is_awaited)
            }
        }
    }

    fn expected(&self, subject: Subject) -> Option<Verdict> {
        Verdict::expected(self.model, subject.name(&self.model.typed))
    }
}
