//! From what the engines have found to verdicts.

use super::describe::Run;
use super::outcome::{PropertyReport, Trace, Verdict};
use super::plan::{Method, Plan};
use super::replay::{Replayed, Replayer};
use crate::eval::{Builtin, Evaluator, GaveUp};
use crate::explore::{Finding, Goal, Role, Search, Tally};
use crate::limits::Watchdog;
use crate::load::Model;
use crate::model::Formula;
use crate::system::State;
use itertools::Itertools;
use std::collections::BTreeMap;

/// A verdict, with its reason and its trace.
#[derive(Clone)]
pub struct Judgement {
    pub verdict: Verdict,
    pub reason: Option<String>,
    pub trace: Option<Trace>,
    /// A counterexample was found, but could not be replayed.
    pub is_unreplayed: bool,
}

impl Judgement {
    pub fn plain(verdict: Verdict) -> Self {
        Judgement { verdict, reason: None, trace: None, is_unreplayed: false }
    }

    pub fn because(verdict: Verdict, reason: impl Into<String>) -> Self {
        Judgement { reason: Some(reason.into()), ..Judgement::plain(verdict) }
    }

    pub fn shown(verdict: Verdict, trace: Trace) -> Self {
        Judgement { trace: Some(trace), ..Judgement::plain(verdict) }
    }

    pub fn violated(trace: Trace) -> Self {
        Judgement::shown(Verdict::Violated, trace)
    }

    /// `stopped` is why the replay did not finish. With none, it has finished and does not bear the trace out.
    pub fn unreplayed(stopped: Option<String>) -> Self {
        let reason = match stopped {
            Some(reason) => format!("a trace was found, but not replayed: {reason}"),
            None => "a trace was found, but it does not replay; this is a fault in actproof".into(),
        };
        Judgement { is_unreplayed: true, ..Judgement::because(Verdict::Unknown, reason) }
    }

    pub fn report(self, name: &str, kind: &'static str, description: Option<String>) -> PropertyReport {
        PropertyReport {
            name: name.into(),
            kind,
            verdict: self.verdict,
            expected: None,
            description,
            reason: self.reason,
            holds_for: None,
            seconds: None,
            trace: self.trace,
            is_unreplayed: self.is_unreplayed,
        }
    }
}

/// How a search ended.
pub enum End {
    Complete,
    Violation,
    Limit(String),
}

pub struct Judge<'a> {
    pub(super) model: &'a Model,
    pub(super) plan: &'a Plan<'a>,
    pub(super) watchdog: &'a Watchdog,
    /// The plan's items that are settled other than by the search's findings.
    pub(super) decided: BTreeMap<usize, Judgement>,
    /// `None` if it did not replay.
    pub(super) traces: BTreeMap<Goal, Result<Option<Trace>, String>>,
}

impl<'a> Judge<'a> {
    /// Judges what needs no search.
    pub fn new(model: &'a Model, plan: &'a Plan<'a>, watchdog: &'a Watchdog) -> Self {
        let mut judge = Judge { model, plan, watchdog, decided: BTreeMap::new(), traces: BTreeMap::new() };
        for (item, (property, method)) in plan.items.iter().enumerate() {
            let judgement = match method {
                Method::Law => judge.law(&property.formula),
                Method::Skip(why) => Judgement::because(Verdict::Skipped, *why),
                _ => continue,
            };
            judge.decided.insert(item, judgement);
        }
        judge
    }

    pub fn reason(&self, gave_up: GaveUp) -> String {
        self.model.reason(gave_up, self.watchdog)
    }

