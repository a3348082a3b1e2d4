//! The parts of a property that say nothing unless some condition is ever true.

use super::outcome::{PropertyReport, Verdict, Warning};
use crate::explore::{Goal, Tally};
use crate::load::Model;
use crate::model::{Expr, ExprKind, FoldKind, Op, Temporal, Type};
use crate::source::Span;

#[derive(Clone, Copy)]
pub struct Premise {
    kind: Kind,
    span: Span,
    /// The part of the property that depends on it.
    scope: Span,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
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
            let own = (Premise { kind: Kind::Antecedent, span: e.args[0].span, scope: e.span }, e.args[0].clone());
            let inner =
                if e.is_temporal() { premises(&e.args[1]) } else { under(&e.args[1], &|met| after(&e.args[0], met)) };
            [own].into_iter().chain(inner.into_iter().filter(|(premise, _)| premise.kind == Kind::Domain)).collect()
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
                    Premise { kind: Kind::Domain, span: domain.span, scope: e.span },
                    exists(at + 1, Expr::bool(true, e.span)),
                )
            });
            own.chain(under(&heads[0], &|met| exists(patterns.len(), met))).collect()
        }
        _ => Vec::new(),
    }
}

/// For a search that is complete. Each premise comes with its row in `properties`, and its probe.
pub fn warnings(
    model: &Model,
    premises: &[(usize, usize, Premise)],
    tally: &Tally,
    properties: &[PropertyReport],
) -> Vec<Warning> {
    let mut said: Vec<Span> = Vec::new();
    let mut warnings = Vec::new();
    for &(item, probe, Premise { kind, span, scope }) in premises {
        let is_inside = |outer: &Span| outer.file == scope.file && outer.start <= scope.start && scope.end <= outer.end;
        let is_met = tally.findings.contains_key(&Goal::Probe(probe));
        if is_met
            || matches!(properties[item].verdict, Verdict::Violated | Verdict::Unknown)
            || said.iter().any(is_inside)
        {
            continue;
        }
        said.push(scope);
        let text = model.sources.quote(span);
        let cause = match kind {
            Kind::Antecedent => format!("`{text}` is never true"),
            Kind::Domain => format!("this `forall` never finds anything in `{text}`"),
        };
        warnings.push(model.warning(span, format!("{cause}, so that part of `{}` is vacuous", properties[item].name)));
    }
    warnings
}
