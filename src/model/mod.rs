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
mod world;

use crate::source::Span;
pub use crate::syntax::ast::{Fairness, FaultKind, FaultLimit, Hook, PropertyKind, Reaction, Storage};
pub use code::*;
pub use facts::{Facts, Feature};
pub use failing::Failing;
pub use link::{Age, Delivery, Ends, Link, Network, Overflow, Quotas};
pub use params::{Parametric, Params};
pub use sites::Sites;
pub use world::{Fault, Partition, Quota, Timer};

use std::ops::{Deref, Range};
use std::sync::Arc;
pub use types::*;
pub use value::{Style, Value};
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
    pub partitions: Vec<Partition>,
    pub initially: Vec<Formula>,
    pub assumptions: Vec<Formula>,
    pub bounds: Vec<Formula>,
    pub allow_deadlock: bool,
    pub properties: Vec<Property>,
    /// What its `refines` properties name: plain state machines. Each has this program's functions and sorts first
    /// among its own, but for sort 0, and its conditions read its variables through `self`.
    pub specs: Vec<Model>,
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
    pub timers: Vec<Timer>,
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
    /// The action's name or the timer's, or the messages that the handler takes.
    pub name: String,
    /// The behavior that it applies in, and the slots of that behavior's parameters.
    pub behavior: Option<(usize, Vec<Slot>)>,
    pub trigger: Trigger,
    pub guard: Expr,
    pub body: Body,
    pub span: Span,
    /// False for one that the type checker has made up. No one is told that it never ran.
    pub is_written: bool,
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
    /// The timer in this field is due. The body begins by turning it off.
    Timeout(usize),
    Hook(Hook),
}

#[derive(Debug)]
pub struct Property {
    pub name: String,
    pub kind: PropertyKind,
    pub doc: Option<String>,
    pub formula: Formula,
    pub span: Span,
}

impl Property {
    /// For `refines`: the spec, and what must be true of an initial state. Its own formula is about steps.
    pub fn refinement(&self) -> Option<(usize, Formula)> {
        let whole = &self.formula.expr;
        let ExprKind::Refines(spec) = whole.kind else { return None };
        Some((spec, self.formula.with(Expr { args: whole.args[..1].to_vec(), ..whole.clone() })))
    }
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

    pub fn timer(&self) -> Option<usize> {
        if let Trigger::Timeout(field) = self.trigger { Some(field) } else { None }
    }

    /// The fairness of a step that the instance takes by itself: an action or a timeout.
    pub fn own_fairness(&self) -> Option<Fairness> {
        self.fairness().or(self.timer().map(|_| Fairness::Strong))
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

    /// The first of an actor's actions with the name of this one, or of its timeouts for this timer. For fairness they are one.
    pub fn first_namesake(&self, action: usize) -> usize {
        let own = &self.rules[action];
        let is_namesake = |&other: &usize| {
            let other = &self.rules[other];
            other.name == own.name && other.own_fairness().is_some() && other.timer() == own.timer()
        };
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

    /// The conditions on states that shape the search, whichever properties are chosen.
    pub fn conditions(&self) -> impl Iterator<Item = &Formula> {
        self.assumptions.iter().chain(&self.bounds)
    }

    /// Whether some of this code can find no branch: by `assume`, or by `any` over an empty domain.
    pub fn can_block<'a>(&'a self, roots: impl Iterator<Item = Node<'a>>, is_filled: impl Fn(&Expr) -> bool) -> bool {
        // A spawned instance is set up in its spawner's step.
        let spawned = self.actors.iter().filter(|actor| actor.is_spawned());
        let set_up = spawned.flat_map(|actor| self.start_of(actor.sort.id));
        reachable(&self.functions, roots.chain(set_up)).any(|node| {
            matches!(node.stmt(), Some(StmtKind::Assume(_)))
                || node.expr().is_some_and(|e| matches!(e.kind, ExprKind::Any) && !is_filled(&e.args[0]))
        })
    }

    pub fn idle_action(&self) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.fairness() == Some(Fairness::Idle))
    }
}
