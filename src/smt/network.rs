//! What is in flight, as changes made to an arbitrary network or to an empty one.

use super::name::{Name, Origin, Part};
use super::sym::{Piece, Sym};
use super::term::{FALSE, Sort, TRUE, Term};
use super::world::{Encoded, Mode, State, Unsupported, World};
use crate::model::{Node, Program, StmtKind, Type};
use crate::source::Span;
use itertools::Itertools;

/// An actor, and one of its instances.
pub type End = (usize, Term);

#[derive(Clone)]
pub enum Change {
    /// One message for each value of the piece's variables. Its element is the sender, the receiver and the message.
    Send {
        actors: (usize, usize),
        piece: Piece,
        /// When it adds to a count. A set does not take a message that it has.
        is_new: Term,
        span: Span,
    },
    /// The message at a position leaves. In a set, an equal one may be `left`.
    Remove {
        guard: Term,
        from: End,
        to: End,
        message: Sym,
        position: Term,
        left: Term,
    },
    Clear {
        guard: Term,
        to: End,
    },
    /// A `lossy` partition comes between these sides of a family.
    Sever {
        family: usize,
        sides: Sym,
        span: Span,
    },
}

pub fn routes(model: &Program) -> Vec<(usize, usize, usize)> {
    let mut routes = Vec::new();
    for sender in 0..model.actors.len() {
        for stmt in model.code_of(sender).filter_map(Node::stmt) {
            if let StmtKind::Send(message, target) = stmt
                && let Some(receiver) = target.element().sort()
            {
                let tags = if let crate::model::ExprKind::Build(tag) = message.kind {
                    tag..tag + 1
                } else {
                    0..model.reliable.len()
                };
                routes.extend(tags.map(|tag| (sender, receiver.id, tag)));
            }
        }
    }
    routes.into_iter().sorted().dedup().collect()
}

