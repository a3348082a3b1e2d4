//! Quantifiers, counts and comprehensions, symbolically.

use super::events::{Endings, Stop};
use super::exec::Exec;
use super::expr::is_mail;
use super::name::Origin;
use super::refines::Choices;
use super::sym::{Piece, Sym};
use super::term::{FALSE, Sort, TRUE, Term};
use super::world::{Encoded, Unsupported};

use crate::model::{Expr, ExprKind, FoldKind, Op, Pattern, Type};
use itertools::Itertools;

/// One way to bind all of a fold's names: its heads there, and how it may end early.
struct Case {
    piece: Piece,
    endings: Endings,
}

impl Exec<'_, '_> {
    /// A domain's elements, each in one piece only, so that they can be counted. Order is kept where it is known.
    pub fn distinct(&mut self, domain: &Sym, e: &Expr) -> Encoded<Vec<Piece>> {
        let w = self.w;
        let t = &self.w.t;
        let pieces = self.w.t.pieces(domain);
        let is_plain = matches!(e.ty, Type::Seq(_))
            || matches!(e.kind, ExprKind::All | ExprKind::Op(Op::Range | Op::RangeInclusive));
        let members = |shapes: Vec<Piece>| {
            shapes.into_iter().map(|shape| Piece { guard: t.contains(domain, &shape.element), ..shape }).collect()
        };
        Ok(match (w.enumerated(e.element()), w.shapes(e.element())) {
            _ if is_plain => pieces,
            (Some(values), _) if !e.element().is_int() => {
                members(values.into_iter().map(|value| Piece::only(TRUE, Sym::Scalar(value))).collect())
            }
            _ if pieces.iter().all(|piece| piece.vars.is_empty()) => {
                let is_new = |at: usize| t.not(t.contains(&Sym::Set(pieces[..at].to_vec()), &pieces[at].element));
                (0..pieces.len())
                    .map(|at| Piece::only(t.and([pieces[at].guard, is_new(at)]), pieces[at].element.clone()))
                    .collect()
            }
            (_, Some(shapes)) => members(shapes),
            _ => return Err(Unsupported(e.span, "the number of elements, which hold collections")),
        })
    }

    pub fn size(&mut self, domain: &Sym, e: &Expr) -> Encoded<Term> {
        let w = self.w;
        let t = &self.w.t;
        match (domain, e.element().sort()) {
            (Sym::Seq(seq), _) => return Ok(seq.len),
            (_, Some(sort)) if matches!(e.kind, ExprKind::All) => {
                return Ok(self.state.census.get(sort.id).copied().unwrap_or(w.size(sort.id)));
            }
            _ => {}
        }
        let size = t.sum(self.distinct(domain, e)?.iter().map(|piece| w.card(piece)));
        // The single elements of a set add to the size of the rest in a known way.
        let (singles, mut rest): (Vec<Piece>, Vec<Piece>) =
            t.pieces(domain).into_iter().partition(|piece| piece.vars.is_empty());
        if !singles.is_empty() && !rest.is_empty() {
            let mut sum = t.sum(self.distinct(&Sym::Set(rest.clone()), e)?.iter().map(|piece| w.card(piece)));
            for single in singles {
                sum = t.arith(
                    "+",
                    sum,
                    t.one_if(t.and([single.guard, t.not(t.contains(&Sym::Set(rest.clone()), &single.element))])),
                );
                rest.push(single);
            }
            self.define(t.eq(size, sum));
        }
        Ok(size)
    }

    /// Runs `work` for one piece, as a function of its variables. The caller decides what its early endings mean.
    pub fn within<T>(&mut self, piece: &Piece, work: impl FnOnce(&mut Self) -> Encoded<T>) -> Encoded<(T, Endings)> {
        let t = &self.w.t;
        let scope = self.scope.len();
        let context = self.context;
        let path = std::mem::replace(&mut self.path, TRUE);
        self.context = t.and([self.so_far(), path, piece.guard]);
        let outer = std::mem::take(&mut self.stops);
        self.scope.extend(&piece.vars);
        let choices = self.choices;
        self.choices = if choices == Choices::Free { choices } else { Choices::Nested };
        let done = work(self);
        self.choices = choices;
        let inner = std::mem::replace(&mut self.stops, outer);
        self.scope.truncate(scope);
        self.path = path;
        self.context = context;
        Ok((done?, Endings::of(t, &inner)))
    }

