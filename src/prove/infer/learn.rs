//! Finds a short clause that all samples satisfy, and a counterexample does not.
//!
//! A *row* has the values of a template's atoms, for one state and one choice of its names. Literals that are true in a
//! counterexample's row make a clause if each sample's row differs in one of them: a hitting set.

use super::atoms::{self, MAX_ATOMS, Template};
use super::clause::Clause;
use super::samples::{self, Instance};
use super::{linear, variants};
use crate::load::Loaded;
use crate::model::{Formula, Value};
use crate::prove::Prover;
use crate::semantics::{Run, State};
use crate::smt::Goal;
use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use std::time::Instant;

/// States in all, for all sizes. Every clause is tested on them, but rows are made only for those that have mattered.
const SAMPLES: usize = 60_000;
const FIRST_ROWS: usize = 60;

const MAX_LITERALS: usize = 5;

/// How many partial sets one search may try, and how many clauses may be tested for one counterexample.
const MAX_NODES: usize = 6_000;
const MAX_TESTS: usize = 300;

/// What a literal and a bound name must add to the share of variants ruled out, to be worth it.
const LITERAL_COST: f64 = 0.08;
const NAME_COST: f64 = 0.04;
/// A premise such as "this is a quorum" mostly just restates the goal, and is hard on the solver.
const DERIVED_COST: f64 = 0.1;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Row([u64; MAX_ATOMS / 64]);

impl Row {
    fn zip(self, other: Row, combine: fn(u64, u64) -> u64) -> Row {
        Row(std::array::from_fn(|at| combine(self.0[at], other.0[at])))
    }

    fn without(self, other: Row) -> Row {
        self.zip(other, |a, b| a & !b)
    }

    fn meets(&self, other: &Row) -> bool {
        self.0.iter().zip(other.0).any(|(a, b)| a & b != 0)
    }

    fn has(&self, atom: usize) -> bool {
        self.0[atom / 64] >> (atom % 64) & 1 == 1
    }

    fn with(mut self, atom: usize) -> Row {
        self.0[atom / 64] |= 1 << (atom % 64);
        self
    }

    fn len(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    fn atoms(self) -> impl Iterator<Item = usize> {
        let of = |(at, word): (usize, u64)| {
            std::iter::successors(Some(word), |word| Some(word & word.wrapping_sub(1)))
                .take_while(|&word| word != 0)
                .map(move |word| 64 * at + word.trailing_zeros() as usize)
        };
        self.0.into_iter().enumerate().flat_map(of)
    }
}

/// Some atoms, and the values that they must not all have.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Cube {
    atoms: Row,
    values: Row,
}

impl Cube {
    fn matches(&self, row: &Row) -> bool {
        !self.atoms.meets(&self.values.zip(*row, |a, b| a ^ b))
    }
}

/// Adds the sets of up to `room` more atoms that meet all of `sets`, but for those with a `barred` atom.
fn hitting_sets(sets: &[Row], chosen: Row, mut barred: Row, room: usize, nodes: &mut usize, found: &mut Vec<Row>) {
    let free = sets.iter().map(|set| set.without(barred));
    let choices = match room {
        _ if sets.is_empty() => return found.push(chosen),
        0 => return,
        1 => {
            return found.extend(
                free.reduce(|a, b| a.zip(b, |a, b| a & b))
                    .into_iter()
                    .flat_map(Row::atoms)
                    .map(|atom| chosen.with(atom)),
            );
        }
        _ => free.min_by_key(Row::len).unwrap_or_default(),
    };
    for atom in choices.atoms() {
        if *nodes == 0 {
            return;
        }
        *nodes -= 1;
        hitting_sets(
            &sets.iter().filter(|set| !set.has(atom)).copied().collect_vec(),
            chosen.with(atom),
            barred,
            room - 1,
            nodes,
            found,
        );
        barred = barred.with(atom);
    }
}