    fn law(&mut self, formula: &Formula) -> Judgement {
        let mut evaluator = Evaluator::new(&self.model.typed, self.watchdog.stop.clone());
        let query = evaluator.compile(formula);
        let trace = |note| self.model.trace(Run::starting(None), true, vec![note]);
        match evaluator.holds(&query) {
            Ok(Ok(true)) => Judgement::plain(Verdict::Holds),
            Ok(Ok(false)) => Judgement::violated(trace(self.model.blame(&mut evaluator, formula, false))),
            Ok(Err(failure)) => {
                let trace = trace(self.model.failure_note(&failure));
                self.traces.insert(Goal::Builtin(failure.check), Ok(Some(trace.clone())));
                Judgement::violated(trace)
            }
            Err(gave_up) => Judgement::because(Verdict::Unknown, self.reason(gave_up)),
        }
    }

    pub(super) fn role(&self, goal: Goal) -> Role {
        match goal {
            Goal::Probe(probe) => self.plan.formulas[probe].0,
            Goal::Builtin(_) => Role::Invariant,
            Goal::Site(_) => Role::Reachable,
        }
    }

    /// Whether the search may stop: at a violation that is not expected or, after one that is, when all else is
    /// settled too, or expected to stay `unknown`.
    pub fn has_violation(&self, search: &Search) -> bool {
        if !self.plan.sought.is_clear() {
            return self.plan.sought.ones().all(|site| search.tally.findings.contains_key(&Goal::Site(site as u32)));
        }
        if search.tally.findings.is_empty() && self.decided.is_empty() {
            return false;
        }
        let is_found = |goal| search.tally.findings.get(&goal).is_some_and(|finding| search.is_settled(finding));
        let declared = self.plan.items.iter().enumerate().map(|(item, (property, method))| match method {
            &Method::Probe(probe) if is_found(Goal::Probe(probe)) => (
                property.name.as_str(),
                Some(if self.role(Goal::Probe(probe)) == Role::Reachable { Verdict::Holds } else { Verdict::Violated }),
            ),
            _ => (property.name.as_str(), self.decided.get(&item).map(|judgement| judgement.verdict)),
        });
        let builtin = |check| match check {
            _ if is_found(Goal::Builtin(check)) => Some(Verdict::Violated),
            Builtin::Deadlock if self.model.typed.allow_deadlock => Some(Verdict::Skipped),
            _ => None,
        };
        let so_far = declared.chain(Builtin::ALL.map(|check| (check.name(), builtin(check))));
        let (mut is_violated, mut is_awaited) = (false, false);
        for (name, verdict) in so_far {
            match (verdict, self.model.expected(name)) {
                (Some(Verdict::Violated), Some(Verdict::Violated)) => is_violated = true,
                (Some(Verdict::Violated), _) => return true,
                (None, expected) if expected != Some(Verdict::Unknown) => is_awaited = true,
                _ => {}
            }
        }
        is_violated && !is_awaited
    }

    /// The goals whose traces may not be the shortest.
    pub fn traced_goals(&self) -> Vec<Goal> {
        self.traces
            .iter()
            .filter(|(_, trace)| !matches!(trace, Ok(Some(Trace { shortest: true, .. }))))
            .map(|(goal, _)| *goal)
            .collect()
    }

    /// Replays the search's findings, but for those that have a shortest trace already.
    pub fn traces(&mut self, search: &mut Search) {
        let mut replayer = None;
        for (goal, finding) in search.tally.findings.clone() {
            if !self.role(goal).is_premise()
                && !matches!(self.traces.get(&goal), Some(Ok(Some(Trace { shortest: true, .. }))))
            {
                let replayer =
                    replayer.get_or_insert_with(|| Replayer::new(self.model, &self.plan.formulas, &self.watchdog.stop));
                // A limit that is reached now has nothing left to stop.
                let trace = self
                    .trace(goal, finding, search, replayer)
                    .or_else(|_| (self.watchdog.wind_down(), self.trace(goal, finding, search, replayer)).1);
                self.traces.insert(goal, trace.map_err(|gave_up| self.reason(gave_up)));
            }
        }
    }

