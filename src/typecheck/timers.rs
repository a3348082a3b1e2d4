//! Timers. Each is a field, and its commands and queries are sugar for assignments and reads.

use super::Checked;
use super::Checker;
use super::expr::store;
use super::scope::Scope;
use crate::model::{Body, Expr, ExprKind, Op, Pattern, Rule, Stmt, StmtKind, Timer, Trigger, Type};
use crate::source::Span;
use crate::syntax::ast::{self, Arg, DeclKind, ExprKind as Syntax};

const COMMANDS: [&str; 2] = ["start", "cancel"];
const QUERIES: [&str; 3] = ["left", "is_running", "is_due"];

pub enum Receiver {
    Timer(Expr),
    /// It may be an inbox with no order.
    Value(Expr),
}

pub fn off(span: Span) -> Expr {
    Expr::new(ExprKind::Build(Timer::OFF), Vec::new(), Timer::ty(), span)
}

impl Checker<'_> {
    pub(super) fn timers(&self, actor: usize) -> Vec<Timer> {
        let entry = &self.actors[actor];
        let members =
            || entry.behaviors.iter().flat_map(|behavior| &behavior.members).chain(entry.members.iter().copied());
        let rings = |name: &str| {
            members().any(|member| matches!(&member.kind, DeclKind::Timeout(own) if own.timer.text == name))
        };
        let timers = entry.fields.iter().enumerate().filter(|(_, (_, field))| field.is_timer);
        timers.map(|(field, (name, _))| Timer { field, rings: rings(name) }).collect()
    }

    fn timer_named(&self, actor: usize, name: &str) -> Option<usize> {
        let (field, _, entry) = self.actors.get(actor)?.fields.get_full(name)?;
        entry.is_timer.then_some(field)
    }
}

impl Scope<'_, '_> {
    /// What stands before a dot. Only here can it be a timer: `t` or `s.t`.
    pub fn receiver(&mut self, e: &ast::Expr, hint: Option<&Type>) -> Checked<Receiver> {
        let (owner, name, name_span) = match &e.kind {
            Syntax::Field(base, name)
                if !name.text.starts_with(char::is_uppercase) && self.enum_named(base).is_none() =>
            {
                (self.record(base, name)?, &name.text, name.span)
            }
            Syntax::Name(name) if !self.locals.contains_key(name) && self.own_field(name).is_some() => {
                (self.this(e.span)?, name, e.span)
            }
            _ => return self.collection(e, hint).map(Receiver::Value),
        };
        let Some(field) = owner.ty.sort().and_then(|sort| self.timer_named(sort.id, name)) else {
            return self.member(owner, name, name_span, e.span).map(Receiver::Value);
        };
        let declared = self.actors[owner.actor()].fields[field].span;
        self.mention(name_span, declared, None);
        self.state(owner, field, e.span).map(Receiver::Timer)
    }

    /// The value whose field of this name is read.
    pub fn record(&mut self, base: &ast::Expr, name: &ast::Name) -> Checked<Expr> {
        match crate::source::with_stack(|| self.receiver(base, None))? {
            Receiver::Value(value) => self.in_order(&value).map(|()| value),
            Receiver::Timer(timer) => {
                self.timer_query(timer, name, &[], name.span)?;
                self.refuse(name.span, "a timer has no fields", format!("write `{}()`", name.text))
            }
        }
    }

    /// The field of the timer in `on timeout t`.
    pub fn own_timer(&mut self, name: &ast::Name) -> Checked<usize> {
        let actor = self.this(name.span)?.actor();
        let Some(field) = self.timer_named(actor, &name.text) else {
            let timers = self.actors[actor].fields.iter().filter(|(_, field)| field.is_timer);
            let known: Vec<&str> = timers.map(|(name, _)| *name).collect();
            let message = format!("this actor has no timer called `{}`", name.text);
            return match known.is_empty() {
                true => self.refuse(name.span, message, format!("declare it with `timer {}`", name.text)),
                false => self.unknown(name.span, message, &name.text, known),
            };
        };
        let declared = self.actors[actor].fields[field].span;
        self.mention(name.span, declared, None);
        Ok(field)
    }

