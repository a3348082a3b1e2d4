//! Calls of functions, built-in ones and methods.

use super::declarations::BUILT_IN_FUNCTIONS;
use super::scope::{Old, Scope};
use super::timers::Receiver;
use super::{Checked, all};
use crate::model::{DataKind, Expr, ExprKind, Op, PropertyKind, SortKind, Temporal, Type};
use crate::source::Span;
use crate::syntax::ast::{self, Arg, ExprKind as Syntax};

const TEMPORAL: [(&str, Temporal, usize); 14] = [
    ("always", Temporal::Always, 1),
    ("eventually", Temporal::Eventually, 1),
    ("next", Temporal::Next, 1),
    ("until", Temporal::Until, 2),
    ("unless", Temporal::Unless, 2),
    ("leadsto", Temporal::LeadsTo, 2),
    ("AG", Temporal::AG, 1),
    ("AF", Temporal::AF, 1),
    ("AX", Temporal::AX, 1),
    ("AU", Temporal::AU, 2),
    ("EG", Temporal::EG, 1),
    ("EF", Temporal::EF, 1),
    ("EX", Temporal::EX, 1),
    ("EU", Temporal::EU, 2),
];

/// A type's methods: the name, the operation, the argument if there is one, and the result.
fn methods(ty: &Type) -> Vec<(&'static str, Op, Option<Type>, Type)> {
    let own = ty.clone();
    let inner = ty.parts().next().cloned().unwrap_or(Type::Never);
    let mut methods = match ty {
        Type::Set(_) => vec![("is_subset", Op::IsSubset, Some(own), Type::Bool)],
        Type::Seq(_) => vec![
            ("first", Op::First, None, inner.clone()),
            ("last", Op::Last, None, inner.clone()),
            ("is_prefix", Op::IsPrefix, Some(own), Type::Bool),
            ("to_set", Op::ToSet, None, Type::set(inner.clone())),
            ("get", Op::Get, Some(Type::Int), Type::option(inner.clone())),
        ],
        Type::Map(entry) => vec![
            ("get", Op::Get, Some(inner.clone()), Type::option(entry.1.clone())),
            ("keys", Op::Keys, None, Type::set(inner.clone())),
            ("values", Op::Values, None, Type::set(entry.1.clone())),
        ],
        Type::Ref(sort) if sort.kind == SortKind::Family => {
            vec![("next", Op::Next, None, own.clone()), ("prev", Op::Prev, None, own)]
        }
        _ if ty.data_kind() == Some(DataKind::Option) => {
            vec![
                ("unwrap", Op::Unwrap, None, inner.clone()),
                ("unwrap_or", Op::UnwrapOr, Some(inner.clone()), inner.clone()),
            ]
        }
        _ => Vec::new(),
    };
    if matches!(ty, Type::Set(_) | Type::Seq(_)) {
        methods.extend([("min", Op::Least, None, inner.clone()), ("max", Op::Greatest, None, inner)]);
    }
    if ty.element().is_some() {
        methods.extend([("len", Op::Len, None, Type::Int), ("is_empty", Op::Len, None, Type::Bool)]);
    }
    methods
}

impl Scope<'_, '_> {
    pub fn call(
        &mut self,
        callee: &ast::Expr,
        args: &[Arg<ast::Expr>],
        span: Span,
        hint: Option<&Type>,
    ) -> Checked<Expr> {
        let call = self.call_or_procedure(callee, args, span, hint)?;
        match call.kind {
            ExprKind::Call(id) if self.function_entries[&id].decl.result.is_none() => {
                self.refuse(span, "this function has no result", "call it as a statement, or give it a `-> Type`")
            }
            _ => Ok(call),
        }
    }

