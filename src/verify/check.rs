//! `check`: one exploration that decides every property.

use super::describe::Run;
use super::outcome::{PropertyReport, Report, Statistics, Trace, Verdict, Warning};
use super::plan::{Method, Plan};
use super::replay::{Replayed, Replayer};
use crate::eval::{Builtin, Evaluator, GaveUp};
use crate::explore::{Finding, Goal, Role, Search, Space};
use crate::limits::{Control, Watchdog};
use crate::load::{Diagnostics, Model};
use crate::model::{FaultKind, Formula, Type};
use crate::source::Diagnostic;
use crate::system::System;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// Which reductions a search may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Reduce {
    /// Every one that is sound for the model.
    #[default]
    Auto,
    /// None: counts are the language's own.
    None,
    /// Partial-order reduction only.
    Por,
    /// Symmetry reduction only.
    Symmetry,
}

/// How to check a model.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The declared properties to judge; all, if this is empty. The built-in checks always run.
    pub properties: Vec<String>,
    /// The reductions to use.
    pub reduce: Reduce,
    /// By default, one for each core.
    pub threads: Option<usize>,
    /// Decide everything, and do not stop at the first violation.
    pub keep_going: bool,
    /// Stop on meeting one state more than this.
    pub max_states: Option<u64>,
    /// Stop after this long.
    pub max_time: Option<Duration>,
    /// Stop before the process uses this many bytes. By default, what the machine or its cgroup has free.
    pub max_memory: Option<u64>,
    /// For progress and interrupts.
    pub control: Control,
}

/// A verdict, with its reason and its trace.
#[derive(Clone)]
pub struct Judgement(pub Verdict, pub Option<String>, pub Option<Trace>);

impl Judgement {
    pub fn plain(verdict: Verdict) -> Self {
        Judgement(verdict, None, None)
    }

    pub fn because(verdict: Verdict, reason: impl Into<String>) -> Self {
        Judgement(verdict, Some(reason.into()), None)
    }

    pub fn violated(trace: Trace) -> Self {
        Judgement(Verdict::Violated, None, Some(trace))
    }

    pub fn report(self, name: &str, kind: &'static str, description: Option<String>) -> PropertyReport {
        PropertyReport { name: name.into(), kind, verdict: self.0, description, reason: self.1, trace: self.2 }
    }
}

const STOPPED_EARLY: &str = "the search stopped at the first violation; --keep-going decides the rest";

impl Model {
    /// Explores every interleaving, and judges the properties. It fails only if the model or the options are wrong.
    pub fn check(&self, options: &Options) -> Result<Report, Diagnostics> {
        let started = Instant::now();
        let run = || {
            let plan = Plan::new(&self.typed, &options.properties)?;
            let pool =
                rayon::ThreadPoolBuilder::new().num_threads(options.threads.unwrap_or(0)).stack_size(64 << 20).build();
            let pool = pool.map_err(|error| Diagnostic::error(None, format!("cannot start the threads: {error}")))?;
            Watchdog::guard(&options.control, options.max_time, options.max_memory, |watchdog| {
                pool.install(|| {
                    Check {
                        model: self,
                        options,
                        plan: &plan,
                        watchdog,
                        decided: BTreeMap::new(),
                        builtins: BTreeMap::new(),
                    }
                    .run()
                })
            })
        };
        let (search, properties, warnings) = run().map_err(|error| self.diagnostics(vec![error]))?;
        Ok(self.report(search, properties, warnings, started))
    }

    pub(super) fn report(
        &self,
        search: Statistics,
        properties: Vec<PropertyReport>,
        warnings: Vec<Warning>,
        started: Instant,
    ) -> Report {
        let (typed, before) = (&self.typed, self.warnings());
        let params = typed.params.iter().map(|(param, _)| {
            let value = match (&param.definition.expr.ty, param.value.as_int()) {
                (Type::Bool, Some(value)) => (value != 0).into(),
                (ty, Some(value)) if ty.is_int() => value.into(),
                (ty, _) => param.value.show(ty).into(),
            };
            (param.name.clone(), value)
        });
        let faults = typed.faults.iter().map(|fault| {
            format!(
                "{} {} at most {}",
                if fault.kind == FaultKind::Crash { "crash" } else { "restart" },
                typed.actors[fault.actor].sort.name,
                fault.most
            )
        });
        let before = before.messages().map(|(location, message)| Warning {
            message: message.into(),
            location,
            from_search: false,
        });
        Report {
            file: self.name.clone(),
            params: params.collect(),
            network: typed.network.to_string(),
            faults: faults.collect(),
            search,
            seconds: started.elapsed().as_micros() as f64 / 1e6,
            properties,
            warnings: before.chain(warnings).collect(),
        }
    }
}

