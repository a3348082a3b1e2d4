//! Verdicts on `ltl` and `ctl`. A counterexample is replayed, and its fairness and its value worked out anew.

use super::describe::Run;
use super::judge::{Judge, Judgement};
use super::outcome::{Note, Verdict};
use super::plan::Method;
use super::replay::{Replayed, Replayer};
use crate::eval::GaveUp;
use crate::explore::{Concrete, Search};
use crate::load::Model;
use crate::model::{Fairness, Property, PropertyKind};
use crate::source::Span;
use crate::system::{Kind, Label, State, Target};
use crate::temporal::{self, CtlVerdict, Formula, Graph, Path};
use indexmap::IndexMap;
use itertools::Itertools;

/// Variables that the search left out may need a few rounds of a loop to come back to where they were.
const MAX_ROUNDS: usize = 64;

/// How many steps a note names.
const MAX_NAMED: usize = 12;

impl Judge<'_> {
    /// Decides the temporal properties that the graph so far can settle. Returns one whose counterexample does not replay.
    pub fn temporal(&mut self, search: &mut Search, is_complete: bool) -> Result<Option<Span>, GaveUp> {
        let open = self.plan.items.iter().enumerate().filter_map(|(item, (property, method))| match method {
            Method::Temporal(formula) if !self.decided.contains_key(&item) => Some((item, *property, formula)),
            _ => None,
        });
        let (open, mut failed) = (open.collect_vec(), None);
        if open.is_empty() {
            return Ok(None);
        }
        let (graph, has_cuts) = (search.graph()?, !search.tally.cuts.is_empty());
        let mut concrete = Concrete::new(search, &graph);
        let mut has_fair_run = None;
        for (item, property, formula) in open {
            let judgement = match crate::source::with_stack(|| self.decide(property, formula, &graph, &mut concrete)) {
                Ok(Some(judgement)) => judgement,
                Ok(None) if !is_complete => continue,
                Ok(None) if !has_cuts => Judgement::plain(Verdict::Holds),
                Ok(None) => {
                    let is_judged = match has_fair_run {
                        Some(known) => known,
                        None => {
                            *has_fair_run.insert(temporal::has_fair_run(&graph, &mut concrete, &self.watchdog.stop)?)
                        }
                    };
                    after_cuts(property, is_judged)
                }
                Err(GaveUp::Stopped) => return Err(GaveUp::Stopped),
                Err(gave_up) => Judgement::because(Verdict::Unknown, self.reason(gave_up)),
            };
            failed = failed.or(judgement.is_unreplayed.then_some(property.span));
            self.decided.insert(item, judgement);
        }
        Ok(failed)
    }

    /// `None` if the graph has no counterexample, yet what is cut or unexplored might.
    fn decide(
        &self,
        property: &Property,
        formula: &Formula,
        graph: &Graph,
        concrete: &mut Concrete,
    ) -> Result<Option<Judgement>, GaveUp> {
        let (stop, mut replayer) =
            (&self.watchdog.stop, Replayer::new(self.model, &self.plan.formulas, &self.watchdog.stop));
        let shown = if property.kind == PropertyKind::Ltl {
            let Some(path) = temporal::check_ltl(formula, graph, concrete, stop)? else { return Ok(None) };
            let run = replayer.retrace(&path, concrete)?;
            run.map(|run| {
                Ok(replayer.ltl_note(property, formula, self.plan.first_atom, &run)?.map(|note| (run, vec![note])))
            })
            .transpose()?
            .flatten()
        } else {
            let refutation = match temporal::check_ctl(formula, graph, concrete, stop)? {
                CtlVerdict::Holds => return Ok(Some(Judgement::plain(Verdict::Holds))),
                CtlVerdict::Undecided => return Ok(None),
                CtlVerdict::Fails(refutation) => refutation,
            };
            let run = replayer.retrace(&refutation.path, concrete)?;
            let part = refutation.part.map(|(span, value, steps)| {
                let place = if steps == 0 { "at the start".into() } else { format!("after step {steps}") };
                Note {
                    values: refutation.names.into_iter().collect(),
                    ..self.model.note(format!("`{}` is {value} {place}", self.model.sources.quote(span)), span)
                }
            });
            let last = run.as_ref().and_then(Run::last).zip(refutation.atom);
            let atom = last.map(|(state, atom)| replayer.blame(self.plan.first_atom + atom, state)).transpose()?;
            run.map(|run| (run, part.into_iter().chain(atom).collect()))
        };
        let Some((run, mut notes)) = shown else { return Ok(Some(Judgement::unreplayed(None))) };
        let Some(fairness) = replayer.fairness_notes(&run)? else { return Ok(Some(Judgement::unreplayed(None))) };
        notes.extend(fairness);
        let is_shortest = run.steps.is_empty();
        Ok(Some(Judgement::violated(self.model.trace(run, is_shortest, notes))))
    }
}

