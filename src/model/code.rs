//! Typed expressions and statements, with names resolved to slots and sugar removed.

use super::{Parametric, Params, Sort, Type, Value};
use crate::source::Span;
pub use crate::syntax::ast::FoldKind;
use std::sync::Arc;

/// A local variable: its place in the frame. No two binders of one body share a slot.
pub type Slot = usize;

/// Every operand is in `args`, so a pass that cares about a few kinds can walk over all the others.
#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub args: Vec<Expr>,
    pub ty: Type,
    pub span: Span,
}

#[derive(Debug)]
pub struct Constant {
    pub name: String,
    pub definition: Formula,
    pub value: Parametric<Value>,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Literal(Value),
    Constant(Arc<Constant>),
    Var(Slot),
    This,
    /// `[instance]`: one of its fields.
    State(usize),
    /// `[receiver]` or `[receiver, sender]`: the messages in flight, as a Seq.
    Inbox,
    /// The set of all values of the element type.
    All,
    /// `[e]`
    Old,
    /// The payload of this variant, tuple or struct.
    Build(usize),
    /// `[tuple or struct]`
    Part(usize),
    /// The elements of a Set or Seq, or a Map's keys and values in turn.
    Collection,
    Op(Op),
    /// `[e]`, tested against the ranges in this expression's type.
    Checked,
    /// `[condition, then, else]`
    If,
    /// `[subject]`, then a guard and a value for each pattern.
    Match(Vec<Pattern>),
    /// `[subject]`
    Is(Pattern),
    /// A domain for each pattern, the filter, then the heads. See [`Expr::fold_parts`].
    Fold(FoldKind, Vec<Pattern>),
    /// `[domain]`
    Any,
    /// The receiver, if the function has an owner, then the arguments.
    Call(usize),
    Temporal(Temporal),
    /// Only as a whole formula. `[now]`: whether this tuple of its variables is an initial state of a spec.
    /// `[now, before]`: whether they are the same, or a step of the spec.
    Refines(usize),
}

/// An operator or built-in method. The operands' types say which meaning of `+`, `-` or `[]` it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Not,
    And,
    Or,
    Implies,
    Eq,
    Lt,
    Le,
    Gt,
    Ge,
    In,
    Negate,
    Abs,
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Min,
    Max,
    /// `low..high`
    Range,
    /// `low..=high`
    RangeInclusive,
    Intersect,
    Subsets,
    Len,
    Least,
    Greatest,
    IsSubset,
    IsPrefix,
    First,
    Last,
    ToSet,
    Index,
    /// `[seq, low]` or `[seq, low, high]`
    Slice,
    Get,
    Keys,
    Values,
    Unwrap,
    UnwrapOr,
    /// `Node[i]`
    Instance,
    IndexOf,
    Next,
    Prev,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Temporal {
    Always,
    Eventually,
    Next,
    Until,
    Unless,
    LeadsTo,
    AG,
    AF,
    AX,
    AU,
    EG,
    EF,
    EX,
    EU,
}

#[derive(Clone, Debug)]
pub enum Pattern {
    Wild,
    Bind(Slot),
    /// A literal or a constant.
    Equal(Box<Expr>),
    Variant(usize, Vec<Pattern>),
    Or(Vec<Pattern>),
}

