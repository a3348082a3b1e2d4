//! Finds every state while taking few of the steps.
//!
//! Steps of different instances commute, unless one sends what the other takes. So if a state is reached by a step
//! of instance `i`, the steps of lower instances need not be taken from it: the same targets are reached, as early,
//! by taking them first. That is a sleep set which fits in a state's tag. It changes no count but `transitions`.

use crate::model::{Expr, ExprKind, Feature, Link, Model};
use crate::observe::{Group, is_per_instance};
use crate::system::{Move, Moves, System};

/// What the steps into a state say about it. Each of several tags is true, so the best parts can be merged.
pub mod tag {
    /// Nothing is known.
    pub const NONE: u32 = 0;
    /// No formula that is tested in every state can tell it from its parent.
    pub const SAME_VIEW: u32 = 1;
    /// The step sent nothing to a lower instance. The instance is in the bits above.
    pub const QUIET: u32 = 2;

    /// It has been visited before, and is now to take the moves that partial-order reduction put off.
    pub const AGAIN: u32 = 1 << 31;

    pub fn merge(a: u32, b: u32) -> u32 {
        a.max(b) | (a | b) & SAME_VIEW
    }

    pub fn instance(tag: u32) -> usize {
        (tag & !AGAIN) as usize >> 2
    }
}

/// Whether instances are coupled by nothing but per-pair channels that never fill, and by steps that say so.
pub fn applies(model: &Model, drops: bool) -> bool {
    use Feature::*;
    let known = [Fifo, Unordered, Loss, Duplication, Action, Handler, Crash, Monitor];
    let reads_monitor = |e: &Expr| matches!(e.kind, ExprKind::State(_)) && model.actors[e.args[0].actor()].is_monitor();
    model.facts.unknown_feature(&known).is_none()
        && !(drops && model.network.any(Link::drops_race_sends))
        && model
            .bounds
            .iter()
            .all(|bound| is_per_instance(model, &bound.expr) && !model.exprs_under(&bound.expr).any(reads_monitor))
}

#[inline(always)]
pub fn tag_of(made: &Move, skips: bool) -> u32 {
    let same_view = u32::from(made.seen & Group::States.bits() == 0);
    if !skips || made.is_coupled {
        same_view
    } else {
        made.instance << 2 | if made.sends_down { 0 } else { tag::QUIET } | same_view
    }
}

/// The moves of a state that its tag does not let sleep.
#[inline]
pub fn expand(system: &System, key: &[u64], tag: u32, out: &mut Moves) {
    let last = tag::instance(tag);
    out.clear(system.layout());
    // The target of a cut step must be tested, and no other order reaches it.
    if !system.model().bounds.is_empty() {
        for instance in (0..last).filter(|&instance| system.local(key, instance).near & Group::Bounds.bits() != 0) {
            system.expand_instance(key, instance, out);
        }
        out.retain(|made| made.seen & Group::Bounds.bits() != 0);
    }
    if tag & tag::QUIET == 0 {
        for &channel in
            system.outbound(last).iter().filter(|&&channel| system.channels()[channel.index()].receiver < last)
        {
            system.expand_channel(key, channel, out);
        }
    }
    (last..system.actors().end).for_each(|instance| system.expand_instance(key, instance, out));
}