/// A template, with the rows of the samples.
struct Table {
    template: Template,
    /// For each instance: the formula for a state's rows.
    formulas: Vec<Option<(Loaded, Vec<Formula>)>>,
    rows: FxHashSet<Row>,
    /// How many of the learner's witnesses have their rows here.
    seen: usize,
}

/// The values of some expressions for each choice of a template's names.
fn listing(template: &Template, items: impl Iterator<Item = String>) -> String {
    format!(
        "[[{}]{}]",
        items.format(", "),
        if template.binders.is_empty() { String::new() } else { format!(" for {}", template.binders) }
    )
}

impl Table {
    fn new(mut template: Template, instances: &[Instance]) -> Table {
        template.numbers.truncate(linear::MAX_NUMBERS);
        let numbers = [listing(&template, template.numbers.iter().map(|number| number.0.clone()))];
        let points = instances.iter().filter(|_| !template.numbers.is_empty()).flat_map(|instance| {
            let Ok((model, formulas)) = instance.model.formulas(&numbers) else { return Vec::new() };
            let lists = samples::values(&model, &formulas[0], instance.states.iter().take(3000)).flatten();
            lists
                .flat_map(|list| {
                    list.items()
                        .iter()
                        .map(|point| point.items().iter().filter_map(Value::as_int).collect_vec())
                        .collect_vec()
                })
                .collect()
        });
        let facts = linear::facts(&template.numbers, &points.unique().take(2000).collect_vec());
        template.atoms = facts.into_iter().take(MAX_ATOMS / 4).chain(template.atoms).take(MAX_ATOMS).collect();
        let text =
            |template: &Template| [listing(template, template.atoms.iter().map(|(atom, _)| atom.text(true, &[])))];
        // Some atoms are made from the model's text, and need not be right outside their place.
        if let Some(first) = instances.first().filter(|first| first.model.formulas(&text(&template)).is_err()) {
            let atoms = std::mem::take(&mut template.atoms).into_iter();
            template.atoms = atoms
                .filter(|(atom, _)| {
                    first.model.formulas(&[listing(&template, [atom.text(true, &[])].into_iter())]).is_ok()
                })
                .collect();
        }
        let formulas = instances.iter().map(|instance| instance.model.formulas(&text(&template)).ok()).collect();
        Table { template, formulas, rows: FxHashSet::default(), seen: 0 }
    }

