//! The typed model: the only thing that the evaluator and the engines read.

mod code;
mod facts;
mod failing;
mod link;
mod params;
mod sites;
mod types;
mod value;
mod walk;

use crate::source::Span;
pub use crate::syntax::ast::{Fairness, FaultKind, Hook, PropertyKind, Reaction, Storage};
pub use code::*;
pub use facts::{Facts, Feature};
pub use failing::Failing;
pub use link::{Capacity, Delivery, Link, Network, Overflow};
pub use params::{Parametric, Params};
pub use sites::Sites;

use std::ops::{Deref, Range};
use std::sync::Arc;
pub use types::*;
pub use value::Value;
pub use walk::{Node, reachable};

/// The first two fields of every actor.
pub const STATUS: usize = 0;
pub const BEHAVIOR: usize = 1;

/// The values of the `STATUS` field.
pub const LIVE: i64 = 0;
pub const STOPPED: i64 = 1;
pub const CRASHED: i64 = 2;

/// A program with its instances numbered, for the params as they are given. The explicit engines read this.
#[derive(Debug)]
pub struct Model {
    pub program: Program,
    /// The actor of each instance. All instances, spawnable ones too, are numbered in one sequence.
    pub instances: Vec<usize>,
    pub facts: Facts,
}

impl Deref for Model {
    type Target = Program;

    #[inline(always)]
    fn deref(&self) -> &Program {
        &self.program
    }
}

/// The declarations and the code. Whatever depends on a param is [`Parametric`], so this is all that the encoder gets.
#[derive(Debug)]
pub struct Program {
    /// Each param with its `where`.
    pub params: Vec<(Arc<Constant>, Option<Formula>)>,
    pub functions: Vec<Function>,
    /// Actors, monitors, then opaque types.
    pub sorts: Vec<Arc<Sort>>,
    /// Actors, then monitors.
    pub actors: Vec<Actor>,
    pub rules: Vec<Rule>,
    pub sites: Sites,
    /// The enum `Message`, and which of its variants are `reliable`.
    pub message: Type,
    pub reliable: Vec<bool>,
    pub network: Network,
    pub faults: Vec<Fault>,
    pub initially: Vec<Formula>,
    pub bounds: Vec<Formula>,
    pub allow_deadlock: bool,
    pub properties: Vec<Property>,
}

