//! Queries: can this step, from a state with these invariants, break this goal?

#[cfg(test)]
mod pin;
mod witness;

#[cfg(test)]
pub use pin::{Observed, RealStep};
pub use witness::{Address, Snapshot, Witness};

use super::events::{Endings, Event, Stop, first_stops};
use super::exec::Exec;
use super::name::Origin;
use super::step::StepCase;
use super::sym::Sym;
use super::term::{FALSE, Sort, TRUE, Term, Terms};
use super::world::{Encoded, MAX_ENUMERATED, Mode, State, Unsupported, World, Write};
use crate::eval::Builtin;
use crate::limits::Budget;
use crate::model::*;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

const MAX_CASES: usize = 24;
/// A family of at most this fixed size is always written out.
const FEW: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Goal {
    /// This property is true after the step.
    Property(usize),
    /// The step does not fail this check.
    Builtin(Builtin),
    /// The step cannot even be tried. It is asked of the initial states, and had better be false.
    Impossible,
}

/// The goal holds if every script is unsatisfiable.
pub struct Query {
    pub scripts: Vec<String>,
    asked: Vec<Term>,
}

/// One step, run from the arbitrary state.
struct Taken {
    after: Rc<State>,
    events: Vec<Event>,
    sender: Option<Term>,
    definitions: Vec<Term>,
    choices: Vec<Term>,
}

/// A formula's value, that it does not fault, and the definitions that both need.
#[derive(Clone)]
struct Reading {
    value: Term,
    endings: Endings,
    definitions: Vec<Term>,
}

impl Reading {
    /// That it is true, and does not fault.
    fn as_facts(&self, t: &Terms) -> Vec<Term> {
        let is_sound = self.endings.faults().map(|(_, fails)| t.not(fails));
        [&is_sound[..], &[self.value], &self.definitions].concat()
    }
}

pub struct Encoding<'m> {
    w: World<'m>,
    before: Rc<State>,
    /// What is true of the params, and what is true of every reachable state.
    given: Vec<Term>,
    supplied: Vec<Term>,
    taken: FxHashMap<StepCase, Encoded<Rc<Taken>>>,
    assumed: FxHashMap<usize, Encoded<Reading>>,
    /// See [`Encoding::look_through_delays`]: those invariants, and how many ticks follow the step.
    delay: Option<(Vec<usize>, Term)>,
    /// The outer names of each law that has been read, by its place.
    arguments: FxHashMap<crate::source::Span, Vec<(Sym, Type)>>,
}

fn counts_mail(model: &Program, formula: &Formula) -> bool {
    model
        .exprs_under(&formula.expr)
        .filter(|e| e.is_op(Op::Len) || matches!(e.kind, ExprKind::Fold(FoldKind::Count | FoldKind::Sum, _)))
        .any(|e| e.args.iter().any(super::expr::is_mail))
}

impl<'m> Encoding<'m> {
    /// The `open` params stand for any value.
    pub fn new(
        model: &'m Program,
        mode: Mode,
        open: &'m Params,
        trusted: &'m [bool],
        budget: &Budget,
    ) -> Encoded<Self> {
        Self::enumerating(MAX_ENUMERATED, model, mode, open, trusted, budget)
    }

    /// The encodings to try, in turn. Quantifiers are mostly quicker than a family written out, but not always enough.
    pub fn all(model: &'m Program, open: &'m Params, trusted: &'m [bool], budget: &Budget) -> Encoded<Vec<Self>> {
        let mut sizes = model.sorts.iter().filter_map(|sort| sort.size.fixed(open));
        let is_middling = sizes.any(|size| (FEW + 1..=MAX_ENUMERATED).contains(size));
        let modes = &[Mode::Sets, Mode::Queues][..if model.network.any(Link::keeps_order) { 2 } else { 1 }];
        let kinds = [FEW, MAX_ENUMERATED][usize::from(!is_middling)..].iter().cartesian_product(modes);
        kinds.map(|(&most, &mode)| Self::enumerating(most, model, mode, open, trusted, budget)).collect()
    }

