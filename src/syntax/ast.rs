//! The syntax tree. Types are written as expressions (`0..N`, `(A, B)`), and the type checker tells them apart.

use crate::source::Span;

#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Int(i64),
    Bool(bool),
    Name(String),
    This,
    /// `Set<T>`, `Seq<T>`, `Map<K, V>` or `Option<T>`.
    Generic(Name, Vec<Expr>),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// An end is missing only in a slice.
    Range {
        low: Option<Box<Expr>>,
        high: Option<Box<Expr>>,
        inclusive: bool,
    },
    Is(Box<Expr>, Pattern),
    Any(Box<Expr>),
    Field(Box<Expr>, Name),
    Index(Box<Expr>, Box<Expr>),
    Call(Box<Expr>, Vec<Arg<Expr>>),
    Tuple(Vec<Expr>),
    /// Also the empty map.
    Set(Vec<Expr>),
    Seq(Vec<Expr>),
    Map(Vec<(Expr, Expr)>),
    /// A quantifier, an aggregate or a comprehension. `heads` is the body, or a map's key and value.
    Fold {
        kind: FoldKind,
        binders: Vec<Binder>,
        filter: Option<Box<Expr>>,
        heads: Vec<Expr>,
    },
    If(Box<Expr>, Box<Expr>, Box<Expr>),
    Match(Box<Expr>, Vec<Arm<Expr>>),
    /// `let pattern: Type = value; body`
    Let {
        pattern: Pattern,
        ty: Option<Box<Expr>>,
        value: Box<Expr>,
        body: Box<Expr>,
    },
    Spawn(Name, Vec<Arg<Expr>>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Iff,
    Implies,
    Or,
    And,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    In,
    NotIn,
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Intersect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FoldKind {
    Forall,
    Exists,
    Count,
    Sum,
    Set,
    Seq,
    Map,
}

/// A positional or named argument, or the same in a pattern.
#[derive(Clone, Debug)]
pub struct Arg<T> {
    pub name: Option<Name>,
    pub value: T,
}

/// `a, b in domain`.
#[derive(Clone, Debug)]
pub struct Binder {
    pub patterns: Vec<Pattern>,
    pub domain: Expr,
}

#[derive(Clone, Debug)]
pub struct Arm<T> {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: T,
}

#[derive(Clone, Debug)]
pub struct Pattern {
    pub kind: PatternKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum PatternKind {
    Wild,
    Bind(Name),
    Literal(Box<Expr>),
    Tuple(Vec<Pattern>),
    /// A variant, struct, behavior or constant. `open` is `..`, or no parentheses at all.
    Named {
        owner: Option<Name>,
        name: Name,
        fields: Vec<Arg<Pattern>>,
        open: bool,
    },
    Or(Vec<Pattern>),
}

pub type Block = Vec<Stmt>;

#[derive(Clone, Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum StmtKind {
    Let {
        mutable: bool,
        pattern: Pattern,
        ty: Option<Expr>,
        value: Expr,
    },
    Assign {
        place: Expr,
        op: Option<BinaryOp>,
        value: Expr,
    },
    If(Expr, Block, Block),
    Match(Expr, Vec<Arm<Block>>),
    For(Pattern, Expr, Block),
    While {
        condition: Expr,
        invariants: Vec<Expr>,
        decreases: Option<Expr>,
        body: Block,
    },
    Return(Option<Expr>),
    Assert(Expr, Option<String>),
    Assume(Expr),
    /// A call or a `spawn`.
    Expr(Expr),
    Send(Expr, Expr),
    Become(Name, Vec<Arg<Expr>>),
    Emit(Expr),
    Stop,
}

/// A parameter, or a field of a struct, variant or message.
#[derive(Clone, Debug)]
pub struct Param {
    pub name: Name,
    pub ty: Expr,
    pub default: Option<Expr>,
}

/// Statements with their contract.
#[derive(Clone, Debug, Default)]
pub struct Body {
    pub requires: Vec<Expr>,
    pub ensures: Vec<Expr>,
    pub decreases: Option<Expr>,
    pub block: Block,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: Name,
    pub type_params: Vec<Name>,
    pub params: Vec<Param>,
    pub result: Option<Expr>,
    pub body: Body,
}

#[derive(Clone, Debug)]
pub struct Variant {
    pub name: Name,
    pub fields: Vec<Param>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Let,
    Var,
    Durable,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub storage: Storage,
    pub name: Name,
    pub ty: Option<Expr>,
    pub value: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fairness {
    Plain,
    Weak,
    Strong,
    Idle,
}

#[derive(Clone, Debug)]
pub struct Action {
    pub fairness: Fairness,
    pub name: Name,
    pub params: Vec<Binder>,
    pub guard: Option<Expr>,
    pub body: Body,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reaction {
    Handle,
    Ignore,
    Defer,
}

/// An `on`, `ignore` or `defer` line.
#[derive(Clone, Debug)]
pub struct Handler {
    pub reaction: Reaction,
    pub patterns: Vec<Pattern>,
    pub from: Option<(Name, Option<Name>)>,
    pub guard: Option<Expr>,
    pub body: Body,
}

/// An `on timeout` line.
#[derive(Clone, Debug)]
pub struct Timeout {
    pub timer: Name,
    pub guard: Option<Expr>,
    pub body: Body,
}

#[derive(Clone, Debug)]
pub struct Behavior {
    pub name: Name,
    pub waiting: bool,
    pub params: Vec<Param>,
    pub members: Vec<Decl>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hook {
    Init,
    Crash,
    Restart,
}

#[derive(Clone, Debug)]
pub enum Population {
    Single,
    Family(Expr),
    Spawned(Expr),
    Monitor,
}

#[derive(Clone, Debug)]
pub struct Actor {
    pub name: Name,
    pub population: Population,
    pub params: Vec<Param>,
    pub members: Vec<Decl>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    Fifo,
    Mailbox,
    Unordered,
}

#[derive(Clone, Debug, Default)]
pub struct Network {
    pub order: Order,
    pub lossy: bool,
    /// The K of `lossy at most K`.
    pub most_lost: Option<Expr>,
    pub duplicating: bool,
    pub capacity: Option<Expr>,
    pub within: Option<Expr>,
    pub from: Option<Name>,
    pub to: Option<Name>,
}

impl Network {
    /// The names after `from` and `to`. No two lines have the same.
    pub fn ends(&self) -> [Option<&str>; 2] {
        [&self.from, &self.to].map(|end| end.as_ref().map(|name| name.text.as_str()))
    }
}

/// How often a fault can happen.
#[derive(Clone, Debug)]
pub enum FaultLimit<T> {
    InAll(T),
    /// While fewer than this many instances are down.
    AtOnce(T),
    Unlimited,
}

#[derive(Clone, Debug)]
pub struct Partition {
    pub family: Name,
    pub most: Expr,
    pub is_lossy: bool,
    pub heals: bool,
}

#[derive(Clone, Debug)]
pub struct Refinement {
    pub name: Name,
    /// As it is written.
    pub path: Name,
    pub params: Vec<(Name, Expr)>,
    pub mapping: Vec<(Name, Expr)>,
    /// The spec's declarations, once the loader has read them.
    pub spec: Vec<Decl>,
}

/// The keyword that declares a property.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PropertyKind {
    /// True in every state.
    Invariant,
    /// True of every step that changes something.
    Step,
    /// True in every state at rest.
    Quiescent,
    /// True in some state.
    Reachable,
    /// True of every fair run.
    Ltl,
    /// True of the tree of fair runs.
    Ctl,
    /// True with no state at all.
    Law,
    /// Each step is one of another model's, or changes nothing that it sees.
    Refines,
}

impl PropertyKind {
    pub(crate) const ALL: [Self; 8] =
        [Self::Invariant, Self::Step, Self::Quiescent, Self::Reachable, Self::Ltl, Self::Ctl, Self::Law, Self::Refines];

    pub(crate) fn is_temporal(self) -> bool {
        matches!(self, Self::Ltl | Self::Ctl)
    }

    /// As it is written.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Invariant => "invariant",
            Self::Step => "step",
            Self::Quiescent => "quiescent",
            Self::Reachable => "reachable",
            Self::Ltl => "ltl",
            Self::Ctl => "ctl",
            Self::Law => "law",
            Self::Refines => "refines",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Constant {
    pub is_param: bool,
    pub name: Name,
    pub ty: Option<Expr>,
    pub value: Expr,
    pub condition: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    Crash,
    Restart,
}

/// A declaration or a member: the type checker says which may stand where.
#[derive(Clone, Debug)]
pub struct Decl {
    pub kind: DeclKind,
    pub doc: Option<String>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum DeclKind {
    Import(String),
    Constant(Constant),
    Alias(Name, Expr),
    Opaque(Name, Expr),
    Enum(Name, Vec<Variant>),
    Struct(Variant),
    Message { variant: Variant, reliable: bool },
    Function(Function),
    Network(Network),
    Fault { kind: FaultKind, actor: Name, limit: FaultLimit<Expr> },
    Partition(Partition),
    Assume(Expr),
    Refines(Refinement),
    Timer(Name),
    Timeout(Timeout),
    Actor(Actor),
    Initially(Expr),
    Bound(Expr),
    AllowDeadlock,
    Property(PropertyKind, Name, Expr),
    Variable(Variable),
    Hook(Hook, Body),
    Handler(Handler),
    Action(Action),
    Behavior(Behavior),
}

impl DeclKind {
    /// The name that it declares.
    pub fn name(&self) -> Option<&Name> {
        match self {
            DeclKind::Constant(Constant { name, .. })
            | DeclKind::Alias(name, _)
            | DeclKind::Opaque(name, _)
            | DeclKind::Enum(name, _)
            | DeclKind::Struct(Variant { name, .. })
            | DeclKind::Message { variant: Variant { name, .. }, .. }
            | DeclKind::Function(Function { name, .. })
            | DeclKind::Actor(Actor { name, .. })
            | DeclKind::Property(_, name, _)
            | DeclKind::Refines(Refinement { name, .. })
            | DeclKind::Timer(name)
            | DeclKind::Variable(Variable { name, .. })
            | DeclKind::Action(Action { name, .. })
            | DeclKind::Behavior(Behavior { name, .. }) => Some(name),
            _ => None,
        }
    }
}