    pub fn call_or_procedure(
        &mut self,
        callee: &ast::Expr,
        args: &[Arg<ast::Expr>],
        span: Span,
        hint: Option<&Type>,
    ) -> Checked<Expr> {
        match &callee.kind {
            Syntax::Name(name) => self.call_by_name(name, callee.span, args, span, hint),
            Syntax::Field(base, name) => {
                match self.enum_named(base).filter(|_| name.text.starts_with(char::is_uppercase)) {
                    Some(owner) => self.construct(Some(owner), (&name.text, name.span), args, span, hint),
                    None => self.method(base, name, args, span, hint),
                }
            }
            _ => self.error(callee.span, "this is not a function"),
        }
    }

    pub fn positional<'x>(
        &mut self,
        name: &str,
        args: &'x [Arg<ast::Expr>],
        count: usize,
        span: Span,
    ) -> Checked<Vec<&'x ast::Expr>> {
        if args.len() != count || args.iter().any(|arg| arg.name.is_some()) {
            return self
                .error(span, format!("`{name}` takes {}", ["no arguments", "one argument", "two arguments"][count]));
        }
        Ok(args.iter().map(|arg| &arg.value).collect())
    }

    fn call_by_name(
        &mut self,
        name: &str,
        name_span: Span,
        args: &[Arg<ast::Expr>],
        span: Span,
        hint: Option<&Type>,
    ) -> Checked<Expr> {
        let is_declared = self.variants.contains_key(name) || self.globals.contains_key(name);
        let is_upper = name.starts_with(char::is_uppercase);
        if let Some(&(_, op, count)) = TEMPORAL.iter().find(|(own, ..)| *own == name) {
            let logic = if is_upper { PropertyKind::Ctl } else { PropertyKind::Ltl };
            if self.property == Some(logic) {
                let args = self.positional(name, args, count, span)?;
                return Ok(Expr::new(
                    ExprKind::Temporal(op),
                    all(args.iter().map(|arg| self.typed(arg, &Type::Bool)))?,
                    Type::Bool,
                    span,
                ));
            } else if !is_declared {
                return self.error(
                    name_span,
                    format!(
                        "`{name}` can stand only in {} `{}` property",
                        if is_upper { "a" } else { "an" },
                        logic.keyword()
                    ),
                );
            }
        }
        match name {
            _ if is_upper => self.construct(None, (name, name_span), args, span, hint),
            "min" | "max" => {
                let args = self.positional(name, args, 2, span)?;
                let (args, ty) = self.alike_exprs(&args, hint)?;
                self.ordered(&ty, span)
                    .map(|()| Expr::op(if name == "min" { Op::Min } else { Op::Max }, args, ty, span))
            }
            "abs" => {
                let arg = self.positional(name, args, 1, span)?[0];
                Ok(Expr::op(Op::Abs, vec![self.typed(arg, &Type::Int)?], Type::Int, span))
            }
            "subsets" => {
                let arg = self.positional(name, args, 1, span)?[0];
                let set = self.typed(arg, &Type::set(Type::Never))?;
                let ty = Type::set(set.ty.clone());
                Ok(Expr::op(Op::Subsets, vec![set], ty, span))
            }
            "old" if self.old == Old::Refused => {
                self.error(name_span, "`old` can stand only in `ensures` and in a `step` property")
            }
            "old" => {
                let arg = self.positional(name, args, 1, span)?[0];
                let outer = std::mem::replace(&mut self.old, Old::Inside);
                let inner = self.collection(arg, hint);
                self.old = outer;
                inner.map(|inner| Expr::new(ExprKind::Old, vec![inner.clone()], inner.ty, span))
            }
            _ => {
                let own = self.owner.as_ref().map(|(actor, _)| &self.actors[*actor].functions);
                if let Some(&id) = own.and_then(|own| own.get(name)) {
                    return self
                        .this(name_span)
                        .and_then(|this| self.apply(id, Some(this), args, (name_span, span), hint));
                }
                if let Some(&id) = self.top_functions.get(name) {
                    let unnamed = self.unnamed_actor().map(|actor| Expr { span, ..actor });
                    return self.apply(id, unnamed, args, (name_span, span), hint);
                }
                let known: Vec<&str> =
                    own.into_iter().flatten().chain(&self.top_functions).map(|(name, _)| *name).collect();
                self.unknown(
                    name_span,
                    format!("there is no function called `{name}`"),
                    name,
                    known.into_iter().chain(BUILT_IN_FUNCTIONS),
                )
            }
        }
    }

    fn apply(
        &mut self,
        id: usize,
        receiver: Option<Expr>,
        args: &[Arg<ast::Expr>],
        (name_span, span): (Span, Span),
        hint: Option<&Type>,
    ) -> Checked<Expr> {
        let decl = self.function_entries[&id].decl;
        self.mention(name_span, decl.name.span, None);
        if self.function_entries[&id].is_generic() {
            return self.apply_generic(id, receiver, args, span, hint);
        }
        let (params, result) = self.signature(id, span)?;
        let signature = super::declared(&decl.name, &decl.params, params);
        let args = receiver.into_iter().chain(self.arguments(&signature, args, span, |_, _| None)?).collect();
        Ok(Expr::new(ExprKind::Call(id), args, result.unwrap_or(Type::Never), span))
    }

    fn method(
        &mut self,
        base: &ast::Expr,
        name: &ast::Name,
        args: &[Arg<ast::Expr>],
        span: Span,
        hint: Option<&Type>,
    ) -> Checked<Expr> {
        let text = name.text.as_str();
        let base = match self.receiver(base, Some(&Type::set(Type::Never)))? {
            Receiver::Timer(timer) => return self.timer_query(timer, name, args, span),
            Receiver::Value(value) => value,
        };
        let actor = base.ty.sort().filter(|sort| sort.kind != SortKind::Opaque).map(|sort| sort.id);
        if let Some(&id) = actor.and_then(|actor| self.actors[actor].functions.get(text)) {
            return self.apply(id, Some(base), args, (name.span, span), hint);
        }
        if actor.is_some() && matches!(text, "inbox_from" | "reaches") {
            let other = self.positional(text, args, 1, span).and_then(|args| self.expr(args[0], None))?;
            if other.ty.sort().is_none_or(|sort| sort.kind == SortKind::Opaque) {
                return self.error(other.span, format!("expected an actor, found `{}`", other.ty));
            }
            return match text {
                "reaches" => self.reaches([base, other], span),
                _ => Ok(Expr::new(ExprKind::Inbox, vec![base, other], Type::seq(self.message_type()?), span)),
            };
        }
        let methods = methods(&base.ty);
        let Some((_, op, param, mut ty)) = methods.iter().find(|method| method.0 == text).cloned() else {
            let own = actor
                .iter()
                .flat_map(|&actor| self.actors[actor].functions.keys().copied().chain(["inbox_from", "reaches"]));
            let (known, message): (Vec<&str>, _) = (
                methods.iter().map(|method| method.0).chain(own).collect(),
                format!("`{}` has no method `{text}`", base.ty),
            );
            return match text {
                "contains" | "contains_key" => self.refuse(name.span, message, "write `x in s`"),
                "push" | "append" => self.refuse(name.span, message, "write `q += [x]`"),
                "insert" | "add" | "remove" => {
                    self.refuse(name.span, message, "write `s += {x}`, `s -= {x}` or `m[k] = v`")
                }
                _ => self.unknown(name.span, message, text, known),
            };
        };
        match op {
            Op::Len => {}
            Op::Least | Op::Greatest => self.in_order(&base).and_then(|()| self.ordered(&ty, span))?,
            _ => self.in_order(&base)?,
        }
        let given = self.positional(text, args, param.iter().len(), span)?;
        let arg = param.map(|param| self.typed(given[0], &param)).transpose()?;
        if let (Op::UnwrapOr, Some(default)) = (op, &arg) {
            ty = ty.join(&default.ty).unwrap_or(ty);
        }
        let args = std::iter::once(base).chain(arg).collect();
        Ok(match text {
            "is_empty" => Expr::op(Op::Eq, vec![Expr::op(op, args, Type::Int, span), Expr::int(0, span)], ty, span),
            _ => Expr::op(op, args, ty, span),
        })
    }
}
