//! LTL to a transition-based generalised Büchi automaton (Couvreur's tableau).
//!
//! A state is a set of formulas still to satisfy. Transitions are made only for the letters that occur in the graph,
//! so there are no guards to simplify, and a transition that another one beats is never made.
//! Every rewriting here also keeps a formula's value on finite runs, in Kleene's logic.

use super::Formula;
use super::fair::{Acceptor, Turn};
use super::graph::Graph;
use super::scc::Point;
use crate::limits::{Budget, GaveUp};
use crate::model::Temporal;
use crate::system::{Grid, MISSING};
use fixedbitset::FixedBitSet;
use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::rc::Rc;

const MAX_STATES: usize = 100_000;
const MAX_CHOICES: usize = 10_000;

/// A conjunction is not split if its cases would have more parts than this in all.
const MAX_SPLIT_PARTS: usize = 1_000_000;

pub type Id = u32;

const FALSE: Id = 0;
const TRUE: Id = 1;

/// A formula in negation normal form.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Term {
    Atom(usize, bool),
    And(Vec<Id>),
    Or(Vec<Id>),
    Next(Id),
    Until(Id, Id),
    Release(Id, Id),
}

/// Terms, each stored once.
pub struct Terms(IndexSet<Term, FxBuildHasher>);

impl Terms {
    pub fn new() -> Terms {
        Terms([Term::Or(Vec::new()), Term::And(Vec::new())].into_iter().collect())
    }

    fn get(&self, id: Id) -> &Term {
        &self.0[id as usize]
    }

    fn add(&mut self, term: Term) -> Id {
        let absorbs = |outer: &Term, inner: &Term| match (outer, inner) {
            (Term::Until(a, _), Term::Until(b, _)) | (Term::Release(a, _), Term::Release(b, _)) => a == b,
            (Term::Until(TRUE, _), &Term::Release(FALSE, inner)) => matches!(self.get(inner), Term::Until(TRUE, _)),
            (Term::Release(FALSE, _), &Term::Until(TRUE, inner)) => matches!(self.get(inner), Term::Release(FALSE, _)),
            _ => false,
        };
        match term {
            Term::Until(_, TRUE) => TRUE,
            Term::Release(_, FALSE) => FALSE,
            Term::Until(FALSE, right) | Term::Release(TRUE, right) => right,
            Term::Until(left, right) | Term::Release(left, right)
                if left == right && left > TRUE || absorbs(&term, self.get(right)) =>
            {
                right
            }
            _ => self.0.insert_full(term).0 as Id,
        }
    }

    /// A conjunction or a disjunction, flattened.
    fn join(&mut self, all: bool, parts: impl IntoIterator<Item = Id>) -> Id {
        let flat = parts.into_iter().flat_map(|part| match (self.get(part), all) {
            (Term::And(inner), true) | (Term::Or(inner), false) => inner.clone(),
            _ => vec![part],
        });
        let parts = flat.sorted().dedup().collect_vec();
        let decides = if all { FALSE } else { TRUE };
        match parts[..] {
            [only] => only,
            _ if parts.contains(&decides) => decides,
            _ => self.add(if all { Term::And(parts) } else { Term::Or(parts) }),
        }
    }

    /// The formula, and its negation.
    pub fn translate(&mut self, formula: &Formula) -> (Id, Id) {
        let swap = |(a, b)| (b, a);
        match formula {
            Formula::Const(value) => (Id::from(*value), Id::from(!value)),
            Formula::Atom(atom) => (self.add(Term::Atom(*atom, true)), self.add(Term::Atom(*atom, false))),
            Formula::Not(inner) => swap(self.translate(inner)),
            Formula::Case(_, inner) => self.translate(inner),
            Formula::And(parts) | Formula::Or(parts) => {
                let (yes, no): (Vec<Id>, Vec<Id>) = parts.iter().map(|part| self.translate(part)).unzip();
                let all = matches!(formula, Formula::And(_));
                (self.join(all, yes), self.join(!all, no))
            }
            Formula::Iff(sides) => {
                let a = self.translate(&sides[0]);
                let b = self.translate(&sides[1]);
                let [both, neither, only_a, only_b] =
                    [[a.0, b.0], [a.1, b.1], [a.0, b.1], [a.1, b.0]].map(|pair| self.join(true, pair));
                (self.join(false, [both, neither]), self.join(false, [only_a, only_b]))
            }
            Formula::Op(op, args, _) => {
                let args = args.iter().map(|arg| self.translate(arg)).collect_vec();
                let p = args[0];
                let q = args[args.len() - 1];
                match op {
                    Temporal::Next => (self.add(Term::Next(p.0)), self.add(Term::Next(p.1))),
                    Temporal::Until => self.until(p, q),
                    Temporal::Eventually => self.until((TRUE, FALSE), p),
                    Temporal::Always => swap(self.until((TRUE, FALSE), swap(p))),
                    Temporal::Unless => {
                        let neither = (self.join(true, [p.1, q.1]), self.join(false, [p.0, q.0]));
                        swap(self.until(swap(q), neither))
                    }
                    _ => {
                        let answered = self.until((TRUE, FALSE), q);
                        let left_waiting = (self.join(true, [p.0, answered.1]), self.join(false, [p.1, answered.0]));
                        swap(self.until((TRUE, FALSE), left_waiting))
                    }
                }
            }
        }
    }

