//! The network, faults and partitions.

use super::expr::bound;
use super::scope::Scope;
use super::{Checked, Checker, all};
use crate::model::{
    Age, Delivery, Ends, Expr, ExprKind, Fault, FaultKind, FaultLimit, FoldKind, Link, Network, Op, Partition, Pattern,
    Quota, Quotas, Type, Value,
};
use crate::source::Span;
use crate::syntax::Text;
use crate::syntax::ast::{self, Decl, DeclKind, Name, Order, Population};
use itertools::Itertools;

const MAX_COUNT: usize = u32::MAX as usize;

fn lines(declarations: &[Decl]) -> impl Iterator<Item = (&ast::Network, Span)> {
    declarations.iter().filter_map(|decl| match &decl.kind {
        DeclKind::Network(line) => Some((line, decl.span)),
        _ => None,
    })
}

fn partitions(declarations: &[Decl]) -> impl Iterator<Item = (&ast::Partition, Span)> {
    declarations.iter().filter_map(|decl| match &decl.kind {
        DeclKind::Partition(partition) => Some((partition, decl.span)),
        _ => None,
    })
}

/// For each family that can be split: its name, and the actor that keeps its sides. See [`Partition`].
pub fn keepers(declarations: &[Decl]) -> Vec<(&Name, Decl)> {
    let is_family = |name: &Name| {
        declarations.iter().any(|decl| {
            matches!(&decl.kind, DeclKind::Actor(actor)
                if actor.name.text == name.text && matches!(actor.population, Population::Family(_)))
        })
    };
    let splittable = partitions(declarations).filter(|(partition, _)| is_family(&partition.family));
    splittable
        .unique_by(|(partition, _)| &partition.family.text)
        .map(|(own, span)| (&own.family, keeper(own, span)))
        .collect()
}

fn keeper(partition: &ast::Partition, span: Span) -> Decl {
    let family = &partition.family.text;
    let fair = if partition.heals { "fair" } else { "" };
    let text = format!(
        "var sides: Set<Set<{family}>> = {{}}
         var splits: nat = 0
         action split when sides.is_empty() && splits < 0 {{
           let side = any subsets({family})
           assume !side.is_empty() && side != {family}
           sides = {{side, {family} - side}}
           splits += 1
         }}
         {fair} action heal when !sides.is_empty() {{ sides = {{}} }}"
    );
    let origins = vec![span.start; text.len() + 1];
    let mut members = Text { text: &text, file: span.file, origins: Some(&origins) }.declarations(&mut Vec::new());
    for member in &mut members {
        member.span = span;
        // The limit takes the place of the 0.
        if let DeclKind::Action(ast::Action { guard: Some(guard), .. }) = &mut member.kind
            && let ast::ExprKind::Binary(_, _, has_some_left) = &mut guard.kind
            && let ast::ExprKind::Binary(_, _, most) = &mut has_some_left.kind
        {
            **most = partition.most.clone();
        }
    }
    // No declared name starts with a lower-case letter.
    let name = Name { text: format!("partition_{family}"), span };
    let actor = ast::Actor { name, population: Population::Single, params: Vec::new(), members };
    Decl { kind: DeclKind::Actor(actor), doc: None, span }
}

impl<'a> Checker<'a> {
    /// Notes what types depend on. The errors come later.
    pub(super) fn declare_world(&mut self, declarations: &'a [Decl], keepers: &[(&Name, Decl)]) {
        let id = |name: &Name| self.globals.get(name.text.as_str()).and_then(|global| global.sort);
        let link = |(line, span): (&ast::Network, Span)| {
            let [from, to] = [&line.from, &line.to].map(|end| end.as_ref().and_then(id));
            Link::new(line, Quotas::default(), Ends { from, to }, span)
        };
        let links = Network::new(lines(declarations).map(link).collect());
        self.keepers = keepers.iter().filter_map(|(family, keeper)| id(family).zip(id(keeper.kind.name()?))).collect();
        self.links = links;
    }

    pub(super) fn is_keeper(&self, actor: usize) -> bool {
        self.keepers.values().contains(&actor)
    }

    pub(super) fn network(&mut self, declarations: &'a [Decl]) -> Checked<Network> {
        let mut seen = rustc_hash::FxHashSet::default();
        let links = all(lines(declarations).map(|(line, span)| match seen.insert(line.ends()) {
            true => self.link(line, span),
            false => self.refuse(
                span,
                "the network is declared twice",
                "keep one `network` line for each pair of `from` and `to`",
            ),
        }));
        links.map(Network::new)
    }

