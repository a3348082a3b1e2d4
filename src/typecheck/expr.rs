//! Expressions. A type from the context is only a hint: it settles `{}`, `None` and shared variant names.

use super::scope::Scope;
use super::{Checked, Meaning, Reported, all};
use crate::model::{
    BEHAVIOR, DataKind, Expr, ExprKind, FoldKind, LIVE, Link, Op, Pattern, PropertyKind, STATUS, SortKind, Type, Value,
};
use crate::source::{Diagnostic, Span};
use crate::syntax::ast::{self, BinaryOp, ExprKind as Syntax};

impl Scope<'_, '_> {
    /// An expression, or an inbox with no order. Names bound by `is` stay visible after it.
    fn open(&mut self, e: &ast::Expr, hint: Option<&Type>) -> Checked<Expr> {
        let span = e.span;
        let checked = match &e.kind {
            Syntax::Int(value) => Expr::int(*value, span),
            Syntax::Bool(value) => Expr::bool(*value, span),
            Syntax::This => self.this(span)?,
            Syntax::Name(name) => self.name(name, span, hint)?,
            Syntax::Generic(..) => self.ty(e).and_then(|ty| self.all_values(ty, span, false))?,
            Syntax::Not(inner) => Expr { span, ..self.typed(inner, &Type::Bool)?.negated() },
            Syntax::Negate(inner) => Expr::op(Op::Negate, vec![self.typed(inner, &Type::Int)?], Type::Int, span),
            Syntax::Binary(op, left, right) => self.binary(*op, left, right, span, hint)?,
            Syntax::Range { low: Some(low), high: Some(high), inclusive } => {
                let ends = all([low, high].map(|end| self.typed(end, &Type::Int)))?;
                Expr::op(if *inclusive { Op::RangeInclusive } else { Op::Range }, ends, Type::set(Type::Int), span)
            }
            Syntax::Range { .. } => return self.error(span, "only a slice of a Seq may leave out an end"),
            Syntax::Is(subject, pattern) => {
                let subject = self.subject(subject, [pattern]);
                let pattern = self.pattern(pattern, subject.as_ref().ok().map(|subject| &subject.ty), false);
                Expr::new(ExprKind::Is(pattern?), vec![subject?], Type::Bool, span)
            }
            Syntax::Any(_) if !self.may_choose => {
                let what = self.what;
                return self.refuse(
                    span,
                    format!("`any` is not allowed in {what}"),
                    "choose in the body of a step, or use `exists`",
                );
            }
            Syntax::Any(domain) => {
                let domain = self.domain(domain, hint, true)?;
                let ty = domain.element().clone();
                Expr::new(ExprKind::Any, vec![domain], ty, span)
            }
            Syntax::Field(base, name) => self.field(base, name, span)?,
            Syntax::Index(base, index) => self.index(base, index, span)?,
            Syntax::Call(callee, args) => self.call(callee, args, span, hint)?,
            Syntax::Tuple(_) | Syntax::Set(_) | Syntax::Seq(_) | Syntax::Map(_) => self.literal(e, hint)?,
            Syntax::Fold { kind, binders, filter, heads } => {
                self.nested(|scope| scope.fold(*kind, binders, filter.as_deref(), heads, span, hint))?
            }
            Syntax::If(condition, then, otherwise) => {
                let mut test = Err(Reported);
                let (mut args, ty) = self.alike(&[then, otherwise], hint, |scope, at, hint| match at {
                    0 => scope.nested(|scope| {
                        test = scope.condition(condition);
                        scope.expr(then, hint)
                    }),
                    _ => scope.expr(otherwise, hint),
                })?;
                args.insert(0, test?);
                Expr::new(ExprKind::If, args, ty, span)
            }
            Syntax::Match(subject, arms) => self.match_expr(subject, arms, span, hint)?,
            Syntax::Let { pattern, ty, value, body } => {
                self.nested(|scope| scope.binding(pattern, ty.as_deref(), value, body, span, hint))?
            }
            Syntax::Spawn(..) => {
                return self.refuse(span, "`spawn` cannot stand inside an expression", "write `let w = spawn …` first");
            }
        };
        self.weigh(&checked.ty, span).map(|()| checked)
    }

    /// An expression that may be an inbox with no order.
    pub fn collection(&mut self, e: &ast::Expr, hint: Option<&Type>) -> Checked<Expr> {
        self.nested(|scope| scope.open(e, hint))
    }

