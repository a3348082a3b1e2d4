//! Patterns.

use super::scope::Scope;
use super::{Checked, Reported, all};
use crate::model::{BEHAVIOR, DataKind, Expr, Pattern, SortKind, Type};
use crate::syntax::ast::{self, PatternKind};

impl Scope<'_, '_> {
    /// Whether a pattern, matched against a `ty`, is about an actor's behavior.
    pub fn tests_behavior(&self, ty: &Type, pattern: &ast::Pattern) -> bool {
        let Some(sort) = ty.sort().filter(|sort| sort.kind != SortKind::Opaque) else { return false };
        match &pattern.kind {
            PatternKind::Named { name, .. } => {
                self.actors[sort.id].behaviors.iter().any(|behavior| behavior.name.text == name.text)
                    || !self.globals.contains_key(name.text.as_str())
            }
            PatternKind::Or(choices) => choices.iter().any(|choice| self.tests_behavior(ty, choice)),
            _ => false,
        }
    }

    /// What `is` or `match` looks at.
    pub fn subject<'p>(
        &mut self,
        e: &ast::Expr,
        patterns: impl IntoIterator<Item = &'p ast::Pattern>,
    ) -> Checked<Expr> {
        let subject = self.expr(e, None)?;
        if patterns.into_iter().any(|pattern| self.tests_behavior(&subject.ty, pattern)) {
            self.state(subject, BEHAVIOR, e.span)
        } else {
            Ok(subject)
        }
    }

    /// An arm's pattern and guard, whose names stay visible.
    pub fn arm<T>(&mut self, arm: &ast::Arm<T>, ty: &Type) -> Checked<(Pattern, Expr)> {
        let pattern = self.pattern(&arm.pattern, Some(ty), false);
        let guard = self.optional_condition(arm.guard.as_ref(), arm.pattern.span);
        Ok((pattern?, guard?))
    }

    /// Checks a pattern and binds its names. After an error they are still bound, so that their uses pass in silence.
    pub fn pattern(&mut self, pattern: &ast::Pattern, ty: Option<&Type>, mutable: bool) -> Checked<Pattern> {
        let checked = ty.ok_or(Reported).and_then(|ty| self.typed_pattern(pattern, ty, mutable));
        if checked.is_err() {
            for name in names(pattern) {
                if !self.locals.contains_key(&name.text) {
                    _ = self.bind(name, None, mutable);
                }
            }
        }
        checked
    }

    fn typed_pattern(&mut self, pattern: &ast::Pattern, ty: &Type, mutable: bool) -> Checked<Pattern> {
        let span = pattern.span;
        match &pattern.kind {
            PatternKind::Wild => Ok(Pattern::Wild),
            PatternKind::Bind(name) => self.bind(name, Some(ty.clone()), mutable).map(Pattern::Bind),
            PatternKind::Literal(value) => Ok(Pattern::Equal(Box::new(self.typed(value, ty)?))),
            PatternKind::Tuple(parts)
                if ty.data_kind() == Some(DataKind::Tuple) && ty.fields(0).len() == parts.len() =>
            {
                Ok(Pattern::Variant(
                    0,
                    all(parts.iter().zip(ty.fields(0)).map(|(part, ty)| self.typed_pattern(part, ty, mutable)))?,
                ))
            }
            PatternKind::Tuple(parts) => self.error(span, format!("a tuple of {} cannot match `{ty}`", parts.len())),
            PatternKind::Or(choices) => match names(pattern).first() {
                Some(name) => self.refuse(
                    name.span,
                    "a pattern with `|` cannot bind names",
                    "write `_`, or one line for each choice",
                ),
                None => Ok(Pattern::Or(all(choices.iter().map(|choice| self.typed_pattern(choice, ty, mutable)))?)),
            },
            PatternKind::Named { owner, name, fields, open } => {
                if let Some(owner) = owner
                    && !self.named_type(&owner.text, owner.span)?.fits(ty)
                {
                    return self.error(owner.span, format!("expected `{ty}`, found `{}`", owner.text));
                }
                let is_variant = ty.variants().iter().any(|variant| variant.name == name.text);
                if !is_variant && fields.is_empty() && self.globals.contains_key(name.text.as_str()) {
                    let constant = self.typed(&ast::Expr { kind: ast::ExprKind::Name(name.text.clone()), span }, ty)?;
                    return match constant.value() {
                        Some(_) => Ok(Pattern::Equal(Box::new(constant))),
                        None => self.refuse(span, format!("`{}` is not a constant", name.text), "compare with `==`"),
                    };
                }
                if ty.variants().is_empty() && ty.data_kind().is_none() {
                    return self.error(span, format!("`{}` cannot match `{ty}`", name.text));
                }
                let tag = self.tag(ty, &name.text, name.span)?;
                let variant = &ty.variants()[tag];
                let given = self.arrange(variant, fields, span)?;
                if !open && given.iter().any(Option::is_none) {
                    let message =
                        format!("`{}` has {} fields, but this names {}", name.text, given.len(), fields.len());
                    return self.refuse(span, message, "add `, ..` to leave out the others");
                }
                let fields = given
                    .iter()
                    .zip(&variant.fields)
                    .map(|(field, ty)| field.map_or(Ok(Pattern::Wild), |field| self.typed_pattern(field, ty, mutable)));
                Ok(Pattern::Variant(tag, all(fields)?))
            }
        }
    }
}

pub fn names(pattern: &ast::Pattern) -> Vec<&ast::Name> {
    match &pattern.kind {
        PatternKind::Bind(name) => vec![name],
        PatternKind::Tuple(parts) | PatternKind::Or(parts) => parts.iter().flat_map(names).collect(),
        PatternKind::Named { fields, .. } => fields.iter().flat_map(|field| names(&field.value)).collect(),
        PatternKind::Wild | PatternKind::Literal(_) => Vec::new(),
    }
}