    fn enumerating(
        most_enumerated: usize,
        model: &'m Program,
        mode: Mode,
        open: &'m Params,
        trusted: &'m [bool],
        budget: &Budget,
    ) -> Encoded<Self> {
        let (sizes, facts, cards, choices) = Default::default();
        let w = World {
            model,
            t: Terms::new(),
            mode,
            most_enumerated,
            open,
            trusted,
            budget: budget.clone(),
            sizes,
            facts,
            cards,
            choices,
            routes: super::network::routes(model),
        };
        let t = &w.t;
        let mut exec = Exec::new(&w, Rc::default());
        let mut given = Vec::new();
        let sizes: Vec<Term> = model
            .sorts
            .iter()
            .map(|sort| {
                sort.written_size.as_ref().map_or(Ok(t.int(1)), |size| exec.constant(size).map(|size| size.term()))
            })
            .try_collect()?;
        given.extend(
            sizes.iter().enumerate().flat_map(|(sort, &size)| [t.le(t.int(0), size), t.eq(w.size(sort), size)]),
        );
        *w.sizes.borrow_mut() = sizes;
        given.extend(exec.allowed_params(model)?);
        given.append(&mut exec.definitions);
        let count = |(id, actor): (usize, &Actor)| {
            if actor.is_spawned() {
                t.apply(w.name_for(id, Origin::Census, "count"), &[], Sort::Int)
            } else {
                w.size(id)
            }
        };
        let mut exec = Exec::new(
            &w,
            Rc::new(State { census: model.actors.iter().enumerate().map(count).collect(), ..State::default() }),
        );
        let supplied = exec.supplied_facts()?;
        let before = exec.state.clone();
        drop(exec);
        Ok(Encoding {
            w,
            before,
            given,
            supplied,
            taken: FxHashMap::default(),
            assumed: FxHashMap::default(),
            delay: None,
            arguments: FxHashMap::default(),
        })
    }

    /// From now on, each step is followed by any delay that can follow it, and these invariants are assumed after any
    /// delay from the state before, too. It must come before the first query.
    pub fn look_through_delays(&mut self, invariants: &[usize]) {
        let t = &self.w.t;
        self.delay = Some((invariants.into(), t.apply(t.name(Origin::Delay, "delay"), &[], Sort::Int)));
    }

    /// That those invariants would still be true if the delay had come in place of the step.
    fn facts_after_waiting(&mut self) -> Encoded<Vec<Term>> {
        let Some((invariants, ticks)) = self.delay.clone() else { return Ok(Vec::new()) };
        let mut exec = Exec::new(&self.w, self.before.clone());
        let can_wait = self.w.t.and([self.w.t.le(self.w.t.int(0), ticks), exec.can_wait(ticks)?]);
        exec.count_down(ticks)?;
        let (later, mut facts) = (exec.state, exec.definitions);
        let model = self.w.model;
        for id in invariants {
            let Ok(reading) = self.read(&model.properties[id].formula, PropertyKind::Invariant, &later) else {
                continue;
            };
            facts.push(self.w.t.implies(can_wait, self.w.t.and(reading.as_facts(&self.w.t))));
        }
        Ok(facts)
    }

    fn take(&mut self, step: StepCase) -> Encoded<Rc<Taken>> {
        let w = &self.w;
        let before = &self.before;
        let taken = self.taken.entry(step).or_insert_with(|| {
            let none = |(id, actor): (usize, &Actor)| if actor.is_spawned() { w.t.int(0) } else { w.size(id) };
            let blank = || {
                Rc::new(State {
                    is_blank: true,
                    census: w.model.actors.iter().enumerate().map(none).collect(),
                    ..State::default()
                })
            };
            let mut exec = Exec::new(w, if step == StepCase::Init { blank() } else { before.clone() });
            w.choices.take();
            exec.take(step)?;
            if let Some((_, ticks)) = self.delay {
                let waited = exec.has_waited(ticks, (step != StepCase::Init).then_some(before))?;
                exec.assume(waited);
                exec.count_down(ticks)?;
            }
            Ok(Rc::new(Taken {
                after: exec.state,
                events: exec.stops,
                sender: exec.sender,
                definitions: exec.definitions,
                choices: w.choices.take(),
            }))
        });
        taken.clone()
    }

