//! Actors and monitors: their fields and their rules.

use super::scope::Scope;
use super::{Checked, Checker, all};
use crate::model::*;
use crate::source::Span;
use crate::syntax::ast::{self, Decl, DeclKind};
use itertools::Itertools;
use std::borrow::Cow;
use std::sync::Arc;

impl<'a> Checker<'a> {
    pub(super) fn sort(&mut self, actor: usize, used_at: Span) -> Checked<Arc<Sort>> {
        match self.actors[actor].decl {
            Some(decl) => self.global_type(&decl.name.text, used_at)?.sort().cloned().ok_or(super::Reported),
            None => Ok(Arc::new(Sort {
                id: actor,
                name: "self".into(),
                kind: SortKind::Single,
                size: crate::model::Parametric::absolute(1),
                written_size: None,
            })),
        }
    }

    /// The one instance of a model with no `actor`.
    pub(super) fn unnamed_actor(&mut self) -> Option<Expr> {
        self.actors.first().filter(|actor| actor.decl.is_none())?;
        Some(Expr::literal(Value::Int(0), Type::Ref(self.sort(0, Span::default()).ok()?), Span::default()))
    }

    pub(super) fn is_monitor(&self, actor: usize) -> bool {
        self.actors[actor].decl.is_some_and(|decl| matches!(decl.population, ast::Population::Monitor))
    }

    pub(super) fn actor_named(&mut self, name: &ast::Name) -> Checked<usize> {
        let actors = (0..self.actors.len()).filter(|&actor| !self.is_monitor(actor) && !self.is_keeper(actor));
        let names: Vec<(usize, &str)> =
            actors.filter_map(|actor| Some((actor, self.actors[actor].decl?.name.text.as_str()))).collect();
        match names.iter().find(|(_, own)| *own == name.text) {
            Some(&(actor, _)) => {
                self.mention_global(name.span, &name.text);
                Ok(actor)
            }
            None => self.unknown(
                name.span,
                format!("there is no actor called `{}`", name.text),
                &name.text,
                names.iter().map(|named| named.1),
            ),
        }
    }

    pub(super) fn field_type(&mut self, actor: usize, field: usize, used_at: Span) -> Checked<Type> {
        self.checked_field(actor, field, used_at).map(|(ty, _)| ty)
    }

    fn checked_field(&mut self, actor: usize, field: usize, used_at: Span) -> Checked<(Type, Option<Formula>)> {
        let name = *self.actors[actor].fields.keys().nth(field).ok_or(super::Reported)?;
        self.demand(
            |checker| &mut checker.actors[actor].fields[field].checked,
            (name, used_at),
            |checker| match checker.actors[actor].fields[field].ty {
                Some(ty) => Ok((checker.ty(ty)?, None)),
                None if field == STATUS => Ok((Type::Int, None)),
                None if checker.actors[actor].fields[field].is_timer => {
                    let off = super::timers::off(checker.actors[actor].fields[field].span);
                    Ok((off.ty.clone(), Some(Formula { expr: off, frame: Default::default() })))
                }
                None if field == BEHAVIOR => {
                    let declared = checker.actors[actor].behaviors.clone();
                    let mut variants =
                        all(declared.iter().map(|behavior| checker.payload(&behavior.name, &behavior.params)))?;
                    variants.resize(variants.len().max(1), Variant::new("", []));
                    Ok((
                        Type::data(
                            DataKind::Enum,
                            &format!("the behaviors of {}", checker.sort(actor, used_at)?.name),
                            variants,
                        ),
                        None,
                    ))
                }
                None => checker.initializer(actor, field, None).map(|(ty, formula)| (ty, Some(formula))),
            },
        )
    }

    fn initializer(&mut self, actor: usize, field: usize, declared: Option<Type>) -> Checked<(Type, Formula)> {
        let value = self.actors[actor].fields[field].value;
        let span = self.actors[actor].fields[field].span;
        let first = self.actors[actor].behaviors.first().copied();
        let mut scope = Scope::step(self, actor)?;
        let (expr, ty) = if let Some(value) = value {
            scope.visible_fields = field;
            scope.initial_value(value, declared)?
        } else if let Some(param) = first.and_then(|first| first.params.iter().find(|param| param.default.is_none())) {
            return scope.refuse(
                param.name.span,
                "the first behavior is the initial one, so this parameter needs a default",
                "add `= value`",
            );
        } else {
            scope
                .behavior_value(actor, 0, &[], first.map_or(span, |first| first.name.span))
                .map(|value| (value.clone(), value.ty))?
        };
        scope.settled(&ty, span).map(|()| (ty, Formula { expr, frame: scope.frame() }))
    }