/// The verdict on a property that nothing within the bounds breaks.
fn after_cuts(property: &Property, has_fair_run: bool) -> Judgement {
    if !has_fair_run {
        Judgement::because(Verdict::Unknown, "no fair run stays within the bounds, so none was judged")
    } else if temporal::needs_witness(&property.formula.expr) {
        Judgement::because(Verdict::Unknown, "no run that shows it was found, but some steps were cut")
    } else {
        Judgement::plain(Verdict::Bounded)
    }
}

impl Replayer<'_> {
    /// Names the part of the formula that the run breaks, if it does break it.
    pub fn ltl_note(&mut self, property: &Property, formula: &Formula, first_atom: usize, run: &Run) -> Replayed<Note> {
        let states = run.states();
        let (length, mut table) = (states.len() - usize::from(run.loop_start.is_some()), Vec::new());
        for state in &states[..length] {
            table.push(self.values(first_atom, state)?);
        }
        let is_false = |formula: &Formula| {
            temporal::value_on(formula, length, run.loop_start, &|atom, position| table[position].contains(atom))
                == Some(false)
        };
        let (mut part, mut names) = (formula, IndexMap::new());
        if !is_false(formula) {
            return Ok(None);
        }
        loop {
            part = match part {
                Formula::And(parts) => parts.iter().find(|part| is_false(part)).unwrap_or(&Formula::Const(false)),
                Formula::Case(bound, inner) => (names.extend(bound.iter().cloned()), &**inner).1,
                _ => break,
            };
        }
        let span = if let Formula::Op(.., span) = part { *span } else { property.formula.expr.span };
        let when = if run.loop_start.is_some() { "on this run" } else { "already, however the run goes on" };
        Ok(Some(Note {
            values: names,
            ..self.model.note(format!("`{}` is false {when}", self.model.sources.quote(span)), span)
        }))
    }
}

/// What fairness is owed to: a delivery, or an action with its arguments. Actions of one name are one.
fn class(model: &Model, label: &Label) -> String {
    model.labelled(label).headline()
}

fn listed<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let names = names.collect_vec();
    let more = names
        .len()
        .checked_sub(MAX_NAMED)
        .filter(|more| *more > 0)
        .map_or(String::new(), |more| format!("; and {more} more"));
    names.iter().take(MAX_NAMED).join("; ") + &more
}