    fn read(&mut self, formula: &Formula, kind: PropertyKind, state: &Rc<State>) -> Encoded<Reading> {
        let w = &self.w;
        let t = &self.w.t;
        let mut e = &formula.expr;
        let mut assumed = Vec::new();
        let mut exec = Exec::new(w, if kind == PropertyKind::Law { Rc::default() } else { state.clone() });
        exec.before = Some(self.before.clone());
        let mut arguments = Vec::new();
        // The outer names of a law may have any type, since they become constants.
        if let (PropertyKind::Law, ExprKind::Fold(FoldKind::Forall, patterns)) = (kind, &e.kind) {
            for (pattern, domain) in patterns.iter().zip(&e.args) {
                let value = exec.choose(domain)?;
                assumed.push(exec.matches(pattern, &value)?);
                exec.path = t.and(assumed.iter().copied());
                arguments.push((value, domain.element().clone()));
            }
            e = &e.args[e.args.len() - 1];
            self.arguments.insert(formula.expr.span, arguments);
        }
        let blocks = exec.stops.iter().filter(|event| event.stop == Stop::Blocks);
        let chosen = blocks.map(|event| t.not(event.condition)).collect_vec();
        let outer = exec.stops.len();
        let value = if e.is_temporal() { exec.atoms(e).map(|()| TRUE) } else { exec.test(e) }?;
        if let Some(event) = exec.stops[outer..].iter().find(|event| event.stop == Stop::Blocks && !w.is_small()) {
            return Err(Unsupported(event.span, "a loop in a property, other than in a function with `ensures`"));
        }
        Ok(Reading {
            value: t.implies(t.and(chosen.into_iter().chain(assumed)), value),
            endings: Endings::of(t, &exec.stops),
            definitions: exec.definitions,
        })
    }

    /// Horn clauses for all the jobs together. The functions that are used by their contracts are the unknowns.
    pub fn horn(&mut self, jobs: impl Iterator<Item = (StepCase, Goal)>, invariants: &[usize]) -> Encoded<String> {
        let mut clauses = Vec::new();
        for (step, goal) in jobs {
            let (facts, broken) = self.obligation(step, goal, invariants, &[])?;
            let t = &self.w.t;
            let cases = t.operands(broken, "or").unwrap_or([broken].into());
            let possible = cases.iter().filter(|&&case| case != FALSE);
            clauses.extend(
                possible.map(|&case| {
                    t.horn_clause(&self.with_facts([&facts[..], &[case]].concat(), false), self.w.trusted)
                }),
            );
        }
        Ok(self.w.t.script(&[], &clauses, &[]).replacen("(set-logic ALL)", "(set-logic HORN)", 1) + "(get-model)\n")
    }

