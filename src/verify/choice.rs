//! Which reductions to use, and why not the others.

use super::Reduce;
use super::outcome::ReductionOff;
use crate::explore::{Role, Search};
use crate::model::{self, BEHAVIOR, ExprKind, Node, Property, PropertyKind, StmtKind, reachable};
use crate::reduce::{self, Reason, Reduction, Symmetry};
use crate::source::Sources;
use crate::system::NONE;
use std::collections::BTreeMap;

pub struct Choice<'m> {
    model: &'m model::Model,
    off: BTreeMap<Reduction, Reason>,
    pub symmetry: Symmetry,
    pub omitted: Vec<Vec<bool>>,
    /// Whether some check depends on which states are at rest.
    minds_rest: bool,
    /// For each rule: where it assigns a variable that is left out.
    records: Vec<Option<crate::source::Span>>,
    steps_seen: usize,
}

impl<'m> Choice<'m> {
    pub fn new(model: &'m model::Model, properties: &[&Property], options: &super::Options) -> Self {
        let (mut off, reduce) = (BTreeMap::new(), options.reduce);
        for reduction in Reduction::ALL {
            let reason = match (reduce, reduction) {
                (Reduce::Auto, _) | (Reduce::Por, Reduction::Por) | (Reduce::Symmetry, Reduction::Symmetry) => {
                    reduce::obstacle(reduction, model, properties)
                }
                _ => Some(Reason::plain(format!("--reduce {}", format!("{reduce:?}").to_lowercase()))),
            };
            off.extend(reason.map(|reason| (reduction, reason)));
        }
        let depth = options.max_depth.map(|_| "it would change what lies within --max-depth");
        let against_reordering = depth
            .or(options.cluster.as_ref().map(|_| "it needs a pass over all states, which a cluster does not make"));
        for (reduction, why) in [Reduction::Por, Reduction::DeadMessages]
            .into_iter()
            .filter_map(|reduction| Some((reduction, against_reordering?)))
        {
            off.entry(reduction).or_insert(Reason::plain(why));
        }
        let symmetry = if off.contains_key(&Reduction::Symmetry) {
            Symmetry::none(model)
        } else {
            Symmetry::of(model, properties)
        };
        if !symmetry.applies(model) {
            let reason = symmetry
                .broken
                .first()
                .cloned()
                .unwrap_or(Reason::plain("no family or opaque type has two values that are free to trade places"));
            off.entry(Reduction::Symmetry).or_insert(reason);
        }
        let formulas = properties.iter().map(|property| &property.formula).chain(&model.bounds);
        let omitted =
            if off.contains_key(&Reduction::Cone) { Vec::new() } else { reduce::outside_cone(model, formulas) };
        if !omitted.iter().flatten().any(|omitted| *omitted) {
            off.entry(Reduction::Cone).or_insert(Reason::plain("every variable can affect some check"));
        }
        let records = |rule: &model::Rule| {
            let is_omitted =
                |field: usize| field > BEHAVIOR && omitted.get(rule.actor).is_some_and(|fields| fields[field]);
            let assigns = |node: &Node| matches!(node.stmt(), Some(StmtKind::Assign(place, _)) if matches!(place.root().kind, ExprKind::State(field) if is_omitted(field)));
            reachable(&model.functions, rule.nodes()).find(assigns).map(Node::span)
        };
        let minds_rest = model.idle_action().is_some()
            || properties.iter().any(|property| {
                matches!(property.kind, PropertyKind::Quiescent | PropertyKind::Ltl | PropertyKind::Ctl)
            });
        Choice {
            model,
            off,
            symmetry,
            records: model.rules.iter().map(records).collect(),
            omitted,
            minds_rest,
            steps_seen: 0,
        }
    }

    pub fn uses(&self, reduction: Reduction) -> bool {
        !self.off.contains_key(&reduction)
    }

    pub fn rule_out(&mut self, reduction: Reduction, reason: Reason) {
        self.off.entry(reduction).or_insert(reason);
        self.steps_seen = 0;
    }

