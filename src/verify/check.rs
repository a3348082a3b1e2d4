//! `check`: one exploration that decides every property.

use super::attempt::{Abandoned, Attempt};
use super::choice::Choice;
use super::cluster::Cluster;
use super::outcome::{PropertyReport, Report, Warning};
use super::plan::{Method, Plan, select};
use crate::limits::{Control, Watchdog};
use crate::load::{Diagnostics, Model};
use crate::model::{Expr, FaultKind, Parametric, Params, Type};
use crate::reduce::{Reason, Reduction};
use crate::source::Diagnostic;
use fixedbitset::FixedBitSet;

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
    /// Stop once the states this many steps from the start have been tested.
    pub max_depth: Option<u32>,
    /// Stop after this long.
    pub max_time: Option<Duration>,
    /// Stop before the process uses this many bytes. By default, what the machine or its cgroup has free.
    pub max_memory: Option<u64>,
    /// For progress and interrupts.
    pub control: Control,
    /// For `check`: the processes to share the search with, which must all make the same call with the cluster's `control`.
    pub cluster: Option<Cluster>,
}

/// What a search is for.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    Check,
    /// No user reads its report.
    Glance,
    /// It also looks for a run to each of these sites, and reports those last.
    Cover(&'a FixedBitSet),
}

impl Model {
    /// Explores every interleaving, and judges the properties. It fails only if the model or the options are wrong.
    pub fn check(&self, options: &Options) -> Result<Report, Diagnostics> {
        options.cluster.iter().for_each(|cluster| cluster.confirm(self, options));
        self.search(options, Purpose::Check)
    }

    /// A check whose findings are all that is wanted of it.
    pub(crate) fn glance(&self, options: &Options) -> Result<Report, Diagnostics> {
        self.search(options, Purpose::Glance)
    }

    /// Refuses a model in which nothing can happen. It is for a command that has no property to judge.
    pub(crate) fn require_steps(&self) -> Result<(), Diagnostic> {
        if self.typed.facts.is_active {
            return Ok(());
        }
        let message =
            format!("{} has nothing to run or judge: no action, no `init` and no property for this command", self.name);
        Err(Diagnostic::error(None, message).help("add one; `actproof new` writes a model to start from"))
    }

    /// The same, unless the plan has something to judge.
    pub(super) fn require_work(&self, plan: &Plan) -> Result<(), Diagnostic> {
        if plan.items.iter().all(|(_, method)| matches!(method, Method::Skip(_))) {
            self.require_steps()
        } else {
            Ok(())
        }
    }

    pub(super) fn search(&self, options: &Options, purpose: Purpose) -> Result<Report, Diagnostics> {
        let sought = if let Purpose::Cover(sites) = purpose { sites } else { &FixedBitSet::new() };
        self.within_limits(options, |watchdog| {
            let mut choice = Choice::new(&self.typed, &select(&self.typed, &options.properties)?, options);
            for reduction in [Reduction::DeadMessages, Reduction::Cone].into_iter().filter(|_| !sought.is_clear()) {
                choice.rule_out(reduction, Reason::plain("it would hide some code"));
            }
            loop {
                let plan = Plan {
                    sought: sought.clone(),
                    ..Plan::new(&self.typed, &options.properties, &choice.symmetry.pinned)?
                };
                if !matches!(purpose, Purpose::Glance) {
                    self.require_work(&plan)?;
                }
                match Attempt::new(self, options, &plan, &mut choice, watchdog).run(purpose) {
                    Ok(report) => return Ok(report),
                    Err(Abandoned::BadInput(error)) => return Err(error),
                    Err(Abandoned::Unsuitable(reduction, reason)) => choice.rule_out(reduction, reason),
                }
            }
        })
    }

    /// Runs `work` on the threads, and under the limits on time and memory, that the options ask for.
    pub(crate) fn within_limits<T: Send>(
        &self,
        options: &Options,
        work: impl FnOnce(&Watchdog) -> Result<T, Diagnostic> + Send,
    ) -> Result<T, Diagnostics> {
        let guarded = |pool| Watchdog::guard(&pool, &options.control, options.max_time, options.max_memory, work);
        crate::limits::thread_pool(options.threads.or(options.cluster.as_ref().map(Cluster::threads)))
            .and_then(guarded)
            .map_err(|error| self.diagnostics(vec![error]))
    }

    pub(crate) fn report(&self, properties: Vec<PropertyReport>, warnings: Vec<Warning>, started: Instant) -> Report {
        self.report_for(Params::NONE, properties, warnings, started)
    }

    /// A report in which the `open` params stand for any value.
    pub(crate) fn report_for(
        &self,
        open: &Params,
        mut properties: Vec<PropertyReport>,
        warnings: Vec<Warning>,
        started: Instant,
    ) -> Report {
        for property in &mut properties {
            let is_excused =
                property.verdict == super::Verdict::Skipped && self.judged_elsewhere.contains(&property.name);
            property.expected = self.expected(&property.name).filter(|_| !is_excused);
        }
        let number = |value: &Parametric<usize>, written: &Expr| {
            value.fixed(open).map_or_else(|| self.sources.quote(written.span), usize::to_string)
        };
        let (typed, before) = (&self.typed, self.warnings());
        let params = typed.params.iter().map(|(param, _)| {
            let value = match (&param.definition.expr.ty, param.value.given().as_int()) {
                (Type::Bool, Some(value)) => (value != 0).into(),
                (ty, Some(value)) if ty.is_int() => value.into(),
                (ty, _) => param.value.given().show(ty).into(),
            };
            (param.name.clone(), value)
        });
        let faults = typed.faults.iter().map(|fault| {
            format!(
                "{} {} at most {}",
                if fault.kind == FaultKind::Crash { "crash" } else { "restart" },
                typed.actors[fault.actor].sort.name,
                number(&fault.most, &fault.written_most)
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
            network: typed.network.describe(number),
            faults: faults.collect(),
            search: None,
            proof: None,
            sample: None,
            model: self.clone(),
            ran: None,
            seconds: started.elapsed().as_micros() as f64 / 1e6,
            properties,
            warnings: before.chain(warnings).collect(),
        }
    }
}
