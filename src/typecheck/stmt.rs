//! Statements and contracts.

use super::expr::store;
use super::scope::{Local, Old, Scope};
use super::{Checked, Reported, all};
use crate::model::{BEHAVIOR, Body, DataKind, Expr, ExprKind, Op, Pattern, SortKind, Stmt, StmtKind, Storage, Type};
use crate::source::Span;
use crate::syntax::ast::{self, Arg, ExprKind as Syntax, StmtKind as Written};

impl Scope<'_, '_> {
    pub fn body(&mut self, body: &ast::Body) -> Checked<Body> {
        let requires = all(body.requires.iter().map(|e| self.clause(e)));
        let block = self.block(&body.block);
        self.old = Old::Allowed;
        if let Some((slot, ty)) = self.result.clone() {
            self.locals
                .insert("result".into(), Local { slot, ty: Some(ty), mutable: false, old_slot: None, span: None });
        }
        let ensures = all(body.ensures.iter().map(|e| self.clause(e)));
        Ok(Body { frame: self.frame(), requires: requires?, ensures: ensures?, block: block? })
    }

    fn clause(&mut self, e: &ast::Expr) -> Checked<Expr> {
        self.without_choice("a contract", |scope| scope.typed(e, &Type::Bool))
    }

    pub fn measure(&mut self, e: &ast::Expr) -> Checked<Expr> {
        let measure = self.without_choice("a contract", |scope| scope.expr(e, None))?;
        if measure.ty.is_int()
            || measure.ty.data_kind() == Some(DataKind::Tuple) && measure.ty.parts().all(Type::is_int)
        {
            return Ok(measure);
        }
        self.error(e.span, format!("`decreases` takes an int or a tuple of ints, not `{}`", measure.ty))
    }

    fn block(&mut self, block: &[ast::Stmt]) -> Checked<Vec<Stmt>> {
        let mut checked = Vec::new();
        self.nested(|scope| all(block.iter().map(|stmt| scope.stmt(stmt, &mut checked))))?;
        Ok(checked)
    }

    fn acts(&mut self, word: &str, span: Span) -> Checked<()> {
        if self.may_act { Ok(()) } else { self.not_here(&format!("`{word}`"), span) }
    }

    pub fn not_here<T>(&mut self, thing: &str, span: Span) -> Checked<T> {
        let what = self.what;
        self.error(span, format!("{thing} is not allowed in {what}"))
    }

    fn message(&mut self, e: &ast::Expr) -> Checked<Expr> {
        self.message_type().and_then(|ty| self.typed(e, &ty))
    }

    /// Appends the statement, and any that it is short for.
    fn stmt(&mut self, stmt: &ast::Stmt, out: &mut Vec<Stmt>) -> Checked<()> {
        let span = stmt.span;
        let kind = match &stmt.kind {
            Written::Let { mutable, pattern, ty, value } => {
                let declared = ty.as_ref().map(|ty| self.ty(ty)).transpose();
                let value = declared.clone().and_then(|declared| self.source(value, declared, out));
                let ty = value.as_ref().map(|(_, ty)| ty).ok().or(declared.as_ref().ok().and_then(Option::as_ref));
                let bound = self.pattern(pattern, ty, *mutable);
                let (value, ty) = value?;
                if *mutable {
                    self.settled(&ty, pattern.span)?;
                }
                StmtKind::Let(bound?, retyped(value, ty))
            }
            Written::Assign { place, op, value } => return self.assign(place, *op, value, span, out),
            Written::If(condition, then, otherwise) => {
                let (condition, then) = self.nested(|scope| (scope.condition(condition), scope.block(then)));
                let otherwise = self.block(otherwise);
                StmtKind::If(condition?, then?, otherwise?)
            }
            Written::Match(subject, arms) => {
                let subject = self.subject(subject, arms.iter().map(|arm| &arm.pattern))?;
                let arms = all(arms.iter().map(|arm| {
                    let (test, body) = self.nested(|scope| (scope.arm(arm, &subject.ty), scope.block(&arm.body)));
                    test.and_then(|(pattern, guard)| Ok((pattern, guard, body?)))
                }))?;
                StmtKind::Match(subject, arms)
            }
            Written::For(pattern, domain, body) => {
                let binder = [ast::Binder { patterns: vec![pattern.clone()], domain: domain.clone() }];
                let (loops, body) = self.nested(|scope| (scope.binders(&binder), scope.block(body)));
                let around = |body, (pattern, domain)| vec![Stmt { kind: StmtKind::For(pattern, domain, body), span }];
                out.extend(loops?.into_iter().rev().fold(body?, around));
                return Ok(());
            }
            Written::While { condition, invariants, decreases, body } => {
                let invariants = all(invariants.iter().map(|e| self.clause(e)));
                let decreases = decreases.as_ref().map(|e| self.measure(e)).transpose();
                let (condition, body) = self.nested(|scope| (scope.condition(condition), scope.block(body)));
                StmtKind::While { condition: condition?, invariants: invariants?, decreases: decreases?, body: body? }
            }
            Written::Return(value) => StmtKind::Return(
                value.as_ref().zip(self.result.clone()).map(|(value, (_, ty))| self.stored(value, &ty)).transpose()?,
            ),
            Written::Assert(condition, text) => StmtKind::Assert(self.typed(condition, &Type::Bool)?, text.clone()),
            Written::Assume(condition) => {
                StmtKind::Assume(self.acts("assume", span).and_then(|()| self.typed(condition, &Type::Bool))?)
            }
            Written::Expr(ast::Expr { kind: Syntax::Call(callee, args), .. }) => {
                if let Some(command) = self.timer_command(callee, args, span)? {
                    out.extend(command);
                    return Ok(());
                }
                StmtKind::Call(self.procedure(callee, args, span)?)
            }
            Written::Expr(spawn) => return self.source(spawn, None, out).map(drop),
            Written::Send(message, target) => {
                let allowed = self.acts("send", span);
                let message = self.message(message);
                let target = self.receivers(target);
                allowed.and(Ok(StmtKind::Send(message?, target?)))?
            }
            Written::Become(name, args) => {
                self.acts("become", span)?;
                let actor = self.this(span)?.actor();
                let ty = self.field_type(actor, BEHAVIOR, span)?;
                let tag = self.tag(&ty, &name.text, name.span)?;
                StmtKind::Become(self.behavior_value(actor, tag, args, span)?)
            }
            Written::Emit(message) => StmtKind::Emit(self.acts("emit", span).and_then(|()| self.message(message))?),
            Written::Stop => {
                self.acts("stop", span)?;
                out.extend(self.cancel_timers(span)?);
                StmtKind::Stop
            }
        };
        out.push(Stmt { kind, span });
        Ok(())
    }

