//! The model's sorts and types in the solver's terms, and global states made of them.

use super::card::Card;
use super::name::{Name, Origin, Part};
use super::network::Change;
use super::sym::{MAX_UNROLLED, Piece, Sym};
use super::term::{FALSE, Sort, TRUE, Term, Terms};
use crate::limits::Budget;
use crate::model::{self, Params, Program, SortKind, Type, Value};
use crate::source::Span;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::cell::RefCell;

/// A family of at most this fixed size can be written out, instance by instance.
pub const MAX_ENUMERATED: usize = 6;

/// A type with more shapes than this is not split by variant.
const MAX_SHAPES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// A channel is the set of its messages. This covers every network.
    Sets,
    /// A channel is a Seq.
    Queues,
    /// Every sort is written out, and collections have at most this many elements. A model is then a real state.
    Small(usize),
}

/// Something that has no encoding in this mode.
#[derive(Clone, Debug)]
pub struct Unsupported(pub Span, pub &'static str);

pub type Encoded<T> = Result<T, Unsupported>;

/// What one encoding shares among its queries.
pub struct World<'m> {
    pub model: &'m Program,
    pub t: Terms,
    pub mode: Mode,
    pub most_enumerated: usize,
    /// The params that stand for any value.
    pub open: &'m Params,
    /// For each function: whether its contract has been verified.
    pub trusted: &'m [bool],
    pub budget: Budget,
    pub sizes: RefCell<Vec<Term>>,
    /// What is true of each symbol. A query gets the facts of the symbols in it.
    pub facts: RefCell<FxHashMap<usize, Vec<Term>>>,
    pub cards: RefCell<Vec<Card>>,
    /// The values of `any int`, for the evaluator to try.
    pub choices: RefCell<Vec<Term>>,

    /// The sender's actor, the receiver's and the message of all that can be sent.
    pub routes: Vec<(usize, usize, usize)>,
}

/// A field's value for the instances that satisfy a guard over `var`.
#[derive(Clone)]
pub struct Write {
    pub actor: usize,
    pub var: Term,
    pub guard: Term,
    pub fields: Vec<Option<Sym>>,
}

/// A global state: an arbitrary one, or one in which nothing exists, and the changes made to it.
#[derive(Clone, Default)]
pub struct State {
    pub is_blank: bool,
    pub writes: Vec<Write>,
    pub changes: Vec<Change>,
    /// How many instances each spawned actor has. Empty in a law.
    pub census: Vec<Term>,
}

