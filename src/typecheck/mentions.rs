//! What each name stands for, as an editor wants to know it.

use super::{Checker, Lazy, Meaning};
use crate::model::Type;
use crate::source::{Span, with_stack};
use crate::syntax::ast::{self, Decl};

/// A use of a name, or its declaration.
pub struct Mention {
    /// It may take in parentheses, or be only the place that made the checker look the name up.
    pub span: Span,
    pub definition: Span,
    pub ty: Option<Type>,
}

#[derive(Default)]
pub struct Mentions {
    pub list: Vec<Mention>,
    /// A name that is declared nowhere, and those that could stand in its place.
    pub blank: String,
    pub choices: Vec<String>,
}

impl Mentions {
    /// Checks as much as can be checked, whatever errors there are.
    pub fn of(declarations: &[Decl], overrides: &[(ast::Name, ast::Expr)], blank: &str) -> Mentions {
        let mentions = Some(Mentions { blank: blank.into(), ..Mentions::default() });
        let keepers = super::world::keepers(declarations);
        let mut checker = Checker { overrides, mentions, ..Checker::default() };
        with_stack(|| {
            checker.declare(declarations, &keepers);
            _ = checker.model(declarations);
        });
        let mut mentions = checker.mentions.take().unwrap_or_default();
        let written = checker.actors.iter().enumerate().filter(|(id, _)| !checker.is_keeper(*id));
        let fields = written.flat_map(|(_, actor)| actor.fields.values());
        let typed = fields.filter_map(|field| match &field.checked {
            Lazy::Done(Ok((ty, _))) => Some(Mention { span: field.span, definition: field.span, ty: Some(ty.clone()) }),
            _ => None,
        });
        mentions.list.extend(typed);
        for name in checker.globals.values().filter_map(|global| global.decl?.kind.name()) {
            let ty = match &checker.globals[name.text.as_str()].meaning {
                Lazy::Done(Ok(Meaning::Constant(constant))) => Some(constant.definition.expr.ty.clone()),
                _ => None,
            };
            mentions.list.push(Mention { span: name.span, definition: name.span, ty });
        }
        mentions
    }
}

impl Checker<'_> {
    pub(super) fn mention(&mut self, span: Span, definition: impl Into<Option<Span>>, ty: Option<&Type>) {
        if let Some((mentions, definition)) = self.mentions.as_mut().zip(definition.into()) {
            mentions.list.push(Mention { span, definition, ty: ty.cloned() });
        }
    }

    pub(super) fn mention_global(&mut self, span: Span, name: &str) {
        if self.mentions.is_some() {
            let declared = self.globals.get(name).and_then(|global| global.decl?.kind.name());
            self.mention(span, declared.map(|name| name.span), None);
        }
    }

    pub(super) fn offer(&mut self, missing: &str, known: &[impl AsRef<str>]) {
        if let Some(mentions) = self.mentions.as_mut().filter(|mentions| mentions.blank == missing) {
            mentions.choices.extend(known.iter().map(|name| name.as_ref().to_owned()));
        }
    }
}
