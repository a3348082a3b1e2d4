//! Visits all the code that some code can run.

use super::{Body, Expr, ExprKind, Function, Pattern, Rule, Stmt, StmtKind, Trigger};
use crate::source::Span;
use rustc_hash::FxHashSet;

#[derive(Clone, Copy)]
pub enum Node<'a> {
    Expr(&'a Expr),
    Stmt(&'a Stmt),
}

impl<'a> Node<'a> {
    pub fn span(self) -> Span {
        match self {
            Node::Expr(expr) => expr.span,
            Node::Stmt(stmt) => stmt.span,
        }
    }

    pub fn expr(self) -> Option<&'a Expr> {
        if let Node::Expr(expr) = self { Some(expr) } else { None }
    }

    pub fn stmt(self) -> Option<&'a StmtKind> {
        if let Node::Stmt(stmt) = self { Some(&stmt.kind) } else { None }
    }

    /// The patterns of this node itself.
    pub fn patterns(self) -> Vec<&'a Pattern> {
        match self {
            Node::Expr(expr) => match &expr.kind {
                ExprKind::Is(pattern) => vec![pattern],
                ExprKind::Match(patterns) | ExprKind::Fold(_, patterns) => patterns.iter().collect(),
                _ => Vec::new(),
            },
            Node::Stmt(stmt) => match &stmt.kind {
                StmtKind::Let(pattern, _) | StmtKind::For(pattern, ..) => vec![pattern],
                StmtKind::Match(_, arms) => arms.iter().map(|arm| &arm.0).collect(),
                _ => Vec::new(),
            },
        }
    }

    fn children(self) -> Vec<Node<'a>> {
        match self {
            Node::Expr(expr) => expr.args.iter().map(Node::Expr).collect(),
            Node::Stmt(stmt) => {
                let inner = stmt.blocks().into_iter().flatten().map(Node::Stmt);
                stmt.exprs().into_iter().map(Node::Expr).chain(inner).collect()
            }
        }
    }
}

impl Body {
    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        self.requires.iter().chain(&self.ensures).map(Node::Expr).chain(self.block.iter().map(Node::Stmt))
    }
}

impl Function {
    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        self.decreases.iter().map(Node::Expr).chain(self.body.nodes())
    }
}

impl Rule {
    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        let params = if let Trigger::Action { params, .. } = &self.trigger { params.as_slice() } else { &[] };
        params.iter().map(|(_, domain)| domain).chain([&self.guard]).map(Node::Expr).chain(self.body.nodes())
    }
}

/// The roots and everything under them, in source order, then each function that they can call, once.
/// With no `functions`, calls are not followed.
pub fn reachable<'a>(
    functions: &'a [Function],
    roots: impl IntoIterator<Item = Node<'a>>,
) -> impl Iterator<Item = Node<'a>> {
    let mut pending: std::collections::VecDeque<Node> = roots.into_iter().collect();
    let mut called = FxHashSet::default();
    std::iter::from_fn(move || {
        let node = pending.pop_front()?;
        node.children().into_iter().rev().for_each(|child| pending.push_front(child));
        if let Node::Expr(Expr { kind: ExprKind::Call(id), .. }) = node
            && let Some(function) = functions.get(*id).filter(|_| called.insert(*id))
        {
            pending.extend(function.nodes());
        }
        Some(node)
    })
}