    fn cases(&mut self, patterns: &[Pattern], e: &Expr, at: usize, counts: bool) -> Encoded<Vec<Case>> {
        let t = &self.w.t;
        let Some(pattern) = patterns.get(at) else {
            let (_, filter, heads) = e.fold_parts(patterns.len());
            let keep = self.test(filter)?;
            return Ok(vec![Case {
                piece: Piece::only(keep, t.variant(0, self.when(keep, |exec| exec.exprs(heads))?)),
                endings: Endings::NONE,
            }]);
        };
        let domain = self.domain(&e.args[at])?;
        let mut cases = Vec::new();
        for outer in if counts { self.distinct(&domain, &e.args[at])? } else { t.pieces(&domain) } {
            let outer = Piece { guard: t.and([outer.guard, self.matches(pattern, &outer.element)?]), ..outer };
            if outer.guard == FALSE {
                continue;
            }
            let (inner, endings) = self.within(&outer, |exec| exec.cases(patterns, e, at + 1, counts))?;
            let nest = |inner: Piece| Piece {
                vars: [&outer.vars[..], &inner.vars].concat(),
                guard: t.and([outer.guard, inner.guard]),
                ..inner
            };
            let is_sound = t.not(endings.any(t));
            cases.extend(inner.into_iter().map(|case| Case {
                piece: nest(Piece { guard: t.and([is_sound, case.piece.guard]), ..case.piece }),
                endings: case.endings.map(|fault| t.and([outer.guard, is_sound, fault])),
            }));
            cases.extend((is_sound != TRUE).then(|| Case {
                piece: nest(Piece::only(FALSE, t.nothing())),
                endings: endings.map(|ends| t.and([outer.guard, ends])),
            }));
        }
        Ok(cases)
    }

    /// The pieces of a fold's heads. How its elements end early counts unless some piece `decides`, since the walk stops there.
    fn pieces(&mut self, patterns: &[Pattern], e: &Expr, counts: bool, decides: Option<bool>) -> Encoded<Vec<Piece>> {
        let t = &self.w.t;
        let cases = self.cases(patterns, e, 0, counts)?;
        let of_case = |case: &Case| case.endings.map(|ends| t.exists(&case.piece.vars, ends));
        let endings = cases.iter().map(of_case).fold(Endings::NONE, |all, own| all.or(t, own));
        let pieces = cases.into_iter().map(|case| case.piece).filter(|piece| piece.guard != FALSE).collect_vec();
        if endings != Endings::NONE {
            let decided = decides.map_or(FALSE, |value| {
                t.any(&Sym::Set(pieces.clone()), |heads| t.eq(heads.part(0).term(), Term(value.into())))
            });
            // A walk goes on past a fault, but not past an empty choice.
            self.stop(Stop::Blocks, t.and([endings.blocks, t.not(decided)]), e.span);
            for (check, fails) in endings.faults() {
                self.stop(Stop::Fails(check), t.and([fails, t.not(decided)]), e.span);
            }
        }
        Ok(pieces)
    }

    /// `count(x in s: …) <= 1`, as an equality of all pairs.
    pub fn at_most_one(&mut self, count: &Expr) -> Encoded<Term> {
        let ExprKind::Fold(_, patterns) = &count.kind else { return Ok(FALSE) };
        let [Pattern::Bind(slot)] = patterns[..] else { return Ok(FALSE) };
        let args = vec![
            count.args[0].clone(),
            count.args[1].clone(),
            Expr::var(slot, count.args[0].element().clone(), count.span),
        ];
        let t = &self.w.t;
        let counted = self.fold(FoldKind::Set, patterns, &Expr { args, ..count.clone() })?;
        Ok(t.all(&counted, |a| t.all(&counted, |b| t.equal(a, b))))
    }

    pub fn fold(&mut self, kind: FoldKind, patterns: &[Pattern], e: &Expr) -> Encoded<Sym> {
        let w = self.w;
        let t = &self.w.t;
        // Sizes, sums, maxima and contracts are all about finite collections.
        if let Some(domain) = e.args[..patterns.len()].iter().find(|domain| domain.is_infinite())
            && !matches!(kind, FoldKind::Forall | FoldKind::Exists)
        {
            return Err(Unsupported(domain.span, "a count, sum or comprehension over infinitely many values"));
        }
        if matches!(kind, FoldKind::Count | FoldKind::Sum)
            && e.args[..patterns.len()].iter().any(is_mail)
            && !w.is_small()
        {
            return self.count_mail(kind, patterns, e);
        }
        if kind == FoldKind::Seq {
            return self.list(patterns, e);
        }
        let decides = [(FoldKind::Forall, false), (FoldKind::Exists, true)]
            .into_iter()
            .find(|pair| pair.0 == kind)
            .map(|pair| pair.1);
        let pieces = self.pieces(patterns, e, matches!(kind, FoldKind::Count | FoldKind::Sum), decides)?;
        let head = |piece: &Piece| piece.element.part(0).term();
        Ok(match kind {
            FoldKind::Forall => {
                Sym::Scalar(t.and(pieces.iter().map(|piece| t.forall(&piece.vars, piece.guard, head(piece)))))
            }
            FoldKind::Exists => {
                Sym::Scalar(t.or(pieces.iter().map(|piece| t.exists(&piece.vars, t.and([piece.guard, head(piece)])))))
            }
            FoldKind::Count => Sym::Scalar(t.sum(pieces.iter().map(|piece| w.card(piece)))),
            FoldKind::Sum => Sym::Scalar(t.sum(pieces.iter().map(|piece| self.sum(piece)).collect_vec())),
            FoldKind::Set => t.column(&Sym::Set(pieces), 0),
            _ => {
                let map = Sym::Set(pieces);
                self.require(
                    t.all(&map, |a| {
                        t.all(&map, |b| t.implies(t.equal(a.part(0), b.part(0)), t.equal(a.part(1), b.part(1))))
                    }),
                    e.span,
                );
                map
            }
        })
    }

