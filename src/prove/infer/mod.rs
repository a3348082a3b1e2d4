//! `prove --infer`: looks for the helper invariants that a proof needs.
//!
//! Nothing here is trusted. It only proposes text, which the ordinary prover then checks.

mod atoms;
mod clause;
mod horn;
mod induction;
mod learn;
mod linear;
mod samples;
mod variants;

use super::Prover;
use crate::load::Loaded;
use crate::model::PropertyKind;
use crate::outcome::{Judgement, Verdict};
use crate::smt::Goal;
use crate::source::Span;
use itertools::Itertools;
use std::time::{Duration, Instant};

const DEFAULT_TIME: Duration = Duration::from_secs(600);

/// The parts of the time limit by which the search ends, and then the pruning, so that what is left can still be checked.
const SHARES: [f64; 2] = [0.7, 0.88];

/// What is to be added to a model.
#[derive(Clone, Default)]
pub struct Helpers {
    pub invariants: Vec<String>,
    /// The condition of a `while`, and an invariant for it.
    pub loops: Vec<(Span, String)>,
}

impl Helpers {
    pub fn lines(&self, model: &Loaded) -> Vec<String> {
        let names = (1..)
            .map(|number| format!("helper_{number}"))
            .filter(|name| model.typed.properties.iter().all(|known| known.name != *name));
        names.zip(&self.invariants).map(|(name, text)| format!("invariant {name}: {text}")).collect()
    }

    /// The new invariants come after all the model's properties.
    pub fn added_to(&self, model: &Loaded) -> Option<Loaded> {
        let mut draft = model.draft();
        draft.declare("inferred", &self.lines(model).join("\n"));
        for (condition, text) in &self.loops {
            let invariant = draft.expression(text)?;
            horn::add_invariant(&mut draft.declarations, *condition, &invariant);
        }
        draft.finish().ok()
    }
}

impl Prover<'_> {
    /// The chosen goals that are neither proved nor known to be false.
    fn open_goals(&self) -> Vec<Goal> {
        let is_chosen = |goal: &Goal| match goal {
            Goal::Property(id) => {
                self.chosen.contains(id)
                    && matches!(self.model.typed.properties[*id].kind, PropertyKind::Invariant | PropertyKind::Step)
            }
            _ => true,
        };
        self.failed
            .iter()
            .filter(|(goal, judgement)| judgement.verdict != Verdict::Violated && is_chosen(goal))
            .map(|(goal, _)| *goal)
            .collect()
    }

    /// Runs the ordinary prover on the model with the helpers. If they are all proved: the goals that are not, and the times.
    fn check_with(
        &mut self,
        helpers: &Helpers,
        deadline: Option<Instant>,
    ) -> Option<(Vec<Goal>, rustc_hash::FxHashMap<Goal, f64>)> {
        let model = helpers.added_to(self.model)?;
        let added = self.model.typed.properties.len()..model.typed.properties.len();
        let mut again = Prover { deadline, ..self.on(&model) };
        again.chosen.extend(added.clone());
        let ran = again.run();
        let Prover { failed, seconds, queries, .. } = again;
        self.queries = queries;
        // A loop's invariant is checked as an assertion.
        let mut own = added.map(Goal::Property).chain(helpers.loops.first().map(|_| super::CHECKS[0]));
        (ran.is_ok() && !own.any(|goal| failed.contains_key(&goal))).then(|| (failed.into_keys().collect(), seconds))
    }

    /// Looks for helpers for the goals that have failed, and proves the model again with them.
    pub(super) fn infer(&mut self) -> Helpers {
        self.search_for_traces(None);
        let limit = self.options.max_time.unwrap_or(DEFAULT_TIME);
        let goals = self.open_goals();
        let deadlines =
            SHARES.map(|share| self.budget.started() + limit.min(Duration::from_secs(u32::MAX.into())).mul_f64(share));
        let mut helpers = if goals.is_empty() || self.budget.is_spent() {
            Helpers::default()
        } else {
            self.propose(&goals, deadlines)
        };
        if !helpers.invariants.is_empty() || !helpers.loops.is_empty() {
            match self.check_with(&helpers, None) {
                Some((failed, seconds)) => {
                    self.failed
                        .retain(|goal, judgement| judgement.verdict == Verdict::Violated || failed.contains(goal));
                    self.seconds = seconds;
                    self.hard.retain(|(job, _)| self.failed.contains_key(&job.1));
                }
                None => helpers = Helpers::default(),
            }
        }
        let why = self.stopped_or(
            if Instant::now() > deadlines[0] { "the time ran out" } else { "none of those that it can write will do" }
                .into(),
        );
        let why = [why].into_iter().chain(self.horn_trouble.take()).join("; ");
        for goal in self.open_goals() {
            let Judgement { verdict, reason, trace, .. } = &mut self.failed[&goal];
            // A function's counterexample needs no state, and so is real.
            if trace.as_ref().is_none_or(|trace| trace.origin.is_some()) {
                let before = reason
                    .take()
                    .filter(|_| *verdict == Verdict::Unknown)
                    .map_or(String::new(), |reason| format!("; {reason}"));
                *verdict = Verdict::Unknown;
                *reason = Some(format!("no helper invariants were found: {why}{before}").into());
                *trace = None;
            }
        }
        helpers
    }

    fn propose(&mut self, goals: &[Goal], deadlines: [Instant; 2]) -> Helpers {
        let invariants = self.model.typed.properties_of(PropertyKind::Invariant).map(Goal::Property);
        let proved = invariants.filter(|goal| !self.failed.contains_key(goal)).collect_vec();
        let base = if horn::has_bare_loops(&self.model.typed) {
            self.solve_horn(goals, &proved).unwrap_or_default()
        } else {
            Helpers::default()
        };
        let (mut helpers, left) = induction::strengthen(self, goals, &proved, base, deadlines);
        if !left.is_empty()
            && helpers.loops.is_empty()
            && Instant::now() < deadlines[0]
            && let Some(more) = self.solve_horn(&left, &proved)
        {
            helpers.invariants.retain(|_| left.len() < goals.len());
            helpers.invariants.extend(more.invariants);
        }
        helpers
    }
}