struct Check<'a> {
    model: &'a Model,
    options: &'a Options,
    plan: &'a Plan<'a>,
    watchdog: &'a Watchdog,
    /// The plan's items and the built-in checks that are settled without the search's findings.
    decided: BTreeMap<usize, Judgement>,
    builtins: BTreeMap<Builtin, Judgement>,
}

/// How a search ended.
enum End {
    Complete,
    Violation,
    Limit(String),
}

impl<'a> Check<'a> {
    fn reason(&self, gave_up: GaveUp) -> String {
        match gave_up {
            GaveUp::Stopped => self.watchdog.reason().unwrap_or_default(),
            GaveUp::TooLarge(None, message) => message,
            GaveUp::TooLarge(Some(span), message) => format!("{}: {message}", self.model.sources.locate(span)),
        }
    }

    fn law(&mut self, formula: &Formula) -> Judgement {
        let mut evaluator = Evaluator::new(&self.model.typed, self.watchdog.stop.clone());
        let query = evaluator.compile(formula);
        let violated = |note| Judgement::violated(self.model.trace(&Run::starting(None), true, vec![note]));
        match evaluator.holds(&query) {
            Ok(Ok(true)) => Judgement::plain(Verdict::Holds),
            Ok(Ok(false)) => violated(self.model.blame(&mut evaluator, formula, false)),
            Ok(Err(failure)) => self
                .builtins
                .entry(failure.check)
                .insert_entry(violated(self.model.failure_note(&failure)))
                .get()
                .clone(),
            Err(gave_up) => Judgement::because(Verdict::Unknown, self.reason(gave_up)),
        }
    }

    fn run(mut self) -> Result<(Statistics, Vec<PropertyReport>, Vec<Warning>), Diagnostic> {
        let (model, plan) = (self.model, self.plan);
        for (item, (property, method)) in plan.items.iter().enumerate() {
            let judgement = match method {
                Method::Law => self.law(&property.formula),
                Method::Skip(why) => Judgement::because(Verdict::Skipped, *why),
                _ => continue,
            };
            self.decided.insert(item, judgement);
        }
        if model.typed.allow_deadlock {
            self.builtins
                .insert(Builtin::Deadlock, Judgement::because(Verdict::Skipped, "the model says `allow deadlock`"));
        }
        let space = Space::new(System::new(&model.typed, self.watchdog.stop.clone()), &plan.formulas);
        let mut search = Search::new(space, self.watchdog, self.options.max_states.unwrap_or(u64::MAX));
        let end = match search.start() {
            Ok(())
                if search.initial.is_empty()
                    && !search.tally.cuts.contains_key(&None)
                    && !self.has_faulted(&search) =>
            {
                return Err(self.no_start(&search));
            }
            started => started
                .and_then(|()| self.explore(&mut search))
                .unwrap_or_else(|gave_up| End::Limit(self.reason(gave_up))),
        };
        self.watchdog.wind_down();
        let properties = self.judge_all(&mut search, &end);
        let mut warnings = model.cut_warnings(&search);
        if let End::Complete = end {
            warnings.extend(model.unused_warnings(&mut search));
            let unmet =
                plan.premises.iter().filter(|(_, probe, _)| !search.tally.findings.contains_key(&Goal::Probe(*probe)));
            for &(item, _, span) in unmet.filter(|(item, ..)| properties[*item].verdict != Verdict::Violated) {
                warnings.push(model.warning(
                    span,
                    format!(
                        "`{}` is never true, so that part of `{}` is vacuous",
                        model.sources.quote(span),
                        properties[item].name
                    ),
                ));
            }
        }
        let statistics = Statistics {
            states: search.states(),
            transitions: search.tally.transitions,
            depth: search.depth,
            complete: matches!(end, End::Complete),
            cuts: search.tally.cuts.values().sum(),
            growth: if let End::Limit(_) = end { model.growth(&search) } else { Default::default() },
            stopped: if let End::Limit(reason) = end { Some(reason) } else { None },
            ..Statistics::default()
        };
        Ok((statistics, properties, warnings))
    }

    fn has_faulted(&self, search: &Search) -> bool {
        search.tally.findings.keys().any(|goal| matches!(goal, Goal::Builtin(_)))
    }

