//! The pieces of code that coverage counts: every rule, and every arm of a branch that a step can run.

use super::{Expr, ExprKind, Function, Hook, Node, Rule, Stmt, Trigger, reachable};
use crate::source::Span;
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

/// What is branched on, and which arm it is.
pub type Arm = (Span, usize);

/// Site `i` is rule `i`, and the arms follow.
#[derive(Clone, Debug, Default)]
pub struct Sites {
    rules: usize,
    /// Each arm with its code. A missing `else` has none.
    arms: IndexMap<Arm, Option<Span>, FxBuildHasher>,
}

fn arms(node: Node<'_>) -> Vec<(Arm, Option<Span>)> {
    let block = |block: &[Stmt]| Some(block.first()?.span.to(block.last()?.span));
    let (subject, code): (&Expr, Vec<Option<Span>>) = match node {
        Node::Stmt(stmt) if !stmt.blocks().is_empty() => {
            (stmt.exprs()[0], stmt.blocks().into_iter().map(block).collect())
        }
        Node::Expr(Expr { kind: ExprKind::If, args, .. }) => {
            (&args[0], args[1..].iter().map(|arm| Some(arm.span)).collect())
        }
        Node::Expr(Expr { kind: ExprKind::Match(patterns), args, .. }) if patterns.len() > 1 => {
            (&args[0], args[1..].chunks(2).map(|arm| Some(arm[1].span)).collect())
        }
        _ => return Vec::new(),
    };
    // The user has not written a branch whose subject has no text.
    code.into_iter()
        .filter(|_| subject.span.start < subject.span.end)
        .enumerate()
        .map(|(arm, code)| ((subject.span, arm), code))
        .collect()
}

impl Sites {
    /// What `init` can run is left out, since no step shows it.
    pub fn of(rules: &[Rule], functions: &[Function]) -> Sites {
        let under = |init: bool| {
            let rules = rules.iter().filter(move |rule| matches!(rule.trigger, Trigger::Hook(Hook::Init)) == init);
            reachable(functions, rules.flat_map(|rule| &rule.body.block).map(Node::Stmt)).flat_map(arms)
        };
        let at_start: FxHashSet<Arm> = under(true).map(|(arm, _)| arm).collect();
        Sites { rules: rules.len(), arms: under(false).filter(|(arm, _)| !at_start.contains(arm)).collect() }
    }

    pub fn len(&self) -> usize {
        self.rules + self.arms.len()
    }

    pub fn find(&self, arm: Arm) -> Option<u32> {
        self.arms.get_index_of(&arm).map(|at| (self.rules + at) as u32)
    }

    /// The arm that a site is, with its code, unless it is a rule.
    pub fn arm(&self, site: usize) -> Option<(Arm, Option<Span>)> {
        self.arms.get_index(site.checked_sub(self.rules)?).map(|(arm, code)| (*arm, *code))
    }

    /// The sites that a rule can run, its own first.
    pub fn under(&self, id: usize, rule: &Rule, functions: &[Function]) -> Vec<usize> {
        let arms = reachable(functions, rule.body.block.iter().map(Node::Stmt)).flat_map(arms);
        std::iter::once(id).chain(arms.filter_map(|(arm, _)| Some(self.find(arm)? as usize))).collect()
    }
}
