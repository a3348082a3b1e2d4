//! Which reductions are sound for a model and its chosen properties, as far as its text shows.

use super::{Obstacle, Reduction, por};
use crate::model::{ExprKind, FaultKind, Feature, Formula, Link, Model, Property, PropertyKind, StmtKind, Temporal};
use crate::observe::is_per_instance;

/// The kinds of link and step that a reduction's argument in docs/reductions.md has been checked against. A new kind
/// is in no list, so it turns every reduction off until its argument has been extended.
fn known_features(reduction: Reduction) -> Vec<Feature> {
    use {Feature::*, Reduction::*};
    let links = [Fifo, Mailbox, Unordered, Loss, LossBudget, Duplication, Capacity];
    let steps = [Action, IdleAction, Handler, Crash, CrashAtOnce, Restart, Spawn, Monitor, Timer, Assumption];
    let world: &[Feature] = match reduction {
        Symmetry | Cone | DeadMessages => &[Deadline, Partition],
        Por => &[Deadline],
        Drops | Covering => &[Partition],
        EagerSends => &[],
    };
    [&links[..], &steps, world].concat()
}

/// The first thing in the model that rules a reduction out.
pub fn obstacle(reduction: Reduction, model: &Model, properties: &[&Property]) -> Option<Obstacle> {
    unknown_feature(model, &known_features(reduction)).or_else(|| unmet_condition(reduction, model, properties))
}

fn unknown_feature(model: &Model, known: &[Feature]) -> Option<Obstacle> {
    let (feature, span) = model.facts.unknown_feature(known)?;
    Some(Obstacle { text: format!("it is not known to be sound with {}", feature.describe()), span })
}

fn in_link(model: &Model, test: impl Fn(&Link) -> bool, why: impl Into<String>) -> Option<Obstacle> {
    model.network.find(test).map(|link| Obstacle { text: why.into(), span: link.span() })
}

