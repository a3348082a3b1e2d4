//! Which families and opaque types the model treats alike, judged from its text.

use super::Obstacle;

use super::rename::Renaming;
use crate::model::*;

pub struct Symmetry {
    /// For each symmetric sort: how many of its first values keep their names, as those that quantifiers around
    /// temporal operators range over. `None` for the other sorts.
    pub pinned: Vec<Option<usize>>,
    /// The sorts that could have been symmetric.
    pub broken: Vec<Obstacle>,
}

struct Analysis<'m> {
    model: &'m Model,
    faults: Failing<'m>,
    found: Symmetry,
}

impl Symmetry {
    pub fn none(model: &Model) -> Symmetry {
        Symmetry { pinned: vec![None; model.sorts.len()], broken: Vec::new() }
    }

    pub fn of(model: &Model, properties: &[&Property]) -> Symmetry {
        let may_be = |sort: &Sort| {
            matches!(sort.kind, SortKind::Family | SortKind::Opaque)
                && (2..=super::rename::MAX_VALUES).contains(&sort.count())
        };
        let pinned = model.sorts.iter().map(|sort| may_be(sort).then_some(0)).collect();
        let mut analysis = Analysis {
            model,
            faults: Failing::new(model, Params::NONE),
            found: Symmetry { pinned, broken: Vec::new() },
        };
        let properties =
            properties.iter().filter(|property| property.kind != PropertyKind::Law).map(|property| &property.formula);
        let formulas: Vec<&Formula> = properties.chain(&model.initially).chain(&model.bounds).collect();
        model
            .code()
            .chain(reachable(&model.functions, formulas.iter().map(|formula| Node::Expr(&formula.expr))))
            .for_each(|node| analysis.node(node));
        for rule in &model.rules {
            match &rule.trigger {
                Trigger::Message { pattern, .. } => analysis.pattern(pattern),
                Trigger::Action { params, .. } => params.iter().for_each(|(pattern, _)| analysis.pattern(pattern)),
                Trigger::Hook(_) => {}
            }
        }
        formulas.iter().for_each(|formula| analysis.temporal(&formula.expr, true, &[]));
        analysis.found
    }

    /// The values of a sort that may trade names.
    pub fn free(&self, sort: &Sort) -> std::ops::Range<usize> {
        self.pinned[sort.id].filter(|pinned| pinned + 2 <= sort.count()).map_or(0..0, |pinned| pinned..sort.count())
    }

    pub fn applies(&self, model: &Model) -> bool {
        model.sorts.iter().any(|sort| !self.free(sort).is_empty())
    }
}

