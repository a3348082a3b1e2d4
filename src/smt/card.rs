//! The sizes of sets. Each counted set gets a function of its free variables, and facts that relate those in pairs.

use super::name::{Name, Origin};
use super::sym::Piece;
use super::term::{Head, Sort, TRUE, Term};
use super::world::World;
use itertools::Itertools;

/// `size` is how many values of `vars` satisfy `body`. All three are over placeholders.
#[derive(Clone)]
pub struct Card {
    size: Term,
    params: Vec<Term>,
    vars: Vec<Term>,
    body: Term,
}

impl World<'_> {
    /// A number that depends on nothing but a formula over `vars`. Formulas that differ only in their variables' names share it.
    pub fn keyed(&self, of: Name, vars: &[Term], body: Term) -> (Term, Card) {
        let t = &self.t;
        let params = t.free(body).iter().copied().filter(|var| !vars.contains(var)).collect_vec();
        let renamed = vars
            .iter()
            .chain(&params)
            .enumerate()
            .map(|(at, &var)| (var, t.placeholder(at, t.sort(var))))
            .collect_vec();
        let (own, outer) = renamed.split_at(vars.len());
        let body = t.substitute(body, &renamed);
        let outer = outer.iter().map(|pair| pair.1).collect_vec();
        let own = own.iter().map(|pair| pair.1).collect_vec();
        let name = t.name(Origin::Keyed { of, body, vars: own.clone() }, t.hint(of));
        let card = Card { size: t.apply(name, &outer, Sort::Int), params: outer, vars: own, body };
        (t.apply(name, &params, Sort::Int), card)
    }

    /// A card's formula, for these values of its params, with new variables.
    fn member(&self, card: &Card, params: &[Term], vars: &[Term]) -> Term {
        let values = card.params.iter().zip(params).chain(card.vars.iter().zip(vars)).map(|(a, b)| (*a, *b));
        self.t.substitute(card.body, &values.collect_vec())
    }

    fn copies(&self, vars: &[Term]) -> Vec<Term> {
        vars.iter().map(|&var| self.t.var(self.t.sort(var))).collect()
    }

    /// The size of the sort that a card counts in, if it is a family's. The solver's sort has an element even where the
    /// family is empty, and an unused payload can be that one.
    fn whole(&self, card: &Card) -> Option<Term> {
        match card.vars.iter().map(|&var| self.t.sort(var)).collect_vec()[..] {
            [Sort::Named(id)] if self.model.sorts[id].kind != crate::model::SortKind::Spawned => {
                Some(self.t.ite(self.t.lt(self.t.int(0), self.size(id)), self.size(id), self.t.int(1)))
            }
            _ => None,
        }
    }

    /// How many values of a piece's variables satisfy its guard. There are finitely many.
    pub fn card(&self, piece: &Piece) -> Term {
        let t = &self.t;
        if piece.vars.is_empty() || piece.guard == super::term::FALSE {
            return t.one_if(piece.guard);
        }
        let (size, card) = self.keyed(t.name(Origin::Card, "card"), &piece.vars, piece.guard);
        self.describe(size, || {
            self.cards.borrow_mut().push(card.clone());
            let params = self.copies(&card.params);
            let size = t.node(t.parts(card.size).0, &params, Sort::Int);
            let fits = |whole| t.le(size, whole);
            vec![self.triggered(&params, t.and([t.le(t.int(0), size), self.whole(&card).map_or(TRUE, fits)]), &[size])]
        })
    }

    pub fn triggered(&self, vars: &[Term], body: Term, triggers: &[Term]) -> Term {
        if vars.is_empty() {
            body
        } else {
            self.t.quantify(vars, self.t.node(Head::Triggered, &[&[body], triggers].concat(), Sort::Bool))
        }
    }

    /// Facts about pairs of the sizes among these terms. Unless `thorough`, one side has no variables.
    pub fn pair_facts(&self, terms: &[Term], thorough: bool) -> Vec<Term> {
        let t = &self.t;
        let cards = self.cards.borrow().clone();
        let mut facts = Vec::new();
        // A card, its params, and whether those are variables.
        let mut sides: Vec<(&Card, Vec<Term>, bool)> = Vec::new();
        for card in &cards {
            let uses = terms.iter().filter(|&&term| t.parts(term).0 == t.parts(card.size).0).collect_vec();
            sides.extend(
                uses.iter()
                    .filter(|&&&term| t.free(term).is_empty())
                    .map(|&&term| (card, t.parts(term).1.to_vec(), false)),
            );
            sides.extend(uses.iter().any(|&&term| !t.free(term).is_empty()).then(|| (card, card.params.clone(), true)));
        }
        // When a set is empty, or full. Each of these makes up an element, which slows every other fact down.
        for (card, params, is_open) in sides.iter().filter(|side| thorough || !side.2) {
            let params = if *is_open { self.copies(params) } else { params.clone() };
            let x = self.copies(&card.vars);
            let size = t.node(t.parts(card.size).0, &params, Sort::Int);
            let has = self.member(card, &params, &x);
            let tied = |condition, member| {
                t.and([t.implies(condition, t.exists(&x, member)), t.forall(&x, member, condition)])
            };
            let full = self.whole(card).map(|whole| tied(t.lt(size, whole), t.not(has)));
            facts.push(self.triggered(
                if *is_open { &params } else { &[] },
                t.and(full.into_iter().chain([tied(t.lt(t.int(0), size), has)])),
                &[size],
            ));
        }
        let sorts = |card: &Card| card.vars.iter().map(|&var| t.sort(var)).collect_vec();
        for (at, a) in sides.iter().enumerate() {
            for b in sides[at + usize::from(!a.2)..]
                .iter()
                .filter(|b| sorts(a.0) == sorts(b.0) && (thorough || !a.2 || !b.2))
            {
                let x = self.copies(&a.0.vars);
                let mut bound = Vec::new();
                let mut triggers = Vec::new();
                let [(size_a, in_a), (size_b, in_b)] = [a, b].map(|(card, params, is_open)| {
                    let params = if *is_open { self.copies(params) } else { params.clone() };
                    let size = t.node(t.parts(card.size).0, &params, Sort::Int);
                    bound.extend(params.iter().filter(|_| *is_open));
                    triggers.extend(is_open.then_some(size));
                    (size, self.member(card, &params, &x))
                });
                let some = |condition, parts: [Term; 2]| t.implies(condition, t.exists(&x, t.and(parts)));
                let meet = self.whole(a.0).map(|whole| some(t.lt(whole, t.arith("+", size_a, size_b)), [in_a, in_b]));
                let exceed =
                    [some(t.lt(size_b, size_a), [in_a, t.not(in_b)]), some(t.lt(size_a, size_b), [in_b, t.not(in_a)])];
                facts.push(self.triggered(&bound, t.and(exceed.into_iter().chain(meet)), &triggers));
                if thorough {
                    // Sets that differ in at most one element differ in size by at most one.
                    let y = self.copies(&x);
                    let renamed = x.iter().copied().zip(y.iter().copied()).collect_vec();
                    for (small, large, extra) in
                        [(size_a, size_b, t.and([in_b, t.not(in_a)])), (size_b, size_a, t.and([in_a, t.not(in_b)]))]
                    {
                        let two = t.and([
                            extra,
                            t.substitute(extra, &renamed),
                            t.not(t.and(renamed.iter().map(|&(x, y)| t.eq(x, y)))),
                        ]);
                        let lacks = t.exists(&x, t.and([t.not(extra), t.not(t.eq(in_a, in_b))]));
                        let fact = [
                            t.implies(t.lt(t.plus(small, 1), large), t.exists(&[&x[..], &y].concat(), two)),
                            t.implies(t.and([t.exists(&x, extra), t.le(large, small)]), lacks),
                        ];
                        facts.push(self.triggered(&bound, t.and(fact), &triggers));
                    }
                }
            }
        }
        facts
    }
}
