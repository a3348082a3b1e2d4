//! Real traces, from the explicit search at small sizes: for `--depth`, before inference, and to audit a proof.

use super::refute::judgement;
use super::{CHECKS, Prover};
use crate::engine::{Options, Reduce, Simulation};
use crate::eval::{Builtin, Cause};
use crate::limits::Control;
use crate::load::Loaded;
use crate::model::{Expr, Property, PropertyKind};
use crate::outcome::{Audit, Judgement, Reason, Trace, Verdict};
use crate::smt::Goal;
use crate::verify;
use itertools::Itertools;
use std::time::{Duration, Instant};

/// How hard to look at one size.
#[derive(Clone, Copy)]
struct Effort {
    depth: u32,
    states: u64,
    /// Random runs, made if the search does not finish.
    runs: u64,
}

/// Inference first looks this hard for a violation.
const GLANCE: Effort = Effort { depth: 100, states: 50_000, runs: 500 };
const AUDIT: Effort = Effort { depth: 60, states: 5_000, runs: 100 };
const DEPTH_STATES: u64 = 20_000_000;

const AUDIT_SIZES: usize = 10;
const AUDIT_TIME: Duration = Duration::from_millis(600);

/// Whether the search can judge a property that `prove` can.
fn is_searched(property: &Property) -> bool {
    super::is_provable(property.kind) && !property.formula.expr.contains(&Expr::is_infinite)
}

fn has_cause(trace: &Trace, cause: Cause) -> bool {
    trace.explanation.iter().any(|note| note.cause == Some(cause))
}

impl Prover<'_> {
    /// The violations of some goals that a search finds, and then random runs.
    fn violations(&self, model: &Loaded, goals: &[Goal], effort: Effort, limits: Options) -> Vec<(Goal, Trace)> {
        let started = Instant::now();
        let is_wanted =
            |&&goal: &&Goal| !matches!(goal, Goal::Property(id) if !is_searched(&model.typed.properties[id]));
        let goals = goals.iter().filter(is_wanted).copied().collect_vec();
        let names = goals.iter().map(|&goal| self.name(goal)).chain([Builtin::Runtime.name()]);
        let mut options = Options {
            properties: names.map(String::from).collect(),
            reduce: Reduce::Symmetry,
            keep_going: true,
            max_depth: Some(effort.depth),
            max_states: Some(effort.states),
            threads: self.options.threads,
            ..limits
        };
        let max_time = options.max_time;
        options.max_time = max_time.map(|time| if effort.runs > 0 { time / 2 } else { time });
        let mut reports = Vec::from_iter(verify::glance(model, &options).ok());
        if effort.runs > 0 && reports.iter().flat_map(|report| &report.search).any(|search| !search.complete) {
            options.max_time = max_time.map(|time| time.saturating_sub(started.elapsed()));
            reports.extend(verify::simulate(model, &options, Simulation { seed: 0, runs: Some(effort.runs) }).ok());
        }
        let trace = |goal| reports.iter().find_map(|report| report.property(self.name(goal))?.trace.clone());
        let traces = goals.into_iter().filter_map(|goal| Some((goal, trace(goal)?)));
        // The solver's integers do not overflow.
        traces.filter(|(_, trace)| !has_cause(trace, Cause::Overflow)).collect()
    }

    /// The violations that `check` finds within `depth` steps or, with none, that a short check or a simulation finds.
    pub(super) fn real_traces(&self, model: &Loaded, depth: Option<u32>) -> Vec<(Goal, Trace)> {
        let kinds = [PropertyKind::Invariant, PropertyKind::Step, PropertyKind::Refines];
        let safety = kinds.into_iter().flat_map(|kind| model.typed.properties_of(kind)).map(Goal::Property);
        let limits =
            Options { max_time: self.budget.time_left(), control: self.options.control.clone(), ..Options::default() };
        let effort = depth.map_or(GLANCE, |depth| Effort { depth, states: DEPTH_STATES, runs: 0 });
        let mut found = self.violations(model, &safety.chain(CHECKS).collect_vec(), effort, limits);
        found.retain(|(_, trace)| depth.is_none_or(|depth| trace.steps.len() <= depth as usize));
        found
    }

    /// Bounded model checking, for the goals that are not proved.
    pub(super) fn search_for_traces(&mut self, depth: Option<u32>) {
        let is_open = |judgement: &Judgement| judgement.verdict != Verdict::Violated;
        for (sizes, small) in if self.failed.is_empty() { Vec::new() } else { self.small_sizes() } {
            if !self.failed.values().any(is_open) || self.budget.is_spent() {
                return;
            }
            for (goal, trace) in self.real_traces(&small, depth) {
                if self.failed.get(&goal).is_some_and(is_open) {
                    self.failed.insert(goal, judgement(Verdict::Violated, trace, &small, &sizes));
                }
            }
        }
    }

    /// Looks briefly for a run that breaks what has been proved. With one, the encoding is wrong, and no proof stands.
    pub(super) fn audit(&mut self) -> Audit {
        let deadline = Instant::now() + AUDIT_TIME;
        let is_claimed =
            |&id: &usize| self.chosen.contains(&id) && super::is_provable(self.model.typed.properties[id].kind);
        let claimed = (0..self.model.typed.properties.len()).filter(is_claimed).map(Goal::Property).chain(CHECKS);
        let proved = claimed.filter(|goal| !self.failed.contains_key(goal)).collect_vec();
        let is_in_time = |_: &_| !proved.is_empty() && Instant::now() < deadline - AUDIT_TIME / 2;
        let sizes = self.varied_sizes().take_while(is_in_time).take(AUDIT_SIZES).collect_vec();
        let mut refuted = Vec::new();
        for (done, (values, small)) in sizes.iter().enumerate() {
            let share = deadline.saturating_duration_since(Instant::now()) / (sizes.len() - done) as u32;
            // It is short, so it runs even after an interrupt.
            let limits = Options { max_time: Some(share), control: Control::default(), ..Options::default() };
            let found = self.violations(small, &proved, AUDIT, limits).into_iter();
            // A loop may well end after more turns than the search allows.
            let found = found.filter(|(_, trace)| !has_cause(trace, Cause::Endless));
            refuted.extend(found.map(|(goal, trace)| (goal, judgement(Verdict::Violated, trace, small, values))));
            if !refuted.is_empty() {
                break;
            }
        }
        if refuted.is_empty() {
            return Audit::Passed;
        }
        let doubted = Judgement::unknown(Reason::AuditFailed);
        self.failed.extend(proved.iter().map(|&goal| (goal, doubted.clone())));
        for (goal, mut judgement) in refuted {
            let sizes = judgement.reason.take().map_or(String::new(), |sizes| format!(" {sizes}"));
            judgement.reason =
                Some(format!("it was proved, but this run{sizes} breaks it; this is a fault in actproof").into());
            self.failed.insert(goal, judgement);
        }
        Audit::Failed
    }
}