impl Pattern {
    /// The slots that it binds, with their types, when it is matched against a `ty`.
    pub fn bindings<'a>(&self, ty: &'a Type) -> Vec<(Slot, &'a Type)> {
        match self {
            Pattern::Bind(slot) => vec![(*slot, ty)],
            Pattern::Variant(tag, fields) => {
                fields.iter().zip(ty.fields(*tag)).flat_map(|(field, ty)| field.bindings(ty)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether it can match some value with this tag, for some values of the `open` params.
    pub fn admits(&self, tag: usize, open: &Params) -> bool {
        match self {
            Pattern::Wild | Pattern::Bind(_) => true,
            Pattern::Equal(constant) => constant.fixed_value(open).is_none_or(|value| value.tag() == tag),
            Pattern::Variant(own, _) => *own == tag,
            Pattern::Or(choices) => choices.iter().any(|choice| choice.admits(tag, open)),
        }
    }

    /// The literals and constants that it compares with.
    pub fn constants(&self) -> Vec<&Expr> {
        match self {
            Pattern::Wild | Pattern::Bind(_) => Vec::new(),
            Pattern::Equal(constant) => vec![constant],
            Pattern::Variant(_, parts) | Pattern::Or(parts) => parts.iter().flat_map(Pattern::constants).collect(),
        }
    }
}

impl Expr {
    pub fn new(kind: ExprKind, args: Vec<Expr>, ty: Type, span: Span) -> Expr {
        Expr { kind, args, ty, span }
    }

    pub fn op(op: Op, args: Vec<Expr>, ty: Type, span: Span) -> Expr {
        Expr::new(ExprKind::Op(op), args, ty, span)
    }

    pub fn literal(value: Value, ty: Type, span: Span) -> Expr {
        Expr::new(ExprKind::Literal(value), Vec::new(), ty, span)
    }

    pub fn int(value: i64, span: Span) -> Expr {
        Expr::literal(Value::Int(value), Type::Int, span)
    }

    pub fn bool(value: bool, span: Span) -> Expr {
        Expr::literal(Value::Int(value.into()), Type::Bool, span)
    }

    pub fn var(slot: Slot, ty: Type, span: Span) -> Expr {
        Expr::new(ExprKind::Var(slot), Vec::new(), ty, span)
    }

    pub fn all(element: Type, span: Span) -> Expr {
        Expr::new(ExprKind::All, Vec::new(), Type::set(element), span)
    }

    pub fn negated(self) -> Expr {
        let span = self.span;
        Expr::op(Op::Not, vec![self], Type::Bool, span)
    }

    pub fn is_op(&self, op: Op) -> bool {
        matches!(self.kind, ExprKind::Op(own) if own == op)
    }

    pub fn is_this(&self) -> bool {
        matches!(self.kind, ExprKind::This)
    }

    /// The value of a literal or a constant, for the params as they are given.
    pub fn value(&self) -> Option<&Value> {
        self.fixed_value(Params::NONE)
    }

    /// The value of a literal, or of a constant that depends on none of the `open` params.
    pub fn fixed_value(&self, open: &Params) -> Option<&Value> {
        match &self.kind {
            ExprKind::Literal(value) => Some(value),
            ExprKind::Constant(constant) => constant.value.fixed(open),
            _ => None,
        }
    }

    /// Whether it is the set of all values of a type that has infinitely many.
    pub fn is_infinite(&self) -> bool {
        matches!(self.kind, ExprKind::All) && !self.element().is_finite()
    }

    /// Whether this node's value depends on which instances have been spawned.
    pub fn reads_census(&self) -> bool {
        match self.kind {
            ExprKind::All => self.ty.holds_spawned(),
            ExprKind::Inbox => self.args.iter().any(|end| end.ty.holds_spawned()),
            _ => false,
        }
    }

    /// Whether this node's value depends on the state.
    pub fn reads_state(&self) -> bool {
        matches!(self.kind, ExprKind::State(_) | ExprKind::Inbox) || self.reads_census()
    }

    /// The variables that it uses and does not bind.
    pub fn free_variables(&self) -> Vec<Slot> {
        let mut bound = Vec::new();
        let mut used = Vec::new();
        self.walk(&mut |part| {
            bound.extend(part.bindings().iter().map(|binding| binding.0));
            if let ExprKind::Var(slot) = part.kind {
                used.push(slot);
            }
        });
        used.retain(|slot| !bound.contains(slot));
        used
    }

    /// The type of this collection's elements.
    pub fn element(&self) -> &Type {
        self.ty.element().unwrap_or(&Type::Never)
    }

    /// The index of the actor that this expression refers to.
    pub fn actor(&self) -> usize {
        self.ty.sort().map_or(0, |sort| sort.id)
    }

    /// The domains, the filter and the heads of a `Fold` with this many binders.
    pub fn fold_parts(&self, binders: usize) -> (&[Expr], &Expr, &[Expr]) {
        (&self.args[..binders], &self.args[binders], &self.args[binders + 1..])
    }

    /// The variable or field at the root of a place.
    pub fn root(&self) -> &Expr {
        if let ExprKind::Part(_) | ExprKind::Op(Op::Index) = self.kind { self.args[0].root() } else { self }
    }

    /// Visits this expression and all inside it, but not the functions that it calls.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        self.args.iter().for_each(|arg| arg.walk(visit));
    }

    pub fn contains(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        test(self) || self.args.iter().any(|arg| arg.contains(test))
    }

    pub fn is_temporal(&self) -> bool {
        self.contains(&|part| matches!(part.kind, ExprKind::Temporal(_)))
    }

    /// The slots that this node's own patterns bind.
    pub fn bindings(&self) -> Vec<(Slot, &Type)> {
        match &self.kind {
            ExprKind::Is(pattern) => pattern.bindings(&self.args[0].ty),
            ExprKind::Match(patterns) => {
                patterns.iter().flat_map(|pattern| pattern.bindings(&self.args[0].ty)).collect()
            }
            ExprKind::Fold(_, patterns) => patterns
                .iter()
                .zip(&self.args)
                .flat_map(|(pattern, domain)| pattern.bindings(domain.element()))
                .collect(),
            _ => Vec::new(),
        }
    }

    /// With values in place of some variables.
    pub fn substitute(&self, values: &[(Slot, Value)]) -> Expr {
        if let ExprKind::Var(slot) = self.kind
            && let Some((_, value)) = values.iter().find(|(bound, _)| *bound == slot)
        {
            return Expr::literal(value.clone(), self.ty.clone(), self.span);
        }
        let args = self.args.iter().map(|arg| arg.substitute(values)).collect();
        Expr::new(self.kind.clone(), args, self.ty.clone(), self.span)
    }
}

/// The names of a frame's slots. A temporary has an empty one.
pub type Frame = Arc<[String]>;

/// An expression that stands alone, with its own frame.
#[derive(Clone, Debug)]
pub struct Formula {
    pub expr: Expr,
    pub frame: Frame,
}

impl Formula {
    /// A part of this formula, in the same frame.
    pub fn with(&self, expr: Expr) -> Formula {
        Formula { expr, frame: self.frame.clone() }
    }
}

#[derive(Clone, Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum StmtKind {
    Let(Pattern, Expr),
    /// The place is a `Var` or a `State`, under any `Part` and `Index`.
    Assign(Expr, Expr),
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    Match(Expr, Vec<(Pattern, Expr, Vec<Stmt>)>),
    For(Pattern, Expr, Vec<Stmt>),
    While {
        condition: Expr,
        invariants: Vec<Expr>,
        decreases: Option<Expr>,
        body: Vec<Stmt>,
    },
    Return(Option<Expr>),
    Assert(Expr, Option<String>),
    Assume(Expr),
    Call(Expr),
    /// A message, and a set of receivers.
    Send(Expr, Expr),
    Become(Expr),
    /// After an assignment to a behavior's parameter: the behavior takes this value, unless the step has run a `become`.
    Rebind(Expr),
    Emit(Expr),
    Spawn {
        slot: Slot,
        actor: Arc<Sort>,
        args: Vec<Expr>,
    },
    Stop,
}

impl Stmt {
    pub fn exprs(&self) -> Vec<&Expr> {
        use StmtKind::*;
        match &self.kind {
            Let(_, e)
            | If(e, ..)
            | For(_, e, _)
            | Assert(e, _)
            | Assume(e)
            | Call(e)
            | Become(e)
            | Rebind(e)
            | Emit(e) => vec![e],
            Assign(a, b) | Send(a, b) => vec![a, b],
            Match(subject, arms) => std::iter::once(subject).chain(arms.iter().map(|arm| &arm.1)).collect(),
            While { condition, invariants, decreases, .. } => {
                std::iter::once(condition).chain(invariants).chain(decreases).collect()
            }
            Return(value) => value.iter().collect(),
            Spawn { args, .. } => args.iter().collect(),
            Stop => Vec::new(),
        }
    }

    pub fn blocks(&self) -> Vec<&[Stmt]> {
        match &self.kind {
            StmtKind::If(_, then, otherwise) => vec![then, otherwise],
            StmtKind::Match(_, arms) => arms.iter().map(|arm| arm.2.as_slice()).collect(),
            StmtKind::For(.., body) | StmtKind::While { body, .. } => vec![body],
            _ => Vec::new(),
        }
    }
}

/// Statements with their contract and frame.
#[derive(Clone, Debug, Default)]
pub struct Body {
    pub frame: Frame,
    pub requires: Vec<Expr>,
    pub ensures: Vec<Expr>,
    pub block: Vec<Stmt>,
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub name: String,
    /// The actor whose state it may use.
    pub owner: Option<usize>,
    /// In the first slots; `result` is in the one after them.
    pub params: Vec<Type>,
    pub result: Option<Type>,
    pub decreases: Option<Expr>,
    pub body: Body,
    pub span: Span,
}
