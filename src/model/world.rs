//! What the world does besides carrying messages: faults, partitions and timers.

use super::{DataKind, Expr, FaultKind, FaultLimit, Model, Parametric, Program, Type, Value, Variant};
use crate::source::Span;

/// A number in a declaration.
#[derive(Debug)]
pub struct Quota {
    pub most: Parametric<usize>,
    pub written: Expr,
}

#[derive(Debug)]
pub struct Fault {
    pub kind: FaultKind,
    pub actor: usize,
    pub limit: FaultLimit<Quota>,
    pub span: Span,
}

impl Fault {
    pub fn quota(&self) -> Option<&Quota> {
        match &self.limit {
            FaultLimit::InAll(quota) | FaultLimit::AtOnce(quota) => Some(quota),
            FaultLimit::Unlimited => None,
        }
    }

    pub fn is_possible(&self) -> bool {
        self.quota().is_none_or(|quota| *quota.most.given() > 0)
    }

    /// Whether the state counts how often it has happened.
    pub fn is_counted(&self) -> bool {
        matches!(self.limit, FaultLimit::InAll(_))
    }
}

/// The splits of one family. An actor that the type checker makes up, the *keeper*, holds the sides, and has `split` and
/// `heal` as its actions. So states, renamings and proofs treat the sides as they do any variable.
#[derive(Debug)]
pub struct Partition {
    pub family: usize,
    pub keeper: usize,
    pub most: Quota,
    pub is_lossy: bool,
    pub heals: bool,
    pub span: Span,
}

impl Partition {
    /// The keeper's field for the two sides, as a set of sets. It is empty while there is no split.
    pub const SIDES: usize = 2;

    /// The indices on one side.
    pub fn one_side(sides: &Value) -> impl Iterator<Item = usize> {
        sides.items().first().into_iter().flat_map(Value::items).filter_map(Value::as_int).map(|index| index as usize)
    }
}

/// A field that is `Off` or `Left(ticks)`.
#[derive(Clone, Copy, Debug)]
pub struct Timer {
    pub field: usize,
    /// Whether its actor has an `on timeout` for it. If not, it is never due.
    pub rings: bool,
}

impl Timer {
    pub const OFF: usize = 0;
    pub const LEFT: usize = 1;

    /// It has the shape of an Option, so `unwrap_or` reads it.
    pub fn ty() -> Type {
        let variants = vec![Variant::new("Off", []), Variant::new("Left", [("ticks".into(), Type::nat())])];
        Type::data(DataKind::Option, "Timer", variants)
    }
}

impl Program {
    /// The partition that can come between instances of these actors.
    #[inline]
    pub fn partition_between(&self, sender: usize, receiver: usize) -> Option<&Partition> {
        self.partitions.iter().find(|partition| partition.family == sender && sender == receiver)
    }

    pub fn partition_kept_by(&self, actor: usize) -> Option<&Partition> {
        self.partitions.iter().find(|partition| partition.keeper == actor)
    }

    /// Whether a tick can change anything.
    pub fn is_timed(&self) -> bool {
        self.actors.iter().any(|actor| !actor.timers.is_empty()) || self.network.any(super::Link::is_timed)
    }
}

impl Model {
    /// The most that each of a state's counters can hold: one for each fault declaration, then one for each loss budget.
    pub fn counters(&self) -> impl Iterator<Item = usize> {
        let faults = self.faults.iter().map(|fault| fault.quota().filter(|_| fault.is_counted()));
        let losses = self.network.links().filter_map(|link| link.loss_budget()).map(|(_, quota)| Some(quota));
        faults.chain(losses).map(|quota| quota.map_or(0, |quota| *quota.most.given()))
    }

    /// The counter of a link's drops, and the most that it can hold.
    #[inline]
    pub fn loss_counter(&self, link: &super::Link) -> Option<(usize, u64)> {
        link.loss_budget().map(|(number, quota)| (self.faults.len() + number, *quota.most.given() as u64))
    }
}