    fn field(&mut self, actor: usize, field: usize) -> Checked<Field> {
        let (name, entry) = self.actors[actor].fields.get_index(field).ok_or(super::Reported)?;
        let name = name.to_string();
        let span = entry.span;
        let storage = entry.storage;
        let has_value = entry.value.is_some() || field == BEHAVIOR;
        let (ty, mut formula) = self.checked_field(actor, field, span)?;
        if has_value && formula.is_none() {
            formula = Some(self.initializer(actor, field, Some(ty.clone()))?.1);
        }
        let initializer = formula.map(|Formula { expr, frame }| {
            // A function's `result` needs a slot, even if no contract reads it.
            let frame = if frame.is_empty() { [String::new()].into() } else { frame };
            let body = Body {
                frame,
                block: vec![Stmt { span: expr.span, kind: StmtKind::Return(Some(expr)) }],
                ..Body::default()
            };
            self.functions.push(Function {
                name: name.clone(),
                owner: Some(actor),
                result: Some(ty.clone()),
                body,
                span,
                ..Function::default()
            });
            self.functions.len() - 1
        });
        Ok(Field { name, ty, storage, initializer, span })
    }

    /// Checks an actor, and appends its rules.
    pub(super) fn actor(&mut self, id: usize, rules: &mut Vec<Rule>) -> Checked<Actor> {
        let fields = all((0..self.actors[id].fields.len()).map(|field| self.field(id, field)));
        let behaviors = self.actors[id].behaviors.clone();
        let members = self.actors[id].members.clone();
        let inner = behaviors
            .iter()
            .enumerate()
            .flat_map(|(tag, behavior)| behavior.members.iter().map(move |member| (Some(tag), member)));
        let members = inner.chain(members.into_iter().map(|member| (None, member)));
        let members = members.filter(|(_, member)| {
            matches!(
                member.kind,
                DeclKind::Handler(_) | DeclKind::Timeout(_) | DeclKind::Action(_) | DeclKind::Hook(..)
            )
        });
        let lines =
            members.flat_map(|(behavior, member)| one_for_each_pattern(member).map(move |line| (behavior, line)));
        let mut own = all(lines.map(|(behavior, line)| Scope::step(self, id)?.rule(id, behavior, &line)))?;
        let timers = self.timers(id);
        for timer in timers.iter().filter(|timer| timer.rings) {
            own.push(Scope::step(self, id)?.plain_timeout(*timer)?);
        }
        let mut kinds = rustc_hash::FxHashMap::default();
        for rule in own.iter().filter(|rule| rule.fairness().is_some()) {
            if *kinds.entry(&rule.name).or_insert(rule.fairness()) != rule.fairness() {
                return self.refuse(
                    rule.span,
                    format!("the actions called `{}` are one action, but differ in fairness", rule.name),
                    "declare them alike, or rename one",
                );
            }
        }
        let first_rule = rules.len();
        let decl = self.actors[id].decl;
        rules.extend(own);
        Ok(Actor {
            sort: self.sort(id, Span::default())?,
            unnamed: decl.is_none(),
            offset: Default::default(),
            fields: fields?,
            timers,
            params: decl.map_or(0, |decl| decl.params.len()),
            behaviors: behaviors
                .iter()
                .map(|behavior| Behavior { waiting: behavior.waiting, span: behavior.name.span })
                .collect(),
            rules: first_rule..rules.len(),
            span: decl
                .map(|decl| decl.name.span)
                .or(self.actors[id].members.first().map(|member| member.span))
                .unwrap_or_default(),
        })
    }
}

/// `defer A(e), B(e) when …` is a line for each pattern, since each binds the names in its own way.
fn one_for_each_pattern(member: &Decl) -> impl Iterator<Item = Cow<'_, Decl>> {
    let binds = |pattern| !super::pattern::names(pattern).is_empty();
    let lines = match &member.kind {
        DeclKind::Handler(handler) if handler.patterns.len() > 1 && handler.patterns.iter().any(binds) => {
            let line = |pattern: &ast::Pattern| {
                let (guard, body) = (handler.guard.clone(), handler.body.clone());
                let handler = ast::Handler {
                    reaction: handler.reaction,
                    patterns: vec![pattern.clone()],
                    from: None,
                    guard,
                    body,
                };
                Cow::Owned(Decl { kind: DeclKind::Handler(handler), doc: None, span: pattern.span })
            };
            handler.patterns.iter().map(line).collect()
        }
        _ => vec![Cow::Borrowed(member)],
    };
    lines.into_iter()
}