fn unmet_condition(reduction: Reduction, model: &Model, properties: &[&Property]) -> Option<Obstacle> {
    let network = &model.network;
    let property = |kinds: &[PropertyKind], why: &str| {
        properties
            .iter()
            .find(|property| kinds.contains(&property.kind))
            .map(|property| Obstacle::at(property.span, why))
    };

    let temporal = |why| property(&[PropertyKind::Ltl, PropertyKind::Ctl], why);
    let idle = |why: &str| model.idle_action().map(|rule| Obstacle::at(rule.span, why));
    let formulas = || properties.iter().map(|property| &property.formula).chain(model.conditions());
    let having = |feature, why: &str| model.facts.find(feature).map(|span| Obstacle { text: why.into(), span });
    let reading = |test: fn(&ExprKind) -> bool, why: &str| {
        formulas()
            .flat_map(|formula: &Formula| model.exprs_under(&formula.expr))
            .find(|e| test(&e.kind))
            .map(|e| Obstacle::at(e.span, why))
    };
    // D2, N2: a message that is deleted, or never dropped, must be invisible while it waits.
    let sees_messages = || {
        in_link(model, Link::is_bounded, "with a capacity, every message takes up room")
            .or_else(|| reading(|kind| matches!(kind, ExprKind::Inbox), "a property or bound reads an inbox"))
    };
    // D3, N2: its delivery or loss may be all that keeps a state from rest.
    let sees_rest = || {
        property(&[PropertyKind::Quiescent], "it would change which states are at rest")
            .or_else(|| idle("it would change when idle actions run"))
    };
    // P13, D1: runs are kept only up to stuttering, and their branching is not kept.
    let sees_order = || {
        property(&[PropertyKind::Ctl], "`ctl` sees the order of steps")
            .or_else(|| {
                reading(|kind| matches!(kind, ExprKind::Temporal(Temporal::Next)), "`next` sees the order of steps")
            })
            .or_else(|| temporal("").and_then(|_| fairness_obstacle(model)))
    };
    let sends = model.find_stmt(|stmt| matches!(stmt, StmtKind::Send(..))).is_some();
    let unless = |applies: bool, why: &str| (!applies).then(|| Obstacle::plain(why));
    let actors = model.instances.iter().filter(|&&actor| !model.actors[actor].is_monitor()).count();
    match reduction {
        Reduction::Symmetry | Reduction::Cone => None,
        Reduction::Por => unless(actors > 1, "there is only one actor")
            .or_else(|| {
                unless(actors <= por::MAX_INSTANCES, &format!("there are more than {} instances", por::MAX_INSTANCES))
            })
            .or_else(sees_order)
            // P8: whether a step is cut must not depend on the others' steps.
            .or_else(|| {
                let shared = model.bounds.iter().find(|bound| !is_per_instance(model, &bound.expr))?;
                Some(Obstacle::at(
                    shared.expr.span,
                    "this bound is not a conjunction of conditions on single instances",
                ))
            })
            .or_else(|| {
                let shared = model.assumptions.iter().find(|assumption| !is_per_instance(model, &assumption.expr))?;
                Some(Obstacle::at(
                    shared.expr.span,
                    "this assumption is not a conjunction of conditions on single instances",
                ))
            })
            // P15: a crash makes some drops free.
            .or_else(|| {
                let can_crash = model.faults.iter().any(|fault| fault.kind == FaultKind::Crash && fault.is_possible());
                having(Feature::LossBudget, "the order of drops and crashes decides what is left of this budget")
                    .filter(|_| can_crash)
            }),
        Reduction::DeadMessages => unless(sends, "nothing is sent")
            .or_else(sees_order)
            .or_else(sees_messages)
            .or_else(|| sees_rest().filter(|_| network.any(Link::is_set)))
            // D5: a split that cannot end leaves even a dead message waiting.
            .or_else(|| {
                having(Feature::Partition, "an assumption may keep this split from ending")
                    .filter(|_| !model.assumptions.is_empty())
            }),
        Reduction::Covering => unless(sends, "nothing is sent")
            // V1: a state must be able to do all that one with fewer messages can.
            .or_else(|| {
                unless(network.all(Link::lets_messages_pass), "a queue that loses nothing can hold a message up")
            })
            // V3: no check may depend on what is in flight. V4: nor on a step that is not enabled.
            .or_else(sees_messages)
            .or_else(|| temporal("a message that is left out can change a temporal property"))
            .or_else(sees_rest),
        Reduction::EagerSends => unless(network.any(Link::is_set), "the network is not `unordered duplicating`"),
        // N1: only here can a message wait for ever without holding up another.
        Reduction::Drops => unless(
            sends && network.all(|link| !link.keeps_order() && link.loses_freely()),
            "the network is not `unordered lossy`",
        )
        .or_else(|| temporal("a lost message can change a temporal property"))
        .or_else(sees_messages)
        .or_else(sees_rest),
    }
}

/// P14: what makes it depend on the interleaving whether a fair step is enabled.
fn fairness_obstacle(model: &Model) -> Option<Obstacle> {
    let why = |what: &str| format!("with {what}, the fairness of `ltl` depends on the order of steps");
    let loses_unseen = |link: &Link| link.can_lose() && (link.keeps_order() || model.facts.can_refuse);
    let idle = model.idle_action().map(|rule| Obstacle::at(rule.span, why("an idle action")));
    idle.or_else(|| in_link(model, Link::is_bounded, why("a capacity")))
        .or_else(|| in_link(model, loses_unseen, why("messages that can be lost while they wait")))
        .or_else(|| {
            let endless = model.faults.iter().find(|fault| !fault.is_counted())?;
            Some(Obstacle::at(endless.span, why("faults that need never stop")))
        })
        .or_else(|| {
            [Feature::Timer, Feature::Deadline, Feature::Partition].into_iter().find_map(|feature| {
                model.facts.find(feature).map(|span| Obstacle { text: why(feature.describe()), span })
            })
        })
}

#[test]
fn a_kind_of_link_or_step_that_a_reduction_does_not_list_turns_it_off() {
    let text = "network unordered lossy\nmessage M\ncrash A at most 1\nactor A[2] { action go { send M to others }  ignore M }";
    let model = crate::load::Loaded::parse("test.act", text, &Default::default()).unwrap();
    for reduction in Reduction::ALL {
        let known = known_features(reduction);
        assert!(unknown_feature(&model.typed, &known).is_none());
        for missing in [Feature::Unordered, Feature::Loss, Feature::Crash, Feature::Action, Feature::Handler] {
            let others: Vec<Feature> = known.iter().copied().filter(|feature| *feature != missing).collect();
            assert!(unknown_feature(&model.typed, &others).unwrap().text.ends_with(missing.describe()));
        }
    }
}
