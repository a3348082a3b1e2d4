//! The parts of a property that say nothing unless some condition is ever true.

use crate::model::{Expr, ExprKind, FoldKind, Op, Temporal, Type};
use crate::source::Span;

#[derive(Clone, Copy)]
pub struct Premise {
    pub kind: PremiseKind,
    pub span: Span,
    /// The part of the property that depends on it.
    pub scope: Span,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PremiseKind {
    /// The left side of an implication or a `leadsto`.
    Antecedent,
    /// What a `forall` ranges over.
    Domain,
}

/// Each premise, outermost first, with the condition that it is met.
pub fn premises(e: &Expr) -> Vec<(Premise, Expr)> {
    let under = |inner: &Expr, wrap: &dyn Fn(Expr) -> Expr| -> Vec<_> {
        premises(inner).into_iter().map(|(premise, condition)| (premise, wrap(condition))).collect()
    };
    let after = |first: &Expr, condition| Expr::op(Op::And, vec![first.clone(), condition], Type::Bool, e.span);
    match &e.kind {
        ExprKind::Op(Op::Implies) | ExprKind::Temporal(Temporal::LeadsTo) if !e.args[0].is_temporal() => {
            let own =
                (Premise { kind: PremiseKind::Antecedent, span: e.args[0].span, scope: e.span }, e.args[0].clone());
            let inner =
                if e.is_temporal() { premises(&e.args[1]) } else { under(&e.args[1], &|met| after(&e.args[0], met)) };
            [own]
                .into_iter()
                .chain(inner.into_iter().filter(|(premise, _)| premise.kind == PremiseKind::Domain))
                .collect()
        }
        // The right side may use names that the left one binds.
        ExprKind::Op(Op::And)
            if !e.is_temporal() && e.args[0].contains(&|part| matches!(part.kind, ExprKind::Is(_))) =>
        {
            [premises(&e.args[0]), under(&e.args[1], &|met| after(&e.args[0], met))].concat()
        }
        ExprKind::Op(Op::And) | ExprKind::Temporal(_) => e.args.iter().flat_map(premises).collect(),
        ExprKind::Fold(FoldKind::Forall, patterns) => {
            let (domains, filter, heads) = e.fold_parts(patterns.len());
            let exists = |binders: usize, condition| {
                let args = [&domains[..binders], &[filter.clone(), condition]].concat();
                Expr::new(ExprKind::Fold(FoldKind::Exists, patterns[..binders].to_vec()), args, Type::Bool, e.span)
            };
            let own = domains.iter().enumerate().map(|(at, domain)| {
                (
                    Premise { kind: PremiseKind::Domain, span: domain.span, scope: e.span },
                    exists(at + 1, Expr::bool(true, e.span)),
                )
            });
            own.chain(under(&heads[0], &|met| exists(patterns.len(), met))).collect()
        }
        _ => Vec::new(),
    }
}
