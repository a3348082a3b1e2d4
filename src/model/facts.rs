//! What a model's text shows about the steps that it can take. When in doubt, it can.

use super::{Fairness, Fault, FaultKind, FaultLimit, Link, Program, Reaction, Rule};
use crate::source::Span;

/// A kind of link or of step. A reduction lists those that its argument covers, and is off for a model with any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    Fifo,
    Mailbox,
    Unordered,
    Loss,
    Duplication,
    Capacity,
    Action,
    IdleAction,
    Handler,
    Crash,
    Restart,
    Spawn,
    Monitor,
    LossBudget,
    Deadline,
    CrashAtOnce,
    Partition,
    Timer,
    Assumption,
}

impl Feature {
    pub fn describe(self) -> &'static str {
        match self {
            Feature::Fifo => "`fifo` links",
            Feature::Mailbox => "mailboxes",
            Feature::Unordered => "`unordered` links",
            Feature::Loss => "lossy links",
            Feature::Duplication => "duplicating links",
            Feature::Capacity => "a capacity",
            Feature::Action => "actions",
            Feature::IdleAction => "idle actions",
            Feature::Handler => "handlers",
            Feature::Crash => "crashes",
            Feature::Restart => "restarts",
            Feature::Spawn => "spawned actors",
            Feature::Monitor => "monitors",
            Feature::LossBudget => "a budget of losses",
            Feature::Deadline => "`within`",
            Feature::CrashAtOnce => "`at once`",
            Feature::Partition => "partitions",
            Feature::Timer => "timers",
            Feature::Assumption => "`assume` at top level",
        }
    }
}

#[derive(Debug, Default)]
pub struct Facts {
    /// Each with the place that brings it in.
    features: Vec<(Feature, Option<Span>)>,
    /// Whether a receiver can defer a message, or find no branch for it.
    pub can_refuse: bool,
    /// Whether a message or an instance can be kept waiting. Only then can a state be deadlocked.
    pub can_wait: bool,
    /// Whether there is anything for the built-in checks to be about.
    pub is_active: bool,
}

impl Facts {
    pub fn of(program: &Program) -> Facts {
        let handlers = || program.rules.iter().filter(|rule| rule.reaction().is_some());
        let can_refuse = handlers().any(|rule| rule.reaction() == Some(Reaction::Defer))
            || program.can_block(handlers().flat_map(Rule::nodes), |_| false)
            || !program.assumptions.is_empty();
        let has_waiting = program.actors.iter().flat_map(|actor| &actor.behaviors).any(|behavior| behavior.waiting);
        Facts {
            features: features(program),
            can_refuse,
            can_wait: can_refuse || has_waiting || program.network.any(Link::is_bounded),
            is_active: has_waiting || handlers().count() < program.rules.len() || !program.faults.is_empty(),
        }
    }

    /// Where the model has this feature, if it does.
    pub fn find(&self, feature: Feature) -> Option<Option<Span>> {
        self.features.iter().find(|own| own.0 == feature).map(|own| own.1)
    }

    /// The first feature of the model that is not among the `known`.
    pub fn unknown_feature(&self, known: &[Feature]) -> Option<(Feature, Option<Span>)> {
        self.features.iter().copied().find(|(feature, _)| !known.contains(feature))
    }
}

fn features(program: &Program) -> Vec<(Feature, Option<Span>)> {
    use super::{SortKind, Trigger};
    // No arm is a wildcard, so a new kind of rule, fault or actor does not compile until it has its feature.
    let of_rule = |rule: &Rule| match &rule.trigger {
        Trigger::Action { fairness: Fairness::Plain | Fairness::Weak | Fairness::Strong, .. } => Some(Feature::Action),
        Trigger::Action { fairness: Fairness::Idle, .. } => Some(Feature::IdleAction),
        Trigger::Message { reaction: Reaction::Handle | Reaction::Ignore | Reaction::Defer, .. } => {
            Some(Feature::Handler)
        }
        Trigger::Timeout(_) => Some(Feature::Timer),
        Trigger::Hook(super::Hook::Init | super::Hook::Crash | super::Hook::Restart) => None,
    };
    let of_fault = |fault: &Fault| match (fault.kind, &fault.limit) {
        (_, FaultLimit::AtOnce(_)) => Feature::CrashAtOnce,
        (FaultKind::Crash, FaultLimit::InAll(_) | FaultLimit::Unlimited) => Feature::Crash,
        (FaultKind::Restart, FaultLimit::InAll(_) | FaultLimit::Unlimited) => Feature::Restart,
    };
    let of_actor = |kind| match kind {
        SortKind::Spawned => Some(Feature::Spawn),
        SortKind::Monitor => Some(Feature::Monitor),
        SortKind::Single | SortKind::Family | SortKind::Opaque => None,
    };
    let links = program.network.links().flat_map(|link| link.features().map(|feature| (feature, link.span())));
    let rules = program.rules.iter().filter_map(|rule| Some((of_rule(rule)?, Some(rule.span))));
    let faults = program.faults.iter().filter(|fault| fault.is_possible());
    let faults = faults.map(|fault| (of_fault(fault), Some(fault.span)));
    let timers =
        program.actors.iter().flat_map(|actor| actor.timers.iter().map(|timer| actor.fields[timer.field].span));
    let world = timers
        .map(|span| (Feature::Timer, span))
        .chain(program.partitions.iter().map(|partition| (Feature::Partition, partition.span)))
        .chain(program.assumptions.iter().map(|assumption| (Feature::Assumption, assumption.expr.span)));
    let actors = program.actors.iter().filter_map(|actor| Some((of_actor(actor.sort.kind)?, Some(actor.span))));
    links.chain(rules).chain(faults).chain(actors).chain(world.map(|(feature, span)| (feature, Some(span)))).collect()
}
