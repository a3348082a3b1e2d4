//! Counterexamples to `ltl` and `ctl`. A lasso's fairness and its formula's value are worked out anew, from the definitions.

use super::{Confirmed, Replay, Replayed, Replayer};
use crate::describe;
use crate::limits::GaveUp;
use crate::model::{Fairness, Model, Property, Value};
use crate::outcome::Note;
use crate::semantics::{Label, Mail, Run, StepKind};
use crate::temporal::{self, Formula};
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashSet;

/// How many steps a note names.
const MAX_NAMED: usize = 12;

/// What fairness is owed to.
#[derive(Clone, PartialEq, Eq, Hash)]
enum FairnessClass {
    Delivery(Mail),
    Tick,
    Action { instance: usize, rule: usize, arguments: Vec<Value> },
}

impl FairnessClass {
    fn of(model: &Model, label: &Label) -> Option<FairnessClass> {
        match label.kind {
            StepKind::Deliver => label.mail.clone().map(FairnessClass::Delivery),
            StepKind::Tick => Some(FairnessClass::Tick),
            StepKind::Action | StepKind::Timeout | StepKind::Heal => Some(FairnessClass::Action {
                instance: label.instance,
                rule: model.first_namesake(label.rule?),
                arguments: label.arguments.clone(),
            }),
            StepKind::Split
            | StepKind::Duplicate
            | StepKind::Drop
            | StepKind::Crash
            | StepKind::Restart
            | StepKind::Rest => None,
        }
    }
}

/// A step that is enabled somewhere in a loop.
struct Enabled {
    label: Label,
    fairness: Fairness,
    /// In how many of the loop's states.
    states: usize,
    is_taken: bool,
}

impl Replay {
    /// Makes it a lasso whose loop starts after this many steps, if it has come back to the state there.
    pub fn close(&mut self, start: usize) -> bool {
        let is_closed = start < self.run.steps.len() && self.run.state_after(start) == self.run.last();
        self.run.loop_start = is_closed.then_some(start);
        is_closed
    }

    pub fn steps(&self) -> usize {
        self.run.steps.len()
    }
}

