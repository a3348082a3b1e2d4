//! Cone of influence: the variables that nothing checked can depend on.

use crate::model::{BEHAVIOR, Expr, ExprKind, Failing, Formula, Model, Node, Params, Stmt, StmtKind, reachable};

/// For each actor and field: whether it is left out.
pub type Omitted = Vec<Vec<bool>>;

struct Cone<'m> {
    model: &'m Model,
    faults: Failing<'m>,
    omitted: Omitted,
}

/// A variable is left out if it is read only to compute others that are left out, by code that cannot fail.
pub fn outside_cone<'a>(model: &Model, formulas: impl Iterator<Item = &'a Formula>) -> Omitted {
    let omitted =
        model.actors.iter().map(|actor| (0..actor.fields.len()).map(|field| field > BEHAVIOR).collect()).collect();
    let mut cone = Cone { model, faults: Failing::new(model, Params::NONE), omitted };
    formulas.for_each(|formula| cone.keep(model.exprs_under(&formula.expr)));
    // Timers and sides decide which steps there are.
    for (id, (actor, omitted)) in model.actors.iter().zip(&mut cone.omitted).enumerate() {
        actor.timers.iter().for_each(|timer| omitted[timer.field] = false);
        if model.partition_kept_by(id).is_some() {
            omitted.fill(false);
        }
    }
    model.initially.iter().for_each(|formula| cone.keep(model.exprs_under(&formula.expr)));
    loop {
        let before = cone.omitted.clone();
        (0..model.actors.len()).for_each(|actor| cone.actor(actor));
        if before == cone.omitted {
            return before;
        }
    }
}

impl<'m> Cone<'m> {
    fn keep<'a>(&mut self, exprs: impl Iterator<Item = &'a Expr>) {
        for e in exprs {
            if let ExprKind::State(field) = e.kind {
                self.omitted[e.args[0].actor()][field] = false;
            }
        }
    }

    fn keep_reads(&mut self, e: &Expr) {
        // A procedure's statements are looked at one by one.
        match e.kind {
            ExprKind::Call(id) if self.model.functions[id].result.is_none() => {
                e.args.iter().for_each(|arg| self.keep_reads(arg))
            }
            _ => self.keep(self.model.exprs_under(e)),
        }
    }

    fn cannot_fail<'a>(&'a self, nodes: impl Iterator<Item = Node<'a>> + Clone) -> bool {
        !self.faults.can_fail(nodes)
    }

    fn actor(&mut self, id: usize) {
        let model = self.model;
        let actor = &self.model.actors[id];
        let rules = &model.rules[actor.rules.clone()];
        let code: Vec<Node> = rules.iter().flat_map(|rule| rule.nodes()).collect();
        let has_contract = rules.iter().any(|rule| !rule.body.requires.is_empty() || !rule.body.ensures.is_empty());
        let is_unused = actor.is_monitor() && self.omitted[id][BEHAVIOR + 1..].iter().all(|omitted| *omitted);
        for (field, function) in actor.initializers() {
            for value in model.functions[function].body.block.iter().flat_map(Stmt::exprs) {
                self.value(value, self.omitted[id][field] && self.cannot_fail([Node::Expr(value)].into_iter()));
            }
        }
        if is_unused && !has_contract && self.cannot_fail(code.iter().copied()) {
            return;
        }
        let procedures =
            model.functions.iter().filter(|function| function.owner == Some(id) && function.result.is_none());
        for node in code.into_iter().chain(procedures.flat_map(|procedure| procedure.nodes())) {
            match node {
                Node::Expr(e) => self.keep_reads(e),
                Node::Stmt(stmt) => self.stmt(stmt),
            }
        }
    }

    /// Even a value that does not matter must not choose from a domain that is left out, which could be empty.
    fn value(&mut self, e: &Expr, is_harmless: bool) {
        let is_certain = |domain: &Expr| {
            matches!(domain.kind, ExprKind::All)
                && domain
                    .element()
                    .sort()
                    .map_or(matches!(domain.element(), crate::model::Type::Bool), |sort| sort.count() > 0)
        };
        if !is_harmless || e.contains(&|part| matches!(part.kind, ExprKind::Any) && !is_certain(&part.args[0])) {
            self.keep_reads(e);
        }
    }

    /// Whether a statement does nothing but assign variables that are left out.
    fn only_records(&self, stmt: &Stmt) -> bool {
        match &stmt.kind {
            StmtKind::Assign(place, _) => {
                matches!(place.root().kind, ExprKind::State(field) if self.omitted[place.root().args[0].actor()][field])
            }
            StmtKind::If(..) | StmtKind::Match(..) | StmtKind::For(..) => {
                let chooses =
                    reachable(&[], [Node::Stmt(stmt)]).filter_map(Node::expr).any(|e| matches!(e.kind, ExprKind::Any));
                !chooses && stmt.blocks().into_iter().flatten().all(|inner| self.only_records(inner))
            }
            _ => false,
        }
    }

    fn stmt(&mut self, stmt: &Stmt) {
        let is_harmless = self.only_records(stmt) && self.cannot_fail([Node::Stmt(stmt)].into_iter());
        match &stmt.kind {
            // Only to write a variable is not to read it.
            StmtKind::Assign(Expr { kind: ExprKind::State(_), .. }, value) => self.value(value, is_harmless),
            _ => stmt.exprs().into_iter().for_each(|e| self.value(e, is_harmless)),
        }
        if !is_harmless {
            stmt.blocks().into_iter().flatten().for_each(|inner| self.stmt(inner));
        }
    }
}
