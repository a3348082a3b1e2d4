//! Links: how messages travel. Only this file reads a network's flags; all others ask it questions.

use super::{Expr, Feature, Parametric};
use crate::source::Span;
use crate::syntax::ast::{self, Order};
use std::sync::Arc;

/// The links between all actors.
#[derive(Debug, Default)]
pub struct Network {
    every: Arc<Link>,
}

/// The way from one actor's instances to another's.
#[derive(Debug, Default)]
pub struct Link {
    order: Order,
    lossy: bool,
    duplicating: bool,
    capacity: Option<Capacity>,
    /// Its declaration.
    span: Option<Span>,
}

/// How many messages that are not `reliable` fit in one queue or bag.
#[derive(Debug)]
pub struct Capacity {
    pub most: Parametric<usize>,
    pub written: Expr,
}

/// What delivery does to a message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    Consumes,
    /// It stays in flight, and to send it again adds nothing.
    Keeps,
    /// It is used up or, by a step that is not fair, delivered and left in place.
    MayRepeat,
}

/// What becomes of a send that finds no room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overflow {
    Loses,
    /// Its branch is not enabled.
    Waits,
}

impl Network {
    pub fn new(every: Link) -> Network {
        Network { every: Arc::new(every) }
    }

    /// The link between two actors.
    #[inline]
    pub fn link(&self, _sender: usize, _receiver: usize) -> &Arc<Link> {
        &self.every
    }

    pub fn links(&self) -> impl Iterator<Item = &Link> {
        std::iter::once(&*self.every)
    }

    pub fn find(&self, test: impl Fn(&Link) -> bool) -> Option<&Link> {
        self.links().find(|link| test(link))
    }

    pub fn any(&self, test: impl Fn(&Link) -> bool) -> bool {
        self.find(test).is_some()
    }

    pub fn all(&self, test: impl Fn(&Link) -> bool) -> bool {
        self.links().all(test)
    }

    /// As it is declared, with `number` for a capacity.
    pub fn describe(&self, number: impl Fn(&Parametric<usize>, &Expr) -> String) -> String {
        let Link { order, lossy, duplicating, capacity, span: _ } = &*self.every;
        let order = match order {
            Order::Fifo => "fifo",
            Order::Mailbox => "mailbox",
            Order::Unordered => "unordered",
        };
        let lossy = if *lossy { " lossy" } else { "" };
        let duplicating = if *duplicating { " duplicating" } else { "" };
        let capacity =
            capacity.as_ref().map(|capacity| format!(" capacity {}", number(&capacity.most, &capacity.written)));
        format!("{order}{lossy}{duplicating}{}", capacity.unwrap_or_default())
    }
}

impl std::fmt::Display for Network {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.describe(|most, _| most.given().to_string()))
    }
}

impl Link {
    /// The caller has worked out the declaration's capacity.
    pub fn new(declared: &ast::Network, capacity: Option<Capacity>, span: Span) -> Link {
        let ast::Network { order, lossy, duplicating, capacity: _ } = *declared;
        Link { order, lossy, duplicating, capacity, span: Some(span) }
    }

    pub fn span(&self) -> Option<Span> {
        self.span
    }

    /// All that an engine or a reduction must know of in order to handle this link.
    pub fn features(&self) -> impl Iterator<Item = Feature> {
        // Every field is named, so that a new one does not compile until it has its feature.
        let Link { order, lossy, duplicating, capacity, span: _ } = self;
        let order = match order {
            Order::Fifo => Feature::Fifo,
            Order::Mailbox => Feature::Mailbox,
            Order::Unordered => Feature::Unordered,
        };
        let others =
            [(*lossy, Feature::Loss), (*duplicating, Feature::Duplication), (capacity.is_some(), Feature::Capacity)];
        others.into_iter().filter_map(|(has, feature)| has.then_some(feature)).chain([order])
    }

    /// Whether only the first message that is not deferred can be delivered.
    #[inline]
    pub fn keeps_order(&self) -> bool {
        match self.order {
            Order::Fifo | Order::Mailbox => true,
            Order::Unordered => false,
        }
    }

    /// Whether all who send to a receiver share one queue.
    #[inline]
    pub fn is_shared(&self) -> bool {
        match self.order {
            Order::Mailbox => true,
            Order::Fifo | Order::Unordered => false,
        }
    }

    /// Whether any message that is not `reliable` may be dropped at any time.
    #[inline]
    pub fn can_lose(&self) -> bool {
        self.lossy
    }

    #[inline]
    pub fn delivery(&self, is_reliable: bool) -> Delivery {
        match self.duplicating && !is_reliable {
            false => Delivery::Consumes,
            true if self.keeps_order() => Delivery::MayRepeat,
            true => Delivery::Keeps,
        }
    }

    /// Whether its messages that are not `reliable` form a set, which delivery takes nothing from.
    #[inline]
    pub fn is_set(&self) -> bool {
        self.delivery(false) == Delivery::Keeps
    }

    /// Whether one more message on it can never keep another from being delivered.
    pub fn lets_messages_pass(&self) -> bool {
        !self.keeps_order() || self.can_lose()
    }

    pub fn capacity(&self) -> Option<(&Capacity, Overflow)> {
        self.capacity.as_ref().map(|capacity| (capacity, if self.lossy { Overflow::Loses } else { Overflow::Waits }))
    }

    pub fn is_bounded(&self) -> bool {
        self.capacity.is_some()
    }

    /// Whether the order of sends and deliveries decides which messages find no room, and are lost.
    pub fn overflows(&self) -> bool {
        self.capacity().is_some_and(|(_, overflow)| overflow == Overflow::Loses)
    }

    /// Whether a drop and a second send of the same message do not commute.
    pub fn drops_race_sends(&self) -> bool {
        self.is_set() && self.can_lose()
    }
}
