//! Whether code can fault, judged from its text. When in doubt, it can.

use super::{BEHAVIOR, Expr, ExprKind, FoldKind, Node, Op, Params, Pattern, Program, StmtKind, Type, reachable};
use rustc_hash::FxHashMap;

/// The least and the greatest value of a number.
type Interval = (i128, i128);

const ANY: Interval = (i64::MIN as i128, i64::MAX as i128);
const SIZES: Interval = (0, 1 << 40);

fn hull(a: Interval, b: Interval) -> Interval {
    (a.0.min(b.0), a.1.max(b.1))
}

fn within(a: Interval, b: Interval) -> bool {
    b.0 <= a.0 && a.1 <= b.1
}

pub struct Failing<'m> {
    model: &'m Program,
    /// The params that may have any value.
    open: &'m Params,
    /// The values of each actor's number fields, and 0, which a field that is left out of the search reads as.
    fields: FxHashMap<(usize, usize), Interval>,
}

impl<'m> Failing<'m> {
    pub fn new(model: &'m Program, open: &'m Params) -> Self {
        let mut stores = Vec::new();
        for (id, actor) in model.actors.iter().enumerate() {
            for (field, function) in actor.initializers() {
                stores.extend(
                    model.functions[function]
                        .body
                        .block
                        .iter()
                        .flat_map(|stmt| stmt.exprs())
                        .map(|value| ((id, field), value)),
                );
            }
            stores.extend(model.code_of(id).filter_map(|node| match node.stmt()? {
                StmtKind::Assign(Expr { kind: ExprKind::State(field), .. }, value) => Some(((id, *field), value)),
                _ => None,
            }));
        }
        let is_member = |&(actor, field): &(usize, usize)| field > BEHAVIOR + model.actors[actor].params;
        stores.retain(|(field, value)| is_member(field) && value.ty.is_int());
        let mut faults = Failing { model, open, fields: stores.iter().map(|(field, _)| (*field, (0, 0))).collect() };
        // A field that is still growing after a few rounds may have any value of its type.
        for round in 0.. {
            let before = faults.fields.clone();
            for &(field, value) in &stores {
                let values = faults.stored(value);
                let known = faults.fields[&field];
                let widest = hull(faults.of_type(&model.actors[field.0].fields[field.1].ty), known);
                faults.fields.insert(
                    field,
                    if round < 8 || within(values, known) { hull(known, values) } else { hull(widest, values) },
                );
            }
            if before == faults.fields {
                break;
            }
        }
        faults
    }

    /// The values of a number type, if they are the same for all values of the open params.
    fn fixed_range(&self, ty: &Type) -> Option<Interval> {
        let Type::Range(bounds) = ty else { return Some(ANY) };
        bounds.ends.fixed(self.open).map(|&(low, high)| (low.into(), high.unwrap_or(i64::MAX).into()))
    }

    fn of_type(&self, ty: &Type) -> Interval {
        self.fixed_range(ty).unwrap_or(ANY)
    }