    fn procedure(&mut self, callee: &ast::Expr, args: &[Arg<ast::Expr>], span: Span) -> Checked<Expr> {
        let call = self.call_or_procedure(callee, args, span, None)?;
        let entry = if let ExprKind::Call(id) = call.kind { Some(&self.function_entries[&id]) } else { None };
        match entry.filter(|entry| entry.decl.result.is_none()).map(|entry| entry.owner) {
            None if self.result.is_some() => {
                self.refuse(span, "the result of this call is not used", "write `return` before it, or assign it")
            }
            None => self.refuse(
                span,
                "the result of this call is not used",
                "values never change in place: assign the result",
            ),
            Some(Some(_)) if !self.may_assign_state => self.not_here("calling a procedure", span),
            Some(Some(_)) if !call.args[0].is_this() => {
                self.refuse(span, "an actor can call only its own procedures", "send a message")
            }
            Some(_) => Ok(call),
        }
    }

    fn receivers(&mut self, e: &ast::Expr) -> Checked<Expr> {
        let mut target = self.expr(e, None)?;
        if target.ty.sort().is_some() {
            target = Expr::new(ExprKind::Collection, vec![target.clone()], Type::set(target.ty), e.span);
        }
        match (&target.ty, target.element()) {
            (Type::Set(_), Type::Ref(sort)) if sort.kind == SortKind::Monitor => {
                self.refuse(e.span, "a monitor has no inbox", "write `emit …`")
            }
            (Type::Set(_), Type::Ref(sort)) if sort.kind != SortKind::Opaque && !self.is_keeper(sort.id) => Ok(target),
            (Type::Set(_), Type::Never) => Ok(target),
            (ty, _) => self.error(e.span, format!("expected an actor or a set of actors, found `{ty}`")),
        }
    }

    /// A behavior with its arguments. A default sees the actor's members, and no local.
    pub fn behavior_value(&mut self, actor: usize, tag: usize, args: &[Arg<ast::Expr>], span: Span) -> Checked<Expr> {
        let ty = self.field_type(actor, BEHAVIOR, span)?;
        let decl = self.actors[actor].behaviors.get(tag).copied();
        let variant = &ty.variants()[tag];
        let payload = self.arguments(variant, args, span, |scope, at| {
            let default = decl?.params[at].default.as_ref()?;
            let locals = std::mem::take(&mut scope.locals);
            let value = scope.stored(default, &variant.fields[at]);
            scope.locals = locals;
            Some(value)
        })?;
        Ok(Expr::new(ExprKind::Build(tag), payload, ty, span))
    }

