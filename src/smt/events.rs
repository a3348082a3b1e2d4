//! The ways in which a branch can end early, and their conditions.

use super::sym::Piece;
use super::term::{FALSE, TRUE, Term, Terms};
use crate::eval::Builtin;
use crate::source::Span;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Stop {
    Fails(Builtin),
    /// There is no such branch: an `assume` is false, or the solver's values for a choice or a loop do not fit.
    Blocks,
}

/// A way for a branch to end early, if no earlier one has.
#[derive(Clone)]
pub struct Event {
    pub stop: Stop,
    pub condition: Term,
    pub span: Span,
}

/// Each event, with the condition that it is the first to happen.
pub fn first_stops<'e>(t: &'e Terms, events: &'e [Event]) -> impl Iterator<Item = (&'e Event, Term)> {
    events.iter().scan(TRUE, |going, event| {
        let is_first = t.and([*going, event.condition]);
        *going = t.and([*going, t.not(event.condition)]);
        Some((event, is_first))
    })
}

/// When some code ends in each way. Whoever runs it for many elements must say which element's ending wins.
#[must_use]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Endings {
    pub assertion: Term,
    pub runtime: Term,
    pub blocks: Term,
}

impl Endings {
    pub const NONE: Endings = Endings { assertion: FALSE, runtime: FALSE, blocks: FALSE };

    pub fn of(t: &Terms, events: &[Event]) -> Endings {
        let first = |stop| t.or(first_stops(t, events).filter(|(event, _)| event.stop == stop).map(|found| found.1));
        Endings {
            assertion: first(Stop::Fails(Builtin::Assertion)),
            runtime: first(Stop::Fails(Builtin::Runtime)),
            blocks: first(Stop::Blocks),
        }
    }

    pub fn map(self, change: impl Fn(Term) -> Term) -> Endings {
        Endings { assertion: change(self.assertion), runtime: change(self.runtime), blocks: change(self.blocks) }
    }

    pub fn or(self, t: &Terms, other: Endings) -> Endings {
        Endings {
            assertion: t.or([self.assertion, other.assertion]),
            runtime: t.or([self.runtime, other.runtime]),
            blocks: t.or([self.blocks, other.blocks]),
        }
    }

    /// When some element of the piece ends in each way.
    pub fn for_some(self, t: &Terms, piece: &Piece) -> Endings {
        self.map(|ends| t.exists(&piece.vars, t.and([piece.guard, ends])))
    }

    pub fn any(self, t: &Terms) -> Term {
        t.or([self.assertion, self.runtime, self.blocks])
    }

    /// The one that outranks the other comes first.
    pub fn faults(self) -> [(Builtin, Term); 2] {
        [(Builtin::Assertion, self.assertion), (Builtin::Runtime, self.runtime)]
    }
}