impl Analysis<'_> {
    fn breaks(&mut self, span: crate::source::Span, why: &str, affects: impl Fn(&Sort) -> bool) {
        for sort in self.model.sorts.iter().filter(|sort| affects(sort)) {
            if self.found.pinned[sort.id].take().is_some() {
                self.found.broken.push(Obstacle::at(span, format!("{why} tells one {} from another", sort.name)));
            }
        }
    }

    fn breaks_within(&mut self, ty: &Type, span: crate::source::Span, why: &str) {
        self.breaks(span, why, |sort| ty.holds_sort(|inner| inner.id == sort.id));
    }

    /// A walk over a domain, in which the order of its elements shows.
    fn walks(&mut self, domain: &Expr, span: crate::source::Span, why: &str) {
        let network = &self.model.network;
        match domain.kind {
            ExprKind::Old => self.walks(&domain.args[0], span, why),
            ExprKind::Inbox if !network.all(Link::is_shared) => {
                self.breaks(span, why, |sort| sort.kind == SortKind::Family && domain.args.len() == 1);
                self.breaks(span, why, |sort| {
                    !network.all(Link::keeps_order) && domain.ty.holds_sort(|inner| inner.id == sort.id)
                });
            }
            _ if matches!(domain.ty, Type::Seq(_)) => {}
            _ => self.breaks_within(domain.element(), span, why),
        }
    }

    fn pattern(&mut self, pattern: &Pattern) {
        match pattern {
            Pattern::Equal(constant) => self.node(Node::Expr(constant)),
            Pattern::Variant(_, parts) | Pattern::Or(parts) => parts.iter().for_each(|part| self.pattern(part)),
            _ => {}
        }
    }

    fn node(&mut self, node: Node) {
        let model = self.model;
        let span = node.span();
        let e = match node {
            Node::Expr(e) => e,
            Node::Stmt(stmt) => {
                match &stmt.kind {
                    StmtKind::Let(pattern, _) | StmtKind::For(pattern, ..) => self.pattern(pattern),
                    StmtKind::Match(_, arms) => arms.iter().for_each(|arm| self.pattern(&arm.0)),
                    _ => {}
                }
                if let StmtKind::For(pattern, domain, body) = &stmt.kind
                    && !super::loops::commutes(model, &self.faults, pattern, body)
                {
                    self.walks(domain, span, "the order of this loop");
                }
                return;
            }
        };
        match &e.kind {
            ExprKind::Op(Op::IndexOf) => self.breaks_within(&e.args[0].ty, span, "`index`"),
            ExprKind::Op(Op::Next | Op::Prev) => self.breaks_within(&e.ty, span, "the ring"),
            ExprKind::Op(Op::Instance) => self.breaks_within(&e.ty, span, "naming an instance"),
            ExprKind::Op(Op::Lt | Op::Le | Op::Gt | Op::Ge | Op::Min | Op::Max | Op::Least | Op::Greatest) => {
                e.args.iter().for_each(|arg| self.breaks_within(&arg.ty, span, "this ordering"));
            }
            ExprKind::Literal(_) | ExprKind::Constant(_) if e.ty.holds_sort(|sort| sort.count() > 1) => {
                let moves = |sort: &Sort| {
                    Renaming::generators(model, sort, 0..sort.count())
                        .iter()
                        .any(|renaming| e.value().is_some_and(|value| renaming.value(value, &e.ty) != *value))
                };
                self.breaks(span, "this constant", |sort| sort.count() <= super::rename::MAX_VALUES && moves(sort));
            }
            ExprKind::Is(pattern) => self.pattern(pattern),
            ExprKind::Match(patterns) => patterns.iter().for_each(|pattern| self.pattern(pattern)),
            ExprKind::Fold(kind, patterns) => {
                patterns.iter().for_each(|pattern| self.pattern(pattern));
                if *kind == FoldKind::Seq {
                    e.args[..patterns.len()]
                        .iter()
                        .for_each(|domain| self.walks(domain, span, "making a Seq of a set"));
                }
                // Whether an empty choice or a fault comes first depends on the order.
                if e.args[1..].iter().any(|part| super::loops::may_block(Node::Expr(part))) {
                    e.args[..patterns.len()]
                        .iter()
                        .for_each(|domain| self.walks(domain, span, "choosing for each element"));
                }
            }
            _ => {}
        }
    }

    /// A `forall` around temporal operators need only try some pinned values, if each case must hold by itself.
    /// `outer` has the sort of each name that is pinned so far.
    fn temporal(&mut self, e: &Expr, is_required: bool, outer: &[usize]) {
        match &e.kind {
            _ if !e.is_temporal() => {}
            ExprKind::Fold(kind, patterns) => {
                let mut outer = outer.to_vec();
                for (pattern, domain) in patterns.iter().zip(&e.args) {
                    let is_plain = is_required
                        && *kind == FoldKind::Forall
                        && matches!((pattern, &domain.kind), (Pattern::Bind(_), ExprKind::All));
                    match domain.element().sort() {
                        Some(sort) if is_plain => {
                            outer.push(sort.id);
                            let needed = outer.iter().filter(|&&other| other == sort.id).count();
                            self.found.pinned[sort.id].iter_mut().for_each(|pinned| *pinned = needed.max(*pinned));
                        }
                        _ => self.breaks_within(domain.element(), e.span, "this quantifier around a temporal operator"),
                    }
                }
                self.temporal(&e.args[e.args.len() - 1], is_required && *kind == FoldKind::Forall, &outer);
            }
            kind => {
                let passes_on = |at| match kind {
                    ExprKind::Op(Op::And)
                    | ExprKind::Temporal(Temporal::Always | Temporal::Next | Temporal::AG | Temporal::AX) => true,
                    ExprKind::Op(Op::Implies) => at == 1,
                    _ => false,
                };
                e.args.iter().enumerate().for_each(|(at, arg)| self.temporal(arg, is_required && passes_on(at), outer));
            }
        }
    }
}
