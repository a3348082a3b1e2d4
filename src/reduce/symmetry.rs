//! Which families and opaque types the model treats alike, judged from its text.

use super::Obstacle;

use super::rename::Renaming;
use crate::model::*;
use itertools::Itertools;
use std::collections::BTreeMap;
use std::ops::Range;

pub struct Symmetry {
    /// For each symmetric sort: how many of its first values keep their names, as those that quantifiers around
    /// temporal operators range over. `None` for the other sorts.
    pub pinned: Vec<Option<usize>>,
    /// For each sort: the values that the model tells from the one before, though not from all others.
    cuts: Vec<BTreeMap<usize, Obstacle>>,
    /// The sorts that could have been symmetric, or more so.
    pub broken: Vec<Obstacle>,
}

struct Analysis<'m> {
    model: &'m Model,
    /// The model or the spec whose code is being read, and what can fail in it.
    code: &'m Model,
    faults: Failing<'m>,
    found: Symmetry,
    /// The reads of `index` that are only compared with a constant.
    compared: Vec<&'m Expr>,
}

impl Symmetry {
    pub fn none(model: &Model) -> Symmetry {
        Symmetry {
            pinned: vec![None; model.sorts.len()],
            cuts: vec![BTreeMap::new(); model.sorts.len()],
            broken: Vec::new(),
        }
    }

    pub fn of<'m>(model: &'m Model, properties: &[&'m Property]) -> Symmetry {
        let may_be = |sort: &Sort| {
            matches!(sort.kind, SortKind::Family | SortKind::Opaque)
                && (2..=super::rename::MAX_VALUES).contains(&sort.count())
        };
        let pinned = model.sorts.iter().map(|sort| may_be(sort).then_some(0)).collect();
        let mut analysis = Analysis {
            model,
            code: model,
            faults: Failing::new(model, Params::NONE),
            found: Symmetry { pinned, ..Symmetry::none(model) },
            compared: Vec::new(),
        };
        let specs = properties.iter().filter_map(|property| property.refinement()).map(|(spec, _)| &model.specs[spec]);
        let properties =
            properties.iter().filter(|property| property.kind != PropertyKind::Law).map(|property| &property.formula);
        let formulas: Vec<&Formula> = properties.collect();
        analysis.program(model, &formulas);
        // A spec can tell apart the values of an opaque type that it shares.
        specs.for_each(|spec| analysis.program(spec, &[]));
        formulas.iter().for_each(|formula| analysis.temporal(&formula.expr, true, &[]));
        analysis.finish()
    }

    /// The stretches of a sort's values within which they may trade names.
    pub fn parts(&self, sort: &Sort) -> Vec<Range<usize>> {
        let Some(pinned) = self.pinned[sort.id] else { return Vec::new() };
        let ends = [pinned].into_iter().chain(self.cuts[sort.id].keys().copied()).chain([sort.count()]);
        ends.tuple_windows().map(|(start, end)| start..end).filter(|part| part.len() > 1).collect()
    }

    pub fn applies(&self, model: &Model) -> bool {
        model.sorts.iter().any(|sort| !self.parts(sort).is_empty())
    }
}

fn tells_apart(span: crate::source::Span, why: &str, sort: &Sort) -> Obstacle {
    Obstacle::at(span, format!("{why} tells one {} from another", sort.name))
}