    /// Of a sum with unknown terms, only its sign is known.
    fn sum(&mut self, piece: &Piece) -> Term {
        let w = self.w;
        let t = &self.w.t;
        let term = piece.element.part(0).term();
        if piece.vars.is_empty() {
            return t.ite(piece.guard, term, t.int(0));
        }
        let sum = w.keyed(t.name(Origin::Sum, "sum"), &piece.vars, t.key(&[piece.guard, term])).0;
        let signs = |value| [t.le(t.int(0), value), t.le(value, t.int(0))];
        for (each, whole) in signs(term).into_iter().zip(signs(sum)) {
            self.define(t.implies(t.forall(&piece.vars, piece.guard, each), whole));
        }
        sum
    }

    fn count_mail(&mut self, kind: FoldKind, patterns: &[Pattern], e: &Expr) -> Encoded<Sym> {
        let (w, t, (FoldKind::Count, [pattern])) = (self.w, &self.w.t, (kind, patterns)) else {
            return Err(Unsupported(e.span, "this sum over messages"));
        };
        self.pieces(patterns, e, false, None)?;
        let (state, from, to) = self.mail(&e.args[0])?;
        // The test is evaluated on each message that it is asked about, and its faults have been seen to.
        let exec = std::cell::RefCell::new((self, Ok(())));
        let test = |message: &Sym| {
            let (exec, outcome) = &mut *exec.borrow_mut();
            let stops = exec.stops.len();
            let definitions = exec.definitions.len();
            // The facts about a count hold on every path, so its test must mean the same on all.
            let path = std::mem::replace(&mut exec.path, TRUE);
            let passes =
                exec.matches(pattern, message).and_then(|matches| Ok(t.and([matches, exec.test(&e.args[1])?])));
            exec.path = path;
            // What a choice, a loop or a definition makes up would be the same for every message.
            let chooses = exec.stops.drain(stops..).any(|event| event.stop == Stop::Blocks);
            let passes = if chooses || exec.definitions.len() > definitions {
                Err(Unsupported(e.span, "this test of messages"))
            } else {
                passes
            };
            passes.unwrap_or_else(|unsupported| {
                *outcome = Err(unsupported);
                FALSE
            })
        };
        let count = w.count_mail(&state, from, to, &test)?;
        exec.into_inner().1.map(|()| Sym::Scalar(count))
    }

    /// Whether a domain's pieces, as `distinct` gives them, come in the order in which it is walked.
    pub fn is_in_order(&self, e: &Expr) -> bool {
        let is_ordered = matches!(e.ty, Type::Seq(_))
            && (!is_mail(e)
                || e.args.len() == 2
                    && self.w.model.network.all(crate::model::Link::keeps_order)
                    && self.w.mode != super::Mode::Sets);
        let is_enumerated =
            self.w.enumerated(e.element()).is_some() && (matches!(e.kind, ExprKind::All) || !e.element().is_int());
        is_ordered
            || !is_mail(e) && is_enumerated
            || e.is_op(Op::Range)
            || e.is_op(Op::RangeInclusive)
            || self.w.is_small()
    }

    fn list(&mut self, patterns: &[Pattern], e: &Expr) -> Encoded<Sym> {
        let t = &self.w.t;
        let (domains, filter, heads) = e.fold_parts(patterns.len());
        let unsupported = Err(Unsupported(e.span, "a Seq comprehension that filters, or walks a set, of unknown size"));
        if !domains.iter().all(|domain| self.is_in_order(domain)) {
            return unsupported;
        }
        let pieces = self.pieces(patterns, e, true, None)?;
        if pieces.iter().all(|piece| piece.vars.is_empty()) {
            return Ok(
                t.seq_of(&pieces.into_iter().map(|piece| (piece.guard, piece.element.part(0).clone())).collect_vec())
            );
        }
        let ([pattern @ (Pattern::Bind(_) | Pattern::Wild)], Some(_)) =
            (patterns, filter.fixed_value(self.w.open).filter(|keeps| keeps.as_int() == Some(1)))
        else {
            return unsupported;
        };
        let source = match self.domain(&domains[0])? {
            Sym::Seq(seq) => seq,
            _ => return unsupported,
        };
        let var = t.var(Sort::Int);
        let Some(element) = t.at(&source, var) else { return Ok(Sym::Seq(source)) };
        self.matches(pattern, &element)?;
        let position = Piece { vars: vec![var], guard: t.below(var, source.len), element };
        let (head, endings) = self.within(&position, |exec| exec.expr(&heads[0]))?;
        // Its faults are known from the first walk, but its choices are new.
        self.stop(Stop::Blocks, endings.for_some(t, &position).blocks, e.span);
        Ok(t.seq(source.len, source.most, |at| Some(t.instantiate(&head, &[(var, at)]))))
    }
}