impl World<'_> {
    pub fn tags(&self, sender: usize, receiver: usize) -> impl Iterator<Item = usize> {
        self.routes.iter().filter(move |route| (route.0, route.1) == (sender, receiver)).map(|route| route.2)
    }

    pub fn is_reliable(&self, message: &Sym) -> Term {
        self.t.or(self
            .model
            .reliable
            .iter()
            .positions(|reliable| *reliable)
            .map(|tag| self.t.eq(message.term(), self.t.int(tag))))
    }

    /// Whether two instances of a family are on different ones of its sides.
    pub fn are_apart(&self, sides: &Sym, a: Term, b: Term) -> Term {
        let t = &self.t;
        t.any(sides, |side| t.not(t.eq(t.contains(side, &Sym::Scalar(a)), t.contains(side, &Sym::Scalar(b)))))
    }

    /// A channel of a family's own, without the messages that are not `reliable` if its ends are `apart`.
    fn severed(&self, channel: &Sym, family: usize, apart: Term, span: Span) -> Encoded<Sym> {
        let t = &self.t;
        let kept = t.filter(channel, |message| t.or([t.not(apart), self.is_reliable(message)]));
        match channel {
            Sym::Set(_) => Ok(Sym::Set(kept)),
            _ if self.tags(family, family).all(|tag| !self.model.reliable[tag]) => {
                Ok(t.merge(apart, &t.seq_of(&[]), channel))
            }
            _ if kept.iter().all(|piece| piece.vars.is_empty()) => {
                Ok(t.seq_of(&kept.into_iter().map(|piece| (piece.guard, piece.element)).collect_vec()))
            }
            _ => Err(Unsupported(span, "what this leaves of a queue")),
        }
    }

    /// An actor's instances.
    pub fn instances(&self, state: &State, actor: usize) -> Vec<Piece> {
        let sort = &self.model.sorts[actor];
        let piece = |vars, instance| Piece {
            vars,
            guard: self.is_present(state, sort, instance),
            element: Sym::Scalar(instance),
        };
        match self.enumerated(&Type::Ref(sort.clone())) {
            Some(all) => all.into_iter().map(|instance| piece(Vec::new(), instance)).collect(),
            None => Some(self.t.var(self.sort(sort))).map(|var| piece(vec![var], var)).into_iter().collect(),
        }
    }

    fn first_channel(&self, is_blank: bool, from: End, to: End) -> Sym {
        let t = &self.t;
        let message = &self.model.message;
        let tags = self.tags(from.0, to.0).filter(|_| !is_blank).collect_vec();
        let hint = format!("{}.to.{}", self.model.sorts[from.0].name, self.model.sorts[to.0].name);
        let name = t.name(Origin::Channel { sender: from.0, receiver: to.0 }, hint);
        let ends = [from.1, to.1];
        if self.mode != Mode::Sets {
            return if tags.is_empty() {
                t.seq_of(&[])
            } else {
                self.unknown(name, &ends, &Type::seq(message.clone()))
            };
        }
        let of_kind = |tag: usize| {
            let item =
                |name: Name, args: &[Term]| self.build(message, tag, self.unknown_payload(name, args, message, tag));
            self.members(
                t.name(
                    Origin::Part(name, Part::Variant(tag)),
                    format!("{}.{}", t.hint(name), message.variants()[tag].name),
                ),
                &ends,
                &Type::Int,
                self.shapes_of(message, tag),
                &item,
            )
        };
        Sym::Set(tags.into_iter().flat_map(of_kind).collect())
    }

    /// The part of a send that goes between these ends.
    fn sent(&self, piece: &Piece, from: Option<Term>, to: Term) -> Piece {
        let t = &self.t;
        let piece = self.t.open(piece, &[]);
        let ends = t.and([
            t.eq(piece.element.part(1).term(), to),
            from.map_or(TRUE, |from| t.eq(piece.element.part(0).term(), from)),
        ]);
        let piece = t.narrow(piece, ends);
        Piece { element: piece.element.part(2).clone(), ..piece }
    }

    /// The messages from one instance to another: a set in `Mode::Sets`, and otherwise a Seq.
    pub fn channel(&self, state: &State, from: End, to: End) -> Encoded<Sym> {
        let t = &self.t;
        let mut channel = self.first_channel(state.is_blank, from, to);
        for change in &state.changes {
            channel = match (change, &channel) {
                (Change::Send { actors, piece, span, .. }, _) if *actors == (from.0, to.0) => {
                    match (self.sent(piece, Some(from.1), to.1), &channel) {
                        (sent, _) if sent.guard == FALSE => continue,
                        (sent, Sym::Set(pieces)) => Sym::Set([&pieces[..], &[sent]].concat()),
                        (sent, Sym::Seq(queue)) if sent.vars.is_empty() => {
                            let len = t.arith("+", queue.len, t.one_if(sent.guard));
                            t.seq(len, queue.most.map(|most| most + 1), |at| {
                                t.either(t.lt(at, queue.len), t.at(queue, at), Some(sent.element))
                            })
                        }
                        _ => {
                            return Err(Unsupported(
                                *span,
                                "the order of the messages that this sends to one receiver",
                            ));
                        }
                    }
                }
                (Change::Remove { guard, from: sender, to: receiver, message, position, left }, _)
                    if (sender.0, receiver.0) == (from.0, to.0) =>
                {
                    let here = t.and([*guard, t.eq(sender.1, from.1), t.eq(receiver.1, to.1)]);
                    match &channel {
                        Sym::Seq(queue) => t.seq(t.arith("-", queue.len, t.one_if(here)), queue.most, |at| {
                            let moves_up =
                                if t.number(*position) == Some(0) { here } else { t.and([here, t.le(*position, at)]) };
                            t.either(moves_up, t.at(queue, t.plus(at, 1)), t.at(queue, at))
                        }),
                        _ => Sym::Set(
                            t.filter(&channel, |other| t.not(t.and([here, t.not(*left), t.equal(other, message)]))),
                        ),
                    }
                }
                (Change::Clear { guard, to: receiver }, _) if receiver.0 == to.0 => {
                    t.merge(t.and([*guard, t.eq(receiver.1, to.1)]), &self.first_channel(true, from, to), &channel)
                }
                (Change::Sever { family, sides, span }, _) if (*family, *family) == (from.0, to.0) => {
                    self.severed(&channel, *family, self.are_apart(sides, from.1, to.1), *span)?
                }
                _ => continue,
            };
        }
        Ok(channel)
    }

    /// The messages to an instance, from one sender or from all.
    pub fn inbox(&self, state: &State, from: Option<End>, to: End) -> Encoded<Sym> {
        if let Some(from) = from {
            return self.channel(state, from, to);
        }
        let mut pieces = Vec::new();
        for actor in (0..self.model.actors.len()).filter(|&actor| self.tags(actor, to.0).next().is_some()) {
            for sender in self.instances(state, actor) {
                let from_sender = self.t.pieces(&self.channel(state, (actor, sender.element.term()), to)?).into_iter();
                pieces.extend(from_sender.map(|piece| Piece {
                    vars: [&sender.vars[..], &piece.vars].concat(),
                    guard: self.t.and([sender.guard, piece.guard]),
                    ..piece
                }));
            }
        }
        Ok(Sym::Set(pieces))
    }

    /// How many of those messages pass a test: an unknown number at first, which each change then moves.
    pub fn count_mail(&self, state: &State, from: Option<End>, to: End, test: &dyn Fn(&Sym) -> Term) -> Encoded<Term> {
        let t = &self.t;
        let inbox = self.inbox(state, from, to)?;
        let pieces = t.filter(&inbox, test);
        let any_message = t.var(Sort::Int);
        let test_of_any =
            test(&self.unknown(t.name(Origin::AnyMessage, "message"), &[any_message], &self.model.message));
        match &inbox {
            Sym::Seq(queue) if test_of_any == TRUE => return Ok(queue.len),
            _ if self.mode != Mode::Sets && pieces.iter().all(|piece| piece.vars.is_empty()) => {
                return Ok(t.sum(pieces.iter().map(|piece| t.one_if(piece.guard))));
            }
            _ => {}
        }
        let ends = from.iter().chain([&to]).collect_vec();
        let first = State { writes: Vec::new(), changes: Vec::new(), ..state.clone() };
        let hint = format!("mail.{}", ends.iter().map(|end| &self.model.sorts[end.0].name).join("."));
        let name = t.name(Origin::Mail { sender: from.map(|from| from.0), receiver: to.0 }, hint);
        let (open, values): (Vec<Term>, Vec<_>) =
            ends.iter().map(|end| (t.var(t.sort(end.1)), end.1)).map(|pair| (pair.0, pair)).unzip();
        let tied = t.key(&[&[test_of_any], &open[..]].concat());
        let mut count =
            if state.is_blank { t.int(0) } else { t.substitute(self.keyed(name, &[any_message], tied).0, &values) };
        let start = (count, t.any(&self.inbox(&first, from, to)?, test));
        let is_between = |sender: &End, receiver: &End| {
            t.and([t.eq(receiver.1, to.1), from.map_or(TRUE, |from| t.eq(sender.1, from.1))])
        };
        let concerns = |sender: usize, receiver: usize| receiver == to.0 && from.is_none_or(|from| from.0 == sender);
        for change in &state.changes {
            count = match change {
                Change::Send { actors, piece, is_new, span } if concerns(actors.0, actors.1) => {
                    let added = Piece { guard: t.and([piece.guard, *is_new]), ..piece.clone() };
                    let sent = self.sent(&added, from.map(|from| from.1), to.1);
                    if self.model.network.link(actors.0, actors.1).is_set() && !sent.vars.is_empty() {
                        return Err(Unsupported(*span, "the number of distinct messages that this sends"));
                    }
                    t.arith("+", count, self.card(&Piece { guard: t.and([sent.guard, test(&sent.element)]), ..sent }))
                }
                Change::Remove { guard, from: sender, to: receiver, message, .. } if concerns(sender.0, receiver.0) => {
                    t.arith("-", count, t.one_if(t.and([*guard, is_between(sender, receiver), test(message)])))
                }
                Change::Clear { guard, to: receiver } if receiver.0 == to.0 => {
                    t.ite(t.and([*guard, t.eq(receiver.1, to.1)]), t.int(0), count)
                }
                Change::Sever { family, span, .. } if concerns(*family, *family) => {
                    return Err(Unsupported(*span, "how many messages this leaves"));
                }
                _ => count,
            };
        }
        // A count is positive just if some message passes, before the changes and after them.
        if let super::term::Head::Symbol(symbol) = t.parts(start.0).0 {
            let facts = [start, (count, t.any(&inbox, test))].map(|(count, any)| {
                let fact = t.and([
                    t.le(t.int(0), count),
                    t.implies(t.lt(t.int(0), count), any),
                    t.implies(any, t.lt(t.int(0), count)),
                ]);
                t.quantify(&t.free(fact), fact)
            });
            self.facts.borrow_mut().entry(symbol).or_default().push(facts[0]);
            if count != start.0 {
                return Ok(self.named_count(count, facts[1]));
            }
        }
        Ok(count)
    }

    /// A symbol for a count, so that only the queries which use it get the fact about it.
    fn named_count(&self, count: Term, fact: Term) -> Term {
        let t = &self.t;
        let vars = self.t.free(count);
        let named = t.apply(t.unique("mail"), &vars, Sort::Int);
        self.describe(named, || vec![self.triggered(&vars, t.eq(named, count), &[named]), fact])
    }
}
