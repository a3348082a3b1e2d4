//! What a formula can see of each instance and channel.
//!
//! A feature is a largest part of the formula that reads just one of them, such as `p.clock <= Max`.
//! Two states that agree on every feature give the formula the same value.

use crate::model::{Expr, ExprKind, FoldKind, Formula, Frame, Model, Op, Slot, Type};
use rustc_hash::FxHashSet;

/// Which instance of an actor is meant.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Who {
    /// Any, as the value of this variable.
    Var(Slot),
    /// Any, as `self`.
    This,
    Exactly(usize),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Subject {
    pub actor: usize,
    pub who: Who,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Source {
    Local(Subject),
    /// A receiver, and perhaps a sender.
    Mail(Subject, Option<Subject>),
}

pub struct Feature {
    pub source: Source,
    /// `None` for a channel whose whole contents matter.
    pub formula: Option<Formula>,
}

#[derive(Default)]
pub struct Features {
    pub list: Vec<Feature>,
    /// Whether it reads which instances have been spawned.
    pub census: bool,
}

impl Subject {
    fn of(e: &Expr) -> Option<Subject> {
        let index = if e.is_op(Op::Instance) { &e.args[0] } else { e };
        let who = match e.kind {
            ExprKind::Var(slot) => Who::Var(slot),
            ExprKind::This => Who::This,
            _ => Who::Exactly(index.value()?.as_int()? as usize),
        };
        Some(Subject { actor: e.actor(), who })
    }

    fn any(e: &Expr) -> Subject {
        Subject::of(e)
            .filter(|subject| matches!(subject.who, Who::Exactly(_)))
            .unwrap_or(Subject { actor: e.actor(), who: Who::This })
    }

    pub fn covers(self, model: &Model, instance: usize) -> bool {
        model.instances[instance] == self.actor
            && !matches!(self.who, Who::Exactly(index) if index != model.index_of(instance))
    }
}

impl Source {
    pub fn subjects(self) -> impl Iterator<Item = Subject> {
        let (Source::Local(first) | Source::Mail(first, _)) = self;
        std::iter::once(first).chain(if let Source::Mail(_, sender) = self { sender } else { None })
    }
}

/// The one instance or channel that an expression depends on, with no other free variable.
pub fn single_source(model: &Model, e: &Expr) -> Option<Source> {
    let mut sources = Vec::new();
    let mut bound = Vec::new();
    let mut used = Vec::new();
    e.walk(&mut |part| {
        bound.extend(part.bindings().iter().map(|binding| Who::Var(binding.0)));
        let subject = |at: usize| Subject::of(&part.args[at]);
        match part.kind {
            ExprKind::Var(slot) => used.push(Who::Var(slot)),
            ExprKind::This => used.push(Who::This),
            ExprKind::Old | ExprKind::Refines(_) => sources.push(None),
            _ if part.reads_census() => sources.push(None),
            ExprKind::State(_) => sources.push(subject(0).map(Source::Local)),
            ExprKind::Inbox if part.args.len() == 1 => {
                sources.push(subject(0).map(|receiver| Source::Mail(receiver, None)))
            }
            ExprKind::Inbox => {
                sources.push(subject(0).zip(subject(1)).map(|(receiver, sender)| Source::Mail(receiver, Some(sender))))
            }
            ExprKind::Call(id) => {
                let function = &model.functions[id];
                for inner in
                    crate::model::reachable(&model.functions, function.nodes()).filter_map(crate::model::Node::expr)
                {
                    match inner.kind {
                        ExprKind::State(_) if inner.args[0].is_this() && function.owner.is_some() => {
                            sources.push(subject(0).map(Source::Local))
                        }
                        ExprKind::Call(callee)
                            if model.functions[callee].owner.is_some() && !inner.args[0].is_this() =>
                        {
                            sources.push(None)
                        }
                        ExprKind::State(_) | ExprKind::Inbox => sources.push(None),
                        _ if inner.reads_census() => sources.push(None),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    });
    let source = (*sources.first()?).filter(|_| sources.iter().all(|other| *other == sources[0]))?;
    let is_subject = |who: &Who| source.subjects().any(|subject| subject.who == *who);
    (!bound.iter().any(is_subject) && used.iter().all(|who| bound.contains(who) || is_subject(who))).then_some(source)
}

impl Features {
    pub fn of(model: &Model, formula: &Formula) -> Features {
        let mut finder =
            Finder { model, found: Features::default(), called: FxHashSet::default(), pending: Vec::new() };
        crate::source::with_stack(|| {
            finder.visit(&formula.expr, &formula.frame);
            while let Some(function) = finder.pending.pop().map(|id| &model.functions[id]) {
                let statements = crate::model::reachable(&[], function.body.block.iter().map(crate::model::Node::Stmt));
                let inside = statements
                    .flat_map(|node| if let crate::model::Node::Stmt(stmt) = node { stmt.exprs() } else { Vec::new() });
                let contract = function.decreases.iter().chain(&function.body.requires).chain(&function.body.ensures);
                contract.chain(inside).for_each(|e| finder.visit(e, &function.body.frame));
            }
        });
        finder.found
    }
}

struct Finder<'m> {
    model: &'m Model,
    found: Features,
    called: FxHashSet<usize>,
    pending: Vec<usize>,
}

impl Finder<'_> {
    /// Whether the value on each channel alone settles the value on them all.
    fn splits_by_channel(&self, e: &Expr, sender: Option<Subject>) -> bool {
        if self.model.network.all(|link| link.is_shared() == sender.is_none()) {
            return true;
        }
        let has_inbox = |part: &Expr| part.contains(&|inner| matches!(inner.kind, ExprKind::Inbox));
        let only_inbox = |at| {
            e.args
                .iter()
                .enumerate()
                .all(|(own, arg)| if own == at { matches!(arg.kind, ExprKind::Inbox) } else { !has_inbox(arg) })
        };
        sender.is_none()
            && match &e.kind {
                ExprKind::Op(Op::Len) | ExprKind::Fold(FoldKind::Forall | FoldKind::Exists | FoldKind::Count, _) => {
                    only_inbox(0)
                }
                ExprKind::Op(Op::In) => only_inbox(1),
                _ => false,
            }
    }

    fn visit(&mut self, e: &Expr, frame: &Frame) {
        let feature = |source, expr| Feature { source, formula: Some(Formula { expr, frame: frame.clone() }) };
        match (single_source(self.model, e), &e.kind) {
            (Some(source @ Source::Local(_)), _) => return self.found.list.push(feature(source, with_names(e))),
            (Some(source @ Source::Mail(_, sender)), _) if self.splits_by_channel(e, sender) => {
                return self.found.list.push(feature(source, with_names(e)));
            }
            (_, ExprKind::State(_)) => {
                let this = Expr::new(ExprKind::This, Vec::new(), e.args[0].ty.clone(), e.span);
                let source = Source::Local(Subject::any(&e.args[0]));
                self.found.list.push(feature(source, Expr { args: vec![this], ..e.clone() }));
            }
            (_, ExprKind::Inbox) => {
                let source = Source::Mail(Subject::any(&e.args[0]), e.args.get(1).map(Subject::any));
                self.found.list.push(Feature { source, formula: None });
            }
            (_, &ExprKind::Call(id)) if self.called.insert(id) => self.pending.push(id),
            _ => {}
        }
        self.found.census |= e.reads_census();
        e.args.iter().for_each(|arg| self.visit(arg, frame));
    }
}

/// An expression's value, together with the names that it binds for what follows it.
fn with_names(e: &Expr) -> Expr {
    fn names(e: &Expr) -> Vec<Expr> {
        match e.kind {
            ExprKind::Is(_) => e.bindings().into_iter().map(|(slot, ty)| Expr::var(slot, ty.clone(), e.span)).collect(),
            ExprKind::Op(Op::And) => e.args.iter().flat_map(names).collect(),
            _ => Vec::new(),
        }
    }
    let names = names(e);
    if names.is_empty() {
        return e.clone();
    }
    let tuple = Type::tuple(names.iter().map(|name| name.ty.clone()));
    let list = |items| Expr::new(ExprKind::Collection, items, Type::seq(tuple.clone()), e.span);
    let bound = list(vec![Expr::new(ExprKind::Build(0), names, tuple.clone(), e.span)]);
    Expr::new(ExprKind::If, vec![e.clone(), bound, list(Vec::new())], Type::seq(tuple.clone()), e.span)
}