    /// Whether this code can fail any check.
    pub fn can_fail<'a>(&'a self, roots: impl IntoIterator<Item = Node<'a>> + Clone) -> bool {
        self.can_fault(roots.clone()) || self.can_assert(roots)
    }

    /// The values that an expression can have, if it does not fault.
    fn stored(&self, e: &Expr) -> Interval {
        // Any part of a field that is left out reads as 0, whatever its range.
        let exact = self.exact(e);
        let typed = hull(self.of_type(&e.ty), (0, 0));
        (exact.0.clamp(typed.0, typed.1), exact.1.clamp(typed.0, typed.1))
    }

    /// The values that an operation can give before it is tested for overflow.
    fn exact(&self, e: &Expr) -> Interval {
        let arg = |at: usize| self.stored(&e.args[at]);
        let corners = |f: fn(i128, i128) -> i128| {
            let a = arg(0);
            let b = arg(1);
            [f(a.0, b.1), f(a.1, b.0), f(a.1, b.1)]
                .into_iter()
                .fold((f(a.0, b.0), f(a.0, b.0)), |so_far, value| hull(so_far, (value, value)))
        };
        let magnitude = |a: Interval| a.0.abs().max(a.1.abs());
        match e.kind {
            _ if !e.ty.is_int() => ANY,
            ExprKind::Literal(_) | ExprKind::Constant(_) => e
                .fixed_value(self.open)
                .and_then(|value| value.as_int())
                .map_or(ANY, |value| (value.into(), value.into())),
            ExprKind::State(field) => {
                self.fields.get(&(e.args[0].actor(), field)).copied().unwrap_or(hull(self.of_type(&e.ty), (0, 0)))
            }
            ExprKind::Op(Op::Add) => corners(|a, b| a + b),
            ExprKind::Op(Op::Sub) => corners(|a, b| a - b),
            ExprKind::Op(Op::Mul) => corners(|a, b| a * b),
            ExprKind::Op(Op::Min) => corners(i128::min),
            ExprKind::Op(Op::Max) => corners(i128::max),
            ExprKind::Op(Op::Rem) => (0, (magnitude(arg(1)) - 1).max(0)),
            ExprKind::Op(Op::Negate | Op::Abs | Op::Div) => Some(magnitude(arg(0))).map_or(ANY, |most| (-most, most)),
            ExprKind::Op(Op::Len) if !e.args[0].is_op(Op::Range) && !e.args[0].is_op(Op::RangeInclusive) => SIZES,
            ExprKind::Op(Op::IndexOf) | ExprKind::Fold(FoldKind::Count, _) => SIZES,
            ExprKind::Any if e.args[0].is_op(Op::Range) || e.args[0].is_op(Op::RangeInclusive) => {
                hull(self.stored(&e.args[0].args[0]), self.stored(&e.args[0].args[1]))
            }
            ExprKind::If => hull(arg(1), arg(2)),
            ExprKind::Checked => arg(0),
            _ => ANY,
        }
    }

    /// Whether this node itself can fail the `runtime` check.
    fn is_risky(&self, node: Node) -> bool {
        let ends_in_anything = |pattern: Option<&Pattern>, guard: Option<&Expr>| {
            matches!(pattern, Some(Pattern::Wild | Pattern::Bind(_)))
                && guard
                    .is_some_and(|guard| guard.fixed_value(self.open).is_some_and(|value| value.as_int() == Some(1)))
        };
        let e = match node {
            Node::Expr(e) => e,
            Node::Stmt(stmt) => {
                return match &stmt.kind {
                    StmtKind::Let(pattern, _) => !matches!(pattern, Pattern::Wild | Pattern::Bind(_)),
                    StmtKind::Match(_, arms) => {
                        !ends_in_anything(arms.last().map(|arm| &arm.0), arms.last().map(|arm| &arm.1))
                    }
                    StmtKind::While { .. } => true,
                    _ => false,
                };
            }
        };
        match &e.kind {
            ExprKind::Op(Op::Div | Op::Rem) => self.stored(&e.args[1]).0 < 1,
            ExprKind::Op(Op::Add | Op::Sub | Op::Mul | Op::Negate | Op::Abs) => {
                e.ty.is_int() && !within(self.exact(e), ANY)
            }
            ExprKind::Op(Op::Len) => self.exact(e) == ANY,
            ExprKind::Op(op) => matches!(
                op,
                Op::Least | Op::Greatest | Op::First | Op::Last | Op::Index | Op::Slice | Op::Unwrap | Op::Instance
            ),
            ExprKind::Checked => {
                let is_within = self.fixed_range(&e.ty).is_some_and(|range| within(self.stored(&e.args[0]), range));
                !e.ty.is_int() && !e.args[0].ty.fits(&e.ty) || !is_within
            }
            ExprKind::Match(patterns) => !ends_in_anything(patterns.last(), e.args.iter().nth_back(1)),
            ExprKind::Fold(kind, _) => matches!(kind, FoldKind::Sum | FoldKind::Map),
            ExprKind::State(_) | ExprKind::Inbox => e.args.iter().any(|arg| !arg.is_this() && arg.ty.holds_spawned()),
            // It can fail for other values of the params.
            ExprKind::Constant(constant) => constant.value.fixed(self.open).is_none(),
            &ExprKind::Call(id) => {
                let function = &self.model.functions[id];
                let returns = function.result.is_none()
                    || matches!(function.body.block.last().map(|stmt| &stmt.kind), Some(StmtKind::Return(_)));
                let calls_itself =
                    |node: Node| matches!(node, Node::Expr(Expr { kind: ExprKind::Call(callee), .. }) if *callee == id);
                let may_be_absent = function.owner.is_some() && !e.args[0].is_this() && e.args[0].ty.holds_spawned();
                !returns || may_be_absent || reachable(&self.model.functions, function.nodes()).any(calls_itself)
            }
            _ => false,
        }
    }

    /// Whether this code can fail the `runtime` check.
    pub fn can_fault<'a>(&'a self, roots: impl IntoIterator<Item = Node<'a>>) -> bool {
        // In the place of an assignment, `m[k]` adds the key.
        let mut added: Vec<*const Expr> = Vec::new();
        reachable(&self.model.functions, roots).any(|node| match node {
            Node::Stmt(crate::model::Stmt { kind: StmtKind::Assign(place, _), .. }) => {
                added.extend(
                    (place.is_op(Op::Index) && matches!(place.args[0].ty, Type::Map(_)))
                        .then_some(place as *const Expr),
                );
                false
            }
            _ => node.expr().is_none_or(|e| !added.contains(&(e as *const Expr))) && self.is_risky(node),
        })
    }

    /// Whether this code can fail the `assertion` check.
    pub fn can_assert<'a>(&'a self, roots: impl IntoIterator<Item = Node<'a>>) -> bool {
        reachable(&self.model.functions, roots).any(|node| match (node, node.stmt()) {
            (Node::Expr(Expr { kind: ExprKind::Call(id), .. }), _) => {
                let function = &self.model.functions[*id];
                function.decreases.is_some() || !function.body.requires.is_empty() || !function.body.ensures.is_empty()
            }
            (_, stmt) => matches!(stmt, Some(StmtKind::Assert(..) | StmtKind::While { .. })),
        })
    }
}