    fn rows_of<'a>(&'a self, instance: usize, states: impl IntoIterator<Item = &'a State>) -> Vec<Vec<Row>> {
        let Some((model, formulas)) = &self.formulas[instance] else { return Vec::new() };
        let row = |values: &Value| {
            values.items().iter().positions(|value| *value == Value::Int(1)).fold(Row::default(), Row::with)
        };
        samples::values(model, &formulas[0], states)
            .map(|list| list.iter().flat_map(Value::items).map(row).sorted().dedup().collect())
            .collect()
    }

    /// Enters the rows of the new witnesses, and returns those that are new.
    fn catch_up(&mut self, witnesses: &[(usize, State)]) -> Vec<Row> {
        let new = witnesses[std::mem::replace(&mut self.seen, witnesses.len())..].chunk_by(|a, b| a.0 == b.0);
        let rows = new
            .flat_map(|group| self.rows_of(group[0].0, group.iter().map(|witness| &witness.1)))
            .flatten()
            .collect_vec();
        rows.into_iter().filter(|row| self.rows.insert(*row)).collect()
    }

    /// Cubes of up to `most` literals that the first state has and no sample does, each with its score.
    fn cubes(
        &self,
        instance: usize,
        states: &[State],
        most: usize,
        survives_loss: bool,
        deadline: Instant,
    ) -> Vec<(f64, Cube)> {
        let rows = self.rows_of(instance, states);
        let mut cubes = FxHashSet::default();
        let mail = self
            .template
            .atoms
            .iter()
            .positions(|(atom, _)| survives_loss && atom.yes.contains(".inbox"))
            .fold(Row::default(), Row::with);
        for &row in
            rows.first().into_iter().flatten().filter(|row| !self.rows.contains(row) && Instant::now() < deadline)
        {
            let absent = mail.without(row);
            let mut differences = Vec::<Row>::new();
            for set in self
                .rows
                .iter()
                .map(|other| other.zip(row, |a, b| a ^ b).without(absent))
                .sorted_by_cached_key(|set| (set.len(), *set))
            {
                // To hit a set is to hit all that contain it.
                if differences.iter().take(64).all(|smaller| smaller.without(set) != Row::default()) {
                    differences.push(set);
                }
            }
            let mut found = Vec::new();
            for size in 1..=most {
                hitting_sets(&differences, Row::default(), Row::default(), size, &mut { MAX_NODES }, &mut found);
            }
            let uses_all = |atoms: &Row| {
                atoms.atoms().fold(0, |names, atom| names | self.template.atoms[atom].1) & self.template.wanted
                    == self.template.wanted
            };
            cubes.extend(
                found
                    .into_iter()
                    .filter(uses_all)
                    .take(10 * MAX_NODES)
                    .map(|atoms| Cube { atoms, values: row.zip(atoms, |a, b| a & b) }),
            );
        }
        let score = |cube: Cube| {
            let share =
                rows.iter().filter(|rows| rows.iter().any(|row| cube.matches(row))).count() as f64 / rows.len() as f64;
            // Among equals, an inequality says more than an equation that must not hold, and short text reads better.
            let literals = cube.atoms.atoms().map(|atom| (&self.template.atoms[atom].0, cube.values.has(atom)));
            let clumsiness: f64 = literals
                .map(|(atom, value)| {
                    atom.yes.len() as f64 * 1e-5
                        + if value && atom.yes.contains(" == ") { 1e-3 } else { 0.0 }
                        + if value && atom.is_derived { DERIVED_COST } else { 0.0 }
                })
                .sum();
            (
                share
                    - LITERAL_COST * f64::from(cube.atoms.len())
                    - NAME_COST * self.template.weight as f64
                    - clumsiness,
                cube,
            )
        };
        cubes
            .into_iter()
            .map(score)
            .sorted_by(|a, b| b.0.total_cmp(&a.0).then((a.1.atoms, a.1.values).cmp(&(b.1.atoms, b.1.values))))
            .take(MAX_NODES)
            .collect()
    }

    fn clause(&self, cube: Cube) -> Clause {
        let literals =
            cube.atoms.atoms().map(|atom| (self.template.atoms[atom].0.clone(), cube.values.has(atom))).collect();
        Clause { binders: self.template.binders.clone(), payload: self.template.payload.clone(), literals }
    }
}

pub struct Learner {
    instances: Vec<Instance>,
    tables: Vec<Table>,
    /// The samples that have rows, each with its instance.
    witnesses: Vec<(usize, State)>,
    /// Whether the goals seem to hold on any network. Then no clause need say that a message is still in flight.
    survives_loss: bool,
}

impl Learner {
    pub fn new(prover: &Prover) -> Learner {
        let sizes = prover.small_instances();
        let goals = prover.open_goals();
        let budget = &prover.budget;
        let count = SAMPLES / sizes.len().max(4);
        let worst = sizes
            .par_iter()
            .map(|(_, model)| Some(samples::sample(&samples::with_worst_network(model)?, count, budget)))
            .collect::<Option<Vec<_>>>();
        let worst = worst.filter(|worst| !worst.iter().flat_map(|(_, broken)| broken).any(|goal| goals.contains(goal)));
        let survives_loss = worst.is_some();
        let states =
            worst.unwrap_or_else(|| sizes.par_iter().map(|(_, model)| samples::sample(model, count, budget)).collect());
        let instances =
            sizes.into_iter().zip(states).map(|((_, model), (states, _))| Instance { model, states }).collect_vec();
        let first = instances
            .iter()
            .enumerate()
            .flat_map(|(at, instance)| instance.states.iter().take(FIRST_ROWS).map(move |state| (at, state.clone())));
        let tables =
            atoms::templates(prover.model).into_par_iter().map(|template| Table::new(template, &instances)).collect();
        Learner { witnesses: first.collect(), instances, tables, survives_loss }
    }