impl Replayer<'_> {
    /// The replay as a counterexample, if it is fair and breaks the formula.
    pub fn confirm_ltl(
        &mut self,
        property: &Property,
        formula: &Formula,
        first_atom: usize,
        replay: Replay,
    ) -> Replayed<Confirmed> {
        let notes = self.ltl_notes(property, formula, first_atom, &replay.run)?;
        Ok(notes.map(|notes| self.confirmed(replay, notes)))
    }

    /// The replay as the path to where a `ctl` formula fails, if it is fair. That `probe` settles it at the end.
    pub fn confirm_ctl(&mut self, part: Option<Note>, probe: Option<usize>, replay: Replay) -> Replayed<Confirmed> {
        let mut notes = Vec::from_iter(part);
        if let Some(probe) = probe {
            self.load(replay.last(), None);
            let value = self.evaluator.holds(&self.queries[probe])? == Ok(true);
            notes.push(describe::blame(self.model, &mut self.evaluator, &self.formulas[probe].1, value));
        }
        let fairness = self.fairness_notes(&replay.run)?;
        Ok(fairness.map(|fairness| self.confirmed(replay, [notes, fairness].concat())))
    }

    /// Which part of the formula a run breaks, and why the run is fair, if both are so.
    pub fn ltl_notes(
        &mut self,
        property: &Property,
        formula: &Formula,
        first_atom: usize,
        run: &Run,
    ) -> Replayed<Vec<Note>> {
        let states = run.states();
        let length = states.len() - usize::from(run.loop_start.is_some());
        let table: Vec<_> = states[..length].iter().map(|state| self.values(first_atom, state)).try_collect()?;
        let atom = |atom, position: usize| table[position].contains(atom);
        let is_false = |formula: &Formula| temporal::value_on(formula, length, run.loop_start, &atom) == Some(false);
        if !is_false(formula) {
            return Ok(None);
        }
        let mut part = formula;
        let mut names = IndexMap::new();
        loop {
            match part {
                Formula::And(parts) => {
                    part = parts.iter().find(|part| is_false(part)).unwrap_or(&Formula::Const(false))
                }
                Formula::Case(bound, inner) => {
                    names.extend(bound.iter().cloned());
                    part = inner;
                }
                _ => break,
            }
        }
        let span = if let Formula::Op(.., span) = part { *span } else { property.formula.expr.span };
        let when = if run.loop_start.is_some() { "on this run" } else { "already, however the run goes on" };
        let text = format!("`{}` is false {when}", self.model.sources.quote(span));
        let broken = Note { values: names, ..describe::note(self.model, text, span) };
        Ok(self.fairness_notes(run)?.map(|fairness| [vec![broken], fairness].concat()))
    }

    /// The fair steps that are enabled in a run's loop, and the plain actions that would change something there.
    fn enabled_in_loop(&mut self, run: &Run, start: usize) -> Result<Vec<Enabled>, GaveUp> {
        let typed = &*self.model.typed;
        let steps = run.steps[start..].iter().flatten();
        let taken: FxHashSet<_> = steps.filter_map(|step| FairnessClass::of(typed, &step.label)).collect();
        let mut enabled: IndexMap<FairnessClass, Enabled> = IndexMap::new();
        for state in &run.states()[start..run.steps.len()] {
            let offered = self.transitions(state)?.into_iter().filter(|step| step.is_fair || step.changes);
            let classes = offered.filter_map(|step| Some((FairnessClass::of(typed, &step.label)?, step.label)));
            for (class, label) in classes.unique_by(|(class, _)| class.clone()) {
                let fairness = label.rule.and_then(|rule| typed.rules[rule].fairness()).unwrap_or(Fairness::Strong);
                let is_taken = taken.contains(&class);
                enabled.entry(class).or_insert(Enabled { label, fairness, states: 0, is_taken }).states += 1;
            }
        }
        Ok(enabled.into_values().collect())
    }

    /// Says why a run's loop is fair, if it is.
    fn fairness_notes(&mut self, run: &Run) -> Replayed<Vec<Note>> {
        let Some(start) = run.loop_start else { return Ok(Some(Vec::new())) };
        let enabled = self.enabled_in_loop(run, start)?;
        let is_owed = |step: &Enabled| match step.fairness {
            Fairness::Plain => false,
            Fairness::Weak => step.states == run.steps.len() - start,
            Fairness::Strong | Fairness::Idle => true,
        };
        if enabled.iter().any(|step| !step.is_taken && is_owed(step)) {
            return Ok(None);
        }

        let model = self.model;
        let served = enabled.iter().filter(|step| step.is_taken && step.fairness != Fairness::Plain).collect_vec();
        let mut notes = Vec::new();
        if run.states()[start..].iter().all_equal() {
            notes.push(describe::note(
                model,
                "the run comes to rest: no delivery or fair action would change anything",
                None,
            ));
        } else if enabled.iter().all(|step| step.fairness == Fairness::Plain) {
            notes.push(describe::note(model, "no fair step is enabled in the loop", None));
        }
        if !served.is_empty() {
            notes.push(describe::note(
                model,
                format!("the loop takes these fair steps: {}", self.listed(&served)),
                None,
            ));
        }
        for (fairness, hint) in [
            (Fairness::Weak, "never taken, as it is disabled now and then (`strong fair action` would force it)"),
            (Fairness::Plain, "enabled, but a plain action need never run (`fair action` would force it)"),
        ] {
            let left = enabled.iter().filter(|step| !step.is_taken && step.fairness == fairness);
            for steps in
                left.sorted_by_key(|step| step.label.rule).collect_vec().chunk_by(|a, b| a.label.rule == b.label.rule)
            {
                let span = steps[0].label.rule.map(|rule| model.typed.rules[rule].span);
                let is_heal = steps[0].label.kind == StepKind::Heal;
                let hint = if is_heal { "enabled, but a split need never end (`heals` would force it)" } else { hint };
                notes.push(describe::note(model, format!("{hint}: {}", self.listed(steps)), span));
            }
        }
        Ok(Some(notes))
    }

    fn listed(&self, steps: &[&Enabled]) -> String {
        let named = steps.iter().take(MAX_NAMED).map(|step| describe::headline(self.model, &step.label));
        let more = (steps.len() > MAX_NAMED).then(|| format!("and {} more", steps.len() - MAX_NAMED));
        named.chain(more).join("; ")
    }
}