    fn trace(&self, goal: Goal, finding: Finding, search: &mut Search, replayer: &mut Replayer) -> Replayed<Trace> {
        let Some(end) = finding.state else {
            return Ok(replayer.at_start(goal)?.map(|(run, notes)| self.model.trace(run, true, notes)));
        };
        let is_shortest = search.is_settled(&finding) && !search.has_reordered();
        let (Some(path), mut worker) = (search.path_to(end, finding)?, search.space.worker(false)) else {
            return Ok(None);
        };
        let mut same = |state: &State, at: usize| {
            search.key_for(state, &mut worker).map(|key| key == search.space.system.layout.pack(&path[at]))
        };
        let Some(mut run) = replayer.follow(path.len(), &mut same)? else { return Ok(None) };
        loop {
            if let Some(notes) = replayer.finish(goal, finding.by_step, &mut run)? {
                let is_shortest = is_shortest || run.steps.is_empty();
                return Ok(Some(self.model.trace(run, is_shortest, notes)));
            }
            if !replayer.clear_one(&mut run, |state| same(state, path.len() - 1))? {
                return Ok(None);
            }
        }
    }

    pub fn verdicts(&mut self, tally: &Tally, end: &End) -> Vec<PropertyReport> {
        let mut reports = Vec::new();
        for (item, (property, method)) in self.plan.items.iter().enumerate() {
            let judgement = match (self.decided.remove(&item), method) {
                (Some(judgement), _) => judgement,
                (None, &Method::Probe(probe)) => self.verdict(Goal::Probe(probe), tally, end),
                (None, _) => end.open(),
            };
            reports.push(judgement.report(&property.name, property.kind.keyword(), property.doc.clone()));
        }
        for check in Builtin::ALL {
            let judgement = match check {
                Builtin::Deadlock if self.model.typed.allow_deadlock => {
                    Judgement::because(Verdict::Skipped, "the model says `allow deadlock`")
                }
                _ => self.verdict(Goal::Builtin(check), tally, end),
            };
            reports.push(judgement.report(check.name(), "builtin", None));
        }
        let sites = self
            .plan
            .sought
            .ones()
            .map(|site| self.verdict(Goal::Site(site as u32), tally, end).report("", "test", None));
        reports.extend(sites.collect_vec());
        reports
    }

    fn verdict(&mut self, goal: Goal, tally: &Tally, end: &End) -> Judgement {
        let (role, has_cuts) = (self.role(goal), !tally.cuts.is_empty());
        match (self.traces.remove(&goal), end, role) {
            (Some(Ok(Some(trace))), _, Role::Reachable) => Judgement::shown(Verdict::Holds, trace),
            (Some(Ok(Some(trace))), ..) => Judgement::violated(trace),
            (Some(Err(reason)), ..) => Judgement::unreplayed(Some(reason)),
            // A search that was stopped may have rested on a guess that is now refuted.
            (Some(Ok(None)), End::Limit(reason), _) => Judgement::unreplayed(Some(reason.clone())),
            (Some(Ok(None)), ..) => Judgement::unreplayed(None),
            (None, End::Limit(_) | End::Violation, _) => end.open(),
            (.., Role::Reachable) if has_cuts => {
                Judgement::because(Verdict::Unknown, "it was not reached, but some steps were cut")
            }
            (.., Role::Reachable) => Judgement::because(Verdict::Violated, "no reachable state satisfies it"),
            (.., Role::Quiescent) if !tally.rests => {
                Judgement::because(Verdict::Unknown, "no state is at rest, so nothing was checked")
            }
            _ => Judgement::plain(if has_cuts { Verdict::Bounded } else { Verdict::Holds }),
        }
    }
}

impl End {
    pub fn limit(&self) -> Option<String> {
        if let End::Limit(reason) = self { Some(reason.clone()) } else { None }
    }

    /// The verdict on what the search has not settled.
    fn open(&self) -> Judgement {
        let early = "the search stopped at the first violation; --keep-going decides the rest";
        Judgement::because(Verdict::Unknown, if let End::Limit(reason) = self { reason } else { early })
    }
}