    pub fn expr(&mut self, e: &ast::Expr, hint: Option<&Type>) -> Checked<Expr> {
        let checked = self.collection(e, hint)?;
        self.in_order(&checked).map(|()| checked)
    }

    /// Refuses an inbox that is not one queue where a value is needed.
    pub fn in_order(&mut self, e: &Expr) -> Checked<()> {
        match e.kind {
            ExprKind::Old => self.in_order(&e.args[0]),
            ExprKind::Inbox => {
                let senders = (0..self.actors.len()).filter(|&actor| !self.is_monitor(actor) && !self.is_keeper(actor));
                let senders = senders.filter(|&actor| e.args.get(1).is_none_or(|sender| sender.actor() == actor));
                let links: Vec<&Link> = senders.map(|sender| &**self.links.link(sender, e.args[0].actor())).collect();
                if links.iter().all(|link| link.keeps_order() && (link.is_shared() || e.args.len() == 2)) {
                    return Ok(());
                }
                let cause = if links.iter().all(|link| link.keeps_order()) {
                    "from several senders"
                } else {
                    "on an `unordered` network"
                };
                self.refuse(
                    e.span,
                    format!("messages {cause} have no order, so they are not a Seq"),
                    "use them after `in`, or with `len()` and `is_empty()`",
                )
            }
            _ => Ok(()),
        }
    }

    /// A test, whose `is` names stay visible.
    pub fn condition(&mut self, e: &ast::Expr) -> Checked<Expr> {
        let binds = matches!(e.kind, Syntax::Is(..) | Syntax::Binary(BinaryOp::And, ..));
        if binds { self.open(e, None) } else { self.typed(e, &Type::Bool) }
    }

    pub fn optional_condition(&mut self, e: Option<&ast::Expr>, span: Span) -> Checked<Expr> {
        e.map_or(Ok(Expr::bool(true, span)), |e| self.condition(e))
    }

    pub fn mismatch<T>(&mut self, found: &Expr, wanted: &Type) -> Checked<T> {
        let error = Diagnostic::error(found.span, format!("expected `{wanted}`, found `{}`", found.ty));
        let holds = |outer: &Type, inner: &Type| outer.parts().next().is_some_and(|part| part.join(inner).is_some());
        let is_option = |ty: &Type| ty.data_kind() == Some(DataKind::Option);
        self.report(match wanted {
            Type::Set(_) if holds(wanted, &found.ty) => error.help("for a set of one element, write `{…}`"),
            Type::Seq(_) if holds(wanted, &found.ty) => error.help("for a Seq of one element, write `[…]`"),
            _ if is_option(wanted) && holds(wanted, &found.ty) => error.help("write `Some(…)`"),
            _ if is_option(&found.ty) && holds(&found.ty, wanted) => {
                error.help("take the value out with `is Some(x)` or `.unwrap()`")
            }
            Type::Int if found.ty.sort().is_some_and(|sort| sort.kind == SortKind::Family) => {
                error.help("its number is `.index`")
            }
            _ => error,
        })
    }

    pub fn typed(&mut self, e: &ast::Expr, ty: &Type) -> Checked<Expr> {
        let checked = self.expr(e, Some(ty))?;
        if checked.ty.join(ty).is_some() { Ok(checked) } else { self.mismatch(&checked, ty) }
    }

    /// A value on its way into a place of this type, where ranges are tested.
    pub fn stored(&mut self, e: &ast::Expr, ty: &Type) -> Checked<Expr> {
        self.typed(e, ty).map(|checked| store(checked, ty))
    }

    /// A declaration's value, and the type of what it declares.
    pub fn initial_value(&mut self, e: &ast::Expr, declared: Option<Type>) -> Checked<(Expr, Type)> {
        match declared {
            Some(ty) => Ok((self.stored(e, &ty)?, ty)),
            None => self.expr(e, None).map(|value| (value.ty.widened(), value)).map(|(ty, value)| (value, ty)),
        }
    }

    /// Refuses a variable whose type its first value does not show.
    pub fn settled(&mut self, ty: &Type, span: Span) -> Checked<()> {
        match ty.holds(&|part| matches!(part, Type::Never)) {
            true => self.refuse(
                span,
                format!("the type of this is only known to be `{ty}`"),
                "write the type out, as in `x: Set<int> = {}`",
            ),
            false => Ok(()),
        }
    }

