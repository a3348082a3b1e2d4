//! Which reductions are sound for a model and its chosen properties, as far as its text shows.

use super::{Reason, Reduction, por};
use crate::model::{ExprKind, Formula, Model, Order, Property, PropertyKind, Reaction, StmtKind, Temporal};
use crate::observe::is_per_instance;

/// The first thing in the model that rules a reduction out.
pub fn obstacle(reduction: Reduction, model: &Model, properties: &[&Property]) -> Option<Reason> {
    let network = &model.network;
    let property = |kinds: &[PropertyKind], why: &str| {
        properties.iter().find(|property| kinds.contains(&property.kind)).map(|property| Reason::at(property.span, why))
    };
    let in_network = |applies: bool, why: &str| applies.then(|| Reason { text: why.into(), span: network.span });
    let temporal = |why| property(&[PropertyKind::Ltl, PropertyKind::Ctl], why);
    let idle = |why: &str| model.idle_action().map(|rule| Reason::at(rule.span, why));
    let formulas = || properties.iter().map(|property| &property.formula).chain(&model.bounds);
    let reading = |test: fn(&ExprKind) -> bool, why: &str| {
        formulas()
            .flat_map(|formula: &Formula| model.exprs_under(&formula.expr))
            .find(|e| test(&e.kind))
            .map(|e| Reason::at(e.span, why))
    };
    let sees_messages = || {
        in_network(network.capacity.is_some(), "with a capacity, every message takes up room")
            .or_else(|| reading(|kind| matches!(kind, ExprKind::Inbox), "a property or bound reads an inbox"))
    };
    let sees_rest = || {
        property(&[PropertyKind::Quiescent], "it would change which states are at rest")
            .or_else(|| idle("it would change when idle actions run"))
    };
    let sees_order = || {
        property(&[PropertyKind::Ctl], "`ctl` sees the order of steps")
            .or_else(|| {
                reading(|kind| matches!(kind, ExprKind::Temporal(Temporal::Next)), "`next` sees the order of steps")
            })
            .or_else(|| temporal("").and_then(|_| fairness_obstacle(model)))
    };
    let sends = model.find_stmt(|stmt| matches!(stmt, StmtKind::Send(..))).is_some();
    let unless = |applies: bool, why: &str| (!applies).then(|| Reason::plain(why));
    let actors = model.instances.iter().filter(|&&actor| !model.actors[actor].is_monitor()).count();
    match reduction {
        Reduction::Symmetry | Reduction::Cone => None,
        Reduction::Por => unless(actors > 1, "there is only one actor")
            .or_else(|| {
                unless(actors <= por::MAX_INSTANCES, &format!("there are more than {} instances", por::MAX_INSTANCES))
            })
            .or_else(sees_order)
            .or_else(|| {
                let shared = model.bounds.iter().find(|bound| !is_per_instance(model, &bound.expr))?;
                Some(Reason::at(shared.expr.span, "this bound is not a conjunction of conditions on single instances"))
            }),
        Reduction::DeadMessages => unless(sends, "nothing is sent")
            .or_else(sees_order)
            .or_else(sees_messages)
            .or_else(|| sees_rest().filter(|_| network.is_set())),
        Reduction::Drops => {
            unless(sends && network.order == Order::Unordered && network.lossy, "the network is not `unordered lossy`")
                .or_else(|| temporal("a lost message can change a temporal property"))
                .or_else(sees_messages)
                .or_else(sees_rest)
        }
    }
}

/// What makes it depend on the interleaving whether a fair step is enabled.
fn fairness_obstacle(model: &Model) -> Option<Reason> {
    let (network, why) =
        (&model.network, |what: &str| format!("with {what}, the fairness of `ltl` depends on the order of steps"));
    let may_refuse = model.rules.iter().any(|rule| rule.reaction() == Some(Reaction::Defer))
        || model.code().any(|node| {
            matches!(node.stmt(), Some(StmtKind::Assume(_)))
                || node.expr().is_some_and(|e| matches!(e.kind, ExprKind::Any))
        });
    let loses_unseen = network.lossy && (network.order != Order::Unordered || may_refuse);
    let in_network = |applies: bool, what| applies.then(|| Reason { text: why(what), span: network.span });
    let idle = model.idle_action().map(|rule| Reason::at(rule.span, why("an idle action")));
    idle.or(in_network(network.capacity.is_some(), "a capacity"))
        .or(in_network(loses_unseen, "messages that can be lost while they wait"))
}