    /// What is known before a step, and the condition that it breaks the goal.
    fn obligation(
        &mut self,
        step: StepCase,
        goal: Goal,
        invariants: &[usize],
        checked: &[usize],
    ) -> Encoded<(Vec<Term>, Term)> {
        let model = self.w.model;
        let taken = self.take(step)?;
        let mut facts = [&self.given[..], &taken.definitions].concat();
        if !matches!(step, StepCase::Init | StepCase::Laws | StepCase::Call(_)) {
            facts.extend(&self.supplied);
            for &id in invariants {
                if !self.assumed.contains_key(&id) {
                    let reading =
                        self.read(&model.properties[id].formula, PropertyKind::Invariant, &self.before.clone());
                    self.assumed.insert(id, reading);
                }
                // What cannot be said in this mode is just not assumed.
                facts.extend(self.assumed[&id].iter().flat_map(|reading| reading.as_facts(&self.w.t)));
            }
            facts.extend(self.facts_after_waiting()?);
        }
        // After a step that has failed the state is no real one, so nothing may be assumed of it.
        let mut once_ended = Vec::new();
        // Only a count from before a removal can say that no equal message is left after it.
        let removes = self.w.mode == Mode::Sets
            && taken.after.changes.iter().any(|change| matches!(change, super::network::Change::Remove { .. }));
        for property in invariants.iter().map(|&id| &model.properties[id]).filter(|_| removes) {
            if counts_mail(model, &property.formula)
                && let Ok(reading) = self.read(&property.formula, PropertyKind::Invariant, &taken.after)
            {
                let symbols = self.w.t.symbols_under([reading.value]);
                once_ended.extend(
                    symbols
                        .iter()
                        .filter_map(|symbol| self.w.facts.borrow().get(symbol).cloned())
                        .flatten()
                        .chain(reading.definitions),
                );
            }
        }
        let mut read = |encoding: &mut Self, formula: &Formula, kind| {
            let reading = encoding.read(formula, kind, &taken.after)?;
            once_ended.extend(&reading.definitions);
            Ok(reading)
        };
        let mut broken = Vec::new();
        match goal {
            Goal::Property(id) => {
                let property = &model.properties[id];
                let start = property.refinement().filter(|_| step == StepCase::Init).map(|(_, start)| start);
                let reading = read(self, start.as_ref().unwrap_or(&property.formula), property.kind)?;
                let t = &self.w.t;
                let changes = if model.properties[id].kind == PropertyKind::Step {
                    self.changes(step, &taken.after)
                } else {
                    TRUE
                };
                broken.push(
                    t.and([changes, t.or([t.not(reading.value), reading.endings.assertion, reading.endings.runtime])]),
                );
            }
            Goal::Builtin(check @ (Builtin::Assertion | Builtin::Runtime)) if !matches!(step, StepCase::Call(_)) => {
                let is_due = |kind| match kind {
                    PropertyKind::Step => !matches!(step, StepCase::Stay | StepCase::Laws | StepCase::Init),
                    PropertyKind::Law => step == StepCase::Laws,
                    _ => step == StepCase::Stay,
                };
                // Of a `refines`, only the mapping can fault, and that is read in every state.
                let properties =
                    checked.iter().map(|&id| &model.properties[id]).map(|Property { formula, kind, .. }| {
                        (
                            if *kind == PropertyKind::Refines {
                                formula.with(formula.expr.args[0].clone())
                            } else {
                                formula.clone()
                            },
                            *kind,
                        )
                    });
                let bounds = model.bounds.iter().map(|bound| (bound.clone(), PropertyKind::Invariant));
                for (formula, kind) in properties.chain(bounds).filter(|(_, kind)| is_due(*kind)) {
                    let formula = &formula;
                    match read(self, formula, kind) {
                        Err(_) if !Failing::new(model, self.w.open).can_fail([Node::Expr(&formula.expr)]) => {}
                        Ok(reading) if check == Builtin::Runtime => broken.push(reading.endings.runtime),
                        reading => broken.push(reading?.endings.assertion),
                    }
                }
            }
            Goal::Builtin(_) => {}
            Goal::Impossible => broken.push(TRUE),
        }
        let t = &self.w.t;
        let ends = t.and(taken.events.iter().map(|event| t.not(event.condition)));
        let guard = if matches!(goal, Goal::Property(_)) { TRUE } else { ends };
        facts.extend(once_ended.into_iter().map(|fact| t.implies(guard, fact)));
        let counts = |stop| match goal {
            Goal::Builtin(check) => stop == Stop::Fails(check),
            _ => goal == Goal::Impossible && matches!(stop, Stop::Fails(_)),
        };
        let failures = first_stops(t, &taken.events).filter(|(event, _)| counts(event.stop)).map(|found| found.1);
        Ok((facts, t.skolemize(t.or(failures.chain([t.and([ends, t.or(broken)])])), true)))
    }

    /// The query, with the `invariants` assumed before the step. `thorough` adds more facts about the sizes of sets.
    pub fn query(
        &mut self,
        step: StepCase,
        goal: Goal,
        invariants: &[usize],
        checked: &[usize],
        thorough: bool,
    ) -> Encoded<Query> {
        if let Goal::Property(id) = goal
            && invariants.contains(&id)
            && self.leaves_alone(step, &self.w.model.properties[id].formula)?
        {
            return Ok(Query { scripts: Vec::new(), asked: Vec::new() });
        }
        let (facts, broken) = self.obligation(step, goal, invariants, checked)?;
        let t = &self.w.t;
        let model = self.w.model;
        // Facts about sizes are costly, so each case gets only its own.
        let cases = if self.w.cards.borrow().is_empty() || self.w.is_small() {
            vec![broken]
        } else {
            t.cases(broken, MAX_CASES)
        };
        let mut asked = Vec::new();
        if self.w.is_small() {
            self.witness(step, goal, &mut |term| {
                asked.push(term);
                0
            });
            asked = asked.into_iter().chain([t.int(0)]).unique().collect();
        }
        let sorts = model.sorts.iter().map(|sort| sort.name.clone()).collect_vec();
        let script = |case| t.script(&sorts, &self.with_facts([&facts[..], &[case]].concat(), thorough), &asked);
        Ok(Query { scripts: cases.into_iter().filter(|&case| case != FALSE).map(script).collect(), asked })
    }

