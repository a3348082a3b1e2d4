//! Finds the part of a false property that is to blame.

use super::compile::Compiler;
use super::heap::Word;
use super::query::Evaluator;
use crate::model::{BEHAVIOR, Expr, ExprKind, FoldKind, Formula, Op, Pattern, STATUS};
use crate::source::Span;

/// Why a formula has the value that it has.
pub struct Blame {
    /// The smallest part that settles it.
    pub part: Span,
    /// Whether that part is true.
    pub is_true: bool,
    /// The names bound on the way there, with their values.
    pub names: Vec<(String, String)>,
    /// What that part reads, with the values.
    /// For an instance's behavior, the span is the instance's, and the flag is set.
    pub reads: Vec<(Span, bool, String)>,
}

struct Explainer<'e, 'm> {
    evaluator: &'e mut Evaluator<'m>,
    formula: &'e Formula,
    names: Vec<(String, String)>,
}

impl Evaluator<'_> {
    /// Explains why a formula is `value` in the loaded state.
    pub fn explain(&mut self, formula: &Formula, value: bool) -> Blame {
        self.begin(formula.frame.len());
        let mut explainer = Explainer { evaluator: self, formula, names: Vec::new() };
        let (part, is_true) = explainer.descend(&formula.expr, value);
        let mut reads = Vec::new();
        explainer.reads(part, part, &mut reads);
        Blame { part: part.span, is_true, names: explainer.names, reads }
    }
}

impl Explainer<'_, '_> {
    fn compile<T>(&mut self, job: impl FnOnce(&mut Compiler) -> T) -> T {
        Compiler::run(&mut self.evaluator.machine, &self.evaluator.model.functions, job)
    }

    fn value(&mut self, e: &Expr) -> Option<Word> {
        self.compile(|compiler| compiler.expr(e)).run(&mut self.evaluator.machine).ok()
    }

    /// Records the names that this node's patterns have just bound.
    fn name(&mut self, e: &Expr) {
        let m = &mut self.evaluator.machine;
        for (slot, ty) in e.bindings() {
            let value = *m.local(slot);
            if !self.formula.frame[slot].is_empty() {
                self.names.push((self.formula.frame[slot].clone(), m.heap.value(ty, value).show(ty)));
            }
        }
    }

    /// Records the names that a true condition has just bound.
    fn name_tests(&mut self, e: &Expr) {
        match e.kind {
            ExprKind::Is(_) => self.name(e),
            ExprKind::Op(Op::And) => e.args.iter().for_each(|arg| self.name_tests(arg)),
            _ => {}
        }
    }

    fn descend<'x>(&mut self, e: &'x Expr, value: bool) -> (&'x Expr, bool) {
        match &e.kind {
            ExprKind::Op(Op::Not) if !e.args[0].is_op(Op::Eq) => self.descend(&e.args[0], !value),
            ExprKind::Op(Op::And | Op::Implies) if !value => {
                if self.value(&e.args[0]) != Some(1) {
                    return self.descend(&e.args[0], false);
                }
                self.name_tests(&e.args[0]);
                self.descend(&e.args[1], false)
            }
            ExprKind::Fold(kind, patterns) if *kind == if value { FoldKind::Exists } else { FoldKind::Forall } => {
                let (domains, _, heads) = e.fold_parts(patterns.len());
                if self.witness(patterns, domains, &heads[0], value).is_none() {
                    return (e, value);
                }
                self.name(e);
                self.descend(&heads[0], value)
            }
            _ => (e, value),
        }
    }

    /// Binds the patterns to the first elements for which the body is `value`.
    fn witness(&mut self, patterns: &[Pattern], domains: &[Expr], body: &Expr, value: bool) -> Option<()> {
        use super::{compile::Code, fold::Binders, machine::Machine};
        fn search(m: &mut Machine, binders: &Binders, body: &Code, value: bool) -> bool {
            let Some(((matcher, domain), inner)) = binders.split_first() else {
                return body.holds(m).is_ok_and(|found| found == value);
            };
            let Ok(items) = domain.items(m) else { return false };
            items.positions().any(|at| matcher.matches(m, items.get(m, at)) && search(m, inner, body, value))
        }
        let (binders, body) = self.compile(|compiler| {
            let binders: Vec<_> =
                patterns.iter().zip(domains).map(|(pattern, domain)| compiler.binder(pattern, domain)).collect();
            (binders, compiler.expr(body))
        });
        search(&mut self.evaluator.machine, &binders, &body, value).then_some(())
    }

    /// The values of the reads, calls and aggregates in `part` that use no name bound inside it.
    fn reads(&mut self, part: &Expr, e: &Expr, found: &mut Vec<(Span, bool, String)>) {
        let is_read = matches!(
            e.kind,
            ExprKind::State(_) | ExprKind::Inbox | ExprKind::Old | ExprKind::Call(_) | ExprKind::Fold(..)
        );
        let binds =
            |within: &Expr, slot| within.contains(&|binder| binder.bindings().iter().any(|bound| bound.0 == slot));
        let is_closed =
            || !e.contains(&|inner| matches!(inner.kind, ExprKind::Var(slot) if binds(part, slot) && !binds(e, slot)));
        let is_whole = std::ptr::eq(part, e) && !matches!(e.kind, ExprKind::Old);
        if is_read && !is_whole && is_closed() {
            if let Some(value) = self.value(e).filter(|_| !matches!(e.kind, ExprKind::State(STATUS))) {
                let shown = self.evaluator.machine.heap.value(&e.ty, value).show(&e.ty);
                found.push((e.span, matches!(e.kind, ExprKind::State(BEHAVIOR)), shown));
            }
        } else if !matches!(e.kind, ExprKind::Old) {
            e.args.iter().for_each(|arg| self.reads(part, arg, found));
        }
    }
}
