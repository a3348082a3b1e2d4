//! What is visible, and what is allowed, in one body or formula.

use super::declarations::RESERVED_VARIABLES;
use super::{Checked, Checker, Reported};
use crate::model::{Expr, ExprKind, Formula, Frame, PropertyKind, Slot, Type};
use crate::source::Span;
use crate::syntax::ast;
use indexmap::IndexMap;
use std::ops::{Deref, DerefMut};

#[derive(Clone)]
pub struct Local {
    pub slot: Slot,
    /// `None` after an error in its declaration.
    pub ty: Option<Type>,
    pub mutable: bool,
    /// For a behavior's parameter: where `old` finds it.
    pub old_slot: Option<Slot>,
    /// Where it is declared.
    pub span: Option<Span>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Old {
    Refused,
    Allowed,
    Inside,
}

pub(super) struct Scope<'c, 'a> {
    checker: &'c mut Checker<'a>,
    /// What is being checked, for messages: "a guard".
    pub what: &'static str,
    /// The actor whose members are visible, and what `self` is.
    pub owner: Option<(usize, Expr)>,
    /// An initializer sees only the fields before its own.
    pub visible_fields: usize,
    pub locals: IndexMap<String, Local>,
    slots: Vec<String>,
    pub may_choose: bool,
    pub may_assign_state: bool,
    /// Whether it may send, emit, spawn, become, stop and assume.
    pub may_act: bool,
    pub is_property: bool,
    pub property: Option<PropertyKind>,
    pub old: Old,
    pub result: Option<(Slot, Type)>,
    /// The behavior that a rule is in, with the slots of its parameters.
    pub behavior: Option<(usize, Vec<Slot>)>,
}

impl<'a> Deref for Scope<'_, 'a> {
    type Target = Checker<'a>;

    fn deref(&self) -> &Checker<'a> {
        self.checker
    }
}

impl DerefMut for Scope<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.checker
    }
}

impl<'c, 'a> Scope<'c, 'a> {
    pub fn new(checker: &'c mut Checker<'a>, what: &'static str) -> Self {
        Scope {
            checker,
            what,
            owner: None,
            visible_fields: usize::MAX,
            locals: IndexMap::new(),
            slots: Vec::new(),
            may_choose: false,
            may_assign_state: false,
            may_act: false,
            is_property: false,
            property: None,
            old: Old::Refused,
            result: None,
            behavior: None,
        }
    }

    /// Code that reads an actor's state.
    pub fn reader(checker: &'c mut Checker<'a>, actor: usize, what: &'static str) -> Checked<Self> {
        let this =
            Expr::new(ExprKind::This, Vec::new(), Type::Ref(checker.sort(actor, Span::default())?), Span::default());
        Ok(Scope { owner: Some((actor, this)), ..Scope::new(checker, what) })
    }

    /// Code that runs in a step of an actor or a monitor.
    pub fn step(checker: &'c mut Checker<'a>, actor: usize) -> Checked<Self> {
        let acts = !checker.is_monitor(actor);
        let scope = Scope::reader(checker, actor, if acts { "a step" } else { "a monitor" })?;
        Ok(Scope { may_choose: acts, may_act: acts, may_assign_state: true, ..scope })
    }

    /// A procedure at top level. It runs in its caller's step, but knows nothing of the caller.
    pub fn shared_procedure(checker: &'c mut Checker<'a>) -> Self {
        Scope { may_choose: true, may_act: true, ..Scope::new(checker, "a procedure outside an actor") }
    }

    pub fn frame(&self) -> Frame {
        self.slots.as_slice().into()
    }

    pub fn slot(&mut self, name: &str) -> Slot {
        self.slots.push(name.into());
        self.slots.len() - 1
    }

    /// The owner's field of this name, if it is visible.
    pub fn own_field(&self, name: &str) -> Option<usize> {
        let (actor, _) = self.owner.as_ref()?;
        self.actors[*actor].fields.get_index_of(name).filter(|&field| field < self.visible_fields)
    }

    pub fn this(&mut self, span: Span) -> Checked<Expr> {
        match &self.owner {
            Some((_, this)) => Ok(Expr { span, ..this.clone() }),
            None if self.may_act => self.refuse(
                span,
                "a procedure outside an actor has no `self`, and cannot stop it or change its behavior",
                "pass what it needs as an argument, or move it into the actor",
            ),
            None => self.error(span, "there is no `self` outside an actor"),
        }
    }

    pub fn bind(&mut self, name: &ast::Name, ty: Option<Type>, mutable: bool) -> Checked<Slot> {
        let text = &name.text;
        let slot = self.slot(&name.text);
        if self.locals.contains_key(text) || self.own_field(text).is_some() {
            return self.refuse(
                name.span,
                format!("`{text}` would hide a variable of the same name"),
                "choose another name",
            );
        }
        self.mention(name.span, name.span, ty.as_ref());
        self.locals.insert(text.clone(), Local { slot, ty, mutable, old_slot: None, span: Some(name.span) });
        if RESERVED_VARIABLES.contains(&text.as_str()) {
            return self.refuse(name.span, format!("`{text}` is built in"), "choose another name");
        }
        Ok(slot)
    }

    pub fn local(&mut self, local: Local, span: Span) -> Checked<Expr> {
        self.mention(span, local.span, None);
        let slot = local.old_slot.filter(|_| self.old == Old::Inside).unwrap_or(local.slot);
        Ok(Expr::var(slot, local.ty.ok_or(Reported)?, span))
    }

    /// The names that `work` binds are gone after it.
    pub fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let visible = self.locals.len();
        let done = work(self);
        self.locals.truncate(visible);
        done
    }

    /// Checks a part in which `any` is refused.
    pub fn without_choice<T>(&mut self, what: &'static str, work: impl FnOnce(&mut Self) -> T) -> T {
        let saved = (std::mem::replace(&mut self.what, what), std::mem::take(&mut self.may_choose));
        let done = work(self);
        (self.what, self.may_choose) = saved;
        done
    }

    pub fn formula(&mut self, e: &ast::Expr, ty: &Type) -> Checked<Formula> {
        Ok(Formula { expr: self.typed(e, ty)?, frame: self.frame() })
    }
}