    /// Expressions that must have one type. Those that show it are checked first, and pass it on.
    pub fn alike(
        &mut self,
        items: &[&ast::Expr],
        hint: Option<&Type>,
        mut check: impl FnMut(&mut Self, usize, Option<&Type>) -> Checked<Expr>,
    ) -> Checked<(Vec<Expr>, Type)> {
        let mut order: Vec<usize> = (0..items.len()).collect();
        order.sort_by_cached_key(|&at| self.needs_context(items[at]));
        let mut checked = vec![Err(Reported); items.len()];
        let mut ty = Type::Never;
        for at in order {
            let known = if matches!(ty, Type::Never) { hint } else { Some(&ty) };
            checked[at] = check(self, at, known).and_then(|item| match ty.join(&item.ty) {
                Some(joined) => {
                    ty = joined;
                    Ok(item)
                }
                None => self.mismatch(&item, &ty),
            });
        }
        Ok((all(checked)?, ty))
    }

    pub fn alike_exprs(&mut self, items: &[&ast::Expr], hint: Option<&Type>) -> Checked<(Vec<Expr>, Type)> {
        self.alike(items, hint, |scope, at, hint| scope.expr(items[at], hint))
    }

    fn name(&mut self, name: &str, span: Span, hint: Option<&Type>) -> Checked<Expr> {
        if let Some(local) = self.locals.get(name) {
            return self.local(local.clone(), span);
        }
        if self.own_field(name).is_some() {
            return self.this(span).and_then(|this| self.member(this, name, span, span));
        }
        if let Some(ty) = self.type_arg(name) {
            return self.all_values(ty, span, false);
        }
        let wants_set = matches!(hint, Some(Type::Set(_)));
        if (name == "None" || self.variants.contains_key(name)) && !(wants_set && self.globals.contains_key(name)) {
            return self.construct(None, (name, span), &[], span, hint);
        }
        match name {
            "bool" | "int" | "nat" => self.named_type(name, span).and_then(|ty| self.all_values(ty, span, false)),
            "index" | "alive" | "inbox" if self.owner.is_some() => {
                self.this(span).and_then(|this| self.member(this, name, span, span))
            }
            "others" => match self.this(span)? {
                this if this.ty.sort().is_some_and(|sort| sort.kind == SortKind::Family) => {
                    let family = Expr::all(this.ty.clone(), span);
                    let ty = family.ty.clone();
                    Ok(Expr::op(
                        Op::Sub,
                        vec![family, Expr::new(ExprKind::Collection, vec![this], ty.clone(), span)],
                        ty,
                        span,
                    ))
                }
                _ => self.error(span, "only a member of a family has `others`"),
            },
            "result" => self.error(span, "`result` is visible only in the `ensures` of a function with a result"),
            _ if self.globals.contains_key(name) => match self.global(name, span)? {
                Meaning::Constant(constant) => {
                    let ty = constant.definition.expr.ty.clone();
                    Ok(Expr::new(ExprKind::Constant(constant), Vec::new(), ty, span))
                }
                Meaning::Type(Type::Ref(sort)) if matches!(sort.kind, SortKind::Single | SortKind::Monitor) => {
                    match &self.owner {
                        Some((actor, this)) if *actor == sort.id => Ok(Expr { span, ..this.clone() }),
                        _ => Ok(Expr::literal(Value::Int(0), Type::Ref(sort), span)),
                    }
                }
                Meaning::Type(ty) => self.all_values(ty, span, false),
            },
            _ => self.unknown_name(name, span),
        }
    }

    pub fn unknown_name<T>(&mut self, name: &str, span: Span) -> Checked<T> {
        let message = format!("there is nothing called `{name}` here");
        let holder = self.actors.iter().enumerate().find(|(_, actor)| actor.fields.contains_key(name));
        let own = self.owner.as_ref().map(|(actor, _)| *actor);
        if own.is_some_and(|own| self.actors[own].fields.contains_key(name)) {
            return self.refuse(span, message, "an initial value can use only the members declared before it");
        }
        if let Some(decl) = holder.filter(|_| own.is_none()).and_then(|(_, actor)| actor.decl) {
            let single = matches!(decl.population, ast::Population::Single | ast::Population::Monitor);
            let actor = &decl.name.text;
            return self.refuse(
                span,
                message,
                if single {
                    format!("write `{actor}.{name}`")
                } else {
                    format!("say whose: `forall a in {actor}: a.{name} …`")
                },
            );
        }
        let fields = own.iter().flat_map(|&actor| self.actors[actor].fields.keys().skip(BEHAVIOR + 1).copied());
        let known = self
            .locals
            .keys()
            .map(String::as_str)
            .chain(fields)
            .chain(self.globals.keys().chain(self.variants.keys()).copied());
        let known: Vec<String> = known.chain(["true", "false", "None", "Some"]).take(1000).map(String::from).collect();
        self.unknown(span, message, name, known)
    }