    fn no_start(&self, search: &Search) -> Diagnostic {
        match search.tally.cuts.keys().next() {
            Some(&span) => Diagnostic::error(span, "no initial state is within the bounds").help("loosen this, or change the initial values"),
            None => Diagnostic::error(self.model.typed.initially.first().map(|condition| condition.expr.span), "the model has no initial state")
                .help("look at `initially`, at any `any` over an empty set, and at `assume` and sends past the capacity in `init`"),
        }
    }

    fn is_violation(&self, goal: Goal) -> bool {
        !matches!(goal, Goal::Probe(probe) if matches!(self.plan.formulas[probe].0, Role::Reachable | Role::Premise))
    }

    fn explore(&mut self, search: &mut Search) -> Result<End, GaveUp> {
        while !search.is_done() {
            let found = || {
                search
                    .tally
                    .findings
                    .iter()
                    .any(|(&goal, finding)| self.is_violation(goal) && search.is_shortest(finding))
            };
            if !self.options.keep_going
                && (found() || self.decided.values().any(|judgement| judgement.0 == Verdict::Violated))
            {
                return Ok(End::Violation);
            }
            search.advance()?;
        }
        Ok(End::Complete)
    }

    fn judge_all(&mut self, search: &mut Search, end: &End) -> Vec<PropertyReport> {
        let mut replayer = Replayer::new(self.model, &self.plan.formulas, &self.watchdog.stop);
        let mut reports = Vec::new();
        for (item, (property, method)) in self.plan.items.iter().enumerate() {
            let judgement = match (self.decided.remove(&item), method) {
                (Some(judgement), _) => judgement,
                (None, &Method::Probe(probe)) => self.judge(Goal::Probe(probe), search, &mut replayer, end),
                (None, _) => end.open(),
            };
            reports.push(judgement.report(&property.name, property.kind.keyword(), property.doc.clone()));
        }
        for check in Builtin::ALL {
            let judgement = self
                .builtins
                .remove(&check)
                .unwrap_or_else(|| self.judge(Goal::Builtin(check), search, &mut replayer, end));
            reports.push(judgement.report(check.name(), "builtin", None));
        }
        reports
    }

    fn judge(&self, goal: Goal, search: &mut Search, replayer: &mut Replayer, end: &End) -> Judgement {
        let role = if let Goal::Probe(probe) = goal { self.plan.formulas[probe].0 } else { Role::Invariant };
        let has_cuts = !search.tally.cuts.is_empty();
        if let Some(&finding) = search.tally.findings.get(&goal) {
            return match self.trace(goal, finding, search, replayer) {
                Ok(Some(trace)) => Judgement(
                    if role == Role::Reachable { Verdict::Holds } else { Verdict::Violated },
                    None,
                    Some(trace),
                ),
                Ok(None) => Judgement::because(
                    Verdict::Unknown,
                    "a trace was found, but it does not replay; this is a fault in actproof",
                ),
                Err(gave_up) => Judgement::because(
                    Verdict::Unknown,
                    format!("a trace was found, but not replayed: {}", self.reason(gave_up)),
                ),
            };
        }
        match (end, role) {
            (End::Violation | End::Limit(_), _) => end.open(),
            (_, Role::Reachable) if has_cuts => {
                Judgement::because(Verdict::Unknown, "it was not reached, but some steps were cut")
            }
            (_, Role::Reachable) => Judgement::because(Verdict::Violated, "no reachable state satisfies it"),
            (_, Role::Quiescent) if !search.tally.rests => {
                Judgement::because(Verdict::Unknown, "no state is at rest, so nothing was checked")
            }
            _ => Judgement::plain(if has_cuts { Verdict::Bounded } else { Verdict::Holds }),
        }
    }

    fn trace(&self, goal: Goal, finding: Finding, search: &mut Search, replayer: &mut Replayer) -> Replayed<Trace> {
        let Some(end) = finding.state else {
            return Ok(replayer.at_start(goal)?.map(|(run, notes)| self.model.trace(&run, true, notes)));
        };
        let path = search.path_to(end)?;
        let Some(mut run) = replayer.follow(path.len(), &mut |state, at| Ok(*state == search.state(path[at])))? else {
            return Ok(None);
        };
        let notes = replayer.finish(goal, finding.by_step, &mut run)?;
        Ok(notes.map(|notes| self.model.trace(&run, search.is_shortest(&finding), notes)))
    }
}

impl End {
    /// The verdict on what the search has not settled.
    fn open(&self) -> Judgement {
        Judgement::because(Verdict::Unknown, if let End::Limit(reason) = self { reason } else { STOPPED_EARLY })
    }
}
