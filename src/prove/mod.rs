//! `prove`: the largest inductive set of invariants, and what follows from it.

#[cfg(test)]
mod conformance;
mod contracts;
mod delays;
mod infer;
mod prover;
mod refute;
mod scope;
mod search;
mod sizes;
mod snapshot;

use crate::describe;
use crate::eval::Builtin;
use crate::goals::select;
use crate::limits::{Budget, Control};
use crate::load::{Diagnostics, Loaded};
use crate::model::{Params, PropertyKind};
use crate::outcome::{Proof, Report};
use crate::smt::Solver;
use crate::source::Diagnostic;
use itertools::Itertools;
use prover::{CHECKS, Failure, Job, PATIENT, Prover, QUICK, jobs_of};
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// How to prove a model.
#[derive(Clone, Debug, Default)]
pub struct ProveOptions {
    /// The declared properties to report; all, if this is empty. Every invariant is still proved and used.
    pub properties: Vec<String>,
    /// The params that stand for every value that their `where` allows.
    pub for_all: Vec<String>,
    /// Search for real traces of up to this many steps to what is not proved.
    pub depth: u32,
    /// Look for the helper invariants that the chosen properties need.
    pub infer: bool,
    /// Give up after this long.
    pub max_time: Option<Duration>,
    /// How many queries run at once. By default, one for each core.
    pub threads: Option<usize>,
    /// The solver to run. By default, our own copy of Z3, else the one on `PATH`, else a new copy from pip.
    pub solver: Option<PathBuf>,
    /// Never install a solver.
    pub offline: bool,
    /// A folder to write each query to.
    pub emit_smt: Option<PathBuf>,
    /// For progress and interrupts.
    pub control: Control,
    /// Told when a solver is being installed.
    pub on_notice: Option<fn(&str)>,
}

/// Proves the invariants by induction. It fails only if the model or the options are wrong, or there is no solver.
pub fn prove(model: &Loaded, options: &ProveOptions) -> Result<Report, Diagnostics> {
    let started = Instant::now();
    let open: Params = options.for_all.iter().cloned().collect();
    let run = || {
        let chosen = provable(model, options)?;
        let say = options.on_notice.unwrap_or(|_| {});
        let solver = Solver::find(options.solver.as_deref(), !options.offline, &say)
            .map_err(|message| Diagnostic::error(None, message))?;
        let pool = crate::limits::thread_pool(options.threads)?;
        Budget::guard(&pool, &options.control, options.max_time, None, |budget| {
            let mut prover = Prover::new(model, options, &open, &solver, budget, chosen);
            prover.run()?;
            if options.depth > 0 {
                prover.search_for_traces(Some(options.depth));
            }
            let helpers = if options.infer { prover.infer() } else { Default::default() };
            let loops = helpers
                .loops
                .iter()
                .map(|(condition, text)| describe::note(model, format!("invariant {text}"), *condition));
            let proof = Proof {
                audit: is_audited().then(|| prover.audit()),
                hard_queries: prover.hard_queries(),
                solver: solver.path.display().to_string(),
                queries: prover.queries,
                inferred: helpers.lines(model),
                loop_invariants: loops.collect(),
            };
            prover.cannot_write.take().map_or(Ok(()), Err)?;
            Ok((prover.verdicts(), proof))
        })
    };
    let (properties, proof) = run().map_err(|error| model.diagnostics(vec![error]))?;
    Ok(Report { proof: Some(proof), ..Report::new(model, &open, properties, started).with_expectations() })
}

fn provable(model: &Loaded, options: &ProveOptions) -> Result<Vec<usize>, Diagnostic> {
    let names = || model.typed.params.iter().map(|(param, _)| &param.name);
    if let Some(name) = options.for_all.iter().find(|name| !names().contains(name)) {
        return Err(Diagnostic::error(None, format!("the model has no param called `{name}`")).suggest(name, names()));
    }
    let chosen = select(&model.typed, &options.properties)?;
    let properties = chosen.iter().map(|&id| &model.typed.properties[id]);
    let beyond = properties.clone().filter(|property| !is_provable(property.kind));
    let mut beyond = beyond.map(|property| property.name.as_str()).chain([Builtin::Deadlock.name()]);
    if let Some(name) = beyond.find(|name| options.properties.iter().any(|asked| asked == name)) {
        return Err(Diagnostic::error(None, format!("`prove` cannot judge `{name}`")).help("use `check`"));
    }
    let can_judge_any = properties.clone().any(|property| is_provable(property.kind));
    if let Some(first) = properties.clone().next().filter(|_| !can_judge_any) {
        return Err(Diagnostic::error(first.span, "`prove` can judge none of the model's properties")
            .help("use `check` or, for the built-in checks alone, `--property assertion`"));
    }
    if chosen.is_empty() && contracts::contracted(&model.typed).is_empty() {
        crate::verify::require_steps(model)?;
    }
    Ok(chosen)
}

/// A debug build can leave the audit out, so that tests see the encoding's own verdicts.
fn is_audited() -> bool {
    !cfg!(debug_assertions) || std::env::var_os("ACTPROOF_NO_AUDIT").is_none()
}

pub fn is_provable(kind: PropertyKind) -> bool {
    matches!(kind, PropertyKind::Invariant | PropertyKind::Step | PropertyKind::Law | PropertyKind::Refines)
}