    fn until(&mut self, p: (Id, Id), q: (Id, Id)) -> (Id, Id) {
        (self.add(Term::Until(p.0, q.0)), self.add(Term::Release(p.1, q.1)))
    }

    /// Terms whose disjunction this is. Each gets an automaton of its own, so `forall` costs no more than its cases.
    pub fn split(&mut self, id: Id, budget: &Budget) -> Result<Vec<Id>, GaveUp> {
        let most = self.0.len();
        Splitter { terms: self, known: FxHashMap::default(), most, budget }.cases(id)
    }

    /// The `p` of `eventually(p)`.
    pub fn awaited(&self, id: Id) -> Option<Id> {
        if let Term::Until(TRUE, inner) = *self.get(id) { Some(inner) } else { None }
    }

    fn children(&self, id: Id) -> Vec<Id> {
        match *self.get(id) {
            Term::Atom(..) => Vec::new(),
            Term::And(ref parts) | Term::Or(ref parts) => parts.clone(),
            Term::Next(inner) => vec![inner],
            Term::Until(left, right) | Term::Release(left, right) => vec![left, right],
        }
    }

    /// Whether meeting `outer` in a state always means meeting `inner` there too.
    fn demands(&self, outer: Id, inner: Id) -> bool {
        let meets = |part: Id| part == inner || self.demands(part, inner);
        match self.get(outer) {
            _ if outer <= inner => false,
            Term::Release(_, right) => meets(*right),
            Term::And(parts) => parts.iter().any(|&part| meets(part)),
            _ => false,
        }
    }
}

struct Splitter<'a> {
    terms: &'a mut Terms,
    known: FxHashMap<Id, Vec<Id>>,
    /// A term is left whole if it has more cases than the formula has terms, as nested `<==>` would.
    most: usize,
    budget: &'a Budget,
}

impl Splitter<'_> {
    fn cases(&mut self, id: Id) -> Result<Vec<Id>, GaveUp> {
        if let Some(known) = self.known.get(&id) {
            return Ok(known.clone());
        }
        self.budget.check()?;
        let is_atom = |&part: &Id| matches!(self.terms.get(part), Term::Atom(..));
        let cases: Vec<Id> = match self.terms.get(id).clone() {
            Term::Or(parts) if !parts.iter().all(is_atom) => {
                let each: Vec<Vec<Id>> = parts.into_iter().map(|part| self.cases(part)).try_collect()?;
                each.into_iter().flatten().unique().collect()
            }
            Term::Next(inner) => self.cases(inner)?.into_iter().map(|case| self.terms.add(Term::Next(case))).collect(),
            Term::Until(left, right) => {
                self.cases(right)?.into_iter().map(|case| self.terms.add(Term::Until(left, case))).collect()
            }
            Term::And(parts) if !parts.is_empty() => {
                let mut each: Vec<Vec<Id>> = parts.iter().map(|&part| self.cases(part)).try_collect()?;
                let widest = each.iter().position_max_by_key(|cases| cases.len()).unwrap_or(0);
                let cases = each.swap_remove(widest);
                let is_affordable = cases.len() * parts.len() <= MAX_SPLIT_PARTS;
                let with = |case| {
                    let mut parts = parts.clone();
                    parts[widest] = case;
                    self.terms.join(true, parts)
                };
                if is_affordable { cases.into_iter().map(with).collect() } else { vec![id] }
            }
            _ => vec![id],
        };
        let cases = if cases.len() > self.most { vec![id] } else { cases };
        self.known.insert(id, cases.clone());
        Ok(cases)
    }
}

/// One way to meet a term in this state: what is left for the next, and which `until`s are put off.
#[derive(Clone, Default, PartialEq)]
struct Choice {
    next: Vec<Id>,
    promises: Vec<Id>,
}

type Choices = Rc<Vec<Choice>>;

fn too_large() -> GaveUp {
    GaveUp::TooLarge(None, "the formula's automaton is too large; split the property up".into())
}

/// Drops each choice that asks all that another does.
fn best(mut choices: Vec<Choice>) -> Result<Choices, GaveUp> {
    if choices.len() > MAX_CHOICES {
        return Err(too_large());
    }
    let within = |a: &[Id], b: &[Id]| a.iter().all(|id| b.binary_search(id).is_ok());
    choices.sort_by_key(|choice| choice.next.len() + choice.promises.len());
    let mut kept: Vec<Choice> = Vec::new();
    for choice in choices {
        if !kept.iter().any(|other| within(&other.next, &choice.next) && within(&other.promises, &choice.promises)) {
            kept.push(choice);
        }
    }
    Ok(Rc::new(kept))
}