    /// A reduction in use that the search has shown to be unsound for this model.
    pub fn objection(&mut self, search: &Search) -> Option<(Reduction, Reason)> {
        use Reduction::*;
        let (model, space, system) = (self.model, &search.space, &search.space.system);
        let span = |probe: usize| space.observer.probes[probe].formula.expr.span;
        let may_deadlock = system.may_deadlock && !model.allow_deadlock;
        // While that can still change, so can the meaning of the steps seen so far.
        let first = if may_deadlock && self.steps_seen & 1 == 0 { 0 } else { self.steps_seen >> 1 };
        self.steps_seen = system.steps.len() << 1 | usize::from(may_deadlock);
        let against = |reductions: &[Reduction], reason: &dyn Fn() -> Reason| {
            reductions.iter().find(|&&reduction| self.uses(reduction)).map(|&reduction| (reduction, reason()))
        };
        let mut found = search.tally.sees_stutter.and_then(|probe| {
            against(&[Por, DeadMessages, Drops, Cone], &|| {
                Reason::at(span(probe), "this `step` property is false of a step that changes nothing that it reads")
            })
        });
        if may_deadlock {
            let hidden = if model.network.any(model::Link::is_set) { &[Drops, DeadMessages][..] } else { &[Drops] };
            found = found.or_else(|| {
                against(hidden, &|| {
                    Reason::plain("it could hide a deadlock, since a message or an actor can be kept waiting")
                })
            });
        }
        if let Some(probe) = (0..space.roles.len())
            .find(|&probe| space.observer.probes[probe].has_faulted && space.roles[probe] == Role::Invariant)
        {
            let is_hidden = !Role::Invariant.sees_order(model, &space.observer.probes[probe].formula);
            found = found.or_else(|| {
                against(&[Por], &|| {
                    Reason::at(span(probe), "whether this invariant faults depends on the order of steps")
                })
                .filter(|_| is_hidden)
            });
        }
        for step in system.steps[first..]
            .iter()
            .filter(|step| step.from == step.to && (step.instance as usize) < system.first_monitor && step.rule != NONE)
        {
            let resends = system
                .sends_of(step)
                .iter()
                .any(|sent| system.channels[sent.0 as usize].receiver == step.instance as usize);
            let (rule, emits) =
                (&model.rules[step.rule as usize], step.rare.as_ref().is_some_and(|rare| rare.emits.is_some()));
            let is_delivery = rule.reaction().is_some();
            let may_change_nothing = !is_delivery || model.network.any(model::Link::is_set) || resends;
            if let Some(span) = self.records[step.rule as usize]
                .filter(|_| may_change_nothing && (may_deadlock || self.minds_rest && (is_delivery || step.is_fair)))
            {
                found = found.or_else(|| {
                    against(&[Cone], &|| Reason::at(span, "rest or deadlock depends on whether this changes anything"))
                });
            }
            if is_delivery && resends && emits {
                found = found.or_else(|| {
                    against(&[DeadMessages], &|| {
                        Reason::at(rule.span, "a dead message can make this handler run again")
                    })
                });
            }
        }
        found
    }

    /// The names of the reductions used, and the reasons against the others.
    pub fn report(&self, sources: &Sources) -> (Vec<&'static str>, Vec<ReductionOff>) {
        let partly = self
            .symmetry
            .broken
            .iter()
            .skip(usize::from(!self.symmetry.applies(self.model)))
            .map(|reason| (&Reduction::Symmetry, reason));
        let off = self.off.iter().chain(partly).map(|(reduction, reason)| ReductionOff {
            name: if *reduction == Reduction::Symmetry && self.uses(*reduction) {
                "further symmetry"
            } else {
                reduction.name()
            },
            reason: reason.text.clone(),
            location: reason.span.map(|span| sources.locate(span)),
        });
        (
            Reduction::ALL.into_iter().filter(|&reduction| self.uses(reduction)).map(Reduction::name).collect(),
            off.collect(),
        )
    }
}