    /// Whether a step from the arbitrary state changes nothing that a formula can read.
    fn leaves_alone(&mut self, step: StepCase, formula: &Formula) -> Encoded<bool> {
        let after = &self.take(step)?.after;
        let writes = &after.writes[self.before.writes.len().min(after.writes.len())..];
        let is_changed = |e: &Expr| match e.kind {
            ExprKind::State(field) => {
                writes.iter().any(|write| write.actor == e.args[0].actor() && write.fields[field].is_some())
            }
            ExprKind::Inbox => !after.changes.is_empty(),
            _ => false,
        };
        Ok(step != StepCase::Init
            && after.census == self.before.census
            && !self.w.model.exprs_under(&formula.expr).any(is_changed))
    }

    /// A condition that every step which changes the state meets.
    fn changes(&self, step: StepCase, after: &State) -> Term {
        let t = &self.w.t;
        let exec = Exec::new(&self.w, self.before.clone());
        let differs = |write: &Write| {
            let fields =
                write.fields.iter().enumerate().filter_map(|(at, new)| {
                    Some(t.not(t.equal(new.as_ref()?, &exec.field((write.actor, write.var), at))))
                });
            t.exists(&[write.var], t.and([write.guard, t.or(fields)]))
        };
        let moves = after.changes.iter().map(|change| match change {
            super::network::Change::Send { piece, .. } => t.exists(&piece.vars, piece.guard),
            super::network::Change::Remove { guard, .. } | super::network::Change::Clear { guard, .. } => *guard,
            super::network::Change::Sever { .. } => TRUE,
        });
        let always = matches!(step, StepCase::Fault(_) | StepCase::Tick) || after.census != self.before.census;
        t.or(after.writes[self.before.writes.len()..].iter().map(differs).chain(moves).chain([Term(always.into())]))
    }

    /// The assertions, with the facts about every symbol in them.
    fn with_facts(&self, mut assertions: Vec<Term>, thorough: bool) -> Vec<Term> {
        let t = &self.w.t;
        let mut described = FxHashSet::default();
        let mut done = 0;
        let pairs = self.w.pair_facts(&t.under(assertions.iter().copied()).into_keys().collect_vec(), thorough);
        assertions.extend(pairs);
        while done < assertions.len() {
            let symbols = t.symbols_under(assertions[std::mem::replace(&mut done, assertions.len())..].iter().copied());
            for symbol in symbols.into_iter().filter(|&symbol| described.insert(symbol)) {
                assertions.extend(self.w.facts.borrow().get(&symbol).into_iter().flatten());
            }
        }
        assertions
            .into_iter()
            .flat_map(|fact| t.operands(fact, "and").unwrap_or([fact].into()).to_vec())
            .filter(|&fact| fact != TRUE)
            .unique()
            .collect()
    }
}

impl Exec<'_, '_> {
    /// Evaluates each atom of a temporal formula, for its faults.
    fn atoms(&mut self, e: &Expr) -> Encoded<()> {
        match &e.kind {
            _ if !e.is_temporal() => self.expr(e).map(drop),
            ExprKind::Fold(_, patterns) => {
                let (outer, body) = e.args.split_at(e.args.len() - 1);
                let each = |atom: &Expr| {
                    Expr::new(
                        ExprKind::Fold(FoldKind::Set, patterns.clone()),
                        [outer, std::slice::from_ref(atom)].concat(),
                        Type::set(Type::Bool),
                        e.span,
                    )
                };
                let mut atoms = Vec::new();
                let mut pending = vec![&body[0]];
                while let Some(part) = pending.pop() {
                    match part.kind {
                        _ if !part.is_temporal() => atoms.push(part),
                        ExprKind::Fold(..) => {
                            return Err(Unsupported(
                                part.span,
                                "the faults of a temporal formula with nested quantifiers",
                            ));
                        }
                        _ => pending.extend(&part.args),
                    }
                }
                atoms.into_iter().try_for_each(|atom| self.expr(&each(atom)).map(drop))
            }
            _ => e.args.iter().try_for_each(|arg| self.atoms(arg)),
        }
    }
}