fn both(a: &[Choice], b: &[Choice]) -> Result<Choices, GaveUp> {
    let union = |a: &[Id], b: &[Id]| a.iter().merge(b).dedup().copied().collect();
    let pairs = a.iter().cartesian_product(b).take(MAX_CHOICES + 1);
    best(
        pairs
            .map(|(a, b)| Choice { next: union(&a.next, &b.next), promises: union(&a.promises, &b.promises) })
            .collect(),
    )
}

pub struct Automaton<'a> {
    terms: &'a Terms,
    graph: &'a Graph,
    budget: &'a Budget,
    /// For each of the graph's letters: which one it is to this automaton, which sees only its own atoms.
    seen_as: Vec<u32>,
    states: IndexSet<Vec<Id>, FxBuildHasher>,
    promises: IndexSet<Vec<Id>, FxBuildHasher>,
    /// By state and letter: an index into `turns`.
    table: Grid,
    turns: Vec<Vec<Turn>>,
}

/// The state with nothing left to satisfy. A finite run that reaches it satisfies the formula, however it goes on.
pub const SATISFIED: u32 = 0;

impl<'a> Automaton<'a> {
    pub fn new(terms: &'a Terms, root: Id, graph: &'a Graph, budget: &'a Budget) -> Self {
        let mut below: IndexSet<Id> = IndexSet::from([root]);
        for at in 0.. {
            let Some(&id) = below.get_index(at) else { break };
            below.extend(terms.children(id));
        }
        let atoms = below
            .iter()
            .filter_map(|&id| if let Term::Atom(atom, _) = terms.get(id) { Some(*atom) } else { None })
            .collect_vec();
        let mut distinct = IndexSet::<Vec<bool>, FxBuildHasher>::default();
        let seen_as = graph
            .letters
            .iter()
            .map(|letter| distinct.insert_full(atoms.iter().map(|&atom| letter.contains(atom)).collect()).0 as u32)
            .collect();
        Automaton {
            terms,
            graph,
            budget,
            seen_as,
            states: [Vec::new()].into_iter().collect(),
            promises: IndexSet::default(),
            table: Grid::default(),
            turns: Vec::new(),
        }
    }

    /// The state in which these terms are left to satisfy.
    pub fn state(&mut self, terms: &[Id]) -> u32 {
        let needed = terms.iter().copied().filter(|&term| !terms.iter().any(|&other| self.terms.demands(other, term)));
        self.states.insert_full(needed.collect()).0 as u32
    }

    #[cold]
    fn add_turns(&mut self, state: u32, letter: usize) -> Result<(), GaveUp> {
        let choices = self.all(&self.states[state as usize], &self.graph.letters[letter], &mut FxHashMap::default())?;
        let turns = choices
            .iter()
            .map(|choice| (self.state(&choice.next), self.promises.insert_full(choice.promises.clone()).0 as u32));
        let turns = turns.unique().collect();
        self.table.set(state, self.seen_as[letter], self.turns.len() as u32);
        self.turns.push(turns);
        if self.states.len() > MAX_STATES { Err(too_large()) } else { Ok(()) }
    }

    fn all(&self, ids: &[Id], letter: &FixedBitSet, known: &mut FxHashMap<Id, Choices>) -> Result<Choices, GaveUp> {
        ids.iter().try_fold(Rc::new(vec![Choice::default()]), |so_far, &id| {
            self.budget.check()?;
            both(&so_far, &self.choices(id, letter, known)?)
        })
    }

    fn choices(&self, id: Id, letter: &FixedBitSet, known: &mut FxHashMap<Id, Choices>) -> Result<Choices, GaveUp> {
        if let Some(choices) = known.get(&id) {
            return Ok(choices.clone());
        }
        self.budget.check()?;
        let later = |id, promises| [Choice { next: vec![id], promises }];
        let mut of = |id| self.choices(id, letter, known);
        let choices = match *self.terms.get(id) {
            Term::Atom(atom, value) => Rc::new(Vec::from_iter((letter.contains(atom) == value).then(Choice::default))),
            Term::And(ref parts) => self.all(parts, letter, known)?,
            Term::Or(ref parts) => best(parts.iter().map(|&part| Ok(of(part)?.to_vec())).flatten_ok().try_collect()?)?,
            Term::Next(inner) => Rc::new(later(inner, Vec::new()).into()),
            Term::Until(left, right) => best([&of(right)?[..], &both(&of(left)?, &later(id, vec![id]))?].concat())?,
            Term::Release(left, right) => both(&of(right)?, &[&of(left)?[..], &later(id, Vec::new())].concat())?,
        };
        known.insert(id, choices.clone());
        Ok(choices)
    }
}

impl Acceptor for Automaton<'_> {
    #[inline]
    fn turns(&mut self, point: Point) -> Result<&[Turn], GaveUp> {
        let Some(letter) = self.graph.letter(point.node) else { return Ok(&[]) };
        if self.table.get(point.layer, self.seen_as[letter]) == MISSING {
            self.add_turns(point.layer, letter)?;
        }
        Ok(&self.turns[self.table.get(point.layer, self.seen_as[letter]) as usize])
    }

    fn promises(&self, set: u32) -> &[u32] {
        &self.promises[set as usize]
    }
}