impl World<'_> {
    pub fn is_small(&self) -> bool {
        matches!(self.mode, Mode::Small(_))
    }

    /// The size of a sort that is written out, value by value.
    pub fn written_out(&self, sort: &model::Sort) -> Option<usize> {
        let size = *sort.size.fixed(self.open)?;
        (self.is_small() || sort.kind != SortKind::Spawned && size <= self.most_enumerated).then_some(size)
    }

    pub fn sort(&self, sort: &model::Sort) -> Sort {
        if self.written_out(sort).is_some() { Sort::Int } else { Sort::Named(sort.id) }
    }

    /// The name of something that a sort has one of.
    pub fn name_for(&self, sort: usize, origin: fn(usize) -> Origin, hint: &str) -> Name {
        self.t.name(origin(sort), format!("{}.{hint}", self.model.sorts[sort].name))
    }

    pub fn size(&self, sort: usize) -> Term {
        self.sizes
            .borrow()
            .get(sort)
            .copied()
            .unwrap_or_else(|| self.t.apply(self.name_for(sort, Origin::Size, "size"), &[], Sort::Int))
    }

    /// Records facts about the symbol at the head of a term, unless it has them already.
    pub fn describe(&self, term: Term, facts: impl FnOnce() -> Vec<Term>) -> Term {
        if let super::term::Head::Symbol(symbol) = self.t.parts(term).0
            && !self.facts.borrow().contains_key(&symbol)
        {
            self.facts.borrow_mut().insert(symbol, Vec::new());
            let facts = facts();
            self.facts.borrow_mut().insert(symbol, facts);
        }
        term
    }

    pub fn index(&self, instance: Term) -> Term {
        let (t, sort @ Sort::Named(id)) = (&self.t, self.t.sort(instance)) else { return instance };
        let index = |of| t.apply(self.name_for(id, Origin::Index, "index"), &[of], Sort::Int);
        self.describe(index(instance), || {
            let x = t.var(sort);
            let y = t.var(sort);
            let size = self.size(id);
            let fits = if self.model.sorts[id].kind == SortKind::Spawned {
                TRUE
            } else {
                t.implies(t.lt(t.int(0), size), t.lt(index(x), size))
            };
            vec![
                t.quantify(&[x], t.and([t.le(t.int(0), index(x)), fits])),
                t.quantify(&[x, y], t.implies(t.eq(index(x), index(y)), t.eq(x, y))),
            ]
        })
    }

    /// The instance or opaque value with an index that exists.
    pub fn instance(&self, of: &model::Sort, index: Term) -> Term {
        let (t, sort @ Sort::Named(_)) = (&self.t, self.sort(of)) else { return index };
        let at = |index| t.apply(self.name_for(of.id, Origin::At, "at"), &[index], sort);
        self.describe(at(index), || {
            let i = t.var(Sort::Int);
            let exists = if of.kind == SortKind::Spawned { t.le(t.int(0), i) } else { t.below(i, self.size(of.id)) };
            vec![t.quantify(
                &[i],
                t.node(
                    super::term::Head::Triggered,
                    &[t.implies(exists, t.eq(self.index(at(i)), i)), at(i)],
                    Sort::Bool,
                ),
            )]
        })
    }

    /// The next or previous instance round the ring.
    pub fn neighbour(&self, of: &model::Sort, instance: Term, forwards: bool) -> Term {
        let t = &self.t;
        let size = self.size(of.id);
        let sort = self.sort(of);
        let step = |index| match forwards {
            true => t.ite(t.eq(t.plus(index, 1), size), t.int(0), t.plus(index, 1)),
            false => t.plus(t.ite(t.eq(index, t.int(0)), size, index), -1),
        };
        if sort == Sort::Int {
            return step(instance);
        }
        let name = match forwards {
            true => self.name_for(of.id, Origin::Next, "next"),
            false => self.name_for(of.id, Origin::Prev, "prev"),
        };
        let next = |of_instance| t.apply(name, &[of_instance], sort);
        self.describe(next(instance), || {
            let x = t.var(sort);
            let fact = t.implies(t.lt(t.int(0), size), t.eq(self.index(next(x)), step(self.index(x))));
            vec![t.quantify(&[x], t.node(super::term::Head::Triggered, &[fact, next(x)], Sort::Bool))]
        })
    }

    /// Whether a reference is to something that exists.
    pub fn is_present(&self, state: &State, sort: &model::Sort, instance: Term) -> Term {
        match (state.census.get(sort.id).filter(|_| sort.kind == SortKind::Spawned), self.sort(sort)) {
            (Some(&count), _) => self.t.below(self.index(instance), count),
            (None, Sort::Int) => self.t.below(instance, self.size(sort.id)),
            // A law is about every instance that could be spawned.
            (None, _) if sort.kind == SortKind::Spawned => self.t.below(self.index(instance), self.size(sort.id)),
            (None, _) => self.t.lt(self.t.int(0), self.size(sort.id)),
        }
    }

    pub fn scalar_sort(&self, ty: &Type) -> Option<Sort> {
        match ty {
            Type::Bool => Some(Sort::Bool),
            Type::Ref(sort) => Some(self.sort(sort)),
            _ => ty.is_scalar().then_some(Sort::Int),
        }
    }

    /// The values of a scalar type, if they are few and fixed.
    pub fn enumerated(&self, ty: &Type) -> Option<Vec<Term>> {
        let numbers = match ty {
            Type::Bool => return Some(vec![FALSE, TRUE]),
            Type::Ref(sort) => return Some((0..self.written_out(sort)?).map(|index| self.t.int(index)).collect()),
            Type::Data(data) if data.plain => 0..=data.variants.len() as i64 - 1,
            Type::Range(bounds) => bounds.ends.fixed(self.open).and_then(|&(low, high)| Some(low..=high?))?,
            Type::Never => return Some(Vec::new()),
            _ => return None,
        };
        (numbers.end().abs_diff(*numbers.start()) < MAX_UNROLLED as u64)
            .then(|| numbers.map(|number| self.t.int(number)).collect())
    }

    /// One piece for each way to choose a type's variants, with a variable for each scalar. `None` if it holds a collection.
    pub fn shapes(&self, ty: &Type) -> Option<Vec<Piece>> {
        if let Some(sort) = self.scalar_sort(ty) {
            let var = self.t.var(sort);
            return Some(vec![Piece { vars: vec![var], guard: TRUE, element: Sym::Scalar(var) }]);
        }
        let shapes: Option<Vec<_>> =
            (0..ty.data_kind().map(|_| ty.variants().len())?).map(|tag| self.shapes_of(ty, tag)).collect();
        Some(shapes?.concat()).filter(|shapes| shapes.len() <= MAX_SHAPES)
    }

    pub fn shapes_of(&self, ty: &Type, tag: usize) -> Option<Vec<Piece>> {
        let fields: Vec<Vec<Piece>> = ty.fields(tag).iter().map(|field| self.shapes(field)).collect::<Option<_>>()?;
        let shape = |parts: Vec<Piece>| Piece {
            vars: parts.iter().flat_map(|part| part.vars.clone()).collect(),
            guard: TRUE,
            element: self.build(ty, tag, parts.into_iter().map(|part| part.element).collect()),
        };
        Some(fields.into_iter().multi_cartesian_product().take(MAX_SHAPES + 1).map(shape).collect_vec())
            .filter(|shapes| shapes.len() <= MAX_SHAPES)
    }

    pub fn build(&self, ty: &Type, tag: usize, payload: Vec<Sym>) -> Sym {
        if ty.is_scalar() { Sym::Scalar(self.t.int(tag)) } else { self.t.variant(tag, payload) }
    }

    /// A value about which nothing is known, as a function of `args`. The same name gives the same value.
    pub fn unknown(&self, name: Name, args: &[Term], ty: &Type) -> Sym {
        let t = &self.t;
        match ty {
            Type::Never => t.nothing(),
            Type::Seq(element) => {
                let most = if let Mode::Small(most) = self.mode { Some(most) } else { None };
                let len = |args: &[Term]| t.apply(t.part(name, Part::Len), args, Sort::Int);
                let len = self.describe(len(args), || {
                    let vars = args.iter().map(|&arg| t.var(t.sort(arg))).collect_vec();
                    if most.is_some() { Vec::new() } else { vec![t.quantify(&vars, t.le(t.int(0), len(&vars)))] }
                });
                let len = most.map_or(len, |most| t.ite(t.below(len, t.int(most)), len, t.int(most)));
                t.seq(len, most, |at| Some(self.unknown(t.part(name, Part::At), &[args, &[at]].concat(), element)))
            }
            Type::Set(element) => {
                Sym::Set(self.members(name, args, element, self.shapes(element), &|name, args| {
                    self.unknown(name, args, element)
                }))
            }
            Type::Map(entry) => {
                let keys = self.members(name, args, &entry.0, self.shapes(&entry.0), &|name, args| {
                    self.unknown(name, args, &entry.0)
                });
                let with_value = |(at, key): (usize, Piece)| {
                    let value = self.unknown(t.part(name, Part::Value(at)), &[args, &key.vars].concat(), &entry.1);
                    Piece { element: t.variant(0, vec![key.element, value]), ..key }
                };
                Sym::Set(keys.into_iter().enumerate().map(with_value).collect())
            }
            _ => match self.scalar_sort(ty) {
                Some(sort) => Sym::Scalar(t.apply(name, args, sort)),
                None => {
                    let tag = if ty.variants().len() == 1 {
                        t.int(0)
                    } else {
                        t.apply(t.part(name, Part::Tag), args, Sort::Int)
                    };
                    Sym::Data(
                        tag,
                        (0..ty.variants().len()).map(|tag| Some(self.unknown_payload(name, args, ty, tag))).collect(),
                    )
                }
            },
        }
    }

    pub fn unknown_payload(&self, name: Name, args: &[Term], ty: &Type, tag: usize) -> Vec<Sym> {
        let variant = &ty.variants()[tag];
        let field = |(at, ty)| {
            let hint = format!("{}.{}.{}", self.t.hint(name), variant.name, variant.names[at]);
            self.unknown(self.t.name(Origin::Part(name, Part::Field { tag, at }), hint), args, ty)
        };
        variant.fields.iter().enumerate().map(field).collect()
    }

    /// The pieces of an unknown set: a predicate for each shape or, with no shapes, a numbered family of elements.
    pub fn members(
        &self,
        name: Name,
        args: &[Term],
        element: &Type,
        shapes: Option<Vec<Piece>>,
        item: &dyn Fn(Name, &[Term]) -> Sym,
    ) -> Vec<Piece> {
        let (t, has) = (&self.t, |at: usize, vars: &[Term]| {
            self.t.apply(self.t.part(name, Part::Has(at)), &[args, vars].concat(), Sort::Bool)
        });
        match (self.mode, shapes) {
            (Mode::Small(most), _) => match self.enumerated(element) {
                Some(values) => values
                    .into_iter()
                    .enumerate()
                    .map(|(at, value)| Piece::only(has(at, &[]), Sym::Scalar(value)))
                    .collect(),
                None => {
                    (0..most).map(|at| Piece::only(has(at, &[]), item(t.part(name, Part::Item(at)), args))).collect()
                }
            },
            (_, Some(shapes))
                if shapes.len() == 1 && self.enumerated(element).is_some() && element.sort().is_some() =>
            {
                self.enumerated(element)
                    .into_iter()
                    .flatten()
                    .map(|value| Piece::only(has(0, &[value]), Sym::Scalar(value)))
                    .collect()
            }
            (_, Some(shapes)) => shapes
                .into_iter()
                .enumerate()
                .map(|(at, shape)| Piece { guard: has(at, &shape.vars), ..shape })
                .collect(),
            (_, None) => {
                let number = t.var(Sort::Int);
                vec![Piece {
                    vars: vec![number],
                    guard: has(0, &[number]),
                    element: item(t.part(name, Part::Item(0)), &[args, &[number]].concat()),
                }]
            }
        }
    }

    pub fn literal(&self, value: &Value, ty: &Type) -> Sym {
        let t = &self.t;
        match (value, ty) {
            (Value::Int(value), Type::Bool) => Sym::Scalar(Term((*value != 0).into())),
            (Value::Int(index), Type::Ref(sort)) => Sym::Scalar(self.instance(sort, t.int(*index))),
            (Value::Int(value), _) => Sym::Scalar(t.int(*value)),
            (Value::Variant(tag, payload), _) => self.build(
                ty,
                *tag,
                payload.iter().zip(ty.fields(*tag)).map(|(part, ty)| self.literal(part, ty)).collect(),
            ),
            (Value::List(items), Type::Seq(element)) => {
                t.seq_of(&items.iter().map(|item| (TRUE, self.literal(item, element))).collect_vec())
            }
            (Value::List(items), _) => Sym::Set(
                items.iter().map(|item| Piece::only(TRUE, self.literal(item, ty.element().unwrap_or(ty)))).collect(),
            ),
            (Value::Map(entries), _) => {
                let entry = |(key, value): &(Value, Value)| {
                    t.variant(
                        0,
                        [key, value].into_iter().zip(ty.parts()).map(|(part, ty)| self.literal(part, ty)).collect(),
                    )
                };
                Sym::Set(entries.iter().map(|pair| Piece::only(TRUE, entry(pair))).collect())
            }
        }
    }

    /// The value that a model gives something from `Mode::Small`, where `ask` gives each term's.
    pub fn read(&self, sym: &Sym, ty: &Type, ask: &mut dyn FnMut(Term) -> i64) -> Value {
        let mut items = |element: &Type| {
            let items = self
                .t
                .pieces(sym)
                .into_iter()
                .map(|piece| (ask(piece.guard) != 0, self.read(&piece.element, element, ask)));
            items.filter(|item| item.0).map(|item| item.1).collect_vec()
        };
        match ty {
            Type::Seq(element) => Value::List(items(element)),
            Type::Set(element) => Value::List(items(element).into_iter().sorted().dedup().collect()),
            Type::Map(_) => {
                let entries = items(&Type::tuple(ty.parts().cloned()))
                    .into_iter()
                    .filter_map(|entry| entry.items().iter().cloned().collect_tuple());
                Value::Map(entries.sorted().dedup_by(|a: &(Value, Value), b| a.0 == b.0).collect())
            }
            Type::Data(data) => {
                let tag = ask(sym.term()).clamp(0, (data.variants.len() as i64 - 1).max(0)) as usize;
                let mut payload = |tag| {
                    sym.payload(tag)
                        .into_iter()
                        .flatten()
                        .zip(ty.fields(tag))
                        .map(|(part, ty)| self.read(part, ty, ask))
                        .collect_vec()
                };
                Value::Variant(
                    tag,
                    (0..data.variants.len()).map(&mut payload).collect_vec().into_iter().nth(tag).unwrap_or_default(),
                )
            }
            _ => Value::Int(ask(sym.term())),
        }
    }
}