impl Replayer<'_> {
    /// The run of the unreduced system that a path stands for.
    fn retrace(&mut self, path: &Path, concrete: &mut Concrete) -> Replayed<Run> {
        let same =
            |concrete: &mut Concrete, state: &State, node| Ok(concrete.search.project(state)? == concrete.state(node));
        let first = self.find_start(|_, start| {
            let Target::State(state) = start else { return Ok(None) };
            Ok(same(concrete, &state, path.start)?.then_some(state))
        })?;
        let (mut run, start, mut entries) =
            (Run::starting(first), path.loop_start.unwrap_or(path.steps.len()), Vec::new());
        for position in (0..start).chain((start..path.steps.len()).cycle()) {
            if position == start {
                let Some(state) = run.last().filter(|_| entries.len() < MAX_ROUNDS).cloned() else { return Ok(None) };
                if let Some(round) = entries.iter().position(|entry| *entry == state) {
                    run.loop_start = Some(start + round * (path.steps.len() - start));
                    break;
                }
                entries.push(state);
            }
            let (edge, target) = path.steps[position];
            let is_possible = match concrete.label(path.node(position), edge)? {
                Some(label) => self.extend(&mut run, |transition, state| {
                    Ok(transition.label == label && same(concrete, state, target)?)
                })?,
                None => {
                    let Some(state) = run.last() else { return Ok(None) };
                    let is_at_rest = !self.system.transitions(state)?.iter().any(|transition| transition.made.stirs());
                    run.steps.push(None);
                    is_at_rest
                }
            };
            if !is_possible {
                return Ok(None);
            }
        }
        Ok(Some(run).filter(|run| run.initial.is_some()))
    }

    /// Says why a run's loop is fair, if it is.
    pub fn fairness_notes(&mut self, run: &Run) -> Replayed<Vec<Note>> {
        let (model, states) = (self.model, run.states());
        let Some(start) = run.loop_start else { return Ok(Some(Vec::new())) };
        // Each step that is enabled in the loop: its rule, its fairness, and in how many of the loop's states.
        let mut enabled: IndexMap<String, (Option<usize>, Fairness, usize)> = IndexMap::new();
        for state in &states[start..run.steps.len()] {
            let transitions = self.system.transitions(state)?;
            let offered = transitions
                .iter()
                .filter(|step| step.made.is_fair || step.label.kind == Kind::Action && step.made.changes);
            for (name, label) in
                offered.map(|step| (class(model, &step.label), &step.label)).unique_by(|(name, _)| name.clone())
            {
                let fairness =
                    label.rule.and_then(|rule| model.typed.rules[rule].fairness()).unwrap_or(Fairness::Strong);
                enabled.entry(name).or_insert((label.rule, fairness, 0)).2 += 1;
            }
        }
        let taken = run.steps[start..]
            .iter()
            .flatten()
            .map(|step| class(model, &step.label))
            .collect::<rustc_hash::FxHashSet<_>>();
        let (length, mut notes) = (run.steps.len() - start, Vec::new());
        let left = |wanted: fn(Fairness) -> bool| {
            enabled
                .iter()
                .filter(move |(_, (_, fairness, _))| wanted(*fairness))
                .filter(|(name, _)| !taken.contains(*name))
        };
        if left(|fairness| fairness != Fairness::Plain)
            .any(|(_, &(_, fairness, count))| fairness != Fairness::Weak || count == length)
        {
            return Ok(None);
        }
        let served = listed(
            enabled
                .iter()
                .filter(|(name, (_, fairness, _))| *fairness != Fairness::Plain && taken.contains(*name))
                .map(|(name, _)| name),
        );
        let is_still = states[start..].iter().all_equal();
        notes.extend(
            is_still
                .then(|| model.note("the run comes to rest: no delivery or fair action would change anything", None)),
        );
        notes.extend(
            (!served.is_empty()).then(|| model.note(format!("the loop takes these fair steps: {served}"), None)),
        );
        notes.extend(
            (enabled.values().all(|step| step.1 == Fairness::Plain) && !is_still)
                .then(|| model.note("no fair step is enabled in the loop", None)),
        );
        let mut hint = |fairness: fn(Fairness) -> bool, text: &str| {
            for (rule, steps) in &left(fairness).sorted_by_key(|(_, step)| step.0).chunk_by(|(_, step)| step.0) {
                notes.push(model.note(
                    format!("{text}: {}", listed(steps.map(|(name, _)| name))),
                    rule.map(|rule| model.typed.rules[rule].span),
                ));
            }
        };
        hint(
            |fairness| fairness == Fairness::Weak,
            "never taken, as it is disabled now and then (`strong fair action` would force it)",
        );
        hint(
            |fairness| fairness == Fairness::Plain,
            "enabled, but a plain action need never run (`fair action` would force it)",
        );
        Ok(Some(notes))
    }
}