impl<'m> Analysis<'m> {
    fn program(&mut self, code: &'m Model, properties: &[&'m Formula]) {
        if !std::ptr::eq(code, self.code) {
            self.code = code;
            self.faults = Failing::new(code, Params::NONE);
        }
        let formulas = properties.iter().copied().chain(&code.initially).chain(code.conditions());
        let nodes = code.code().chain(reachable(&code.functions, formulas.map(|formula| Node::Expr(&formula.expr))));
        nodes.for_each(|node| self.node(node));
        for rule in &code.rules {
            match &rule.trigger {
                Trigger::Message { pattern, .. } => self.pattern(pattern),
                Trigger::Action { params, .. } => params.iter().for_each(|(pattern, _)| self.pattern(pattern)),
                Trigger::Timeout(_) | Trigger::Hook(_) => {}
            }
        }
    }

    fn finish(mut self) -> Symmetry {
        for sort in &self.model.sorts {
            let first = self.found.cuts[sort.id].values().next().filter(|_| self.found.pinned[sort.id].is_some());
            let Some(obstacle) = first.cloned() else { continue };
            // Y2: a pinned value stands only for those of its own part.
            if self.found.pinned[sort.id] != Some(0) || self.found.parts(sort).is_empty() {
                self.found.pinned[sort.id] = None;
            }
            self.found.broken.push(obstacle);
        }
        self.found
    }

    /// Y1: the expression is the same under every renaming that keeps values on their own side of these.
    fn cuts(&mut self, sort: &Sort, values: impl IntoIterator<Item = i64>, span: crate::source::Span, why: &str) {
        for value in values.into_iter().filter(|value| (1..sort.count() as i64).contains(value)) {
            self.found.cuts[sort.id].entry(value as usize).or_insert_with(|| tells_apart(span, why, sort));
        }
    }

    /// Notes a comparison of an `index` with a constant, if this is one.
    fn comparison(&mut self, e: &'m Expr) {
        let (ExprKind::Op(op @ (Op::Eq | Op::Lt | Op::Le | Op::Gt | Op::Ge)), [left, right]) = (&e.kind, &e.args[..])
        else {
            return;
        };
        for (index, constant, is_flipped) in [(left, right, false), (right, left, true)] {
            let Some(&Value::Int(number)) = constant.value().filter(|_| index.is_op(Op::IndexOf)) else { continue };
            let Some(sort) = index.args[0].ty.sort() else { continue };
            let is_below = matches!(op, Op::Lt | Op::Ge) != is_flipped;
            let sides = [(number, is_below), (number.saturating_add(1), !is_below)];
            let cuts = sides.into_iter().filter(|side| side.1 || *op == Op::Eq).map(|side| side.0);
            self.cuts(sort, cuts, index.span, "`index`");
            self.compared.push(index);
        }
    }

    fn breaks(&mut self, span: crate::source::Span, why: &str, affects: impl Fn(&Sort) -> bool) {
        for sort in self.model.sorts.iter().filter(|sort| affects(sort)) {
            if self.found.pinned[sort.id].take().is_some() {
                self.found.broken.push(tells_apart(span, why, sort));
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

    fn pattern(&mut self, pattern: &'m Pattern) {
        match pattern {
            Pattern::Equal(constant) => self.node(Node::Expr(constant)),
            Pattern::Variant(_, parts) | Pattern::Or(parts) => parts.iter().for_each(|part| self.pattern(part)),
            _ => {}
        }
    }

    fn node(&mut self, node: Node<'m>) {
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
                    && !super::loops::commutes(self.code, &self.faults, pattern, body)
                {
                    self.walks(domain, span, "the order of this loop");
                }
                return;
            }
        };
        self.comparison(e);
        match &e.kind {
            ExprKind::Op(Op::IndexOf) if self.compared.iter().any(|&index| std::ptr::eq(index, e)) => {}
            ExprKind::Op(Op::IndexOf) => self.breaks_within(&e.args[0].ty, span, "`index`"),
            ExprKind::Op(Op::Next | Op::Prev) => self.breaks_within(&e.ty, span, "the ring"),
            ExprKind::Op(Op::Instance) => match (e.ty.sort(), &e.args[..]) {
                (Some(sort), [index]) if index.value().is_some() => {
                    let named = index.value().and_then(Value::as_int).into_iter();
                    self.cuts(
                        sort,
                        named.flat_map(|named| [named, named.saturating_add(1)]),
                        span,
                        "naming an instance",
                    );
                }
                _ => self.breaks_within(&e.ty, span, "naming an instance"),
            },
            ExprKind::Op(Op::Lt | Op::Le | Op::Gt | Op::Ge | Op::Min | Op::Max | Op::Least | Op::Greatest) => {
                e.args.iter().for_each(|arg| self.breaks_within(&arg.ty, span, "this ordering"));
            }
            ExprKind::Literal(_) | ExprKind::Constant(_) if e.ty.holds_sort(|sort| sort.count() > 1) => {
                let is_open = |sort: &&std::sync::Arc<Sort>| {
                    self.found.pinned[sort.id].is_some() && e.ty.holds_sort(|own| own.id == sort.id)
                };
                for sort in model.sorts.iter().filter(is_open).collect_vec() {
                    let moves = |&second: &usize| {
                        e.value().is_some_and(|value| Renaming::swap(model, sort, second).value(value, &e.ty) != *value)
                    };
                    self.cuts(sort, (1..sort.count()).filter(moves).map(|second| second as i64), span, "this constant");
                }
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