    fn all_values(&mut self, ty: Type, span: Span, may_be_infinite: bool) -> Checked<Expr> {
        if !may_be_infinite && !ty.is_finite() {
            return self.refuse(
                span,
                format!("`{ty}` has infinitely many values"),
                "use a range, a set or a finite type",
            );
        }
        Ok(Expr::all(ty, span))
    }

    fn is_type(&self, e: &ast::Expr) -> bool {
        match &e.kind {
            Syntax::Name(name) if self.type_arg(name).is_some() => true,
            Syntax::Name(name) => match self.globals.get(name.as_str()) {
                Some(global) => global.decl.is_none_or(|decl| !matches!(decl.kind, ast::DeclKind::Constant(_))),
                None => ["bool", "int", "nat"].contains(&name.as_str()),
            },
            Syntax::Tuple(parts) => {
                parts.iter().all(|part| self.is_type(part) || matches!(part.kind, Syntax::Range { .. }))
            }
            kind => matches!(kind, Syntax::Generic(..)),
        }
    }

    /// What follows `in` or `any`.
    pub fn domain(&mut self, e: &ast::Expr, element: Option<&Type>, is_any: bool) -> Checked<Expr> {
        if self.is_type(e) {
            let ty = self.ty(e)?;
            if is_any && ty.is_int() && !ty.is_finite() && !self.numbers.is_empty() {
                let numbers: std::collections::BTreeSet<_> =
                    self.numbers.iter().filter(|&&number| number >= 0 || matches!(ty, Type::Int)).collect();
                return Ok(Expr::literal(
                    Value::List(numbers.into_iter().map(|&number| Value::Int(number)).collect()),
                    Type::set(ty),
                    e.span,
                ));
            }
            let may_be_infinite = self.property == Some(PropertyKind::Law) || is_any && ty.is_int();
            return self.all_values(ty, e.span, may_be_infinite);
        }
        let hint = element.cloned().map(if matches!(e.kind, Syntax::Seq(_)) { Type::seq } else { Type::set });
        let domain = self.collection(e, hint.as_ref())?;
        if domain.ty.element().is_none() {
            let error = Diagnostic::error(e.span, format!("expected a collection, found `{}`", domain.ty));
            return self.report(if domain.ty.is_int() { error.help("for a range, write `0..n`") } else { error });
        }
        Ok(domain)
    }

    pub fn state(&mut self, instance: Expr, field: usize, span: Span) -> Checked<Expr> {
        let ty = self.field_type(instance.actor(), field, span)?;
        Ok(Expr::new(ExprKind::State(field), vec![instance], ty, span))
    }

    fn field(&mut self, base: &ast::Expr, name: &ast::Name, span: Span) -> Checked<Expr> {
        if let Some(owner) = self.enum_named(base) {
            return self.construct(Some(owner), (&name.text, name.span), &[], span, None);
        }
        let base = self.record(base, name)?;
        self.member(base, &name.text, name.span, span)
    }

