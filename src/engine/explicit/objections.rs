//! The conditions of reductions that only the steps of a search can show to be broken. The letters and numbers name
//! their arguments in docs/reductions.md.

use super::choice::Choice;
use crate::engine::Task;
use crate::explore::{Search, sees_order};
use crate::goals::Role;
use crate::model::{BEHAVIOR, ExprKind, Link, Model, Node, PropertyKind, Rule, StmtKind, reachable};
use crate::reduce::{Obstacle, Reduction};
use crate::source::Span;
use crate::system::{LocalStep, System};

use Reduction::{Cone, Covering, DeadMessages, Drops, EagerSends, Por};

/// The reductions that something rules out, and why.
type Objection = (&'static [Reduction], Obstacle);

pub struct Objections<'m> {
    model: &'m Model,
    /// Whether some check depends on which states are at rest.
    minds_rest: bool,
    finds_deadlocks: bool,
    /// For each rule: where it assigns a variable that the cone of influence leaves out.
    records: Vec<Option<Span>>,
    /// How many of the tables' steps have been looked at, and whether a deadlock was possible then.
    steps_seen: usize,
    could_deadlock: bool,
}

impl<'m> Objections<'m> {
    pub fn new(task: &Task<'m>, choice: &Choice) -> Self {
        let model = &*task.model.typed;
        let records = |rule: &Rule| {
            let is_omitted =
                |field: usize| field > BEHAVIOR && choice.omitted.get(rule.actor).is_some_and(|fields| fields[field]);
            let assigns = |node: &Node| match node.stmt() {
                Some(StmtKind::Assign(place, _)) => {
                    matches!(place.root().kind, ExprKind::State(field) if is_omitted(field))
                }
                _ => false,
            };
            reachable(&model.functions, rule.nodes()).find(assigns).map(Node::span)
        };
        let mut kinds = task.properties.iter().map(|&id| model.properties[id].kind);
        Objections {
            model,
            minds_rest: model.idle_action().is_some()
                || kinds.any(|kind| kind == PropertyKind::Quiescent || kind.is_temporal()),
            records: model.rules.iter().map(records).collect(),
            finds_deadlocks: task.finds_deadlocks && !model.allow_deadlock,
            steps_seen: 0,
            could_deadlock: false,
        }
    }

    /// For a search on fresh tables.
    pub fn forget_steps(&mut self) {
        self.steps_seen = 0;
    }

    /// What keeps covering from taking the place of partial-order reduction later.
    pub fn to_covering(&self, search: &Search) -> Option<Obstacle> {
        self.minds_deadlock(search).then(|| self.deadlock().1)
    }

    fn minds_deadlock(&self, search: &Search) -> bool {
        self.finds_deadlocks && search.space.system.may_deadlock()
    }

    /// A reduction in use that the search has shown to be unsound for this model.
    pub fn find(&mut self, choice: &Choice, search: &Search) -> Option<(Reduction, Obstacle)> {
        let system = &search.space.system;
        let may_deadlock = self.minds_deadlock(search);
        // Once a deadlock is possible, the steps seen so far mean more than they did.
        let first = if may_deadlock && !self.could_deadlock { 0 } else { self.steps_seen };
        self.steps_seen = system.steps().len();
        self.could_deadlock = may_deadlock;

        let general =
            [stutter(search), may_deadlock.then(|| self.deadlock()), self.hidden_fault(search), flood(search)];
        let in_place =
            system.steps()[first..].iter().filter(|step| step.from == step.to && system.is_actor(step.instance()));
        let of_steps =
            in_place.flat_map(|step| [self.hidden_change(system, step, may_deadlock), self.echo(system, step)]);
        general.into_iter().chain(of_steps).flatten().find_map(|(reductions, obstacle)| {
            reductions.iter().find(|&&reduction| choice.uses(reduction)).map(|&reduction| (reduction, obstacle))
        })
    }

    /// D3, N2, V4: to lose or deliver a message can be all that ends a wait, or all that there is left to do.
    fn deadlock(&self) -> Objection {
        let reductions = if self.model.network.any(Link::is_set) {
            &[Covering, Drops, DeadMessages][..]
        } else {
            &[Covering, Drops]
        };
        (reductions, Obstacle::plain("it could hide a deadlock, since a message or an actor can be kept waiting"))
    }

    /// P12: a conjunct is reached only while those before it are true, so whether its fault shows depends on the order.
    fn hidden_fault(&self, search: &Search) -> Option<Objection> {
        let probes = search.space.roles.iter().zip(search.space.observer.probes());
        let mut faulted = probes.filter(|(role, probe)| **role == Role::Invariant && probe.has_faulted);
        let (_, probe) = faulted.find(|(role, probe)| !sees_order(**role, self.model, &probe.formula))?;
        Some((
            &[Por],
            Obstacle::at(probe.formula.expr.span, "whether this invariant faults depends on the order of steps"),
        ))
    }

    /// C2: a step that changes only what is left out looks like no change, which decides rest and deadlock.
    fn hidden_change(&self, system: &System, step: &LocalStep, may_deadlock: bool) -> Option<Objection> {
        let span = self.records[step.rule()?]?;
        let is_delivery = self.model.rules[step.rule()?].reaction().is_some();
        let may_change_nothing = !is_delivery || self.model.network.any(Link::is_set) || system.sends_to_itself(step);
        let is_minded = may_deadlock || self.minds_rest && (is_delivery || step.is_fair);
        (may_change_nothing && is_minded)
            .then(|| (&[Cone][..], Obstacle::at(span, "rest or deadlock depends on whether this changes anything")))
    }

    /// D4: with a dead message ahead of it, a message that is sent again changes its queue, and so is no longer at rest.
    fn echo(&self, system: &System, step: &LocalStep) -> Option<Objection> {
        let rule = &self.model.rules[step.rule()?];
        (rule.reaction().is_some() && step.emits() && system.sends_to_itself(step))
            .then(|| (&[DeadMessages][..], Obstacle::at(rule.span, "a dead message can make this handler run again")))
    }
}

/// S1: every reduction but symmetry passes over steps that change nothing that the formulas read.
fn stutter(search: &Search) -> Option<Objection> {
    let span = search.space.observer.probes()[search.tally.sees_stutter?].formula.expr.span;
    let obstacle = Obstacle::at(span, "this `step` property is false of a step that changes nothing that it reads");
    Some((&[Covering, Por, DeadMessages, Drops, Cone], obstacle))
}

/// E3: a state must be the same however it is reached, so its eager sends must come to an end.
fn flood(search: &Search) -> Option<Objection> {
    search
        .is_flooded
        .then(|| (&[EagerSends][..], Obstacle::plain("the sends that change nothing else may have no end")))
}