#[derive(Debug)]
pub struct Actor {
    pub sort: Arc<Sort>,
    /// The model has no `actor`, and this is its top level.
    pub unnamed: bool,
    /// Its first number in [`Model::instances`].
    pub offset: Parametric<usize>,
    /// The status, the behavior (an enum, whose payload is the parameters), the spawn parameters, then the members.
    pub fields: Vec<Field>,
    pub params: usize,
    /// None, for an actor that declares none.
    pub behaviors: Vec<Behavior>,
    /// Its rules, in the order in which a message is offered to them.
    pub rules: Range<usize>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Field {
    pub name: String,
    pub ty: Type,
    pub storage: Storage,
    /// The function that gives its initial value. The status and spawn parameters have none.
    pub initializer: Option<usize>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Behavior {
    pub waiting: bool,
    pub span: Span,
}

/// Code that can run as a step.
#[derive(Debug)]
pub struct Rule {
    pub actor: usize,
    /// The action's name, or the messages that the handler takes.
    pub name: String,
    /// The behavior that it applies in, and the slots of that behavior's parameters.
    pub behavior: Option<(usize, Vec<Slot>)>,
    pub trigger: Trigger,
    pub guard: Expr,
    pub body: Body,
    pub span: Span,
}

#[derive(Debug)]
pub enum Trigger {
    /// `from` is the slot for the sender, and the actor that it must be.
    Message {
        reaction: Reaction,
        pattern: Pattern,
        from: Option<(Slot, usize)>,
    },
    Action {
        fairness: Fairness,
        params: Vec<(Pattern, Expr)>,
    },
    Hook(Hook),
}

#[derive(Debug)]
pub struct Fault {
    pub kind: FaultKind,
    pub actor: usize,
    pub most: Parametric<usize>,
    pub written_most: Expr,
    pub span: Span,
}

#[derive(Debug)]
pub struct Property {
    pub name: String,
    pub kind: PropertyKind,
    pub doc: Option<String>,
    pub formula: Formula,
    pub span: Span,
}

impl Actor {
    #[inline]
    pub fn first_instance(&self) -> usize {
        *self.offset.given()
    }

    pub fn instances(&self) -> Range<usize> {
        self.first_instance()..self.first_instance() + self.sort.count()
    }

    pub fn is_monitor(&self) -> bool {
        self.sort.kind == SortKind::Monitor
    }

    pub fn is_spawned(&self) -> bool {
        self.sort.kind == SortKind::Spawned
    }

    /// The fields with initializers, in the order in which those run: the behavior comes last.
    pub fn initializers(&self) -> impl Iterator<Item = (usize, usize)> {
        (BEHAVIOR + 1..self.fields.len())
            .chain([BEHAVIOR])
            .filter_map(|field| Some((field, self.fields[field].initializer?)))
    }
}

impl Rule {
    pub fn fairness(&self) -> Option<Fairness> {
        if let Trigger::Action { fairness, .. } = self.trigger { Some(fairness) } else { None }
    }

    pub fn reaction(&self) -> Option<Reaction> {
        if let Trigger::Message { reaction, .. } = self.trigger { Some(reaction) } else { None }
    }

    /// The slots that an action's parameters bind, with their types.
    pub fn arguments(&self) -> Vec<(Slot, &Type)> {
        let Trigger::Action { params, .. } = &self.trigger else { return Vec::new() };
        params.iter().flat_map(|(pattern, domain)| pattern.bindings(domain.element())).collect()
    }
}

impl Model {
    pub fn actor_of(&self, instance: usize) -> &Actor {
        &self.actors[self.instances[instance]]
    }

    /// An instance's index in its family.
    pub fn index_of(&self, instance: usize) -> usize {
        instance - self.actor_of(instance).first_instance()
    }

    pub fn instance_name(&self, instance: usize) -> String {
        Value::Int(self.index_of(instance) as i64).show(&Type::Ref(self.actor_of(instance).sort.clone()))
    }

    /// The link between two instances.
    #[inline]
    pub fn link(&self, sender: usize, receiver: usize) -> &Arc<Link> {
        self.network.link(self.instances[sender], self.instances[receiver])
    }
}

impl Program {
    pub fn hook(&self, actor: usize, hook: Hook) -> Option<usize> {
        self.actors[actor]
            .rules
            .clone()
            .find(|&rule| matches!(self.rules[rule].trigger, Trigger::Hook(own) if own == hook))
    }

    /// The first of an actor's actions with the name of this one. For fairness they are one action.
    pub fn first_namesake(&self, action: usize) -> usize {
        let own = &self.rules[action];
        let is_namesake = |&other: &usize| self.rules[other].name == own.name && self.rules[other].fairness().is_some();
        self.actors[own.actor].rules.clone().find(is_namesake).unwrap_or(action)
    }

    /// The initializers and the `init` block of an actor.
    pub fn start_of(&self, actor: usize) -> impl Iterator<Item = Node<'_>> {
        let initializers = self.actors[actor].initializers().flat_map(|(_, function)| self.functions[function].nodes());
        initializers.chain(self.hook(actor, Hook::Init).into_iter().flat_map(|rule| self.rules[rule].nodes()))
    }

    /// All the code that an actor can run.
    pub fn code_of(&self, actor: usize) -> impl Iterator<Item = Node<'_>> {
        let actor = &self.actors[actor];
        let initializers = actor.initializers().flat_map(|(_, function)| self.functions[function].nodes());
        reachable(&self.functions, initializers.chain(self.rules[actor.rules.clone()].iter().flat_map(Rule::nodes)))
    }

    /// All the code that steps can run.
    pub fn code(&self) -> impl Iterator<Item = Node<'_>> {
        (0..self.actors.len()).flat_map(|actor| self.code_of(actor))
    }

    /// The first statement of a kind that some step can run.
    pub fn find_stmt(&self, test: impl Fn(&StmtKind) -> bool) -> Option<Span> {
        self.code().find(|node| node.stmt().is_some_and(&test)).map(Node::span)
    }

    /// Every expression that evaluating this one can reach.
    pub fn exprs_under<'a>(&'a self, expr: &'a Expr) -> impl Iterator<Item = &'a Expr> {
        reachable(&self.functions, [Node::Expr(expr)]).filter_map(Node::expr)
    }

    /// The numbers of the properties of one kind.
    pub fn properties_of(&self, kind: PropertyKind) -> impl Iterator<Item = usize> {
        (0..self.properties.len()).filter(move |&id| self.properties[id].kind == kind)
    }

    pub fn idle_action(&self) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.fairness() == Some(Fairness::Idle))
    }
}