    fn link(&mut self, line: &ast::Network, span: Span) -> Checked<Link> {
        if let (Order::Mailbox, Some(from)) = (line.order, &line.from) {
            let help = "a mailbox is for all who send to it: leave out `from`, or write `fifo`";
            return self.refuse(from.span, "a `mailbox` line has no `from`", help);
        }
        let [from, to] = [&line.from, &line.to].map(|end| end.as_ref().map(|name| self.actor_named(name)).transpose());
        let mut quota = |e: &Option<ast::Expr>, what, most| e.as_ref().map(|e| self.count(e, what, most)).transpose();
        let most_lost = quota(&line.most_lost, "a number of losses", MAX_COUNT);
        let capacity = quota(&line.capacity, "a capacity", MAX_COUNT);
        let within = quota(&line.within, "a delay", usize::from(Age::MAX - 1));
        let quotas = Quotas { most_lost: most_lost?, capacity: capacity?, within: within? };
        let link = Link::new(line, quotas, Ends { from: from?, to: to? }, span);
        if let Some(within) = line.within.as_ref().filter(|_| link.delivery(false) != Delivery::Consumes) {
            let help = "a copy can come at any later time, so leave out one of the two";
            return self.refuse(within.span, "a `duplicating` line has no `within`", help);
        }
        Ok(link)
    }

    pub(super) fn faults(&mut self, declarations: &'a [Decl]) -> Checked<Vec<Fault>> {
        all(declarations.iter().filter_map(|decl| {
            let DeclKind::Fault { kind, actor, limit } = &decl.kind else { return None };
            let actor = self.actor_named(actor);
            let limit = self.fault_limit(*kind, limit);
            Some(actor.and_then(|actor| Ok(Fault { kind: *kind, actor, limit: limit?, span: decl.span })))
        }))
    }

    fn fault_limit(&mut self, kind: FaultKind, limit: &FaultLimit<ast::Expr>) -> Checked<FaultLimit<Quota>> {
        let what = "a number of faults";
        match limit {
            FaultLimit::AtOnce(most) if kind == FaultKind::Restart => {
                self.refuse(most.span, "only crashes have `at once`", "a restart is over in one step, so leave it out")
            }
            FaultLimit::AtOnce(most) => self.count(most, what, MAX_COUNT).map(FaultLimit::AtOnce),
            FaultLimit::InAll(most) => self.count(most, what, MAX_COUNT).map(FaultLimit::InAll),
            FaultLimit::Unlimited => Ok(FaultLimit::Unlimited),
        }
    }

    pub(super) fn partitions(&mut self, declarations: &'a [Decl]) -> Checked<Vec<Partition>> {
        let mut seen = rustc_hash::FxHashSet::default();
        all(partitions(declarations).map(|(partition, span)| {
            let name = &partition.family;
            let family = self.actor_named(name)?;
            let Some(&keeper) = self.keepers.get(&family) else {
                let help = format!("declare it as `actor {}[N]`", name.text);
                return self.refuse(name.span, "only a family of fixed size can be split", help);
            };
            if !seen.insert(family) {
                return self.refuse(span, format!("`{}` already has a `partition`", name.text), "keep one");
            }
            let most = self.count(&partition.most, "a number of splits", MAX_COUNT)?;
            Ok(Partition { family, keeper, most, is_lossy: partition.is_lossy, heals: partition.heals, span })
        }))
    }
}

impl Scope<'_, '_> {
    /// `a.reaches(b)` is `forall side in sides: (a in side) == (b in side)`.
    pub fn reaches(&mut self, mut ends: [Expr; 2], span: Span) -> Checked<Expr> {
        if self.may_assign_state {
            let help = "an actor learns of a split only by its silence: use a timer";
            return self.refuse(span, "a step cannot tell who reaches whom", help);
        }
        // Each end is evaluated once, split or not, since it may fault.
        let mut bindings = Vec::new();
        for end in ends.iter_mut().filter(|end| !matches!(end.kind, ExprKind::Var(_) | ExprKind::This)) {
            let slot = self.slot("");
            let name = Expr::var(slot, end.ty.clone(), end.span);
            bindings.push((slot, std::mem::replace(end, name)));
        }
        let keeper = self.keepers.get(&ends[0].actor()).copied().filter(|_| ends[0].actor() == ends[1].actor());
        let test = keeper.map_or(Ok(Expr::bool(true, span)), |keeper| self.on_one_side(keeper, ends, span))?;
        Ok(bindings.into_iter().rev().fold(test, |body, (slot, end)| bound(Pattern::Bind(slot), end, body, span)))
    }

    fn on_one_side(&mut self, keeper: usize, ends: [Expr; 2], span: Span) -> Checked<Expr> {
        let keeper = Expr::literal(Value::Int(0), Type::Ref(self.sort(keeper, span)?), span);
        let sides = self.state(keeper, Partition::SIDES, span)?;
        let slot = self.slot("");
        let side = Expr::var(slot, sides.element().clone(), span);
        let is_on = ends.map(|end| Expr::op(Op::In, vec![end, side.clone()], Type::Bool, span));
        let args = vec![sides, Expr::bool(true, span), Expr::op(Op::Eq, is_on.into(), Type::Bool, span)];
        Ok(Expr::new(ExprKind::Fold(FoldKind::Forall, vec![Pattern::Bind(slot)]), args, Type::Bool, span))
    }
}
