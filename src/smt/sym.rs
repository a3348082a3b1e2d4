//! Symbolic values. A collection is a union of pieces, each of the form `{element | guard}` over its own variables.

use super::name::Origin;
use super::term::{FALSE, Sort, TRUE, Term, Terms, Values};
use itertools::Itertools;
use std::rc::Rc;

#[derive(Clone, Debug, PartialEq)]
pub enum Sym {
    Scalar(Term),
    /// A tag, and the payload of each variant that it can be. A plain enum is a scalar.
    Data(Term, Vec<Option<Vec<Sym>>>),
    /// A map is the set of its entries, as pairs.
    Set(Vec<Piece>),
    Seq(Rc<Seq>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    pub vars: Vec<Term>,
    pub guard: Term,
    pub element: Sym,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Seq {
    pub len: Term,
    /// Private, so that no one can walk two levels of one Seq with one variable.
    var: Term,
    /// The element at the position `var`. `None` for a Seq that is always empty.
    element: Option<Sym>,
    /// A length that it is known not to exceed.
    pub most: Option<usize>,
}

/// A Seq of at most this length is walked position by position.
pub const MAX_UNROLLED: usize = 24;

impl Sym {
    /// A scalar's term, or a variant's tag.
    pub fn term(&self) -> Term {
        if let Sym::Scalar(term) | Sym::Data(term, _) = self { *term } else { FALSE }
    }

    pub fn payload(&self, tag: usize) -> Option<&[Sym]> {
        if let Sym::Data(_, variants) = self { variants.get(tag)?.as_deref() } else { Some(&[]) }
    }

    /// A part of a tuple or a map's entry.
    pub fn part(&self, at: usize) -> &Sym {
        self.payload(0).and_then(|parts| parts.get(at)).unwrap_or(self)
    }
}

impl Seq {
    /// The same elements, up to another length, with no known limit.
    pub fn cut_at(&self, len: Term) -> Seq {
        Seq { len, most: None, ..self.clone() }
    }
}

impl Piece {
    pub fn only(guard: Term, element: Sym) -> Piece {
        Piece { vars: Vec::new(), guard, element }
    }
}

impl Terms {
    pub fn variant(&self, tag: usize, payload: Vec<Sym>) -> Sym {
        Sym::Data(self.int(tag), std::iter::repeat_n(None, tag).chain([Some(payload)]).collect())
    }

    pub fn seq(&self, len: Term, most: Option<usize>, at: impl FnOnce(Term) -> Option<Sym>) -> Sym {
        let var = self.var(Sort::Int);
        Sym::Seq(Rc::new(Seq {
            len,
            var,
            element: at(var),
            most: self.number(len).map(|len| len.max(0) as usize).or(most),
        }))
    }

    pub fn at(&self, seq: &Seq, position: Term) -> Option<Sym> {
        seq.element.as_ref().map(|element| self.instantiate(element, &[(seq.var, position)]))
    }

    /// The Seq of the elements whose conditions hold.
    pub fn seq_of(&self, items: &[(Term, Sym)]) -> Sym {
        let positions = items
            .iter()
            .scan(self.int(0), |len, item| Some(std::mem::replace(len, self.arith("+", *len, self.one_if(item.0)))))
            .collect_vec();
        self.seq(self.sum(items.iter().map(|item| self.one_if(item.0))), Some(items.len()), |at| {
            items.iter().zip(positions).rev().fold(None, |rest, (item, position)| {
                self.either(self.and([item.0, self.eq(at, position)]), Some(item.1.clone()), rest)
            })
        })
    }

    pub fn concat(&self, a: &Seq, b: &Seq) -> Sym {
        self.seq(self.arith("+", a.len, b.len), a.most.zip(b.most).map(|(a, b)| a + b), |at| {
            self.either(self.lt(at, a.len), self.at(a, at), self.at(b, self.arith("-", at, a.len)))
        })
    }

    pub fn instantiate(&self, sym: &Sym, values: &Values) -> Sym {
        let all = |syms: &Vec<Sym>| syms.iter().map(|sym| self.instantiate(sym, values)).collect();
        match sym {
            Sym::Scalar(term) => Sym::Scalar(self.substitute(*term, values)),
            Sym::Data(tag, variants) => Sym::Data(
                self.substitute(*tag, values),
                variants.iter().map(|payload| payload.as_ref().map(all)).collect(),
            ),
            Sym::Set(pieces) => Sym::Set(
                pieces.iter().map(|piece| self.open(piece, values)).filter(|piece| piece.guard != FALSE).collect(),
            ),
            Sym::Seq(seq) => self.seq(self.substitute(seq.len, values), seq.most, |at| {
                seq.element.as_ref().map(|element| self.instantiate(element, &[&[(seq.var, at)], values].concat()))
            }),
        }
    }

    /// The piece, with new variables of its own, and `values` for others.
    pub fn open(&self, piece: &Piece, values: &Values) -> Piece {
        let renamed = piece.vars.iter().map(|&var| (var, self.var(self.sort(var)))).collect_vec();
        let values = [&renamed, values].concat();
        Piece {
            vars: renamed.iter().map(|pair| pair.1).collect(),
            guard: self.substitute(piece.guard, &values),
            element: self.instantiate(&piece.element, &values),
        }
    }

    /// The part of a piece where a condition holds, less the variables that this fixes.
    pub fn narrow(&self, piece: Piece, condition: Term) -> Piece {
        let guard = self.and([condition, piece.guard]);
        let values = self.solve(&piece.vars, guard);
        let vars = piece.vars.into_iter().filter(|var| !values.iter().any(|value| value.0 == *var)).collect();
        Piece { vars, guard: self.substitute(guard, &values), element: self.instantiate(&piece.element, &values) }
    }

    /// A collection's pieces, ready to use. Those of a Seq are its positions.
    pub fn pieces(&self, collection: &Sym) -> Vec<Piece> {
        match collection {
            Sym::Set(pieces) => pieces.iter().map(|piece| self.open(piece, &[])).collect(),
            Sym::Seq(seq) => {
                let at = |vars, at| Some(Piece { vars, guard: self.below(at, seq.len), element: self.at(seq, at)? });
                match seq.most.filter(|most| *most <= MAX_UNROLLED) {
                    Some(most) => (0..most).filter_map(|position| at(Vec::new(), self.int(position))).collect(),
                    None => Some(self.var(Sort::Int)).and_then(|var| at(vec![var], var)).into_iter().collect(),
                }
            }
            _ => Vec::new(),
        }
    }

    pub fn any(&self, collection: &Sym, test: impl Fn(&Sym) -> Term) -> Term {
        self.or(self
            .pieces(collection)
            .iter()
            .map(|piece| self.exists(&piece.vars, self.and([test(&piece.element), piece.guard]))))
    }

    pub fn all(&self, collection: &Sym, test: impl Fn(&Sym) -> Term) -> Term {
        self.and(
            self.pieces(collection).iter().map(|piece| self.forall(&piece.vars, piece.guard, test(&piece.element))),
        )
    }

    pub fn contains(&self, collection: &Sym, item: &Sym) -> Term {
        self.any(collection, |element| self.equal(element, item))
    }

    pub fn filter(&self, collection: &Sym, keep: impl Fn(&Sym) -> Term) -> Vec<Piece> {
        let pieces = self
            .pieces(collection)
            .into_iter()
            .map(|piece| Piece { guard: self.and([piece.guard, keep(&piece.element)]), ..piece });
        pieces.filter(|piece| piece.guard != FALSE).collect()
    }

    /// The set of one part of each of a map's entries.
    pub fn column(&self, map: &Sym, at: usize) -> Sym {
        Sym::Set(
            self.pieces(map)
                .into_iter()
                .map(|piece| Piece { element: piece.element.part(at).clone(), ..piece })
                .collect(),
        )
    }

    pub fn override_map(&self, a: &Sym, b: &Sym) -> Sym {
        let keys = self.column(b, 0);
        Sym::Set([self.filter(a, |entry| self.not(self.contains(&keys, entry.part(0)))), self.pieces(b)].concat())
    }

    pub fn is_prefix(&self, a: &Seq, b: &Seq) -> Term {
        let same =
            |at: &Sym| self.at(a, at.term()).zip(self.at(b, at.term())).map_or(TRUE, |(a, b)| self.equal(&a, &b));
        self.and([
            self.le(a.len, b.len),
            self.all(&self.seq(a.len, a.most.or(b.most), |at| Some(Sym::Scalar(at))), same),
        ])
    }

    pub fn equal(&self, a: &Sym, b: &Sym) -> Term {
        match (a, b) {
            _ if a == b => TRUE,
            (Sym::Set(_), Sym::Set(_)) => {
                self.and([self.all(a, |item| self.contains(b, item)), self.all(b, |item| self.contains(a, item))])
            }
            (Sym::Seq(a), Sym::Seq(b)) => self.and([self.eq(a.len, b.len), self.is_prefix(a, b)]),
            (Sym::Data(tag, variants), Sym::Data(other, _)) => {
                // With one tag known, the payload's equalities stand alone, where they can fix variables.
                let tag = if self.number(*other).is_some() { *other } else { *tag };
                let payloads =
                    (0..variants.len()).filter_map(|at| Some((at, a.payload(at)?.iter().zip(b.payload(at)?))));
                let same = payloads.map(|(at, fields)| {
                    self.implies(self.eq(tag, self.int(at)), self.and(fields.map(|(a, b)| self.equal(a, b))))
                });
                self.and(same.chain([self.eq(a.term(), *other)]))
            }
            _ if self.sort(a.term()) == self.sort(b.term()) => self.eq(a.term(), b.term()),
            // One side has a type with no values.
            _ => FALSE,
        }
    }

    /// `a` if the condition holds, else `b`. A side that is missing is one that cannot occur.
    pub fn either(&self, condition: Term, a: Option<Sym>, b: Option<Sym>) -> Option<Sym> {
        a.as_ref().zip(b.as_ref()).map(|(a, b)| self.merge(condition, a, b)).or(a).or(b)
    }

    pub fn merge(&self, condition: Term, a: &Sym, b: &Sym) -> Sym {
        match (a, b) {
            _ if condition == TRUE || a == b => a.clone(),
            _ if condition == FALSE => b.clone(),
            (Sym::Data(tag, left), Sym::Data(other, right)) => {
                let payload = |at| match (a.payload(at), b.payload(at)) {
                    (Some(a), Some(b)) => Some(a.iter().zip(b).map(|(a, b)| self.merge(condition, a, b)).collect()),
                    (a, b) => a.or(b).map(<[Sym]>::to_vec),
                };
                Sym::Data(self.ite(condition, *tag, *other), (0..left.len().max(right.len())).map(payload).collect())
            }
            (Sym::Set(left), Sym::Set(right)) => {
                // A piece's own variables must not capture those of the condition, or of the other side.
                let [left, right] = [left, right].map(|side| side.iter().map(|piece| self.open(piece, &[])));
                // Pieces of one shape become one, so that a set does not double at each `if`.
                let mut pieces = left.map(|piece| (piece, FALSE)).collect_vec();
                for piece in right {
                    let renamed =
                        |other: &Piece| piece.vars.iter().copied().zip(other.vars.iter().copied()).collect_vec();
                    let sorts = |piece: &Piece| piece.vars.iter().map(|&var| self.sort(var)).collect_vec();
                    match pieces.iter_mut().find(|(other, _)| {
                        sorts(other) == sorts(&piece)
                            && self.instantiate(&piece.element, &renamed(other)) == other.element
                    }) {
                        Some((other, otherwise)) => {
                            *otherwise = self.or([*otherwise, self.substitute(piece.guard, &renamed(other))])
                        }
                        None => pieces.push((Piece { guard: FALSE, ..piece.clone() }, piece.guard)),
                    }
                }
                Sym::Set(
                    pieces
                        .into_iter()
                        .map(|(piece, otherwise)| Piece { guard: self.ite(condition, piece.guard, otherwise), ..piece })
                        .collect(),
                )
            }
            (Sym::Seq(a), Sym::Seq(b)) => {
                self.seq(self.ite(condition, a.len, b.len), a.most.zip(b.most).map(|(a, b)| a.max(b)), |at| {
                    self.either(condition, self.at(a, at), self.at(b, at))
                })
            }
            (Sym::Scalar(a), Sym::Scalar(b)) if self.sort(*a) == self.sort(*b) => {
                Sym::Scalar(self.ite(condition, *a, *b))
            }
            _ if *a == self.nothing() => b.clone(),
            _ => a.clone(),
        }
    }

    /// The value of an expression whose type has no values.
    pub fn nothing(&self) -> Sym {
        Sym::Scalar(self.apply(self.name(Origin::Nothing, "nothing"), &[], Sort::Int))
    }
}