    pub fn member(&mut self, base: Expr, name: &str, name_span: Span, span: Span) -> Checked<Expr> {
        let message = format!("`{}` has no field `{name}`", base.ty);
        if let Some(sort) = base.ty.sort().filter(|sort| sort.kind != SortKind::Opaque).cloned() {
            return match (name, self.actors[sort.id].fields.get_index_of(name)) {
                (_, Some(field)) if self.actors[sort.id].fields[field].is_timer => self.refuse(
                    span,
                    "a timer is no value",
                    format!("read it with `{name}.left()` or `{name}.is_running()`"),
                ),
                (_, Some(field)) => {
                    let declared = self.actors[sort.id].fields[field].span;
                    self.mention(name_span, declared, None);
                    self.state(base, field, span)
                }
                ("index", _) if sort.written_size.is_some() => Ok(Expr::op(Op::IndexOf, vec![base], Type::Int, span)),
                ("alive", _) => {
                    Ok(Expr::op(Op::Eq, vec![self.state(base, STATUS, span)?, Expr::int(LIVE, span)], Type::Bool, span))
                }
                ("inbox", _) => Ok(Expr::new(ExprKind::Inbox, vec![base], Type::seq(self.message_type()?), span)),
                _ => match self.actors[sort.id]
                    .behaviors
                    .iter()
                    .copied()
                    .find(|behavior| behavior.params.iter().any(|param| param.name.text == name))
                {
                    Some(behavior) => self.refuse(
                        name_span,
                        message,
                        format!(
                            "it is a behavior's parameter: bind it with `is {}({name}: x, ..)`",
                            behavior.name.text
                        ),
                    ),
                    None => {
                        let known: Vec<&str> = self.actors[sort.id]
                            .fields
                            .keys()
                            .skip(BEHAVIOR + 1)
                            .copied()
                            .chain(["alive", "inbox"])
                            .collect();
                        self.unknown(name_span, message, name, known)
                    }
                },
            };
        }
        match (base.ty.data_kind(), base.ty.variants()) {
            (Some(DataKind::Struct | DataKind::Tuple), [record]) => {
                match record.names.iter().position(|own| own == name) {
                    Some(at) => {
                        self.mention(name_span, record.spans.get(1 + at).copied(), None);
                        Ok(Expr::new(ExprKind::Part(at), vec![base.clone()], record.fields[at].clone(), span))
                    }
                    None => self.unknown(name_span, message, name, &record.names),
                }
            }
            (Some(_), _) => self.refuse(name_span, message, "take a variant apart with `is` or `match`"),
            _ if base.element().sort().is_some() => {
                self.refuse(name_span, message, format!("say whose: `forall a in …: a.{name}`"))
            }
            _ if base.ty.element().is_some() => {
                self.refuse(name_span, message, format!("to call a method, write `{name}()`"))
            }
            _ => self.error(name_span, message),
        }
    }

    fn index(&mut self, base: &ast::Expr, index: &ast::Expr, span: Span) -> Checked<Expr> {
        let base = self.expr(base, None)?;
        let (op, ty, args) = match (&base.ty, &index.kind) {
            (Type::Seq(_), Syntax::Range { low, high, inclusive }) => {
                let low = low.as_ref().map_or(Ok(Expr::int(0, span)), |low| self.typed(low, &Type::Int))?;
                let high = high.as_ref().map(|high| self.typed(high, &Type::Int)).transpose()?;
                let past = |high| {
                    if *inclusive { Expr::op(Op::Add, vec![high, Expr::int(1, span)], Type::Int, span) } else { high }
                };
                (Op::Slice, base.ty.clone(), std::iter::once(low).chain(high.map(past)).collect())
            }
            (Type::Seq(element), _) => (Op::Index, (**element).clone(), vec![self.typed(index, &Type::Int)?]),
            (Type::Map(entry), _) => (Op::Index, entry.1.clone(), vec![self.typed(index, &entry.0)?]),
            _ => {
                let kind = base.element().sort().filter(|_| matches!(base.kind, ExprKind::All)).map(|sort| sort.kind);
                return match kind {
                    Some(SortKind::Opaque) => {
                        self.refuse(span, "opaque values have no index", "take one with `any`, or with a quantifier")
                    }
                    Some(SortKind::Spawned) if !self.is_property => self.refuse(
                        span,
                        "a step cannot look up a spawned instance",
                        "keep the reference that `spawn` gives",
                    ),
                    Some(_) => {
                        Ok(Expr::op(Op::Instance, vec![self.typed(index, &Type::Int)?], base.element().clone(), span))
                    }
                    None => self.error(span, format!("`{}` cannot be indexed", base.ty)),
                };
            }
        };
        Ok(Expr::op(op, std::iter::once(base).chain(args).collect(), ty, span))
    }