impl<'a> Scope<'_, 'a> {
    fn rule(&mut self, actor: usize, behavior: Option<usize>, decl: &Decl) -> Checked<Rule> {
        let mut copies = Vec::new();
        if let Some(tag) = behavior {
            let ty = self.field_type(actor, BEHAVIOR, decl.span)?;
            let params = &self.actors[actor].behaviors[tag].params;
            let slots = all(params
                .iter()
                .zip(ty.fields(tag))
                .map(|(param, ty)| self.bind(&param.name, Some(ty.clone()), true)))?;
            for (at, (&slot, ty)) in slots.iter().zip(ty.fields(tag)).enumerate() {
                let copy = self.slot("");
                self.locals[at].old_slot = Some(copy);
                copies.push(Stmt {
                    kind: StmtKind::Let(Pattern::Bind(copy), Expr::var(slot, ty.clone(), decl.span)),
                    span: decl.span,
                });
            }
            self.behavior = Some((tag, slots));
        }
        let (head, guard, written) = match &decl.kind {
            DeclKind::Handler(handler) => (self.handler(actor, handler), handler.guard.as_ref(), &handler.body),
            DeclKind::Action(action) => {
                let params = self.without_choice("a parameter's domain", |scope| scope.binders(&action.params));
                (
                    params.map(|params| {
                        (action.name.text.clone(), Trigger::Action { fairness: action.fairness, params })
                    }),
                    action.guard.as_ref(),
                    &action.body,
                )
            }
            DeclKind::Timeout(timeout) => {
                let head =
                    self.own_timer(&timeout.timer).map(|field| (timeout.timer.text.clone(), Trigger::Timeout(field)));
                (head, timeout.guard.as_ref(), &timeout.body)
            }
            DeclKind::Hook(hook, body) => {
                (Ok((["init", "crash", "restart"][*hook as usize].into(), Trigger::Hook(*hook))), None, body)
            }
            _ => unreachable!("the caller passes only rules"),
        };
        let guard = self.without_choice("a guard", |scope| scope.optional_condition(guard, decl.span));
        let mut body = self.body(written)?;
        if let Some(measure) = &written.decreases {
            return self.error(measure.span, "only functions and loops have `decreases`");
        }
        if !body.ensures.is_empty() {
            body.block.splice(..0, copies);
        }
        let (name, trigger) = head?;
        if let Trigger::Timeout(field) = trigger {
            body.block.insert(0, self.cancel(field, decl.span)?);
        }
        let is_written = !self.is_keeper(actor);
        Ok(Rule {
            actor,
            name,
            behavior: self.behavior.take(),
            trigger,
            guard: guard?,
            body,
            span: decl.span,
            is_written,
        })
    }

    fn handler(&mut self, actor: usize, handler: &ast::Handler) -> Checked<(String, Trigger)> {
        let message = self.message_type();
        let patterns = match &handler.patterns[..] {
            [only] => self.pattern(only, message.as_ref().ok(), false),

            several => {
                let joined = ast::Pattern { kind: ast::PatternKind::Or(several.to_vec()), span: several[0].span };
                self.pattern(&joined, message.as_ref().ok(), false)
            }
        };
        let names: Checked<Vec<&'a str>> = patterns.as_ref().map_err(|_| super::Reported).map(|pattern| {
            self.messages
                .iter()
                .enumerate()
                .filter(|(tag, _)| pattern.admits(*tag, crate::model::Params::NONE))
                .map(|(_, (variant, _))| variant.name.text.as_str())
                .collect()
        });
        let from = handler.from.as_ref().map(|(name, ty)| {
            let sender = match ty {
                Some(ty) => self.actor_named(ty),
                None => names.clone().and_then(|names| self.only_sender(actor, &names, name)),
            };
            let ty = sender.and_then(|sender| self.sort(sender, name.span)).map(Type::Ref);
            Ok((self.bind(name, ty.ok(), false)?, sender?))
        });
        let from = from.transpose()?;
        Ok((names?.join(" | "), Trigger::Message { reaction: handler.reaction, pattern: patterns?, from }))
    }

    fn only_sender(&mut self, receiver: usize, messages: &[&'a str], binder: &ast::Name) -> Checked<usize> {
        let emitted = self.is_monitor(receiver);
        let names = messages.iter().copied().map(Some).chain([None]);
        let senders: Vec<usize> =
            names.filter_map(|name| self.senders.get(&(emitted, name))).flatten().copied().sorted().dedup().collect();
        if let [only] = senders[..] {
            return Ok(only);
        }
        let names =
            senders.iter().filter_map(|&actor| self.actors[actor].decl).map(|decl| &decl.name.text).collect_vec();
        let verb = if emitted { "emit" } else { "send" };
        let why = if names.is_empty() {
            format!("nothing {verb}s this")
        } else {
            format!("{} can all {verb} this", names.iter().join(", "))
        };
        let example = names.first().map_or("Actor", |name| name.as_str());
        self.refuse(
            binder.span,
            format!("`{}` needs a type, since {why}", binder.text),
            format!("write `from {}: {example}`", binder.text),
        )
    }
}
