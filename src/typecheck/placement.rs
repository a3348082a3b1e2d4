//! Rules about what may stand where that must look through calls, and so need the whole model.

use crate::model::{
    BEHAVIOR, Expr, ExprKind, FoldKind, Function, Model, Node, Op, PropertyKind, Rule, STATUS, Slot, SortKind,
    StmtKind, Type, reachable,
};
use crate::source::{Diagnostic, Span};

/// Where this code first reads more than `self`'s own fields.
pub fn state_read<'a>(
    functions: &'a [Function],
    roots: impl IntoIterator<Item = Node<'a>>,
    census_counts: bool,
) -> Option<Span> {
    let exprs = |roots: Vec<Node<'a>>| reachable(functions, roots).filter_map(Node::expr);
    let reads = |e: &&'a Expr| match e.kind {
        ExprKind::State(_) => !e.args[0].is_this(),
        ExprKind::Inbox => true,
        ExprKind::All => census_counts && e.ty.holds_sort(|sort| sort.kind == SortKind::Spawned),
        ExprKind::Call(id) if functions[id].owner.is_some() && !e.args[0].is_this() => {
            exprs(functions[id].nodes().collect()).any(|inner| matches!(inner.kind, ExprKind::State(_)))
        }
        _ => false,
    };
    exprs(roots.into_iter().collect()).find(reads).map(|e| e.span)
}

/// Where this code first does what only an actor's step may. It can get there through a procedure at top level.
pub fn effect<'a>(functions: &'a [Function], roots: impl IntoIterator<Item = Node<'a>>) -> Option<Span> {
    let acts = |node: &Node| match node {
        Node::Expr(e) => matches!(e.kind, ExprKind::Any),
        Node::Stmt(stmt) => {
            matches!(stmt.kind, StmtKind::Send(..) | StmtKind::Emit(_) | StmtKind::Spawn { .. } | StmtKind::Assume(_))
        }
    };
    reachable(functions, roots).find(acts).map(Node::span)
}

/// Refuses the calls of procedures with effects from functions with a result, and from monitors.
fn stray_effects(model: &Model) -> impl Iterator<Item = Diagnostic> {
    let is_monitor = |actor: usize| model.actors.get(actor).is_some_and(|actor| actor.is_monitor());
    let functions =
        model.functions.iter().filter(|function| function.result.is_some() || function.owner.is_some_and(is_monitor));
    let rules = model.rules.iter().filter(|rule| is_monitor(rule.actor));
    let code = functions.flat_map(Function::nodes).chain(rules.flat_map(Rule::nodes)).collect::<Vec<_>>();
    let calls = reachable(&[], code).filter(|node| matches!(node.stmt(), Some(StmtKind::Call(_))));
    calls.filter(|call| effect(&model.functions, [*call]).is_some()).map(|call| {
        Diagnostic::error(
            call.span(),
            "this procedure chooses, sends or has another effect, so only an actor's step can call it",
        )
    })
}

pub fn check(model: &Model) -> Vec<Diagnostic> {
    let mut errors = Vec::from_iter(stray_effects(model));
    let own_state_only = |span| {
        let error = Diagnostic::error(span, "a step can read only its own actor's state, and no inbox");
        error.help("send a message to ask, or keep this for properties")
    };
    for rule in &model.rules {
        errors.extend(state_read(&model.functions, rule.nodes(), true).map(own_state_only));
    }
    for (field, function) in model.actors.iter().flat_map(|actor| actor.initializers()) {
        let nodes = || model.functions[function].nodes();
        errors.extend(state_read(&model.functions, nodes(), true).map(own_state_only));
        let unset = |read| read == BEHAVIOR || read != STATUS && field != BEHAVIOR && read >= field;
        let mut reads = reachable(&model.functions, nodes()).filter_map(Node::expr);
        if let Some(read) =
            reads.find(|e| matches!(e.kind, ExprKind::State(read) if e.args[0].is_this() && unset(read)))
        {
            let error = Diagnostic::error(read.span, "an initial value reads this before it is set");
            errors.push(error.help("members are set up in order, and the behavior last"));
        }
    }
    for property in &model.properties {
        let formula = &property.formula.expr;
        match property.kind {
            PropertyKind::Law => errors.extend(
                state_read(&model.functions, [Node::Expr(formula)], false)
                    .map(|span| Diagnostic::error(span, "a law cannot read the state").help("make it an `invariant`")),
            ),
            PropertyKind::Ltl | PropertyKind::Ctl => errors.extend(temporal(model, formula, &[]).err()),
            _ => {}
        }
    }
    errors
}

/// Checks the temporal skeleton of a formula. `fixed` holds the variables of the quantifiers around it.
fn temporal(model: &Model, e: &Expr, fixed: &[Slot]) -> Result<(), Diagnostic> {
    if !e.is_temporal() {
        let mut bound = fixed.to_vec();
        e.walk(&mut |part| bound.extend(part.bindings().iter().map(|binding| binding.0)));
        let stray = reachable(&[], [Node::Expr(e)])
            .filter_map(Node::expr)
            .find(|part| matches!(part.kind, ExprKind::Var(slot) if !bound.contains(&slot)));
        return stray.map_or(Ok(()), |name| {
            let error =
                Diagnostic::error(name.span, "a name bound by `is` does not reach into or past a temporal operator");
            Err(error.help("bind the value outside: `forall v in …: … x == v …`"))
        });
    }
    match &e.kind {
        ExprKind::Temporal(_) | ExprKind::Op(Op::Not | Op::And | Op::Or | Op::Implies) => {
            e.args.iter().try_for_each(|arg| temporal(model, arg, fixed))
        }
        ExprKind::Op(Op::Eq) if matches!(e.args[0].ty, Type::Bool) => {
            e.args.iter().try_for_each(|arg| temporal(model, arg, fixed))
        }
        ExprKind::Fold(FoldKind::Forall | FoldKind::Exists, patterns) => {
            let (domains, _, heads) = e.fold_parts(patterns.len());
            let changing = state_read(&model.functions, domains.iter().map(Node::Expr), true);
            if let Some(span) =
                changing.or(domains.iter().find(|domain| domain.is_temporal()).map(|domain| domain.span))
            {
                let error = Diagnostic::error(span, "a quantifier around a temporal operator needs a constant domain");
                return Err(
                    error.help("move the quantifier inside, or range over a constant set and test membership inside")
                );
            }
            let fixed: Vec<Slot> = fixed.iter().copied().chain(e.bindings().iter().map(|binding| binding.0)).collect();
            domains.iter().chain(heads).try_for_each(|part| temporal(model, part, &fixed))
        }
        _ => Err(Diagnostic::error(
            e.span,
            "a temporal operator can stand only under `! && || ==> <==>`, `forall` and `exists`",
        )),
    }
}