    /// Binds the patterns, in the current scope, and gives each its domain.
    pub fn binders(&mut self, binders: &[ast::Binder]) -> Checked<Vec<(Pattern, Expr)>> {
        let mut bound = Vec::new();
        for binder in binders {
            // Each copy of the domain gets slots of its own, and sees none of the names that it is the domain of.
            let domains: Vec<_> = binder.patterns.iter().map(|_| self.domain(&binder.domain, None, false)).collect();
            for (pattern, mut domain) in binder.patterns.iter().zip(domains) {
                if let Ok(instances) = &domain
                    && self.tests_behavior(instances.element(), pattern)
                {
                    let slot = self.slot("");
                    let behavior =
                        self.state(Expr::var(slot, instances.element().clone(), pattern.span), BEHAVIOR, pattern.span)?;
                    let only =
                        Expr::new(ExprKind::Collection, vec![behavior.clone()], Type::seq(behavior.ty), pattern.span);
                    bound.push(
                        std::mem::replace(&mut domain, Ok(only)).map(|instances| (Pattern::Bind(slot), instances)),
                    );
                }
                let pattern = self.pattern(pattern, domain.as_ref().ok().map(Expr::element), false);
                bound.push(pattern.and_then(|pattern| Ok((pattern, domain?))));
            }
        }
        all(bound)
    }

    fn fold(
        &mut self,
        kind: FoldKind,
        binders: &[ast::Binder],
        filter: Option<&ast::Expr>,
        heads: &[ast::Expr],
        span: Span,
        hint: Option<&Type>,
    ) -> Checked<Expr> {
        let bound = self.binders(binders);
        let filter = self.optional_condition(filter, span);
        let mut hints = hint.into_iter().flat_map(Type::parts);
        let heads = all(heads.iter().map(|head| match kind {
            FoldKind::Forall | FoldKind::Exists => self.typed(head, &Type::Bool),
            FoldKind::Count | FoldKind::Sum => self.typed(head, &Type::Int),
            _ => self.expr(head, hints.next()),
        }))?;
        let ty = match kind {
            FoldKind::Forall | FoldKind::Exists => Type::Bool,
            FoldKind::Count | FoldKind::Sum => Type::Int,
            FoldKind::Set => Type::set(heads[0].ty.clone()),
            FoldKind::Seq => Type::seq(heads[0].ty.clone()),
            FoldKind::Map => Type::map(heads[0].ty.clone(), heads[1].ty.clone()),
        };
        let (patterns, mut args): (Vec<_>, Vec<_>) = bound?.into_iter().unzip();
        args.push(filter?);
        args.extend(heads);
        Ok(Expr::new(ExprKind::Fold(kind, patterns), args, ty, span))
    }

    fn binding(
        &mut self,
        pattern: &ast::Pattern,
        ty: Option<&ast::Expr>,
        value: &ast::Expr,
        body: &ast::Expr,
        span: Span,
        hint: Option<&Type>,
    ) -> Checked<Expr> {
        let declared = ty.map(|ty| self.ty(ty)).transpose();
        let value = declared.and_then(|declared| self.initial_value(value, declared));
        let pattern = self.pattern(pattern, value.as_ref().ok().map(|(_, ty)| ty), false);
        let body = self.expr(body, hint);
        let (value, ty) = value?;
        Ok(bound(pattern?, super::stmt::retyped(value, ty), body?, span))
    }

    fn match_expr(
        &mut self,
        subject: &ast::Expr,
        arms: &[ast::Arm<ast::Expr>],
        span: Span,
        hint: Option<&Type>,
    ) -> Checked<Expr> {
        let subject = self.subject(subject, arms.iter().map(|arm| &arm.pattern))?;
        let mut tests = vec![Err(Reported); arms.len()];
        let bodies: Vec<&ast::Expr> = arms.iter().map(|arm| &arm.body).collect();
        let (values, ty) = self.alike(&bodies, hint, |scope, at, hint| {
            scope.nested(|scope| {
                tests[at] = scope.arm(&arms[at], &subject.ty);
                scope.expr(bodies[at], hint)
            })
        })?;
        let (patterns, guards): (Vec<_>, Vec<_>) = all(tests)?.into_iter().unzip();
        let args = std::iter::once(subject).chain(itertools::interleave(guards, values)).collect();
        Ok(Expr::new(ExprKind::Match(patterns), args, ty, span))
    }
}

/// `let pattern = value; body`, as a `match` with one arm.
pub fn bound(pattern: Pattern, value: Expr, body: Expr, span: Span) -> Expr {
    let ty = body.ty.clone();
    Expr::new(ExprKind::Match(vec![pattern]), vec![value, Expr::bool(true, Span::default()), body], ty, span)
}

pub fn store(value: Expr, ty: &Type) -> Expr {
    if value.ty.fits(ty) || ty.widened().fits(ty) {
        return value;
    }
    let span = value.span;
    Expr::new(ExprKind::Checked, vec![value], ty.clone(), span)
}
