//! Whether a `for` loop does the same in any order. When in doubt, it does not.

use crate::model::*;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Variable {
    Local(Slot),
    Field(usize),
}

impl Variable {
    fn of(e: &Expr) -> Option<Variable> {
        match e.kind {
            ExprKind::Var(slot) => Some(Variable::Local(slot)),
            ExprKind::State(field) => Some(Variable::Field(field)),
            _ => None,
        }
    }
}

/// The one way in which a loop may change a variable from outside it.
#[derive(Clone, PartialEq)]
enum Update {
    /// `v = v op e`, for an `op` whose order does not matter. Numbers may only grow, or only shrink.
    Combine(Op),
    Set(Value),
    /// `m[element]`, which no other turn touches.
    Entry,
}

/// Whether the code has an `any` that may find nothing to choose.
pub fn may_block(node: Node) -> bool {
    let is_filled = |domain: &Expr| match domain.kind {
        ExprKind::All => matches!(domain.element(), Type::Bool),
        ExprKind::Collection => !domain.args.is_empty(),
        ExprKind::Op(Op::Range | Op::RangeInclusive) => {
            domain.args[0].value().zip(domain.args[1].value()).is_some_and(|(low, high)| low < high)
        }
        _ => false,
    };
    reachable(&[], [node]).filter_map(Node::expr).any(|e| matches!(e.kind, ExprKind::Any) && !is_filled(&e.args[0]))
}

pub fn commutes(model: &Model, faults: &Failing, pattern: &Pattern, body: &[Stmt]) -> bool {
    let roots = || body.iter().map(Node::Stmt);
    let nodes: Vec<Node> = reachable(&[], roots()).collect();
    let is_element = |e: &Expr| matches!((pattern, &e.kind), (Pattern::Bind(slot), ExprKind::Var(own)) if slot == own);
    match pattern {
        Pattern::Wild => return true,
        Pattern::Bind(_) if !nodes.iter().filter_map(|node| node.expr()).any(is_element) => return true,
        _ => {}
    }
    let mut updates = FxHashMap::default();
    let mut inner = Vec::new();
    let mut allowed_reads = Vec::<&Expr>::new();
    let mut returns = Vec::new();
    let mut sends = false;
    for stmt in nodes.iter().filter_map(|node| node.stmt()) {
        match stmt {
            StmtKind::Let(pattern, value) => {
                inner.extend(pattern.bindings(&value.ty).iter().map(|bound| Some(Variable::Local(bound.0))))
            }
            StmtKind::Assign(place, _) if inner.contains(&Variable::of(place.root())) => {}
            StmtKind::Assign(place, value) => {
                let Some((update, read)) = update(place, value, is_element) else { return false };
                if *updates.entry(Variable::of(place.root())).or_insert(update.clone()) != update {
                    return false;
                }
                allowed_reads.extend([place.root()].into_iter().chain(read));
            }
            StmtKind::Send(_, target) => {
                let is_bag = model.network.all(|link| !link.keeps_order() && !link.overflows());
                let is_own = matches!(target.kind, ExprKind::Collection) && target.args.iter().all(is_element);
                if !is_bag && !is_own {
                    return false;
                }
                sends = true;
            }
            StmtKind::Return(value) => returns.push(value.as_ref().map(Expr::value)),
            StmtKind::If(..) | StmtKind::Match(..) | StmtKind::For(..) | StmtKind::Assert(..) => {}
            // It only copies what has been assigned.
            StmtKind::Rebind(behavior) => {
                allowed_reads.extend(&behavior.args);
                updates.insert(Some(Variable::Field(BEHAVIOR)), Update::Entry);
            }
            _ => return false,
        }
    }
    let exprs = || nodes.iter().filter_map(|node| node.expr());
    let own_entries =
        exprs().filter(|e| (e.is_op(Op::Index) || e.is_op(Op::Get)) && is_element(&e.args[1])).map(|e| &e.args[0]);
    allowed_reads.extend(own_entries.filter(|map| updates.get(&Variable::of(map)) == Some(&Update::Entry)));
    let sees_others = |e: &Expr| match e.kind {
        ExprKind::Call(id) => reachable(&model.functions, model.functions[id].nodes())
            .filter_map(Node::expr)
            .any(|read| matches!(read.kind, ExprKind::State(_)) && updates.contains_key(&Variable::of(read))),
        _ => {
            Variable::of(e).is_some()
                && updates.contains_key(&Variable::of(e))
                && !allowed_reads.iter().any(|read| std::ptr::eq(*read, e))
        }
    };
    // The first of two ways to end the loop early would win.
    let ends = [faults.can_fault(roots()), faults.can_assert(roots()), roots().any(may_block), !returns.is_empty()];
    let returns_alike = returns.iter().all(|value| *value == returns[0] && *value != Some(None))
        && (returns.is_empty() || updates.is_empty() && !sends);
    !exprs().any(sees_others) && ends.iter().filter(|can| **can).count() <= 1 && returns_alike
}

/// What kind of update an assignment is, and where its value reads the variable for that.
fn update<'a>(
    place: &'a Expr,
    value: &'a Expr,
    is_element: impl Fn(&Expr) -> bool,
) -> Option<(Update, Option<&'a Expr>)> {
    let mut access = place;
    while !std::ptr::eq(access, place.root()) {
        if std::ptr::eq(&access.args[0], place.root()) {
            return (access.is_op(Op::Index) && is_element(&access.args[1])).then_some((Update::Entry, None));
        }
        access = &access.args[0];
    }
    let value = if let ExprKind::Checked = value.kind { &value.args[0] } else { value };
    if let Some(constant) = value.value() {
        return Some((Update::Set(constant.clone()), None));
    }
    let ExprKind::Op(op) = value.kind else { return None };
    let is_step = |amount: &Expr| {
        amount.value().and_then(Value::as_int).is_some_and(|amount| amount >= 0) || amount.is_op(Op::Len)
    };
    let commutes = match (op, &value.ty) {
        (Op::Add | Op::Sub, Type::Set(_)) | (Op::Sub, Type::Map(_)) => true,
        (Op::Min | Op::Max, _) => !place.ty.holds(&|ty| matches!(ty, Type::Range(_))),
        (Op::Add | Op::Sub, ty) => ty.is_int() && is_step(&value.args[1]),
        _ => false,
    };
    (commutes && Variable::of(&value.args[0]) == Variable::of(place))
        .then(|| (Update::Combine(op), Some(&value.args[0])))
}