    pub fn timer_query(&mut self, timer: Expr, name: &ast::Name, args: &[Arg<ast::Expr>], span: Span) -> Checked<Expr> {
        let text = name.text.as_str();
        if COMMANDS.contains(&text) {
            return self.refuse(span, format!("`{text}` has no result"), "call it as a statement");
        } else if !QUERIES.contains(&text) {
            return self.unknown(
                name.span,
                format!("a timer has no method `{text}`"),
                text,
                QUERIES.into_iter().chain(COMMANDS),
            );
        }
        self.positional(text, args, 0, span)?;
        if text == "is_due" {
            let due = Expr::new(ExprKind::Build(Timer::LEFT), vec![Expr::int(0, span)], Timer::ty(), span);
            return Ok(Expr::op(Op::Eq, vec![timer, due], Type::Bool, span));
        }
        let left = Expr::op(Op::UnwrapOr, vec![timer, Expr::int(0, span)], Type::Int, span);
        Ok(if text == "left" { left } else { Expr::op(Op::Gt, vec![left, Expr::int(0, span)], Type::Bool, span) })
    }

    /// What a call stands for, if it is `t.start(d)` or `t.cancel()`.
    pub fn timer_command(
        &mut self,
        callee: &ast::Expr,
        args: &[Arg<ast::Expr>],
        span: Span,
    ) -> Checked<Option<Vec<Stmt>>> {
        let (base, command) = match &callee.kind {
            Syntax::Field(base, name) if COMMANDS.contains(&name.text.as_str()) => (base, name.text.as_str()),
            _ => return Ok(None),
        };
        let Receiver::Timer(place @ Expr { kind: ExprKind::State(field), .. }) = self.receiver(base, None)? else {
            return Ok(None);
        };
        if !place.args[0].is_this() {
            return self.refuse(place.span, "an actor can set only its own timers", "send a message");
        } else if !self.may_assign_state {
            return self.not_here("setting a timer", span);
        } else if command == "cancel" {
            self.positional(command, args, 0, span)?;
            return Ok(Some(vec![self.cancel(field, span)?]));
        }
        let ticks = self.positional(command, args, 1, span).and_then(|args| self.typed(args[0], &Type::Int))?;
        let rings = self.timers(place.args[0].actor()).iter().any(|timer| timer.field == field && timer.rings);
        Ok(Some(self.start(place, store(ticks, &Type::nat()), rings, span)))
    }

    fn start(&mut self, place: Expr, ticks: Expr, rings: bool, span: Span) -> Vec<Stmt> {
        let slot = self.slot("");
        let left = Expr::var(slot, Type::nat(), span);
        let mut value = Expr::new(ExprKind::Build(Timer::LEFT), vec![left.clone()], Timer::ty(), span);
        if !rings {
            let is_over =
                Expr::op(Op::Eq, vec![left, Expr::int(0, span)], Type::Bool, Span { end: span.start, ..span });
            value = Expr::new(ExprKind::If, vec![is_over, off(span), value], Timer::ty(), span);
        }
        [StmtKind::Let(Pattern::Bind(slot), ticks), StmtKind::Assign(place, value)]
            .map(|kind| Stmt { kind, span })
            .into()
    }

    pub fn cancel(&mut self, field: usize, span: Span) -> Checked<Stmt> {
        let place = self.this(span).and_then(|this| self.state(this, field, span))?;
        Ok(Stmt { kind: StmtKind::Assign(place, off(span)), span })
    }

    pub fn cancel_timers(&mut self, span: Span) -> Checked<Vec<Stmt>> {
        let actor = self.this(span)?.actor();
        self.timers(actor).into_iter().map(|timer| self.cancel(timer.field, span)).collect()
    }

    /// The last rule for a timer, which only turns it off.
    pub fn plain_timeout(&mut self, timer: Timer) -> Checked<Rule> {
        let actor = self.this(Span::default())?.actor();
        let (name, entry) = self.actors[actor].fields.get_index(timer.field).ok_or(super::Reported)?;
        let (name, span) = (name.to_string(), entry.span);
        Ok(Rule {
            actor,
            name,
            behavior: None,
            trigger: Trigger::Timeout(timer.field),
            guard: Expr::bool(true, span),
            body: Body { block: vec![self.cancel(timer.field, span)?], ..Body::default() },
            span,
            is_written: false,
        })
    }
}