    fn instance(&self, model: &Loaded) -> Option<usize> {
        let values =
            |model: &Loaded| model.typed.params.iter().map(|(param, _)| param.value.given().clone()).collect_vec();
        self.instances.iter().position(|instance| values(&instance.model) == values(model))
    }

    /// Takes the states of a run as samples.
    pub fn admit(&mut self, (model, run): &(Loaded, Run)) {
        if let Some(instance) = self.instance(model) {
            self.witnesses.extend(run.states().into_iter().map(|state| (instance, state.clone())));
        }
    }

    /// The first of the states in which a clause is not true.
    fn breaker<'s>(&self, clause: &Clause, instance: usize, states: &'s [State]) -> Option<&'s State> {
        let Ok((model, formulas)) = self.instances[instance].model.formulas(&[clause.text()]) else {
            return states.first();
        };
        states.par_chunks(512).find_map_first(|states| {
            samples::values(&model, &formulas[0], states)
                .position(|value| value != Some(Value::Int(1)))
                .map(|at| &states[at])
        })
    }

    /// Whether a clause is false at the start of a run.
    pub fn excludes(&self, clause: &Clause, (model, run): &(Loaded, Run)) -> bool {
        self.instance(model).is_some_and(|instance| self.breaker(clause, instance, run.initial.as_slice()).is_some())
    }

    /// A clause that rules out the start of a run that breaks the goal.
    pub fn separate(
        &mut self,
        (model, run): &(Loaded, Run),
        goal: Goal,
        assumed: &[usize],
        is_new: impl Fn(&Clause) -> bool,
        deadline: Instant,
    ) -> Option<Clause> {
        let instance = self.instance(model)?;
        let states = variants::of(model, run.initial.as_ref()?, goal, assumed, &self.instances[instance].states);
        let mut most = 2;
        let mut tests = 0;
        while tests < MAX_TESTS && Instant::now() < deadline {
            let cubes = |(at, table): (usize, &mut Table)| {
                table.catch_up(&self.witnesses);
                let cubes = if Instant::now() < deadline {
                    table.cubes(instance, &states, most, self.survives_loss, deadline)
                } else {
                    Vec::new()
                };
                cubes.into_iter().map(move |(score, cube)| (score, at, cube))
            };
            let mut ranked: Vec<_> = self.tables.par_iter_mut().enumerate().flat_map_iter(cubes).collect();
            ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
            // Below this, a longer clause may well be better.
            let floor =
                if most == MAX_LITERALS { f64::MIN } else { 0.95 - LITERAL_COST * (most + 1) as f64 - NAME_COST * 3.0 };
            let known = self.witnesses.len();
            while let Some((_, table, cube)) =
                ranked.pop().filter(|best| best.0 >= floor && tests < MAX_TESTS && Instant::now() < deadline)
            {
                let clause = self.tables[table].clause(cube);
                if !is_new(&clause) {
                    continue;
                }
                tests += 1;
                let mut breakers = (0..self.instances.len())
                    .filter_map(|at| Some((at, self.breaker(&clause, at, &self.instances[at].states)?.clone())));
                let Some(witness) = breakers.next() else { return Some(clause) };
                self.witnesses.push(witness);
                let new = self.tables.iter_mut().map(|table| table.catch_up(&self.witnesses)).collect_vec();
                ranked.retain(|(_, table, cube)| !new[*table].iter().any(|row| cube.matches(row)));
            }
            match most {
                MAX_LITERALS if self.witnesses.len() == known => break,
                MAX_LITERALS => {}
                _ => most += 1,
            }
        }
        None
    }
}
