//! Links: how messages travel. Only this file reads a network's flags; all others ask it questions.

use super::{Expr, Feature, Parametric, Quota, Sort};
use crate::source::Span;
use crate::syntax::ast::{self, Order};
use itertools::Itertools;
use std::sync::Arc;

/// How many ticks a message has been in flight.
pub type Age = u16;

/// The links between all actors.
#[derive(Debug)]
pub struct Network {
    /// The best fit comes first, and the last fits all.
    lines: Vec<Arc<Link>>,
}

/// One line of the network: the way from some actors' instances to others'.
#[derive(Debug, Default)]
pub struct Link {
    order: Order,
    lossy: bool,
    duplicating: bool,
    quotas: Quotas,
    ends: Ends,
    /// Which of the network's loss budgets is its own, if it has one.
    budget: usize,
    /// Its declaration.
    span: Option<Span>,
}

/// The numbers in a line.
#[derive(Debug, Default)]
pub struct Quotas {
    pub most_lost: Option<Quota>,
    /// How many messages that are not `reliable` fit in one queue or bag.
    pub capacity: Option<Quota>,
    pub within: Option<Quota>,
}

/// The actors that a line is for. `None` is any.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ends {
    pub from: Option<usize>,
    pub to: Option<usize>,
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

impl Default for Network {
    fn default() -> Network {
        Network::new(Vec::new())
    }
}

impl Network {
    pub fn new(mut lines: Vec<Link>) -> Network {
        if lines.iter().all(|line| line.ends != Ends::default()) {
            lines.push(Link::default());
        }
        lines.sort_by_key(|line| (line.ends.to.is_none(), line.ends.from.is_none()));
        for (number, line) in lines.iter_mut().filter(|line| line.quotas.most_lost.is_some()).enumerate() {
            line.budget = number;
        }
        Network { lines: lines.into_iter().map(Arc::new).collect() }
    }

    /// The link between two actors.
    #[inline]
    pub fn link(&self, sender: usize, receiver: usize) -> &Arc<Link> {
        let fits = |line: &&Arc<Link>| {
            line.ends.from.is_none_or(|from| from == sender) && line.ends.to.is_none_or(|to| to == receiver)
        };
        self.lines.iter().find(fits).expect("the last line fits all")
    }

    pub fn links(&self) -> impl DoubleEndedIterator<Item = &Link> {
        self.lines.iter().map(|line| &**line)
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

    /// Each line as it is declared, the most general first.
    pub fn describe(&self, sorts: &[Arc<Sort>], number: impl Fn(&Parametric<usize>, &Expr) -> String) -> Vec<String> {
        let describe = |Link { order, lossy, duplicating, quotas, ends, budget: _, span: _ }: &Link| {
            let order = match order {
                Order::Fifo => "fifo",
                Order::Mailbox => "mailbox",
                Order::Unordered => "unordered",
            };
            let flag = |has: bool, word: &str| has.then(|| word.to_owned());
            let quota = |words: &str, quota: &Option<Quota>| {
                quota.as_ref().map(|quota| format!("{words} {}", number(&quota.most, &quota.written)))
            };
            let end = |word: &str, actor: Option<usize>| actor.map(|actor| format!("{word} {}", sorts[actor].name));
            let words = [
                flag(true, order),
                flag(*lossy, "lossy"),
                quota("at most", &quotas.most_lost),
                flag(*duplicating, "duplicating"),
                quota("capacity", &quotas.capacity),
                quota("within", &quotas.within),
                end("from", ends.from),
                end("to", ends.to),
            ];
            words.into_iter().flatten().join(" ")
        };
        self.links().rev().map(describe).collect()
    }
}

impl Link {
    /// The caller has worked out the declaration's numbers and names.
    pub fn new(declared: &ast::Network, quotas: Quotas, ends: Ends, span: Span) -> Link {
        let ast::Network { order, lossy, duplicating, most_lost: _, capacity: _, within: _, from: _, to: _ } =
            *declared;
        Link { order, lossy, duplicating, quotas, ends, budget: 0, span: Some(span) }
    }

    pub fn span(&self) -> Option<Span> {
        self.span
    }

    /// All that an engine or a reduction must know of in order to handle this link.
    pub fn features(&self) -> impl Iterator<Item = Feature> {
        // Every field is named, so that a new one does not compile until it has its feature.
        let Link { order, lossy: _, duplicating, quotas, ends: _, budget: _, span: _ } = self;
        let Quotas { most_lost, capacity, within } = quotas;
        let order = match order {
            Order::Fifo => Feature::Fifo,
            Order::Mailbox => Feature::Mailbox,
            Order::Unordered => Feature::Unordered,
        };
        let others = [
            (self.loses_freely(), Feature::Loss),
            (most_lost.is_some(), Feature::LossBudget),
            (*duplicating, Feature::Duplication),
            (capacity.is_some(), Feature::Capacity),
            (within.is_some(), Feature::Deadline),
        ];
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

    /// Whether all who send to a receiver on this line share one queue.
    #[inline]
    pub fn is_shared(&self) -> bool {
        match self.order {
            Order::Mailbox => true,
            Order::Fifo | Order::Unordered => false,
        }
    }

    /// Whether a message that is not `reliable` may be dropped while its sender is up, if only a few times.
    #[inline]
    pub fn can_lose(&self) -> bool {
        self.lossy
    }

    /// Whether any such message may be dropped at any time.
    #[inline]
    pub fn loses_freely(&self) -> bool {
        self.lossy && self.quotas.most_lost.is_none()
    }

    /// Which of the network's loss budgets it has, and how many drops that allows.
    #[inline]
    pub fn loss_budget(&self) -> Option<(usize, &Quota)> {
        self.quotas.most_lost.as_ref().map(|quota| (self.budget, quota))
    }

    /// The age at which a message is overdue.
    pub fn deadline(&self) -> Option<&Quota> {
        self.quotas.within.as_ref()
    }

    pub fn is_timed(&self) -> bool {
        self.quotas.within.is_some()
    }

    /// The age of a message after a tick.
    pub fn older(&self, age: Age) -> Age {
        self.deadline().map_or(0, |deadline| (age + 1).min(*deadline.most.given() as Age))
    }

    #[inline]
    pub fn is_overdue(&self, age: Age) -> bool {
        self.deadline().is_some_and(|deadline| usize::from(age) == *deadline.most.given())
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
        !self.keeps_order() || self.loses_freely()
    }

    pub fn capacity(&self) -> Option<(&Quota, Overflow)> {
        let overflow = if self.loses_freely() { Overflow::Loses } else { Overflow::Waits };
        self.quotas.capacity.as_ref().map(|capacity| (capacity, overflow))
    }

    pub fn is_bounded(&self) -> bool {
        self.quotas.capacity.is_some()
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
