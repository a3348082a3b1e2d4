//! `ltl` and `ctl` on the graph that a search has stored.

use crate::describe;
use crate::engine::{Finding, Task};
use crate::explore::{Concrete, Search};
use crate::goals::Plan;
use crate::limits::GaveUp;
use crate::model::PropertyKind;
use crate::outcome::Note;
use crate::replay::{Confirmed, Replay, Replayed, Replayer};
use crate::semantics::State;
use crate::temporal::{self, CtlVerdict, Formula, Graph, Path, Refutation};
use itertools::Itertools;

/// Variables that the search left out may need a few rounds of a loop to come back to where they were.
const MAX_ROUNDS: usize = 64;

/// Adds to `found` what the graph so far can settle of the properties that are `open`.
pub fn decide(
    task: &Task,
    plan: &Plan,
    search: &mut Search,
    max_states: u64,
    is_open: impl Fn(usize) -> bool,
    found: &mut Vec<(usize, Finding)>,
) -> Result<(), GaveUp> {
    let open = plan.temporal().filter(|(id, _)| is_open(*id)).collect_vec();
    if open.is_empty() {
        return Ok(());
    }
    tracing::debug!(states = search.states(), properties = open.len(), "the temporal checks look at the graph");
    let graph = search.graph()?;
    let mut checker = Checker {
        task,
        plan,
        graph: &graph,
        is_complete: search.is_done() && !search.is_full(),
        has_cuts: !search.tally.cuts.is_empty(),
        has_fair_run: None,
        concrete: Concrete::new(search, &graph, max_states),
        replayer: Replayer::new(task.model, &plan.formulas, task.budget),
    };

    for (id, formula) in open {
        let finding = match crate::source::with_stack(|| checker.check(id, formula)) {
            Ok(Some(finding)) => finding,
            Ok(None) => continue,
            Err(GaveUp::Stopped) => return Err(GaveUp::Stopped),
            Err(gave_up) => Finding::Undecided(describe::stop_reason(task.model, gave_up, task.budget).into()),
        };
        found.push((id, finding));
    }
    Ok(())
}

struct Checker<'a, 'm, 'p> {
    task: &'a Task<'a>,
    plan: &'a Plan,
    graph: &'a Graph,
    is_complete: bool,
    has_cuts: bool,
    /// Worked out when it is first needed.
    has_fair_run: Option<bool>,
    concrete: Concrete<'a, 'm, 'p>,
    replayer: Replayer<'a>,
}

impl Checker<'_, '_, '_> {
    /// `None` if the graph has no counterexample, yet what is still unexplored might.
    fn check(&mut self, id: usize, formula: &Formula) -> Result<Option<Finding>, GaveUp> {
        let property = &self.task.model.typed.properties[id];
        let budget = self.task.budget;
        let replayed = if property.kind == PropertyKind::Ltl {
            let Some(path) = temporal::check_ltl(formula, self.graph, &mut self.concrete, budget)? else {
                return self.not_refuted();
            };
            budget.with_grace(|| match self.retrace(&path)? {
                Some(replay) => self.replayer.confirm_ltl(property, formula, self.plan.first_atom, replay),
                None => Ok(None),
            })
        } else {
            match temporal::check_ctl(formula, self.graph, &mut self.concrete, budget)? {
                CtlVerdict::Holds => return Ok(Some(Finding::Holds)),
                CtlVerdict::Undecided => return self.not_refuted(),
                CtlVerdict::Fails(refutation) => budget.with_grace(|| self.confirm_ctl(refutation)),
            }
        };
        Ok(Some(Finding::of(self.task, replayed)))
    }

    fn not_refuted(&mut self) -> Result<Option<Finding>, GaveUp> {
        if !self.is_complete || !self.has_cuts {
            return Ok(self.is_complete.then_some(Finding::Holds));
        }
        if self.has_fair_run.is_none() {
            self.has_fair_run = Some(temporal::has_fair_run(self.graph, &mut self.concrete, self.task.budget)?);
        }
        Ok(self.has_fair_run.map(|has_fair_run| Finding::NotRefuted { has_fair_run }))
    }

    fn confirm_ctl(&mut self, refutation: Refutation) -> Replayed<Confirmed> {
        let model = self.task.model;
        let Some(replay) = self.retrace(&refutation.path)? else { return Ok(None) };
        let part = refutation.part.map(|(span, value, steps)| {
            let place = if steps == 0 { "at the start".into() } else { format!("after step {steps}") };
            let text = format!("`{}` is {value} {place}", model.sources.quote(span));
            Note { values: refutation.names.into_iter().collect(), ..describe::note(model, text, span) }
        });
        self.replayer.confirm_ctl(part, refutation.atom.map(|atom| self.plan.first_atom + atom), replay)
    }

    /// The run of the language that a path stands for.
    fn retrace(&mut self, path: &Path) -> Replayed<Replay> {
        let concrete = &mut self.concrete;
        let mut replay = self.replayer.start_in(&concrete.state(path.start))?;
        if replay.is_none() {
            replay = self.replayer.start_where(|state| concrete.stands_for(path.start, state))?;
        }
        let Some(mut replay) = replay else { return Ok(None) };
        let start = path.loop_start.unwrap_or(path.steps.len());
        if !self.follow(&mut replay, path, 0..start)? {
            return Ok(None);
        }
        if path.loop_start.is_none() {
            return Ok(Some(replay));
        }
        // The state in which each round of the loop began, with the steps before it.
        let mut entries: Vec<(State, usize)> = Vec::new();
        while entries.len() < MAX_ROUNDS {
            entries.push((replay.last().clone(), replay.steps()));
            if !self.follow(&mut replay, path, start..path.steps.len())? {
                return Ok(None);
            }
            if let Some(&(_, steps)) = entries.iter().find(|(entry, _)| entry == replay.last()) {
                return Ok(replay.close(steps).then_some(replay));
            }
        }
        Ok(None)
    }

    /// Takes some of a path's steps. Says whether the language has them.
    fn follow(&mut self, replay: &mut Replay, path: &Path, positions: std::ops::Range<usize>) -> Result<bool, GaveUp> {
        for position in positions {
            let (edge, target) = path.steps[position];
            let is_possible = match self.concrete.label(path.node(position), edge)? {
                Some(label) => self.replayer.extend(replay, |step, state| {
                    Ok(step.label == label && self.concrete.stands_for(target, state)?)
                })?,
                None => self.replayer.rest(replay)?,
            };
            if !is_possible {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