    /// The right side of `let` or `=`, which may be a `spawn`.
    fn source(&mut self, e: &ast::Expr, declared: Option<Type>, out: &mut Vec<Stmt>) -> Checked<(Expr, Type)> {
        let Syntax::Spawn(name, args) = &e.kind else { return self.initial_value(e, declared) };
        self.acts("spawn", e.span)?;
        let id = self.actor_named(name)?;
        let actor = self.sort(id, name.span)?;
        if actor.kind != SortKind::Spawned {
            return self.refuse(
                name.span,
                format!("`{}` exists from the start", name.text),
                format!("to spawn it, declare `actor {}[at most N]`", name.text),
            );
        }
        let params = self.actors[id].decl.map_or(&[][..], |decl| &decl.params);
        let types = all((0..params.len()).map(|at| self.field_type(id, BEHAVIOR + 1 + at, e.span)))?;
        let signature = super::declared(name, params, types);
        let args = self.arguments(&signature, args, e.span, |_, _| None)?;
        let slot = self.slot("");
        let reference = Expr::var(slot, Type::Ref(actor.clone()), e.span);
        out.push(Stmt { kind: StmtKind::Spawn { slot, actor, args }, span: e.span });
        match declared {
            Some(ty) if !reference.ty.fits(&ty) => self.mismatch(&reference, &ty),
            _ => Ok((reference.clone(), reference.ty)),
        }
    }

    fn assign(
        &mut self,
        place: &ast::Expr,
        op: Option<ast::BinaryOp>,
        value: &ast::Expr,
        span: Span,
        out: &mut Vec<Stmt>,
    ) -> Checked<()> {
        let mut place = self.expr(place, None)?;
        self.assignable(place.root())?;
        self.fix_indices(&mut place, out);
        let value = match op {
            Some(op) => store(self.combine(op, place.clone(), value, span)?, &place.ty),
            None => self.source(value, Some(place.ty.clone()), out)?.0,
        };
        let rebinds = self
            .behavior
            .clone()
            .filter(|(_, slots)| matches!(place.root().kind, ExprKind::Var(slot) if slots.contains(&slot)));
        out.push(Stmt { kind: StmtKind::Assign(place, value), span });
        if let Some((tag, slots)) = rebinds {
            let ty = self.this(span).and_then(|this| self.field_type(this.actor(), BEHAVIOR, span))?;
            let params =
                slots.iter().zip(ty.fields(tag)).map(|(&slot, ty)| Expr::var(slot, ty.clone(), span)).collect();
            out.push(Stmt { kind: StmtKind::Rebind(Expr::new(ExprKind::Build(tag), params, ty, span)), span });
        }
        Ok(())
    }

    fn assignable(&mut self, root: &Expr) -> Checked<()> {
        let fixed = "this never changes";
        match root.kind {
            ExprKind::Var(slot) if self.locals.values().any(|local| local.slot == slot && local.mutable) => Ok(()),
            ExprKind::Var(_) => self.refuse(root.span, fixed, "declare it with `var`, or copy it into one"),
            ExprKind::State(_) if !root.args[0].is_this() => {
                self.refuse(root.span, "an actor can change only its own state", "send a message")
            }
            ExprKind::State(_) if !self.may_assign_state => self.not_here("changing the state", root.span),
            ExprKind::State(field) => {
                match self.actors[root.args[0].actor()].fields.get_index(field).ok_or(Reported)?.1.storage {
                    Storage::Let => self.refuse(root.span, fixed, "declare it with `var`"),
                    _ => Ok(()),
                }
            }
            _ => self.error(root.span, "only a variable, or a part of one, can be assigned"),
        }
    }

    /// Tests new keys against their ranges, and makes a choice in an index once, though `+=` reads the place twice.
    fn fix_indices(&mut self, place: &mut Expr, out: &mut Vec<Stmt>) {
        if std::ptr::eq(place, place.root()) {
            return;
        }
        self.fix_indices(&mut place.args[0], out);
        if place.is_op(Op::Index)
            && let Some(mut index) = place.args.pop()
        {
            if let Type::Map(entry) = &place.args[0].ty {
                index = store(index, &entry.0);
            }
            if index.contains(&|part| matches!(part.kind, ExprKind::Any)) {
                let slot = self.slot("");
                let span = index.span;
                let chosen = Expr::var(slot, index.ty.clone(), span);
                out.push(Stmt {
                    kind: StmtKind::Let(Pattern::Bind(slot), std::mem::replace(&mut index, chosen)),
                    span,
                });
            }
            place.args.push(index);
        }
    }
}

/// The value, with the type by which its pattern takes it apart.
pub fn retyped(value: Expr, ty: Type) -> Expr {
    if value.ty.holds(&|part| matches!(part, Type::Never)) {
        Expr::new(ExprKind::Checked, vec![value.clone()], ty, value.span)
    } else {
        value
    }
}
